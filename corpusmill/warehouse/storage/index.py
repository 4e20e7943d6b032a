"""The index of ids, addresses and sketches. It is derived from the table, a memory-mapped part for each segment.

A part's pages are handed back after each use. They stay in the system's file cache, but the process does not grow.
"""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.files import allow_many_open_files, replacing
from corpusmill.records import SPLITS, Split
from corpusmill.transforms.sketches import Keys, Sketches, Words, sketch, text_key
from corpusmill.warehouse.storage.segments import Segments, opened, read_segment

# A template that thousands of texts share must not make each new one be compared with them all.
HOLDERS_A_KEY = 4
INDEX_FOLDER = ".index"
_PROBES_A_VISIT = 1000  # What it costs to map a part's pages in and hand them back.
_SIEVE_BYTES = 64 << 20  # Full at 2.5 million documents, after which it lets more through.


def id_key(document_id: str) -> int:
    return int(document_id, 16)


def address_key(address: str) -> int:
    """Held by the kept document at this address."""
    return text_key(f"kept {address}")


def seen_key(address: str) -> int:
    """Held by any document that a crawl need not fetch again."""
    return text_key(f"seen {address}")


class Holder(NamedTuple):
    id: str
    split: Split | None
    words: Words


@dataclass(frozen=True)
class _Part:
    ids: Keys
    splits: NDArray[np.int8]
    words: Words
    word_counts: NDArray[np.int64]
    word_starts: NDArray[np.int64]
    keys: Keys  # Sorted, and within one key by row.
    key_rows: NDArray[np.int32]

    @classmethod
    def of(cls, rows: pa.Table, sketches: Sketches) -> "_Part":
        kept = rows["reason"].is_null().to_numpy()
        crawled = rows["source"].is_null().to_numpy()
        ids = np.array([id_key(document_id) for document_id in rows["id"].to_pylist()], np.uint64)
        address_keys: list[int] = []
        address_rows: list[int] = []
        for row, addresses in enumerate(rows["addresses"].to_pylist()):
            for make_key in (seen_key, address_key) if kept[row] else (seen_key,) if crawled[row] else ():
                address_keys += map(make_key, addresses)
                address_rows += [row] * len(addresses)
        sketches = sketches.filter(kept)
        content_keys = np.column_stack([sketches.texts, sketches.bands])
        keys = np.concatenate([ids, np.array(address_keys, np.uint64), content_keys.ravel()])
        content_rows = np.repeat(np.flatnonzero(kept), content_keys.shape[1])
        key_rows = np.concatenate([np.arange(len(ids)), address_rows, content_rows]).astype(np.int32)
        word_counts = np.zeros(len(ids), np.int64)
        word_counts[kept] = np.diff(sketches.offsets)
        splits = np.array([SPLITS.index(split) if split else -1 for split in rows["split"].to_pylist()], np.int8)
        order = np.argsort(keys, kind="stable")
        starts = np.cumsum(word_counts) - word_counts
        return cls(ids, splits, sketches.words, word_counts, starts, keys[order], key_rows[order])

    def save(self, path: Path) -> None:
        """As an Arrow file of one row, each array a list in it."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        row = pa.table({name: pa.LargeListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()})
        with replacing(path) as scratch, pa.ipc.new_file(str(scratch), row.schema) as writer:
            writer.write_table(row)

    def followed_by(self, later: "_Part") -> "_Part":
        keys = np.concatenate([self.keys, later.keys])
        order = np.argsort(keys, kind="stable")
        return _Part(
            np.concatenate([self.ids, later.ids]),
            np.concatenate([self.splits, later.splits]),
            np.concatenate([self.words, later.words]),
            np.concatenate([self.word_counts, later.word_counts]),
            np.concatenate([self.word_starts, later.word_starts + len(self.words)]),
            keys[order],
            np.concatenate([self.key_rows, later.key_rows + len(self.ids)])[order],
        )

    def holder(self, row: int) -> Holder:
        start, split = self.word_starts[row], self.splits[row]
        words = self.words[start : start + self.word_counts[row]].copy()
        return Holder(f"{self.ids[row]:016x}", SPLITS[split] if split >= 0 else None, words)


class _MappedPart:
    def __init__(self, segment: Path) -> None:
        self.stamp = _stamp(segment)
        with part_path(segment).open("rb") as file:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays = pa.ipc.open_file(pa.py_buffer(self._mapping)).get_batch(0)
        self._part = _Part(*(arrays[field.name].values.to_numpy() for field in fields(_Part)))
        with self.reading() as part:
            self.row_count, self.key_count = len(part.ids), len(part.keys)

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

    def add(self, segment: Path, rows: pa.Table, sketches: Sketches) -> None:
        part = _Part.of(rows, sketches)
        if self._sieve:
            self._sieve.add(part.keys)
        if segment.name in self._parts:
            with self._parts[segment.name].reading() as earlier:
                part = earlier.followed_by(part)
        part.save(part_path(segment))
        self._parts[segment.name] = _MappedPart(segment)

    def contains(self, keys: list[int]) -> list[bool]:
        found: set[int] = set()
        for _, hits in self._search(np.array(keys, np.uint64)):
            found.update(hits.tolist())
        return [key in found for key in keys]

    def holders(self, keys: Keys) -> dict[int, list[Holder]]:
        """For each of the keys that is held, its earliest holders."""
        found: dict[int, list[Holder]] = defaultdict(list)
        for part, hits in self._search(keys):
            holder = cache(part.holder)  # A copy shares all its keys with its original.
            spans = zip(hits.tolist(), part.keys.searchsorted(hits), part.keys.searchsorted(hits, "right"), strict=True)
            for key, start, stop in spans:
                room = HOLDERS_A_KEY - len(found[key])
                found[key] += map(holder, part.key_rows[start : min(stop, start + room)].tolist())
        return dict(found)

    def _search(self, keys: Keys) -> Iterator[tuple[_Part, Keys]]:
        """Each part that holds any of the keys, and which."""
        keys = np.sort(self._sift(keys))
        for mapped in self._parts.values() if len(keys) else ():
            if mapped.key_count:
                with mapped.reading() as part:
                    hits = keys[part.keys.take(part.keys.searchsorted(keys), mode="clip") == keys]
                    if len(hits):
                        yield part, np.unique(hits)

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
    except (OSError, ValueError):
        return None
    if may_be_behind:
        with opened(segment) as parquet:
            return mapped if parquet.metadata.num_rows == mapped.row_count else None
    return mapped


def _derived(segment: Path) -> _MappedPart:
    rows = read_segment(segment, ["id", "body", "addresses", "split", "reason", "source"])
    _Part.of(rows, sketch(rows["body"].to_pylist())).save(part_path(segment))
    return _MappedPart(segment)


def part_path(segment: Path) -> Path:
    return segment.parent / INDEX_FOLDER / f"{segment.stem}.arrow"


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
