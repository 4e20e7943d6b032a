"""The archive of one kind of document: batches numbered in order of arrival, each with what was decided of it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from corpusmill.errors import CorpusmillError
from corpusmill.files import discard_scratch, move, write_atomically
from corpusmill.records import Split
from corpusmill.warehouse.storage.batches import PAGES, ROWS

_BATCHES_A_FOLDER = 1000
_BATCH_NAME = re.compile(rf"\d{{8}}(?:{re.escape(PAGES)}|{re.escape(ROWS)})")


def batch_number(path: Path) -> int:
    return int(path.name.partition(".")[0])


@dataclass
class Decisions:
    """What must stay as it is through a rebuild, by capture."""

    splits: dict[str, Split] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)  # The article of each capture that was not its first.
    notices: set[int] = field(default_factory=set)  # Hashes of texts. The pages that proved one may be removed.


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def batches(self, after: int = 0) -> list[Path]:
        first = self._path(after + 1, "")
        folders = sorted(path for path in self.folder.glob("[0-9]" * 5) if path.name >= first.parent.name)
        return [
            folder / name
            for folder in folders
            for name in sorted(os.listdir(folder))  # noqa: PTH208 - Every commit lists thousands of names.
            if name > first.name and _BATCH_NAME.fullmatch(name)
        ]

    def add(self, batch: Path, after: int) -> int:
        """Move a batch in as the newest, and give its number."""
        number = max([after, *map(batch_number, self.batches(after))]) + 1
        move(batch, self._path(number, PAGES if batch.name.endswith(PAGES) else ROWS))
        return number

    def discard_scratch(self) -> None:
        """The caller holds the table's lock."""
        for folder in self.folder.glob("[0-9]*"):
            discard_scratch(folder)

    def decisions(self, number: int) -> Decisions:
        splits = self._read(self._path(number, ".splits.json"), dict[str, Split])
        return Decisions(splits, self._read(self._path(number, ".ids.json"), dict[str, str]))

    def remember(self, number: int, new: Decisions) -> None:
        stored = self.decisions(number)
        for name, added in (("splits", new.splits), ("ids", new.ids)):
            if added:
                write_atomically(self._path(number, f".{name}.json"), msgspec.json.encode(vars(stored)[name] | added))

    def notices(self) -> set[int]:
        return set(self._read(self.folder / "notices.json", list[int]))

    def remember_notices(self, new: set[int]) -> None:
        if new:
            write_atomically(self.folder / "notices.json", msgspec.json.encode(sorted(self.notices() | new)))

    def _read(self, path: Path, shape: Any) -> Any:
        try:
            return msgspec.json.decode(path.read_bytes(), type=shape) if path.exists() else {}
        except msgspec.DecodeError as error:
            raise CorpusmillError(
                f"{path} is damaged ({error}). Restore it from a backup, or delete it to have it made again."
            ) from error

    def _path(self, number: int, suffix: str) -> Path:
        return self.folder / f"{number // _BATCHES_A_FOLDER:05}" / f"{number:08}{suffix}"
