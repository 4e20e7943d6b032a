"""CSV for people to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import IO

_FORMULA = re.compile(r"['\s]*+[=+\-@＝＋－＠]")


def write_csv(
    rows: Iterable[Mapping[str, object] | Sequence[object]],
    columns: Sequence[str],
    stream: IO[str],
    *,
    bom: bool = True,
) -> None:
    """Write rows, given by column name or in column order, to a UTF-8 stream opened with `newline=""`.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` takes off again.
    Without the byte-order mark, Excel garbles every accented letter.
    """
    if bom:
        stream.write("\ufeff")
    # All text is quoted, so that it stays in one cell where the spreadsheet also splits at semicolons.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_guarded, columns))
    for row in rows:
        writer.writerow(map(_guarded, [row.get(name) for name in columns] if isinstance(row, Mapping) else row))


def _guarded(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, Number):
        return value
    text = str(value).replace("\0", "")
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: object) -> object:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell
