"""What an address suggests about its page, and which links belong to a crawl."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote

from corpusmill.config.outlets import Outlet, site_name
from corpusmill.transforms.urls import names_a_story

_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|avif|svg|ico|pdf|docx?|xlsx?|pptx?|zip|rar|gz|mp[34]|m3u8|avi|mov|css|js|json|xml|rss)$"
)
_NEVER_ARTICLES = re.compile(
    r"/(?:tags?|eticheta|etichete|authors?|autor|autori|search|cautare|cauta|wp-admin|wp-content|wp-json|cdn-cgi)/"
    r"|/(?:feed|rss|login|logout|signin|register|wp-login\.php|xmlrpc\.php)/$"
    r"|[?&](?:s|q|replytocom|share|print|attachment_id)="
)
_ABOUT_THE_SITE = re.compile(
    r"/(?:about(?:-us)?|contact(?:-us)?|advertise(?:-with-us)?|privacy(?:-policy|-statement)?|cookies?(?:-policy)?"
    r"|terms(?:-of-use|-of-service|-and-conditions)?|subscribe|newsletter|careers|disclaimer|tungkol(?:-sa-amin)?"
    r"|despre(?:-noi)?|redactia|echipa|publicitate|abonamente|gdpr|termeni(?:-si-conditii[a-z-]{0,20})?"
    r"|politica-(?:de-)?(?:confidentialitate|cookies?|cookie-uri|utilizare)[a-z-]{0,30})(?:\.html?|\.php)?/$"
)
PAGE_NUMBER = re.compile(r"(?:/(?:page|pagina|pag)[/-]?|[?&](?:page|paged|pagina|pag|pg|pgno)=)(\d{1,6})(?![\w-])")
_CATEGORY = re.compile(r"/(?:category|categorie|categoria)/|[?&]cat=")
_DATE_ARCHIVE = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){0,2}/$")
_DATED = re.compile(r"/(?:19|20)\d\d/\d\d?/.")
_IDENTIFIER = re.compile(r"\d{5,}|[?&](?:p|id|aid|article|story)=\d")
_LAST_NUMBER = re.compile(r"\d(?:\.html?)?/$")
_STORY_NUMBER = re.compile(r"(?<!\d)\d{4,12}(?!\d)")
_SLUG = re.compile(r"(?<![^\W_])(?:[^\W_]{1,40}[-_]{1,2}){3}[^\W_]")


@lru_cache(maxsize=64)
def _tail(url: str) -> str:
    """The path, ending in a slash, and the query."""
    path, mark, query = unquote(url.split("/", 3)[3] if url.count("/") > 2 else "").lower().partition("?")
    return f"/{path}".rstrip("/") + f"/{mark}{query}"


def is_irrelevant(url: str) -> bool:
    """Neither an article nor a section: a file, a tag, a search, or a page about the site."""
    tail = _tail(url)
    path = tail.partition("?")[0]
    return bool(_FILE.search(path[:-1]) or _NEVER_ARTICLES.search(tail) or _ABOUT_THE_SITE.search(path))


def is_list(url: str) -> bool:
    """A front page, a later page of a listing, a category or a date's archive."""
    tail = _tail(url)
    return bool(tail == "/" or PAGE_NUMBER.search(tail) or _DATE_ARCHIVE.search(tail)) or is_category(url)


def is_category(url: str) -> bool:
    return bool(_CATEGORY.search(_tail(url))) and not looks_like_article(url)


def ends_in_number(url: str) -> bool:
    return bool(_LAST_NUMBER.search(_tail(url)))


def has_date_or_number(url: str) -> bool:
    tail = _tail(url)
    return bool(_IDENTIFIER.search(tail) or (_DATED.search(tail) and not _DATE_ARCHIVE.search(tail)))


def looks_like_article(url: str) -> bool:
    """It names a story, and not by a short slug or number, which a section or a pager could have too."""
    return (has_date_or_number(url) or bool(_SLUG.search(_tail(url)))) and names_a_story(url)


def story_number(url: str) -> int:
    """Sites number their stories upward, which is all that an undated sitemap tells of their age."""
    numbers = _STORY_NUMBER.findall(url.split("/", 3)[-1])
    return int(numbers[-1]) if numbers else 0


def is_under(url: str, folder: str) -> bool:
    return _tail(url).startswith(_tail(folder).partition("?")[0])


def is_front_page(url: str) -> bool:
    return _tail(url) in ("/", "/index.html/", "/index.htm/", "/index.php/")


@dataclass
class Scope:
    """Which links belong to a crawl."""

    outlet: Outlet
    subdomains: bool = False
    anywhere: bool = False  # The user chose this very feed or sitemap, so its articles may be on any host.
    folder: str | None = None  # The address of the one section that is wanted.
    moved_to: set[str] = field(default_factory=set)  # Where the front page redirects.

    def has(self, url: str) -> bool:
        if self.folder and not is_under(url, self.folder):
            return False
        if self.anywhere or self.outlet.claim(url):
            return True
        site = site_name(url)
        return site in self.moved_to or (self.subdomains and any(site.endswith(f".{own}") for own in self.outlet.sites))

    def has_section(self, url: str) -> bool:
        return self.has(url) and site_name(url) in self.outlet.sites | self.moved_to
