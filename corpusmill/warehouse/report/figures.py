"""The report's numbers: the funnel, classes, lengths, model scores, growth over time, and words in each split."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate, count
from math import ceil, log
from typing import TYPE_CHECKING

from corpusmill.records import CATEGORIES, SPLITS
from corpusmill.registry import DEFAULT_KIND
from corpusmill.warehouse.health.status import Collection, Source
from corpusmill.warehouse.storage.views import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


# In the order in which a document meets them. A reason that is not here follows, under its own name.
_REASONS = {
    "bad_row": "A row of a file that could not be read",
    "too_large": "Over the size limit",
    "not_article": "A listing or another page without a story",
    "truncated": "The page was cut off",
    "notice": "A notice, such as “back soon”, in place of the story",
    "gone": "The publisher has deleted it",
    "opt_out": "The publisher reserves it from text mining",
    "paywalled": "Only a teaser is public",
    "boilerplate": "Little but notices and links",
    "too_short": "Too few words",
    "non_latin": "Too many non-Latin characters",
    "html": "Markup left in the text",
    "language": "In another language",
    "duplicate": "The same text as an earlier article",
    "near_duplicate": "Nearly the same text as an earlier article",
    "superseded": "Another version of an article, which a later or fuller one replaced",
}
_LENGTH_EDGES = (0, 25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 2000)
_MODELS_A_TABLE = 8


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
    for reason in dict.fromkeys([*_REASONS, *reasons]):
        if reasons[reason]:
            left -= reasons[reason]
            stages.append(Stage(reason, _REASONS.get(reason, ""), reasons[reason], left))
    return Funnel(offered, stages, left)


def classes(sql: "DuckDBPyConnection") -> dict[str, dict[str, int]]:
    """Articles by language and class."""
    counts: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(CATEGORIES, 0))
    query = "SELECT language, category, count(*) FROM articles GROUP BY ALL ORDER BY ALL"
    for language, category, articles in sql.execute(query).fetchall():
        counts[language][category] = articles
    return counts


@dataclass
class Lengths:
    bins: dict[int, int]  # Articles, by the least number of words in the bin.
    median: int
    longest: int


def lengths(sql: "DuckDBPyConnection") -> dict[str, Lengths]:
    edge = " ".join(f"WHEN words >= {edge} THEN {edge}" for edge in reversed(_LENGTH_EDGES))
    rows = sql.execute(
        f"""SELECT language, histogram(CASE {edge} END), quantile_disc(words, 0.5), max(words)
        FROM articles GROUP BY language ORDER BY language"""
    ).fetchall()
    return {language: Lengths(dict.fromkeys(_LENGTH_EDGES, 0) | bins, *rest) for language, bins, *rest in rows}


@dataclass
class Scores:
    """Models that were measured on the same documents."""

    models: list[str]
    metrics: dict[str, dict[str, tuple[float, float | None, float | None]]] = field(default_factory=dict)


def scores(sql: "DuckDBPyConnection") -> dict[tuple[str, str], Scores]:
    """By release and split: the latest value and interval of each metric, for the models evaluated last."""
    tables: dict[tuple[str, str], Scores] = {}
    for release, split, model, metric, *figure in sql.execute(
        """SELECT release, split, model, metric, value, low, high FROM evaluations
        QUALIFY row_number() OVER (PARTITION BY release, split, model, metric ORDER BY evaluated_at DESC) = 1
        ORDER BY evaluated_at DESC, model, metric"""
    ).fetchall():
        table = tables.setdefault((release, split), Scores([]))
        if model not in table.models and len(table.models) < _MODELS_A_TABLE:
            table.models.append(model)
        if model in table.models:
            table.metrics.setdefault(metric, {})[model] = tuple(figure)
    return tables


_COLOURS = 7  # In style.css, beside the grey of the rest.
_STEPS = 120
_GRID_LINES = 4
_STRAY_SHARE = 0.002  # So that a few dates in 1970 or 2099 do not flatten the chart.


@dataclass
class Band:
    name: str
    colour: str
    articles: int
    outline: str  # In a box of 100 by 100. It reaches the floor, so bands are drawn from the top one down.


@dataclass
class Chart:
    """Articles by outlet over time, as the outlines of a stacked chart."""

    title: str
    bands: list[Band]  # The lowest first.
    levels: list[int]  # Of the grid lines, from the top.
    days: list[date]  # Evenly spread along the axis.


def growth_charts(sql: "DuckDBPyConnection", sources: list[Source]) -> list[Chart]:
    outlets = [source.outlet for source in sources if source.articles]
    clocks = {"By day of publication": "published_on", "By day of collection": "fetched_at::TIMESTAMP::DATE"}
    charts: list[Chart] = []
    for title, clock in clocks.items():
        counts = sql.execute(
            f"""SELECT {clock} AS day, coalesce(list_position(?::VARCHAR[], outlet) - 1, {_COLOURS}), count(*)
            FROM articles WHERE day IS NOT NULL GROUP BY ALL ORDER BY day""",
            [outlets[:_COLOURS]],
        ).fetchall()
        # One day is no growth, but is drawn if there is nothing better.
        if counts and (counts[0][0] != counts[-1][0] or not charts):
            charts.append(_chart(title, counts, outlets))
    return charts


def _chart(title: str, counts: list[tuple[date, int, int]], outlets: list[str]) -> Chart:
    running = list(accumulate(articles for _, _, articles in counts))
    total = running[-1]
    first, last = (
        next(day for (day, _, _), so_far in zip(counts, running, strict=True) if so_far >= share * total)
        for share in (_STRAY_SHARE, 1 - _STRAY_SHARE)
    )
    span = (last - first).days + 1
    days_a_step = ceil(span / _STEPS)  # Whole days, or a steady growth would look jagged.
    steps = ceil(span / days_a_step)
    added = [[0] * (steps + 1) for _ in range(_COLOURS + 1)]
    for day, band, articles in counts:
        added[band][min(max((day - first).days // days_a_step + 1, 0), steps)] += articles

    gap = _round_step(total / _GRID_LINES)
    rest = outlets[_COLOURS:]
    names = [*outlets[:_COLOURS], rest[0] if len(rest) == 1 else f"{len(rest):,} others"]
    bands, heights = [], [0] * (steps + 1)
    for colour, (name, own) in enumerate(zip(names, added, strict=False)):
        if any(own):
            heights = [below + height for below, height in zip(heights, accumulate(own), strict=True)]
            points = (f"{100 * x / steps:.2f},{100 - 100 * y / (gap * _GRID_LINES):.2f}" for x, y in enumerate(heights))
            bands.append(Band(name, f"c{colour}", sum(own), f"M0,100 {' '.join(points)} 100,100Z"))
    days = list(dict.fromkeys(first + timedelta((span - 1) * part // 2) for part in range(3)))
    return Chart(title, bands, [gap * line for line in range(_GRID_LINES, -1, -1)], days)


def _round_step(least: float) -> int:
    steps = (int(size * 10**power) for power in count() for size in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    return next(step for step in steps if step >= least)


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
    unique_words: int = 0


def split_sizes(sql: "DuckDBPyConnection", *, exact: bool = False) -> list[SplitSize]:
    rows = sql.execute(
        """SELECT language, split, count(*), sum(words) FROM articles
        GROUP BY language, split ORDER BY language, list_position(?, split)""",
        [list(SPLITS)],
    ).fetchall()
    sizes = [SplitSize(*row) for row in rows]
    if not sizes:
        return []
    share = _WORDS_READ / max(sum(size.words for size in sizes), 1)
    for size in sizes:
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
    return sizes
