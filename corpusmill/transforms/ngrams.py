"""The words of many texts as numbers, and how much of each text is in repeated runs of them."""

from collections.abc import Sequence

import numpy as np

from corpusmill.transforms.arrays import DIGIT, Texts, runs
from corpusmill.transforms.words import count_words

TOP = {size: f"top_{size}_gram" for size in (2, 3, 4)}
DUPLICATE = {size: f"duplicate_{size}_grams" for size in range(5, 11)}

_MIX, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
_FEW = 3  # Texts, for which arrays cost more than they save.
_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


class Words:
    """Runs of letters and digits, in any case. Two words are the same if their length and first eight letters are."""

    def __init__(self, texts: Texts) -> None:
        starts, ends = runs(texts.classes >= DIGIT)
        self.owners, self.lengths = texts.owners(starts), ends - starts
        letters = texts.letters()
        eights = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        self.keys = _mixed((eights[starts] & _FIRST_BYTES.take(self.lengths, mode="clip")) * _MIX)
        self.keys += self.lengths.view(np.uint64)
        self.keys *= _MIX


def count_tidy_words(bodies: Sequence[str]) -> list[int]:
    """`count_words` of many texts in which single spaces and line feeds part the words."""
    if len(bodies) < _FEW:
        return list(map(count_words, bodies))
    texts = Texts(bodies)
    units, inside = texts.units, texts.units > 32
    inside[1:] &= ~inside[:-1]
    may_be_unspaced = texts.count((units >= 0x0E00) & (units - np.uint16(0x2000) >= 0x1000)).tolist()
    return [
        count_words(body) if is_doubted else count
        for body, count, is_doubted in zip(bodies, texts.count(inside).tolist(), may_be_unspaced, strict=True)
    ]


def repeated_ngrams(words: Words, texts: int) -> np.ndarray:
    """For each text, the characters in its commonest n-gram if that is repeated, and in the repeats of longer ones.

    There is a row for each of `TOP` and `DUPLICATE`.
    """
    count, longest = len(words.keys), max(DUPLICATE)
    found = np.zeros((longest + 1, texts), np.int64)
    keys = np.zeros(count + longest, np.uint64)
    keys[:count] = words.keys + words.owners.view(np.uint64) * _MIX  # No two texts have a word in common.
    letters = np.zeros(count + longest + 1, np.int64)  # Before each word.
    words.lengths.cumsum(out=letters[1 : count + 1])
    # One sort puts equal n-grams together and in the text's order, since their places are in their lowest bits.
    low = np.uint64((1 << count.bit_length()) - 1)
    high, places, grams = ~low, np.arange(count), keys[:count]
    for size in range(2, longest + 1):
        grams = _mixed(grams)
        grams += keys[size - 1 :].take(places) if size > 2 else keys[1 : count + 1]
        grams *= _MIX
        grams &= high
        grams |= places.view(np.uint64)
        grams.sort()
        again = np.zeros(len(grams) + 1, bool)
        np.less_equal(grams[1:] ^ grams[:-1], low, out=again[1:-1])
        repeated = (again[1:] | again[:-1]).nonzero()[0]  # Only these can start a longer repeat.
        if not len(repeated):
            break
        grams, again = grams.take(repeated), again.take(repeated)
        places, grams = (grams & low).view(np.int64), grams & high
        if size in TOP:
            groups = np.concatenate([(~again).nonzero()[0], [len(places)]])
            first, times = places[groups[:-1]], groups[1:] - groups[:-1]
            characters = times * (letters[first + size] - letters[first] + size - 1)
            np.maximum.at(found[size], words.owners[first], times << 32 | characters)
        else:
            later = places[again]
            later.sort()
            fresh = later.copy()  # Overlapping repeats count once.
            np.maximum(later[1:], later[:-1] + size, out=fresh[1:])
            np.add.at(found[size], words.owners[later], letters[later + size] - letters[fresh])
    return found[min(TOP) :] & (1 << 32) - 1


def _mixed(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers >> _SHIFT
    mixed ^= numbers
    mixed *= _MIX
    return mixed
