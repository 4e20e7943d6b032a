"""A user's query: reading it, which never fails, and finding its matches in a text."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, zip_longest
from typing import NamedTuple

from corpusmill.warehouse.search.folding import IS_UNSPACED, JOINER, PAUSE, Folding

_QUOTES = '"“”„«»「」『』＂'
_TERM = re.compile(
    rf"(?P<minus>(?<!\S)-)?(?:[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)[{_QUOTES}]?(?P<star>\*)?|(?P<word>[^\s{_QUOTES}]+))"
)
_LONGEST_PREFIX = 100  # In bytes. It keeps a prefix within what tantivy's automata can hold.


class Term(NamedTuple):
    """Words that must stand together, in this order."""

    words: tuple[str, ...]
    is_prefix: bool = False  # The last word may go on.
    is_suffix: bool = False  # The first word may start earlier.


class Match(NamedTuple):
    field: str  # `title` or `body`.
    before: str
    text: str
    after: str


class Query:
    """Words, "phrases", prefixes*, *suffixes and -exclusions. A text must have them all, or one that OR joins.

    AND and NOT mean what they do in other search tools. As words, they would find nothing, and not say why.
    """

    def __init__(self, text: str, *, match_case: bool = False, match_diacritics: bool = False) -> None:
        self.text = text
        self.folding = Folding(match_case, match_diacritics)
        self.required: list[list[Term]] = []  # A text needs one term of each list.
        self.excluded: list[Term] = []
        found = [(match, term) for match in _TERM.finditer(text) if (term := self._term(match))]
        follows_term, operator = False, ""
        for (match, term), following in zip_longest(found, found[1:]):
            if following and not operator and match[0] in ("AND", "OR", "NOT"):
                if match[0] == "AND" and (self.required or self.excluded):
                    follows_term = False
                    continue
                if not following[0]["minus"] and (match[0] == "NOT" or (match[0] == "OR" and follows_term)):
                    operator = match[0]
                    continue
            follows_term = not (match["minus"] or operator == "NOT")
            if not follows_term:
                self.excluded.append(term)
            elif operator == "OR":
                self.required[-1].append(term)
            else:
                self.required.append([term])
            operator = ""
        if text.strip() and not found:  # Punctuation alone is in no text, while an empty query selects them all.
            self.required.append([])

    def _term(self, match: re.Match[str]) -> Term | None:
        typed = (match["word"] or match["phrase"]).rstrip()
        words = tuple(self.folding.fold(typed).strip(f" {PAUSE}").split())
        if not words:
            return None
        is_prefix = bool(match["star"]) or typed.endswith("*")
        # A word of an unspaced script is found inside longer ones anyway.
        is_suffix = typed.startswith("*") and words[0][0].isalnum() and not IS_UNSPACED(words[0])
        first_fits, last_fits = (len(word.encode()) <= _LONGEST_PREFIX for word in (words[0], words[-1]))
        return Term(words, is_prefix and last_fits, is_suffix and first_fits)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each match starts and ends in `text`."""
        if not self._pattern:
            return []
        pieces = self.folding.pieces(text)
        ends = list(accumulate(map(len, pieces)))
        spans = []
        for match in self._pattern.finditer("".join(pieces)):
            start, last = bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1)
            spans.append((start, bisect_right(ends, ends[last])))  # With any marks that folding dropped.
        return spans

    def matches(self, title: str | None, body: str | None, width: int = 60) -> list[Match]:
        """Each match, with up to `width` characters on either side."""
        return [
            Match(field, _before(text, start, width), _one_line(text[start:end]), _after(text, end, width))
            for field, text in (("title", title or ""), ("body", body or ""))
            for start, end in self.spans(text)
        ]

    def sql(self) -> str:
        """A DuckDB condition on `title` and `body` that selects the same rows, by reading every text."""
        from corpusmill.warehouse.search.sql import condition

        return condition(self)

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        terms = sorted({term for terms in self.required for term in terms}, key=lambda term: -len(term.words))
        return re.compile(f"(?<![^ ])(?:{'|'.join(map(_expression, terms))})") if terms else None


def _expression(term: Term) -> str:
    words = " +".join(re.escape(word).replace(JOINER, f" ?{JOINER}") for word in term.words)
    return "[^ ]*" * term.is_suffix + words + (f"(?: {JOINER}|[^ ])*" if term.is_prefix else f"(?![^ ]| {JOINER})")


def _one_line(text: str) -> str:
    return text if text.isprintable() and "  " not in text else re.sub(r"\s+", " ", text)


def _before(text: str, start: int, width: int) -> str:
    if start <= width:
        return _one_line(text[:start])
    return _one_line(re.sub(r"^\S{0,15}\s", "", text[start - width - 1 : start]))[-width:] if width else ""


def _after(text: str, end: int, width: int) -> str:
    if end + width >= len(text):
        return _one_line(text[end:])
    return _one_line(re.sub(r"\s\S{0,15}\Z", "", text[end : end + width + 1]))[:width]
