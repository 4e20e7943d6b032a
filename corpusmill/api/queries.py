"""DuckDB relations that outlive the call that made them.

A relation reads the table files that were there when it was made, through open descriptors. Relations over the same
files share one snapshot, whose files are closed when the last of them, and the last of their Arrow streams, is gone.
"""

import os
import weakref
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Any

import duckdb

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.storage.catalog import connect


class _Snapshot:
    def __init__(self, home: Home) -> None:
        stack = ExitStack()
        self.connection = stack.enter_context(connect(home))
        self.taken_at = datetime.now(UTC)
        weakref.finalize(self, stack.close)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        return pa.table({"taken_at": [self.taken_at]}).__arrow_c_stream__(requested_schema)


_snapshots: weakref.WeakValueDictionary[object, _Snapshot] = weakref.WeakValueDictionary()


def relation(home: Home, query: str, params: Any = None) -> duckdb.DuckDBPyRelation:
    try:
        only_reads = all(one.type == duckdb.StatementType.SELECT for one in duckdb.extract_statements(query))
        # A statement such as DROP VIEW must not reach the relations of other calls.
        cursor = _cursor(_shared_snapshot(home) if only_reads else _Snapshot(home))
        return cursor.sql(query, params=params)
    except duckdb.Error as error:
        raise CorpusmillError(str(error)) from None


def _shared_snapshot(home: Home) -> _Snapshot:
    files: list[object] = []
    for path in sorted(home.tables.glob("*/*")):
        with suppress(FileNotFoundError):  # A writer has just replaced it.
            found = path.stat()
            files.append((path, found.st_ino, found.st_mtime_ns, found.st_size))
    key = os.getpid(), home, *files  # A forked worker cannot use its parent's DuckDB.
    snapshot = _snapshots[key] = _snapshots.get(key) or _Snapshot(home)
    return snapshot


def _cursor(snapshot: _Snapshot) -> duckdb.DuckDBPyConnection:
    """Each relation has its own, since a connection can stream only one result at a time."""
    cursor = snapshot.connection.cursor()
    cursor.execute("SET TimeZone = 'UTC'")
    cursor.execute("SET python_scan_all_frames = true")  # So that a query can name the caller's data frames.
    cursor.register("snapshot", snapshot)  # DuckDB holds what is registered for as long as anything reads from here.
    return cursor
