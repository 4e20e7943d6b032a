"""Kana, and the morae that they spell."""

import re
import unicodedata
from functools import lru_cache

UNKNOWN = "〓"  # The printer's mark for a missing character: one mora whose sound is not known.

_TO_HIRAGANA = {code: code - 0x60 for code in (*range(ord("ァ"), ord("ヶ") + 1), ord("ヽ"), ord("ヾ"))}
_OLD_KANA = str.maketrans("はひふへほゐゑをっゃゅょ", "わいうえおいえおつやゆよ")
_SMALL = "ゃゅょぁぃぅぇぉゎ"
_MORA = re.compile(f"[^{_SMALL}][{_SMALL}]*")
_KANA = re.compile("[ぁ-ゖァ-ヺー]+")


def to_hiragana(text: str) -> str:
    return text.translate(_TO_HIRAGANA)


def is_kana(text: str) -> bool:
    return _KANA.fullmatch(text) is not None


def split_morae(hiragana: str) -> list[str]:
    """A small や or vowel joins the kana before it. っ, ん and ー are a mora each."""
    return _MORA.findall(hiragana)


@lru_cache(maxsize=1 << 14)
def count_morae(hiragana: str) -> int:
    return len(_MORA.findall(hiragana))


def unvoiced(kana: str) -> str:
    return re.sub("[\u3099\u309a]", "", unicodedata.normalize("NFD", kana))


def voiced(kana: str) -> str:
    """With its first kana voiced, where that one can be."""
    first = unicodedata.normalize("NFC", unvoiced(kana[:1]) + "\u3099")
    return first + kana[1:] if len(first) == 1 else kana


def sound_of(text: str) -> str:
    """Blind to the differences between old and new spelling."""
    return unvoiced(to_hiragana(text)).translate(_OLD_KANA)
