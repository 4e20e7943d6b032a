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
from corpusmill.transforms.characters import utf8
from corpusmill.transforms.signals import ENGLISH, ENGLISH_RATE, lower_words, share_by_small_words

_SLICE = 110
_LONGEST_READ = 9000
_SURE = 0.9
_PANEL = ("en", "es", "id", "it")
_MARKER_RATE = 0.25  # About the share of prose that a language's few dozen commonest small words make up.
_QUOTATION = re.compile('[“„"][^“„”"\\n]{20,2000}[”“"]')
_UNREADABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U00010000-\U0010ffff]")


class Verdict(NamedTuple):
    fits: bool
    score: float | None  # The estimated share of the text that is in the language. None if there is no way to tell.
    detail: str = ""


class LanguageTest:
    def __init__(self, language: Language) -> None:
        self.language = language
        self._code = language.detected_as or language.code
        self.cld2_knows = self._code in _cld2_codes()
        self._markers = _word_set(language.markers)
        self._small_words = self._markers | _word_set(language.shared_words)
        self._neighbours = {name: _word_set(words) - self._markers for name, words in language.neighbours.items()}
        self._foreign = frozenset[bytes]().union(*self._neighbours.values())

    def judge(self, text: str) -> Verdict:
        if not self.cld2_knows and not self._markers:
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
        words = _words(text)
        varied = len(self._small_words.intersection(words)) > 1
        marked = share_by_small_words(words, self._small_words, _MARKER_RATE) if varied else 0.0
        if not self.cld2_knows:
            return Verdict(marked >= 0.5, marked, f"too few of the small words of {self.language.name}")
        share = shares.get(self._code, 0.0)
        if share >= 0.5:
            return Verdict(True, share)
        other = max(shares.keys() - {self._code}, key=lambda code: (shares[code], code), default="")
        refusal = Verdict(False, share, f"reads as {_name(other)}")
        if len(self._markers.intersection(words)) > 1:
            # A neighbour that lost on small words is only CLD2's reading of local names.
            shares = {code: part for code, part in shares.items() if _name(code) not in self._neighbours}
        if sum(part for code, part in shares.items() if code not in (self._code, "en")) >= 0.5:
            return refusal
        # The rest is English to CLD2, but so are lists of names and titles, which lack English's small words.
        own = max(share, marked)
        estimate = own / (own + share_by_small_words(words, ENGLISH, ENGLISH_RATE)) if own >= 0.1 else 0.0
        if estimate >= 0.5 and own >= 0.3:
            return Verdict(True, estimate)
        # With this much English, the reporter's own words decide.
        if estimate >= 0.15 and _second_opinion(_QUOTATION.sub(" ", text), self._code) > 0.5:
            return Verdict(True, estimate)
        return refusal


def choose_language(text: str, tests: Iterable[LanguageTest]) -> tuple[str | None, str]:
    """The code of the profile that fits best, if any does, and else the name of CLD2's own guess."""
    # CLD2 gives a language that it does not know to a neighbour, so a profile known by its words alone comes first.
    fitting = [
        (not test.cld2_knows, verdict.score, test.language.code)
        for test in tests
        if (verdict := test.judge(text)).fits and verdict.score
    ]
    if fitting:
        return max(fitting)[-1], ""
    return None, _name(next(iter(_shares(_sample(text, _LONGEST_READ // 3))), ""))


def _word_set(words: str) -> frozenset[bytes]:
    return frozenset(_words(words.lower()))


def _words(text: str) -> list[bytes]:
    return lower_words(utf8(text))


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


def _name(code: str) -> str:
    return _cld2_codes().get(code, "no known language")


def _second_opinion(text: str, code: str) -> float:
    """langdetect's probability for the language. Capitalised words are left out: most are names."""
    from langdetect import LangDetectException

    detector = _langdetect(code).create()
    detector.append(" ".join(filter(str.islower, _sample(text, 1000).split())))
    try:
        return float(sum(found.prob for found in detector.get_probabilities() if found.lang == code))
    except LangDetectException:
        return 0.0


@cache
def _langdetect(code: str) -> Any:
    """With a few profiles only: the question is this language or English, and all 55 take a third of a second."""
    import langdetect

    files = (Path(langdetect.PROFILES_DIRECTORY, name) for name in sorted({code, *_PANEL}))
    factory = langdetect.DetectorFactory()
    factory.load_json_profile([file.read_text("utf-8") for file in files if file.is_file()])
    factory.set_seed(0)
    return factory
