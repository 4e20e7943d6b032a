"""What is waiting to be requested, newest first."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, msgpack

from corpusmill.records import Response
from corpusmill.spiders.discovery.chains import Chain
from corpusmill.spiders.discovery.entries import Entry, Route
from corpusmill.spiders.scratch import Scratch

# Past either, articles are fetched before another source is read, however new it may be.
_MOST_WAITING = 2_000_000
_MOST_READ_AHEAD = 200  # Sources in a row. Thousands with one date would take up every run.
_CANDIDATE = msgpack.Decoder(tuple[Entry, int, Route, int])
_ORDER = "age, tier, position, arrival"

_Order = tuple[float, int, int, int]


class Candidate(Struct):
    """A probable article."""

    entry: Entry
    key: int
    route: Route
    chain: Chain | None = None
    response: Response | None = None  # If it has been fetched already.


@dataclass
class Source:
    """A feed, a sitemap, or a page of a listing."""

    url: str
    route: Route
    rank: float = math.inf  # The latest that its articles can be expected to be.
    tier: int = 0  # Steps from the front page.
    chain: Chain | None = None
    number: int = 1  # In its chain.
    is_guess: bool = False  # Nothing says that it exists.
    is_section: bool = False  # It was linked like one, but may prove an article.
    stamp: float | None = None
    inward: Iterator[str] | None = None


class Frontier:
    """A source is ranked as its newest possible article, so it is read only when nothing in hand is newer.

    Without dates to go by, the nearest to the front page comes first, and then the highest on its own page.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._number = scratch, next(scratch.numbers)
        self._heap: list[tuple[_Order, Source | Candidate]] = []  # Sources, and the few pages that are in hand.
        self._waiting = 0  # The other candidates, which are on disk.
        self._read_ahead = 0
        self._chains: dict[int, Chain | None] = {}

    def __bool__(self) -> bool:
        return bool(self._heap or self._waiting)

    @property
    def has_source_next(self) -> bool:
        return bool(self._heap) and isinstance(self._heap[0][1], Source) and not self._next_on_disk()

    def add_source(self, source: Source) -> None:
        heapq.heappush(self._heap, ((-source.rank, source.tier, -1, next(self._scratch.numbers)), source))

    def add(self, candidate: Candidate, rank: float, tier: int = 0, position: int = 0) -> None:
        order = -rank, tier, position, next(self._scratch.numbers)
        if candidate.response:
            heapq.heappush(self._heap, (order, candidate))
            return
        self._chains[id(candidate.chain)] = candidate.chain
        packed = msgpack.encode((candidate.entry, candidate.key, candidate.route, id(candidate.chain)))
        self._scratch.run("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?)", self._number, *order, packed)
        self._waiting += 1

    def pop(self) -> Source | Candidate:
        if not (found := self._next_on_disk()):
            self._read_ahead = self._read_ahead + 1 if self._waiting else 0
            return heapq.heappop(self._heap)[1]
        if self._read_ahead < _MOST_READ_AHEAD:
            self._read_ahead = 0
        order, packed = found
        self._scratch.run(f"DELETE FROM waiting WHERE (frontier, {_ORDER}) = (?, ?, ?, ?, ?)", self._number, *order)
        self._waiting -= 1
        entry, key, route, chain = _CANDIDATE.decode(packed)
        return Candidate(entry, key, route, self._chains[chain])

    def _next_on_disk(self) -> tuple[_Order, bytes] | None:
        """The first candidate there, if it comes before all that is in the heap."""
        if not self._waiting:
            return None
        [row] = self._scratch.run(
            f"SELECT {_ORDER}, candidate FROM waiting WHERE frontier = ? ORDER BY {_ORDER} LIMIT 1", self._number
        )
        is_overdue = self._waiting >= _MOST_WAITING or self._read_ahead >= _MOST_READ_AHEAD
        is_first = is_overdue or not self._heap or row[:4] < self._heap[0][0]
        return (row[:4], row[4]) if is_first else None
