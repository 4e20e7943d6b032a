"""The four ways to look at a view's rows: as articles, a concordance, frequencies and collocates."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from corpusmill.batching import batches
from corpusmill.explorer import words
from corpusmill.explorer.snapshot import Row, Snapshot
from corpusmill.explorer.view import View
from corpusmill.records import SPLITS
from corpusmill.tabular.writer import write_csv
from corpusmill.warehouse.report.pages import masked, masked_address
from corpusmill.warehouse.report.timeline import Timeline, timeline, usual_period
from corpusmill.warehouse.search import Filters, Hit, Order, Query, SearchIndex

TABS = {"articles": "Articles", "concordance": "Concordance", "frequency": "Frequency", "collocates": "Collocates"}
FORMATS = {"csv": "text/csv", "jsonl": "application/x-ndjson"}

_FACETS = ("reason", "language", "outlet", "category", "split", "quality", "year")
_PAGE = {"articles": 20, "concordance": 40}  # In articles.
_COLLOCATE_SAMPLE = 250
_MOST_LINES = 400
_MOST_LANGUAGES = 8
_ARTICLE_COLUMNS = (
    *("id", "url", "outlet", "language", "published_on", "category", "split", "words", "quality"),
    *("reason", "detail", "duplicate_of", "title", "body"),
)


class Share(NamedTuple):
    value: str | None
    matching: int
    total: int

    @property
    def share(self) -> float:
        return self.matching / (self.total or 1)

    @property
    def is_doubtful(self) -> bool:
        return self.total < 30


@dataclass
class Frequencies:
    language: str | None
    matching: int
    outlets: list[Share]
    counts: Timeline | None  # Each bar has the matching articles, and then all articles.

    @property
    def percentages(self) -> Timeline | None:
        if not (counts := self.counts):
            return None
        shares = [Share(None, int(bar.parts[0]), int(bar.parts[1])) for bar in counts.bars]
        bars = [
            replace(bar, parts=[100 * one.share], is_doubtful=one.is_doubtful)
            for bar, one in zip(counts.bars, shares, strict=True)
        ]
        # The stray dates are those of all articles, which may hold no match.
        return Timeline(replace(counts.period, earlier=0, later=0), counts.unit, bars)


@dataclass
class Results:
    snapshot: Snapshot
    view: View
    tab: str
    _index: SearchIndex

    def __post_init__(self) -> None:
        self.query = self.view.query
        self._filters = self.view.filters(self._index)
        self.page_size = _PAGE.get(self.tab, 0)

    @cached_property
    def facets(self) -> dict[str, dict[str | None, int]]:
        facets = self._index.facets(self.query, self._filters, _FACETS)
        for name in ("year", "quality"):
            facets[name] = dict(sorted(facets[name].items(), key=lambda item: item[0] or "", reverse=True))
        return facets

    @property
    def count(self) -> int:
        return sum(self.facets["language"].values())

    @cached_property
    def hits(self) -> list[Hit]:
        return self._search(self.page_size, (self.view.page - 1) * self.page_size, self._order)

    @property
    def lines_an_article(self) -> int:
        return _MOST_LINES // max(len(self.hits), 1)

    @cached_property
    def lines(self) -> list[words.Line]:
        return words.concordance(self.view, self.hits, self.lines_an_article)

    @cached_property
    def frequencies(self) -> list[Frequencies]:
        """For each language apart, since a word is no rarer for the articles in other languages."""
        found = []
        for language in list(self.facets["language"])[:_MOST_LANGUAGES]:
            filters = replace(self._filters, values={**self._filters.values, "language": [language]})
            matching, total = (self._index.facets(one, filters, ["outlet", "day"]) for one in (self.query, Query("")))
            outlets = [Share(name, matching["outlet"].get(name, 0), n) for name, n in total["outlet"].items()]
            days = [{date.fromisoformat(day): n for day, n in one["day"].items() if day} for one in (matching, total)]
            counts = timeline(*days, period=usual_period(days[1])) if days[0] else None
            outlets.sort(key=lambda share: -share.matching)
            found.append(Frequencies(language, self.facets["language"][language], outlets, counts))
        return found

    @cached_property
    def sample(self) -> list[Hit]:
        return self._search(_COLLOCATE_SAMPLE, 0, "random")

    @cached_property
    def collocates(self) -> list[words.Collocate]:
        # The index counts a word's articles in the whole corpus, so the query's are counted there too.
        matching = self._index.search(self.query, Filters(rejects=None), limit=0, order="random").count
        return words.collocates(self.view, self.sample, matching, self._index.articles_with)

    @property
    def sql(self) -> str:
        return self.view.sql(self.snapshot.columns)

    @property
    def release_command(self) -> str | None:
        """A release has no rejects, and needs an article in every split."""
        if self.view.rows != "articles" or not self.facets["split"].keys() >= set(SPLITS):
            return None
        languages = sorted(filter(None, self.facets["language"]))
        return self.view.release_command(self.snapshot.home, languages, self.snapshot.columns)

    def download(self, file_format: str) -> Iterator[bytes]:
        """All the pages' rows, masked, a few at a time."""
        columns, rows = self._table()
        records = ({name: _masked(name, value) for name, value in zip(columns, row, strict=True)} for row in rows)
        if file_format == "jsonl":
            return map(msgspec.json.Encoder().encode_lines, batches(records, 200))
        heading = _csv([], columns)
        parts = (_csv(part, columns).removeprefix(heading) for part in batches(records, 200))
        return (part.encode() for part in chain([heading], parts))

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        if self.tab == "collocates":
            rows = [(one.word, one.together, len(self.sample), one.articles, one.log_dice) for one in self.collocates]
            return ("word", "together", "sample", "articles", "log_dice"), rows
        if self.tab == "frequency":
            counts: list[Sequence[Any]] = []
            for one in self.frequencies:
                counts += [(one.language, name, None, None, *rest) for name, *rest in one.outlets]
                for bar in one.counts.bars if one.counts else ():
                    counts.append((one.language, None, bar.first, bar.last, *bar.parts))
            return ("language", "outlet", "since", "until", "matching", "articles"), counts
        hits = map(self.snapshot.offered, self._index.hits(self.query, self._filters, order=self._order))
        if self.tab == "articles":
            return _ARTICLE_COLUMNS, ([getattr(hit, name) for name in _ARTICLE_COLUMNS] for hit in hits)
        lines = (
            (hit.id, hit.url, hit.outlet, hit.published_on, *match)
            for hit in hits
            for match in words.lines(self.view, hit)
        )
        return ("id", "url", "outlet", "published_on", "field", "left", "match", "right"), lines

    @property
    def _order(self) -> Order:
        """The most relevant articles are those that repeat the word, which is no fair sample of its uses."""
        return "random" if self.tab == "concordance" and self.view.order == "relevance" else self.view.order

    def _search(self, limit: int, offset: int, order: Order) -> list[Hit]:
        page = self._index.search(self.query, self._filters, limit=limit, offset=offset, order=order)
        return list(map(self.snapshot.offered, page.hits))


def _masked(column: str, value: object) -> object:
    if not isinstance(value, str) or column in ("id", "duplicate_of", "left", "match", "right"):
        return value
    return masked_address(value) if column == "url" else masked(value)


def _csv(rows: Iterable[Row], columns: Sequence[str]) -> str:
    write_csv(rows, columns, text := io.StringIO(newline=""))
    return text.getvalue()
