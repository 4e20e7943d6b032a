"""Telling a story from a notice that stood in its place, such as "back soon" or a consent page, in any language.

A notice shows itself by having the same text at several URLs. How many it takes depends on the page's `evidence`:

- `titled`: its title is the one in the feed, or in its URL.
- `declared`: its metadata calls it an article.
- `none`: nothing speaks for it, or against it.
- `contrary`: it has nothing of the title in the feed, or the request was sent on to an unrelated page.
- `diverted`: the request was sent on to an unrelated page whose URL is not a story's.
- `repeated`: another URL has its text, so it is a notice or may be one.
- `incomplete`: it is a story, but it has to be fetched again. Its later pages are missing, or its original is gone.
- `missing`: a doubtful page answered 404 when it was fetched again.
"""

import re
import sys
import unicodedata
from itertools import filterfalse
from typing import Literal
from urllib.parse import unquote

from corpusmill.records import Lead, Page
from corpusmill.transforms.urls import names_a_story, story_marks, url_key

Evidence = Literal["titled", "declared", "none", "contrary", "diverted", "repeated", "incomplete", "missing"]
AGAINST = ("contrary", "diverted")

SHORT_WORDS = 150
MOST_URLS_NEEDED = 5
BRIEF_WORDS = 50
_ECHO_WORDS = 60
_LONG_CHARACTERS = 1200
_WORD = re.compile(r"[^\W\d_]{3,}")
_ACCENTS = re.compile("[\u0300-\u036f]")
# What a server writes afresh into each answer: times, the path that was asked for, and ids of requests.
_CHANGING = re.compile(r"\d:\d\d|://|^\W?/\w|\d{9}|\d\.\d+\.\d+\.\d|(?:\d[a-f]|[a-f]\d)[\da-f-]{5}|[\da-f]{8}")
_QUOTES = "\"'„“”«»‘’"
_AROUND = f"#.,:(){_QUOTES}"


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
        if story_marks(url).ids.isdisjoint(story_marks(requested).ids):
            return "contrary" if names_a_story(url) else "diverted"
    return "contrary" if is_unlike_feed else "none"


def is_doubtful(evidence: str, words: int) -> bool:
    """Whether the page is worth fetching again, even if no other URL has its text."""
    return evidence in (*AGAINST, "repeated", "incomplete") or (evidence == "none" and words < _ECHO_WORDS)


def may_be_teaser(body: str, words: int) -> bool:
    """Of an imported text, whose page a crawl should then fetch if it meets it."""
    return words < BRIEF_WORDS or body.endswith(("…", "...", "…]", "...]"))


def urls_needed(evidence: str, words: int) -> int:
    """At how many URLs a text must stand to be a notice. One story can have two or three of its own."""
    if evidence in AGAINST:
        return (1 if evidence == "diverted" else 2) + (words >= SHORT_WORDS)
    if words < SHORT_WORDS:
        return 3 if evidence in ("none", "titled") else MOST_URLS_NEEDED
    return MOST_URLS_NEEDED if evidence in ("none", "titled") else sys.maxsize


def claim(evidence: str, title: str | None, url: str, requested: str) -> str:
    """Which story the page is supposed to be. One story's several URLs have its title, or its id, in common."""
    if evidence == "titled":
        return " ".join(sorted(_words(title))) + "".join(filter(str.isdigit, title or ""))
    address = url if evidence == "declared" else requested
    marks = story_marks(address)
    return f"{marks.slug} {sorted(marks.ids)} {marks.date}" if marks.names_a_story else url_key(address)


def notice_text(title: str | None, body: str, url: str, evidence: str) -> str:
    """The text without what changes from one answer to the next."""
    if title and (at := body.find(title)) > 0 and body[at - 1] in _QUOTES:  # "... cannot be shown now."
        body = body.replace(title, "")
    if len(body) > _LONG_CHARACTERS and evidence in ("titled", "declared"):  # Most stories: spare them the search.
        return body.replace("\n", " ")
    tokens, echoed = (body or title or "").split(), set()
    if len(tokens) < _ECHO_WORDS and evidence in ("none", "repeated", *AGAINST):
        echoed = set(re.findall(r"[\w-]+", url.split("/", 3)[-1]))
    changing = {
        token
        for token in filterfalse(str.isalpha, tokens)
        # Most of these are a word and its punctuation.
        if (not token[:-1].isalpha() and _CHANGING.search(token)) or (echoed and token.strip(_AROUND) in echoed)
    }
    return " ".join(filterfalse(changing.__contains__, tokens) if changing else tokens)


def _words(text: str | None) -> set[str]:
    return set(_WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFD", (text or "").casefold()))))


def _agree(title: set[str], other: set[str]) -> bool:
    shared = len(title & other)
    return shared >= 2 and 2 * shared >= min(len(title), len(other))
