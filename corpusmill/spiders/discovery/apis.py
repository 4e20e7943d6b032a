"""Listings in JSON: the WordPress REST API, and the one behind GMA's pages."""

import math
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin

import msgspec
from w3lib.url import add_or_replace_parameters, url_query_parameter

from corpusmill.records import Response
from corpusmill.spiders.discovery.entries import Document, Entry, absolute, plain
from corpusmill.spiders.discovery.window import DAY
from corpusmill.spiders.failures import FetchError

_MOST_VALUES = 2_000_000  # A hundred posts have some tens of thousands.


def wordpress_posts(api: str, until: float) -> str:
    """The first page of posts, given the API's root: `/wp-json/`, or `/?rest_route=/`."""
    query = {"per_page": "100", "_embed": "author,wp:term", "_fields": "link,date,date_gmt,title,_links,_embedded"}
    if math.isfinite(until):  # WordPress compares it with its own local time, which may be a day ahead.
        query["before"] = f"{datetime.fromtimestamp(until + DAY, UTC):%Y-%m-%dT%H:%M:%S}"
    return add_or_replace_parameters(f"{api.rstrip('/')}/wp/v2/posts", query)


def gma_tracker(folder: str) -> str:
    return f"{folder.rstrip('/')}/tracker.gz"


def read_json(response: Response, site: str) -> Document | None:
    if sum(map(response.body.count, b"[{,")) > _MOST_VALUES:
        raise FetchError("refused", f"more than the limit of {_MOST_VALUES:,} JSON values")
    try:
        content = msgspec.json.decode(response.body.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError):
        return None
    if isinstance(content, list):
        return _wordpress(content, response)
    if isinstance(_at(content, "data"), list):
        return _gma(content, response.url, site)
    count = str(_at(content, "count"))
    return Document("gma", newest_page=urljoin(response.url, f"{count}.gz")) if count.isdecimal() else None


def _wordpress(posts: list[Any], response: Response) -> Document:
    entries = [
        Entry(
            url,
            published=f"{moment}Z" if (moment := _text(post, "date_gmt")) else _text(post, "date"),
            title=plain(_text(post, "title", "rendered")),
            author=plain(_text(post, "_embedded", "author", 0, "name")),
            category=plain(_text(post, "_embedded", "wp:term", 0, 0, "name")),
        )
        for post in posts
        if (url := absolute(_text(post, "link"), response.url))
    ]
    page = _number(url_query_parameter(response.url, "page")) or 1
    is_last = not entries or page >= (_number(response.headers.get("x-wp-totalpages")) or math.inf)
    return Document(
        "wordpress", entries, None if is_last else add_or_replace_parameters(response.url, {"page": str(page + 1)})
    )


def _gma(content: dict[str, Any], url: str, site: str) -> Document:
    entries = [
        Entry(
            link, _text(row, "publish_timestamp"), title=plain(_text(row, "title")), author=plain(_text(row, "author"))
        )
        for row in content["data"]
        if _text(row, "type") in ("story", None)
        and (link := absolute(_text(row, "article_url"), urljoin(site, "/news/")))
    ]
    # Pages named `N.gz` count down from the newest. The older listing counts up, and names its next page.
    number = _number(url.rpartition("/")[2].removesuffix(".gz")) if url.endswith(".gz") else None
    if number is None:
        return Document("gma", entries, absolute(_text(content, "next_url"), url))
    return Document("gma", entries, urljoin(url, f"{number - 1}.gz") if number > 1 else None)


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _text(value: Any, *path: str | int) -> str | None:
    found = _at(value, *path)
    return found.strip() or None if isinstance(found, str) else None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None
