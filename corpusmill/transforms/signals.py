"""Measures that are stored beside each article, so that people can select on them in SQL."""

import re
import string

import numpy as np

STRICT_QUALITY = 0.8  # The least `quality` of a row in a strict release.

ENGLISH = frozenset(
    b"the of and to is was were be been that this these those for with from by on as it its he she his her they their "
    b"them we our you your has have had will would should could not but which who what when there than also about "
    b"after said because if into".split()
)
ENGLISH_RATE = 0.31  # The share of English prose that these words make up.
_ENGLISH_HINTS = re.compile(rb"t(?<=[ \"]t)(?:he|o|hat|his) ")

_SEPARATORS = (string.punctuation.replace("-", "") + string.digits).encode()
_TO_WORDS = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
_UNMARKED = re.compile("[^À-ÖØ-öø-ɏḀ-ỿ]")
_IS_LETTER = bytes(chr(byte) in string.ascii_letters for byte in range(256))
_TO_FULL_STOPS = bytes.maketrans(b"!?\n", b"...")
_SHORTEST_SENTENCE = 20  # Shorter pieces are initials, abbreviations and parts of numbers.


def lower_words(data: bytes) -> list[bytes]:
    """The words of UTF-8 text, roughly and fast: only ASCII is lowered, and only its punctuation parts words."""
    return data.translate(_TO_WORDS).split()


def english_share(data: bytes) -> float:
    """An estimate from English's small words. It sees phrases and quotations, not single borrowed nouns."""
    if not _ENGLISH_HINTS.search(data):
        return 0.0
    return share_by_small_words(lower_words(data), ENGLISH, ENGLISH_RATE)


def share_by_small_words(words: list[bytes], small_words: frozenset[bytes], rate: float) -> float:
    """How much of a text is in a language whose small words make up `rate` of its prose."""
    return min(1.0, sum(map(small_words.__contains__, words)) / (rate * len(words))) if words else 0.0


def diacritic_rate(data: bytes, special: str) -> float:
    """The share of Latin letters that carry a diacritic. `special` is the text's `special_characters`."""
    marked = len(special) - len(_UNMARKED.findall(special))
    if not marked:
        return 0.0
    plain = np.count_nonzero(np.frombuffer(data.translate(_IS_LETTER), np.uint8))  # Far faster than `bytes.count`.
    return marked / (marked + int(plain))


def repetition(data: bytes) -> float:
    """The share of the text that is in sentences it has already had."""
    sentences = [
        piece.strip() for piece in data.translate(_TO_FULL_STOPS).split(b".") if len(piece) > _SHORTEST_SENTENCE
    ]
    distinct = set(sentences)
    if len(distinct) == len(sentences):
        return 0.0
    return (sum(map(len, sentences)) - sum(map(len, distinct))) / len(data)
