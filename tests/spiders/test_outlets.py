import tomllib
from collections import Counter
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

from corpusmill.config.outlets import load_outlets, outlet_for_url
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.spiders.probe import add_outlet
from corpusmill.spiders.targets import find_targets
from tests.curation.test_language import AMHARIC
from tests.sites import Reply

OUTLETS = load_outlets(Settings())


def test_every_built_in_outlet_is_whole():
    assert Counter(outlet.language for outlet in OUTLETS.values()) == {"fil": 12, "ro": 14}
    for outlet in OUTLETS.values():
        assert outlet.title and outlet.url.startswith("https://")
        assert outlet_for_url(outlet.url, OUTLETS) is outlet
        assert LexborHTMLParser("").css(outlet.body or "p") == []


def test_the_docs_list_the_registry():
    page = (Path(__file__).parents[2] / "docs" / "outlets.md").read_text("utf-8")
    table = page.split("| Language | Outlets |")[1].split("\n\n")[0].splitlines()[2:]
    names = {code: [f"`{o.name}`" for o in OUTLETS.values() if o.language == code] for code in ("fil", "ro")}
    assert table == [f"| `{code}` | {', '.join(listed)} |" for code, listed in names.items()]


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://www.philstar.com/pilipino-star-ngayon/bansa/2024/01/02/1/isang-balita", "pilipino-star-ngayon"),
        ("http://philstar.com/showbiz/2024/01/02/1/isang-balita", "pilipino-star-ngayon"),
        ("https://www.philstar.com/pang-masa/police-metro/2024/01/02/1/isang-balita", "pang-masa"),
        ("https://www.philstar.com/punto-mo/2024/01/02/1/isang-balita", "pang-masa"),
        ("https://www.philstar.com/headlines/2024/01/02/1/a-story", None),
        ("https://www.philstar.com/metropolis/1", None),
        ("https://www.gmanetwork.com/news/topstories/nation/1/a-story/story/", None),
        ("https://tnt.abante.com.ph/isang-balita/", "abante-tnt"),
        ("ABANTE.com.ph/2024/01/02/isang-balita/", "abante"),
        ("http://www.balita.net.ph/2019/01/02/isang-balita/", "balita"),
        ("https://agerpres.ro/english/2024/01/02/a-story--1", None),
        ("https://digi24.ro.example.org/stiri/1", None),
        ("http://[", None),
    ],
)
def test_whose_address(url, name):
    assert getattr(outlet_for_url(url, OUTLETS), "name", None) == name


def test_the_users_outlets_on_one_host_go_by_their_folders():
    outlets = load_outlets(Settings({"outlets": {name: {"url": f"https://example.org/{name}/"} for name in "ab"}}))
    assert [outlet_for_url(f"https://example.org/{name}/story", outlets).name for name in "ab"] == ["a", "b"]


def test_what_a_target_means():
    def named(*names, language=None, backfill=False):
        return {t.outlet.name: t.starts for t in find_targets(Settings(), names, language, backfill)}

    assert named("Digi24", "digi24.ro", "www.example.org/stiri", "localhost:8000") == {
        "digi24": ["https://www.digi24.ro/"],
        "example.org": ["https://www.example.org/stiri"],
        "localhost:8000": ["http://localhost:8000"],
    }
    assert set(named(language="fil", backfill=True)) - set(named(language="fil")) == {"abante-tonite-archive"}


@pytest.mark.parametrize(
    ("names", "language", "message"),
    [
        ([], None, "Name an outlet"),
        ([], "ja", "no outlets in `ja`"),
        (["digi42"], None, "Did you mean `digi24`"),
        (["digi24"], "fil", "is in `ro`"),
        (["file:///tmp/page.html"], None, "neither an outlet nor"),
        (["http://example.org:port/"], None, "neither an outlet nor"),
        (["https://me:secret@example.org/"], None, "user name or password"),
    ],
)
def test_mistaken_targets(names, language, message):
    with pytest.raises(CorpusmillError, match=message):
        find_targets(Settings(), names, language, False)


@pytest.mark.parametrize(
    "entry", [{"url": "example.org"}, {"url": "https://example.org", "zone": "Manila"}, {"feeds": []}]
)
def test_mistaken_entries(entry):
    with pytest.raises(CorpusmillError, match=r"\[outlets.mine\].*`(url|zone)`"):
        load_outlets(Settings({"outlets": {"mine": entry}}))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"language": "ro", "body": "//div[@id]"}, "must be a CSS selector"),
        ({"language": "cebuano"}, "no language `cebuano`"),
        ({"url": "https://me:secret@example.org/"}, "user name or password"),
        ({"feeds": ["http://example.org:port/"]}, "is not a host, or an address"),
    ],
)
def test_a_mistaken_entry_is_named_before_a_crawl(entry, message):
    with pytest.raises(CorpusmillError, match=rf"\[outlets.mine\].*{message}"):
        find_targets(Settings({"outlets": {"mine": {"url": "https://example.org/"} | entry}}), [], "ro", False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[crawl]\ndelay =\xa02".encode(), "line 2.* a no-break space"),
        ("[crawl]\r\ncontact = “me”".encode(), "line 2.* a left double quotation mark"),
        (b"[outlets.mine]\nlanguage = ro", "Put text in quotation marks"),
        (b"[crawl]\nphotos =\n", r"line 2, column 9\)\.$"),
        ("[crawl]".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistyped_settings_file_names_the_cause(home, content, message):
    home.create()
    home.settings_file.write_bytes(content)
    with pytest.raises(CorpusmillError, match=message):
        Settings.load(home)


def test_paths_may_be_given_as_urls():
    site = "https://example.org"
    entry = {"url": site, "paths": [f"{site}/news/"], "skip": [f"{site}/news/english"]}
    outlet = load_outlets(Settings({"outlets": {"mine": entry}}))["mine"]
    assert [bool(outlet.claim(site + path)) for path in ("/news/a", "/news/english/a", "/a")] == [True, False, False]


def test_add_list_check_and_crawl(corpusmill, home, site):
    newest = site.publish(5, "ro")[0]
    home.create()
    home.settings_file.write_text("# Mine.\n[crawl]\ndelay = 0\n")
    corpusmill("outlets", "add", site.url, "--name", "gazeta")
    text = home.settings_file.read_text()
    assert text.startswith("# Mine.\n")
    assert tomllib.loads(text)["outlets"] == {
        "gazeta": {
            "url": site.url,
            "language": "ro",
            "feeds": [f"{site.url}/feed"],
            "sitemaps": [f"{site.url}/sitemap.xml"],
        }
    }
    listed = corpusmill("outlets", "list", "--language", "ro").stdout
    assert "gazeta" in listed and "digi24" in listed and "abante" not in listed

    home.settings_file.write_text(text + 'body = ".renamed"\n')
    report = corpusmill("outlets", "check", "gazeta").stdout
    assert all(part in report for part in ("/feed", "5 articles", newest.title, "Ana Reyes", "selector did not match"))
    corpusmill("crawl", "gazeta", "--since", "2024-01-04")
    assert corpusmill.sql("SELECT outlet, found, kept FROM runs") == [{"outlet": "gazeta", "found": 5, "kept": 2}]


def test_a_site_that_gives_no_articles_is_not_added(home, site):
    site.otherwise = Reply(status=403)
    with pytest.raises(CorpusmillError, match=r"was not added.*HTTP 403"):
        add_outlet(home, Settings(), site.url, delay=0)
    assert not home.settings_file.exists()


def test_a_site_is_added_in_a_language_that_has_no_profile(home, site, caplog):
    for number, one in enumerate(site.publish(2, photos=False)):
        one.title, one.paragraphs = f"አዲስ ድልድይ {number}", [AMHARIC, f"ግንባታው {number + 2} ዓመት ወስዷል።"]
        site.pages[one.path] = one.html()
    assert add_outlet(home, Settings(), site.url, delay=0).outlet.language == "am"
    assert "rejected" not in caplog.text
