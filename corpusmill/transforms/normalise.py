"""One spelling for one text, so that copies match and a tokeniser sees no debris."""

import html.entities
import re

from corpusmill.config.languages import Language
from corpusmill.text import composed
from corpusmill.transforms.characters import special_characters, utf8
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
_COMMON_DEBRIS = "\xad\xa0\t"
# Most Latin-script news has only these beyond ASCII. They are composed, and no mojibake is made of them alone.
_UNUSUAL = re.compile(f"[^ăâîșțşţĂÎȘȚŞŢñÑáéíóúàèüöç„“”‘’«»–—…•♦►°€₱\r{_COMMON_DEBRIS}]")
# Joiners carry meaning in emoji and in Persian and Indic scripts, and none after Latin letters or punctuation.
_IDLE_JOINERS = re.compile("(?<![\u0600-\u0dff\u2190-\U0010ffff\u200c\u200d])[\u200c\u200d]+")
_SPACE_RUN = re.compile("  +")


def normalise(text: str, language: Language | None) -> str:
    """`clean_characters` with tidy spaces. Lines stay, and so does one blank line between stanzas."""
    lines = tidy_lines(clean_characters(text, language))
    return re.sub("\n\n\n+", "\n\n", "\n".join(lines)).strip("\n")


def clean_characters(text: str, language: Language | None) -> str:
    """The text in NFC and the language's spelling, without entities, mojibake or invisible characters."""
    unusual = _unusual_characters(text)
    if unusual:
        text = repair_mojibake(text)
    if "&" in text and (decoded := ENTITY.sub(_character, text)) != text:
        text, unusual = decoded, _unusual_characters(decoded)
        if unusual:
            text = repair_mojibake(text)
    for character in _REPLACEMENTS.keys() & _unusual_characters(text) if unusual else ():
        text = text.replace(character, _REPLACEMENTS[character])
    for character in _COMMON_DEBRIS:
        text = text.replace(character, _REPLACEMENTS[character])
    if unusual:
        if "\u200c" in text or "\u200d" in text:
            text = _IDLE_JOINERS.sub("", text)
        text = composed(text)
    if language:
        for old, new in language.respell.items():
            text = text.replace(old, new)
    return text


def tidy_lines(text: str) -> list[str]:
    return [_SPACE_RUN.sub(" ", line) if "  " in line else line for line in map(str.strip, text.splitlines())]


def count_words(text: str) -> int:
    """A word is whatever stands between white space."""
    return len(text.split())


def _unusual_characters(text: str) -> list[str]:
    return _UNUSUAL.findall(special_characters(utf8(text)))


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    return html.unescape(f"&{name}") if name.startswith("#") else html.entities.html5.get(name, f"&{name}")
