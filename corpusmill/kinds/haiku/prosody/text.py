"""A haiku's text: as it is stored, as it is spelt out for reading, and as kana and morae."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

from corpusmill.transforms.normalise import clean_characters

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


MAX_CHARACTERS = 300
KANJI = "々〆\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
REPEAT, VOICED_REPEAT = "〱", "〲"  # Say the last word again.

_JAPANESE = re.compile(f"[ぁ-ゖァ-ヺ{KANJI}]")
_ODD_WIDTH = re.compile("[０-９Ａ-Ｚａ-ｚ｡-ﾟ]+")
# Horizontal type has no tall repeat mark, so transcribers make do with these.
_VOICED_REPEATS = re.compile('〴〵|[／/][″"゛][＼\\\\]|[～〜~〱][”″"゛]')
_REPEATS = re.compile(r"〳〵|[／/][＼\\]|[～〜~]|[々〻]{2}")
_STRUCK_OUT = re.compile("<[^<>]{1,3}>|［＃[^［］]*］")
# One kana in round brackets is a letter that the editor supplied, and not a reading.
_RUBY = re.compile(f"[｜|]?([{KANJI}{UNKNOWN}ヶ]{{1,6}})(?:《([ぁ-ゖァ-ヺー]+)》|[(（]([ぁ-ゖァ-ヺー]{{2,}})[)）])")
_MISSING = re.compile("[□■※\ufffd]|\\?(?=[^\\s?!」])")
_BREAK = re.compile(r"[\s/|]+")
_SILENT = re.compile(f"[^\\w{UNKNOWN}]|_")
_KANA_REPEAT = re.compile("([ぁ-ゖァ-ヺ])([ゝゞヽヾ]+)")
_NUMBER = re.compile("[0-9]{1,5}")


@lru_cache(maxsize=16)  # Checking one haiku asks for it several times.
def tidy(text: str) -> str:
    """One line, in ordinary widths, with single spaces."""
    text = _ODD_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), clean_characters(text, None))
    return " ".join(text.split())


def one_line(text: str) -> str:
    """Also without the spaces that only lay a haiku out in three, so that both layouts are the same haiku."""
    parts = tidy(text).split(" ")
    return ("" if len(parts) == 3 and all(map(is_japanese, parts)) else " ").join(parts)


def identity(text: str) -> str:
    """Equal for two texts that differ only in spacing or width."""
    return tidy(text).replace(" ", "")


def is_japanese(text: str) -> bool:
    return _JAPANESE.search(text) is not None


def spelt_out(text: str, *, use_ruby: bool = True) -> list[str]:
    """The parts between spaces, with only what is spoken: new forms of kanji, and one sign for each repeat mark."""
    text = _STRUCK_OUT.sub("", tidy(text))
    text = _REPEATS.sub(REPEAT, _VOICED_REPEATS.sub(VOICED_REPEAT, text)).replace("ゝ゛", "ゞ").replace("〻", "々")
    text = _RUBY.sub(_spoken if use_ruby else r"\1", _MISSING.sub(UNKNOWN, text))
    text = unicodedata.normalize("NFKC", text.replace("゛", "\u3099").replace("゜", "\u309a")).translate(_new_forms())
    parts = (_SILENT.sub("", part) for part in _BREAK.split(_NUMBER.sub(_in_kanji, text)))
    return [_KANA_REPEAT.sub(_repeated, part) for part in parts if part]


def kana_parts(text: str) -> list[str] | None:
    """`spelt_out`, if that is nothing but kana."""
    parts = spelt_out(re.sub("[、,・･-]", " ", text))
    return parts if is_kana("".join(parts)) else None


def own_list(name: str) -> list[list[str]]:
    """The entries of one of our own lists, each split at its colons."""
    lines = (files(__package__) / "data" / name).read_text("utf-8").splitlines()
    return [entry.split(":") for line in lines if not line.startswith("#") for entry in line.split()]


@cache
def _new_forms() -> dict[int, str]:
    return {ord(pair[0]): pair[1] for (pair,) in own_list("old_forms.txt")}


def _spoken(ruby: re.Match[str]) -> str:
    kanji, reading = ruby[1], ruby[2] or ruby[3]
    return kanji[: -len(reading)] + reading  # A kanji takes at least one kana, so any before these are not its own.


def _repeated(match: re.Match[str]) -> str:
    kana = match[1]
    return kana + "".join(voiced(kana) if mark in "ゞヾ" else unvoiced(kana) for mark in match[2])


def _in_kanji(number: re.Match[str]) -> str:
    places = zip(reversed(number[0]), ("", "十", "百", "千", "万"), strict=False)
    words = [
        ("" if digit == "1" and unit in ("十", "百", "千") else "零一二三四五六七八九"[int(digit)]) + unit
        for digit, unit in places
        if digit != "0"
    ]
    return "".join(reversed(words)) or "零"
