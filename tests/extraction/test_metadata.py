import json

import pytest

from corpusmill.transforms.dates import parse_date
from tests.extraction.pages import (
    BYLINE,
    H1,
    HEADLINES,
    LINKS,
    PHOTO,
    STORY,
    TITLE,
    URL,
    article,
    extract,
    json_ld,
    meta,
    paragraphs,
)

PUBLISHED, UPDATED = "2024-03-04T10:15:00+02:00", "2024-03-09T18:00:00+02:00"
SITE = "https://ziar.example"


def script(text):
    return f'<script type="application/ld+json">{text}</script>'


FIELDS = {"@type": "NewsArticle", "headline": TITLE, "datePublished": PUBLISHED, "articleSection": "Local"}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(FIELDS),
        json.dumps([{"@type": "Organization"}, FIELDS]),
        json.dumps({"@graph": [{"@type": "WebPage", "datePublished": UPDATED}, FIELDS | {"@type": ["Article"]}]}),
        json.dumps([FIELDS | {"headline": HEADLINES[0], "datePublished": UPDATED}, FIELDS]),
        json.dumps(FIELDS | {"description": "a@b"}).replace("a@b", "a\n\t\x01b"),
        f"//<![CDATA[\n{json.dumps(FIELDS)[:-1]},}};\n//]]>",
        json.dumps({"description": "a@b"} | FIELDS).replace("a@b", 'un "citat" uitat'),
    ],
    ids=["object", "list", "graph", "after another story's", "control characters", "wrapped", "unescaped quotes"],
)
def test_json_ld_in_every_shape(text):
    found = extract(article(head=script(text)))
    assert (found.title, found.date_text, found.category_raw) == (TITLE, PUBLISHED, "Local")
    assert found.body.split("\n") == STORY


@pytest.mark.parametrize("text", ["", "{", "null", "[[1]]", '{"@type": 3, "@graph": "x"}', "[" * 5000])
def test_the_article_survives_broken_json_ld(text):
    found = extract(article(head=script(text)))
    assert (found.title, found.body.split("\n")) == (TITLE, STORY)


@pytest.mark.parametrize(
    ("head", "headline", "expected"),
    [
        (f"<title>{TITLE} | Local | Ziarul de Vale</title>", "", TITLE),
        (f"<title>Ziarul de Vale » {TITLE}</title>", "<h1>Ziarul de Vale</h1>" + f"<h2>{TITLE}</h2>", TITLE),
        (meta("og:title", f"{TITLE} - ZIAR.example"), "", TITLE),
        (meta("og:title", f"{TITLE} – Vestea") + meta("og:site_name", "Vestea"), "<h1>Vestea</h1>", TITLE),
        (meta("og:title", "Steaua - Dinamo 2-1"), "", "Steaua - Dinamo 2-1"),
        (meta("og:title", "Pod &amp;amp; drum"), "", "Pod & drum"),
        (json_ld(headline=TITLE[:30]), H1, TITLE),
        (json_ld(headline=TITLE), f"<h1><span>Video</span> {TITLE}</h1>", TITLE),
        ("<title>Știri de ultimă oră</title>", H1, TITLE),
        (meta("og:title", "Podul peste Olt se redeschide dupa doi ani de lucrari"), H1, TITLE),
        (meta("og:title", TITLE.encode().decode("cp1252")), H1, TITLE),
        (meta("og:title", "Nu o să-ți vină să crezi ce urmează luni"), H1, TITLE),
        (meta("og:title", TITLE), f"<h1>{TITLE.replace('doi ani', '<b>FOTO</b> 2 ani')}</h1>", TITLE),
        (meta("og:title", f"Local: {TITLE}"), f"<h1><span>Local</span>{TITLE}</h1>", f"Local: {TITLE}"),
        (meta("og:title", TITLE), "<h1>Știri locale</h1>", TITLE),
        (meta("og:title", TITLE), f"<h1>Tot ce mișcă în județul nostru</h1><h2>{TITLE}</h2>", TITLE),
        (meta("og:title", TITLE) + meta("og:site_name", "Vestea"), "<h1>Vestea, ziarul care te ascultă</h1>", TITLE),
        (meta("og:title", "Când se redeschide podul peste Olt") + f"<title>{TITLE}</title>", H1, TITLE),
        ("", "", None),
    ],
)
def test_title(head, headline, expected):
    assert extract(f"<head>{head}</head>{headline}<div>{paragraphs()}</div>").title == expected


OTHER_DATES = (
    '<script>var built = "2031-01-01T00:00:00Z";</script><header>Duminică, 1 martie 2026</header>'
    f'<aside><time datetime="2031-05-05">5 mai 2031</time><time datetime="2020-05-05">5 mai 2020</time>{LINKS}</aside>'
)


@pytest.mark.parametrize(
    ("head", "top"),
    [
        (json_ld(dateModified=UPDATED, datePublished=PUBLISHED), ""),
        (meta("article:modified_time", UPDATED) + meta("article:published_time", PUBLISHED), ""),
        (json_ld(datePublished="2024-03-04") + meta("publish-date", PUBLISHED), ""),
        (json_ld(datePublished="2024-03-04T08:15:00Z") + meta("article:published_time", PUBLISHED), ""),
        (json_ld(datePublished="1970-01-01T02:00:00+02:00"), "<p>4 martie 2024, 10:15</p>"),
        (meta("article:modified_time", UPDATED), f'<time datetime="{PUBLISHED}">luni</time>'),
        ("", f'<p><time class=updated datetime="{UPDATED}">ieri</time> <time datetime="{PUBLISHED}">luni</time></p>'),
        (
            "",
            f'<p>Actualizat: <time datetime="{UPDATED}">ieri</time> Publicat: <time datetime="{PUBLISHED}">luni</time>',
        ),
        ("", f'<p>Updated <time datetime="{UPDATED}">ieri</time></p><p><time datetime="{PUBLISHED}">luni</time></p>'),
        ("", "<div>Data actualizării: 09.03.2024 18:00 Data publicării: 04.03.2024 10:15</div>"),
        ("", "<dl><dt>Actualizat<dd>9 martie 2024, 18:00<dt>Publicat<dd>4 martie 2024, 10:15</dl>"),
        ("", f'<span itemprop=datePublished content="{PUBLISHED}"></span>'),
        ("", "<div>Publicat: 04-03-2024, 10:15</div>"),
    ],
)
def test_publication_time_among_other_dates(head, top):
    html = article(head=head, top=top, before=OTHER_DATES, after=OTHER_DATES).replace("<html>", "<html lang=ro>")
    assert parse_date(extract(html).date_text, "Europe/Bucharest").isoformat() == PUBLISHED


def test_no_date_is_better_than_another():
    html = article(
        paragraphs([*STORY, "Podul fusese închis la 2 februarie 2022."]), before=OTHER_DATES, after=OTHER_DATES
    )
    assert extract(html).date_text is None
    assert extract(html, f"{SITE}/2024/03/04/podul/").date_text == "2024-03-04"


@pytest.mark.parametrize(
    ("head", "top", "expected"),
    [
        (json_ld(author=[{"name": "Ioana Marin"}, "Rosa Dizon"]), "", "Ioana Marin, Rosa Dizon"),
        (json_ld(author={"@id": "#a"}) + script('{"@id": "#a", "name": "Ioana Marin"}'), "", "Ioana Marin"),
        (meta("article:author", "https://social.example/ziar"), BYLINE, "Ioana Marin"),
        (meta("author", "Vestea") + meta("og:site_name", "Vestea"), BYLINE, "Ioana Marin"),
        (meta("author", "Vestea") + meta("og:site_name", "Vestea"), "", "Vestea"),
        (meta("author", "De Leon"), "", "De Leon"),
        ("", "<p class=meta>Posted by: <a rel=author>Rosa Dizon</a> on March 4, 2024</p>", "Rosa Dizon"),
        ("", "<p class=byline>Ni Rosa Dizon | Marso 4, 2024</p>", "Rosa Dizon"),
        ("", "<span class=author>Ioana Marin</span>", "Ioana Marin"),
        ("", "<h2>De ce a durat atât</h2>", None),
    ],
)
def test_author(head, top, expected):
    other = "<aside><span class=author>Alt Cineva</span></aside>"
    assert extract(article(head=head, top=top, before=other, after=other)).author == expected


CRUMBS = [("Ziarul", f"{SITE}/"), ("Știri", f"{SITE}/stiri"), ("Sport", f"{SITE}/stiri/sport"), (TITLE, URL)]
TRAIL = {"@type": "BreadcrumbList", "itemListElement": [{"name": name, "item": url} for name, url in CRUMBS]}


@pytest.mark.parametrize(
    ("head", "top", "expected"),
    [
        (meta("article:section", "Showbiz"), "", "Showbiz"),
        (json_ld(articleSection=["News", "Sports"]), "", "Sports"),
        (json_ld(articleSection="News"), "", "News"),
        (script(json.dumps(TRAIL)), "", "Sport"),
        ("", "<div class=breadcrumbs><a href=/>Acasă</a> › <a href=/local>Local</a></div>", "Local"),
        ("", '<a rel="category tag" href=/c/metro>Metro</a>', "Metro"),
        ("", "", None),
    ],
)
def test_category(head, top, expected):
    assert extract(article(head=head, top=top)).category_raw == expected


PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACw="


@pytest.mark.parametrize(
    ("head", "top", "expected"),
    [
        (meta("og:image", "//cdn.example/a.jpg?w=1&amp;copy=2"), PHOTO, "https://cdn.example/a.jpg?w=1&copy=2"),
        (json_ld(image=[{"url": "/logodna.jpg"}]), "", f"{SITE}/logodna.jpg"),
        (meta("og:image", "/img/site-logo.png"), PHOTO, f"{SITE}/pod.jpg"),
        (meta("og:image", "/everywhere.jpg?v=2"), PHOTO, f"{SITE}/pod.jpg"),
        (meta("og:image", "/everywhere.jpg"), "", None),
        (meta("og:image", "/z.png") + json_ld(publisher={"logo": {"url": f"{SITE}/z.png"}}), "", None),
        (meta("og:image", "file:///etc/hostname"), "", None),
        ("", f'<img src="{PIXEL}" width=1 height=1 data-src="/pod.jpg">', f"{SITE}/pod.jpg"),
        ("", '<img src="/1x1.gif" srcset="/mic.jpg 300w, /pod.jpg 900w">', f"{SITE}/pod.jpg"),
        ('<base href="https://cdn.example/i/">', "<img src=pod.jpg>", "https://cdn.example/i/pod.jpg"),
        ("", '<img src="/t.gif" width=1 height=1><div class=author><img src="/ioana.jpg"></div>', None),
    ],
)
def test_photo(head, top, expected):
    teaser = f'<a href="/alta"><img src="/alta.jpg">{HEADLINES[0]}</a>'
    html = article(head=head, top=top, before=teaser, after=teaser)
    assert extract(html, site_images=[f"{SITE}/everywhere.jpg"]).image_url == expected


@pytest.mark.parametrize(
    ("url", "link", "believed"),
    [
        (f"{URL}?utm_source=x", URL, True),
        (f"{URL}?session=12345", URL, True),
        (f"{URL}/2/", URL, True),
        (f"{SITE}/?p=4821", URL, True),
        (URL, f"{SITE}/", False),
        (URL, f"{SITE}/local/", False),
        (URL, f"{SITE}/category/stiri-de-ultima-ora", False),
        (f"{SITE}/stiri-de-azi/podul-peste-olt", f"{SITE}/stiri-de-azi", False),
        (f"{SITE}/articol.php?id=7", f"{SITE}/articol.php", False),
        (URL, "https://agentie.example/podul-peste-olt-77", False),
        (URL, "http://[", False),
    ],
)
def test_canonical_address(url, link, believed):
    found = extract(article(head=f'<link rel="canonical" href="{link}">'), url)
    assert found.canonical_url == (link if believed else None)
