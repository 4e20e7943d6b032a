import re
import unicodedata

_MARKUP = re.compile(r"[\\`*\[\]<>|&!#~$]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def composed(text: str) -> str:
    """NFC, which alone takes quadratic time over a pile of accents on one letter. Unicode's limit for a pile is 30."""
    if unicodedata.is_normalized("NFC", text):
        return text
    import regex  # Slow to import, and seldom needed.

    return unicodedata.normalize("NFC", regex.sub(r"(\p{M}{30})\p{M}+", r"\1", text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def markdown_text(value: object) -> str:
    """On one line, and with nothing in it that Markdown would act on."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def harmless(value: object) -> str:
    """Text to show, in which nothing that was scraped can be a terminal's escape."""
    return _CONTROL_CHARACTERS.sub("\ufffd", "" if value is None else str(value))
