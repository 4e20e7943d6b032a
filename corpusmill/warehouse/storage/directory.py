"""Which segments hold a key, so that a lookup opens few of the index's parts, however many there are.

Each file covers 8, 64, 512... segments, and is a sorted array of keys with a segment's number in their low bits.
"""

import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpusmill.files import replacing
from corpusmill.transforms.sketches import Keys

PATTERN = "keys-*"
_FAN = 8
_NUMBER_BITS = np.uint64((1 << 20) - 1)
_KEYS_AT_ONCE = 4 << 20


class Directory:
    """Of `count` segments from `first`, counted from 0. The file starts with its length and each segment's stamp."""

    def __init__(self, folder: Path, first: int, count: int) -> None:
        self.path, self.first, self.count = folder / f"keys-{first}-{count}", first, count
        self._mapping: mmap.mmap | None = None

    def changed(self, stamps: Sequence[int]) -> list[int]:
        """The segments that are not as they were when the file was made, and must be searched themselves."""
        own = np.array(stamps[self.first : self.first + self.count], np.uint64)
        is_changed = self._stamps != own if self._open() else np.ones(self.count, bool)
        return (self.first + np.flatnonzero(is_changed)).tolist()

    def update(self, stamps: Sequence[int], keys_of: Callable[[int], Keys]) -> None:
        """Make the file if it is missing, or has fallen too far behind. The caller holds the table's lock."""
        for _ in range(2):  # Another writer may have made a newer file than the one that is open.
            if len(self.changed(stamps)) <= max(2, self.count // _FAN):
                return
            self._mapping = None
        size = self.count // _FAN
        firsts = range(self.first, self.first + self.count, size)
        children = [Directory(self.path.parent, first, size) for first in firsts] if size > 1 else []
        for child in children:
            child.update(stamps, keys_of)
        if children:
            arrays, known = [child._keys for child in children], [child._stamps for child in children]
        else:
            arrays = [keys_of(number) & ~_NUMBER_BITS | np.uint64(number) for number in firsts]
            known = [np.array(stamps[self.first : self.first + self.count], np.uint64)]
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            for array in (np.array([sum(map(len, arrays))], np.uint64), *known):
                file.write(array.data)
            for array in _merged(arrays):
                file.write(array.data)
        self._open()
        for child in children:
            child.path.unlink()

    def find(self, keys: Keys) -> Iterator[tuple[int, Keys]]:
        """Each segment that may hold some of the sorted keys, and which."""
        if not (self._open() and len(self._keys)):
            return
        starts = self._keys.searchsorted(keys & ~_NUMBER_BITS)
        is_held = (self._keys.take(starts, mode="clip") ^ keys) <= _NUMBER_BITS
        keys, starts = keys[is_held], starts[is_held]
        counts = self._keys.searchsorted(keys | _NUMBER_BITS, "right") - starts
        places = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        numbers, keys = self._keys[places] & _NUMBER_BITS, np.repeat(keys, counts)
        for number in np.unique(numbers).tolist():
            yield number, keys[numbers == number]

    def _open(self) -> bool:
        if self._mapping is None:
            with suppress(OSError, ValueError), self.path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                numbers = np.frombuffer(mapping, np.uint64)
                if len(numbers) == 1 + self.count + numbers[0]:
                    self._mapping = mapping
                    self._stamps, self._keys = numbers[1 : 1 + self.count], numbers[1 + self.count :]
        return self._mapping is not None


def spans(segments: int) -> Iterator[tuple[int, int]]:
    """The first and the count of each directory for so many segments. Up to seven are left over."""
    first = 0
    while segments - first >= _FAN:
        count = _FAN
        while count * _FAN <= segments - first:
            count *= _FAN
        yield first, count
        first += count


def _merged(arrays: list[NDArray[np.uint64]]) -> Iterator[NDArray[np.uint64]]:
    """Keys are hashes, so equal ranges hold about as many."""
    ranges = sum(map(len, arrays)) // _KEYS_AT_ONCE + 1
    bounds = np.array([(2**64 * step // ranges) & ~int(_NUMBER_BITS) for step in range(ranges)], np.uint64)
    cuts = [[*array.searchsorted(bounds).tolist(), len(array)] for array in arrays]
    for step in range(ranges):
        pieces = [array[own[step] : own[step + 1]] for array, own in zip(arrays, cuts, strict=True)]
        yield np.sort(np.concatenate(pieces))
