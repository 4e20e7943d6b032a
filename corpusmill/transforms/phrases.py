"""Matching the phrases of a language profile at the start of a text, whatever its case and diacritics."""

import re
from collections.abc import Iterable

from corpusmill.transforms.characters import fold

_WORD = re.compile(r"[^\W_]+")
_GAP = r"[\W_]{1,4}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Phrases:
    """In a phrase, `a|b` is either word and `*` is up to 80 characters. Punctuation between words is ignored."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_opening: dict[str, list[str]] = {}
        for phrase in phrases:
            for choice in phrase.split()[0].split("|"):
                for opening in words_of(choice)[:1]:
                    self._by_opening.setdefault(opening, []).append(phrase)
        self._patterns: dict[str, re.Pattern[str]] = {}

    @property
    def openings(self) -> set[str]:
        return set(self._by_opening)

    def match(self, opening: str, folded: str) -> re.Match[str] | None:
        """The phrase that `folded` starts with. `opening` is its first word."""
        if opening not in self._by_opening:
            return None
        # Compiled when first needed: most phrases never are, and start-up counts.
        if opening not in self._patterns:
            longest_first = sorted(self._by_opening[opening], key=lambda phrase: -len(phrase.split()))
            self._patterns[opening] = re.compile(rf"(?:{'|'.join(map(_pattern, longest_first))})(?![^\W_])")
        return self._patterns[opening].match(folded)


def _pattern(phrase: str) -> str:
    pattern = ""
    for token in phrase.split():
        if token == "*":
            pattern += r"(?:\W.{0,80}?)??"
        else:
            choices = "|".join(_GAP.join(words_of(choice)) for choice in token.split("|"))
            pattern += f"{_GAP if pattern else ''}(?:{choices})"
    return pattern
