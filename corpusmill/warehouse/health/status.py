"""What the warehouse holds, in counts. `status` prints them, and the report draws them."""

from datetime import date
from typing import TYPE_CHECKING

from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.registry import DEFAULT_KIND, kinds
from corpusmill.warehouse.health.outlets import OutletHealth, outlet_health
from corpusmill.warehouse.storage.catalog import connect, scan, table_files

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Of the news table. Version 0.1.0 stored an article with no section as `Other`; until a rebuild, its class here is ''.
COUNTS = """SELECT _file, outlet, language, split, reason,
    if(category = 'Other' AND category_raw IS NULL, '', category) AS class,
    count(*) AS n, sum(words)::BIGINT AS words, count(image_path) AS photos,
    min(published_on) AS first_day, max(published_on) AS last_day
FROM {documents} GROUP BY ALL"""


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
        files = table_files(sql, DEFAULT_KIND)
        sql.execute(f"CREATE TEMP TABLE counts AS {COUNTS.format(documents=scan(files, files))}")
        return query_status(home, sql)


def query_status(home: Home, sql: "DuckDBPyConnection") -> Status:
    """`sql` has the table `counts`, as `COUNTS` makes it."""
    return Status(_collections(sql), _sources(sql), outlet_health(home, sql))


def _collections(sql: "DuckDBPyConnection") -> list[Collection]:
    collections: list[Collection] = []
    for kind in kinds():
        by_language: dict[str | None, Collection] = {}
        counts = "counts"
        if kind != DEFAULT_KIND:
            files = table_files(sql, kind)
            counts = f"(SELECT language, split, reason, 1 AS n FROM {scan(files, files)})"
        for language, split, reason, count in sql.execute(
            f"""SELECT language, if(reason IS NULL, split, NULL), reason, sum(n) AS total FROM {counts}
            GROUP BY ALL ORDER BY language, total DESC, reason"""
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
            SELECT outlet, list_sort(list(DISTINCT language)) AS languages, sum(n) AS articles, sum(words) AS words,
                sum(photos) AS photos, min(first_day) AS first_day, max(last_day) AS last_day
            FROM counts WHERE reason IS NULL GROUP BY outlet
        ), rejected AS (SELECT outlet, sum(n) AS rejected FROM counts WHERE reason IS NOT NULL GROUP BY outlet)
        SELECT outlet, coalesce(languages, []), coalesce(articles, 0) AS n, coalesce(rejected, 0), coalesce(words, 0),
            coalesce(photos, 0), first_day, last_day
        FROM kept FULL JOIN rejected USING (outlet) ORDER BY n DESC, outlet"""
    ).fetchall()
    return [Source(*row) for row in rows]
