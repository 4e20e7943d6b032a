"""The addresses that a page gives for itself and for its photo, where they can be believed."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote, urljoin, urlsplit

from selectolax.lexbor import LexborNode

from corpusmill.config.outlets import site_name
from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.cues import cue_bits
from corpusmill.transforms.extract.declared import Declared
from corpusmill.transforms.extract.layout import describe
from corpusmill.transforms.urls import article_key, url_key

_LISTING = re.compile(
    r"/(?:category|categorie|tags?|eticheta|topics?|author|autor|page|search)/[^/]*$|^[^/]*/index\.\w+$"
)
_NAMES_A_STORY = re.compile(r"\d{3}|[-_][^/]*[-_]|[?&](?:p|\w*id)=")
_FURNITURE_FILE = re.compile(
    r"(?<![a-z])(?:logos?|sigla|favicon|placeholder|spacer|sprite|1x1|no[-_]?(?:image|photo|img))(?![a-z])"
    r"|^(?:[^-_]*[-_]){0,2}(?:default|fallback|blank|pixel|avatar|icon|loading|lazy|transparent)(?:[-_][^-_]*){0,2}\.\w+$"
    r"|\.(?:svg|ico)$"
)
_FURNITURE_FOLDERS = {"logo", "logos", "icons", "avatar", "avatars", "authors", "emoji"}
_FURNITURE_CLASS = re.compile(r"logo|avatar|icon|emoji|author|autor", re.IGNORECASE)
_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "src", "data-srcset", "srcset")
_SMALLEST_SIDE = 150
_NOT_THE_PHOTO = cue_bits("related onward advert byline share aside appeal menu")


def absolute(base: str, address: str | None) -> str | None:
    """None unless it comes to a web address."""
    address = (address or "").strip()
    try:
        whole = address if address.startswith(("https://", "http://")) else urljoin(base, address)
        return (
            whole
            if 0 < len(address) < 4000 and whole.startswith(("https://", "http://")) and urlsplit(whole).hostname
            else None
        )
    except ValueError:
        return None


def is_listing_address(url: str) -> bool:
    """A front page, or the page of a section, tag or author."""
    key = article_key(url)
    return key is None or bool(_LISTING.search(key))


def find_canonical(url: str, declared: Declared) -> str | None:
    candidates = (absolute(url, address) for address in declared.raw("<link>", "og:url"))
    return next((address for address in candidates if address and _is_believable(address, url)), None)


def _is_believable(canonical: str, url: str) -> bool:
    """Misconfigured sites give every article the address of the front page or of a section."""
    key, site = article_key(canonical), site_name(canonical)
    if not key or (url.startswith("http") and site != site_name(url)):
        return False
    own = key if url == canonical else url_key(url)
    if key == own:
        return True
    path = key.removeprefix(site)
    if is_listing_address(canonical):
        return False
    if own.startswith(key):
        rest = own.removeprefix(key)
        if rest.startswith(("?", "&")):
            return not re.search(r"[?&](?:p|id|\w+_id|article\w*|story\w*)=", rest)
        return bool(_NAMES_A_STORY.search(path)) and not re.search(r"\d{3}|[-_]", rest)
    return bool(re.search(r"\d|[-_].*[-_]|/.*/.*-", path))


def find_image(url: str, declared: Declared, article: Article | None, site_images: Collection[str]) -> str | None:
    if "noimageai" in declared.robots():
        return None
    logos = declared.logos()
    if article:
        logos += [image.attrs.get("src") or "" for _, image in article.layout.images[:5] if _is_furniture(image)]
    base = absolute(url, declared.first("<base>")) or url
    of_site = {_image_key(absolute(base, logo) or "") for logo in {*site_images, *logos[:20]}}
    for candidate in _image_candidates(declared, article):
        address = absolute(base, candidate)
        if address and _image_key(address) not in of_site:
            *folders, name = urlsplit(address).path.lower().split("/")
            if not _FURNITURE_FILE.search(name) and _FURNITURE_FOLDERS.isdisjoint(folders):
                return address
    return None


def _image_key(address: str) -> str:
    """A photo's file is the same whatever the query, unless a script serves it."""
    key = unquote(address).partition("//")[2].removeprefix("www.")
    path = key.split("?")[0]
    return path if path.lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".gif")) else key


def _image_candidates(declared: Declared, article: Article | None) -> Iterator[str]:
    yield from declared.raw("og:image", "og:image:url", "ld:image", "twitter:image", "twitter:image:src")
    if article is None:
        return
    for place, image in article.layout.images:
        if article.top <= place <= article.span.stop and not _is_furniture(image) and _is_in_article(image):
            attributes = image.attributes
            for name in _SOURCES:
                if value := (attributes.get(name) or "").strip():
                    yield value.split(", ")[-1].split()[0] if name.endswith("srcset") else value


def _is_furniture(image: LexborNode) -> bool:
    attributes = image.attributes
    if _FURNITURE_CLASS.search(f"{attributes.get('class')} {attributes.get('id')}"):
        return True
    if "logo" in (attributes.get("alt") or "").lower().split():
        return True
    # The size given for a lazy image may be that of its placeholder.
    least = 1 if any(name.startswith("data-") for name in attributes.keys() & set(_SOURCES)) else -1
    sides = (attributes.get(side) or "" for side in ("width", "height"))
    return any(side.isdecimal() and len(side) < 4 and least < int(side) < _SMALLEST_SIDE for side in sides)


def _is_in_article(image: LexborNode) -> bool:
    """Not in an advertisement, a byline or another story's teaser."""
    node = image.parent
    for _ in range(3):
        if node is None or not node.is_element_node or node.tag in ("article", "main", "body"):
            break
        leads_away = node.tag == "a" and not re.search(r"\.(?:jpe?g|png|webp)|^#|^$", node.attrs.get("href") or "")
        if leads_away or describe(node, node.tag or "")[0] & _NOT_THE_PHOTO:
            return False
        node = node.parent
    return True
