"""The index of ids, addresses and sketches. It is derived from the table, a memory-mapped part for each segment.

A part's pages are handed back after each use. They stay in the system's file cache, but the process does not grow.
"""

import mmap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.files import allow_many_open_files, replacing
from corpusmill.transforms.sketches import Keys, Words
from corpusmill.warehouse.storage.fingerprints import COLUMNS, RECORD, Fingerprint, Fingerprints, state_keys
from corpusmill.warehouse.storage.segments import Segments, opened

# A template or an address that thousands of texts share must not make each new one be compared with them all.
EARLIEST, LATEST = 4, -8
INDEX_FOLDER = ".index"
_PROBES_A_VISIT = 1000  # What it costs to map a part's pages in and hand them back.
_SIEVE_BYTES = 64 << 20  # Full at 2.5 million documents, after which it lets more through.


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
    def of(cls, prints: Fingerprints) -> "_Part":
        sketches = prints.sketches
        arrays = prints.records.view(np.uint8), sketches.words, np.packbits(sketches.capitals), sketches.offsets[1:]
        return cls(*arrays, np.empty(0, np.uint64), np.empty(0, np.int32))._with_keys(*prints.keys())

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
        spans = zip(keys.tolist(), self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right"), strict=True)
        return ((key, self.key_rows[start:stop]) for key, start, stop in spans)

    def fingerprint(self, row: int) -> Fingerprint:
        start, stop = int(self.word_ends[row - 1]) if row else 0, int(self.word_ends[row])
        capitals = np.unpackbits(self.capitals[start // 8 : stop // 8 + 1])[start % 8 :][: stop - start]
        return Fingerprint.of(self.records.view(RECORD)[row], self.words[start:stop].copy(), capitals.view(bool))


class _MappedPart:
    def __init__(self, segment: Path) -> None:
        self.stamp = _stamp(segment)
        with part_path(segment).open("rb") as file:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays = pa.ipc.open_file(pa.py_buffer(self._mapping)).get_batch(0)
        self._part = _Part(*(arrays[field.name].values.to_numpy() for field in fields(_Part)))
        with self.reading() as part:
            self.row_count, self.key_count = len(part.word_ends), len(part.keys)

    @contextmanager
    def reading(self) -> Iterator[_Part]:
        yield self._part
        self._mapping.madvise(mmap.MADV_DONTNEED)


class _Sieve:
    """Two bits of one byte for each key, which spare most lookups a search of every part."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._bytes = np.zeros(size, np.uint8)

    def add(self, keys: Keys) -> None:
        np.bitwise_or.at(self._bytes, *self._places(keys))

    def passes(self, keys: Keys) -> NDArray[np.bool_]:
        places, masks = self._places(keys)
        return self._bytes[places] & masks == masks

    def _places(self, keys: Keys) -> tuple[NDArray[np.int64], NDArray[np.integer]]:
        one, high = np.uint8(1), (keys >> 56).astype(np.uint8)
        return (keys % self.size).astype(np.int64), one << (high & 7) | one << (high >> 5)


class Index:
    def __init__(self, segments: Segments) -> None:
        allow_many_open_files()  # Each mapping holds one.
        self._segments = segments
        self._parts: dict[str, _MappedPart] = {}
        self._sieve: _Sieve | None = None
        self._probes = 0

    def refresh(self) -> None:
        """Catch up with the table, under its lock. Only a part that is missing or behind is made from the texts."""
        paths = self._segments.paths()
        self._parts = {path.name: self._parts[path.name] for path in paths if path.name in self._parts}
        for path in paths:
            if path.name not in self._parts or self._parts[path.name].stamp != _stamp(path):
                self.load(path, may_be_behind=path == paths[-1])

    def load(self, segment: Path, may_be_behind: bool = False) -> None:
        self._parts[segment.name] = _stored(segment, may_be_behind) or _derived(segment)
        self._fill_sieve(self._parts[segment.name])

    def add(self, segment: Path, prints: Fingerprints, revised: Mapping[Path, Mapping[int, Fingerprint]]) -> None:
        """Follow a commit, which added rows to `segment` and may have changed some in others."""
        for path in dict.fromkeys([*revised, segment]):
            new = _Part.of(prints) if path == segment else None
            if path.name in self._parts:
                with self._parts[path.name].reading() as part:
                    part = part.revised(revised[path]) if path in revised else part
                    (part.followed_by(new) if new else part).save(part_path(path))
            elif new:
                new.save(part_path(path))
            self._parts[path.name] = _MappedPart(path)
            if path in revised:
                self._fill_sieve(self._parts[path.name])
            elif new and self._sieve:
                self._sieve.add(new.keys)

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
            if (place := Place(name, row)) not in seen:
                seen[place] = part.fingerprint(row)
            return seen[place]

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

    def rows_holding(self, key: int) -> dict[str, NDArray[np.int32]]:
        """By segment."""
        found = self._search(np.array([key], np.uint64))
        return {name: rows.copy() for name, part, hits in found for _, rows in part.rows_of(hits)}

    def _search(self, keys: Keys, backward: bool = False) -> Iterator[tuple[str, _Part, Keys]]:
        """Each part that holds any of the keys, and which."""
        keys = np.sort(self._sift(keys))
        for name, mapped in list(self._parts.items())[:: -1 if backward else 1] if len(keys) else ():
            if mapped.key_count:
                with mapped.reading() as part:
                    hits = keys[part.keys.take(part.keys.searchsorted(keys), mode="clip") == keys]
                    if len(hits):
                        yield name, part, np.unique(hits)

    def _sift(self, keys: Keys) -> Keys:
        """The sieve is built once searching has cost as much as building it, so a small job never pays for it."""
        key_count = sum(mapped.key_count for mapped in self._parts.values())
        self._probes += (len(keys) + _PROBES_A_VISIT) * len(self._parts)
        outgrown = self._sieve is None or self._sieve.size < min(key_count, _SIEVE_BYTES)
        if outgrown and self._probes > 4 * key_count:
            self._sieve = _Sieve(min(2 * key_count, _SIEVE_BYTES) | 1)
            for mapped in self._parts.values():
                self._fill_sieve(mapped)
        return keys[self._sieve.passes(keys)] if self._sieve else keys

    def _fill_sieve(self, mapped: _MappedPart) -> None:
        if self._sieve:
            with mapped.reading() as part:
                self._sieve.add(part.keys)


def _stored(segment: Path, may_be_behind: bool) -> _MappedPart | None:
    try:
        mapped = _MappedPart(segment)
    except (OSError, ValueError, KeyError):
        return None
    if may_be_behind:
        with opened(segment) as parquet:
            return mapped if parquet.metadata.num_rows == mapped.row_count else None
    return mapped


def _derived(segment: Path) -> _MappedPart:
    with opened(segment) as parquet:
        rows = parquet.read([name for name in COLUMNS if name in parquet.schema_arrow.names])
    _Part.of(Fingerprints.of(rows)).save(part_path(segment))
    return _MappedPart(segment)


def part_path(segment: Path) -> Path:
    return segment.parent / INDEX_FOLDER / f"{segment.stem}.arrow"


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
