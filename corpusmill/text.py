import unicodedata


def composed(text: str) -> str:
    """NFC, which alone takes quadratic time over a pile of accents on one letter. Unicode's limit for a pile is 30."""
    if unicodedata.is_normalized("NFC", text):
        return text
    import regex  # Slow to import, and seldom needed.

    return unicodedata.normalize("NFC", regex.sub(r"(\p{M}{30})\p{M}+", r"\1", text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
