"""Pages from WARC files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from corpusmill.config.outlets import site_name
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, Lead
from corpusmill.registry import find_kind
from corpusmill.warehouse.imports.naming import OutletNames, source_name
from corpusmill.warehouse.imports.options import ImportOptions
from corpusmill.warehouse.storage.warc import read_responses


def read_captures(path: Path, options: ImportOptions, names: OutletNames, counts: Counter[str]) -> Iterator[Capture]:
    if not find_kind(options.kind).pages:
        raise CorpusmillError(f"{path} is a WARC file, which can be imported only as news, not as {options.kind}.")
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
