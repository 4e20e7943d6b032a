"""One spelling for one text, so that copies match and a tokeniser sees no debris."""

import html.entities
import re
import unicodedata

from corpusmill.config.languages import Language
from corpusmill.transforms.characters import EVERYDAY, special_characters
from corpusmill.transforms.mojibake import repair_mojibake

# The semicolon is required, or `?a=1&copy=2` would become `?a=1©=2`.
ENTITY = re.compile(r"&(?:amp;){0,8}(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,30};|nbsp\b)")

_INVISIBLE = [
    *range(0x09), *range(0x0E, 0x1C), 0x1F, *range(0x7F, 0x85), *range(0x86, 0xA0), 0xAD, 0x34F, 0x180E, 0x200B, 0x200E,
    0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x2070), *range(0xD800, 0xE000), 0xFEFF, 0xFFFC, 0xFFFE, 0xFFFF,
]  # fmt: skip
_SPACES = [0x09, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F]  # Not U+3000: it parts a haiku's phrases.
_REPLACEMENTS = (
    dict.fromkeys(map(chr, _INVISIBLE), "")
    | dict.fromkeys(map(chr, _SPACES), " ")
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
_SIMPLE = EVERYDAY | set("\xad\xa0\r\t")
# Joiners carry meaning in emoji and in Persian and Indic scripts, and none after Latin letters or punctuation.
_IDLE_JOINERS = re.compile("(?<![\u0600-\u0dff\u2190-\U0010ffff\u200c\u200d])[\u200c\u200d]+")
_SPACE_RUN = re.compile("  +")


def normalise(text: str, language: Language | None) -> str:
    """`clean_lines` as one text, with a single blank line wherever there were any between stanzas."""
    return re.sub("\n\n\n+", "\n\n", "\n".join(clean_lines(text, language))).strip("\n")


def clean_lines(text: str, language: Language | None) -> list[str]:
    """The text's lines in NFC and the language's spelling, without entities, mojibake or invisible characters."""
    special = set(special_characters(text))
    if not special <= _SIMPLE:
        text, special = _repaired(text, special)
    if "&" in text and (decoded := ENTITY.sub(_character, text)) != text:
        text, special = decoded, set(special_characters(decoded))
        if not special <= _SIMPLE:
            text, special = _repaired(text, special)
    for character in special & _REPLACEMENTS.keys():
        text = text.replace(character, _REPLACEMENTS[character])
    if not special <= _SIMPLE:
        if "\u200c" in special or "\u200d" in special:
            text = _IDLE_JOINERS.sub("", text)
        text = unicodedata.normalize("NFC", text)
    if language:
        for old, new in language.respell.items():
            text = text.replace(old, new)
    if "  " in text:
        text = _SPACE_RUN.sub(" ", text)
    return [line.strip() for line in text.splitlines()]


def count_words(text: str) -> int:
    """A word is whatever stands between white space."""
    return len(text.split())


def _repaired(text: str, special: set[str]) -> tuple[str, set[str]]:
    repaired = repair_mojibake(text, special)
    return repaired, special if repaired == text else set(special_characters(repaired))


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith(("#", "nbsp")) or name in html.entities.html5:
        return html.unescape(f"&{name}")
    return f"&{name}"
