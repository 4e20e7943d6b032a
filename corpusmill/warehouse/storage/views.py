"""The SQL views, and `catalog.duckdb`, which has them for the stock shell."""

import glob
import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from corpusmill.config.home import FORMAT_VERSION, Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing, write_atomically
from corpusmill.registry import kinds

_HISTORY_TABLES = ("runs", "evaluations")
TABLES = (*kinds(), *_HISTORY_TABLES)
_EXTRA_COLUMNS_FILE = ".extra-columns.json"
_MAX_EXTRA_COLUMNS = 200  # Further ones are still in the `extra` map.
COMMITTED = ".committed"  # Holds a table's new files between their commit and their move into place.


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
    taken = {name.lower() for name in taken}
    new = [key for key in keys if key not in columns][: _MAX_EXTRA_COLUMNS - len(columns)]
    for key in new:
        name = key.lower()
        while not name or name in taken or name in columns.values():
            name = f"extra_{name}"
        columns[key] = name
    if new:
        write_atomically(table_folder / _EXTRA_COLUMNS_FILE, json.dumps(columns).encode())


def table_remedy(folder: Path) -> str:
    if folder.name in _HISTORY_TABLES:
        return f"Restore it from a backup, or delete the folder {folder} to give up that history."
    return "`corpusmill rebuild` restores it."


def refresh_catalog(home: Home) -> None:
    """Bring `catalog.duckdb` up to date: its views name the folder's place, and the imported columns."""
    views = view_definitions(
        home, {table: sql_text(f"{glob.escape(str(home.tables / table))}/*.parquet") for table in TABLES}
    )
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


def view_definitions(home: Home, sources: dict[str, str]) -> str:
    scans = {table: f"read_parquet({source}, hive_partitioning = false)" for table, source in sources.items()}
    views = {table: f"FROM {scans[table]}" for table in _HISTORY_TABLES}
    for kind, names in kinds().items():
        columns = extra_columns(home.tables / kind)
        extra = "".join(f", extra[{sql_text(key)}] AS {sql_name(name)}" for key, name in columns.items())
        kept_columns = "* EXCLUDE (reason, detail, duplicate_of)"
        views[names.view] = f"SELECT {kept_columns}{extra} FROM {scans[kind]} WHERE reason IS NULL"
        views[names.rejects_view] = f"SELECT *{extra} FROM {scans[kind]} WHERE reason IS NOT NULL"
    return "".join(f"CREATE OR REPLACE VIEW {name} AS {query};\n" for name, query in views.items())


def replaced_table(home: Home, kind: str) -> Path:
    """Where a table lies for the moment between its going and its replacement's coming."""
    return home.state / f"{kind}-old-table"


def upgrade_marker(home: Home) -> Path:
    """It is there from the moment when `FORMAT` changes until every table has been upgraded."""
    return home.root / "UPGRADING"


def is_upgrade_due(home: Home) -> bool:
    return home.exists and (home.format < FORMAT_VERSION or upgrade_marker(home).exists())
