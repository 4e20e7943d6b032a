"""The report's numbers: the funnel, classes, lengths, growth over time, and words in each split.

The queries name the tables of a `Summary`.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from math import log
from typing import TYPE_CHECKING, Any

from corpusmill.records import SPLITS
from corpusmill.registry import DEFAULT_KIND
from corpusmill.warehouse.health.status import Collection
from corpusmill.warehouse.report.timeline import Period, Timeline, timeline, usual_period
from corpusmill.warehouse.storage.views import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


# In the order in which a document meets them. A reason that is not here follows, under its own name.
REASONS = {
    "bad_row": "A row of a file that could not be read",
    "error": "corpusmill or a step failed on it",
    "too_large": "Over the size limit",
    "not_article": "A listing or another page without a story",
    "truncated": "The page was cut off",
    "notice": "A notice, such as “back soon”, in place of the story",
    "gone": "The publisher has deleted it",
    "opt_out": "The publisher has opted out of AI training",
    "paywalled": "Only a teaser is public",
    "boilerplate": "Mostly boilerplate and links",
    "too_short": "Too few words",
    "non_latin": "Too many non-Latin characters",
    "html": "Markup left in the text",
    "language": "In another language",
    "duplicate": "The same text as an earlier article",
    "near_duplicate": "Nearly the same text as an earlier article",
    "superseded": "Replaced by a later or fuller version of the article",
}
_LENGTH_EDGES = (0, 25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 2000)


@dataclass
class Stage:
    reason: str
    meaning: str
    dropped: int
    left: int


@dataclass
class Funnel:
    offered: int
    stages: list[Stage]
    kept: int


def funnel(collections: list[Collection]) -> Funnel:
    own = [collection for collection in collections if collection.kind == DEFAULT_KIND]
    reasons = sum((Counter(collection.reasons) for collection in own), Counter[str]())
    left = offered = sum(collection.kept + collection.rejected for collection in own)
    stages = []
    for reason in dict.fromkeys([*REASONS, *reasons]):
        if reasons[reason]:
            left -= reasons[reason]
            stages.append(Stage(reason, REASONS.get(reason, ""), reasons[reason], left))
    return Funnel(offered, stages, left)


def classes(sql: "DuckDBPyConnection") -> dict[str, dict[str | None, int]]:
    """Articles by language and class. Those without a class come last, under None, or under "" as `COUNTS` has it."""
    counts: dict[str, dict[str | None, int]] = defaultdict(dict)
    query = """SELECT language, class, sum(n) AS total FROM counts WHERE reason IS NULL
        GROUP BY 1, 2 ORDER BY 1, coalesce(class, '') = '', total DESC, 2"""
    for language, category, articles in sql.execute(query).fetchall():
        counts[language][category] = articles
    return dict(counts)


@dataclass
class Lengths:
    bins: dict[int, int]  # Articles, by the least number of words in the bin.
    median: int
    longest: int


def lengths(sql: "DuckDBPyConnection") -> dict[str, Lengths]:
    results = {}
    for (language,), articles in _totals(sql, "lengths", "language", "words").items():
        bins, words = dict.fromkeys(_LENGTH_EDGES, 0), sorted(articles)
        for length, count in articles.items():
            bins[_LENGTH_EDGES[bisect_right(_LENGTH_EDGES, length) - 1]] += count
        running = list(accumulate(articles[length] for length in words))
        results[language] = Lengths(bins, words[bisect_left(running, running[-1] / 2)], words[-1])
    return results


def _totals(sql: "DuckDBPyConnection", table: str, groups: str, column: str) -> dict[tuple[str, ...], dict[Any, int]]:
    """For each group, the articles with each value of a column."""
    rows = sql.execute(
        f"""SELECT {groups}, list({column}), list(total)
        FROM (SELECT {groups}, {column}, sum(n)::BIGINT AS total FROM {table} GROUP BY ALL)
        GROUP BY ALL ORDER BY {groups}"""
    ).fetchall()
    return {tuple(group): dict(zip(values, totals, strict=True)) for *group, values, totals in rows}


Days = dict[date, int]
_COLOURS = 7  # In style.css, beside the grey of the rest.


@dataclass
class Growth:
    """Of one language."""

    collected: Timeline | None
    undated: int
    published: Timeline | None  # It has a series for each of `outlets`, and one for the `others`.
    outlets: list[tuple[str, int]]  # With their articles in the chart, the largest first.
    others: list[tuple[str, int]]


@dataclass
class Dates:
    dated: int
    period: Period | None  # None where most articles have no date, since the rest cannot speak for them.


def growth(sql: "DuckDBPyConnection") -> tuple[dict[str, Growth], dict[str, Dates]]:
    """Each language's charts, and each outlet's dates."""
    by_language: dict[str, dict[str, Days]] = defaultdict(dict)
    by_outlet: dict[str, list[Days]] = defaultdict(list)
    undated_languages, undated_outlets = Counter[str](), Counter[str]()
    for (language, outlet), days in _totals(sql, "published", "language, outlet", "day").items():
        undated = days.pop(None, 0)
        undated_languages[language] += undated
        undated_outlets[outlet] += undated
        by_language[language][outlet] = days
        by_outlet[outlet].append(days)
    charts, dates = {}, {}
    for (language,), days in _totals(sql, "collected", "language", "day").items():
        days.pop(None, None)
        charts[language] = Growth(timeline(days), undated_languages[language], *_published(by_language[language]))
    for outlet, each in by_outlet.items():
        dated = sum((days := _added(each)).values())
        dates[outlet] = Dates(dated, usual_period(days) if dated >= undated_outlets[outlet] else None)
    return charts, dates


def _published(outlets: dict[str, Days]) -> tuple[Timeline | None, list[tuple[str, int]], list[tuple[str, int]]]:
    if not (total := _added(outlets.values())):
        return None, [], []
    period = usual_period(total)
    strays = {day for day in total if not period.first <= day <= period.last}
    drawn = {
        outlet: sum(days.values()) - sum(days[day] for day in days.keys() & strays) for outlet, days in outlets.items()
    }
    ranked = (+Counter(drawn)).most_common()
    series = [outlets[outlet] for outlet, _ in ranked]
    return timeline(*series[:_COLOURS], _added(series[_COLOURS:]), period=period), ranked[:_COLOURS], ranked[_COLOURS:]


def _added(each: Iterable[Days]) -> Days:
    total = Counter[date]()
    for days in each:
        total.update(days)
    return total


_WORDS_READ = 16_000_000  # In a larger corpus, the large splits are sampled.
_SMALL_SPLIT_WORDS = 1_000_000  # So much of each split is always read.

# Only distinct tokens are cleaned: a WHERE on `word` would be pushed down to every token, at four times the cost.
_COUNTS = r"""
WITH sampled AS NOT MATERIALIZED (
    SELECT body, words, CASE {parts} END::USMALLINT AS part, hash(id) / 2 ** 64 / ($1::DOUBLE[])[part] AS draw
    FROM articles WHERE draw <= 1
), tokens AS (
    SELECT part, token, bool_or(in_half) AS in_half
    FROM (
        SELECT part, draw < 0.5 AS in_half, unnest(string_split(replace(body, chr(10), ' '), ' ')) AS token
        FROM sampled
    ) GROUP BY part, token
), cleaned AS (
    SELECT part, lower(regexp_extract(token, '\pL(?:.*[\pL\pM])?')) AS word, bool_or(in_half) AS in_half
    FROM tokens GROUP BY part, word
)
FROM (SELECT part, count_if(word <> ''), count_if(word <> '' AND in_half) FROM cleaned GROUP BY part)
JOIN (SELECT part, sum(words), sum(words * (draw < 0.5)::INT) FROM sampled GROUP BY part) USING (part)
"""


@dataclass
class SplitSize:
    """Words and unique words, as in the Romanian paper's Table 1."""

    language: str
    split: str
    articles: int
    words: int
    share_read: float = 1
    unique_words: int | None = None  # Until `count_unique_words` has run.


def split_sizes(sql: "DuckDBPyConnection") -> list[SplitSize]:
    rows = sql.execute(
        """SELECT language, split, sum(n), sum(words) FROM counts WHERE reason IS NULL
        GROUP BY language, split ORDER BY language, list_position(?, split)""",
        [list(SPLITS)],
    ).fetchall()
    return [SplitSize(*row) for row in rows]


def count_unique_words(sql: "DuckDBPyConnection", sizes: list[SplitSize], *, exact: bool = False) -> None:
    """This reads the texts, so it takes seconds."""
    if not sizes:
        return
    share = _WORDS_READ / max(sum(size.words for size in sizes), 1)
    for size in sizes:
        size.unique_words = 0
        size.share_read = 1 if exact else min(1, max(share, _SMALL_SPLIT_WORDS / max(size.words, 1)))

    parts = " ".join(
        f"WHEN language = {sql_text(size.language)} AND split = {sql_text(size.split)} THEN {part}"
        for part, size in enumerate(sizes, 1)
    )
    counts = sql.execute(_COUNTS.format(parts=parts), [[size.share_read for size in sizes]]).fetchall()
    for part, unique, unique_in_half, words, words_in_half in counts:
        size = sizes[part - 1]
        size.unique_words = unique
        if unique_in_half and 0 < words_in_half < words:
            # Heaps' law: the vocabulary grows as a power of the text, here the power seen from half the sample to all.
            power = min(log(unique / unique_in_half, words / words_in_half), 1)
            size.unique_words = round(unique * (size.words / words) ** power)
