"""From what the user typed to the outlets to crawl."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from urllib.parse import urljoin

from msgspec import structs
from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from yarl import URL

from corpusmill.config.languages import find_language, load_languages
from corpusmill.config.outlets import (
    Aliases,
    Outlet,
    check_languages,
    load_outlets,
    outlet_for_url,
    outlets_of,
    site_name,
)
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.spiders.guard import is_public, is_public_name
from corpusmill.transforms.urls import url_key


@dataclass
class Target:
    outlet: Outlet  # With the language and zone that apply.
    is_registered: bool
    starts: list[str] = field(default_factory=list)

    @property
    def named_addresses(self) -> list[str]:
        """Those that the user gave, on the command line or in the outlet's entry."""
        return [*self.starts, self.outlet.url, *self.outlet.hosts, *self.outlet.hints]


def find_targets(settings: Settings, names: Sequence[str], language: str | None, backfill: bool) -> list[Target]:
    """One target for each outlet, however many of its addresses were given."""
    outlets, languages = load_outlets(settings), load_languages(settings)
    check_languages(outlets.values(), languages, settings)
    if language:
        find_language(language, languages)
    if not names:
        if not language:
            raise CorpusmillError("Name an outlet or a site's URL, or give `language=`. See `corpusmill outlets list`.")
        if not (names := [outlet.name for outlet in outlets_of(outlets, language, backfill)]):
            raise CorpusmillError(f"There are no outlets in `{language}`. Add one with `corpusmill outlets add URL`.")
    targets: dict[str, Target] = {}
    for name in names:
        outlet, start = _find(name.strip(), outlets)
        if language and outlet.language not in (None, language):
            raise CorpusmillError(f"{outlet.name} is in `{outlet.language}`, not `{language}`. Leave out `language=`.")
        _check_selector(outlet, settings)
        code = outlet.language or language
        zone = outlet.zone or (find_language(code, languages).zone if code else None)
        target = Target(structs.replace(outlet, language=code, zone=zone), outlet.name in outlets)
        starts = targets.setdefault(outlet.name, target).starts
        if start not in starts:
            starts.append(start)
    return list(targets.values())


def _check_selector(outlet: Outlet, settings: Settings) -> None:
    """Extraction would go on without it, in silence."""
    try:
        LexborHTMLParser("").css(outlet.body or "p")
    except SelectolaxError:
        place = f"{settings.origin}, [outlets.{outlet.name}]"
        raise CorpusmillError(f"{place}: `body` must be a CSS selector, not {outlet.body!r}.") from None


def _find(name: str, outlets: dict[str, Outlet]) -> tuple[Outlet, str]:
    if outlet := outlets.get(Aliases(outlets).resolve(name)) or outlets.get(name.lower()):
        return outlet, outlet.url
    if not (set(name) & set(".:/")):
        close = get_close_matches(name.lower(), outlets, n=1)
        advice = f"Did you mean `{close[0]}`?" if close else "Give a site's URL, or see `corpusmill outlets list`."
        raise CorpusmillError(f"There is no outlet `{name}`. {advice}")
    url = parse_address(name)
    if outlet := outlet_for_url(url, outlets):
        return outlet, outlet.url if url_key(url) == url_key(outlet.url) else url
    return Outlet(site_name(url), urljoin(url, "/")), url


def parse_address(text: str) -> str:
    """A pasted address in full. Without a scheme it is https, or http for a machine that is not on the internet."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.raw_host and url.port and " " not in url.raw_host:
            if url.user or url.password:
                raise CorpusmillError("A URL cannot contain a user name or password: corpusmill does not log in.")
            if "://" not in text and (is_public_name(url.raw_host) or is_public(url.raw_host)):
                url = url.with_scheme("https")
            return str(url.with_fragment(None))
    except ValueError:
        pass
    raise CorpusmillError(f"`{text}` is neither an outlet nor an http or https URL.")
