"""An HTML page, read for its links: to articles, to sections, to its next page, and to the site's feeds."""

import re
from functools import cached_property

from selectolax.lexbor import LexborNode

from corpusmill.config.outlets import site_name
from corpusmill.records import Response
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import Document, Entry, absolute
from corpusmill.spiders.failures import FetchError
from corpusmill.transforms.extract import TooLarge, extract_page, parse_html
from corpusmill.transforms.urls import url_key

_MOST_LINKS = 50_000
_HEADLINE_WORDS = 4
_CARDS = ("article", "li")
_ONWARD = re.compile(r"\b(?:next|older|more|susunod|urm[aă]to\w*|[iî]nainte|mai (?:vechi|multe))\b|^[»›>→]+$")
_PAGER_NUMBER = re.compile(r"[/=-]\d{1,6}(?:\.html?|/)?(?:$|&)")
_ARTICLE_TYPE = re.compile(r'"@type"\s{0,9}:\s{0,9}\[?\s{0,9}"\w{0,20}(?:Article|BlogPosting)"')
_API_HEADER = re.compile(r'<([^<>]+)>; ?rel="https://api\.w\.org/"')


class Listing:
    def __init__(self, response: Response) -> None:
        self.response = response
        try:
            self._tree = parse_html(response.body, response.headers.get("content-type"), response.url)
        except TooLarge:
            raise FetchError("refused", "too large or too deeply nested to read") from None
        base = self._tree.css_first("base[href]")
        self._base = (base and absolute(base.attrs.get("href"), response.url)) or response.url
        self._card_times: dict[int, str | None] = {}

    def document(self, page_number: int = 1) -> Document:
        next_page = self._next_page(page_number)
        entries: dict[str, Entry] = {}
        sections: dict[str, None] = {}
        menus = {link.mem_id for link in self._tree.css("nav a, footer a, [role=navigation] a")}
        headlines = {link.mem_id for link in self._tree.css(":is(h1, h2, h3, h4) a, a:has(> :is(h2, h3, h4))")}
        for link, url, text in self._links:
            if url == next_page or addresses.is_irrelevant(url) or (_is_pager_text(text) and _is_numbered(url)):
                continue
            if _leads_to_article(url, len(text.split()), link.mem_id in menus, link.mem_id in headlines):
                entries.setdefault(url, Entry(url, modified=self._card_time(link)))
            elif not addresses.PAGE_NUMBER.search(url):
                sections[url] = None
        return Document("listing", [*entries.values()], next_page, sections=[u for u in sections if u not in entries])

    @property
    def feeds(self) -> list[str]:
        """Those that the page advertises, then those that it only links to."""
        advertised = self._addresses("link[type*='rss+xml'], link[type*='atom+xml']", "href")
        linked = [url for _, url, _ in self._links if url.rstrip("/").endswith(("/feed", "/rss", ".rss", "/rss.xml"))]
        return [url for url in dict.fromkeys(advertised + linked) if "/comments/" not in url]

    @property
    def sitemaps(self) -> list[str]:
        return self._addresses("link[rel=sitemap]", "href")

    @property
    def wordpress_api(self) -> str | None:
        header = _API_HEADER.search(self.response.headers.get("link", ""))
        links = self._addresses("link[rel='https://api.w.org/']", "href")
        return links[0] if links else absolute(header[1] if header else None, self._base)

    @property
    def site_images(self) -> tuple[str, ...]:
        """Its logo and its own share picture, unless that is only the photo of the lead story."""
        shared = self._addresses("meta[property='og:image'], meta[name='twitter:image']", "content")
        logos = self._addresses("img[class*=logo i], img[id*=logo i], [class*=logo i] > img", "src")
        in_stories = {
            absolute(image.attrs.get("src"), self._base)
            for link, url, _ in self._links
            if addresses.looks_like_article(url)
            for image in link.css("img")
        }
        return tuple(dict.fromkeys([url for url in shared if url not in in_stories] + logos))[:8]

    @property
    def declares_article(self) -> bool:
        scripts = self._tree.css("script[type='application/ld+json']")
        return bool(self._tree.css_first("meta[property='article:published_time']")) or any(
            _ARTICLE_TYPE.search(text := script.text()) and '"ItemList"' not in text for script in scripts
        )

    @property
    def refresh_url(self) -> str | None:
        has_tag = self._tree.css_first("meta[http-equiv=refresh i]")
        return extract_page(self.response).refresh_url if has_tag else None

    @property
    def has_headline(self) -> bool:
        heading = self._tree.css_first("h1")
        return bool(heading and len(heading.text().split()) >= _HEADLINE_WORDS)

    @cached_property
    def _links(self) -> list[tuple[LexborNode, str, str]]:
        here = url_key(self.response.url)
        return [
            (link, url, " ".join(link.text(separator=" ").lower().split()))
            for link in self._tree.css("a[href]")[:_MOST_LINKS]
            if (url := absolute(link.attrs.get("href"), self._base)) and url_key(url) != here
        ]

    def _addresses(self, selector: str, attribute: str) -> list[str]:
        return [url for node in self._tree.css(selector) if (url := absolute(node.attrs.get(attribute), self._base))]

    def _card_time(self, link: LexborNode) -> str | None:
        """The time printed on the card that a link is in."""
        card = link.parent
        for _ in range(3):
            card = card.parent if card and card.tag not in _CARDS else card
        if not (card and card.tag in _CARDS):
            return None
        if card.mem_id not in self._card_times:
            times = card.css("time[datetime]")
            self._card_times[card.mem_id] = times[0].attrs.get("datetime") if len(times) == 1 else None
        return self._card_times[card.mem_id]

    def _next_page(self, number: int) -> str | None:
        if printed := addresses.PAGE_NUMBER.search(self.response.url):
            number = int(printed[1])
        site, following = site_name(self.response.url), str(number + 1)
        numbered = [(link, url, text) for link, url, text in self._links if _is_numbered(url)]
        choices = [
            *self._addresses("link[rel~=next], a[rel~=next]", "href"),
            *(url for _, url, _ in numbered if (found := addresses.PAGE_NUMBER.search(url)) and found[1] == following),
            *(url for _, url, text in numbered if text == following),
            *(url for _, url, text in numbered if _is_onward(text) and not addresses.looks_like_article(url)),
            *(url for link, url, _ in numbered if "next" in (link.attrs.get("class") or "")),
            *(url for _, url, text in self._links if _is_onward(text) and addresses.is_list(url) and "?" in url),
            *(url for _, url, text in numbered if _is_onward(text) and "more" not in text and "multe" not in text),
        ]
        return next((url for url in choices if site_name(url) == site), None)


def _is_numbered(url: str) -> bool:
    return bool(_PAGER_NUMBER.search(url) or addresses.PAGE_NUMBER.search(url))


def _is_onward(text: str) -> bool:
    return len(text.split()) < _HEADLINE_WORDS and not text.startswith(("read", "cite")) and bool(_ONWARD.search(text))


def _is_pager_text(text: str) -> bool:
    return text.isdecimal() or _is_onward(text) or text.strip("«‹<← ") in ("prev", "previous", "newer", "înapoi")


def _leads_to_article(url: str, words: int, in_menu: bool, in_heading: bool) -> bool:
    if in_menu:
        return words >= _HEADLINE_WORDS and addresses.has_date_or_number(url)
    if words >= _HEADLINE_WORDS:
        return not (addresses.is_front_page(url) or addresses.is_category(url))
    is_likely = (in_heading and words > 1) or addresses.looks_like_article(url) or addresses.ends_in_number(url)
    return is_likely and not addresses.is_list(url)
