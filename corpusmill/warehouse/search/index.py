"""Searching and counting, over all the parts of an index."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from math import log1p
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import tantivy
from tantivy import FieldType, Occur

from corpusmill.errors import CorpusmillError
from corpusmill.parallel import core_count
from corpusmill.warehouse.search.query import Query, Term
from corpusmill.warehouse.search.schema import FACETS, SCHEMA, Hit, decode_hit

Order = Literal["relevance", "newest", "oldest", "random"]
Answer = TypeVar("Answer")

_MOST_VALUES = 60_000  # Of one facet in one part. tantivy allows an aggregation 65,000 buckets.
_MOST_WORDS = 1 << 40
_PARTS_A_THREAD = 8
_LEAST_ASKED = 20  # Hits, of each part.


@dataclass(frozen=True)
class Filters:
    values: Mapping[str, Sequence[str | None]] = field(default_factory=dict)  # By facet. None is a missing value.
    since: date | None = None
    until: date | None = None
    min_quality: float | None = None
    min_words: int | None = None
    max_words: int | None = None
    rejects: bool | None = False  # True gives only rejects, and None gives them beside the kept rows.


class Page(NamedTuple):
    count: int  # type: ignore[assignment]
    hits: list[Hit]


class SearchIndex:
    """A snapshot of one table. Any number of threads may use it."""

    def __init__(self, parts: Sequence[tantivy.Searcher]) -> None:
        self._parts = [part for part in parts if part.num_docs]

    def search(
        self, query: Query, filters: Filters, *, limit: int | None = 20, offset: int = 0, order: Order = "relevance"
    ) -> Page:
        count, places = self._ranked(query, filters, order, None if limit is None else offset + limit)
        return Page(count, [_read(*place) for place in places[offset:]])

    def hits(self, query: Query, filters: Filters, *, order: Order = "relevance") -> Iterator[Hit]:
        """All of them, each read when it is wanted."""
        return (_read(*place) for place in self._ranked(query, filters, order, None)[1])

    def facets(self, query: Query, filters: Filters, names: Sequence[str]) -> dict[str, dict[str | None, int]]:
        """For each facet, how many matching rows have each value, the commonest first."""
        compiled = _compiler(query, filters)(lambda _: 1)
        request = {_facet(name): {"terms": {"field": name, "size": _MOST_VALUES}} for name in names}
        counts: dict[str, Counter[str]] = {name: Counter() for name in names}
        for answer in self._each(lambda part: part.aggregate(compiled, request), self._parts if names else []):
            for name in request:
                counts[name].update({bucket["key"]: bucket["doc_count"] for bucket in answer[name]["buckets"]})
        return {
            name: {value or None: count for value, count in sorted(found.items(), key=lambda it: (-it[1], it[0]))}
            for name, found in counts.items()
        }

    def articles_with(self, word: str) -> int:
        """About how many rows hold a folded word. Rejects count too."""
        return sum(part.doc_freq("text", word) for part in self._parts)

    def _ranked(
        self, query: Query, filters: Filters, order: Order, limit: int | None
    ) -> tuple[int, list[tuple[tantivy.Searcher, tantivy.DocAddress]]]:
        if order not in get_args(Order):
            raise CorpusmillError(f"`order=` is one of {', '.join(get_args(Order))}, not {order}.")
        compile_with = _compiler(query, filters)
        by = order if order != "relevance" else None if query.required else "newest"
        terms = [term for terms in query.required for term in terms if not (by or term.is_prefix or term.is_suffix)]
        rarities = {term: _rarity(term, self._parts) for term in terms}

        def best(part: tantivy.Searcher, most: int) -> Any:
            # tantivy weighs a word by its rarity in this part, which would favour the files of another language.
            compiled = compile_with(lambda term: rarities[term] / _rarity(term, [part]) if term in rarities else 1)
            return part.search(compiled, max(1, min(most, part.num_docs)), order_by_field=by)

        # A late page seldom needs `limit` hits of every part. A part is asked for more if all that it gave may be used.
        limit = sum(part.num_docs for part in self._parts) if limit is None else limit
        most, asked = min(limit, _LEAST_ASKED + 2 * limit // (len(self._parts) or 1)), self._parts
        answers: dict[tantivy.Searcher, Any] = {}
        found: list[tuple[float, tantivy.Searcher, tantivy.DocAddress]] = []
        while asked:
            answers.update(zip(asked, self._each(partial(best, most=most), asked), strict=True))
            found = [(key, part, at) for part, answer in answers.items() for key, at in answer.hits]
            found = sorted(found, key=itemgetter(0), reverse=True)[:limit]
            used = Counter(part for _, part, _ in found)
            asked = [part for part in asked if used[part] == most < min(limit, answers[part].count)]
            most = min(limit, 8 * most)
        return sum(answer.count for answer in answers.values()), [(part, at) for _, part, at in found]

    def _each(self, ask: Callable[[tantivy.Searcher], Answer], parts: Sequence[tantivy.Searcher]) -> list[Answer]:
        """tantivy releases the interpreter's lock while it searches."""
        try:
            if len(parts) <= _PARTS_A_THREAD:
                return list(map(ask, parts))
            with ThreadPoolExecutor(min(core_count(), len(parts) // _PARTS_A_THREAD + 1)) as pool:
                return list(pool.map(ask, parts))
        except ValueError as error:
            if "max expansions" in str(error):
                raise CorpusmillError("The `*` in this phrase matches too many words. Give more letters.") from error
            raise CorpusmillError(
                f"The search index cannot be read ({error}). Delete state/search in the data folder, and search again."
            ) from error


def _read(part: tantivy.Searcher, address: tantivy.DocAddress) -> Hit:
    return decode_hit(part.doc(address)["hit"][0])


def _facet(name: str) -> str:
    if name not in FACETS:
        raise CorpusmillError(f"`{name}` is not one of {', '.join(FACETS)}.")
    return name


def _rarity(term: Term, parts: Sequence[tantivy.Searcher]) -> float:
    """BM25's inverse document frequency."""
    rows = sum(part.num_docs for part in parts)
    counts = (min(sum(part.doc_freq("text", word) for part in parts), rows) for word in term.words)
    return sum(log1p((rows - count + 0.5) / (count + 0.5)) for count in counts)


def _compiler(query: Query, filters: Filters) -> Callable[[Callable[[Term], float]], tantivy.Query]:
    """It makes the query, given each term's weight. No text of the user's ever meets tantivy's own query language."""
    conditions = [
        _any([_has(_facet(name), value or "") for value in values]) for name, values in filters.values.items() if values
    ]
    if filters.since or filters.until:
        first, last = (filters.since or date.min).toordinal(), (filters.until or date.max).toordinal()
        conditions.append(tantivy.Query.range_query(SCHEMA, "day_number", FieldType.Integer, first, last))
    if filters.min_quality is not None:
        least = float(filters.min_quality)
        conditions.append(tantivy.Query.range_query(SCHEMA, "exact_quality", FieldType.Float, least, float("inf")))
    if (filters.min_words, filters.max_words) != (None, None):
        bounds = (filters.min_words or 0, _MOST_WORDS if filters.max_words is None else filters.max_words)
        fewest, most = (max(-1, min(bound, _MOST_WORDS)) for bound in bounds)
        conditions.append(tantivy.Query.range_query(SCHEMA, "words", FieldType.Integer, fewest, most))
    excluded = list(map(_found, query.excluded))
    if filters.rejects is not None:
        (excluded if filters.rejects else conditions).append(_has("reason", ""))
    found = {term: _found(term) for terms in query.required for term in terms}
    unscored = [tantivy.Query.const_score_query(condition, 0) for condition in conditions]

    def compile_with(weight: Callable[[Term], float]) -> tantivy.Query:
        scored = [
            _any([tantivy.Query.boost_query(found[one], weight(one)) for one in terms]) for terms in query.required
        ]
        return tantivy.Query.boolean_query(
            [(Occur.Must, one) for one in [*scored, *unscored] or [tantivy.Query.all_query()]]
            + [(Occur.MustNot, one) for one in excluded]
        )

    return compile_with


def _any(queries: list[tantivy.Query]) -> tantivy.Query:
    return queries[0] if len(queries) == 1 else tantivy.Query.boolean_query([(Occur.Should, one) for one in queries])


def _has(facet: str, value: str) -> tantivy.Query:
    return tantivy.Query.term_query(SCHEMA, facet, value.encode(errors="replace").decode(), "basic")


def _found(term: Term) -> tantivy.Query:
    words = list(term.words)
    if not term.is_prefix and not term.is_suffix:
        if words[1:]:
            return tantivy.Query.phrase_query(SCHEMA, "text", [*words])
        return tantivy.Query.term_query(SCHEMA, "text", words[0], "freq")
    # Folded words hold no character that means anything in a pattern. The phrase-prefix query would try 50 words only.
    words[0] = ".*" * term.is_suffix + words[0]
    words[-1] += ".*" * term.is_prefix
    if words[1:]:
        return tantivy.Query.regex_phrase_query(SCHEMA, "text", [*words])
    return tantivy.Query.regex_query(SCHEMA, "text", words[0])
