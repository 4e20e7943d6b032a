"""Many texts as one array, so that a question about every character costs one NumPy call and no Python loop."""

import codecs
import string
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from corpusmill.transforms.characters import CLOSERS, STOPS

# The classes of characters. Gaps come first, then punctuation, then what words are made of.
NEWLINE, SPACE, STOP, COMMA, SEMICOLON, QUOTE, HYPHEN, OTHER, DIGIT, UPPER, VOWEL, LOWER, LETTER, UNSPACED = range(14)
CLASSES = 16
# Further facts of a character, in the bits above its class.
PLAIN, MARKED, CLOSING, WORD_START = 16, 32, 64, 128  # Latin letters are PLAIN, or MARKED with a diacritic.
VOWELS = "aeiou"

_BLOCK = 64  # Each text fills whole blocks, so that counting is adding up their bits.
_LINE_FEED = "\n".encode("utf-16-le")
_PADDING = [_LINE_FEED * (_BLOCK + 1 - size) for size in range(_BLOCK + 1)]


class Texts:
    """In UTF-16, with line feeds before and after each text."""

    def __init__(self, texts: Sequence[str]) -> None:
        pieces, starts, sizes = [_PADDING[1]], [_BLOCK], []
        for text in texts:
            data = codecs.utf_16_le_encode(text, "surrogatepass")[0]
            sizes.append(size := len(data) >> 1)
            pieces += (data, _PADDING[size % _BLOCK + 1])
            starts.append(starts[-1] + size - size % _BLOCK + _BLOCK)
        self.sizes, self._blocks = np.array(sizes, np.int64), np.array(starts[:-1], np.int64) // _BLOCK
        self._edges = np.array(starts, np.int64)
        self.units = np.frombuffer(b"".join([*pieces, _PADDING[1]]), "<u2")

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def beyond_ascii(self) -> np.ndarray:
        return (self.units > 127).nonzero()[0]

    @cached_property
    def units_beyond_ascii(self) -> np.ndarray:
        return self.units.take(self.beyond_ascii).astype(np.intp)

    @cached_property
    def facts(self) -> np.ndarray:
        return self._looked_up(_tables()[0])

    @cached_property
    def classes(self) -> np.ndarray:
        return self.facts & (CLASSES - 1)

    def letters(self) -> np.ndarray:
        """A byte for each character, which is the same for both its cases."""
        return self._looked_up(_tables()[1])

    def _looked_up(self, table: np.ndarray) -> np.ndarray:
        if len(self.beyond_ascii) * 4 > len(self.units):
            return table.take(self.units)
        # `translate` is three times as fast as `take`, but knows only bytes.
        found = np.frombuffer(bytearray(self.units.astype(np.uint8)).translate(table[:256].tobytes()), np.uint8)
        found[self.beyond_ascii] = table.take(self.units_beyond_ascii)
        return found

    def count(self, found: np.ndarray) -> np.ndarray:
        """For each text, how many of its places are not zero."""
        blocks = np.bitwise_count(np.packbits(found).view(np.uint64))
        return np.add.reduceat(blocks, self._blocks, dtype=np.int64)

    def have(self, places: np.ndarray) -> np.ndarray:
        """Whether each text has one of these places, which are in rising order."""
        edges = places.searchsorted(self._edges)
        return edges[1:] > edges[:-1]

    def owners(self, places: np.ndarray) -> np.ndarray:
        """The text of each of these places, which are in rising order."""
        edges = places.searchsorted(self._edges)
        return np.arange(len(self)).repeat(edges[1:] - edges[:-1])


def runs(inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true values starts, and where it has ended."""
    edges = (inside[1:] != inside[:-1]).nonzero()[0] + 1
    return edges[::2].copy(), edges[1::2].copy()


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """For each UTF-16 unit, its facts and its letter."""
    codes = np.arange(1 << 16, dtype=np.uint32)
    characters = codes.view("U1")
    facts = np.full(len(codes), LETTER, np.uint8)  # Marks are parts of words too.

    def among(text: str) -> list[int]:
        return list(map(ord, text))

    for first, last in ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF)):
        facts[first : last + 1] = UNSPACED
    for first, last in ((0, 0xBF), (0x2000, 0x2BFF), (0x3000, 0x303F), (0xD800, 0xF8FF), (0xFE00, 0xFF20)):
        facts[first : last + 1] = OTHER
    facts[np.strings.islower(characters)] = LOWER
    facts[capitals := np.strings.isupper(characters)] = UPPER
    facts[np.strings.isdecimal(characters)] = DIGIT
    for kind, text in {
        OTHER: "×÷،؛፣፤", VOWEL: VOWELS, STOP: STOPS, COMMA: ",", SEMICOLON: ";", QUOTE: CLOSERS + "„«‘¿¡", HYPHEN: "-",
        SPACE: " \t\xa0", NEWLINE: "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029",
    }.items():  # fmt: skip
        facts[among(text)] = kind
    facts[among(string.ascii_letters)] |= PLAIN
    facts[np.r_[0xC0:0xD7, 0xD8:0xF7, 0xF8:0x250, 0x1E00:0x1F00]] |= MARKED
    facts[among(STOPS + CLOSERS)] |= CLOSING
    facts[np.r_[among(string.ascii_letters + "\"'("), 128 : len(codes)]] |= WORD_START
    small = codes.copy()
    small[capitals] = [ord(letter.lower()[0]) for letter in characters[capitals].tolist()]
    return facts, np.where(small < 128, small, 128 + small % 127).astype(np.uint8)
