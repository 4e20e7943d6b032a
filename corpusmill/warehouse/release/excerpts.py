"""Finding the rows that lie mostly inside a row of another split, by a sample of each text's n-grams."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpusmill.warehouse.release.ngrams import Hashes, Letters, Positions

_SIZE, _WINDOW = 32, 32  # Letters. Texts that share 63, or about 13 words, share a sampled n-gram.
# Shares of a row's sample. A sample can underrate what two texts share, so the bar is lower for a held-out row.
_INSIDE, _HELD_OUT_INSIDE = 0.55, 0.4
_NEAR_COPY = 0.8
_COMMON = 32  # Rows. An n-gram that more of them have is a stock phrase, and says nothing of any two.
_PART_BITS = 5
_HELD = 1 << 21  # Numbers in memory before they go to disk.


class _Parts:
    """More numbers than fit in memory, in files chosen by their high bits."""

    def __init__(self, stem: Path) -> None:
        self._files = [Path(f"{stem}-{part}") for part in range(1 << _PART_BITS)]
        self._held: list[Hashes] = []
        self._count = 0

    def add(self, numbers: Hashes) -> None:
        self._held.append(numbers)
        self._count += len(numbers)
        if self._count >= _HELD:
            self._spill()

    def drain(self) -> Iterator[Hashes]:
        """All of them in order, a part at a time."""
        self._spill()
        for file in self._files:
            numbers = np.fromfile(file, np.uint64)
            file.unlink()
            numbers.sort()
            yield numbers

    def _spill(self) -> None:
        numbers = np.concatenate([np.empty(0, np.uint64), *self._held])
        numbers.sort()
        bounds = np.searchsorted(numbers, np.arange(len(self._files), dtype=np.uint64) << np.uint64(64 - _PART_BITS))
        for file, (start, stop) in zip(self._files, pairwise([*bounds, len(numbers)]), strict=True):
            with file.open("ab") as stream:
                stream.write(numbers[start:stop].data)
        self._held, self._count = [], 0


class Excerpts:
    """Rows go by number. Each sampled n-gram is a hash with its row in the low bits."""

    def __init__(self, ranks: NDArray[np.int8], scratch: Path) -> None:
        """`ranks` has a number for each row's split, 0 for train. Of two near-copies, the lower one stays."""
        self._ranks = ranks
        self._bits = np.uint64(len(ranks).bit_length())
        self._mask = np.uint64((1 << int(self._bits)) - 1)
        self._ngrams, self._sharing = _Parts(scratch / "ngrams"), _Parts(scratch / "pairs")

    def add(self, rows: Positions, bodies: Letters) -> None:
        positions = bodies.winnowed(_SIZE, _WINDOW)
        owners = rows.astype(np.uint64).repeat(np.diff(np.searchsorted(positions, bodies.ends), prepend=0))
        self._ngrams.add(bodies.hashes(positions, _SIZE) & ~self._mask | owners)

    def crossing(self, is_left_out: NDArray[np.bool_]) -> dict[int, int]:
        """Each row to leave out, with the row that holds its text and stays. It is the shorter of the two."""
        sizes = np.zeros(len(self._ranks), np.int64)
        for hashes, rows in map(self._rare, self._ngrams.drain()):
            sizes += np.bincount(rows, minlength=len(sizes))
            for pairs in self._pairs(hashes, rows):
                self._sharing.add(pairs)
        close = [self._close(pairs, sizes) for pairs in self._sharing.drain()]
        first, second, shared = map(np.concatenate, zip(*close, strict=True))
        are_copies = (shared >= _NEAR_COPY * np.maximum(sizes[first], sizes[second])) | (sizes[first] == sizes[second])
        first_stays = np.where(are_copies, self._ranks[first] < self._ranks[second], sizes[first] > sizes[second])
        stories, excerpts = np.where(first_stays, first, second), np.where(first_stays, second, first)
        # The longest stories first, so that no row goes because of one that is going itself.
        order = np.lexsort((second, first, self._ranks[stories], -sizes[stories]))
        inside: dict[int, int] = {}
        for excerpt, story in zip(excerpts[order].tolist(), stories[order].tolist(), strict=True):
            if not (story in inside or is_left_out[story] or is_left_out[excerpt]):
                inside.setdefault(excerpt, story)
        return inside

    def _close(self, pairs: Hashes, sizes: NDArray[np.int64]) -> tuple[Positions, Positions, Positions]:
        """The two rows of each pair that shares enough n-grams, and how many it shares."""
        starts = np.flatnonzero(_is_first(pairs))
        pairs, shared = pairs[starts], np.diff(starts, append=len(pairs))
        first, second = ((pairs >> shift & self._mask).astype(np.intp) for shift in (self._bits, np.uint64(0)))
        smaller = np.minimum(sizes[first], sizes[second])
        is_held_out = (self._ranks[first] > 0) & (sizes[first] == smaller)
        is_held_out |= (self._ranks[second] > 0) & (sizes[second] == smaller)
        close = (shared >= np.where(is_held_out, _HELD_OUT_INSIDE, _INSIDE) * smaller) & ((shared > 1) | (smaller == 1))
        return first[close], second[close], shared[close]

    def _rare(self, entries: Hashes) -> tuple[Hashes, Positions]:
        """Once for each row, and without the stock phrases."""
        entries = entries[_is_first(entries)]
        hashes = entries >> self._bits
        counts = np.diff(np.flatnonzero(_is_first(hashes)), append=len(hashes))
        is_rare = (counts <= _COMMON).repeat(counts)
        return hashes[is_rare], (entries[is_rare] & self._mask).astype(np.intp)

    def _pairs(self, hashes: Hashes, rows: Positions) -> Iterator[Hashes]:
        """Two rows of different splits as one number, for each n-gram that they share."""
        places = np.flatnonzero(hashes[1:] == hashes[:-1])
        for distance in range(1, _COMMON):
            places = places[places + distance < len(hashes)]
            places = places[hashes[places] == hashes[places + distance]]
            if not len(places):
                return
            first, second = rows[places], rows[places + distance]
            pairs = (first << int(self._bits) | second)[self._ranks[first] != self._ranks[second]].astype(np.uint64)
            yield pairs | pairs << np.uint64(64 - _PART_BITS)  # Its low bits choose its part, so the parts are even.


def _is_first(ordered: Hashes) -> NDArray[np.bool_]:
    return np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
