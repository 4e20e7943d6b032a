"""The figures of a manifest that come from its list of rows."""

from pathlib import Path

import duckdb
from pyarrow import dataset

from corpusmill.config.home import Home
from corpusmill.records import SPLITS
from corpusmill.registry import find_kind
from corpusmill.warehouse.release.ledger import read_rows
from corpusmill.warehouse.release.manifest import Changes, Manifest, Source
from corpusmill.warehouse.storage.catalog import sql_name


def summarise(sql: duckdb.DuckDBPyConnection, manifest: Manifest, rows: Path) -> None:
    # Through Arrow, since DuckDB would take a `[` or `*` in the folder's name for a pattern.
    sql.register("listed", dataset.dataset(rows))
    sources = (
        "SELECT outlet, count(*) n, min(published_on), max(published_on) FROM listed GROUP BY 1 ORDER BY n DESC, 1"
    )
    manifest.sources = [Source(*row) for row in sql.execute(sources).fetchall()]
    lacking = "SELECT count(*) - count(published_on), count(*) FILTER (NOT has_address) FROM listed"
    [(manifest.undated, manifest.without_address)] = sql.execute(lacking).fetchall()
    for column, names in find_kind(manifest.kind).release.classes.items():
        if column in manifest.columns:
            found = sql.execute(f"SELECT {sql_name(column)}, split, count(*) FROM listed GROUP BY ALL").fetchall()
            counts = {(name, split): count for name, split, count in found}
            manifest.classes[column] = {
                name: {split: counts.get((name, split), 0) for split in SPLITS} for name in names
            }


def changes_since(sql: duckdb.DuckDBPyConnection, manifest: Manifest, last: Manifest, home: Home) -> Changes:
    """After `summarise`."""
    compared = ["text", "split", *(manifest.classes.keys() & last.classes.keys())]
    sql.register("earlier", read_rows(home, last, ["id", *compared]))
    differs = " OR ".join(f"listed.{name} IS DISTINCT FROM earlier.{name}" for name in map(sql_name, compared))
    [(added, removed, changed)] = sql.execute(
        f"""SELECT count(*) FILTER (earlier.id IS NULL), count(*) FILTER (listed.id IS NULL),
            count(*) FILTER (listed.id = earlier.id AND ({differs}))
        FROM listed FULL JOIN earlier ON listed.id = earlier.id"""
    ).fetchall()
    old_shards = {shard.sha256 for shard in last.files.values()}
    return Changes(
        last.version,
        added,
        removed,
        changed,
        columns_added=[name for name in manifest.columns if name not in last.columns],
        columns_removed=[name for name in last.columns if name not in manifest.columns],
        unchanged_shards=sum(shard.sha256 in old_shards for shard in manifest.files.values()),
    )
