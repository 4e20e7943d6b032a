import json

import pytest

from corpusmill.transforms.dates import parse_date
from tests.extraction.pages import (
    BYLINE,
    FILIPINO,
    H1,
    HEADLINES,
    LINKS,
    PHOTO,
    STORY,
    TITLE,
    URL,
    article,
    each,
    extract,
    json_ld,
    meta,
    paragraphs,
)

PUBLISHED, UPDATED = "2024-03-04T10:15:00+02:00", "2024-03-09T18:00:00+02:00"
SITE = "https://ziar.example"
BOTH, FOUR = "Ioana Marin, Rosa Dizon", ["Pop", "Dinu", "Sava", "Radu"]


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


TWEET = "<p>Gata podul!</p>— Șantierul (@santier) <a href=/s>February 20, 2024</a>"


@pytest.mark.parametrize(
    ("url", "top", "inner", "expected"),
    [
        ("/2024/03/20/podul/", BYLINE, "", "2024-03-04"),
        ("/stiri/2023-11-02-podul", f'<time datetime="{PUBLISHED}">luni</time>', "", "2024-03-04"),
        ("/2024/03/7-motive-pentru-pod.html", BYLINE, "", "2024-03-04"),
        ("/2024/03/7-motive-pentru-pod.html", "", "", None),
        ("/stiri/2024-03-07-podul", "", "", "2024-03-07"),
        ("/pod-1", "", f"<blockquote class=twitter-tweet>{TWEET}</blockquote>", None),
        ("/pod-1", "", f'<div class=instagram-media><time datetime="{UPDATED}">9 martie 2024</time></div>', None),
        ("/pod-1", "", f'<div class=fb-post><i itemprop=datePublished content="{UPDATED}"></i></div>', None),
        (
            "/pod-1",
            script(json.dumps({"@type": "SocialMediaPosting", "datePublished": UPDATED})) + BYLINE,
            "",
            "2024-03-04",
        ),
        ("/pod-1", "<p class=date>04.03.24, 10:15</p>", "", "2024-03-04"),
        ("/pod-1", "<p class=date>04/03/24</p>", "", "2024-03-04"),
        ("/pod-1", "<p class=date>Actualizat: 9 martie 2024</p>", "", "2024-03-09"),
    ],
)
def test_day(url, top, inner, expected):
    html = article(paragraphs(STORY[:1]) + inner + paragraphs(STORY[1:]), top=top, before=OTHER_DATES)
    moment = parse_date(extract(html, SITE + url).date_text or "")
    assert (moment and moment.date().isoformat()) == expected


@pytest.mark.parametrize("lang", ["", "lang=en", "lang=en-US"])
@pytest.mark.parametrize(("story", "expected"), [(FILIPINO, "2024-03-04"), (STORY, "2024-04-03")], ids=["fil", "ro"])
def test_the_text_gives_the_order_of_day_and_month(lang, story, expected):
    html = article(paragraphs(story), top="<div class=date>03/04/2024</div>").replace("<html>", f"<html {lang}>")
    assert extract(html).date_text.startswith(expected)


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
        ("", "<p>By Ioana Marin and Rosa Dizon</p>", BOTH),
        ("", "<p class=byline>Nina Ioana Marin at Rosa Dizon | Marso 4, 2024</p>", BOTH),
        ("", "<p>Autori: Ioana Marin, Rosa Dizon</p>", BOTH),
        ("", "<div class=authors><a href=/a>Ioana Marin</a> &amp; <a href=/b>Rosa Dizon</a></div>", BOTH),
        ("", "<div><span class=author>Ioana Marin</span><span class=author>Rosa Dizon</span></div>", BOTH),
        ("", "<div class=author>Ioana Marin</div><div class=author>Rosa Dizon</div>", BOTH),
        (
            "",
            each("<div class=author><p class=name>{}</p><p class=job>Senior Reporter</p></div>", BOTH.split(", ")),
            BOTH,
        ),
        (
            "",
            f"<ul class=authors>{each('<li><a href=/a>Ion {}</a></li>', FOUR)}</ul>",
            ", ".join(f"Ion {n}" for n in FOUR),
        ),
        (
            meta("author", "Rosa Dizon"),
            "<p><i class=byline-a>Rosa Dizon</i> <i class=byline-b>Nov 19, 2019</i></p>",
            "Rosa Dizon",
        ),
        ("", "<div><a href=/autor/rd>Rosa Dizon</a><div>4 min</div></div>", "Rosa Dizon"),
        ("", "<p class=byline>By Rosa Dizon, Senior Reporter</p>", "Rosa Dizon"),
        ("", "<p class=byline>By Juan Cruz, Jr. and Rosa Dizon</p>", "Juan Cruz Jr., Rosa Dizon"),
        (meta("author", "Ioana Marin și Rosa Dizon"), "", BOTH),
        (meta("author", "Marin, Ioana"), "", "Marin, Ioana"),
        (json_ld(author="Ioana Marin"), "<p>de <a href=/a>Ioana Marin</a> şi <a href=/b>Rosa Dizon</a></p>", BOTH),
        (json_ld(author="Ioana Marin") + meta("author", "Ioana Marin; Rosa Dizon"), "", BOTH),
        (json_ld(author={"@type": "Organization", "name": "Valea Mare"}), BYLINE, "Ioana Marin"),
        (json_ld(author="Huni Publishing, Inc.") + meta("author", "Rosa Dizon"), "", "Rosa Dizon"),
        (meta("author", "Orizont Carpatin"), BYLINE, "Ioana Marin"),
        (meta("author", "Valea Media SRL"), "", "Valea Media SRL"),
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
        ("", '<picture><source srcset="/pod.jpg 900w,/mic.jpg 300w"><img></picture>', f"{SITE}/pod.jpg"),
        ("", f'<picture><source data-srcset="/pod.jpg"><img src="{PIXEL}" width=1></picture>', f"{SITE}/pod.jpg"),
        ("", f'<picture><source srcset="/pod.webp">{PHOTO}</picture>', f"{SITE}/pod.jpg"),
        ("", '<picture><source srcset="/a.jpg"><img class=avatar src=/b.jpg></picture>', None),
        ("", f'<img src="/lazy.png"><noscript>{PHOTO}</noscript>', f"{SITE}/pod.jpg"),
        ("", '<noscript><picture><source srcset="/pod.jpg 2x"><img></picture></noscript>', f"{SITE}/pod.jpg"),
        ("", '<noscript><img src="/count?id=4" width=1 height=1></noscript>', None),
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
