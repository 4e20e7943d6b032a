"""Measures that are stored beside each article, so that people can select on them in SQL."""

import math
import re
import string
from typing import Any

import numpy as np
import pyarrow as pa

from corpusmill.config.languages import Language
from corpusmill.transforms.characters import CLOSERS, ELLIPSES, STOPS, special_characters, utf8
from corpusmill.transforms.words import is_unspaced, split_words

_NUMBERS = (
    *("english_share", "diacritic_rate", "repetition", "short_lines", "closing_punctuation", "ellipsis_lines"),
    *("duplicate_lines", "duplicate_line_chars", "newline_ratio", "mean_word_length", "alphabetic_words"),
    "quality",
)
COLUMNS = dict.fromkeys(_NUMBERS, pa.float32()) | dict.fromkeys(("missing_lead", "no_paragraphs"), pa.bool_())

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
_SHORT_LINE = 30  # As in FineWeb.
_LONGEST_PARAGRAPH = 600  # Of a text that is only one.
_WORD_STARTS = string.ascii_letters + "\"'("
_CLOSING = frozenset(STOPS + CLOSERS)
# Each byte as a gap, as what may start a word, or as neither.
_KINDS = bytes(32 if byte <= 32 else 97 if byte > 127 or chr(byte) in _WORD_STARTS else 48 for byte in range(256))
_NO_WORD = re.compile(rb"0(?<![a0]0)")


class Signals:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._has_diacritics = not language.markers.isascii()

    def measure(self, text: str, repairs: int, words: int | None, *, refers_back: bool) -> dict[str, Any]:
        """A value for each of `COLUMNS`.

        `words` is given if the text's spaces are tidy. `refers_back` is whether it needs a sentence before it.
        """
        data = utf8(text)
        special = special_characters(data)
        lines = text.split("\n")
        is_spaced = len(special) * 4 <= len(text) or not is_unspaced(special)
        found: dict[str, Any]
        if words and is_spaced and "" not in lines:
            found = _line_signals(lines) | _word_signals(text, data, len(lines), words)
        else:
            lines = list(filter(None, map(str.strip, lines)))
            spaced = " ".join(pieces := text.split() if is_spaced else split_words(text))
            found = _line_signals(lines) | _word_signals(spaced, utf8(spaced), len(lines), len(pieces))
        found["english_share"] = english_share(data)
        found["diacritic_rate"] = diacritic_rate(data, special)
        found["repetition"] = repetition(data)
        found["missing_lead"] = refers_back or (text[:1].islower() and text[:4].islower()) or text.startswith(",")
        found["no_paragraphs"] = len(lines) == 1 and len(text) > _LONGEST_PARAGRAPH
        found["quality"] = self._quality(found, text, repairs, lost=special.count("\ufffd")) if lines else 0.0
        return found

    def _quality(self, found: dict[str, Any], text: str, repairs: int, lost: int) -> float:
        """Each fault takes its share of what is left. A part that is missing costs over a fifth, and damage less."""
        unclosed = 0.6 - found["closing_punctuation"]
        if unclosed > 0 and not {"Thai", "Laoo"}.isdisjoint(self._language.own_scripts()):  # They mark no ends.
            unclosed = 0.0
        faults = (
            max(found["repetition"], found["duplicate_line_chars"]),
            found["short_lines"] - 0.4,
            0.8 - found["alphabetic_words"],
            unclosed * 0.5,
            found["ellipsis_lines"] * 0.3,
            0.22 * text.endswith(("...", "…", "[…]", "[...]")),
            0.25 * found["missing_lead"],
            min(0.5, 0.1 * lost),
            0.1 if found["no_paragraphs"] else 0.03 * ("\n" not in text),
            0.1 * (self._has_diacritics and not found["diacritic_rate"]),
            min(0.1, 0.04 + 0.004 * repairs) if repairs else 0.0,
        )
        return math.prod([1 - fault for fault in faults if fault > 0], start=1.0)


def _line_signals(lines: list[str]) -> dict[str, float]:
    short = closed = trailing = 0
    for line in lines:
        if len(line) <= _SHORT_LINE:
            short += 1
        if line[-1] in _CLOSING:
            closed += 1
            if line.endswith(ELLIPSES):
                trailing += 1
    count, distinct = len(lines) or 1, set(lines)
    copies = len(lines) - len(distinct)
    return {
        "short_lines": short / count,
        "closing_punctuation": closed / count,
        "ellipsis_lines": trailing / count,
        "duplicate_lines": copies / count,
        "duplicate_line_chars": 1 - sum(map(len, distinct)) / sum(map(len, lines)) if copies else 0.0,
    }


def _word_signals(text: str, data: bytes, lines: int, words: int) -> dict[str, float]:
    """For a text with one space or line feed between its words."""
    kinds, count = data.translate(_KINDS), words or 1
    return {
        "newline_ratio": max(0, lines - 1) / count,
        "mean_word_length": (len(text) + 1) / count - 1,
        "alphabetic_words": 1 - min(count, len(_NO_WORD.findall(kinds))) / count,
    }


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
