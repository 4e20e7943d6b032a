"""Cheap questions about the characters of a text, which let most texts skip the costly steps."""

import re
import unicodedata
from functools import lru_cache

FULL_STOPS = ".。।॥።۔։။។"
STOPS = FULL_STOPS + "!?…！？፧؟"  # What ends a sentence, in the scripts that mark it.
ELLIPSES = ("...", "…")
CLOSERS = "”“\"»’')」』"
CLOSING = STOPS + CLOSERS
DOUBLE_QUOTES = '„“”"«»'
EMAIL = "[EMAIL]"  # In place of an address. It is here because `masking` is slow to import.

_SENTENCE_ENDS = (*FULL_STOPS, "::", "፡፡")  # Ethiopic's full stop is often typed as two colons.
_PLAIN_ASCII = bytes(range(0x20, 0x7F)) + b"\n"
_ACCENTS = re.compile("[\u0300-\u036f]")


def utf8(text: str) -> bytes:
    """Scanning bytes is several times as fast as scanning a string that is not ASCII."""
    return text.encode("utf-8", "surrogatepass")


def special_characters(data: bytes) -> str:
    """The text without its printable ASCII and line feeds."""
    return data.translate(None, _PLAIN_ASCII).decode("utf-8", "surrogatepass")


def ends_in_full_stop(text: str) -> bool:
    return text.endswith(_SENTENCE_ENDS)


def ends_in_colon(text: str) -> bool:
    return text.endswith(":") and not text.endswith("::")


def starts_small(text: str) -> bool:
    """Whether it lacks the capital of a sentence. Georgian letters count as lower case, but have no such capital."""
    return text[:1].islower() and text[0] != text[0].title()


def has_open_quote(text: str) -> bool:
    return sum(map(text.count, DOUBLE_QUOTES)) % 2 == 1


def fold(text: str) -> str:
    """Lower case without diacritics, for comparing phrases."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text.lower())))


@lru_cache(maxsize=8192)
def is_non_latin(character: str) -> bool:
    """Whether this is a letter or mark of another script, or a pictograph."""
    category = unicodedata.category(character)
    if character < "\u0370" or category[0] not in "LM":
        return category == "So" and character >= "\u2500"
    name = unicodedata.name(character, "")
    return "LATIN" not in name and not name.startswith("VARIATION")
