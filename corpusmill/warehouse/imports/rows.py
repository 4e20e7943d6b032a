"""A table's rows as documents, with their own splits and photos."""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import cast

from corpusmill.config.languages import Language
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.parallel import Executor
from corpusmill.records import ImportedRow, Split
from corpusmill.tabular import Row, is_url, read_table, snake_case
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.reader import Part, check_width, read_parts
from corpusmill.transforms.urls import article_key
from corpusmill.warehouse.imports.dates import DateColumn, NeedsWholeFile
from corpusmill.warehouse.imports.naming import OutletNames, is_address, source_name
from corpusmill.warehouse.imports.options import ImportOptions, checked_mapping, fields_of
from corpusmill.warehouse.imports.packing import Packed, Read, pack
from corpusmill.warehouse.storage.rows import table_schema

SPLIT_NAMES: dict[str, Split] = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "development": "validation", "eval": "validation",
    "test": "test", "testing": "test",
}  # fmt: skip


def split_in_name(name: str) -> Split | None:
    found = {SPLIT_NAMES[word] for word in re.split(r"[_\d]+", snake_case(name)) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None


def split_of_file(path: Path) -> Split | None:
    return split_in_name(path.name) or SPLIT_NAMES.get(path.absolute().parent.name.lower())


def split_of_row(value: str | None, fallback: Split | None, place: str) -> Split:
    """The row's own value, or else the split that its sheet, key or file is named for."""
    if split := SPLIT_NAMES.get(value.lower().rstrip(".")) if value else fallback:
        return split
    if value:
        raise CorpusmillError(f"{place}: the split {value[:40]!r} is not train, validation (or dev) or test.")
    raise CorpusmillError(
        f"{place}: `keep_splits=True` finds no split for this row. Name the file like train.csv, dev.csv or test.csv, "
        'or give it a `split` column (`mapping={"split": "COLUMN"}`).'
    )


def find_photo(folder: Path, name: str) -> Path | None:
    """The file that `name` means inside `folder`, which is resolved already. Never one outside it, even by a link."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if not parts or ".." in parts:
        return None
    try:
        # A name often starts with folders of the machine that did the scraping: those that `folder` lacks are dropped.
        start = next((i for i, part in enumerate(parts[:-1]) if "/" not in part and (folder / part).is_dir()), -1)
        path = folder.joinpath(*parts[start:]).resolve()
        return path if path.is_relative_to(folder) and path.is_file() else None
    except (OSError, RuntimeError):  # A name that is too long, or a loop of links.
        return None


def unpack_photo(scratch: Path, data: bytes) -> Path:
    photo = scratch / _digest(data)
    with writing_to(scratch):
        photo.write_bytes(data)
    return photo


def release_photo(scratch: Path, shard: Path, document_id: str) -> Path | None:
    """A release keeps its photos in `images/`, beside the `data/` that `shard` is in. They are unpacked once."""
    root = shard.absolute().parent.parent
    unpacked = scratch / _digest(bytes(root))
    if not unpacked.exists():
        unpacked.mkdir()
        for file in sorted(root.glob("images/*.parquet")) if shard.absolute().parent.name == "data" else ():
            for row in read_table(file, {"id": (), "image": ()}):
                if "id" in row.values and "image" in row.files:
                    with writing_to(scratch):
                        (unpacked / _digest(row.values["id"].encode())).write_bytes(row.files["image"])
    photo = unpacked / _digest(document_id.encode())
    return photo if photo.exists() else None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


_RELEASE_MARKS = frozenset({"id", "outlet", "language", "fetched_at", "split"})
_NO_VALUE = frozenset({"nan", "NaN", "NaT", "None", "null", "NULL", "n/a", "N/A", "#N/A", "NA", "<NA>", "-", "\\N"})


@dataclass
class Findings:
    """What the user should hear of, beside the tally: how often, and where first."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)
    columns: set[str] = field(default_factory=set)  # The fields that had a column, and the other columns.

    def add(self, what: str, example: str) -> None:
        self.counts[what] += 1
        self.first.setdefault(what, example)

    def extend(self, later: "Findings") -> None:
        self.counts += later.counts
        self.first = self.first | later.first | self.first
        self.columns |= later.columns


class TableImport:
    """One file. `scratch` takes the photos that are embedded in it."""

    def __init__(
        self,
        path: Path,
        options: ImportOptions,
        language: Language,
        names: OutletNames,
        findings: Findings,
        scratch: Path,
        *,
        rows: Sequence[Row] | None = None,
        dates: DateColumn | None = None,
    ) -> None:
        """A file that is one of many texts comes with its row, and with the dates of them all."""
        self._rows = rows
        self._path = path
        self._options = options
        self._names = names
        self._findings = findings
        self._scratch = scratch
        self._dates = dates or DateColumn(path, language, options.date_order, self._all_dates)
        # A release's columns that are worked out afresh. Its dateline is no longer in the body, so that is carried.
        self._derived = set(table_schema(options.kind).names) - {"dateline"}
        self._file_split = split_of_file(path)
        self._images = (options.images or path.parent / "images").resolve()
        self._is_detached = self._has_photos = False

    def __iter__(self) -> Iterator[ImportedRow]:
        return self._documents(self._read())

    def spread(self, executor: Executor, name: str) -> Iterator[Read]:
        """The same rows, most of them read by workers and packed into `scratch`. `name` is the file's in the log."""
        fields = fields_of(self._options.kind)
        columns = Columns(fields, ["body"], checked_mapping(self._options.mapping, fields))
        others, self._findings.columns = self._findings.columns, set()
        try:
            for form, found in groupby(read_parts(self._path, columns, self._options.encoding), type):
                if form is Row:
                    yield from ((name, document) for document in self._documents(cast(Iterator[Row], found)))
                else:
                    yield from self._parts(cast(Iterator[Part], found), executor, name)
        finally:
            self._findings.columns |= others

    def _parts(self, parts: Iterator[Part], executor: Executor, name: str) -> Iterator[Read]:
        sent: deque[Part] = deque()

        def tasks() -> Iterator[tuple[TableImport, Part, str]]:
            while not self._has_photos and (part := next(parts, None)):
                sent.append(part)
                yield self._detached(), part, name

        def read_here(part: Part) -> Iterator[tuple[str, ImportedRow]]:
            yield from ((name, document) for document in self._documents(part))
            check_width(self._path, self._findings.columns)

        for done in executor.map(TableImport._read_part, tasks()):
            part = sent.popleft()
            if done:
                self._findings.extend(done[1])
                check_width(self._path, self._findings.columns)
            yield from done[0] if done else read_here(part)
        for part in parts:
            yield from read_here(part)

    def _detached(self) -> "TableImport":
        other = copy(self)
        other._findings, other._dates, other._is_detached = Findings(), self._dates.detached(), True
        return other

    @staticmethod
    def _read_part(task: tuple["TableImport", Part, str]) -> tuple[list[Packed], Findings] | None:
        table, part, name = task
        try:
            documents = [(name, document) for document in table._documents(part)]
        except NeedsWholeFile:
            return None
        return list(pack(documents, table._scratch)), table._findings

    def _documents(self, rows: Iterable[Row]) -> Iterator[ImportedRow]:
        source = source_name(self._path)
        wanted = {self._names.resolve(self._names.of_label(label)) for label in self._options.only_outlets}
        for row in rows:
            document = ImportedRow(source, row.line, "", self._options.language)
            self._findings.columns |= row.names
            self._set_origin(document, row.values)
            if row.problem or "body" not in row.names:
                self._set_problem(document, row)
            elif wanted and not self._is_wanted(document, wanted):
                self._findings.counts["other_outlets"] += 1
                continue
            else:
                self._fill(document, row)
            yield document

    def _read(self) -> Iterator[Row]:
        if self._rows is not None:
            return iter(self._rows)
        fields = fields_of(self._options.kind)
        mapping = checked_mapping(self._options.mapping, fields)
        return read_table(self._path, fields, required=["body"], mapping=mapping, encoding=self._options.encoding)

    def _all_dates(self) -> Iterator[tuple[int, str]]:
        return ((row.line, row.values.get("published_at", "")) for row in self._read())

    def _place(self, row: Row) -> str:
        return f"{self._path}, line {row.line}"

    def _is_wanted(self, document: ImportedRow, wanted: set[str]) -> bool:
        return self._names.resolve(document.outlet) in wanted or self._names.is_among(
            document.url or "", self._options.only_outlets
        )

    def _set_origin(self, document: ImportedRow, values: dict[str, str]) -> None:
        url = _take(values, "url")
        for name in ("source", "outlet"):
            if not url and "/" in (value := values.get(name, "")) and is_address(value) and article_key(value):
                url = values.pop(name)
        label = self._options.outlet or _take(values, "outlet") or _take(values, "source")
        document.url = url
        document.outlet = self._names.of_document(label, url)

    def _set_problem(self, document: ImportedRow, row: Row) -> None:
        document.problem = row.problem or "no body"
        document.body = row.raw or "\n".join(f"{name}: {text}" for name, text in (row.values | row.extra).items())
        self._findings.add("bad_rows", f"{self._place(row)}: {document.problem}")

    def _fill(self, document: ImportedRow, row: Row) -> None:
        """Move each value that the document has a field for. Those that are left are carried as extra columns."""
        values = row.values
        document.body = values.pop("body", "")
        document.title = _take(values, "title")
        if not values.get("author", "").isdecimal():  # WordPress and databases give the author's id.
            document.author = _listed(_take(values, "author"))
        document.category_raw = _listed(_take(values, "category_raw" if "category_raw" in row.names else "category"))
        document.image_url = _take(values, "image_url")
        if "dump" in row.names and "published_at" in values:  # FineWeb and its kin: `date` is the day of the crawl.
            row.extra["crawl_date"] = values.pop("published_at")
        if date := _take(values, "published_at"):
            document.date_text = self._dates.plain(date, row.line)
            if document.date_text is None:
                row.extra["unread_date"] = date
                self._findings.add("unread_dates", f"{self._place(row)}: {date[:60]!r}")
        if self._options.keep_splits:
            named = (row.section and split_in_name(row.section)) or self._file_split
            document.split = split_of_row(_take(values, "split"), named, self._place(row))
        self._set_photo(document, row)

        carried = row.extra | values
        if row.names >= _RELEASE_MARKS:
            carried = {name: text for name, text in carried.items() if name not in self._derived}
        document.extra = carried

    def _set_photo(self, document: ImportedRow, row: Row) -> None:
        name = _take(row.values, "image_path")
        is_link = name and is_url(name) and document.image_url in (None, name)
        if row.files or row.names >= _RELEASE_MARKS or (name and not is_link):
            if self._is_detached:
                raise NeedsWholeFile
            self._has_photos = True
        if data := row.files.get("image_path"):
            document.image_file = str(unpack_photo(self._scratch, data))
        elif row.names >= _RELEASE_MARKS and (
            found := release_photo(self._scratch, self._path, row.extra.get("id", ""))
        ):
            document.image_file = str(found)
        elif is_link:
            document.image_url = name
        elif name and (found := find_photo(self._images, name)):
            document.image_file = str(found)
            self._findings.counts["photos"] += 1
        elif name:
            row.values["image_path"] = name
            self._findings.add("missing_photos", f"{self._place(row)}: {name[:100]!r} is not in {self._images}")


def _take(values: dict[str, str], name: str) -> str | None:
    value = values.pop(name, None)
    return None if value is None or value in _NO_VALUE else value


def _listed(lines: str | None) -> str | None:
    return lines and ", ".join(filter(None, lines.split("\n")))
