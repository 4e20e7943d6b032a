"""What is waiting to be requested, newest first."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from corpusmill.records import Response
from corpusmill.spiders.discovery.chains import Chain
from corpusmill.spiders.discovery.entries import Entry, Route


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

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, int, int, Source | Candidate]] = []
        self._arrivals = itertools.count()

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def has_source_next(self) -> bool:
        return bool(self._heap) and isinstance(self._heap[0][-1], Source)

    def add_source(self, source: Source) -> None:
        heapq.heappush(self._heap, (-source.rank, source.tier, -1, next(self._arrivals), source))

    def add(self, candidate: Candidate, rank: float, tier: int = 0, position: int = 0) -> None:
        heapq.heappush(self._heap, (-rank, tier, position, next(self._arrivals), candidate))

    def pop(self) -> Source | Candidate:
        return heapq.heappop(self._heap)[-1]
