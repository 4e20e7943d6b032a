"""Extraction straight from HTML and WARC files, with nothing stored."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec
from xopen import xopen

from corpusmill.batching import batches_by_bytes
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.outlets import Outlet, load_outlets, outlet_for_url
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.parallel import parallel_map
from corpusmill.records import Response
from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.extract import extract_page, own_address
from corpusmill.warehouse.storage.warc import MAX_RECORD_BYTES, READ_ERRORS, read_responses

_CHUNK_BYTES = 4 << 20
_CHUNK_PAGES = 40
_PAGES_ALONE = 600


def extract_files(settings: Settings, paths: Sequence[Path], *, selectors: bool = True) -> Iterator[bytes]:
    """JSON Lines for every page in the files, in order, several lines at a time."""
    for path in paths:
        if str(path).startswith(("http:", "https:")):
            raise CorpusmillError("`extract` reads saved files. To fetch a URL, use `corpusmill crawl`.")
        if not path.is_file():
            cause = "is a folder: name the files in it" if path.is_dir() else "is not a file: check the path"
            raise CorpusmillError(f"{path} {cause}.")
    work = partial(_extract_chunk, load_outlets(settings), load_languages(settings), selectors)
    failures: list[str] = []
    pages = _readable_pages(paths, failures)
    # A few seconds' work is not worth copying to other processes, and it fills the caches that they then inherit.
    yield from (work([page]) for page in islice(pages, _PAGES_ALONE))
    sized = ((page, len(page.body)) for page in pages)
    yield from parallel_map(work, batches_by_bytes(sized, _CHUNK_BYTES, _CHUNK_PAGES))
    if failures:
        raise CorpusmillError("\n".join(failures))


def _read_pages(path: Path) -> Iterator[Response]:
    try:
        with xopen(path, "rb", threads=0) as file:
            start = file.read(1024)
            is_warc = start.lstrip().startswith(b"WARC/")
            body = b"" if is_warc else start + file.read(MAX_RECORD_BYTES)
    except READ_ERRORS as error:
        raise CorpusmillError(f"{path} could not be read: {error}") from error
    if is_warc:
        yield from read_responses(path)
    elif not body:
        raise CorpusmillError(f"{path} is empty. Save or download it again.")
    elif b"<" in body[:4096] and not start.startswith((b"%PDF", b"PK\x03", b"\x89PNG", b"\xff\xd8", b"{", b"[")):
        yield Response(path.resolve().as_uri(), body, {}, datetime.now(UTC))
    else:
        raise CorpusmillError(f"{path} is neither HTML nor WARC. For rows of articles, use `corpusmill import`.")


def _readable_pages(paths: Sequence[Path], failures: list[str]) -> Iterator[Response]:
    """A file that cannot be read goes in `failures`, so that it costs no page of the others."""
    for path in paths:
        try:
            yield from _read_pages(path)
        except CorpusmillError as error:
            failures.append(str(error))


def _extract_chunk(
    outlets: dict[str, Outlet], languages: dict[str, Language], selectors: bool, responses: list[Response]
) -> bytes:
    return msgspec.json.Encoder().encode_lines([page_row(outlets, languages, selectors, page) for page in responses])


def page_row(outlets: dict[str, Outlet], languages: dict[str, Language], selectors: bool, response: Response) -> dict:
    if response.url.startswith("file:"):
        # A saved page is known by the address that it gives for itself.
        response.url = own_address(response) or response.url
    outlet = outlet_for_url(response.url, outlets)
    language = languages.get(outlet.language or "") if outlet else None
    zone = (outlet and outlet.zone) or (language and language.zone) or None
    page = extract_page(response, selector=outlet.body if outlet and selectors else None)
    published = parse_date(page.date_text or "", zone, language=language)
    return {
        "url": response.url,
        "title": page.title,
        "body": page.body,
        "author": page.author,
        "published_at": published and published.isoformat(),
        "category_raw": page.category_raw,
        "image_url": page.image_url,
        "extractor": page.extractor,
        "problem": page.problem,
    }
