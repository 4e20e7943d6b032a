"""The news table in a few small tables of counts, from which the overview is drawn.

They are counted for each table file apart. So after a commit, only the files that it changed are read.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusmill.registry import DEFAULT_KIND
from corpusmill.warehouse.health.status import COUNTS
from corpusmill.warehouse.release.manifest import WITHHELD
from corpusmill.warehouse.report import samples
from corpusmill.warehouse.storage.catalog import scan, table_files

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DOCUMENTS = """SELECT _file, id, batch, outlet, language, split, reason, duplicate_of, category, category_raw,
    words, image_path, published_at, published_on, fetched_at::TIMESTAMP::DATE AS collected_on FROM {scan}"""
_KEPT = "FROM documents WHERE reason IS NULL GROUP BY ALL"
_TABLES = {
    "counts": COUNTS.format(documents="documents"),
    "published": f"SELECT _file, language, outlet, published_on AS day, count(*) AS n {_KEPT}",
    "collected": f"SELECT _file, language, collected_on AS day, count(*) AS n {_KEPT}",
    "lengths": f"SELECT _file, language, coalesce(words, 0) AS words, count(*) AS n {_KEPT}",
    "sample_articles": samples.choose_articles("documents WHERE reason IS NULL", "_file"),
    "sample_rejects": samples.choose_rejects("documents WHERE reason IS NOT NULL", "_file"),
    "places": "SELECT _file, id, batch, reason, duplicate_of FROM documents",
}


class Summary:
    """Of the files that `sql` reads. It takes from an `earlier` summary what that has of the same files."""

    def __init__(self, sql: "DuckDBPyConnection", earlier: "Summary | None" = None) -> None:
        self.files = table_files(sql, DEFAULT_KIND)
        # The samples that have been read, by their file and id.
        self.samples: dict[tuple[int, str], samples.Sample] = {}
        self._by_file: dict[int, dict[str, pa.Table]] = {}
        if earlier:
            self.samples = {key: sample for key, sample in earlier.samples.copy().items() if key[0] in self.files}
            self._by_file = {file: tables for file, tables in earlier._by_file.items() if file in self.files}
        if new := [file for file in self.files if file not in self._by_file]:
            self._by_file |= _summarised(sql, self.files, new)
        self._tables = {name: pa.concat_tables(one[name] for one in self._by_file.values()) for name in _TABLES}
        own = self._places("reason", list(WITHHELD))["id"].to_pylist()
        # An earlier version or a copy would give the same text away.
        self.withheld: set[str] = {*own, *self._places("duplicate_of", own)["id"].to_pylist()}

    def register(self, sql: "DuckDBPyConnection") -> None:
        """Let the queries of this connection name the tables."""
        for name in _TABLES.keys() - {"places"}:
            sql.register(name, self._tables[name].combine_chunks())

    def places(self, column: str, value: str) -> list[dict[str, Any]]:
        """The `_file`, `id` and `batch` of the rows with this `id`, or with this `duplicate_of`."""
        return self._places(column, [value]).to_pylist()

    def reasons(self, outlet: str) -> list[dict[str, Any]]:
        """Each `reason` for which an outlet has rejects, with its `count`, the commonest first."""
        rejects = self._tables["counts"].filter((pc.field("outlet") == outlet) & pc.field("reason").is_valid())
        counts = rejects.group_by("reason").aggregate([("n", "sum")]).rename_columns({"n_sum": "count"})
        return counts.sort_by([("count", "descending"), ("reason", "ascending")]).to_pylist()

    def _places(self, column: str, values: list[str]) -> pa.Table:
        places = self._tables["places"]
        return places.filter(pc.is_in(places[column], pa.array(values, pa.string()))) if values else places[:0]


def _summarised(sql: "DuckDBPyConnection", files: dict[int, str], new: list[int]) -> dict[int, dict[str, pa.Table]]:
    by_file: dict[int, dict[str, pa.Table]] = {file: {} for file in new}
    sql.execute(f"CREATE TEMP TABLE documents AS {_DOCUMENTS.format(scan=scan(files, new))}")
    for name, query in _TABLES.items():
        table = sql.sql(query).to_arrow_table()
        table = table.take(pc.sort_indices(table["_file"]))
        for file in new:
            first, end = (np.searchsorted(table["_file"].to_numpy(), file, side) for side in ("left", "right"))
            by_file[file][name] = table[first:end]
    sql.execute("DROP TABLE documents")
    return by_file
