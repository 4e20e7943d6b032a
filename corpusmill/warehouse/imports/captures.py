"""Pages from WARC files, of which nearly all may be unwanted."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from fastwarc.warc import ArchiveIterator

from corpusmill.config.languages import find_language, load_languages
from corpusmill.config.outlets import load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, Lead, Response
from corpusmill.registry import find_kind
from corpusmill.transforms.extract import extract_page
from corpusmill.transforms.screening import LanguageScreen
from corpusmill.transforms.urls import names_a_story, url_key
from corpusmill.warehouse.imports.naming import OutletNames, source_name
from corpusmill.warehouse.imports.options import ImportOptions
from corpusmill.warehouse.storage import warc

_WINDOW = 100  # A story's next page is looked for among this many records.
_LONGEST_NUMBERING = len("&page_number=100")
_EXTENSION = re.compile(r"\.\w+$")
_HEAD_BYTES = 2048
_PAGE_HEAD = re.compile(rb"\S+ 200\b(?!(?:[^\n]++\n)+?content-type:(?![^\n]*html))", re.IGNORECASE)


def read_captures(
    path: Path, options: ImportOptions, names: OutletNames, counts: Counter[str], settings: Settings
) -> Iterator[Capture]:
    """`counts` gets the pages that are passed over, as `other_outlets` and `other_languages`."""
    with warc.naming_damage(path):
        yield from with_further_pages(_captures(path, options, names, counts, settings))


def pick_pages(stream: BinaryIO, is_wanted: Callable[[str], object], counts: Counter[str]) -> Iterator[Response]:
    """The HTML pages, answered with 200, at the wanted addresses. Raises one of `READ_ERRORS` at any damage."""
    for record in ArchiveIterator(stream, parse_http=False):
        is_response = warc.is_response(record)
        wanted = is_response and is_wanted((record.headers.get("WARC-Target-URI") or "").strip("<>"))
        block = record.reader.read(min(record.content_length, warc.MAX_RECORD_BYTES if wanted else _HEAD_BYTES))
        if not record.headers.get("Content-Length") or len(block) + record.consume() < record.content_length:
            raise EOFError("it ends in the middle of a record")
        if wanted:
            if warc.is_page(response := warc.to_response(record, block)):
                yield response
        elif is_response and _PAGE_HEAD.match(block.partition(b"\r\n\r\n")[0]):
            counts["other_outlets"] += 1


def mentions_any(sites: Iterable[str]) -> Callable[[str], object]:
    """A test that is false for nearly all addresses of other sites, and much quicker than parsing them."""
    search = re.compile("|".join(re.escape(site.rsplit(":", 1)[0]) for site in sites) or "(?!)").search
    return lambda url: search(url[:300].lower())


def with_further_pages(captures: Iterator[Capture]) -> Iterator[Capture]:
    """Give each story its further pages. Only where one address extends another is the page read here."""
    window: deque[tuple[str, Capture]] = deque()
    by_address: dict[str, Capture] = {}
    for capture in captures:
        address = url_key(capture.response.url)
        stem = _EXTENSION.sub("", address)
        shorter = (
            by_address.get(stem[:-cut]) for cut in range(2, _LONGEST_NUMBERING + 1) if stem[-cut:][:1] in "/?&_,-"
        )
        if first := next((first for first in shorter if first and _next_address(first) == address), None):
            first.further_pages.append(capture.response)
            continue
        window.append((stem, capture))
        if names_a_story(stem):
            by_address[stem] = capture
        if len(window) > _WINDOW:
            stem, oldest = window.popleft()
            if by_address.get(stem) is oldest:
                del by_address[stem]
            yield oldest
    yield from (capture for _, capture in window)


def _next_address(first: Capture) -> str:
    return url_key(extract_page(first.response, further_pages=first.further_pages).next_page or "")


def _captures(
    path: Path, options: ImportOptions, names: OutletNames, counts: Counter[str], settings: Settings
) -> Iterator[Capture]:
    if not find_kind(options.kind).pages:
        noun = find_kind(options.kind).release.noun
        raise CorpusmillError(f"{path} is a WARC file, and {noun} are imported from tables.")
    label, wanted = options.outlet, options.only_outlets
    if label and not wanted and names.is_site(label) and _has_several_sites(path):
        # Calling every page of a CC-NEWS file by one known outlet's name cannot be what was meant.
        wanted, label = (label,), None
    screen = (
        LanguageScreen(find_language(options.language, load_languages(settings))) if options.only_language else None
    )
    outlets, sites = load_outlets(settings), set(map(site_name, wanted))
    for name in outlets.keys() & {names.resolve(names.of_label(label)) for label in wanted}:
        sites |= outlets[name].sites | {alias.lower().removeprefix("www.") for alias in outlets[name].aliases}
    may_be_wanted, source = mentions_any(sites), source_name(path)

    def is_wanted(url: str) -> object:
        return not wanted or (may_be_wanted(url) and names.is_among(url, wanted))

    with warc.open_warc(path) as stream:
        for response in pick_pages(stream, is_wanted, counts):
            if screen and not screen.passes(response):
                counts["other_languages"] += 1
                continue
            outlet = names.of_document(label, response.url)
            yield Capture(response, Lead(outlet, options.language, source=source))


def _has_several_sites(path: Path) -> bool:
    sites = (site_name(response.url) for response in warc.read_responses(path))
    first = next(sites, None)
    return any(site != first for site in sites)
