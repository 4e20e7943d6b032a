"""A data set's own splits."""

import re
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.records import Split
from corpusmill.tabular import snake_case

_SPLITS: dict[str, Split] = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "development": "validation", "eval": "validation",
    "test": "test", "testing": "test",
}  # fmt: skip


def split_in_name(name: str) -> Split | None:
    found = {_SPLITS[word] for word in re.split(r"[_\d]+", snake_case(name)) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def split_of_file(path: Path) -> Split | None:
    return split_in_name(path.name) or _SPLITS.get(path.absolute().parent.name.lower())


def split_of_row(value: str | None, fallback: Split | None, place: str) -> Split:
    """The row's own value, or else the split that its sheet, key or file is named for."""
    if split := _SPLITS.get(value.lower().rstrip(".")) if value else fallback:
        return split
    if value:
        raise CorpusmillError(f"{place}: the split {value[:40]!r} is none of train, validation (or dev) and test.")
    raise CorpusmillError(
        f"{place}: --keep-splits finds no split for this row. Name the file like train.csv, dev.csv or test.csv, "
        "or give it a `split` column (--map split=COLUMN)."
    )
