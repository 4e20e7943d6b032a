"""Where a run keeps what grows with a site's size, so that its memory does not."""

import itertools
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from corpusmill.errors import CorpusmillError

_SETUP = """
PRAGMA temp_store = FILE;
PRAGMA journal_mode = OFF;
CREATE TABLE fates (key INTEGER PRIMARY KEY, fate INTEGER);
CREATE TABLE links (chain, key, page, PRIMARY KEY (chain, key)) WITHOUT ROWID;
CREATE INDEX links_by_page ON links (chain, page);
CREATE TABLE waiting (
    frontier, age, tier, position, arrival, candidate, PRIMARY KEY (frontier, age, tier, position, arrival)
) WITHOUT ROWID;
BEGIN;
"""


class Scratch:
    """SQLite's temporary database: 2 MB in memory, and the rest in a nameless file that no crash leaves behind."""

    def __init__(self) -> None:
        self.numbers = itertools.count()
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(_SETUP)
        self._fault: sqlite3.Error | None = None

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._broken(error) from error

    def run_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._database.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._broken(error) from error

    def close(self) -> None:
        self._database.close()

    def _broken(self, error: sqlite3.Error) -> CorpusmillError:
        """Half a list could make a sitemap look finished, so after one fault nothing more is answered."""
        self._fault = self._fault or error
        self.close()
        return CorpusmillError(
            f"Cannot keep the list of addresses in the temporary folder: {self._fault}. "
            "Free some space there, or set TMPDIR to another folder."
        )
