"""A search's matches as a reader meets them: in an excerpt, in a concordance, and beside their collocates."""

import re
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from math import log2
from typing import NamedTuple

import regex

from corpusmill.explorer.view import View
from corpusmill.warehouse.report.pages import masked, shortened
from corpusmill.warehouse.search import Hit, Match, Query

Marked = list[tuple[str, bool]]  # A text in pieces, each with whether it stands out.

_EXCERPT = 240
_CONTEXT = 90
_LONGEST_WORD = 25
_MATCHES_AN_ARTICLE = 5  # For collocates, so that one long article does not speak for all.
_MOST_COLLOCATES = 40
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_PLACEHOLDER = re.compile(r"\[[A-Z]+\]")
# How many words to the left and to the right.
_WINDOWS = {"both": (5, 5), "left": (5, 0), "right": (0, 5), "before": (1, 0), "after": (0, 1)}


def highlighted(query: Query, text: str | None) -> Marked:
    text = masked(text)
    edges = [0, *(edge for span in query.spans(text) for edge in span), len(text)]
    return [(text[start:end], bool(place % 2)) for place, (start, end) in enumerate(pairwise(edges))]


def excerpt(query: Query, body: str | None) -> Marked:
    """The text around the first match, or else the opening."""
    for line, spans in _paragraphs_with_match(query, body):
        start = spans[0][0]
        opening = "" if start < _CONTEXT else "…"
        rest = re.sub(r"\A\S{0,15}\s", "", line[start - _CONTEXT :]) if opening else line
        return highlighted(query, opening + shortened(rest, _EXCERPT))
    return [(shortened(body, _EXCERPT), False)]


def _matches(query: Query, hit: Hit) -> Iterator[Match]:
    """Each is made when it is wanted. Its context has whole words, and ends with its paragraph."""
    for field, text in (("title", hit.title), ("body", hit.body)):
        for line, spans in _paragraphs_with_match(query, text):
            for start, end in spans:
                before, after = line[max(start - _CONTEXT, 0) : start], line[end : end + _CONTEXT]
                if start > _CONTEXT and 0 <= (gap := before.find(" ")) < _LONGEST_WORD:
                    before = before[gap + 1 :]
                if end + _CONTEXT < len(line) and (gap := after.rfind(" ")) > _CONTEXT - _LONGEST_WORD:
                    after = after[:gap]
                yield Match(field, before, line[start:end], after)


def _paragraphs_with_match(query: Query, text: str | None) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """Masked, with the places of the matches. Those are slow to find, so a paragraph must first have the words."""
    terms = [term.words for terms in query.required for term in terms]
    if not terms or not text:
        return
    is_found = False
    for line in text.split("\n"):
        folded = query.folding.fold(line)
        has_words = any(all(word in folded for word in words) for words in terms)
        if has_words and (spans := query.spans(line := masked(line))):
            is_found = True
            yield line, spans
    # A phrase may run on from one paragraph into the next.
    if not is_found and "\n" in text and any(len(words) > 1 for words in terms):
        yield from _paragraphs_with_match(query, masked(text).replace("\n", " "))


class Line(NamedTuple):
    hit: Hit
    match: Match


def lines(view: View, hit: Hit) -> Iterator[Match]:
    """The matches, or only those that have the view's collocate near them."""
    fold = view.node.folding.words
    near = set(fold(view.near))
    found = _matches(view.node, hit)
    return (one for one in found if not near or near <= set(fold(" ".join(_neighbours(one, view.window)))))


def _neighbours(match: Match, window: str) -> list[str]:
    left, right = _WINDOWS[window]
    before, after = (_WORD.findall(_PLACEHOLDER.sub("", text)) for text in (match.before, match.after))
    return [*before[::-1][:left], *after[:right]]


def concordance(view: View, hits: Iterable[Hit], lines_an_article: int) -> list[Line]:
    query = view.node
    found = [Line(hit, match) for hit in hits for match in islice(lines(view, hit), lines_an_article)]
    keys: dict[str, Callable[[Line], list[str]]] = {
        "left": lambda line: query.folding.words(line.match.before)[::-1],
        "match": lambda line: [line.match.text.casefold(), *query.folding.words(line.match.after)],
        "right": lambda line: query.folding.words(line.match.after),
    }
    return sorted(found, key=keys[view.sort]) if view.sort in keys else found


@dataclass
class Collocate:
    word: str  # Its commonest spelling.
    together: int  # Articles of the sample in which it stands near a match.
    articles: int  # In the whole corpus.
    log_dice: float
    example: Line


def collocates(
    view: View, sample: Sequence[Hit], matching: int, articles_with: Callable[[str], int]
) -> list[Collocate]:
    """By logDice over articles. `matching` is how many articles of the whole corpus the query finds."""
    query = view.node
    own = {word for terms in query.required for term in terms for word in term.words}
    together = Counter[str]()
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, Line] = {}
    folded: dict[str, str] = {}
    for hit in sample:
        near: dict[str, None] = {}
        for match in islice(lines(view, hit), _MATCHES_AN_ARTICLE):
            for word in _neighbours(match, view.window):
                if word not in folded:
                    folded[word] = query.folding.fold(word).strip()
                near[key := folded[word]] = None
                spellings[key][word] += 1
                examples.setdefault(key, Line(hit, match))
        together.update(near.keys())

    def log_dice(count: int, articles: float) -> float:
        both = min(count / len(sample) * matching, articles)
        return 14 + log2(2 * both / (matching + articles))

    found: list[Collocate] = []
    for key, count in together.most_common():
        # A word scores best if it stands nowhere else. Asking the index about every word is slow.
        is_hopeless = (
            len(found) >= _MOST_COLLOCATES
            and log_dice(count, count / len(sample) * matching) < found[_MOST_COLLOCATES - 1].log_dice
        )
        if count < (3 if len(sample) >= 30 else 2) or is_hopeless:
            break
        # A run of an unspaced script folds to several characters, and is no word.
        if key not in own and " " not in key and not key.isdigit():
            articles, word = max(articles_with(key), count), spellings[key].most_common(1)[0][0]
            collocate = Collocate(word, count, articles, log_dice(count, articles), examples[key])
            insort(found, collocate, key=lambda one: (-one.log_dice, one.word))
    return found[:_MOST_COLLOCATES]
