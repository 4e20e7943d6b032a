"""Measures that are stored beside each article, so that people can select on them in SQL."""

import re
import string

_ENGLISH = frozenset(
    b"the of and to is was were be been that this these those for with from by on as it its he she his her they their "
    b"them we our you your has have had will would should could not but which who what when there than also about "
    b"after said because if into".split()
)
_ENGLISH_RATE = 0.31  # The share of English prose that these words make up.
_ENGLISH_HINTS = (b" the ", b" of ", b" to ", b" and ", b" for ", b" is ")

_SEPARATORS = (string.punctuation.replace("-", "") + string.digits).encode()
_TO_WORDS = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
_UNMARKED = re.compile("[^À-ÖØ-öø-ɏḀ-ỿ]")
_ALL_BUT_LETTERS = bytes(range(256)).translate(None, string.ascii_letters.encode())


def lower_words(data: bytes) -> list[bytes]:
    """The words of UTF-8 text, roughly and fast: only ASCII is lowered, and only its punctuation parts words."""
    return data.translate(_TO_WORDS).split()


def english_share(data: bytes) -> float:
    """An estimate from English's small words. It sees phrases and quotations, not single borrowed nouns."""
    if not any(hint in data for hint in _ENGLISH_HINTS):
        return 0.0
    words = lower_words(data)
    return min(1.0, sum(map(_ENGLISH.__contains__, words)) / (_ENGLISH_RATE * len(words)))


def diacritic_rate(data: bytes, special: str) -> float:
    """The share of Latin letters that carry a diacritic. `special` is the text's `special_characters`."""
    marked = len(special) - len(_UNMARKED.findall(special))
    return marked / (marked + len(data.translate(None, _ALL_BUT_LETTERS))) if marked else 0.0


def repetition(text: str) -> float:
    """The share of the text that is in sentences it has already had."""
    sentences = text.replace(".\n", ". ").replace("\n", ". ").removesuffix(".").split(". ")
    distinct = set(sentences)
    if len(distinct) == len(sentences):
        return 0.0
    total = sum(map(len, sentences))
    return (total - sum(map(len, distinct))) / len(text)
