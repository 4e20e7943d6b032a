"""Rows of any table, with their columns recognised and their values as text."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, cast

from corpusmill.batching import batches_by_bytes
from corpusmill.errors import CorpusmillError
from corpusmill.tabular.cells import as_lines, as_text
from corpusmill.tabular.columns import Columns, snake_case
from corpusmill.tabular.formats import read_blocks
from corpusmill.tabular.source import (
    HEAD_RECORDS,
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    PART_BYTES,
    Block,
    Record,
    Unreadable,
    explaining,
    too_long,
)
from corpusmill.text import composed

_PART_ROWS = 5_000
_ROWS_TO_CHECK_FALLBACK = 200
_METADATA = ("meta", "metadata")


@dataclass(slots=True)
class Row:
    """Empty cells are in neither `values` nor `extra`."""

    line: int  # Where the row starts. In Parquet, and in JSON saved column by column, its position.
    values: dict[str, str] = field(default_factory=dict)  # By role. A list comes as one item a line.
    extra: dict[str, str] = field(default_factory=dict)  # The other columns, by their names in snake case.
    files: dict[str, bytes] = field(default_factory=dict)  # By role: files embedded in Parquet.
    names: frozenset[str] = frozenset()  # The roles and other columns that the row has, even if empty.
    section: str | None = None  # The sheet, or the JSON key above the row's array.
    problem: str | None = None  # Why the row could not be read.
    raw: str = ""  # The text of a row that has a problem.


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    *,
    required: Iterable[str] = (),
    mapping: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
) -> Iterator[Row]:
    """Stream the rows of a file. One that cannot be read, or lacks a required column, raises CorpusmillError.

    `columns` gives each role the other names that it goes by, best first; case, spaces and accents do not count.
    Where a row fills two names of a required role and neither is the role's own or its first, the file is ambiguous.
    `mapping` is the user's `--map`, from role to column name or number. Pass None if there is no such option.
    """
    wanted = Columns(columns, required, mapping)
    builder = _RowBuilder(wanted)
    with _explaining(path):
        for found in _head_and_rest(path, builder, encoding):
            if isinstance(found, Row):
                yield found
            else:
                yield from map(builder.build, [found] if isinstance(found, Record) else found)


def whole_rows(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """For a caller whose result would be wrong if a row were left out."""
    for row in rows:
        if row.problem:
            raise CorpusmillError(f"{path}: line {row.line} cannot be read ({row.problem}). Correct it, or delete it.")
        yield row


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a table, which any process can finish reading."""

    path: Path
    columns: Columns
    records: Block

    def __iter__(self) -> Iterator[Row]:
        with _explaining(self.path):
            yield from map(_RowBuilder(self.columns).build, self.records)


def read_parts(path: Path, columns: Columns, encoding: str) -> Iterator[Row | Part]:
    """The first rows, which show whether the table can be read, and then the rest in parts."""
    with _explaining(path):
        for form, found in groupby(_head_and_rest(path, _RowBuilder(columns), encoding), type):
            if form is Row:
                yield from cast(Iterator[Row], found)
            elif form is Record:
                sized = ((record, _size(record.cells) + len(record.raw)) for record in cast(Iterator[Record], found))
                yield from (Part(path, columns, block) for block in batches_by_bytes(sized, PART_BYTES, _PART_ROWS))
            else:
                yield from (Part(path, columns, block) for block in cast(Iterator[Block], found))


def check_width(path: Path, names: Collection[str]) -> None:
    """For the columns of all of a table's parts."""
    if len(names) > MAX_COLUMNS:
        with explaining(path):
            raise _too_wide()


def _size(value: object) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, dict):
        return sum(_size(cell) for cell in value.values())
    return sum(_size(cell) for cell in value) if isinstance(value, list) else 8


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    with explaining(path):
        try:
            yield
        except RecursionError as error:
            raise Unreadable("its values are nested hundreds of levels deep, which is over the limit.") from error


def _head_and_rest(path: Path, builder: "_RowBuilder", encoding: str) -> Iterator[Row | Record | Block]:
    records = _checked(lambda: read_blocks(path, builder.columns, encoding), builder.columns)
    lengths: Counter[str] = Counter()
    for number, row in enumerate(map(builder.build, _head(records)), 1):
        if builder.fallback and number <= _ROWS_TO_CHECK_FALLBACK:
            lengths.update({name: len(text) for name, text in row.extra.items() if text[0] not in "<[{"})
            lengths[""] += len(row.values.get(str(builder.fallback.role), ""))
        yield row
        if number == _ROWS_TO_CHECK_FALLBACK:
            builder.check_fallback(lengths)
    builder.check_fallback(lengths)
    yield from records


def _head(records: Iterator[Record | Block]) -> Iterator[Record]:
    return cast(Iterator[Record], islice(records, HEAD_RECORDS))


def _opened(cells: dict[str, Any], columns: Columns) -> dict[str, Any]:
    return _flat(cells, columns) if dict in map(type, cells.values()) else cells


def _flat(cells: dict[str, Any], columns: Columns, prefix: str = "") -> dict[str, Any]:
    """Open `metadata`, and objects that hold a wanted column such as `content.rendered`. Others stay one value."""
    flat: dict[str, Any] = {}
    for key, value in cells.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and name in _METADATA and not columns.roles(f"{name}.{inner}" for inner in value):
            value = {f"{name}.{inner}" if inner in cells else str(inner): cell for inner, cell in value.items()}
            flat |= _flat(value, columns)
        elif isinstance(value, dict) and columns.roles(inner := _flat(value, columns, f"{name}.")):
            flat |= inner
        else:
            flat[name] = value
    return flat


def _checked(read: Callable[[], Iterator[Record | Block]], columns: Columns) -> Iterator[Record | Block]:
    """Give no row until the first ones have shown every required column, since JSON has no header to check."""
    records, first = read(), None
    names: dict[str, None] = {}
    for record in _head(records):
        first = first or record
        names |= dict.fromkeys(_opened(record.cells, columns))
        if names and not columns.missing(names):
            # Reading again, since the rows that went by may be too large to hold.
            return chain([first], records) if record is first else read()
    if names:
        raise columns.complaint(list(names))
    if first:
        raise Unreadable(f"no row can be read. Line {first.line}: {first.problem or 'no columns'}.")
    return records


@dataclass(frozen=True)
class _Place:
    """Where one column's values go."""

    key: str
    name: str
    role: str | None
    rank: int


class _RowBuilder:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._layouts: dict[tuple[str, ...], tuple[list[_Place], frozenset[str]]] = {}
        self._names: set[str] = set()
        self.fallback: _Place | None = None  # A column that fills a required role for want of a better name.

    def check_fallback(self, lengths: Counter[str]) -> None:
        """A `description` may be the article or its summary. `lengths` has its own under the empty name."""
        for name, length in lengths.most_common(1):
            if self.fallback and length > 1.5 * lengths[""]:
                raise Unreadable(
                    f"both {self.fallback.key!r} and the longer {name!r} could be the {self.fallback.role}. "
                    + self.columns.remedy(str(self.fallback.role))
                )

    def build(self, record: Record) -> Row:
        line, cells, section, problem, raw = record
        if problem:
            return Row(line, section=section, problem=problem, raw=as_text(raw))
        keys = tuple(cells := _opened(cells, self.columns))
        places, names = self._layouts.get(keys) or self._lay_out(keys)
        row = Row(line, names=names, section=section)
        chosen: dict[str, _Place] = {}
        for place in places:
            value = cells[place.key]
            if value is None:
                continue
            if place.role is None:
                text = as_text(value)
            elif type(value) is not str and (data := _embedded_file(value)) is not None:
                row.files.setdefault(place.role, data)
                continue
            elif (text := as_lines(value)) and place.role not in chosen:
                row.values[place.role] = text
                chosen[place.role] = place
                continue
            elif text and place.role in self.columns.required:
                text = self._settle(row, chosen[place.role], place, text)
            if text:
                row.extra[place.name] = composed(text)
        if sum(map(len, chain(row.values.values(), row.extra.values()))) > MAX_ROW_CHARACTERS:
            raise too_long(line)
        return row

    def _settle(self, row: Row, first: _Place, second: _Place, text: str) -> str:
        """Two columns could fill a required role. Return what the second leaves over, or refuse to guess."""
        role = str(first.role)
        if text == row.values[role]:
            return ""
        if first.rank == 0 or text.isdecimal():
            return text
        if row.values[role].isdecimal():
            row.extra[first.name], row.values[role] = row.values[role], text
            return ""
        raise Unreadable(
            f"at line {row.line}, both {first.key!r} and {second.key!r} could be the {role}. "
            + self.columns.remedy(role)
        )

    def _lay_out(self, keys: tuple[str, ...]) -> tuple[list[_Place], frozenset[str]]:
        if len(keys) > MAX_COLUMNS:
            raise _too_wide()
        places: dict[str, _Place] = {}
        for position, key in enumerate(keys, start=1):
            name = snake_case(as_text(key)) or f"column_{position}"
            while name in places:
                name += f"_{position}"
            places[name] = _Place(key, name, *(self.columns.role(key) or (None, 0)))
        taken = set()
        for place in sorted(places.values(), key=lambda place: place.rank):
            if self.columns.is_fallback(place.key):
                if place.role in taken:
                    places[place.name] = replace(place, role=None, rank=0)
                elif place.role in self.columns.required:
                    self.fallback = place
            taken.add(place.role)
        self._names.update(places)
        if len(self._names) > MAX_COLUMNS:
            raise _too_wide()
        if len(self._layouts) > 1_000:
            self._layouts.clear()
        names = frozenset(place.role or place.name for place in places.values())
        self._layouts[keys] = sorted(places.values(), key=lambda place: place.rank), names
        return self._layouts[keys]


def _embedded_file(value: object) -> bytes | None:
    """The Hub keeps a file as {"bytes": ..., "path": ...}."""
    if isinstance(value, dict) and isinstance(data := value.get("bytes"), bytes):
        return data
    return value if isinstance(value, bytes) and value and not as_text(value) else None


def _too_wide() -> Unreadable:
    return Unreadable(f"it has more than {MAX_COLUMNS:,} different columns, which is the limit.")
