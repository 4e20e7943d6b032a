"""Telling a story from a notice that stood in its place, such as "back soon" or a consent page, in any language.

A notice shows itself by having the same text at several URLs. How many it takes depends on the page's `evidence`:

- `titled`: its title is the one in the feed, or in its URL.
- `declared`: its metadata calls it an article.
- `none`: nothing speaks for it, or against it.
- `contrary`: it has nothing of the title in the feed, or the request was sent on to a page of the site's own.
- `incomplete`: it is a story, but it has to be fetched again. Its later pages are missing, or its original is gone.
"""

import re
import unicodedata
from typing import Literal
from urllib.parse import unquote

from corpusmill.records import Lead, Page
from corpusmill.transforms.urls import url_key

Evidence = Literal["titled", "declared", "none", "contrary", "incomplete"]

SHORT_WORDS = 150
MOST_URLS_NEEDED = 5
_ECHO_WORDS = 60
_TEASER_WORDS = 50
_WORD = re.compile(r"[^\W\d_]{3,}")
_ACCENTS = re.compile("[\u0300-\u036f]")
# What a server writes afresh into each answer: times, the path that was asked for, and ids of requests.
_CHANGING = re.compile(r"\d:\d\d|://|^\W?/\w|\d{9}|\d\.\d+\.\d+\.\d|(?:\d[a-f]|[a-f]\d)[\da-f-]{5}|[\da-f]{8}")
_NUMBER = re.compile(r"\d+")


def evidence_of(page: Page, lead: Lead, url: str) -> Evidence:
    """`url` is the one that answered."""
    if page.next_page or page.first_page:
        return "incomplete"
    requested = lead.requested_url or url
    title, listed = _words(page.title), _words(lead.title)
    slug = _words(unquote(requested).split("/", 3)[-1])
    if _agree(title, listed) or _agree(title, slug) or (page.title and page.title == lead.title):
        return "titled"
    is_unlike_feed = len(listed) > 1 and 3 * len(listed & (title | _words(page.body[:3000]))) < len(listed)
    if page.declares_article:
        return "none" if is_unlike_feed else "declared"
    if url_key(url) != url_key(requested):
        if _agree(title, _words(unquote(url).partition("?")[0].split("/", 3)[-1])) and not is_unlike_feed:
            return "none"
        if set(_NUMBER.findall(_path(url))).isdisjoint(_NUMBER.findall(_path(requested))):
            return "contrary"
    return "contrary" if is_unlike_feed else "none"


def is_doubtful(evidence: str, words: int) -> bool:
    """Whether the page is worth fetching again, even if no other URL has its text."""
    return evidence in ("contrary", "incomplete") or (evidence == "none" and words < SHORT_WORDS)


def may_be_teaser(body: str, words: int) -> bool:
    """Of an imported text, whose page a crawl should then fetch if it meets it."""
    return words < _TEASER_WORDS or body.endswith(("…", "...", "…]", "...]"))


def urls_needed(evidence: str, words: int) -> int:
    """At how many URLs a text must stand to be a notice. One story can have two or three of its own."""
    if evidence == "contrary":
        return 2 if words < SHORT_WORDS else 3
    return 3 if words < SHORT_WORDS and evidence != "declared" else MOST_URLS_NEEDED


def notice_text(title: str | None, body: str, url: str, evidence: str) -> str | None:
    """The text without what changes from one answer to the next. None for a page that cannot be a notice."""
    tokens = (body or title or "").split()
    if len(tokens) >= SHORT_WORDS and evidence not in ("none", "contrary"):
        return body if evidence == "titled" else None
    echoed = set(re.findall(r"[\w-]+", _path(url, with_query=True))) if len(tokens) < _ECHO_WORDS else set()
    echoed = {token for token in echoed if not token.isalpha()} if evidence in ("none", "contrary") else set()
    return " ".join(
        token
        for token in tokens
        if token.isalpha() or not (_CHANGING.search(token) or token.strip("#.,:\"'()") in echoed)
    )


def _path(url: str, with_query: bool = False) -> str:
    rest = url.split("/", 3)[-1]
    return rest if with_query else rest.partition("?")[0]


def _words(text: str | None) -> set[str]:
    return set(_WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFD", (text or "").casefold()))))


def _agree(title: set[str], other: set[str]) -> bool:
    shared = len(title & other)
    return shared >= 2 and 2 * shared >= min(len(title), len(other))
