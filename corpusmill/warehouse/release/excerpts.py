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
_HELD = 1 << 21  # N-grams in memory while texts are added.


class Excerpts:
    """Rows go by number. Each sampled n-gram is a hash with its row in the low bits, in a file chosen by the high."""

    def __init__(self, ranks: NDArray[np.int8], scratch: Path) -> None:
        """`ranks` has a number for each row's split, 0 for train. Of two near-copies, the lower one stays."""
        self._ranks = ranks
        self._bits = np.uint64(len(ranks).bit_length())
        self._mask = np.uint64((1 << int(self._bits)) - 1)
        self._files = [scratch / f"ngrams-{part}" for part in range(1 << _PART_BITS)]
        self._held: list[Hashes] = []
        self._count = 0

    def add(self, rows: Positions, bodies: Letters) -> None:
        positions = bodies.winnowed(_SIZE, _WINDOW)
        owners = rows.astype(np.uint64).repeat(np.diff(np.searchsorted(positions, bodies.ends), prepend=0))
        self._held.append(bodies.hashes(positions, _SIZE) & ~self._mask | owners)
        self._count += len(positions)
        if self._count >= _HELD:
            self._spill()

    def crossing(self, is_left_out: NDArray[np.bool_]) -> dict[int, int]:
        """Each row to leave out, with the row that holds its text and stays. It is the shorter of the two."""
        self._spill()
        sizes = np.zeros(len(self._ranks), np.int64)
        found = [np.empty(0, np.uint64)]
        for file in self._files:
            hashes, rows = self._read(file)
            sizes += np.bincount(rows, minlength=len(sizes))
            found += self._pairs(hashes, rows)
        pairs, shared = np.unique(np.concatenate(found), return_counts=True)
        first, second = (pairs >> self._bits).astype(np.intp), (pairs & self._mask).astype(np.intp)
        smaller = np.minimum(sizes[first], sizes[second])
        is_held_out = (self._ranks[first] > 0) & (sizes[first] == smaller)
        is_held_out |= (self._ranks[second] > 0) & (sizes[second] == smaller)
        close = (shared >= np.where(is_held_out, _HELD_OUT_INSIDE, _INSIDE) * smaller) & ((shared > 1) | (smaller == 1))
        first, second, shared = first[close], second[close], shared[close]
        are_copies = (shared >= _NEAR_COPY * np.maximum(sizes[first], sizes[second])) | (sizes[first] == sizes[second])
        first_stays = np.where(are_copies, self._ranks[first] < self._ranks[second], sizes[first] > sizes[second])
        stories, excerpts = np.where(first_stays, first, second), np.where(first_stays, second, first)
        # The longest stories first, so that no row goes because of one that is going itself.
        order = np.lexsort((self._ranks[stories], -sizes[stories]))
        inside: dict[int, int] = {}
        for excerpt, story in zip(excerpts[order].tolist(), stories[order].tolist(), strict=True):
            if not (story in inside or is_left_out[story] or is_left_out[excerpt]):
                inside.setdefault(excerpt, story)
        return inside

    def _spill(self) -> None:
        entries = np.concatenate([np.empty(0, np.uint64), *self._held])
        entries.sort()
        bounds = np.searchsorted(entries, np.arange(len(self._files), dtype=np.uint64) << np.uint64(64 - _PART_BITS))
        for file, (start, stop) in zip(self._files, pairwise([*bounds, len(entries)]), strict=True):
            with file.open("ab") as stream:
                stream.write(entries[start:stop].data)
        self._held, self._count = [], 0

    def _read(self, file: Path) -> tuple[Hashes, Positions]:
        """In order, once for each row, and without the stock phrases."""
        entries = np.fromfile(file, np.uint64)
        entries.sort()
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
            yield (first << int(self._bits) | second)[self._ranks[first] != self._ranks[second]].astype(np.uint64)


def _is_first(ordered: Hashes) -> NDArray[np.bool_]:
    return np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
