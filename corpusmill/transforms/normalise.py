"""One spelling for one text."""

import html
import unicodedata

from corpusmill.config.languages import Language


def normalise(text: str, language: Language | None) -> str:
    text = unicodedata.normalize("NFC", html.unescape(html.unescape(text))).replace("\xad", "")
    for old, new in (language.respell if language else {}).items():
        text = text.replace(old, new)
    return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())


def count_words(text: str) -> int:
    return len(text.split())
