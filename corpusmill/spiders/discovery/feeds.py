"""RSS, Atom and sitemaps, read leniently and in little memory."""

import html
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from corpusmill.spiders.discovery.entries import Document, Entry, absolute

_MOST_ENTRIES = 200_000  # Four times what the sitemap protocol allows.
_ROOT = re.compile(rb"<(?:\w{1,20}:)?(rss|RDF|feed|urlset|sitemapindex|html)[\s>]")
# Escaping these both mends the commonest fault of feeds and leaves no entity that could expand.
_LOOSE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});)")


def read_xml(content: bytes, url: str) -> Document | None:
    """The feed or sitemap that `content` is, whatever type it was sent as."""
    root = _ROOT.search(content, 0, 8192)
    if not root or root[1] == b"html":
        return None
    content = _LOOSE_AMPERSAND.sub(
        b"&amp;", content[max(content.find(b"<?xml ", 0, root.start()), content.find(b"<")) :]
    )
    if root[1] in (b"urlset", b"sitemapindex"):
        document = Document("sitemap")
        for element in _elements(content, "url", "sitemap"):
            if entry := _sitemap_entry(element, url):
                (document.entries if _name(element) == "url" else document.sitemaps).append(entry)
        return document
    document = Document("feed")
    for element in _elements(content, "item", "entry", "link"):
        if _name(element) == "link":
            if element.get("rel") in ("next", "prev-archive"):
                document.next_page = _address(element.get("href"), url)
        elif entry := _feed_entry(element, url):
            document.entries.append(entry)
    return document


def read_text_sitemap(content: bytes, url: str) -> Document | None:
    if not content.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"http://", b"https://")):
        return None
    lines = content.decode("utf-8-sig", "replace").split()[:_MOST_ENTRIES]
    return Document("sitemap", [Entry(link) for line in lines if "://" in line and (link := absolute(line, url))])


def _elements(content: bytes, *names: str) -> Iterator[etree._Element]:
    """The records of a file; each is freed once it has been read."""
    events = etree.iterparse(
        io.BytesIO(content),
        tag=[f"{{*}}{name}" for name in names],
        recover=True,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
    )
    with suppress(etree.XMLSyntaxError):
        for _, (_, element) in zip(range(_MOST_ENTRIES), events, strict=False):
            parent = element.getparent()
            if parent is not None and _name(parent) in ("urlset", "sitemapindex", "channel", "feed", "RDF"):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del parent[0]


def _sitemap_entry(element: etree._Element, base: str) -> Entry | None:
    fields = _fields(element)
    news = _fields(found) if (found := element.find("{*}news")) is not None else {}
    url = _address(fields.get("loc"), base)
    return Entry(url, news.get("publication_date"), fields.get("lastmod"), _plain(news.get("title"))) if url else None


def _feed_entry(element: etree._Element, base: str) -> Entry | None:
    fields = _fields(element)
    alternates = (link.get("href") for link in element.iterfind("{*}link") if link.get("rel") in (None, "alternate"))
    identifier = fields.get("guid") or fields.get("id") or ""
    link = fields.get("origLink") or fields.get("link") or next(filter(None, alternates), None)
    url = _address(link or (identifier if identifier.startswith("http") else None), base)
    if not url:
        return None
    author = fields.get("creator") or element.findtext("{*}author/{*}name") or fields.get("author") or ""
    if "@" in author:  # RSS writes an author as `address (Name)`.
        author = author.partition("(")[2].rstrip(")")
    term = next((tag.get("label") or tag.get("term") for tag in element.iterfind("{*}category")), None)
    return Entry(
        url,
        published=fields.get("pubDate") or fields.get("published") or fields.get("date"),
        modified=fields.get("updated"),
        title=_plain(fields.get("title")),
        author=_plain(author),
        category=_plain(fields.get("category") or term),
    )


def _fields(element: etree._Element) -> dict[str, str]:
    """The text of the first child of each name."""
    return {_name(child): text for child in reversed(element) if (text := (child.text or "").strip())}


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _address(link: str | None, base: str) -> str | None:
    return absolute(link and link.replace("&amp;", "&"), base)


def _plain(text: str | None) -> str | None:
    return html.unescape(html.unescape(text)).strip() or None if text else None
