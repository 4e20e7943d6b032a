"""What is waiting to be requested, newest first, and how far earlier crawls came along each run of pages."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct, msgpack

from corpusmill.records import Page, Response
from corpusmill.spiders.discovery.entries import Entry, Route
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import CLOSED, TRIED, Links, Outcome, TempDatabase
from corpusmill.spiders.state import Stretch

_MOST_PAGES = 5000  # In one run; the next goes on from there.
_MOST_MISSES = 50
_MOST_EMPTY_ALIKE = 12
_SHORTEST = 120  # Characters of a story.
_NO_STORY = frozenset({Outcome.NO_ARTICLE, Outcome.FAILED, Outcome.GIVEN_UP})


class Place(NamedTuple):
    url: str
    number: int


class Chain:
    """A sitemap, or a feed without further pages, is a chain of one."""

    def __init__(self, name: str, log: CrawlLog) -> None:
        self.name, self._stretches = name, log.state.stretches
        self.misses = 0  # Its links in a row that proved not to be articles.
        self.ended = False
        self.lacks_a_page = False  # Its next one was not there.
        self.needs_rereading = False  # Some of its stamps have yet to be acted on.
        self._pages: list[Place] = []
        self._links = Links(log.database)
        self._is_paged = False
        self._earlier = self._stretches.get(name)
        self._joined_at: int | None = None  # How many pages it took to reach the stretch that was done before.

    @property
    def is_barren(self) -> bool:
        return self.misses >= _MOST_MISSES

    @property
    def is_cut(self) -> bool:
        """Whether it stops at a page that is missing or has no stories of its own, as it would in an outage."""
        if self.lacks_a_page or len(self._pages) < 2:
            return self.lacks_a_page
        return _NO_STORY.issuperset(self._links.outcomes_on(len(self._pages) - 1).values())

    @property
    def is_closed(self) -> bool:
        is_read = self.ended and not (self.is_cut or self.needs_rereading)
        return is_read and self._links.first_page_not(CLOSED) is None

    @property
    def is_past_the_window(self) -> bool:
        """Whether its last page was mostly too old, and had nothing that was wanted."""
        outcomes = list(self._links.outcomes_on(len(self._pages) - 1).values())
        return outcomes.count(Outcome.TOO_OLD) * 2 > len(outcomes) and not {
            Outcome.STORED,
            Outcome.WAITING,
            Outcome.TOO_NEW,
        } & {*outcomes}

    def advance(self, url: str, number: int, keys: list[int], next_page: str | None) -> Place | None:
        """Note a page that was read, and give the one to read next."""
        self._links.add(len(self._pages), keys)
        own = self._links.outcomes_on(len(self._pages)) if next_page else {}
        self._pages.append(Place(url, number))
        following = Place(next_page, number + 1) if next_page and (own or number == 1) else None
        self._is_paged |= bool(own)
        if own and self._earlier and self._joined_at is None and self._meets(self._earlier.head, own):
            self._joined_at = len(self._pages)
            if self._earlier.resume is None:
                following = None
            elif self._earlier.resume_number > number:
                following = Place(self._earlier.resume, self._earlier.resume_number)
        self.ended = following is None
        return following if len(self._pages) < _MOST_PAGES else None

    def remember(self) -> None:
        if not self._is_paged:
            return
        untried = self._links.first_page_not(TRIED)
        done = len(self._pages) if untried is None else untried
        head = set(self._links.outcomes_on(0))
        if self.ended and untried is None:
            self._stretches[self.name] = Stretch(head, *self._pages[-1]) if self.is_cut else Stretch(head, None, 0)
        elif done and (self._earlier is None or (self._joined_at is not None and done > self._joined_at)):
            # The last page that is done is read again, in case deleted stories have pulled others forward.
            self._stretches[self.name] = Stretch(head, *self._pages[done - 1])

    def _meets(self, head: set[int], own: dict[int, Outcome]) -> bool:
        # A first page also has the links that every page has, so only the whole of it counts.
        matches = head.issuperset(own) if len(self._pages) == 1 else not head.isdisjoint(own)
        return matches and TRIED.issuperset(own.values())


# Past either, articles are fetched before another source is read, however new it may be.
_MOST_WAITING = 2_000_000
_MOST_READ_AHEAD = 200  # Sources in a row. Thousands with one date would take up every run.
_CANDIDATE = msgpack.Decoder(tuple[Entry, int, Route, int, bool])
_ORDER = "age, tier, position, arrival"

_Order = tuple[float, int, int, int]


class Candidate(Struct):
    """A probable article."""

    entry: Entry
    key: int
    route: Route
    chain: Chain | None = None
    response: Response | None = None  # If it has been fetched already.
    is_update: bool = False  # It was fetched in an earlier run, and may have changed.


class EmptyPages:
    """Ends a calendar, whose links lead on without end through addresses that differ only in their numbers."""

    def __init__(self) -> None:
        self._in_a_row = 0
        self._by_shape: Counter[str] = Counter()
        self._last_text = ""

    @property
    def are_all(self) -> bool:
        return self._in_a_row >= _MOST_MISSES

    def includes(self, url: str) -> bool:
        return self._by_shape[_shape(url)] >= _MOST_EMPTY_ALIKE

    def note(self, url: str, page: Page) -> bool:
        """Count a page that a listing led to, and say whether it is empty."""
        text = _shape(page.body)
        is_blank = not (page.problem or page.declares_article) and (len(text) < _SHORTEST or text == self._last_text)
        self._last_text = text
        if is_empty := is_blank or page.problem == "not_article":
            self._in_a_row += 1
            self._by_shape[_shape(url)] += 1
        else:
            self._in_a_row = 0
            self._by_shape.pop(_shape(url), None)
        return is_empty


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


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
    is_said_to_be_old: bool = False  # Its index says so, and it is read only to check that.
    review_of: str | None = None  # Its chain's name, if it is read again only for its stamps.


class Frontier:
    """A source is ranked as its newest possible article, so it is read only when nothing in hand is newer.

    Without dates to go by, the nearest to the front page comes first, and then the highest on its own page.
    """

    def __init__(self, database: TempDatabase) -> None:
        self._database, self._number = database, next(database.numbers)
        self._heap: list[tuple[_Order, Source | Candidate]] = []  # Sources, and the few pages that are in hand.
        self._waiting = 0  # The other candidates, which are on disk.
        self._read_ahead = 0
        self._chains: dict[int, Chain | None] = {}

    def __len__(self) -> int:
        return len(self._heap) + self._waiting

    @property
    def has_source_next(self) -> bool:
        return bool(self._heap) and isinstance(self._heap[0][1], Source) and not self._next_on_disk()

    def add_source(self, source: Source) -> None:
        heapq.heappush(self._heap, ((-source.rank, source.tier, -1, next(self._database.numbers)), source))

    def add(self, candidate: Candidate, rank: float, tier: int = 0, position: int = 0) -> None:
        order = -rank, tier, position, next(self._database.numbers)
        if candidate.response:
            heapq.heappush(self._heap, (order, candidate))
            return
        self._chains[id(candidate.chain)] = candidate.chain
        packed = msgpack.encode(
            (candidate.entry, candidate.key, candidate.route, id(candidate.chain), candidate.is_update)
        )
        self._database.run("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?)", self._number, *order, packed)
        self._waiting += 1

    def pop(self) -> Source | Candidate:
        if not (found := self._next_on_disk()):
            self._read_ahead = self._read_ahead + 1 if self._waiting else 0
            return heapq.heappop(self._heap)[1]
        if self._read_ahead < _MOST_READ_AHEAD:
            self._read_ahead = 0
        order, packed = found
        self._database.run(f"DELETE FROM waiting WHERE (frontier, {_ORDER}) = (?, ?, ?, ?, ?)", self._number, *order)
        self._waiting -= 1
        entry, key, route, chain, is_update = _CANDIDATE.decode(packed)
        return Candidate(entry, key, route, self._chains[chain], is_update=is_update)

    def _next_on_disk(self) -> tuple[_Order, bytes] | None:
        """The first candidate there, if it comes before all that is in the heap."""
        if not self._waiting:
            return None
        [row] = self._database.run(
            f"SELECT {_ORDER}, candidate FROM waiting WHERE frontier = ? ORDER BY {_ORDER} LIMIT 1", self._number
        )
        is_overdue = self._waiting >= _MOST_WAITING or self._read_ahead >= _MOST_READ_AHEAD
        is_first = is_overdue or not self._heap or row[:4] < self._heap[0][0]
        return (row[:4], row[4]) if is_first else None
