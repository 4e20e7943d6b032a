"""Guessing how a haiku is read, by weighing every chain of possible words through it, and every split into three."""

import math
from collections import defaultdict
from functools import cache
from importlib.resources import files
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from corpusmill.verse.haiku.kana import count_morae
from corpusmill.verse.haiku.words import Word, possible_words

PATTERN = (5, 7, 5)
WEIGHTS_FILE = "reading_weights.json"
# How far a phrase of the regular length is preferred to one with a mora more. Nine in ten haiku are 5-7-5, which would
# justify far more, but then the irregular ones would be forced into the form too.
REGULAR_ODDS = 1.0
_SHORT_ODDS, _OTHER_ODDS = 0.1, 0.05  # Of a mora fewer, and of any other length, against a mora more.

_LONGEST_PHRASE = 16  # Morae.
_LONGEST_HAIKU = 28  # Characters. A longer text is not split in three.
_LONGEST_PIECE = 60  # A longer one still is read in pieces, so that time and memory stay linear.


def guess_reading(parts: list[str], regular_odds: float = REGULAR_ODDS) -> list[str]:
    """The phrases in kana, for the parts that `spelt_out` gives. Three parts are taken to be the three phrases."""
    text = "".join(parts)
    if len(text) <= _LONGEST_HAIKU:
        spans = _Spans(parts)
        if split := spans.likeliest_split(regular_odds):
            return [spans.reading(*phrase) for phrase in split]
    pieces = (text[start : start + _LONGEST_PIECE] for start in range(0, len(text), _LONGEST_PIECE))
    return ["".join(_Spans([piece]).whole_reading() for piece in pieces)]


@cache
def _load_weights() -> dict[str, float]:
    return msgspec.json.decode((files(__package__) / "data" / WEIGHTS_FILE).read_bytes(), type=dict[str, float])


def _weight(traits: tuple[str, ...]) -> float:
    weights = _load_weights()
    return math.exp(sum([weights.get(trait, 0.0) for trait in traits]))


@cache
def _length_odds(regular_odds: float) -> NDArray[np.float64]:
    """By the morae of the first, the second and the third phrase."""
    odds = np.full((len(PATTERN), _LONGEST_PHRASE + 1), _OTHER_ODDS)
    for phrase, morae in enumerate(PATTERN):
        odds[phrase, morae - 1 : morae + 2] = _SHORT_ODDS, regular_odds, 1
    return np.einsum("a,b,c->abc", *odds)


class _Spans:
    """The summed weight of the chains of words from any place to any later one, by their morae."""

    def __init__(self, parts: list[str]) -> None:
        *self._given_breaks, self._length = accumulate(map(len, parts))
        self._ending_at: dict[int, list[tuple[Word, int, float, float]]] = defaultdict(list)
        for part, offset in zip(parts, (0, *self._given_breaks), strict=True):
            for word in possible_words(part):
                weight = _weight(word.traits)
                step = word, count_morae(word.reading), weight, weight * _weight(word.closing_traits)
                self._ending_at[word.end + offset].append(step)

        # [end, start, morae]. In `_open` the phrase goes on after the last word, and in `_closed` it ends there.
        size = max(self._most_morae(), _LONGEST_PHRASE) + 1
        self._open, self._closed = both = np.zeros((2, self._length + 1, self._length + 1, size))
        self._open[:, :, 0] = np.eye(self._length + 1)
        for end in sorted(self._ending_at):
            alike: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
            for word, morae, weight, closing in self._ending_at[end]:
                sums = alike[end - word.end + word.start, morae]
                sums[0] += weight
                sums[1] += closing
            for (start, morae), sums in alike.items():
                both[:, end, :, morae:] += np.multiply.outer(sums, self._open[start, :, : size - morae])

    def _most_morae(self) -> int:
        most: dict[int, int] = defaultdict(int)
        for end in sorted(self._ending_at):
            most[end] = max(most[end - word.end + word.start] + morae for word, morae, _, _ in self._ending_at[end])
        return max(most.values())

    def likeliest_split(self, regular_odds: float) -> list[tuple[int, int, int]] | None:
        """Each phrase's start, end and morae. The total is chosen first, since many splits share one."""
        closed = self._closed[:, :, : _LONGEST_PHRASE + 1]
        first, second, third = closed[:, 0], closed, closed[-1]
        if len(self._given_breaks) == len(PATTERN) - 1:
            second = np.zeros_like(closed)
            second[*self._given_breaks[::-1]] = closed[*self._given_breaks[::-1]]
        patterns = np.tensordot(first.T @ second, third, (0, 0)) * _length_odds(regular_odds)
        if not patterns.any():
            return None
        totals = np.indices(patterns.shape).sum(0)
        total = np.bincount(totals.ravel(), patterns.ravel()).argmax()
        a, b, c = map(int, np.unravel_index((patterns * (totals == total)).argmax(), patterns.shape))
        breaks = first[:, a] * second[:, :, b] * third[:, c, None]
        later, earlier = map(int, np.unravel_index(breaks.argmax(), breaks.shape))
        return [
            (*span, morae) for span, morae in zip(pairwise((0, earlier, later, self._length)), (a, b, c), strict=True)
        ]

    def whole_reading(self) -> str:
        return self.reading(0, self._length, int(self._open[-1, 0].argmax()))

    def reading(self, start: int, end: int, morae: int) -> str:
        """The likeliest words with so many morae in all, chosen from the last to the first."""
        reading = ""
        while end > start:
            _, word, own = max(
                (
                    self._open[end - word.end + word.start, start, morae - own] * (weight if reading else closing),
                    word,
                    own,
                )
                for word, own, weight, closing in self._ending_at[end]
                if own <= morae
            )
            reading, end, morae = word.reading + reading, end - word.end + word.start, morae - own
        return reading
