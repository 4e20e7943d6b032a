"""MinHash sketches of texts, computed for many texts at once in numpy.

A text is reduced to one 16-bit code a word, blind to case, diacritics and punctuation. The codes are enough to
compare two texts exactly later, so the duplicate check never has to read an old text again.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from corpusmill.transforms.words import ascii_digits, with_spaces

Words = NDArray[np.uint16]
Keys = NDArray[np.uint64]

SHINGLE_WORDS = 5
# 12 bands of 4 find 99.8% of pairs at a Jaccard similarity of 0.8.
COPY_BANDS, COPY_ROWS = 12, 4
# These see every number as the same word, and reach further down: 74% at 0.5, and 98% at 0.7.
ALIKE_BANDS, ALIKE_ROWS = 10, 3

_NUMBER = np.uint16(0x8000)  # The bit that marks a word with a digit in it.
_CHUNK_CHARACTERS = 1 << 18  # Small enough for the processor's cache.
_BASE = 0x01000193
_UNSPACED = range(0x3040, 0xA000)  # Kana and ideographs, each of which counts as a word.
_RESPELT = range(0x660, 0x1800)  # The scripts that have digits of their own, or need a dictionary to part words.
_IS_RESPELT = re.compile(f"[{chr(_RESPELT[0])}-{chr(_RESPELT[-1])}]")
_SURROGATES = 0xD800 >> 11


def text_key(text: str) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


# Derived from a hash rather than a random generator, whose stream a numpy release could change.
_ODD_64 = np.array([text_key(f"multiplier {n}") | 1 for n in range(128)], np.uint64)
_ODD_32 = _ODD_64.astype(np.uint32)


@dataclass(frozen=True)
class Sketches:
    words: Words  # The texts' words, end to end.
    capitals: NDArray[np.bool_]  # Whether each word starts with one.
    offsets: NDArray[np.int64]
    texts: Keys  # A hash of each exact text.
    bands: Keys  # A row for each text.

    def words_of(self, row: int) -> Words:
        return self.words[self.offsets[row] : self.offsets[row + 1]]

    def filter(self, keep: NDArray[np.bool_]) -> "Sketches":
        lengths = np.diff(self.offsets)
        words = np.repeat(keep, lengths)
        return Sketches(
            self.words[words], self.capitals[words], _offsets(lengths[keep]), self.texts[keep], self.bands[keep]
        )


def sketch(texts: Sequence[str]) -> Sketches:
    words, capitals, lengths = [np.empty(0, np.uint16)], [np.empty(0, bool)], [np.empty(0, np.int64)]
    bands = [np.empty((0, COPY_BANDS + ALIKE_BANDS), np.uint64)]
    chunk_of_text = np.cumsum([len(text) + 1 for text in texts]) // _CHUNK_CHARACTERS
    for start, stop in pairwise([*np.unique(chunk_of_text, return_index=True)[1], len(texts)]):
        codes, are_capitals, counts = _word_codes(texts[start:stop])
        copy_bands = _bands(codes, counts, COPY_BANDS, COPY_ROWS)
        alike_bands = _bands(without_numbers(codes), counts, ALIKE_BANDS, ALIKE_ROWS)
        words.append(codes)
        capitals.append(are_capitals)
        lengths.append(counts)
        bands.append(np.hstack([copy_bands, alike_bands]))
    keys = np.array([text_key(text) for text in texts], np.uint64)
    return Sketches(
        np.concatenate(words), np.concatenate(capitals), _offsets(np.concatenate(lengths)), keys, np.concatenate(bands)
    )


def are_numbers(words: Words) -> NDArray[np.bool_]:
    return words >= _NUMBER


def without_numbers(words: Words) -> Words:
    return np.minimum(words, _NUMBER)


def shingles(words: Words) -> NDArray[np.uint32]:
    """A hash of each run of five words."""
    codes, count = words.astype(np.uint32), len(words) - SHINGLE_WORDS + 1
    hashes = codes[:count] * _ODD_32[-1]
    for place in range(1, SHINGLE_WORDS):
        hashes += codes[place : place + count] * _ODD_32[-1 - place]
    hashes ^= hashes >> 15
    return hashes


def _offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)])


def _bands(words: Words, counts: NDArray[np.int64], bands: int, rows: int) -> Keys:
    offsets = _offsets(counts)
    hashes = shingles(words)
    # A run that straddles two texts is overwritten with the first text's last whole run, which changes no minimum.
    for back in range(1, SHINGLE_WORDS):
        hashes[offsets[1:-1] - back] = hashes[offsets[1:-1] - SHINGLE_WORDS]
    permuted = np.empty_like(hashes)
    minima = np.empty((len(counts), bands * rows), np.uint64)
    for column, multiplier in enumerate(_ODD_32[: bands * rows]):
        minima[:, column] = np.minimum.reduceat(np.multiply(hashes, multiplier, out=permuted), offsets[:-1])
    return (minima * _ODD_64[: bands * rows]).reshape(-1, bands, rows).sum(axis=2, dtype=np.uint64)


def _units(texts: Sequence[str]) -> tuple[list[bytes], NDArray[np.uint16]]:
    encoded = [text.encode("utf-16-le", "surrogatepass") for text in texts]
    return encoded, np.frombuffer(b" \0".join([b"", *encoded, b""]), np.uint16)


def _respelt(text: str) -> str:
    return with_spaces(ascii_digits(text)) if _IS_RESPELT.search(text) else text


def _word_codes(texts: Sequence[str]) -> tuple[Words, NDArray[np.bool_], NDArray[np.int64]]:
    """All the texts' words, which are capitalised, and how many each has. One too short for a shingle is padded."""
    encoded, units = _units(texts)
    if (units - np.uint16(_RESPELT.start)).min() < len(_RESPELT):
        encoded, units = _units([_respelt(text) for text in texts])
    letters = _letter_codes().take(units)
    in_word = letters != 0
    opens_word = in_word[1:] > in_word[:-1]
    if units.max() >= _UNSPACED.start:
        alone = (units >= _UNSPACED.start) & (units < _UNSPACED.stop) | (units >> 11 == _SURROGATES)
        opens_word |= in_word[1:] & (alone[1:] | alone[:-1])
    starts = np.flatnonzero(opens_word) + 1
    powers, inverse_powers = _powers(len(letters).bit_length())
    letters *= powers[: len(letters)]
    sums = np.add.accumulate(letters, dtype=np.uint32, out=letters)  # Quicker than `reduceat` over short runs.
    codes = ((np.diff(sums.take(starts - 1), append=sums[-1:]) * inverse_powers.take(starts)) >> 17).astype(np.uint16)
    digits = np.flatnonzero(units - np.uint16(ord("0")) < 10)
    codes[np.searchsorted(starts, digits, "right") - 1] |= _NUMBER

    ends = np.searchsorted(starts, np.cumsum([len(text) // 2 + 1 for text in encoded]))
    counts = np.diff(ends, prepend=0)
    missing = np.maximum(SHINGLE_WORDS - counts, 0)
    padding, capitals = np.repeat(ends, missing), _capitals().take(units[starts])
    return np.insert(codes, padding, 0), np.insert(capitals, padding, False), counts + missing


@cache
def _capitals() -> NDArray[np.bool_]:
    found = np.zeros(1 << 16, bool)
    found[:0x2000] = [chr(unit).isupper() for unit in range(0x2000)]
    return found


@cache
def _powers(bits: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """With these, one pass gives the polynomial hash of every word, wherever in the text it starts."""
    forward, backward = (np.full(1 << bits, base, np.uint32) for base in (_BASE, pow(_BASE, -1, 1 << 32)))
    return np.cumprod(forward, dtype=np.uint32), np.cumprod(backward, dtype=np.uint32)


@cache
def _letter_codes() -> NDArray[np.uint32]:
    """For each UTF-16 unit, a code that its cases and accented forms share, or 0 if it separates words."""
    plain = np.arange(1 << 16, dtype=np.uint32)
    # What lies between these ranges is ideographs, syllables and surrogates, which stand for themselves.
    for unit in chain(range(0x3100), range(0xFE00, 1 << 16)):
        if unicodedata.category(chr(unit))[0] not in "LNM":
            plain[unit] = 0
        elif unit < 0x500 or 0x1E00 <= unit < 0x2000:
            plain[unit] = ord(unicodedata.normalize("NFD", chr(unit).lower())[0])
    plain *= _ODD_32[0]
    return (plain ^ (plain >> 16)) * _ODD_32[1]
