"""Which addresses are one, and which address is a page's own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.transforms.urls import names_a_story, url_key, without_session
from tests.extraction.pages import TITLE, URL, article, extract

SITE = "https://ziar.example"
SLUG = "/podul-peste-olt-se-redeschide"
TOKEN = "9f2c41d07be35a68c0d1e4f7a2b39c55"


@pytest.mark.parametrize(
    ("address", "clean"),
    [
        (f"/stire.php?PHPSESSID={TOKEN}&id=7", "/stire.php?id=7"),
        ("/pod?phpsessid=abc", "/pod"),
        (f"/pod.jsp;jsessionid={TOKEN}.node1?id=7#sus", "/pod.jsp?id=7#sus"),
        ("/(S(lit3py55t21z5v55vlm25s55))/stire.aspx?id=7", "/stire.aspx?id=7"),
        ("/ro/(X(1)S(lit3py55t21z5v55vlm25s55))/pod", "/ro/pod"),
        ("/a.cfm?id=7&CFID=12&CFTOKEN=345", "/a.cfm?id=7"),
        (f"/stire.php?id=7&sid={TOKEN}", "/stire.php?id=7"),
        (f"/pod?q=%C8%99+a&sessionid={TOKEN}", "/pod?q=%C8%99+a"),
        (f"/stire.php?sid={TOKEN}", None),
        (f"{SLUG}?sid=4821", None),
        ("/sedinta.php?sessionid=12", None),
        ("/wiki/Olt_(râu)", None),
    ],
)
def test_a_session_id_is_no_part_of_an_address(address, clean):
    assert without_session(SITE + address) == SITE + (clean or address)
    assert url_key(SITE + address) == url_key(SITE + (clean or address))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/articol.php?ref=1", "/articol.php?ref=2", False),
        ("/articol.php?ref=abc", "/articol.php?ref=abd", False),
        ("/view.php?cat=3&ref=abc", "/view.php?cat=3&ref=abd", False),
        ("/?cmpid=a", "/?cmpid=b", False),
        (f"{SLUG}?ref=17", f"{SLUG}?ref=18", False),
        ("/cauta?t=%E3", "/cauta?t=%E2", False),
        (f"{SLUG}?ref=homepage", SLUG, True),
        ("/stire.php?id=7&ref=rss", "/stire.php?id=7", True),
        ("/pod?amp=1&just_in", "/pod", True),
    ],
)
def test_a_parameter_that_may_name_the_page_is_kept(one, other, same):
    assert (url_key(SITE + one) == url_key(SITE + other)) == same


STORIES = f"{SLUG} /?p=1 /stire.php?newsid=3 /articol.php?ref=abc /stiri/12 /stire-7.html /2024/03/pod /a/x7Kp2Qz "
STORIES += f"/category/local{SLUG} /news/2024 /#!/stiri/4821 /東京の桜が満開になりました"
SECTIONS = "/ /stire.php /sport/ /stiri-de-ultima-ora /sport/liga-1 /alegeri-2024 /2024/03/ /sport/page/2 /sport?page=2"
SECTIONS += " /index.php?cat=3 /tag/podul-peste-olt /category/12 /sport?ref=home /arhiva/2024/03/04"


@pytest.mark.parametrize("path", STORIES.split() + SECTIONS.split())
def test_a_story_has_a_slug_or_an_id(path):
    assert names_a_story(SITE + path) == names_a_story(url_key(SITE + path)) == (path in STORIES.split())


@given(st.text("/?&=;#()S.-a1%[", max_size=30) | st.sampled_from(["?sid=" + TOKEN, ";jsessionid=1"]))
def test_cleaning_an_address_keeps_its_key(tail):
    assert url_key(without_session(f"{URL}{tail}")) == url_key(f"{URL}{tail}")
    assert names_a_story(tail) in (True, False)


@pytest.mark.parametrize(
    ("path", "link", "title", "believed"),
    [
        ("/stire.php?newsid=7", "/stire.php", TITLE, False),
        ("/stire.php?newsid=7", "/stire.php?newsid=1", TITLE, False),
        ("/stire.php?newsid=7", "/local/2024", TITLE, False),
        ("/stire.php?newsid=7", "/guvernul-amana-legea-pensiilor-7", TITLE, False),
        ("/stire.php?newsid=7", SLUG, TITLE, True),
        ("/viata-din-judetul-nostru/7", "/viata-din-judetul-nostru", TITLE, False),
        ("/viata-din-judetul-nostru/pod", "/viata-din-judetul-nostru", TITLE, False),
        ("/viata-din-judetul-nostru?id=7", "/viata-din-judetul-nostru", TITLE, False),
        ("/cod-galben-de-ploi?judet=cluj", "/cod-galben-de-ploi", "Cod galben de ploi în Cluj", False),
        ("/cod-galben-de-ploi-in-cluj", "/cod-galben-de-ploi-in-alba", "Cod galben de ploi în Cluj", False),
        ("/cod-galben-de-ploi-2", "/cod-galben-de-ploi", "Cod galben de ploi", False),
        ("/cod-galben-de-ploi-12", "/cod-galben-de-ploi-11", "Cod galben de ploi", False),
        ("/2024/03/05/cod-galben-de-ploi", "/2024/03/04/cod-galben-de-ploi", "Cod galben de ploi", False),
        ("/editia/4821/pod", "/editia/4821/gara", TITLE, False),
        (SLUG, "/guvernul-amana-legea-pensiilor", TITLE, False),
        (f"{SLUG}?source=rss", SLUG, "Alt titlu", True),
        (f"/mobil{SLUG}", f"/local{SLUG}", "Alt titlu", True),
        ("/s/4821", "/local/un-pod-nou-nout-4821", "Alt titlu", True),
        ("/vechiul-titlu-al-stirii", SLUG, TITLE, True),
    ],
)
def test_a_canonical_address_is_believed_on_evidence(path, link, title, believed):
    found = extract(article(head=f'<link rel="canonical" href="{link}">', title=title), SITE + path)
    assert found.canonical_url == (SITE + link if believed else None)
