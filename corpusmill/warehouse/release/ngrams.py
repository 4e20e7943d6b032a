"""Normalised n-grams of many texts at once, for finding excerpts and overlap with benchmarks.

A text is reduced to its letters and digits, a byte each, without case, diacritics, punctuation or spaces. N-grams of
these need no word boundaries, so they work in any script.
"""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Hashes = NDArray[np.uint64]
Positions = NDArray[np.intp]

_END = 0xFF  # After each text. UTF-8 never has it.
_OTHER, _OTHERS = 0xC0, 63  # The bytes that stand for letters outside ASCII. One alphabet's seldom share one.
_IGNORED = bytes(byte for byte in range(_OTHER) if not bytes([byte]).isalnum())
_LOWER = bytes(range(256)).lower()
_UNDECOMPOSED = str.maketrans("đłø\u0131", "dloi")
_PADDING = b"\xff" * 64  # So that reading several bytes at a time never runs past the end.
_ODD = np.array([xxh3_64_intdigest(bytes([number])) | 1 for number in range(8)], np.uint64)
_folded = np.zeros(0x110000, np.uint32)  # What `_fold` gives for each character met so far.


@dataclass(frozen=True)
class Letters:
    data: bytes  # The texts, end to end.
    ends: Positions

    @classmethod
    def of(cls, texts: pa.Array) -> "Letters":
        encoded = bytearray(b"\xff").join([*texts.fill_null("").cast(pa.binary()).to_pylist(), _PADDING])
        _fold_in_place(np.frombuffer(encoded, np.uint8))
        data = bytes(encoded).translate(_LOWER, _IGNORED)
        return cls(data, np.flatnonzero(np.frombuffer(data, np.uint8) == _END)[: len(texts)])

    @cached_property
    def starts(self) -> Positions:
        return np.append(0, self.ends + 1)[:-1]

    def owners(self, positions: Positions) -> Positions:
        """The number of the text at each position."""
        return np.searchsorted(self.ends, positions)

    def hashes(self, positions: Positions | slice, size: int) -> Hashes:
        """Of the n-grams of `size` letters that start at these positions. `size` is a multiple of 8, up to 64."""
        hashes = self._view(np.uint64)[positions] * _ODD[0]
        for part in range(1, size // 8):
            hashes ^= hashes >> np.uint64(32)
            hashes += self._view(np.uint64, 8 * part)[positions]
            hashes *= _ODD[part]
        return hashes

    def whole(self, size: int) -> Positions:
        """Where an n-gram starts that lies within one text."""
        fits = np.ones(self._size, bool)
        fits[self._near_ends(size)] = False
        return np.flatnonzero(fits)

    def winnowed(self, size: int, window: int) -> Positions:
        """A sample of `whole`, such that texts which share `size + window - 1` letters share a sampled n-gram.

        It is winnowing (Schleimer et al., 2003): of each `window` n-grams in a row, the one of the least rank.
        `window` is a power of two.
        """
        ranks = ((self._view(np.uint32) * _ODD[0].astype(np.uint32)) >> 16).astype(np.uint16) | np.uint16(1)
        steps = [1 << power for power in range(window.bit_length() - 1)]
        least = np.append(ranks, np.zeros(window - 1, np.uint16))
        for step in steps:
            least = np.minimum(least[:-step], least[step:])
        least[self._near_ends(size + window - 1)] = 0
        chosen = np.append(np.zeros(window - 1, np.uint16), least)
        for step in steps:
            chosen = np.maximum(chosen[:-step], chosen[step:])
        return np.flatnonzero(chosen == ranks)

    @property
    def _size(self) -> int:
        return len(self.data) - len(_PADDING)

    def _view(self, dtype: type, offset: int = 0) -> NDArray:
        """At each position, the next few bytes as one number."""
        return np.ndarray((self._size,), dtype, self.data, offset, (1,))

    def _near_ends(self, size: int) -> Positions:
        return np.maximum(self.ends[:, None] - np.arange(size), 0).ravel()


def _fold_in_place(data: NDArray[np.uint8]) -> None:
    """Write each character outside ASCII over with what stands for it. What is left of its bytes is ignored."""
    leads = np.flatnonzero(data >= 0xC0)
    leads = leads[data[leads] != _END]
    first = data[leads].astype(np.uint32)
    points = (first & 0x1F) << 6 | data[leads + 1] & 0x3F
    long = np.flatnonzero(first >= 0xE0)
    points[long] = (points[long] & 0x3FF) << 6 | data[leads[long] + 2] & 0x3F
    longest = long[first[long] >= 0xF0]
    points[longest] = points[longest] << 6 | data[leads[longest] + 3] & 0x3F
    folded = _folded.take(points)
    if not folded.all():
        new = np.unique(points[folded == 0])
        _folded[new] = [_fold(chr(point)) for point in new.tolist()]
        folded = _folded.take(points)
    data[leads], data[leads + 1] = folded.astype(np.uint8), (folded >> 8).astype(np.uint8)
    data[leads[long] + 2] = (folded[long] >> 16).astype(np.uint8)


def _fold(character: str) -> int:
    """Three bytes, filled up with spaces. A syllable or an ideograph says more than a letter, and takes two."""
    codes: list[int] = []
    for part in unicodedata.normalize("NFKD", character).casefold().translate(_UNDECOMPOSED):
        point, category = ord(part), unicodedata.category(part)
        is_accent = category == "Mn" and not 0x900 <= point < 0x1AB0  # In South Asia's scripts these are vowels.
        if part.isascii():
            codes.append(point)
        elif category[0] in "LNM" and category != "Lm" and not is_accent:
            codes.append(_OTHER + point % _OTHERS)
            if 0x1200 <= point < 0x1780 or point >= 0x3040:
                codes.append(_OTHER + point // _OTHERS % _OTHERS)
    return int.from_bytes(bytes(codes[:3]).ljust(3), "little")
