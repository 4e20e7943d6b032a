"""The index of ids, addresses and sketches. It is derived from the table, a memory-mapped part for each segment.

A part's pages are handed back after each use. They stay in the system's file cache, but the process does not grow.
"""

import mmap
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.files import replacing, write_atomically
from corpusmill.transforms.sketches import Keys, Words
from corpusmill.warehouse.storage.directory import Directory, spans
from corpusmill.warehouse.storage.fingerprints import COLUMNS, RECORD, Fingerprint, Fingerprints, state_keys
from corpusmill.warehouse.storage.segments import Segments, opened

# A template or an address that thousands of texts share must not make each new one be compared with them all.
EARLIEST, LATEST = 4, -8
INDEX_FOLDER = ".index"
_VERSION = "version-3"  # A file. An index without it has other keys, and is made again.
_OPEN_PARTS = 48  # Each mapping holds a file open.
_FEW_KEYS = 100  # Too few for the pages that they touch to be worth handing back.


Item = TypeVar("Item")


class Place(NamedTuple):
    segment: str
    row: int


@dataclass(frozen=True)
class _Part:
    records: NDArray[np.uint8]  # The bytes of an array of RECORD.
    words: Words
    capitals: NDArray[np.uint8]  # A bit for each word.
    word_ends: NDArray[np.int64]
    keys: Keys  # Sorted, and within one key by row.
    key_rows: NDArray[np.int32]

    @classmethod
    def of(cls, prints: Fingerprints, rows: pa.Table) -> "_Part":
        sketches = prints.sketches
        arrays = prints.records.view(np.uint8), sketches.words, np.packbits(sketches.capitals), sketches.offsets[1:]
        return cls(*arrays, np.empty(0, np.uint64), np.empty(0, np.int32))._with_keys(*prints.keys(rows))

    def save(self, path: Path) -> None:
        """As an Arrow file of one row, each array a list in it."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        row = pa.table({name: pa.LargeListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()})
        with replacing(path) as scratch, pa.ipc.new_file(str(scratch), row.schema) as writer:
            writer.write_table(row)

    def followed_by(self, later: "_Part") -> "_Part":
        capitals = [np.unpackbits(part.capitals, count=len(part.words)) for part in (self, later)]
        joined = replace(
            self,
            records=np.concatenate([self.records, later.records]),
            words=np.concatenate([self.words, later.words]),
            capitals=np.packbits(np.concatenate(capitals)),
            word_ends=np.concatenate([self.word_ends, later.word_ends + len(self.words)]),
        )
        return joined._with_keys(later.keys, later.key_rows + len(self.word_ends))

    def revised(self, changed: Mapping[int, Fingerprint]) -> "_Part":
        records, rows = self.records.view(RECORD).copy(), np.array(sorted(changed))
        records[rows] = [changed[row].record() for row in rows.tolist()]
        return replace(self, records=records.view(np.uint8))._with_keys(*state_keys(records[rows], rows))

    def _with_keys(self, keys: Keys, rows: NDArray[np.integer]) -> "_Part":
        keys = np.concatenate([self.keys, keys])
        order = np.argsort(keys, kind="stable")
        return replace(self, keys=keys[order], key_rows=np.concatenate([self.key_rows, rows.astype(np.int32)])[order])

    def rows_of(self, keys: Keys) -> Iterator[tuple[int, NDArray[np.int32]]]:
        starts, stops = self.keys.searchsorted(keys).tolist(), self.keys.searchsorted(keys, "right").tolist()
        spans = zip(keys.tolist(), starts, stops, strict=True)
        return ((key, self.key_rows[start:stop]) for key, start, stop in spans)

    def fingerprint(self, row: int) -> Fingerprint:
        start, stop = int(self.word_ends[row - 1]) if row else 0, int(self.word_ends[row])
        capitals = np.unpackbits(self.capitals[start // 8 : stop // 8 + 1])[start % 8 :][: stop - start]
        return Fingerprint.of(self.records.view(RECORD)[row], self.words[start:stop].copy(), capitals.view(bool))


class _MappedPart:
    def __init__(self, segment: Path, stamp: int) -> None:
        self.stamp = stamp  # As it was under the lock. Without that, a segment may be newer than its part.
        with part_path(segment).open("rb") as file:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays = pa.ipc.open_file(pa.py_buffer(self._mapping)).get_batch(0)
        self.part = _Part(*(arrays[field.name].values.to_numpy() for field in fields(_Part)))

    def release(self) -> None:
        self._mapping.madvise(mmap.MADV_DONTNEED)


class Index:
    def __init__(self, segments: Segments) -> None:
        self._segments, self._folder = segments, segments.folder / INDEX_FOLDER
        self._stamps: list[int] = []  # Of the segments, in order.
        self._open: dict[int, _MappedPart] = {}  # The least recently used first.
        self._directories: dict[tuple[int, int], Directory] = {}
        self._unlisted: list[int] = []  # The segments that no directory speaks for.

    def refresh(self) -> None:
        """Catch up with the table, under its lock. Only a part that is missing or behind is made from the texts."""
        names = self._segments.names()
        stamps = self._stamps_of(names)
        stored = set(os.listdir(self._folder)) if self._folder.exists() else set()  # noqa: PTH208
        if _VERSION not in stored:
            shutil.rmtree(self._folder, ignore_errors=True)
            stored, self._open, self._directories = set(), {}, {}
            write_atomically(self._folder / _VERSION, b"")
        is_new = self._stamps[-1:] != stamps[-1:] or len(self._stamps) != len(stamps)
        self._stamps = stamps
        self._open = {n: part for n, part in self._open.items() if n < len(stamps) and part.stamp == stamps[n]}
        for number, name in enumerate(names):
            if name.replace(".parquet", ".arrow") not in stored:
                self._derive(number)
        if is_new:  # A writer may have been killed between its commit and this part.
            with opened(self._path(len(names) - 1)) as last:
                if last.metadata.num_rows != len(self._part(len(names) - 1).part.word_ends):
                    self._derive(len(names) - 1)
        self._update_directories()

    def as_it_is(self) -> "Index":
        """For a reader without the lock, who writes nothing, and may see the table a little behind."""
        self._stamps = self._stamps_of(self._segments.names())
        self._update_directories(may_write=False)
        return self

    def _stamps_of(self, names: list[str]) -> list[int]:
        folder = os.fspath(self._segments.folder)
        return [_stamp(os.stat(f"{folder}/{name}")) for name in names]  # noqa: PTH116 - There can be thousands.

    def load(self, segment: Path) -> None:
        """Take in a segment that was added or replaced, with its part or without."""
        number = int(segment.stem) - 1
        self._stamps[number : number + 1] = [_stamp(segment.stat())]
        self._open.pop(number, None)
        if not part_path(segment).exists():
            self._derive(number)
        if number not in self._unlisted:
            self._unlisted.append(number)

    def add(
        self, segment: Path, rows: pa.Table, prints: Fingerprints, revised: Mapping[Path, Mapping[int, Fingerprint]]
    ) -> None:
        """Follow a commit, which added rows to `segment` and may have changed some in others."""
        self._stamps[-1] = _stamp(self.last_segment.stat())  # A full one is compacted.
        for path in dict.fromkeys([*revised, segment]):
            number, new = int(path.stem) - 1, _Part.of(prints, rows) if path == segment else None
            if mapped := self._open.get(number):
                part = mapped.part.revised(revised[path]) if path in revised else mapped.part
                (part.followed_by(new) if new else part).save(part_path(path))
            elif new and number == len(self._stamps):
                new.save(part_path(path))
            else:
                part_path(path).unlink(missing_ok=True)
            self.load(path)
        self._update_directories()

    @property
    def last_segment(self) -> Path:
        return self._path(len(self._stamps) - 1)

    def prepare_to_add(self) -> None:
        """To be called before a commit, so that `add` extends the last part and need not make it from the texts."""
        self._part(len(self._stamps) - 1)

    def _update_directories(self, may_write: bool = True) -> None:
        wanted = list(spans(len(self._stamps) - 1))  # The last segment still grows.
        self._directories = {span: self._directories.get(span) or Directory(self._folder, *span) for span in wanted}
        for directory in self._directories.values() if may_write else ():
            directory.update(self._stamps, lambda number: self._part(number).part.keys)
        changed = [number for directory in self._directories.values() for number in directory.changed(self._stamps)]
        self._unlisted = [*changed, *range(sum(count for _, count in wanted), len(self._stamps))]

    def _part(self, number: int) -> _MappedPart:
        if not (mapped := self._open.pop(number, None)):
            try:
                mapped = _MappedPart(self._path(number), self._stamps[number])
            except (ValueError, KeyError):  # Damaged.
                self._derive(number)
                mapped = _MappedPart(self._path(number), self._stamps[number])
        self._open[number] = mapped
        if len(self._open) > _OPEN_PARTS:
            del self._open[next(iter(self._open))]
        return mapped

    def _derive(self, number: int) -> None:
        with opened(segment := self._path(number)) as parquet:
            rows = parquet.read([name for name in COLUMNS if name in parquet.schema_arrow.names])
        _Part.of(Fingerprints.of(rows), rows).save(part_path(segment))
        self._open.pop(number, None)

    def _path(self, number: int) -> Path:
        return self._segments.path(number + 1)

    def contains(self, keys: list[int]) -> list[bool]:
        found: set[int] = set()
        for _, _, hits in self._search(np.array(keys, np.uint64)):
            found.update(hits.tolist())
        return [key in found for key in keys]

    def holders(self, keys: Keys, most: int, seen: dict[Place, Fingerprint]) -> dict[int, list[Fingerprint]]:
        """For each key that is held, its first `most` holders or, if that is negative, its last ones.

        `seen` has the rows that were given before, so that each row is one object.
        """

        def fingerprint(name: str, part: _Part, row: int) -> Fingerprint:
            if not (found := seen.get(place := Place(name, row))):
                found = seen[place] = part.fingerprint(row)
            return found

        return self._collect(keys, most, fingerprint)

    def records(self, keys: Keys, most: int) -> dict[int, list[np.void]]:
        """Like `holders`, without their words."""
        return self._collect(keys, most, lambda _, part, row: part.records.view(RECORD)[row].copy())

    def _collect(self, keys: Keys, most: int, read: Callable[[str, _Part, int], Item]) -> dict[int, list[Item]]:
        found: dict[int, list[Item]] = defaultdict(list)
        step = -1 if most < 0 else 1
        for name, part, hits in self._search(keys, backward=most < 0):
            for key, rows in part.rows_of(hits):
                found[key] += [read(name, part, row) for row in rows[::step][: abs(most) - len(found[key])].tolist()]
        return {key: holders[::step] for key, holders in found.items()}

    def rows_holding(self, keys: Keys) -> dict[Path, NDArray[np.int32]]:
        """By segment, in the table's order."""
        return {
            self._segments.folder / name: np.unique(np.concatenate([rows for _, rows in part.rows_of(hits)]))
            for name, part, hits in self._search(keys)
        }

    def newest_holding(self, keys: Keys) -> Iterator[Path]:
        """The segments that hold any of the keys, from the last one back. Each is looked at only when it is wanted."""
        return (self._segments.folder / name for name, _, _ in self._search(keys, backward=True))

    def _search(self, keys: Keys, backward: bool = False) -> Iterator[tuple[str, _Part, Keys]]:
        """Each part that holds any of the keys, and which."""
        if not len(keys):
            return
        keys = np.sort(keys)
        likely = {number: own for directory in self._directories.values() for number, own in directory.find(keys)}
        for number, wanted in sorted((likely | dict.fromkeys(self._unlisted, keys)).items(), reverse=backward):
            try:
                mapped = self._part(number)
            except FileNotFoundError:  # Only without the lock, while a writer replaces it. A crawl then fetches twice.
                continue
            if len(held := mapped.part.keys):
                hits = wanted[held.take(held.searchsorted(wanted), mode="clip") == wanted]
                if len(hits):
                    yield self._path(number).name, mapped.part, np.unique(hits)
                if len(keys) > _FEW_KEYS:
                    mapped.release()


def part_path(segment: Path) -> Path:
    return segment.parent / INDEX_FOLDER / f"{segment.stem}.arrow"


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns)) % 2**64
