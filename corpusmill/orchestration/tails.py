"""Rows that were appended to a CSV file after it had been moved aside. They arrive as a new file with no header."""

import csv
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corpusmill.tabular.grid import is_data
from corpusmill.tabular.source import MAX_ROW_CHARACTERS

_SCRATCH = ".with-header"  # Hidden, so it is no delivery.


@contextmanager
def with_header(file: Path, earlier: Iterable[Path]) -> Iterator[Path]:
    """The file, or a copy that starts with the header that it lacks. `earlier` had its name, the latest first."""
    if not (header := _missing_header(file, earlier)):
        yield file
        return
    copy = file.parent / _SCRATCH / file.name
    shutil.rmtree(copy.parent, ignore_errors=True)
    copy.parent.mkdir()
    try:
        (copy.parent / "images").symlink_to("../images")
        with copy.open("wb") as target, file.open("rb") as rows:
            target.write(header)
            shutil.copyfileobj(rows, target)
        yield copy
    finally:
        shutil.rmtree(copy.parent)


def _missing_header(file: Path, earlier: Iterable[Path]) -> bytes | None:
    if file.suffix.lower() not in (".csv", ".tsv") or not file.is_file():
        return None
    for other in filter(Path.is_file, earlier):
        with other.open("rb") as stream:
            header = stream.readline(MAX_ROW_CHARACTERS)
        separator = max(",;\t|", key=header.decode("latin-1").count)
        if not is_data(names := _first_row(other, separator)):
            row = _first_row(file, separator)
            return header if len(row) == len(names) and is_data(row) else None
    return None


def _first_row(file: Path, separator: str) -> list[str]:
    csv.field_size_limit(MAX_ROW_CHARACTERS + 1)
    with suppress(csv.Error), file.open(encoding="utf-8", errors="replace", newline="") as lines:
        return next(filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True)), [])
    return []
