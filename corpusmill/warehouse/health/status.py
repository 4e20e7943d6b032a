"""What the warehouse holds, in counts. `status` prints them, and the report draws them."""

from datetime import date
from typing import TYPE_CHECKING

from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.registry import kinds
from corpusmill.warehouse.health.outlets import OutletHealth, outlet_health
from corpusmill.warehouse.storage.catalog import connect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Collection(Struct):
    """The documents of one kind in one language."""

    kind: str
    language: str | None  # None for rejects whose language is not known.
    kept: int = 0
    rejected: int = 0
    splits: dict[str, int] = {}
    reasons: dict[str, int] = {}  # Commonest first.


class Source(Struct):
    """The articles of one outlet, crawled or imported."""

    outlet: str
    languages: list[str]
    articles: int
    rejected: int
    words: int
    photos: int
    first_published: date | None
    last_published: date | None


class Status(Struct):
    collections: list[Collection]
    sources: list[Source]  # Largest first.
    health: list[OutletHealth]

    @property
    def unhealthy(self) -> list[OutletHealth]:
        return [health for health in self.health if health.faults]


def read_status(home: Home) -> Status:
    with connect(home) as sql:
        return query_status(home, sql)


def query_status(home: Home, sql: "DuckDBPyConnection") -> Status:
    return Status(_collections(sql), _sources(sql), outlet_health(home, sql))


def _collections(sql: "DuckDBPyConnection") -> list[Collection]:
    collections: list[Collection] = []
    for kind, views in kinds().items():
        by_language: dict[str | None, Collection] = {}
        for language, split, reason, count in sql.execute(
            f"""SELECT language, split, NULL AS reason, count(*) AS n FROM {views.view} GROUP BY ALL
            UNION ALL SELECT language, NULL, reason, count(*) FROM {views.rejects_view} GROUP BY ALL
            ORDER BY language, n DESC, reason"""
        ).fetchall():
            collection = by_language.setdefault(language, Collection(kind, language))
            if reason:
                collection.rejected += count
                collection.reasons[reason] = count
            else:
                collection.kept += count
                collection.splits[split] = count
        collections += by_language.values()
    return collections


def _sources(sql: "DuckDBPyConnection") -> list[Source]:
    rows = sql.execute(
        """WITH kept AS (
            SELECT outlet, list_sort(list(DISTINCT language)) AS languages, count(*) AS articles, sum(words) AS words,
                count(image_path) AS photos, min(published_on) AS first_day, max(published_on) AS last_day
            FROM articles GROUP BY outlet
        ), rejected AS (SELECT outlet, count(*) AS rejected FROM rejects GROUP BY outlet)
        SELECT outlet, coalesce(languages, []), coalesce(articles, 0) AS n, coalesce(rejected, 0), coalesce(words, 0),
            coalesce(photos, 0), first_day, last_day
        FROM kept FULL JOIN rejected USING (outlet) ORDER BY n DESC, outlet"""
    ).fetchall()
    return [Source(*row) for row in rows]
