"""Tables for a terminal."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPED_WIDTH = 200
_DRAWN_ROWS = 200  # Rich takes over a millisecond a row.
_LEAST_WIDTH, _MOST_PADDING, _GAP = 12, 60, 3


def plain(value: object) -> Text:
    """Scraped text can hold neither Rich markup nor terminal escapes once it has been through here."""
    return Text(_harmless(value))


def _harmless(value: object) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", "" if value is None else str(value))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None, *, as_blocks: bool = False
) -> None:
    """With `as_blocks`, a row that has too many columns to read comes a field a line."""
    rows, console = list(rows), Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    widths = (max(len(str(value)) for value in column) for column in zip(columns, *rows, strict=True))
    if as_blocks and rows and sum(min(width, _LEAST_WIDTH) + _GAP for width in widths) > console.width:
        console.print(_blocks(columns, rows), soft_wrap=True)
        return
    numeric = [any(type(row[position]) in (int, float) for row in rows) for position in range(len(columns))]
    if len(rows) > _DRAWN_ROWS:
        _print_padded([columns, *rows], numeric, title)
        return
    table = Table(title=plain(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, is_numeric in zip(columns, numeric, strict=True):
        table.add_column(plain(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console.print(table)


def _print_padded(rows: list[Sequence[object]], numeric: list[bool], title: str | None) -> None:
    """A line a row, unwrapped. One long cell does not widen its whole column."""
    cells = [[_harmless(value).replace("\n", " / ") for value in row] for row in rows]
    widths = [min(max(map(cell_len, column)), _MOST_PADDING) for column in zip(*cells, strict=True)]
    if title:
        print(_harmless(title))
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True))
        print("", (" " * _GAP).join(padded).rstrip())


def _blocks(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Text:
    width = max(map(len, columns))
    lines = []
    for row in rows:
        for name, value in zip(columns, row, strict=True):
            text = _harmless(value).replace("\n", "\n" + " " * (width + 2))
            lines.append(f"{name:{width}}  {text}".rstrip())
        lines.append("")
    return plain("\n".join(lines[:-1]))
