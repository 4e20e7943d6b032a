"""Rows of cells, from CSV or a sheet: finding the header among them, and naming the cells below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from corpusmill.tabular.cells import as_text, is_url
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.source import Record, Unreadable
from corpusmill.tabular.writer import unguarded

HEAD_ROWS = 40
_PROSE = 300  # Characters. No title or column name is this long.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0")  # What pandas calls its index.


class Line(NamedTuple):
    number: int
    cells: Sequence[Any]
    raw: str = ""
    problem: str | None = None


class Header(NamedTuple):
    names: list[str | None]  # None for a column to leave out.
    rows_taken: int  # Title rows, and the header itself.
    roles: int


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if line.problem or any(map(_has_value, line.cells)))


def _has_value(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def holds_prose(cells: Sequence[Any]) -> bool:
    return any(isinstance(cell, str) and len(cell) > _PROSE for cell in cells)


def is_data(cells: Sequence[str]) -> bool:
    return holds_prose(cells) or any(map(is_url, cells))


def find_header(head: Sequence[Line], columns: Columns) -> Header | None:
    """The row that names the most roles, of those that have only titles and notes above them."""
    rows = [[as_text(unguarded(cell)) for cell in line.cells] for line in head]
    if columns.by_position:
        return Header([""] * max(map(len, rows), default=0), 0, 0)
    best = None
    widest_above = 0
    for position, cells in enumerate(rows):
        if holds_prose(cells):
            break
        width = sum(map(bool, cells))
        roles = len(columns.roles(cells))
        # A later row wins only over a narrower title, such as "Article", that happens to be a column name.
        better = roles > (best.roles if best else 0) and (best is None or width > widest_above)
        below_titles = widest_above < width or widest_above <= 2
        if better and below_titles and not is_data(cells) and not columns.missing(cells):
            best = Header(_header_names(cells, rows[position + 1 :]), position + 1, roles)
        widest_above = max(widest_above, width)
    return best or _guess_columns(rows, columns)


def _header_names(cells: list[str], below: list[list[str]]) -> list[str | None]:
    if _ROW_NUMBERS.fullmatch(cells[0]) and below and all(row and row[0].isdecimal() for row in below):
        return [None, *cells[1:]]
    return list(cells)


def _guess_columns(rows: list[list[str]], columns: Columns) -> Header | None:
    """With no header, one column of long texts is the required one, and a column of addresses is `url`."""
    if not rows or not is_data(rows[0]) or len(columns.required) != 1 or columns.mapping:
        return None
    even = [row for row in rows if len(row) == len(rows[0])]
    if len(rows[0]) < 2 or len(even) < 0.8 * len(rows):
        return None
    by_column = list(zip(*even, strict=True))
    prose = [index for index, cells in enumerate(by_column) if sum(map(len, cells)) > _PROSE * len(even)]
    addresses = [index for index, cells in enumerate(by_column) if any(cells) and all(map(is_url, filter(None, cells)))]
    if len(prose) != 1:
        return None
    guesses = {addresses[0]: "url"} if len(addresses) == 1 else {}
    guesses[prose[0]] = columns.required[0]
    return Header([guesses.get(index, "") for index in range(len(by_column))], 0, 0)


def no_header(head: Sequence[Line], columns: Columns) -> Unreadable:
    rows = [[as_text(cell) for cell in line.cells] for line in head]
    if not rows:
        return Unreadable("the file is empty.")
    if is_data(rows[0]) or sum(cell.count(" ") for cell in rows[0]) > 10 * len(rows[0]):
        return Unreadable(f"the first row is not a header. {columns.header_remedy()}")
    names = max((row for row in rows[:5] if not is_data(row)), key=lambda row: sum(map(bool, row)) > 1)
    return columns.complaint([name for name in names if name])


def named_records(lines: Iterable[Line], header: Header, section: str | None = None) -> Iterator[Record]:
    """Name the cells of `lines`, which are filled ones below the header."""
    names: list[str | None] = []
    for position, name in enumerate(header.names, start=1):
        names.append(f"column_{position}" if name == "" else f"{name}_{position}" if name and name in names else name)
    fewest = max((position for position, name in enumerate(header.names, start=1) if name), default=0)
    own_names = frozenset(filter(None, header.names))
    for number, cells, raw, problem in lines:
        if not problem and (len(cells) < fewest or any(map(_has_value, cells[len(names) :]))):
            problem = f"{len(cells)} cells where the table has {len(names)} columns"
        if header.rows_taken and _reorders(own_names, cells) and not _repeats(header, cells):
            raise Unreadable(
                f"line {number} is a second header, with the columns in another order. Divide the file there."
            )
        if problem:
            yield Record(number, {}, section, problem, raw or as_text(list(cells)))
        elif not (header.rows_taken and _repeats(header, cells)):
            named = {name: unguarded(cell) for name, cell in zip(names, cells, strict=False) if name is not None}
            yield Record(number, named, section)


def _repeats(header: Header, cells: Sequence[Any]) -> bool:
    """Files joined end to end repeat their header."""
    pairs = zip(header.names, cells, strict=False)
    return len(cells) > 1 and all(not name or as_text(cell).lstrip("\ufeff") == name for name, cell in pairs)


def _reorders(names: frozenset[str], cells: Sequence[Any]) -> bool:
    """Whether the row has all the header's names. The rows below it would put their values in the wrong fields."""
    is_likely = len(names) > 1 and (cells[-1] in names or cells[0] in names)
    return is_likely and names <= {as_text(cell).lstrip("\ufeff") for cell in cells}


def grid_records(lines: Iterable[Line], columns: Columns, section: str | None = None) -> Iterator[Record]:
    lines = filled(lines)
    head = list(islice(lines, HEAD_ROWS))
    header = find_header(head, columns)
    if header is None:
        raise no_header(head, columns)
    return named_records(chain(head[header.rows_taken :], lines), header, section)
