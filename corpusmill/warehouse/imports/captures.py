"""Pages from WARC files."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from corpusmill.config.outlets import site_name
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, Lead
from corpusmill.registry import find_kind
from corpusmill.transforms.extract import extract_page
from corpusmill.transforms.urls import names_a_story, url_key
from corpusmill.warehouse.imports.naming import OutletNames, source_name
from corpusmill.warehouse.imports.options import ImportOptions
from corpusmill.warehouse.storage.warc import read_responses

_WINDOW = 100  # A story's next page is looked for among this many records.
_LONGEST_NUMBERING = len("&page_number=100")
_EXTENSION = re.compile(r"\.\w+$")


def read_captures(path: Path, options: ImportOptions, names: OutletNames, counts: Counter[str]) -> Iterator[Capture]:
    return _joined(_captures(path, options, names, counts))


def _joined(captures: Iterator[Capture]) -> Iterator[Capture]:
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


def _captures(path: Path, options: ImportOptions, names: OutletNames, counts: Counter[str]) -> Iterator[Capture]:
    if not find_kind(options.kind).pages:
        noun = find_kind(options.kind).release.noun
        raise CorpusmillError(f"{path} is a WARC file, and {noun} are imported from tables.")
    label, wanted = options.outlet, options.only_outlets
    if label and not wanted and names.is_site(label) and _has_several_sites(path):
        # Calling every page of a CC-NEWS file by one known outlet's name cannot be what was meant.
        wanted, label = (label,), None
    for response in read_responses(path):
        if wanted and not names.is_among(response.url, wanted):
            counts["other_outlets"] += 1
            continue
        outlet = names.of_label(label, response.url) if label else names.of_url(response.url)
        yield Capture(response, Lead(outlet, options.language, source=source_name(path)))


def _has_several_sites(path: Path) -> bool:
    sites = (site_name(response.url) for response in read_responses(path))
    first = next(sites, None)
    return any(site != first for site in sites)
