"""Querying a snapshot of the tables. Only DuckDB itself is imported."""

import glob
import os
import re
import resource
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.files import allow_many_open_files
from corpusmill.warehouse.storage.views import (
    COMMITTED,
    TABLES,
    is_upgrade_due,
    refresh_catalog,
    replaced_table,
    sql_text,
    table_remedy,
    view_definitions,
)

if TYPE_CHECKING:
    import duckdb

_SWAP_RETRIES = 100
_SHARE_OF_FILES = 8  # A table takes one in so many of the files that may be open.
_SIGN_OF_DAMAGE = re.compile(r"TProtocol|ZSTD|decompress|corrupt|INTERNAL Error", re.IGNORECASE)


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
            with suppress(duckdb.InvalidInputException):  # In a notebook without ipywidgets it cannot be set.
                connection.execute("SET enable_progress_bar = false")
            connection.execute(f"SET TimeZone = 'UTC'; {views}")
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


def _snapshot(home: Home, stack: ExitStack) -> tuple[str, dict[str, Path]]:
    """SQL for views that last as long as `stack`, and the file behind each name in it."""
    if not home.exists:
        home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    if is_upgrade_due(home):
        from corpusmill.warehouse.storage.rebuild import finish_upgrade

        with suppress(WriteError):  # A read-only folder is queried as it is.
            finish_upgrade(home)
    if not all((home.tables / table).exists() for table in TABLES):
        from corpusmill.warehouse.storage.setup import prepare_home

        prepare_home(home)
    with suppress(OSError):  # A read-only folder can still be queried.
        refresh_catalog(home)
    pinned = {table: pin_table(home, table, stack) for table in TABLES}
    sources = {table: f"[{', '.join(map(sql_text, files))}]" for table, files in pinned.items()}
    macros = "".join(f"CREATE MACRO files_of_{table}() AS {source};" for table, source in sources.items())
    paths = {alias: path for files in pinned.values() for alias, path in files.items()}
    return view_definitions(home, sources) + macros, paths


def table_files(sql: "duckdb.DuckDBPyConnection", table: str) -> dict[int, str]:
    """The files behind a connection's views, each under a number that changes whenever its contents do."""
    from xxhash import xxh3_64_intdigest

    [(sources,)] = sql.execute(f"SELECT files_of_{table}()").fetchall()
    files = {}
    for source in sources:
        facts = Path(re.sub(r"\[(.)\]", r"\1", source)).stat()  # Without what `glob.escape` added.
        files[xxh3_64_intdigest(f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns}".encode()) >> 1] = source
    return files


def scan(files: Mapping[int, str], versions: Iterable[int]) -> str:
    """SQL for the rows, kept or not, in some of the `table_files`. Each has its file's number as `_file`."""
    versions = list(dict.fromkeys(versions))
    sources = f"[{', '.join(sql_text(files[version]) for version in versions)}]"
    return f"""(SELECT * EXCLUDE ("file name"),
        ({versions}::BIGINT[])[list_position({sources}, "file name")] AS _file
        FROM read_parquet({sources}, hive_partitioning = false, filename = 'file name'))"""


def pin_table(home: Home, table: str, stack: ExitStack) -> dict[str, Path]:
    """Open a table's files, and name each by its descriptor.

    DuckDB opens a file more than once in a query, and would misread one that a writer replaced in between.
    Where too few files may be open, the oldest, which change least, go by their paths.
    """
    allow_many_open_files()
    most_open = max(1, min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**31, 1 << 20) // _SHARE_OF_FILES)
    for _ in range(_SWAP_RETRIES):
        folder = home.tables / table
        if not folder.exists() and replaced_table(home, table).exists():
            folder = replaced_table(home, table)
        with suppress(FileNotFoundError), ExitStack() as attempt:  # A rebuild is swapping the folder.
            before = folder.stat().st_ino
            sources = _sources(folder)
            unpinned = sources[:-most_open]
            handles = [attempt.enter_context(source.open("rb")) for source in sources[-most_open:]]
            # A commit can change several files, and must be seen whole or not at all.
            inodes = [os.fstat(handle.fileno()).st_ino for handle in handles]
            is_whole = (
                len(handles) == 1 or [source.stat().st_ino for source in _sources(folder)[len(unpinned) :]] == inodes
            )
            files = {glob.escape(str(source)): source for source in unpinned}
            files |= {f"/dev/fd/{handle.fileno()}": folder / Path(handle.name).name for handle in handles}
            if is_whole and folder.stat().st_ino == before:
                stack.push(attempt.pop_all())
                return files
        time.sleep(0.02)
    raise CorpusmillError(f"A file is missing from {folder}. {table_remedy(folder)}")


def _sources(folder: Path) -> list[Path]:
    found = {path.name: path for place in (folder, folder / COMMITTED) for path in place.glob("[0-9]*.parquet")}
    names = (f"{number:06}.parquet" for number in range(1, max(len(found), 1) + 1))
    return [found.get(name, folder / name) for name in names]
