"""A run of pages, each leading to an older one, and how far along it earlier crawls came."""

from typing import NamedTuple

from corpusmill.spiders.fates import CLOSED, TRIED, Fate, Links
from corpusmill.spiders.ledger import Ledger
from corpusmill.spiders.memory import Stretch

_MOST_PAGES = 5000  # In one run; the next goes on from there.
_MOST_MISSES = 50


class Place(NamedTuple):
    url: str
    number: int


class Chain:
    """A sitemap, or a feed without further pages, is a chain of one."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self.name, self._stretches = name, ledger.memory.stretches
        self.misses = 0  # Its links in a row that proved not to be articles.
        self.ended = False
        self._pages: list[Place] = []
        self._links = Links(ledger.scratch)
        self._is_paged = False
        self._earlier = self._stretches.get(name)
        self._joined_at: int | None = None  # How many pages it took to reach the stretch that was done before.

    @property
    def is_barren(self) -> bool:
        return self.misses >= _MOST_MISSES

    @property
    def is_closed(self) -> bool:
        return self.ended and self._links.first_page_not(CLOSED) is None

    @property
    def is_past_the_window(self) -> bool:
        """Whether its last page was mostly too old, and had nothing that was wanted."""
        fates = list(self._links.fates_on(len(self._pages) - 1).values())
        return fates.count(Fate.TOO_OLD) * 2 > len(fates) and not {Fate.STORED, Fate.WAITING, Fate.TOO_NEW} & {*fates}

    def advance(self, url: str, number: int, keys: list[int], next_page: str | None) -> Place | None:
        """Note a page that was read, and give the one to read next."""
        self._links.add(len(self._pages), keys)
        own = self._links.fates_on(len(self._pages)) if next_page else {}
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
        head = set(self._links.fates_on(0))
        if self.ended and untried is None:
            self._stretches[self.name] = Stretch(head, None, 0)
        elif done and (self._earlier is None or (self._joined_at is not None and done > self._joined_at)):
            # The last page that is done is read again, in case deleted stories have pulled others forward.
            self._stretches[self.name] = Stretch(head, *self._pages[done - 1])

    def _meets(self, head: set[int], own: dict[int, Fate]) -> bool:
        # A first page also has the links that every page has, so only the whole of it counts.
        matches = head.issuperset(own) if len(self._pages) == 1 else not head.isdisjoint(own)
        return matches and TRIED.issuperset(own.values())
