"""Scrapes that have a file for each article: plain texts and saved pages, and what their folders say of them."""

import email
import email.policy
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from corpusmill.config.languages import Language
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, ImportedRow, Lead, Response, Split
from corpusmill.registry import find_kind
from corpusmill.tabular import Row, is_url, read_table, snake_case
from corpusmill.tabular.columns import FALLBACK, Columns
from corpusmill.tabular.source import explaining, is_utf8, open_bytes, open_text
from corpusmill.tabular.text_file import is_table, text_row
from corpusmill.warehouse.imports.dates import DateColumn
from corpusmill.warehouse.imports.inputs import Input
from corpusmill.warehouse.imports.naming import OutletNames, is_address, source_name
from corpusmill.warehouse.imports.options import ImportOptions, checked_mapping, fields_of
from corpusmill.warehouse.imports.rows import SPLIT_NAMES, Findings, TableImport
from corpusmill.warehouse.storage.warc import MAX_RECORD_BYTES

_LONGEST_TEXT = 300_000  # Characters. A longer file is a whole corpus.
_LONGEST_SUMMARY = 1_000
_MOST_WORDS_OF_A_SECTION = 3
# Names of folders, in snake case, that are no section of a newspaper.
_NO_SECTION = re.compile(
    r"(?:(?:data|date|datasets?|corpus|raw|clean|cleaned|te?xt[se]?|html?|pages?|pagini|files|fisiere|articles?|articole|"
    r"docs|documents|out|output|scraped?|saved|downloads?|all|part|batch|main|master|index|\d+)(?:_|$))*"
)
_FILE_COLUMNS = ("filename", "file_name", "path", "file_path", "text_file", "fisier", "nume_fisier", "id", "doc_id")
# What browsers, SingleFile and HTTrack write at the top of a page.
_SAVED_FROM = re.compile(
    rb"<!--\s*(?:saved from url=\(\d+\)|Page saved with SingleFile\s+url: |Mirrored from )([!-~]+?)(?=\s|-->)"
)


class _Place(NamedTuple):
    """What the folders above a file say of it."""

    folder: str = ""
    outlet: str | None = None
    section: str | None = None
    split: Split | None = None


class ArticleFiles:
    """The texts and pages of one import."""

    def __init__(
        self,
        inputs: Sequence[Input],
        options: ImportOptions,
        language: Language,
        names: OutletNames,
        findings: Findings,
        scratch: Path,
    ) -> None:
        self._inputs = inputs
        self._options, self._language, self._names = options, language, names
        self._findings, self._scratch = findings, scratch
        self._kind = find_kind(options.kind)
        self._fields = fields_of(options.kind)
        self._mapping = checked_mapping(options.mapping, self._fields)
        self._columns = Columns(self._fields, ["body"], self._mapping)
        self._listed: dict[str, Row] = {}
        self._dates = DateColumn(Path(), language, options.date_order, self._all_dates)

    def is_table(self, text: Input) -> bool:
        with explaining(text.file), open_text(text.file, self._options.encoding) as stream:
            return is_table(stream.read(1 << 14), self._columns)

    def take_list(self, table: Input) -> bool:
        """Whether the table has no bodies, and describes the files. If so, they get its columns."""
        bodies = [name for name in self._fields["body"] if not name.startswith(FALLBACK)]
        columns, listed = self._fields | {"body": bodies, "file": _FILE_COLUMNS}, {}
        with suppress(CorpusmillError):
            rows = read_table(table.file, columns, mapping=self._mapping, encoding=self._options.encoding)
            for number, row in enumerate(rows):
                if "body" in row.names or any(len(text) > _LONGEST_SUMMARY for text in row.extra.values()):
                    return False
                name = row.values.pop("file", "")
                if not number and _stem(name) not in self._stems:  # As 001.json describes 001.txt.
                    name = table.path.with_suffix("").as_posix()
                if _stem(name) in self._stems:
                    listed[_key(name)] = row
            self._listed |= listed
            return bool(listed)
        return False

    @cached_property
    def _stems(self) -> set[str]:
        return {_stem(one.file.name) for one in self._inputs}

    def read(self, one: Input) -> Iterator[ImportedRow | Capture]:
        if one.form == "page":
            return self._page(one)
        self._dates.path = one.file
        shared = (self._options, self._language, self._names, self._findings, self._scratch)
        return iter(TableImport(one.file, *shared, rows=[self._row(one)], dates=self._dates))

    def _row(self, one: Input) -> Row:
        with explaining(one.file), open_text(one.file, self._options.encoding) as stream:
            text = stream.read(_LONGEST_TEXT + 1)
        if text.count("\0") > len(text) / 8:
            raise CorpusmillError(f'{one.file} is not UTF-8 text. If it is UTF-16, add `encoding="utf-16-le"`.')
        if len(text) > _LONGEST_TEXT:
            raise CorpusmillError(
                f"{one.file} is too long for one text. Save a file for each text, or a table with a row for each."
            )
        row, place, listed = (
            text_row(text, self._columns, is_prose=self._kind.pages),
            self._place(one),
            self._entry(one),
        )
        implied = {"outlet": place.outlet, "category": place.section if "category" in self._fields else None}
        row.values = {name: value for name, value in implied.items() if value} | row.values | listed.values
        row.extra |= listed.extra | ({"folder": place.folder} if place.folder else {})
        row.section, row.names = place.split, frozenset({"body", *row.values})
        return row

    def _all_dates(self) -> Iterator[tuple[int, str]]:
        return ((1, self._row(one).values.get("published_at", "")) for one in self._inputs if one.form == "text")

    def _page(self, one: Input) -> Iterator[Capture]:
        from corpusmill.transforms.extract import own_address

        if not self._kind.pages:
            raise CorpusmillError(f"{one.file} is a web page, and {self._kind.release.noun} come from tables or texts.")
        response, place, listed = _response(one.file, self._options.encoding), self._place(one), self._entry(one).values
        response.url = response.url or listed.get("url", "")
        response.url = url = own_address(response) or (response.url if is_url(response.url) else "")
        label, wanted = self._options.outlet or listed.get("outlet"), self._options.only_outlets
        label = label or (None if url else place.outlet)
        outlet = self._names.of_document(label, url)
        if wanted and not (self._names.is_among(url, wanted) or outlet in map(self._names.of_label, wanted)):
            self._findings.counts["other_outlets"] += 1
            return
        lead = Lead(outlet, self._options.language, source=source_name(one.path))
        lead.title, lead.author, lead.date_text = (listed.get(name) for name in ("title", "author", "published_at"))
        lead.category_raw = listed.get("category") or place.section
        yield Capture(response, lead)

    def _entry(self, one: Input) -> Row:
        """By the longest end of the file's path that a list names."""
        parts = _key(one.path.as_posix()).split("/") if self._listed else []
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((self._listed[end] for end in ends if end in self._listed), Row(1))

    @cached_property
    def _wrappers(self) -> int:
        """How many folders hold all the files, and so tell none from another."""
        levels = zip(*(one.folders for one in self._inputs if one.folders is not None), strict=False)
        return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))

    def _place(self, one: Input) -> _Place:
        folders = [source_name(Path(name)) for name in one.folders or ()]
        outlet = split = section = None
        # In `a-headline/index.html`, the last folder is the article's own.
        stem = _stem(one.file.name)
        is_nameless = stem.isalpha() and bool(_NO_SECTION.fullmatch(snake_case(stem)))
        for depth, name in enumerate(folders):
            words = snake_case(name)
            if words in SPLIT_NAMES:
                split = SPLIT_NAMES[words]
            elif is_address(name) or self._names.is_site(name):
                outlet = name
            elif depth >= self._wrappers and not _NO_SECTION.fullmatch(words):
                is_own = is_nameless and depth == len(folders) - 1
                section = section if is_own or words.count("_") >= _MOST_WORDS_OF_A_SECTION else name
        return _Place("/".join(folders[self._wrappers :]), outlet, section, split)


def _key(name: str) -> str:
    return re.sub(r"^\.?/|\.(?:txt|html?)$", "", name.replace("\\", "/"), flags=re.IGNORECASE)


def _stem(name: str) -> str:
    return PurePosixPath(_key(name)).name


def _response(file: Path, encoding: str) -> Response:
    """Its address is empty unless the program that saved it noted one. The file's own path must not reach a release."""
    with explaining(file), open_bytes(file) as stream:
        body = stream.read(MAX_RECORD_BYTES)
    url, charset = "", None if is_utf8(encoding) else encoding
    if ".mht" in file.name.lower():
        message = email.message_from_bytes(body, policy=email.policy.compat32)
        if page := next((part for part in message.walk() if part.get_content_type() == "text/html"), None):
            url, charset = str(page["Content-Location"] or ""), page.get_content_charset()
            body = page.get_payload(decode=True)  # type: ignore[assignment]
    elif noted := _SAVED_FROM.search(body[:4096]):
        url = noted[1].decode() if b"://" in noted[1] else f"https://{noted[1].decode()}"
    headers = {"content-type": f"text/html; charset={charset}" if charset else "text/html"}
    return Response(url, body, headers, datetime.now(UTC))
