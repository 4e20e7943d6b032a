"""What a feed, sitemap or listing says."""

import html
from typing import Literal
from urllib.parse import urljoin

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from corpusmill.transforms.urls import url_key

Route = Literal["feed", "sitemap", "wordpress", "gma", "listing", "address", "retry", "spider"]

_LONGEST_ADDRESS = 2000
_LONGEST_TEXT = 1000


class Entry(Struct, omit_defaults=True, gc=False):
    """A link to an article, or from a sitemap index to a sitemap."""

    url: str
    published: str | None = None
    modified: str | None = None
    title: str | None = None
    author: str | None = None
    category: str | None = None


class Document(Struct):
    route: Route
    entries: list[Entry] = []
    next_page: str | None = None
    sitemaps: list[Entry] = []
    newest_page: str | None = None  # Where the listing that this only points to begins.
    sections: list[str] = []


def key_of(url: str) -> int:
    """A small stand-in for an address, the same for all its spellings."""
    return xxh3_64_intdigest(url_key(url).encode("utf-8", "replace"))


def plain(text: str | None) -> str | None:
    """A title, a name or a date, which sites often escape twice."""
    return html.unescape(html.unescape(text[:_LONGEST_TEXT])).strip() or None if text else None


def absolute(link: str | None, base: str) -> str | None:
    """The http or https address that a link leads to."""
    link = (link or "").strip()
    if not link or len(link) > _LONGEST_ADDRESS:
        return None
    try:
        url = link if link.startswith(("http://", "https://")) else urljoin(base, link)
    except ValueError:
        return None
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None
