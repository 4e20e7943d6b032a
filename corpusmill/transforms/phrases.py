"""Matching the phrases of a language profile at the start of a text, in any case, with or without diacritics."""

import re
from collections.abc import Iterable
from functools import lru_cache

from corpusmill.transforms.characters import fold

_WORD = re.compile(r"[^\W_]+")
_GAP = r"[\W_]{1,4}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Phrases:
    """In a phrase, `a|b` is either word and `*` is up to 80 characters. Punctuation between words is ignored."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_opening: dict[str, list[str]] = {}
        for phrase in sorted(phrases, key=lambda phrase: -len(phrase.split())):
            for choice in phrase.split()[0].split("|"):
                self._by_opening.setdefault(_first_word(choice), []).append(phrase)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def after(self, text: str) -> str | None:
        """What follows the phrase that the text starts with, or None if it starts with none."""
        opening = _first_word(text[:24].partition(" ")[0])
        if opening not in self._by_opening:
            return None
        # Compiled when first needed: most phrases never are, and start-up counts.
        if opening not in self._patterns:
            choices = "|".join(map(_pattern, self._by_opening[opening]))
            self._patterns[opening] = re.compile(rf"(?:{choices})(?![^\W_])", re.IGNORECASE)
        match = self._patterns[opening].match(text)
        return text[match.end() :] if match else None


@lru_cache(maxsize=1 << 15)
def _first_word(token: str) -> str:
    return next(iter(words_of(token)), "")


@lru_cache(maxsize=1024)
def _pattern(phrase: str) -> str:
    pattern = ""
    for token in phrase.split():
        if token == "*":
            pattern += r"(?:\W.{0,80}?)??"
        else:
            choices = "|".join(_GAP.join(map(_spellings, _WORD.findall(choice))) for choice in token.split("|"))
            pattern += f"{_GAP if pattern else ''}(?:{choices})"
    return pattern


def _spellings(word: str) -> str:
    return "".join(letter if letter == fold(letter) else f"[{letter}{fold(letter)}]" for letter in word.lower())
