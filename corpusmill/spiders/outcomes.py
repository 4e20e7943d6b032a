"""What has become of each address in a run, and which pages listed it. Addresses go by their keys."""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum, auto
from typing import Any

from corpusmill.errors import CorpusmillError

_SIGN = 1 << 63  # Keys are unsigned, and SQLite's integers are not.
_SETUP = """
PRAGMA temp_store = FILE;
PRAGMA journal_mode = OFF;
CREATE TABLE outcomes (key INTEGER PRIMARY KEY, outcome INTEGER);
CREATE TABLE links (chain, key, page, PRIMARY KEY (chain, key)) WITHOUT ROWID;
CREATE INDEX links_by_page ON links (chain, page);
CREATE TABLE waiting (
    frontier, age, tier, position, arrival, candidate, PRIMARY KEY (frontier, age, tier, position, arrival)
) WITHOUT ROWID;
BEGIN;
"""


class TempDatabase:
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
            f"Cannot keep the list of URLs in the temporary folder: {self._fault}. "
            "Free some space there, or set TMPDIR to another folder."
        )


class Outcome(IntEnum):
    WAITING = auto()
    KNOWN = auto()  # From an earlier run, or under another address.
    STORED = auto()
    NO_ARTICLE = auto()
    DISALLOWED = auto()
    GIVEN_UP = auto()  # For this run: it has failed so often that it waits for a later one.
    FAILED = auto()
    POSTPONED = auto()  # Not tried, so its source has to be read again.
    TOO_OLD = auto()
    TOO_NEW = auto()


CLOSED = frozenset({Outcome.KNOWN, Outcome.STORED, Outcome.NO_ARTICLE, Outcome.DISALLOWED, Outcome.GIVEN_UP})
TRIED = CLOSED | {Outcome.FAILED}


class Outcomes:
    def __init__(self, database: TempDatabase) -> None:
        self._database = database
        self.counts: Counter[Outcome] = Counter()

    def get(self, key: int) -> Outcome | None:
        found = self._database.run("SELECT outcome FROM outcomes WHERE key = ?", key - _SIGN)
        return Outcome(found[0][0]) if found else None

    def set(self, key: int, outcome: Outcome) -> None:
        if before := self.get(key):
            self.counts[before] -= 1
        self._database.run("REPLACE INTO outcomes VALUES (?, ?)", key - _SIGN, int(outcome))
        self.counts[outcome] += 1


class Links:
    """Those of one run of pages, each under the first page that had it. That leaves out menus and sidebars."""

    def __init__(self, database: TempDatabase) -> None:
        self._database, self._chain = database, next(database.numbers)

    def add(self, page: int, keys: Iterable[int]) -> None:
        rows = ((self._chain, key - _SIGN, page) for key in keys)
        self._database.run_each("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", rows)

    def outcomes_on(self, page: int) -> dict[int, Outcome]:
        found = self._database.run(
            "SELECT key, outcome FROM links JOIN outcomes USING (key) WHERE chain = ? AND page = ?", self._chain, page
        )
        return {key + _SIGN: Outcome(outcome) for key, outcome in found}

    def first_page_not(self, outcomes: Collection[Outcome]) -> int | None:
        """The first that has a link with some other outcome than these."""
        found = self._database.run(
            f"""SELECT page FROM links JOIN outcomes USING (key)
            WHERE chain = ? AND outcome NOT IN ({", ".join("?" * len(outcomes))}) ORDER BY page LIMIT 1""",
            self._chain,
            *map(int, outcomes),
        )
        return found[0][0] if found else None
