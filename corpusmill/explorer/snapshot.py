"""The tables as the pages read them. What is slow to work out is kept until a file changes."""

import threading
import weakref
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from corpusmill.config.home import Home
from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.registry import DEFAULT_KIND
from corpusmill.warehouse.health.outlets import clearings_file
from corpusmill.warehouse.release.manifest import WITHHELD
from corpusmill.warehouse.report.overview import overview
from corpusmill.warehouse.report.summary import Summary
from corpusmill.warehouse.search import Hit
from corpusmill.warehouse.storage.catalog import connect, scan
from corpusmill.warehouse.storage.relearn import repeats_file
from corpusmill.warehouse.storage.removals import removals_file
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.views import extra_columns

Row = dict[str, Any]

# What a page may show of a row whose text the publisher has reserved or deleted.
_NEVER_WITHHELD = {
    *("id", "url", "outlet", "language", "published_on", "fetched_at", "words", "split"),
    *("reason", "duplicate_of", "run", "batch", "capture"),
}


class Snapshot:
    """Its files stay open until the last request that uses it has ended."""

    def __init__(self, home: Home, earlier: "Snapshot | None" = None) -> None:
        self.home, self.settings = home, Settings.load(home)
        self.languages = load_languages(self.settings)
        self._extra_columns = extra_columns(home.tables / DEFAULT_KIND)
        with ExitStack() as stack:
            self._sql = stack.enter_context(connect(home))
            self._sql.execute("SET parquet_metadata_cache = true")
            self.columns = self._sql.sql("FROM articles").columns
            self.summary: Summary = Summary(self._sql, earlier.summary if earlier else None)
            self.withheld = self.summary.withheld
            weakref.finalize(self, stack.pop_all().close)

    @cached_property
    def overview(self) -> dict[str, Any]:
        with self._sql.cursor() as sql:
            sql.execute("SET TimeZone = 'UTC'")
            return overview(self.home, self.settings, sql, self.summary)

    @cached_property
    def rules(self) -> Rules:
        return Rules.load(self.home, self.settings)

    def language_name(self, code: str | None) -> str:
        return language.name if code and (language := self.languages.get(code)) else code or "Unknown"

    def query(self, text: str, *parameters: object) -> list[Row]:
        with self._sql.cursor() as sql:
            sql.execute("SET TimeZone = 'UTC'")
            return sql.sql(text, params=parameters).to_arrow_table().to_pylist()

    def rows_at(self, places: list[Row], columns: str) -> list[Row]:
        """Naming their files and batches spares reading the others."""
        files = scan(self.summary.files, (place["_file"] for place in places))
        batches = ", ".join(str(place["batch"]) for place in places)
        query = f"SELECT {columns} FROM {files} WHERE batch IN ({batches}) AND id IN ?::VARCHAR[]"
        return self.query(query, [place["id"] for place in places])

    def row(self, row_id: str) -> Row | None:
        """An article or a reject, without anything that is withheld."""
        if not (places := self.summary.places("id", row_id)):
            return None
        row = self.rows_at(places, "* EXCLUDE (_file)")[0]
        row |= {name: dict(row["extra"] or ()).get(key) for key, name in self._extra_columns.items()}
        if row_id in self.withheld:
            return {name: value if name in _NEVER_WITHHELD else None for name, value in row.items()}
        return row

    def offered(self, hit: Hit) -> Hit:
        """The hit, without anything that is withheld."""
        is_withheld = hit.id in self.withheld or hit.reason in WITHHELD
        return msgspec.structs.replace(hit, title=None, body=None, detail=None) if is_withheld else hit


class Snapshots:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._lock = threading.Lock()
        self._latest: tuple[list[object], Snapshot] | None = None

    def current(self) -> Snapshot:
        with self._lock:
            stamp = self._stamp()
            if not self._latest or self._latest[0] != stamp:
                self._latest = stamp, Snapshot(self.home, self._latest[1] if self._latest else None)
            return self._latest[1]

    def _stamp(self) -> list[object]:
        home = self.home
        watched: list[Path] = [home.settings_file, clearings_file(home), home.state / "generations"]
        watched += [removals_file(home), repeats_file(home, DEFAULT_KIND)]
        stamp: list[object] = []
        for path in (*watched, *sorted(home.tables.glob("*/*.parquet"))):
            with suppress(FileNotFoundError):
                facts = path.stat()
                stamp.append((path, facts.st_ino, facts.st_size, facts.st_mtime_ns))
        return stamp
