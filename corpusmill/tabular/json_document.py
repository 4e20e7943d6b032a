"""Finding the rows in a JSON document without holding all of it in memory."""

import json
import re
from collections.abc import Generator, Iterator
from itertools import chain
from typing import IO, Any

from corpusmill.tabular.cells import is_url
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.grid import Line, grid_records, holds_prose
from corpusmill.tabular.json_lines import LENIENT, json_record
from corpusmill.tabular.source import MAX_ROW_CHARACTERS, Record, Unreadable, too_long

_CHUNK = 1 << 18
_SPACE = re.compile(r"[\s\ufeff]*")
_MAX_WRAPPERS = 8
MAX_HELD_BYTES = 1_000_000_000  # Of JSON saved column by column, whose first row is whole only at its end.
_BYTES_A_CHARACTER, _BYTES_A_VALUE = 2, 100


class _Cursor:
    """Steps through the outer brackets, and leaves each value to the standard decoder.

    Streaming parsers refuse the NaN that Python writes for a missing value, and they count no lines.
    """

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self.line = 1
        self.held = 0  # Roughly the memory of the values read since the last row.

    def _read_more(self) -> bool:
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._position))
        if more:
            self._buffer = self._buffer[self._position :] + more
            self._position = 0
        return bool(more)

    def advance(self, length: int) -> None:
        self.line += self._buffer.count("\n", self._position, self._position + length)
        self._position += length

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            self.advance(_SPACE.match(self._buffer, self._position).end() - self._position)  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def look(self, limit: int = MAX_ROW_CHARACTERS) -> tuple[Any, int] | None:
        """The next value and its length, without moving past it; None if it is longer than `limit`."""
        self.peek()
        while True:
            try:
                value, end = LENIENT.raw_decode(self._buffer, self._position)
                length = end - self._position
                # A number near the end of the buffer may go on in the next chunk.
                if len(self._buffer) - end > 2 or not self._read_more():
                    return (value, length) if length <= limit else None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 16
                if cut_short and len(self._buffer) - self._position > limit:
                    return None
                if not (cut_short and self._read_more()):
                    self.advance(error.pos - self._position)
                    raise self.invalid(error.msg.removesuffix(" at")) from error
            except ValueError as error:
                raise self.invalid("a number is too long") from error

    def value(self) -> Any:
        if (found := self.look()) is None:
            raise too_long(self.line)
        self.advance(found[1])
        self.held += _BYTES_A_VALUE + _BYTES_A_CHARACTER * found[1]
        if self.held > MAX_HELD_BYTES:
            raise Unreadable(
                f"by line {self.line} it has filled the limit of 1 GB of memory without one whole row. "
                "Save it as JSON Lines."
            )
        return found[0]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.invalid(f"expected `{character}`" if self.peek() else "the file is cut short")
        self.advance(1)

    def members(self, closer: str) -> Iterator[int]:
        """Stop before each member of the array or object that opens here, and give its line."""
        self.advance(1)
        while self.peek() != closer:
            yield self.line
            if self.peek() != closer:
                self.expect(",")
        self.advance(1)

    def invalid(self, reason: str) -> Unreadable:
        return Unreadable(f"not valid JSON at line {self.line}: {reason}. Correct it, or save it again.")


def json_document_records(text: IO[str], columns: Columns) -> Iterator[Record]:
    cursor = _Cursor(text)
    for record in _records(cursor, columns):
        cursor.held = 0
        yield record


def _records(cursor: _Cursor, columns: Columns) -> Iterator[Record]:
    while opener := cursor.peek():  # Appending to a file, or `jq`, leaves several documents in it.
        if opener == "[":
            yield from _array_records(((line, cursor.value()) for line in cursor.members("]")), columns)
        elif opener == "{":
            line = cursor.line
            if (rest := (yield from _object_records(cursor, columns, None, 0))) is not None:
                yield from _likeliest_records(line, rest)
        else:
            raise cursor.invalid("expected `[` or `{`")


def _array_records(items: Iterator[tuple[int, Any]], columns: Columns) -> Iterator[Record]:
    if (first := next(items, None)) is None:
        return
    items = chain([first], items)
    if isinstance(first[1], list):
        yield from grid_records((Line(line, row if isinstance(row, list) else [row]) for line, row in items), columns)
        return
    bare_texts = isinstance(first[1], str) and len(columns.required) == 1
    for line, item in items:
        yield json_record(line, {columns.required[0]: item} if bare_texts and isinstance(item, str) else item)


def _object_records(
    cursor: _Cursor, columns: Columns, key: str | None, depth: int
) -> Generator[Record, None, dict[str, Any] | None]:
    """Yield the rows that the next object is or wraps. If there are none, return the object."""
    line = cursor.line
    if (found := cursor.look(_CHUNK)) and _is_row(found[0], columns):
        cursor.advance(found[1])
        yield from _own_records(line, found[0], key)
        return None

    rest: dict[str, Any] = {}
    strays: list[Record] = []
    has_array = has_keyed_rows = False
    for member_line in cursor.members("}"):
        name = cursor.value()
        if not isinstance(name, str):
            raise cursor.invalid("expected a name in quotation marks")
        cursor.expect(":")
        inner: object
        if cursor.peek() == "[":
            inner = yield from _wrapped_records(cursor, columns, name)
            has_array |= inner is None
        elif cursor.peek() == "{" and depth < _MAX_WRAPPERS:
            inner = yield from _object_records(cursor, columns, name, depth + 1)
            has_keyed_rows |= inner is None
            if inner and columns.roles(inner):
                strays.append(Record(member_line, inner))
        else:
            inner = cursor.value()
        if inner is not None:
            rest[name] = inner

    if has_array:
        return None
    if has_keyed_rows:
        yield from strays  # Rows that lack a required column, beside rows that have it.
    elif isinstance(rest.get("columns"), list) and isinstance(rest.get("data"), list):  # pandas' orient="split"
        yield from _array_records(enumerate([rest["columns"], *rest["data"]]), columns)
    elif _is_row(rest, columns):
        yield from _own_records(line, rest, key)
    else:
        return rest
    return None


def _wrapped_records(cursor: _Cursor, columns: Columns, key: str) -> Generator[Record, None, list[Any] | None]:
    """Yield the items of the next array if they are rows. If not, return the array."""
    items = ((line, cursor.value()) for line in cursor.members("]"))
    passed = []
    for line, item in items:
        passed.append((line, item))
        if isinstance(item, dict) and (_is_row(item, columns) or len(columns.roles(_sure_names(item, columns))) > 1):
            yield from (json_record(line, item, key) for line, item in chain(passed, items))
            return None
    return [item for _, item in passed]


def _is_row(value: dict[str, Any], columns: Columns) -> bool:
    """Whether an object has the required columns, and they are not just the names of wrappers."""
    found = columns.roles(name for name in _sure_names(value, columns) if not _holds_rows(value[name], columns))
    return bool(found) and found.issuperset(columns.required)


def _sure_names(value: dict[str, Any], columns: Columns) -> list[str]:
    """A data set's own `description` is short, or stands beside the rows."""

    def is_text(cell: object) -> bool:
        return holds_prose(
            list(cell.values()) if isinstance(cell, dict) else cell if isinstance(cell, list) else [cell]
        )

    firsts = (cell[0] for cell in value.values() if isinstance(cell, list) and cell and isinstance(cell[0], dict))
    wraps_rows = any(not columns.missing(first) for first in firsts)
    return [name for name, cell in value.items() if not columns.is_fallback(name) or (is_text(cell) and not wraps_rows)]


def _holds_rows(cell: object, columns: Columns) -> bool:
    if isinstance(cell, dict):
        return len(columns.roles(cell)) > 1 or any(_names_a_role(item, columns) for item in cell.values())
    return isinstance(cell, list) and any(isinstance(item, dict) for item in cell[:1])


def _names_a_role(item: object, columns: Columns) -> bool:
    return isinstance(item, dict) and bool(columns.roles(item))


def _own_records(line: int, value: dict[str, Any], key: str | None) -> Iterator[Record]:
    """An object as one row, or as many where each member is a whole column."""
    cells = list(value.values())
    if all(isinstance(cell, list) for cell in cells):
        if len(set(map(len, cells))) > 1:
            raise Unreadable(f"the columns of the object at line {line} differ in length, so rows cannot be matched.")
        for number, row in enumerate(zip(*cells, strict=True), start=1):
            yield Record(number, dict(zip(value, row, strict=True)), key)
    elif all(isinstance(cell, dict) for cell in cells):
        for number, index in enumerate(dict.fromkeys(chain.from_iterable(cells)), start=1):
            yield Record(number, {name: cell.get(index) for name, cell in value.items()}, key)
    elif key is None or key.isdecimal():
        yield Record(line, value)
    else:
        yield Record(line, {"url" if is_url(key) else "key": key} | value)


def _likeliest_records(line: int, value: dict[str, Any]) -> Iterator[Record]:
    """What to show as rows when no column was recognised, so that the user is told the names that matter."""
    for cell in value.values():
        if isinstance(cell, list) and cell and isinstance(cell[0], dict):
            yield from (json_record(line, item) for item in cell)
            return
    yield Record(line, value)
