"""What counts as a word, and as the same word. Texts and queries go through the same table, a character at a time.

tantivy's own filters fold only Latin letters, and its tokenizers cut words at the marks of Indic scripts.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from corpusmill.text import composed

# Marks that writers may leave out: accents, Hebrew, Arabic and Syriac vowel points. Any other mark is a letter.
DIACRITICS = (
    "\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670"
    "\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed\u0730-\u074a\u1ab0-\u1aff\u1dc0-\u1dff"
)
INVISIBLE = "\u00ad\u0640\u180b-\u180e\u200c-\u200f\u202a-\u202e\u2060-\u2069\u20d0-\u20ff\ufe00-\ufe0f\ufeff"
# Scripts with no spaces between words, and Korean, whose particles are written onto them. Each character is indexed
# as a word, so any run of characters can be found as a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\ua4cf\ua980-\ua9ff"
    "\uaa60-\uaadf\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
PAUSES = "、。，！？｡､"  # In unspaced text these are words too, or a word would be found across two sentences.
PAUSE = "、"
JOINER = "_"  # Ties a mark to the unspaced character before it. In a text, this character only parts words.

_IS_DIACRITIC = re.compile(f"[{DIACRITICS}]").match
_IS_INVISIBLE = re.compile(f"[{INVISIBLE}\U000e0100-\U000e01ef]").match
IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_APOSTROPHES = "ʻʼ"  # Unicode calls these letters.
_OWN_LETTERS = "йЙїЇўЎ"  # To their readers, these are not и, і and у with an accent.
SPELLINGS = dict(zip("şţŞŢ", "șțȘȚ", strict=True))  # Romanian is typed both ways.
# Letters that Unicode does not take apart.
PLAIN_LETTERS = dict(zip("đðłøħıŧĐÐŁØĦŦ", "ddlohitDDLOHT", strict=True)) | {"æ": "ae", "œ": "oe", "Æ": "AE", "Œ": "OE"}
_ASCII = bytes(range(128))


class Folding(NamedTuple):
    """Which differences between two spellings count."""

    case: bool = False
    diacritics: bool = False

    @property
    def name(self) -> str:
        return "-".join(name for name in self._fields if getattr(self, name)) or "plain"

    def words(self, text: str) -> list[str]:
        return self.fold(text).split()

    def fold(self, text: str) -> str:
        """The text's words, with spaces between them."""
        text, table = composed(text), _table(self)
        data = text.encode(errors="replace")
        others = set(data.translate(None, _ASCII).decode())
        changes = {old: new for old in others if (new := table[ord(old)]) != old}
        if not all(map(str.isascii, changes.values())):
            return text.translate(table).replace(f" {JOINER}", JOINER)
        text = data.translate(table.for_bytes).decode()  # For Latin script, this way is several times as fast.
        for old, new in changes.items():
            text = text.replace(old, new)
        return text

    def pieces(self, text: str) -> list[str]:
        """What each character becomes. A space may still stand before a `JOINER`."""
        return list(map(_table(self).__getitem__, map(ord, text)))


BLIND = Folding()


class _Table(dict[int, str]):
    def __init__(self, folding: Folding) -> None:
        self._folding = folding
        self.for_bytes = "".join(self[code] for code in _ASCII).encode() + bytes(range(128, 256))

    def __missing__(self, code: int) -> str:
        self[code] = folded = self._fold(chr(code))
        return folded

    def _fold(self, character: str) -> str:
        if character in PAUSES:
            return f" {PAUSE} "
        if _IS_INVISIBLE(character):
            return ""
        if unicodedata.category(character) == "So":  # Such as an emoji.
            return f" {character} "
        text = unicodedata.normalize("NFKC", SPELLINGS.get(character, character))
        if not self._folding.case:
            text = text.casefold()
        if not self._folding.diacritics and character not in _OWN_LETTERS:
            parts = (PLAIN_LETTERS.get(part, part) for part in unicodedata.normalize("NFD", text))
            text = "".join(part for part in parts if not _IS_DIACRITIC(part))
        # Kana are taken apart, since half-width ones have their voicing mark as a character of its own.
        text = unicodedata.normalize("NFD" if "\u3040" <= text[:1] <= "\u30ff" else "NFC", text)
        return "".join(map(_spaced, text))


def _spaced(character: str) -> str:
    category = unicodedata.category(character)[0]
    if category not in "LMN" or character in _APOSTROPHES:
        return " "
    if IS_UNSPACED(character):
        return f"{JOINER}{character} " if category == "M" else f" {character} "
    return character


_table = cache(_Table)
