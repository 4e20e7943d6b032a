"""Auditing a release: a random sample of its rows, the defects that readers mark in them, and the rates for its card.

Marks are kept by the release's hash, outside its folder. They hold ids and names, and none of the text.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from xxhash import xxh3_64_intdigest

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.files import write_atomically
from corpusmill.warehouse.release.card import render
from corpusmill.warehouse.release.folders import CARD
from corpusmill.warehouse.release.ledger import Record, find_folder
from corpusmill.warehouse.release.manifest import MEND, Manifest, read_manifest
from corpusmill.warehouse.release.removed import count_removed

DEFECTS = {
    "furniture": "Text that is not the story, such as a caption, a teaser or a footer",
    "broken_letters": "Wrong or split letters, or sentences glued together",
    "incomplete": "Part of the story is missing",
    "not_article": "Not a story at all",
    "wrong_language": "In another language",
    "wrong_metadata": "A wrong title, date, author or class",
    "personal_data": "Contact details or personal numbers that are not masked",
}
USUAL_SIZE = 200
LARGEST_SIZE = 5000
_LONGEST_NAME = 80
_Z = 1.959964  # For 95%.
_SECTION = re.compile(rb"^<!-- audit -->\r?\n.*?^<!-- /audit -->(?:\r?\n|\Z)(?:\r?\n)?", re.DOTALL | re.MULTILINE)
_NEXT_SECTION = re.compile(rb"^## Rights\r?$", re.MULTILINE)

Marks = dict[str, dict[str, list[str]]]  # By marker and row. An empty list means that the row was read and is clean.


@dataclass(frozen=True)
class Rate:
    """`low` and `high` bound the share's 95% Wilson interval."""

    count: int
    share: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> "Rate":
        centre, scale = count + _Z**2 / 2, total + _Z**2
        spread = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
        low, high = (centre - spread) / scale if count else 0.0, (centre + spread) / scale if count < total else 1.0
        return cls(count, count / total, low, high)


@dataclass(frozen=True)
class Summary:
    """A row counts once, and has a defect if any of its markers saw it."""

    rows: int
    skipped: int  # Rows without a mark that were dealt before the last one that has one.
    markers: dict[str, int]  # How many rows each has marked.
    any_defect: Rate
    defects: dict[str, Rate]


@dataclass(frozen=True)
class Audit:
    home: Home
    folder: Path
    manifest: Manifest
    record: Record | None = None

    @classmethod
    def open(cls, home: Home, release: str | Path) -> "Audit":
        """`release` is NAME, NAME@v3 or a folder."""
        folder, record = find_folder(home, release)
        manifest = read_manifest(folder)
        if manifest.links_only:
            raise CorpusmillError(f"{manifest.label} has links only, so there is no text to audit. Restore it first.")
        return cls(home, folder, manifest, record)

    @property
    def seed(self) -> int:
        """It comes from the release's hash, so all readers get the same rows and nobody can choose better ones."""
        return xxh3_64_intdigest(self.manifest.hash.encode()) % 2**32

    @property
    def is_begun(self) -> bool:
        return self._file.exists()

    def sample(self, size: int = USUAL_SIZE) -> list[str]:
        """The rows' ids, in the order in which they are dealt. A larger sample begins with the smaller one."""
        if not 1 <= size <= LARGEST_SIZE:
            raise CorpusmillError(f"`size=` must be from 1 to {LARGEST_SIZE:,}, not {size}.")
        return list(self._dealt)[:size]

    def row(self, row_id: str) -> dict[str, Any]:
        """A row of the sample as it was released, with its classes by name."""
        self._require_dealt(row_id)
        if count_removed(self.home, self.folder, self.record):
            raise CorpusmillError(f"{self.manifest.label} holds removed text. Make a new release, and audit that.")
        path, group, offset = self._dealt[row_id]
        try:
            with pq.ParquetFile(self.folder / path) as shard:
                [row] = shard.read_row_group(group).slice(offset, 1).to_pylist()
        except (pa.ArrowInvalid, OSError) as error:
            raise _damaged(self.folder / path) from error
        classes = self.manifest.classes
        return row | {name: list(classes[name])[row[name]] for name in classes if row[name] is not None}

    def marks(self, marker: str) -> dict[str, list[str]]:
        """One marker's defects, by row."""
        return self._load().get(_checked_name(marker), {})

    def mark(self, row_id: str, marker: str, defects: Iterable[str] | None) -> None:
        """Replace this marker's mark on a row. No defects means that it is clean, and None takes the mark back."""
        marker, found = _checked_name(marker), set(defects or ())
        self._require_dealt(row_id)
        if unknown := sorted(found - DEFECTS.keys()):
            raise CorpusmillError(f"{unknown[0]!r} is not a kind of defect. Choose from {', '.join(DEFECTS)}.")
        with FileLock(self.home.state / "audit.lock"):
            marks = self._load()
            own = marks.setdefault(marker, {})
            own[row_id] = [name for name in DEFECTS if name in found]
            if defects is None:
                del own[row_id]
            write_atomically(self._file, msgspec.json.encode({name: rows for name, rows in marks.items() if rows}))
            with suppress(OSError, WriteError):  # The folder may be read-only. `publish` adds the rates in any case.
                write_atomically(self.folder / CARD, self.card())

    def summary(self) -> Summary | None:
        """None until a row has been marked."""
        marks = self._load()
        rows: dict[str, set[str]] = {}
        for own in marks.values():
            for row_id, defects in own.items():
                rows.setdefault(row_id, set()).update(defects)
        if not rows:
            return None
        dealt = max((number for number, row_id in enumerate(self._dealt, 1) if row_id in rows), default=len(rows))
        counts = Counter(name for defects in rows.values() for name in defects)
        return Summary(
            rows=len(rows),
            skipped=dealt - len(rows),
            markers={marker: len(own) for marker, own in sorted(marks.items())},
            any_defect=Rate.of(sum(map(bool, rows.values())), len(rows)),
            defects={name: Rate.of(counts[name], len(rows)) for name in DEFECTS},
        )

    def card(self) -> bytes:
        """The folder's card, with the maker's own edits and with today's rates."""
        card = (self.folder / CARD).read_bytes()
        if not self.is_begun:  # A downloaded release keeps the audit that its maker published.
            return card
        summary = self.summary()
        section = render("audit.md.jinja", audit=self, summary=summary, meanings=DEFECTS).encode() if summary else b""
        if old := _SECTION.search(card):
            return card[: old.start()] + section + card[old.end() :]
        if following := _NEXT_SECTION.search(card):
            return card[: following.start()] + section + card[following.start() :]
        return card + b"\n\n" * bool(section) + section

    @property
    def _file(self) -> Path:
        name = self.manifest.hash
        if not re.fullmatch("[0-9a-f]{64}", name):
            raise CorpusmillError(f"The manifest in {self.folder} has been edited. {MEND}")
        return self.home.archive / "audits" / f"{name}.json"

    @property
    def _dealt(self) -> dict[str, tuple[str, int, int]]:
        return _deal(self.folder, tuple(path for path in self.manifest.files if path.startswith("data/")), self.seed)

    def _require_dealt(self, row_id: str) -> None:
        if row_id not in self._dealt:
            raise CorpusmillError(f"The row {row_id!r} is not in the sample of {self.manifest.label}.")

    def _load(self) -> Marks:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Marks)
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError as error:
            raise CorpusmillError(
                f"{self._file} is damaged. Restore it from a backup, or delete it to start the audit again."
            ) from error


@lru_cache(8)
def _deal(folder: Path, shards: tuple[str, ...], seed: int) -> dict[str, tuple[str, int, int]]:
    """The largest sample, in order: each id with its shard, its row group and its place there."""
    rows: list[tuple[int, str, str, int, int]] = []
    bound = 2**64 - 1  # No row with a higher rank can be dealt.
    for path in shards:
        try:
            with pq.ParquetFile(folder / path) as shard:
                for group in range(shard.num_row_groups):
                    ids = shard.read_row_group(group, ["id"])["id"].cast(pa.binary()).to_numpy()
                    ranks = np.fromiter(map(xxh3_64_intdigest, ids, repeat(seed)), np.uint64, len(ids))
                    places = np.flatnonzero(ranks <= bound).tolist()
                    rows += [(int(ranks[n]), ids[n].decode(), path, group, n) for n in places]
                    if len(rows) >= 2 * LARGEST_SIZE:
                        rows = sorted(rows)[:LARGEST_SIZE]
                        bound = rows[-1][0]
        except (pa.ArrowInvalid, OSError) as error:
            raise _damaged(folder / path) from error
    return {row_id: (path, group, offset) for _, row_id, path, group, offset in sorted(rows)[:LARGEST_SIZE]}


def _damaged(shard: Path) -> CorpusmillError:
    return CorpusmillError(f"{shard} is missing or damaged. {MEND}")


def _checked_name(marker: str) -> str:
    name = " ".join(marker.split())
    if not name or len(name) > _LONGEST_NAME or not re.sub("[\u200c\u200d]", "", name).isprintable():
        raise CorpusmillError(f"Give your name, in 1 to {_LONGEST_NAME} printable characters. It appears on the card.")
    return name
