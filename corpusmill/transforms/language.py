"""Whether a text is in a profile's language.

CLD2 answers first, on a sample. It takes some of Filipino's neighbours for Filipino, so a profile's small words can
overrule it; and it takes Taglish for English, so what it is unsure of goes to langdetect.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pycld2

from corpusmill.config.languages import Language
from corpusmill.transforms.signals import lower_words

_SLICE = 170
_LONGEST_READ = 9000
_SURE = 0.9
_LEAST_SHARE = 0.25  # Of a text whose remainder is English.
_MARKER_RATE = 0.2  # About the share of prose that a language's two dozen commonest small words make up.
_PANEL = ("en", "es", "fr", "id", "it", "pt")  # langdetect's choices, with the profile's language and CLD2's guesses.
_UNREADABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U00010000-\U0010ffff]")


class Verdict(NamedTuple):
    fits: bool
    score: float | None  # The estimated share of the text that is in the language. None if there is no way to tell.
    detail: str | None = None


class LanguageTest:
    def __init__(self, language: Language) -> None:
        self.language = language
        self._code = language.detected_as or language.code
        self._cld2_knows = self._code in _cld2_codes()
        self._markers = _word_set(language.markers)
        self._neighbours = {name: _word_set(words) - self._markers for name, words in language.neighbours.items()}
        self._foreign = frozenset[bytes]().union(*self._neighbours.values())

    def judge(self, text: str) -> Verdict:
        if not self._cld2_knows and not self._markers:
            return Verdict(True, None)
        text = _sample(text, _LONGEST_READ // 3)
        if self._foreign and (neighbour := self._stronger_neighbour(text)):
            return Verdict(False, 0.0, f"reads as {neighbour}")
        if (share := _shares(_sample(text, _SLICE)).get(self._code, 0.0)) >= _SURE:
            return Verdict(True, share)
        return self._judge_closely(text)

    def _stronger_neighbour(self, text: str) -> str | None:
        words = _words(text)
        foreign = list(filter(self._foreign.__contains__, words))
        if len(foreign) <= sum(map(self._markers.__contains__, words)) or len(set(foreign)) < 2:
            return None
        return max(self._neighbours, key=lambda name: sum(map(self._neighbours[name].__contains__, foreign)))

    def _judge_closely(self, text: str) -> Verdict:
        shares = _shares(text)
        share = shares.get(self._code, 0.0)
        words = _words(text)
        hits = list(filter(self._markers.__contains__, words))
        marked = min(1.0, len(hits) / (_MARKER_RATE * len(words))) if len(set(hits)) > 1 else 0.0
        rival = max((part for code, part in shares.items() if code not in (self._code, "en")), default=0.0)
        if not self._cld2_knows:
            fits = marked >= 2 * _LEAST_SHARE
        elif share >= 0.5 or (share > rival and min(share, marked if self._markers else share) >= _LEAST_SHARE):
            fits = True
        elif rival < 0.5 and marked >= 1.5 * _LEAST_SHARE:
            fits = True
        else:
            fits = (marked > 0 or share > 0) and _second_opinion(text, self._code, shares) > 0.5
        best = next(iter(shares), None)
        detail = f"reads as {_cld2_codes().get(best or '', 'no known language')}"
        if best == self._code:
            detail = f"only {share:.0%} reads as {self.language.name}"
        return Verdict(fits, max(share, marked) if fits else share, None if fits else detail)


def choose_language(text: str, tests: Iterable[LanguageTest]) -> tuple[Language | None, Verdict]:
    """The profile that fits best, if any does."""
    verdicts = [(test.language, test.judge(text)) for test in tests]
    fitting = [(language, verdict) for language, verdict in verdicts if verdict.fits and verdict.score]
    if not fitting:
        found = _cld2_codes().get(next(iter(_shares(_sample(text, _LONGEST_READ // 3))), ""), "no known language")
        return None, Verdict(False, None, f"fits no profile; the nearest guess is {found}")
    # CLD2 gives a language that it does not know to a neighbour, so such a profile's own words come first.
    return max(fitting, key=lambda pair: ((pair[0].detected_as or pair[0].code) not in _cld2_codes(), pair[1].score))


def _word_set(words: str) -> frozenset[bytes]:
    return frozenset(_words(words.lower()))


def _words(text: str) -> list[bytes]:
    return lower_words(text.encode(errors="ignore"))


def _sample(text: str, size: int) -> str:
    """The start, middle and end of a long text."""
    if len(text) <= 3 * size + 2:
        return text
    middle = (len(text) - size) // 2
    return f"{text[:size]} {text[middle : middle + size]} {text[-size:]}"


def _shares(text: str) -> dict[str, float]:
    """CLD2's share of the text for each language that it finds, the largest first."""
    try:
        found = pycld2.detect(text, isPlainText=True, bestEffort=True)[2]
    except (pycld2.error, ValueError, TypeError):
        found = pycld2.detect(_UNREADABLE.sub(" ", text), isPlainText=True, bestEffort=True)[2]
    return {code: percent / 100 for _, code, percent, _ in found if code != "un" and percent}


@cache
def _cld2_codes() -> dict[str, str]:
    known = set(pycld2.DETECTED_LANGUAGES)
    return {code: name.split("_")[0].title() for name, code in pycld2.LANGUAGES if name in known}


def _second_opinion(text: str, code: str, guesses: Iterable[str]) -> float:
    """langdetect's probability for the language."""
    factory = _langdetect()
    if code not in factory.get_lang_list():
        return 0.0
    detector = factory.create()
    detector.append(_sample(text, 700))
    from langdetect import LangDetectException

    try:
        return next((found.prob for found in detector.get_probabilities() if found.lang == code), 0.0)
    except LangDetectException:
        return 0.0


@cache
def _langdetect() -> Any:
    import langdetect

    factory = langdetect.DetectorFactory()
    factory.load_profile(langdetect.PROFILES_DIRECTORY)
    factory.set_seed(0)
    return factory
