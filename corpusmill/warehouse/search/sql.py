"""A query as a DuckDB condition, so that its rows can be selected in `sql` and `release`."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from corpusmill.warehouse.search.folding import (
    DIACRITICS,
    INVISIBLE,
    IS_UNSPACED,
    JOINER,
    PAUSE,
    PAUSES,
    UNSPACED,
    Folding,
)
from corpusmill.warehouse.search.query import Query, Term
from corpusmill.warehouse.storage.views import sql_text

_WORD = r"\pL\pN\pM"


def condition(query: Query) -> str:
    def found(terms: list[Term]) -> str:
        tests = [test for term in terms for test in _tests(term, query.folding)]
        return f"({' OR '.join(tests)})" if tests else "false"

    conditions = [*map(found, query.required), *(f"NOT {found([term])}" for term in query.excluded)]
    return " AND ".join(conditions) or "true"


def _tests(term: Term, folding: Folding) -> list[str]:
    # `strip_accents` keeps the pattern short, but it would also strip the marks that are letters in other scripts.
    is_stripped = not folding.diacritics and "".join(term.words).isascii()
    spellings = _spellings(folding, is_stripped)
    marks = "" if folding.diacritics or is_stripped else f"[{_escaped(DIACRITICS + INVISIBLE)}]*"
    pattern, previous = "", ""
    for word in term.words:
        if previous:
            pattern += f"[^{_WORD}{PAUSES}]*" if _stands_alone(word) or _stands_alone(previous) else f"[^{_WORD}]+"
        elif not _stands_alone(word) and not term.is_suffix:
            pattern += f"(^|{_edge(word[0])})"
        pattern += _spelt(word, spellings, marks)
        previous = word
    if not term.is_prefix:
        pattern += r"($|\PM)" if _stands_alone(previous) else f"($|{_edge(previous[-1])})"
    text = "{}" if folding.case else "lower({})"
    text = f"strip_accents({text})" if is_stripped else text
    columns = ["concat(title)", "concat(body)"] if term.words[1:] else ["concat(title, ' ', body)"]  # Never null.
    return [f"regexp_matches({text.format(column)}, {sql_text(pattern)})" for column in columns]


def _edge(character: str) -> str:
    """What ends a word there. In unspaced text, a word of another script needs no space."""
    is_latin = unicodedata.name(character, "").startswith("LATIN")
    return r"[^\p{Latin}\pN\pM]" if is_latin else f"[^{_WORD}]|[{_escaped(UNSPACED)}]"


def _stands_alone(word: str) -> bool:
    return bool(IS_UNSPACED(word)) or unicodedata.category(word[0]) == "So"


def _spelt(word: str, spellings: dict[str, str], marks: str) -> str:
    """A pattern for every spelling. A word holds only letters, marks and digits, so it needs no escapes."""
    if word == PAUSE:
        return f"[{PAUSES}]"
    if _stands_alone(word):
        return unicodedata.normalize("NFC", word.replace(JOINER, ""))

    def letter(one: str) -> str:
        return (f"[{one}{spellings[one]}]" if one in spellings else one) + marks

    def piece(match: re.Match[str]) -> str:
        plain = "".join(map(letter, match[0]))
        return f"({plain}|[{spellings[match[0]]}])" if len(match[0]) > 1 else plain

    return re.sub("|".join([*(pair for pair in spellings if len(pair) > 1), "."]), piece, word)


@cache
def _spellings(folding: Folding, is_stripped: bool) -> dict[str, str]:
    """The other characters that fold to each letter, or pair of letters, and that DuckDB's functions leave."""
    found: dict[str, str] = defaultdict(str)
    for character in map(
        chr, [*range(0xC0, 0x180), *range(0x1A0, 0x1B1), *range(0x1CD, 0x700), *range(0x1E00, 0x2000)]
    ):
        decomposition = unicodedata.decomposition(character)
        is_gone = (is_stripped and decomposition) or (not folding.case and character != character.lower())
        folded = folding.fold(character)
        if folded != character and folded.isalpha() and not is_gone and not decomposition.startswith("<"):
            found[folded] += character
    return dict(found)


def _escaped(characters: str) -> str:
    return "".join(one if one == "-" else f"\\x{{{ord(one):x}}}" for one in characters)
