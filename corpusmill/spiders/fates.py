"""What has become of each address in a run, and which pages listed it. Addresses go by their keys."""

from collections import Counter
from collections.abc import Collection, Iterable
from enum import IntEnum, auto

from corpusmill.spiders.scratch import Scratch

_SIGN = 1 << 63  # Keys are unsigned, and SQLite's integers are not.


class Fate(IntEnum):
    WAITING = auto()
    KNOWN = auto()  # From an earlier run, or under another address.
    STORED = auto()
    NO_ARTICLE = auto()
    DISALLOWED = auto()
    GIVEN_UP = auto()
    FAILED = auto()
    TOO_OLD = auto()
    TOO_NEW = auto()


CLOSED = frozenset({Fate.KNOWN, Fate.STORED, Fate.NO_ARTICLE, Fate.DISALLOWED, Fate.GIVEN_UP})
TRIED = CLOSED | {Fate.FAILED}


class Fates:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self.counts: Counter[Fate] = Counter()

    def get(self, key: int) -> Fate | None:
        found = self._scratch.run("SELECT fate FROM fates WHERE key = ?", key - _SIGN)
        return Fate(found[0][0]) if found else None

    def set(self, key: int, fate: Fate) -> None:
        if before := self.get(key):
            self.counts[before] -= 1
        self._scratch.run("REPLACE INTO fates VALUES (?, ?)", key - _SIGN, int(fate))
        self.counts[fate] += 1


class Links:
    """Those of one run of pages, each under the first page that had it. That leaves out menus and sidebars."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._chain = scratch, next(scratch.numbers)

    def add(self, page: int, keys: Iterable[int]) -> None:
        rows = ((self._chain, key - _SIGN, page) for key in keys)
        self._scratch.run_each("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", rows)

    def fates_on(self, page: int) -> dict[int, Fate]:
        found = self._scratch.run(
            "SELECT key, fate FROM links JOIN fates USING (key) WHERE chain = ? AND page = ?", self._chain, page
        )
        return {key + _SIGN: Fate(fate) for key, fate in found}

    def first_page_not(self, fates: Collection[Fate]) -> int | None:
        """The first that has a link with some other fate than these."""
        found = self._scratch.run(
            f"""SELECT page FROM links JOIN fates USING (key)
            WHERE chain = ? AND fate NOT IN ({", ".join("?" * len(fates))}) ORDER BY page LIMIT 1""",
            self._chain,
            *map(int, fates),
        )
        return found[0][0] if found else None
