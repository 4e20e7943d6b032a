"""Feeds, sitemaps and JSON listings, told apart by content, since sites label them all wrongly."""

import gzip
import html
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urljoin

import msgspec
from lxml import etree
from msgspec import structs
from w3lib.encoding import html_body_declared_encoding, to_unicode
from w3lib.url import add_or_replace_parameters, url_query_parameter

from corpusmill.records import Response
from corpusmill.spiders.discovery.entries import Document, Entry, absolute, plain
from corpusmill.spiders.discovery.window import DAY
from corpusmill.spiders.failures import FetchError, too_large

_MOST_ENTRIES = 500_000  # Ten times what the sitemap protocol allows.
_MOST_MARKUP = 100_000  # Tags, attributes and entities in one entry, which is held as a tree.
_ROOT = re.compile(rb"<(\w{1,20}:|)(rss|RDF|feed|urlset|sitemapindex|html)[\s>]")
_NO_MARKUP = rb"!\[CDATA\[.*?(?:\]\]>|\Z)|!--.*?(?:-->|\Z)"
_PAGER = rb"((?:\w{1,20}:)?link\s[^<>]*+>)"
_FEED_BASE = re.compile(rb"""<(?:\w{1,20}:)?(?:rss|RDF|feed|channel)\s[^<>]{0,4000}?xml:base\s*=\s*["']([^"'<>]*)""")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


def read_xml(content: bytes, url: str) -> Document | None:
    """The feed or sitemap that `content` is, whatever type it was sent as."""
    root = _ROOT.search(content, 0, 8192)
    if not root or root[2] == b"html":
        return None
    is_sitemap = root[2] in (b"urlset", b"sitemapindex")
    document = Document("sitemap" if is_sitemap else "feed")
    for base in _FEED_BASE.findall(content, root.start(), root.start() + 8192)[:2]:
        url = _address(base.decode(errors="replace"), url) or url
    for element in _elements(content, root[1], b"url|sitemap" if is_sitemap else b"item|entry"):
        if (name := _name(element)) == "link":
            if not is_sitemap and element.get("rel") in ("next", "prev-archive"):
                document.next_page = _address(element.get("href"), _base(element, url))
        elif entry := (_sitemap_entry if is_sitemap else _feed_entry)(element, url):
            (document.sitemaps if name == "sitemap" else document.entries).append(entry)
    return document


def read_text_sitemap(content: bytes, url: str) -> Document | None:
    if not content.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"http://", b"https://")):
        return None
    lines = content.decode("utf-8-sig", "replace").split(maxsplit=_MOST_ENTRIES)
    _check_count(len(lines))
    return Document("sitemap", [Entry(link) for line in lines if "://" in line and (link := absolute(line, url))])


def _check_count(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise FetchError("refused", f"more than the limit of {_MOST_ENTRIES:,} entries")


def _elements(content: bytes, prefix: bytes, names: bytes) -> Iterator[etree._Element]:
    encoding = html_body_declared_encoding(content) or "utf-8"
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True, remove_pis=True)
    for count, record in enumerate(_records(content, prefix, names), 1):
        _check_count(count)
        if len(record) > _MOST_MARKUP and sum(map(record.count, b"<=&")) > _MOST_MARKUP:
            raise FetchError("refused", f"an entry has more than the limit of {_MOST_MARKUP:,} tags")
        # Hiding every entity from the parser mends the commonest fault of feeds, and leaves none that could expand.
        text = to_unicode(record, encoding).replace("&", "&#38;")
        with suppress(etree.XMLSyntaxError):
            if (element := etree.fromstring(text.encode("utf-8", "replace"), parser)) is not None:
                yield element


def _records(content: bytes, prefix: bytes, names: bytes) -> Iterator[bytes]:
    """The elements with these names, each ending where the next begins at the latest, and the links between them."""
    tags = re.compile(rb"<(?:%b|(/?)(?:%b)?(?:%b)[\s>]|%b)" % (_NO_MARKUP, prefix, names, _PAGER), re.DOTALL)
    start = None
    for tag in tags.finditer(content):
        closes, link = tag.groups()
        if link and start is None:
            yield tag[0]
        elif closes is not None:
            if start is not None:
                yield content[start : tag.end() if closes else tag.start()]
            start = None if closes else tag.start()


def _sitemap_entry(element: etree._Element, base: str) -> Entry | None:
    fields = _fields(element)
    news = next(map(_fields, _children(element, "news")), {})
    url = _address(fields.get("loc"), base)
    published, modified = plain(news.get("publication_date")), plain(fields.get("lastmod"))
    return Entry(url, published, modified, plain(news.get("title"))) if url else None


def _feed_entry(element: etree._Element, base: str) -> Entry | None:
    fields = _fields(element)
    base = _base(element, base)
    links = (
        _address(link.get("href") or (link.text or "").replace("&#38;", "&"), _base(link, base))
        for link in _children(element, "link")
        if link.get("rel") in (None, "alternate")
    )
    identifier = fields.get("guid") or fields.get("id") or ""
    url = _address(fields.get("origLink"), base) or next(filter(None, links), None)
    url = url or _address(identifier if identifier.startswith("http") else None, base)
    if not url:
        return None
    person = next(map(_fields, _children(element, "author")), {})
    author = fields.get("creator") or person.get("name") or fields.get("author") or ""
    if "@" in author:  # RSS writes an author as `address (Name)`.
        author = author.partition("(")[2].rstrip(")")
    term = next((tag.get("label") or tag.get("term") for tag in _children(element, "category")), None)
    return Entry(
        url,
        published=plain(fields.get("pubDate") or fields.get("published") or fields.get("date")),
        modified=plain(fields.get("updated") or fields.get("modified")),
        title=plain(fields.get("title")),
        author=plain(author),
        category=plain(fields.get("category") or term),
    )


def _base(element: etree._Element, outer: str) -> str:
    return _address(element.get(_XML_BASE), outer) or outer


def _fields(element: etree._Element) -> dict[str, str]:
    """The text of the first child of each name, with its entities as they were written."""
    texts = ((child, child.text or "") for child in reversed(element))
    return {_name(child): text.replace("&#38;", "&").strip() for child, text in texts if text.strip()}


def _children(element: etree._Element, name: str) -> Iterator[etree._Element]:
    return (child for child in element if _name(child) == name)


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _address(link: str | None, base: str) -> str | None:
    """Only XML's own entities are read, since `&section=1` is no `§`."""
    return absolute(link and _ENTITY.sub(lambda found: html.unescape(found[0]), link).replace("&amp;", "&"), base)


_MOST_VALUES = 2_000_000  # A hundred posts have some tens of thousands.


def wordpress_posts(api: str, until: float) -> str:
    """The first page of posts, given the API's root: `/wp-json/`, or `/?rest_route=/`."""
    query = {
        "per_page": "100",
        "_embed": "author,wp:term",
        "_fields": "link,date,date_gmt,modified,modified_gmt,title,_links,_embedded",
    }
    if math.isfinite(until):  # WordPress compares it with its own local time, which may be a day ahead.
        query["before"] = f"{datetime.fromtimestamp(until + DAY, UTC):%Y-%m-%dT%H:%M:%S}"
    return add_or_replace_parameters(f"{api.rstrip('/')}/wp/v2/posts", query)


def last_edited_first(posts: str) -> str:
    return add_or_replace_parameters(posts, {"orderby": "modified", "order": "desc"})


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


def wordpress_entry(post: Any, base: str) -> Entry | None:
    if not (url := absolute(text_at(post, "link"), base)):
        return None
    return Entry(
        url,
        published=_wordpress_time(post, "date"),
        modified=_wordpress_time(post, "modified"),
        title=plain(text_at(post, "title", "rendered")),
        author=plain(text_at(post, "_embedded", "author", 0, "name")),
        category=plain(text_at(post, "_embedded", "wp:term", 0, 0, "name")),
    )


def _wordpress(posts: list[Any], response: Response) -> Document:
    entries = [entry for post in posts if (entry := wordpress_entry(post, response.url))]
    page = _number(url_query_parameter(response.url, "page")) or 1
    is_last = not entries or page >= (_number(response.headers.get("x-wp-totalpages")) or math.inf)
    return Document(
        "wordpress", entries, None if is_last else add_or_replace_parameters(response.url, {"page": str(page + 1)})
    )


def _wordpress_time(post: Any, name: str) -> str | None:
    return f"{moment}Z" if (moment := text_at(post, f"{name}_gmt")) else text_at(post, name)


def _gma(content: dict[str, Any], url: str, site: str) -> Document:
    entries = [
        Entry(
            link,
            text_at(row, "publish_timestamp"),
            title=plain(text_at(row, "title")),
            author=plain(text_at(row, "author")),
        )
        for row in content["data"]
        if text_at(row, "type") in ("story", None)
        and (link := absolute(text_at(row, "article_url"), urljoin(site, "/news/")))
    ]
    # Pages named `N.gz` count down from the newest. The older listing counts up, and names its next page.
    number = _number(url.rpartition("/")[2].removesuffix(".gz")) if url.endswith(".gz") else None
    if number is None:
        return Document("gma", entries, absolute(text_at(content, "next_url"), url))
    return Document("gma", entries, urljoin(url, f"{number - 1}.gz") if number > 1 else None)


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def text_at(value: Any, *path: str | int) -> str | None:
    found = _at(value, *path)
    return found.strip() or None if isinstance(found, str) else None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


MAX_BYTES = 50 * 2**20  # The sitemap protocol's own limit.


def read_document(response: Response, site: str) -> Document | None:
    """None for an HTML page, or anything else that lists nothing. `site` is the outlet's address."""
    content = _unzipped(response.body)
    if content[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[", b"{")):
        return read_json(structs.replace(response, body=content), site)
    return read_text_sitemap(content, response.url) or read_xml(content, response.url)


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise FetchError("failed", "its compression is broken") from error
    if len(content) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    return content
