"""What a reader would see as the story: none of it lost, and nothing added."""

import json

import pytest

from tests.extraction.pages import (
    BYLINE,
    CAPTION,
    CARDS,
    FOOTER,
    H1,
    HEADLINES,
    MENU,
    OTHER_PROSE,
    STORY,
    TITLE,
    article,
    each,
    extract,
    interrupted,
    json_ld,
    page,
    paragraphs,
)

OPENING, REST = paragraphs(STORY[:2]), paragraphs(STORY[2:])
SUBSCRIBE = "<div><p>Abonează-te pentru a citi tot articolul.</p></div>"
LOCKED = json_ld(headline=TITLE, isAccessibleForFree=False)


def lines(html, **options):
    return extract(html, **options).body.split("\n")


def style(css):
    return f"<style>{css}</style>"


def data(value):
    return f'<script type="application/json">{json.dumps(value)}</script>'


@pytest.mark.parametrize(
    ("rest", "head"),
    [
        (f"<div hidden>{REST}</div><button>Read more</button>", ""),
        (f"<p><a href=#>Citește mai mult</a></p><div style='display: none'>{REST}</div>", ""),
        (f"<div class='read-more-content hidden'>{REST}</div>", ""),
        (f"<div class=read-more-wrap>{REST}</div><div><span role=button>Basahin pa</span></div>", ""),
        (f"<details><summary>Continuă lectura</summary>{REST}</details>", ""),
        (f"<button aria-controls=z1>Soma zaidi</button><section id=z1 hidden>{REST}</section>", ""),
        (f"<div hidden=until-found>{REST}</div>", ""),
        (f"<div class=k>{REST}</div><label for=a>Show more</label>", style(".k{max-height:0;overflow:hidden}")),
        (
            f"<a data-bs-toggle=collapse href=#c>Vezi tot</a><div id=c class=collapse>{REST}</div>",
            style(".collapse:not(.show){display:none}"),
        ),
        (each("<p class=more-text style='display:none'>{}</p>", STORY[2:]) + "<button>Read more</button>", ""),
        (each("<p hidden>{}</p>", STORY[2:]) + "<button>Read more</button>", ""),
    ],
)
def test_collapsed_rest(rest, head):
    assert lines(article(OPENING + rest, head)) == STORY


def test_collapsed_end_of_a_paragraph():
    last = (
        f"<p>{STORY[4][:30]}<span id=dots>...</span><span id=more>{STORY[4][30:]}</span></p><button>Read more</button>"
    )
    assert lines(article(paragraphs(STORY[:4]) + last, style("#more {display: none;}"))) == STORY


@pytest.mark.parametrize(("outer", "inner"), [("div", "div"), ("ul", "li")])
def test_a_brief_story_above_many_summaries(outer, inner):
    card = (
        f"<{inner}><div>1{{0}}:05</div><div><div><a href=/alta>{{1}}</a></div><div>{{2}} ({{0}})</div></div></{inner}>"
    )
    cards = f"<{outer}>{each(card, range(20), HEADLINES * 4, OTHER_PROSE * 4)}</{outer}>"
    found = extract(page(f"<div>{H1}{BYLINE}<p>{STORY[0]}</p><div>{cards}</div></div>"))
    assert (found.problem, found.body) == (None, STORY[0])
    section = page(f"<div><h1>Local</h1><p>{STORY[0]}</p><div>{cards}</div></div>", title="Local")
    assert extract(section, "https://ziar.example/category/local/").problem == "not_article"


def test_teasers_behind_a_button_are_not_the_rest():
    assert lines(article(f"{paragraphs()}<button>Vezi mai multe</button><div hidden>{CARDS}</div>")) == STORY


@pytest.mark.parametrize(
    ("slot", "parts"),
    [
        (
            '<!--$?--><template id="B:1"></template><p>Restul articolului se încarcă imediat.</p><!--/$-->',
            f'<div hidden id="S:4">{paragraphs(STORY[2:4])}</div><script>$RC("B:1","S:4")</script>',
        ),
        (
            '<!--$?--><template id="B:0"></template><!--/$-->',
            f'<div hidden id="S:0"><p>{STORY[2]}</p><template id="P:1"></template></div>'
            f'<div hidden id="S:1"><p>{STORY[3]}</p></div><script>$RS("S:1","P:1");$RC("B:0","S:0")</script>',
        ),
    ],
    ids=["with a stand-in", "nested"],
)
def test_streamed_parts_take_their_places(slot, parts):
    assert lines(article(OPENING + slot + paragraphs(STORY[4:]), after=parts)) == STORY


RICH = [
    {"nodeType": "paragraph", "content": [{"nodeType": "text", "value": v, "marks": []} for v in (t[:50], t[50:])]}
    for t in STORY
]
BLOCKS = [{"type": "text", "content": text} for text in STORY]
FLIGHT = "5:" + json.dumps(["$", "div", None, {"children": [["$", "p", None, {"children": text}] for text in STORY]}])
IN_JSON = {
    "markup": data({"post": {"content": {"rendered": paragraphs()}}}),
    "strings": data({"paragraphs": STORY, "related": [{"title": HEADLINES[0], "text": OTHER_PROSE[0]}]}),
    "blocks": data([*BLOCKS[:3], {"type": "image", "text": CAPTION}, *BLOCKS[3:]]),
    "rich text": data({"fields": {"body": {"nodeType": "document", "content": RICH}}}),
    "among stories": data(
        [{"title": TITLE, "body": "\n\n".join(STORY)}, {"title": HEADLINES[0], "body": OTHER_PROSE[0]}]
    ),
    "only the rest": data({"title": TITLE, "body": REST}),
    "assigned": f"<script>var a = 1; window.__STATE__ = {json.dumps({'story': BLOCKS})};</script>",
    "parsed": f"<script>window.state = JSON.parse({json.dumps(json.dumps(BLOCKS))})</script>",
    "React's rows": f"<script>self.__next_f.push({json.dumps([1, FLIGHT])})</script>",
    "JSON-LD": json_ld(articleBody="\n".join(STORY)),
}


@pytest.mark.parametrize("name", IN_JSON)
def test_rest_in_json(name):
    assert lines(article(OPENING, after=IN_JSON[name])) == STORY
    assert lines(article(after=IN_JSON[name])) == STORY


def test_a_paragraph_cut_short_is_completed_from_json():
    assert lines(article(paragraphs([STORY[0], f"{STORY[1][:70]}…"]), after=IN_JSON["blocks"])) == STORY


def test_json_inside_a_string_is_not_text():
    row = "4:T99," + json.dumps(
        {"articleBody": " ".join(STORY), "note": OTHER_PROSE[0]}, ensure_ascii=False, separators=",:"
    )
    assert lines(article(after=f"<script>self.__next_f.push({json.dumps([1, row])})</script>")) == STORY


def test_other_stories_in_json_are_not_the_rest():
    stories = [
        {"title": title, "text": text}
        for title, text in zip([TITLE, *HEADLINES], [STORY[0], *OTHER_PROSE], strict=True)
    ]
    assert lines(article(paragraphs(STORY[:1]), after=data(stories))) == STORY[:1]


@pytest.mark.parametrize(
    "html",
    [
        article(f"{OPENING}<button>Read more</button><div hidden>{REST}</div>", LOCKED),
        article(f"{OPENING}{SUBSCRIBE}<div id=more style=display:none>{REST}</div>"),
        article(f"{OPENING}<div class='premium-content hidden'>{REST}</div><button>Read more</button>"),
        article(f"{OPENING}<div class=paywall>{REST}</div>", style(".paywall{display:none}")),
        article(f"{OPENING}<div hidden>{REST}{paragraphs(OTHER_PROSE)}</div>", LOCKED),
        article(OPENING, LOCKED, after=IN_JSON["blocks"]),
        article(OPENING + SUBSCRIBE, after=IN_JSON["markup"]),
        article(OPENING + SUBSCRIBE, after=IN_JSON["JSON-LD"]),
        article(f"{OPENING}<div id=paywall></div>", after=IN_JSON["markup"]),
        article(OPENING, after=data({"isPremium": True, "blocks": BLOCKS})),
        article(OPENING, after=data({"post": {"access": {"tier": "subscribers"}, "blocks": BLOCKS}})),
    ],
    ids=range(11),
)
def test_what_a_paywall_withholds_stays_withheld(html):
    found = lines(html)
    assert found[:2] == STORY[:2]
    assert not set(found) & set(STORY[2:])


STREETS = ["strada Plopilor", "Piața Mică", "aleea Nucilor", "calea Oltului"]
CELLS = [("Luni", "7:00"), ("Marți", "7:30"), ("Joi", "9:00")]
TABLE = f"<table>{each('<tr><td>{0[0]}</td><td>{0[1]}</td></tr>', CELLS)}</table>"


@pytest.mark.parametrize("told", [1, 5])
@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f"<h3>Ocoliri</h3><ol>{each('<li>{}</li>', STREETS)}</ol>", ["Ocoliri", *STREETS]),
        (f"<p>Se închid:</p><div><ul>{each('<li><p>{}</p></li>', STREETS)}</ul></div>", ["Se închid:", *STREETS]),
        (f"<div class=table-responsive>{TABLE}</div>", list(map(" ".join, CELLS))),
        (f"<figure>{TABLE}</figure>", list(map(" ".join, CELLS))),
        (f"<dl>{each('<dt>{0[0]}</dt><dd>{0[1]}</dd>', CELLS)}</dl>", [cell for row in CELLS for cell in row]),
        (f"<p>{'<br>'.join(STREETS)}</p>", STREETS),
    ],
)
def test_short_items_and_rows(markup, expected, told):
    assert lines(article(paragraphs(STORY[:told]) + markup)) == STORY[:told] + expected


@pytest.mark.parametrize(
    "shape",
    [
        "<div class=initial>P</div><p>{}</p>",
        "<div><span>P</span></div>\n<div><p>\n  {}</p></div>",
        "<b class=drop-cap>P</b> <p>{}</p>",
        "<p><span class=dropcap aria-hidden=true>P</span>{}</p>",
        "<p><span class=sr-only>P</span><span aria-hidden=true>P</span>{}</p>",
    ],
)
def test_drop_cap(shape):
    assert lines(article(shape.format(STORY[0][1:]) + paragraphs(STORY[1:]))) == STORY


NOTICE = "Textul acesta a fost copiat de pe pagina ziarului nostru, unde îl găsiți întreg și cu fotografii."
PADDING = each(".c{0}{{margin:{0}px}}", range(500))


@pytest.mark.parametrize("padding", ["", PADDING], ids=["small sheet", "large sheet"])
@pytest.mark.parametrize(
    ("markup", "css"),
    [
        ("<p class='a q7'>{}</p>", "h1, .q7 { color: red; display: none !important }"),
        ("<div id=q7><p>{}</p></div>", "/* a } note */ #q7{position:absolute;left:-9999px}"),
        ("<p class=q7>{}</p>", "@media screen{.entry-content > p.q7{visibility:hidden}}"),
        ("<p class=q7>{}</p>", ".q7{font-size:0}"),
        ("<p style='position:absolute;top:-5000px'>{}</p>", ""),
        ("<div style='height:0;overflow:hidden'>{}</div>", ""),
        ("<p class=visually-hidden>{}</p>", ""),
    ],
)
def test_hidden_paragraph(markup, css, padding):
    assert lines(interrupted(markup.format(NOTICE)).replace("</head>", style(padding + css) + "</head>")) == STORY


@pytest.mark.parametrize(
    "css",
    [
        "@media print{.q7{display:none}}",
        "@media (max-width:600px){.a{color:red}.q7{display:none}}",
        ".q7{display:none}@media (min-width:600px){.q7{display:block}}",
        ".q7::before,.q7:hover,.q77,.other .q7{display:none}",
        "/* .q7{display:none} */",
        "body,.entry-content{display:none}",
    ],
)
def test_rules_that_do_not_hide_the_story(css):
    assert lines(article(f"{OPENING}<p class=q7>{STORY[2]}</p>{paragraphs(STORY[3:])}", style(css))) == STORY


@pytest.mark.parametrize(
    "markup",
    [
        "<a href=/x>{}<span class=screen-reader-text> (fereastră nouă)</span></a>",
        "{}<em style='position:absolute;left:-999em'>copiat</em>",
        "{}<b class=q7> de pe ziar</b>",
        "<span class=has-tooltip>{}<span role=tooltip>Bârne de beton</span></span>",
        "<span class=tooltip>{}<span class=tip>Bârne de beton</span></span>",
        "<abbr>{}<span class=tooltip>Bârne de beton</span></abbr>",
        "<span class=term>{}</span><span class=tooltip-content>Bârne de beton</span>",
        "<span class=tooltip title=Bârne>{}</span>",
    ],
)
def test_hidden_words_and_tooltips(markup):
    assert (
        lines(article(paragraphs().replace("grinzile", markup.format("grinzile")), style(".q7{display:none}"))) == STORY
    )


def test_a_protected_email_address_is_read():
    cipher = bytes([7, *(octet ^ 7 for octet in b"pod@ziar.example")]).hex()
    link = f'<a href="/cdn-cgi/l/email-protection" data-cfemail="{cipher}">[email&nbsp;protected]</a>'
    assert lines(article(paragraphs().replace("o asistentă", link)))[2] == STORY[2].replace(
        "o asistentă", "pod@ziar.example"
    )


UNITS = {
    "articles": "<article class=post-{n}><{h}>{title}</{h}><div class=text>{text}</div></article>",
    "named divs": "<div class=story><div><{h}>{title}</{h}></div>{text}</div>",
    "bylines": "<div><{h}>{title}</{h}>" + BYLINE + "<div>{text}</div></div>",
    "title class": "<section><{h} class=headline>{title}</{h}><div>{text}</div></section>",
    "flat": "<{h} class=title>{title}</{h}>" + BYLINE + "{text}<hr>",
}


@pytest.mark.parametrize("wrapper", ["{}", "<div id=feed><div>{}</div></div>"])
@pytest.mark.parametrize("heading", ["h1", "h2"])
@pytest.mark.parametrize("name", UNITS)
def test_the_next_story_is_dropped(name, heading, wrapper):
    own = UNITS[name].format(n=1, h="h1", title=TITLE, text=paragraphs(STORY[:3]))
    following = UNITS[name].format(n=2, h=heading, title=HEADLINES[0], text=paragraphs(OTHER_PROSE))
    found = extract(page(f"{MENU}<main>{own}{wrapper.format(following)}</main>{FOOTER}"))
    assert (found.title, found.body.split("\n")) == (TITLE, STORY[:3])


@pytest.mark.parametrize(
    "markup",
    [
        "<article><h1>{}</h1>{}</article>",
        "<div class=infinite-scroll-item><h3>{}</h3>{}</div>",
        "<div class=next-article><h2>{}</h2>{}</div>",
    ],
)
def test_the_next_story_inside_this_one(markup):
    assert lines(article(paragraphs() + markup.format(HEADLINES[0], paragraphs(OTHER_PROSE)))) == STORY


@pytest.mark.parametrize("shape", ["<h1>{}</h1><p>{}</p>", "<section class=row><h2>{}</h2><p>{}</p></section>"])
def test_sections_are_not_other_stories(shape):
    sections = each(shape, HEADLINES, map("</p><p>".join, zip(STORY[2:], OTHER_PROSE, strict=False)))
    for html in (article(OPENING + sections), page(f"<main><div>{H1}{OPENING}</div><div>{sections}</div></main>")):
        assert set(STORY) <= set(lines(html))
