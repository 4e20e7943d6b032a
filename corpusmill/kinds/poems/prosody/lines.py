"""A poem's text as stanzas of lines of syllables, whatever its case, punctuation, normal form and line ends."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import regex

from corpusmill.kinds.poems.prosody.syllables import Syllable, analyse

Line = list[Syllable]
Stanza = list[Line]

MAX_CHARACTERS = 1_000_000  # Of a poem. Truyện Kiều has a tenth as many.

# A soft hyphen or a joiner may stand inside a word.
WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\u0300-\u036f\xad\u200c\u200d\u2060]*")
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u200c\u200d\u2060"))
_USUAL_PUNCTUATION = ',.!?;:…"“”'
_SECTION_NUMBER = re.compile(r"\d+|[ivx]+")
_LEAST_SYLLABLES = 0.7
_LEAST_MARKED = 0.25  # In Vietnamese, about five words in six are.
_LONGEST_WORD = 64  # Normalising a pile of accents takes quadratic time.
_MOST_REMEMBERED = 200_000


def _words_of(token: str) -> list[Syllable]:
    # In lower case, so that a word's spellings share one analysis.
    return [analyse(word[:_LONGEST_WORD].translate(_INVISIBLE)) for word in WORD.findall(token.lower())]


class _Tokens(dict[str, Syllable | None]):
    """The syllable in what stands between spaces, punctuation and all. None for a token with none or several."""

    def __missing__(self, token: str) -> Syllable | None:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        if len(token) > _LONGEST_WORD:
            return None
        if (plain := token.strip(_USUAL_PUNCTUATION).lower()) != token:
            return self.setdefault(token, self[plain])
        words = _words_of(token)
        return self.setdefault(token, words[0] if len(words) == 1 else None)


_syllable_of = _Tokens().__getitem__


def words_in(text: str) -> Line:
    words: Line = []
    for token in text.split():
        words += (word,) if (word := _syllable_of(token)) else _words_of(token)
    return words


def read_line(text: str) -> Line:
    """Empty for a line that only parts stanzas, such as `***` or `II.`."""
    line: list[Any] = [*map(_syllable_of, text.split())]
    if not all(line):
        line = words_in(text)
    return [] if len(line) == 1 and _SECTION_NUMBER.fullmatch(line[0]) else line


def read_stanzas(text: str) -> list[Stanza]:
    stanzas = [list(lines) for has_words, lines in groupby(map(read_line, text.splitlines()), bool) if has_words]
    if len(stanzas) > 1 and max(map(len, stanzas)) == 1:  # Double spaced, as text copied from a page often is.
        return [lines_of(stanzas)]
    return stanzas


def lines_of(stanzas: Sequence[Stanza]) -> list[Line]:
    return list(chain.from_iterable(stanzas))


def runs(stanza: Stanza, size: int) -> Iterator[Stanza]:
    return (stanza[start : start + size] for start in range(0, len(stanza), size))


def plain_text(stanzas: Sequence[Stanza]) -> str:
    """Lower case, with no punctuation and one spelling for each syllable."""
    return "\n\n".join("\n".join(map(" ".join, stanza)) for stanza in stanzas)


def is_vietnamese(words: Sequence[Syllable]) -> bool:
    """Many short words of other languages look like syllables too, so some must have a tone or a Vietnamese letter."""
    syllables = [word for word in words if word.rime]
    marked = sum(not word.isascii() for word in syllables)
    return bool(marked) and len(syllables) >= _LEAST_SYLLABLES * len(words) and marked >= _LEAST_MARKED * len(words)
