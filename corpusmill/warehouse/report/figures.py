"""The numbers behind the funnel, the classes, the lengths and the model scores."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from corpusmill.records import CATEGORIES
from corpusmill.warehouse.health.status import Collection

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# In the order in which a document meets them. A reason that is not here follows, under its own name.
_REASONS = {
    "bad_row": "A row of a file that could not be read",
    "too_large": "Over the size limit",
    "not_article": "A listing or another page without a story",
    "opt_out": "The publisher reserves it from text mining",
    "paywalled": "Only a teaser is public",
    "boilerplate": "Little but notices and links",
    "too_short": "Too few words",
    "non_latin": "Too many non-Latin characters",
    "html": "Markup left in the text",
    "language": "In another language",
    "duplicate": "The same text or address as an earlier article",
    "near_duplicate": "Nearly the same text as an earlier article",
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
    news = [collection for collection in collections if collection.kind == "news"]
    reasons = sum((Counter(collection.reasons) for collection in news), Counter[str]())
    left = offered = sum(collection.kept + collection.rejected for collection in news)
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
