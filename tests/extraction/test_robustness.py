import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.extraction.pages import (
    H1,
    STORY,
    TITLE,
    URL,
    article,
    each,
    extract,
    json_ld,
    page,
    paragraphs,
)

MANY = 100_000


def test_eleven_times_the_same_with_sockets_disabled(monkeypatch):
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    first, *others = (extract(article()) for _ in range(11))
    assert first.body
    assert others == [first] * 10


@pytest.mark.parametrize(
    "make",
    [
        lambda: "<div>" * MANY + STORY[0] + "</div>" * MANY,
        lambda: "<section/>" * MANY,
        lambda: "<brand>" * 20_000,
        lambda: "<li><dd>" * MANY,
        lambda: "<div><table></div></table>" * 20_000,
        lambda: f"<p>{each('<b id={}>', range(1400))}</p>" + "<p>x" * 1400,
        lambda: f"<p {each('a{}=1 ', range(MANY))}>",
        lambda: "x<br>" * MANY,
        lambda: "x" * (17 << 20),
    ],
    ids=["nested", "self-closed", "named like br", "lists", "misnested", "formatting", "attributes", "blocks", "bytes"],
)
def test_past_a_limit(make):
    assert extract(make()).problem == "too_large"


@pytest.mark.parametrize(
    "shape",
    [
        "<script>{}</script>",
        "<SCRIPT type='a>b'>{}</SCRIPT>",
        "<!-- {} -->",
        "<textarea>{}</textarea>",
        '<i title="{}"></i>',
    ],
)
def test_code_that_looks_like_a_tag_with_many_attributes(shape):
    code = "for(i=0;i<f.length;i++){" + "n += f [ i ] ; " * 1500 + "}"
    found = extract(article(before=shape.format(code)))
    assert (found.problem, found.body.split("\n")) == (None, STORY)
    assert extract(shape.format(code) + f"<p {each('a{}=1 ', range(5000))}>").problem == "too_large"


def test_deep_nesting_below_the_limit():
    assert extract(page("<div>" * 1500 + H1 + paragraphs())).body.split("\n") == STORY


def test_ten_megabytes_of_text():
    lines = [f"{number}. {' '.join(STORY) * 8}" for number in range(2000)]
    assert extract(article(paragraphs(lines))).body.split("\n") == lines


FRAGMENTS = [
    *[
        "<p>",
        "</p>",
        "<div>",
        "</div>",
        "<h1>",
        "</h1>",
        "<br>",
        "<td>",
        "<table>",
        "<a>",
        "</a>",
        "<ul><li>",
        "<time>",
        "<nav>",
        "<frameset>",
        "<title>",
        "<svg>",
        "<div hidden id=S:0>",
        "<template id=B:0></template>",
        "<div class=more hidden>",
        "<button>Read more</button>",
        "<details><summary>Read more</summary>",
        "<style>.author,[{display:none}p{display:none}</style>",
        "<a data-cfemail=1>[email protected]</a>",
        "<noscript><img src=a.jpg></noscript>",
        "<article>",
        "<b>P</b>",
        f'<script>a = [{{"title": "{TITLE}", "body": [["$", 1, 2, {{}}], "{STORY[0]}", "\\ud800"]}}]</script>',
    ],
    *(
        " ",
        "\0",
        "&#xD800;",
        "|",
        " - ",
        "de ",
        "4 martie 2024",
        "<span hidden>",
        "<b class=author>",
        TITLE,
        *STORY[:2],
    ),
    *("<img src>", "<img srcset=', ' width=²>", "<img src=http://[>", "<base href=//[>", "<meta name content>"),
    *("<link rel=canonical href>", "<time datetime>", "<i itemprop=datePublished>", "<body class>", "<html lang>"),
]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", " ", "|", "\ud800", "http://[", TITLE, "<p>x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "url", "@id", "item"]), inner),
    max_leaves=4,
)
PROPERTIES = "headline author image publisher datePublished articleBody articleSection itemListElement logo @id @graph"
declarations = st.dictionaries(st.sampled_from(PROPERTIES.split()), values).map(
    lambda properties: json_ld(**properties, **{"@type": ["Article", "BreadcrumbList"]})
)
soups = st.lists(st.sampled_from(FRAGMENTS) | declarations, max_size=25).map("".join)


@given(st.binary() | soups, st.sampled_from([URL, "", "http://[", "file:///a.html"]), st.sampled_from([None, "p, a"]))
def test_any_bytes_give_clean_lines(html, url, selector):
    found = extract(html, url, selector=selector)
    assert found.body or found.problem
    assert not found.body or all(line and line == " ".join(line.split()) for line in found.body.split("\n"))
    assert f"{found.body}{found.title}{found.author}{found.date_text}{found.category_raw}{found.image_url}".encode()
