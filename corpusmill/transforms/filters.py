"""The three filters of the BalitaNLP paper. Each passes a text that is exactly at its limit."""

from typing import NamedTuple

from corpusmill.config.languages import Language
from corpusmill.transforms.characters import is_non_latin


class Rejection(NamedTuple):
    reason: str
    detail: str


def too_short(words: int, language: Language) -> Rejection | None:
    if words < language.min_words:
        return Rejection("too_short", f"{words} words; the least is {language.min_words}")
    return None


def non_latin(text: str, special: str, language: Language) -> Rejection | None:
    """`special` is the text's `special_characters`. The share is of all characters, spaces included."""
    if len(special) <= language.max_non_latin * len(text):
        return None
    count = sum(map(is_non_latin, special))
    if count / len(text) > language.max_non_latin:
        return Rejection("non_latin", f"{count} of {len(text)} characters are not Latin")
    return None


def too_much_html(sequences: int, words: int, language: Language) -> Rejection | None:
    if words and sequences / words > language.max_html:
        return Rejection("html", f"{sequences} HTML sequences to {words} words")
    return None
