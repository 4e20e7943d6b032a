"""The SQL views, for our own queries and as `catalog.duckdb` for the stock shell. Only DuckDB itself is imported."""

import glob
import json
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import allow_many_open_files, replacing, write_atomically
from corpusmill.registry import kinds

if TYPE_CHECKING:
    import duckdb

_HISTORY_TABLES = ("runs", "evaluations")
_TABLES = (*kinds(), *_HISTORY_TABLES)
_EXTRA_COLUMNS_FILE = ".extra-columns.json"
_MAX_EXTRA_COLUMNS = 200  # Further ones are still in the `extra` map.
_SWAP_RETRIES = 20
_SIGN_OF_DAMAGE = re.compile(r"TProtocol|ZSTD|decompress|corrupt|INTERNAL Error", re.IGNORECASE)


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def extra_columns(table_folder: Path) -> dict[str, str]:
    """For each imported column that we have no field for, its key in `extra` and its name in the views."""
    path = table_folder / _EXTRA_COLUMNS_FILE
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise CorpusmillError(f"{path} is damaged. Delete it, and run `corpusmill rebuild`.") from error


def note_extra_columns(table_folder: Path, keys: Sequence[str], taken: Collection[str]) -> None:
    columns = extra_columns(table_folder)
    new = [key for key in keys if key not in columns][: _MAX_EXTRA_COLUMNS - len(columns)]
    for key in new:
        name = key.lower()
        while not name or name in taken or name in columns.values():
            name = f"extra_{name}"
        columns[key] = name
    if new:
        write_atomically(table_folder / _EXTRA_COLUMNS_FILE, json.dumps(columns).encode())


@contextmanager
def connect(home: Home, *, with_views: bool = True) -> Iterator["duckdb.DuckDBPyConnection"]:
    """The views over the tables as they are now. No writer disturbs this connection, and it blocks none."""
    import duckdb

    with ExitStack() as stack:
        views, paths = _snapshot(home, stack) if with_views else ("", {})
        spill = stack.enter_context(tempfile.TemporaryDirectory(prefix="corpusmill-"))
        connection = stack.enter_context(
            duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill})
        )
        try:
            connection.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {views}")
            yield connection
        except duckdb.Error as error:
            if (alias := re.search(r"/dev/fd/\d+", str(error))) and (path := paths.get(alias[0])):
                cause = str(error).splitlines()[0].replace(alias[0], path.name)
                raise CorpusmillError(f"{path} is damaged ({cause}). {table_remedy(path.parent)}") from error
            if type(error) is duckdb.Error or _SIGN_OF_DAMAGE.search(str(error).partition("\n")[0]):
                from corpusmill.warehouse.storage.segments import read_segment

                for path in paths.values():  # DuckDB does not say which file it was. This checks every page's sum.
                    read_segment(path)
            raise CorpusmillError(str(error)) from error


def table_remedy(folder: Path) -> str:
    if folder.name in _HISTORY_TABLES:
        return f"Restore it from a backup, or delete the folder {folder} to give up that history."
    return "`corpusmill rebuild` restores it."


def _snapshot(home: Home, stack: ExitStack) -> tuple[str, dict[str, Path]]:
    """SQL for views that last as long as `stack`, and the file behind each name in it."""
    if not home.exists:
        home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    if not all((home.tables / table).exists() for table in _TABLES):
        from corpusmill.warehouse.storage.setup import prepare_home

        prepare_home(home)
    with suppress(OSError):  # A read-only folder can still be queried.
        refresh_catalog(home)
    pinned = {table: _pin(home, table, stack) for table in _TABLES}
    sources = {table: f"[{', '.join(map(sql_text, files))}]" for table, files in pinned.items()}
    return _views(home, sources), {alias: path for files in pinned.values() for alias, path in files.items()}


def refresh_catalog(home: Home) -> None:
    """Bring `catalog.duckdb` up to date: its views name the folder's place, and the imported columns."""
    views = _views(home, {table: sql_text(f"{glob.escape(str(home.tables / table))}/*.parquet") for table in _TABLES})
    catalog, applied = home.root / "catalog.duckdb", home.state / "catalog.sql"
    if catalog.exists() and applied.exists() and applied.read_bytes() == os.fsencode(views):
        return
    import duckdb

    # An open shell holds the file, or a table is being replaced. The next command tries again.
    with suppress(duckdb.Error):
        if catalog.exists():  # In place, to keep any views that the user has added.
            with duckdb.connect(catalog) as connection:
                connection.execute(views)
        else:
            with replacing(catalog) as scratch, duckdb.connect(scratch) as connection:
                connection.execute(views)
        write_atomically(applied, os.fsencode(views))


def _views(home: Home, sources: dict[str, str]) -> str:
    scans = {table: f"read_parquet({source}, hive_partitioning = false)" for table, source in sources.items()}
    views = {table: f"FROM {scans[table]}" for table in _HISTORY_TABLES}
    for kind, names in kinds().items():
        columns = extra_columns(home.tables / kind)
        extra = "".join(f", extra[{sql_text(key)}] AS {sql_name(name)}" for key, name in columns.items())
        kept_columns = "* EXCLUDE (reason, detail, duplicate_of)"
        views[names.view] = f"SELECT {kept_columns}{extra} FROM {scans[kind]} WHERE reason IS NULL"
        views[names.rejects_view] = f"SELECT *{extra} FROM {scans[kind]} WHERE reason IS NOT NULL"
    return "".join(f"CREATE OR REPLACE VIEW {name} AS {query};\n" for name, query in views.items())


def _pin(home: Home, table: str, stack: ExitStack) -> dict[str, Path]:
    """Open a table's files, and name each by its descriptor.

    DuckDB opens a file more than once in a query, and would misread one that a writer replaced in between.
    """
    folder = home.tables / table
    allow_many_open_files()
    for _ in range(_SWAP_RETRIES):
        with suppress(FileNotFoundError), ExitStack() as attempt:  # A rebuild is swapping the folder.
            before = folder.stat().st_ino
            count = len(list(folder.glob("[0-9]*.parquet")))
            paths = [folder / f"{number:06}.parquet" for number in range(1, max(count, 1) + 1)]
            files = {f"/dev/fd/{attempt.enter_context(path.open('rb')).fileno()}": path for path in paths}
            if folder.stat().st_ino == before:
                stack.push(attempt.pop_all())
                return files
        time.sleep(0.05)
    raise CorpusmillError(f"A file is missing from {folder}. {table_remedy(folder)}")
