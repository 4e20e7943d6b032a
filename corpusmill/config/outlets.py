"""The outlet registry: `outlets.toml`, and the user's `[outlets.NAME]` tables."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from importlib.resources import files
from urllib.parse import SplitResult, urljoin, urlsplit

from msgspec import Struct

from corpusmill.config.languages import check_zone
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError


class Outlet(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """A news site. Only `url` is needed: the selector and the addresses to discover from are hints."""

    name: str  # This is the NAME in `[outlets.NAME]`.
    url: str  # This is the URL of the site's front page.
    language: str | None = None  # This is the code of the site's language, such as `ro`.
    zone: str | None = None  # Dates without a time zone are read in this one, which by default is the language's.
    body: str | None = None  # This CSS selector finds the article's text, and is tried before the generic extractor.
    title: str | None = None  # `outlets list` shows this as the site's full name.
    aliases: tuple[str, ...] = ()  # Imported files may use these other names for the outlet.
    hosts: tuple[str, ...] = ()  # The outlet's articles are also on these hosts, or were in the past.
    paths: tuple[str, ...] = ()  # On a shared host, only URLs under these paths belong to the outlet.
    # URLs under these paths do not belong to the outlet, such as an edition in another language.
    skip: tuple[str, ...] = ()
    feeds: tuple[str, ...] = ()  # The crawler also reads these RSS or Atom feeds, whose URLs may be relative to `url`.
    sitemaps: tuple[str, ...] = ()  # The crawler also reads these sitemaps, whose URLs may be relative to `url`.
    # The crawler also reads these pages of article links, whose URLs may be relative to `url`.
    listings: tuple[str, ...] = ()
    gma_listings: tuple[str, ...] = ()  # The crawler also reads GMA Network's numbered JSON pages under these URLs.
    spider: str | None = None  # Your own `scrapy.Spider`, written as `module:Class`, replaces the built-in one.
    render: bool = False  # If this is true, every page is loaded in Chromium.
    # If this is true, the site publishes nothing new, so it is crawled only by name or with `--since`.
    backfill: bool = False
    note: str | None = None  # `outlets check` prints this remark.

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")) or not site_name(self.url):
            raise ValueError(f"`url` must be an http:// or https:// URL, not {self.url!r}")
        if "@" in urlsplit(self.url).netloc:  # It would end up in the address of every article.
            raise ValueError("`url` cannot hold a user name or password: corpusmill does not log in")
        for address in (*self.hosts, *self.hints):
            if not site_name(address):
                raise ValueError(f"{address!r} is not a host, or an address on the web")
        if not all(map(_alias_key, self.aliases)):
            raise ValueError("each of `aliases` must have a letter or a digit")
        if self.zone:
            check_zone(self.zone)

    @property
    def hints(self) -> list[str]:
        """Its feeds, sitemaps and listings, in full."""
        return [urljoin(self.url, hint) for hint in (*self.feeds, *self.sitemaps, *self.listings, *self.gma_listings)]

    @cached_property
    def sites(self) -> frozenset[str]:
        return frozenset(map(site_name, (self.url, *self.hosts)))

    def claim(self, url: str) -> int:
        """0 for an address that is not this outlet's; otherwise the higher, the narrower the folder that it is in."""
        if site_name(url) not in self.sites or _longest_folder(path := _path(url), self.skip):
            return 0
        if self.paths:
            return _longest_folder(path, self.paths)
        return max(_longest_folder(path, (_path(self.url),)), 1)


def _longest_folder(path: str, folders: tuple[str, ...]) -> int:
    paths = (_path(folder) if "://" in folder else folder for folder in folders)  # A section's URL may be pasted whole.
    prefixes = (f"/{folder.strip('/').lower()}/" for folder in paths)
    return max((len(prefix) for prefix in prefixes if path.startswith(prefix)), default=0)


_ORIGIN = re.compile(r"https?://[^/?#]*")
_COPY_HOST = re.compile(r"^(?:www|m|amp)\.(?=.+\.)")


def site_name(url: str) -> str:
    """The host without `www.` and its kin, and with the port where it is not the usual one. Empty if there is none."""
    return _site_name(origin[0] if (origin := _ORIGIN.match(url)) else url)


@lru_cache(maxsize=256)
def _site_name(origin: str) -> str:
    try:
        parts = _split(origin)
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return ""
    return _COPY_HOST.sub("", parts.hostname or "") + port


def _path(url: str) -> str:
    return f"{_split(url).path.lower()}/"


def _split(url: str) -> SplitResult:
    return urlsplit(url if "//" in url else f"//{url}")


def load_outlets(settings: Settings) -> dict[str, Outlet]:
    built_in = tomllib.loads((files(__package__) / "outlets.toml").read_text("utf-8"))
    outlets = settings.registry("outlets", built_in, Outlet, key="name")
    owners: dict[str, str] = {}
    for name, outlet in outlets.items():
        for alias in outlet.aliases:
            if (owner := owners.setdefault(_alias_key(alias), name)) != name:
                raise CorpusmillError(
                    f"{settings.origin}, [outlets.{name}]: `{alias}` is also an alias of {owner}. "
                    "Take it out of the `aliases` of one of them."
                )
    return outlets


class Aliases:
    """Which outlet a name stands for. Case, accents and punctuation are ignored, and an outlet's own name always wins.

    The archive keeps the name that a row came with, since its id is made from that.
    """

    def __init__(self, outlets: Mapping[str, Outlet]) -> None:
        self._outlets = outlets
        self._owners = {_alias_key(alias): name for name, outlet in outlets.items() for alias in outlet.aliases}

    def resolve(self, name: str) -> str:
        return name if name in self._outlets else self._owners.get(_alias_key(name), name)

    def all_names(self, name: str, stored: Iterable[str] = ()) -> set[str]:
        """Every name of the outlet that `name` stands for, with its spellings among `stored`."""
        own = self.resolve(name)
        aliases = self._outlets[own].aliases if own in self._outlets else ()
        return {one for one in (name, own, *aliases, *stored) if self.resolve(one) == own}


@lru_cache(maxsize=1024)
def _alias_key(name: str) -> str:
    """It may fold more than an import does (`www.`, ß), because no id is made from the name that an alias gives."""
    start = name[:200].casefold().removeprefix("www.")  # Normalising a long run of accents takes quadratic time.
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", start)))


def check_languages(outlets: Iterable[Outlet], codes: Collection[str], settings: Settings) -> None:
    for outlet in outlets:
        if outlet.language is not None and outlet.language not in codes:
            raise CorpusmillError(
                f"{settings.origin}, [outlets.{outlet.name}]: there is no language `{outlet.language}`. "
                f"Choose from {', '.join(codes)}, or add [languages.{outlet.language}]."
            )


def outlet_for_url(url: str, outlets: dict[str, Outlet]) -> Outlet | None:
    """The outlet that an article's address belongs to. Of two with an equal claim, the user's own wins."""
    site = site_name(url.strip())
    on_site = [outlet for outlet in reversed(outlets.values()) if site in outlet.sites]
    best = max(on_site, key=lambda outlet: outlet.claim(url.strip()), default=None)
    return best if best and best.claim(url.strip()) else None


def outlets_of(outlets: dict[str, Outlet], language: str, backfill: bool = False) -> list[Outlet]:
    """A language's outlets. Those that publish nothing new count only in a backfill."""
    return [outlet for outlet in outlets.values() if outlet.language == language and (backfill or not outlet.backfill)]
