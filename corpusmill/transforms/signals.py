"""Measures that are stored beside each article, so that people can select on them in SQL."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from corpusmill.config.languages import Language
from corpusmill.config.relatives import with_relatives
from corpusmill.transforms import arrays
from corpusmill.transforms.arrays import Texts, runs
from corpusmill.transforms.characters import starts_small, utf8
from corpusmill.transforms.ngrams import DUPLICATE, TOP, Words, repeated_ngrams
from corpusmill.transforms.small_words import ENGLISH, ENGLISH_RATE
from corpusmill.transforms.words import split_words

_NUMBERS = (
    *("english_share", "diacritic_rate", "repetition", "short_lines", "closing_punctuation", "ellipsis_lines"),
    *("duplicate_lines", "duplicate_line_chars", "newline_ratio", "mean_word_length", "alphabetic_words"),
    "quality",
)
COLUMNS = (
    dict.fromkeys(_NUMBERS, pa.float32())
    | dict.fromkeys(("missing_lead", "no_paragraphs"), pa.bool_())
    | dict.fromkeys((TOP | DUPLICATE).values(), pa.float32())
    | {"stop_words": pa.int32()}
)

STRICT_QUALITY = 0.8  # The least `quality` of a row in a strict release.

_SURELY_ENGLISH = ("the", "to", "that", "this")

_TO_FULL_STOPS = bytes.maketrans(b"!?\n", b"...")
_SHORTEST_SENTENCE = 20  # Shorter pieces are initials, abbreviations and parts of numbers.
_SHORT_LINE = 30  # As in FineWeb.
_LONGEST_PARAGRAPH = 600  # Of a text that is only one.
_MOST_STOP_WORDS = 150
_KEY_BITS = 20

Columns = dict[str, np.ndarray]


class Signals:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._has_diacritics = not language.markers.isascii()
        own = f"{with_relatives(language).markers} {language.shared_words} {language.vocabulary}".split()
        english = sorted(word.decode() for word in ENGLISH)
        own = list(dict.fromkeys(english if language.code == "en" else own))[:_MOST_STOP_WORDS]
        listed = list(dict.fromkeys(["", *english, *own]))
        # Each listed word has a number, which a table gives by the first bits of its key. Other words have 0.
        words, self._listed = Words(Texts(listed)), len(listed)
        self._numbers = np.zeros(1 << _KEY_BITS, np.uint8)
        is_whole = np.bincount(words.owners)[words.owners] == 1
        self._numbers[_slots(words)[is_whole]] = words.owners[is_whole]
        self._own, self._english, self._sure = (
            np.array(list(map(listed.index, one)), np.intp) for one in (own, english, _SURELY_ENGLISH)
        )

    def measure(
        self, bodies: Sequence[str], repairs: Sequence[int | None], damaged: Sequence[bool], refer_back: Sequence[bool]
    ) -> list[tuple[Any, ...]]:
        """For each text, a value for each of `COLUMNS`.

        `repairs` is None for a text whose spaces may be untidy. `refer_back` is whether it needs a sentence before it.
        """
        bodies = [_tidy(body) if count is None else body for body, count in zip(bodies, repairs, strict=True)]
        texts = spaced = Texts(bodies)
        lines, found = _line_signals(texts, bodies)
        if (unspaced := texts.count(texts.classes == arrays.UNSPACED) * 4 > texts.sizes).any():
            spaced = Texts(
                [" ".join(split_words(one)) if cut else one for one, cut in zip(bodies, unspaced, strict=True)]
            )
        found |= _word_signals(spaced, lines) | self._counted_words(spaced)
        marked, plain = (texts.count(texts.facts & fact != 0) for fact in (arrays.MARKED, arrays.PLAIN))
        found["diacritic_rate"] = _share(marked, marked + plain)
        found["repetition"] = np.zeros(len(bodies))
        for place in (found[DUPLICATE[5]] > 0).nonzero()[0].tolist():
            found["repetition"][place] = repetition(utf8(bodies[place]))
        opens_badly = [(starts_small(body) and body[:4].islower()) or body[:1] == "," for body in bodies]
        found["missing_lead"] = np.logical_or(refer_back, opens_badly)
        found["no_paragraphs"] = (lines == 1) & (texts.sizes > _LONGEST_PARAGRAPH)
        mended = np.array([count or 0 for count in repairs])
        faults = [
            *self._faults_of_shape(found),
            0.22 * np.array([body.endswith(("...", "…", "[…]", "[...]")) for body in bodies]),
            np.maximum(0.25 * np.array(damaged), np.minimum(0.5, 0.1 * texts.count(texts.units == 0xFFFD))),
            np.where(found["no_paragraphs"], 0.1, 0.03 * (lines == 1)),
            np.minimum(0.1, 0.04 + 0.004 * mended) * (mended > 0),
        ]
        # Each fault takes its share of what is left. A part that is missing costs over a fifth, and a repair less.
        found["quality"] = (1 - np.maximum(faults, 0)).prod(axis=0) * (lines > 0)
        return list(zip(*(found[name].tolist() for name in COLUMNS), strict=True))

    def _counted_words(self, texts: Texts) -> Columns:
        words, count = Words(texts), len(texts)
        shares = np.minimum(_share(repeated_ngrams(words, count), texts.sizes), 1)
        found = dict(zip((TOP | DUPLICATE).values(), shares, strict=True))
        cells = words.owners * self._listed + self._numbers.take(_slots(words))
        times = np.bincount(cells, minlength=count * self._listed).reshape(count, -1)
        # An estimate from English's small words. It sees phrases and quotations, not single borrowed nouns.
        english = _share(times[:, self._english].sum(axis=1), times.sum(axis=1)) / ENGLISH_RATE
        found["english_share"] = np.minimum(english, 1) * times[:, self._sure].any(axis=1)
        found["stop_words"] = (times[:, self._own] > 0).sum(axis=1) if len(self._own) else np.full(count, None)
        return found

    def _faults_of_shape(self, found: Columns) -> list[np.ndarray]:
        unclosed = 0.6 - found["closing_punctuation"]
        if not self._language.markers and not {"Thai", "Laoo"}.isdisjoint(self._language.own_scripts()):
            unclosed *= 0  # They mark no ends.
        return [
            np.maximum(found["repetition"], found["duplicate_line_chars"]),
            found["short_lines"] - 0.4,
            0.8 - found["alphabetic_words"],
            unclosed * 0.5,
            found["ellipsis_lines"] * 0.3,
            0.25 * found["missing_lead"],
            0.1 * self._has_diacritics * (found["diacritic_rate"] == 0),
        ]


def _line_signals(texts: Texts, bodies: Sequence[str]) -> tuple[np.ndarray, Columns]:
    """The number of lines in each text, and their signals."""
    units, count = texts.units, len(texts)
    starts, ends = runs(units != ord("\n"))
    owners, lengths, last = texts.owners(starts), ends - starts, units[ends - 1]
    lines = np.bincount(owners, minlength=count)
    kinds = {
        "short_lines": lengths <= _SHORT_LINE,
        "closing_punctuation": texts.facts[ends - 1] >> 6 & 1
        | ((last == ord("፡")) | (last == ord(":"))) & (units[ends - 2] == last),  # Ethiopic's ። is often typed so.
        "ellipsis_lines": (last == ord("…"))
        | (last == ord(".")) & (units[ends - 2] == last) & (units[ends - 3] == last),
    }
    found = {name: _share(np.bincount(owners, is_one, count), lines) for name, is_one in kinds.items()}
    copies, characters = np.zeros(count), np.zeros(count)
    # Only a text with two lines of the same length and the same middle needs a closer look.
    looks = np.sort(owners << 40 | (lengths & 0xFFFFFF) << 16 | units[(starts + ends) >> 1])
    for place in set((looks[1:][looks[1:] == looks[:-1]] >> 40).tolist()):
        own = list(filter(None, bodies[place].split("\n")))
        copies[place] = 1 - len(distinct := set(own)) / len(own)
        characters[place] = 1 - sum(map(len, distinct)) / sum(map(len, own))
    return lines, found | {"duplicate_lines": copies, "duplicate_line_chars": characters}


def _word_signals(texts: Texts, lines: np.ndarray) -> Columns:
    """Here a word is whatever stands between spaces."""
    starts = texts.classes > arrays.SPACE
    characters = texts.count(starts)
    starts[1:] &= ~starts[:-1]
    words = texts.count(starts)
    return {
        "newline_ratio": _share(np.maximum(lines - 1, 0), words),
        "mean_word_length": _share(characters, words),
        "alphabetic_words": _share(texts.count(starts & (texts.facts >= arrays.WORD_START)), words),
    }


def _slots(words: Words) -> np.ndarray:
    return (words.keys >> np.uint64(64 - _KEY_BITS)).view(np.int64)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)


def _tidy(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def repetition(data: bytes) -> float:
    """The share of the text that is in sentences it has already had."""
    sentences = [
        piece.strip() for piece in data.translate(_TO_FULL_STOPS).split(b".") if len(piece) > _SHORTEST_SENTENCE
    ]
    distinct = set(sentences)
    if len(distinct) == len(sentences):
        return 0.0
    return (sum(map(len, sentences)) - sum(map(len, distinct))) / len(data)
