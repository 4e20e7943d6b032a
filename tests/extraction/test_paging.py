"""Pages that are not the whole story, or not the story at all."""

from datetime import UTC, datetime

import pytest

from corpusmill.records import Response
from tests.extraction.pages import (
    CARDS,
    OTHER_PROSE,
    STORY,
    TITLE,
    URL,
    article,
    extract,
    json_ld,
    meta,
    page,
    paragraphs,
)

SITE = "https://ziar.example"


def response(url, html, status=200):
    return Response(url, html.encode(), {}, datetime(2026, 3, 1, tzinfo=UTC), status)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        *((URL, URL + tail) for tail in ("/{}", "?page={}", "/pagina-{}", "/page/{}", "?p={}", "-{}")),
        (f"{URL}.html", URL + "_{}.html"),
        (f"{URL}/", URL + "/{}/"),
        (f"{SITE}/stire.php?id=7", SITE + "/stire.php?id=7&pag={}"),
    ],
)
def test_the_pages_of_a_story_are_found_and_joined(first, later):
    urls = [first, later.format(2), later.format(3)]
    pager = "<p>Pagini: " + " ".join(f'<a href="{url}">{n}</a>' for n, url in enumerate(urls, 1)) + "</p>"
    parts = [STORY[1:3], STORY[3:], OTHER_PROSE[:2]]
    pages = [
        article(paragraphs([STORY[0], *part, f"Pagina {n} din 3"]) + pager, title=TITLE)
        for n, part in enumerate(parts, 1)
    ]
    alone = [extract(html, url) for html, url in zip(pages, urls, strict=True)]
    assert [(one.first_page, one.next_page) for one in alone] == [(None, urls[1]), (first, urls[2]), (first, None)]
    further = list(map(response, urls[1:], pages[1:]))
    assert extract(pages[0], first, further_pages=further[:1]).next_page == urls[2]
    whole = extract(pages[0], first, further_pages=further)
    assert (whole.title, whole.body, whole.next_page) == (TITLE, "\n".join(STORY + OTHER_PROSE[:2]), None)


@pytest.mark.parametrize(
    ("url", "markup", "following"),
    [
        (URL, f'<link rel="next" href="{URL}/2">', f"{URL}/2"),
        (URL, '<a href="?page=2">Continuarea</a>', f"{URL}?page=2"),
        (URL, '<a href="?page=1">2</a><a href="?page=2">3</a>', f"{URL}?page=1"),
        (f"{URL}/", '<a href="2/">2</a>', f"{URL}/2/"),
        (URL, '<link rel="next" href="/local/alta-stire-de-azi-4822">', None),
        (URL, f'<a rel="next" href="{URL}-2">{TITLE}</a>', None),
        (URL, f'<a href="{URL}/comment-page-2/">2</a><a href="?page=2#comments">2</a>', None),
        (URL, '<link rel="next" href="?page=2"><div id="comments"><a href="?page=2">2</a></div>', None),
        (URL, '<a rel="next" href="/local/page/2">2</a>', None),
        (f"{SITE}/stiri/2", '<a rel="prev" href="/stiri/1">«</a><a rel="next" href="/stiri/3">»</a>', None),
        (f"{SITE}/stiri/12/2", '<a rel="next" href="/stiri/12/3">»</a>', None),
        (f"{SITE}:8080/page7.html", '<a href="/page8.html">8</a>', None),
        (f"{SITE}/?p=1", '<link rel="next" href="/?p=2">', None),
        (f"{SITE}/index.php?page=2", '<link rel="next" href="?page=3">', None),
        (f"{SITE}/cod-galben-de-ploi-2", '<link rel="next" href="/cod-galben-de-ploi-3">', None),
    ],
)
def test_only_a_link_that_continues_this_story_is_followed(url, markup, following):
    found = extract(article(head=json_ld(headline=TITLE), after=markup), url)
    assert (found.first_page, found.next_page) == (None, following)


def test_a_listing_has_no_further_pages():
    assert extract(page(CARDS + '<a rel="next" href="?page=2">2</a>'), f"{SITE}/local").next_page is None


@pytest.mark.parametrize(
    ("second", "status", "problem", "whole"),
    [
        (article(), 200, None, True),
        (article(paragraphs(OTHER_PROSE)), 503, None, False),
        (page("<p>Revenim în curând, lucrăm la site.</p>", title="Mentenanță"), 200, None, False),
        (article(paragraphs(OTHER_PROSE), meta("robots", "noai")), 200, "opt_out", False),
    ],
)
def test_a_further_page_that_is_not_more_of_the_story_adds_nothing(second, status, problem, whole):
    further = [response(f"{URL}/2", second, status)]
    found = extract(article(head=f'<link rel="next" href="{URL}/2">'), further_pages=further)
    assert (found.body, found.problem, found.next_page is None) == ("\n".join(STORY), problem, whole)


@pytest.mark.parametrize(
    ("content", "body", "target"),
    [
        ("0; url=/nou", "", f"{SITE}/nou"),
        ("3;URL='/nou?a=1&amp;b=2'", "<p>Pagina s-a mutat.</p><script></script>", f"{SITE}/nou?a=1&b=2"),
        ("0; url=/nou", paragraphs(), None),
        ("600; url=/", "<p>O știre scurtă.</p>", None),
        (f"0; url={URL}", "", None),
        ("0; url=javascript:go()", "", None),
        ("5", "", None),
    ],
)
def test_only_an_empty_page_sends_the_reader_on(content, body, target):
    found = extract(page(body, f'<meta http-equiv="Refresh" content="{content}">'))
    assert found.refresh_url == target
    assert not target or found.problem == "not_article"


def test_gone_truncated_and_declared():
    assert extract("", status=410).problem == "gone"
    assert extract(article(), headers={"warc-truncated": "length"}).problem == "truncated"
    heads = ["", json_ld(headline=TITLE), meta("article:published_time", "2024-03-04")]
    assert [extract(article(head=head)).declares_article for head in heads] == [False, True, True]
