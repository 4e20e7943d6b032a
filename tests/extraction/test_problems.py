import pytest

from tests.extraction.pages import (
    CARDS,
    FILIPINO,
    FOOTER,
    HEADLINES,
    LINKS,
    MENU,
    OTHER_PROSE,
    PHOTO,
    STORY,
    TITLE,
    article,
    each,
    extract,
    json_ld,
    meta,
    page,
    paragraphs,
)

APP = "<script src=/app.js></script>"
SUBSCRIBE = "<div class=paywall><p>Abonează-te pentru a citi tot articolul.</p></div>"
LOCKED = json_ld(headline=TITLE, isAccessibleForFree=False)
LONG_STORY = paragraphs([*STORY, *OTHER_PROSE, *FILIPINO])
SUMMARIES = each(
    "<article><a href=/x><img></a><h2><a href=/x>{}</a></h2><time>ieri</time><p>{}</p></article>",
    HEADLINES,
    OTHER_PROSE,
)

PAGES = {
    "browser check": ("<title>Just a moment...</title><p>Enable JavaScript and cookies to continue</p>", "challenge"),
    "wall of scripts": ("<script>window._cf_chl_opt = {}</script>", "challenge"),
    "story about walls": (article(title="Access denied to fishermen"), None),
    "empty shell": (page(f"<div id=root></div><noscript>Enable JavaScript.</noscript>{APP}"), "shell"),
    "shell with a menu": (page(f"{MENU}<div id=root>Loading...</div>{FOOTER}{APP}"), "shell"),
    "shell with a headline": (article("", head=APP), "shell"),
    "brief story with scripts": (article("<p>Podul se redeschide luni.</p>", head=APP), None),
    "empty file": ("", "not_article"),
    "headlines": (page(f"{MENU}<h1>Local</h1>{LINKS}{FOOTER}{APP}", title="Local"), "not_article"),
    "cards": (page(f"{MENU}<h1>Local</h1>{CARDS}{FOOTER}", title="Local"), "not_article"),
    "dated summaries": (page(f"{MENU}<main><h1>Etichetă: pod</h1>{SUMMARIES}</main>", title="pod"), "not_article"),
    "declared collection": (page(paragraphs(), json_ld(**{"@type": "CollectionPage"})), "not_article"),
    "ranking with linked headings": (article(CARDS, head=json_ld(headline=TITLE)), None),
    "not found": (article("<p>Încercați o căutare.</p>", title="Pagina nu a fost găsită"), "not_article"),
    "404": (article("<p>Sorry, we looked everywhere for it.</p>", title="404"), "not_article"),
    "story with a number": (article(paragraphs(STORY[:2]), title="500 de șoferi așteaptă podul"), None),
    "teaser": (article(paragraphs(STORY[:1]) + SUBSCRIBE, head=LOCKED), "paywalled"),
    "teaser marked in text": (article(paragraphs(STORY[:1]), head=json_ld(isAccessibleForFree="False")), "paywalled"),
    "undeclared teaser": (article(paragraphs(STORY[:1]) + SUBSCRIBE), "paywalled"),
    "long teaser": (article(LONG_STORY + SUBSCRIBE, head=LOCKED), "paywalled"),
    "metered story served whole": (article(LONG_STORY, head=LOCKED), None),
    "TDMRep": (article(head='<meta name="tdm-reservation" content="1">'), "opt_out"),
    "TDMRep allows": (article(head='<meta name="tdm-reservation" content="0">'), None),
    "noai": (article(head='<meta name="ROBOTS" content="index,NoAI">'), "opt_out"),
}


@pytest.mark.parametrize("name", PAGES)
def test_page(name):
    html, problem = PAGES[name]
    assert extract(html).problem == problem


@pytest.mark.parametrize(
    ("status", "headers", "problem"),
    [
        (202, {}, "challenge"),
        (403, {"cf-mitigated": "challenge"}, "challenge"),
        (404, {}, "not_article"),
        (200, {"tdm-reservation": "1"}, "opt_out"),
        (200, {"x-robots-tag": "noindex, noai"}, "opt_out"),
        (200, {"content-signal": "search=yes, ai-train=no"}, "opt_out"),
        (200, {"content-signal": "ai-train=yes, ai-input=no"}, None),
    ],
)
def test_response(status, headers, problem):
    found = extract(article(), status=status, headers=headers)
    assert (found.problem, found.title, found.body.split("\n")) == (problem, TITLE, STORY)


def test_text_behind_a_paywall_is_not_taken_from_json_ld():
    head = json_ld(isAccessibleForFree=False, articleBody=" ".join(STORY + OTHER_PROSE))
    assert extract(article(paragraphs(STORY[:1]), head=head)).body == STORY[0]


def test_noimageai_gives_up_only_the_photo():
    found = extract(article(head=meta("robots", "noimageai"), top=PHOTO))
    assert (found.problem, found.image_url) == (None, None)
