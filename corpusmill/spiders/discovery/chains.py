"""A run of pages, each leading to an older one, and how far along it earlier crawls came."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from corpusmill.spiders.ledger import Fate, Ledger
from corpusmill.spiders.memory import Stretch

_MOST_PAGES = 5000  # In one run; the next goes on from there.
_MOST_MISSES = 50


@dataclass
class _Page:
    url: str
    number: int
    keys: Sequence[int]  # Of the links that no earlier page had, which leaves out menus and sidebars.


class Chain:
    """A sitemap, or a feed without further pages, is a chain of one."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self.name, self._ledger = name, ledger
        self.misses = 0  # Its links in a row that proved not to be articles.
        self.ended = False
        self._pages: list[_Page] = []
        self._links: set[int] = set()
        self._earlier = ledger.memory.stretches.get(name)
        self._joined_at: int | None = None  # How many pages it took to reach the stretch that was done before.

    @property
    def is_barren(self) -> bool:
        return self.misses >= _MOST_MISSES

    @property
    def is_closed(self) -> bool:
        return self.ended and all(self._ledger.are_closed(page.keys) for page in self._pages)

    @property
    def is_past_the_window(self) -> bool:
        """Whether its last page was mostly too old, and had nothing that was wanted."""
        fates = [self._ledger.fates[key] for key in self._pages[-1].keys] if self._pages else []
        return fates.count(Fate.TOO_OLD) * 2 > len(fates) and not {Fate.STORED, Fate.WAITING, Fate.TOO_NEW} & {*fates}

    def advance(self, url: str, number: int, keys: list[int], next_page: str | None) -> tuple[str, int] | None:
        """Note a page that was read, and give the address and number of the one to read next."""
        own = array("Q", (key for key in keys if key not in self._links))
        self._pages.append(_Page(url, number, own))
        following = (next_page, number + 1) if next_page and (own or number == 1) else None
        if following:
            self._links.update(own)
            if self._earlier and self._joined_at is None and self._meets(self._earlier.head, own):
                self._joined_at = len(self._pages)
                if self._earlier.resume is None:
                    following = None
                elif self._earlier.resume_number > number:
                    following = (self._earlier.resume, self._earlier.resume_number)
        self.ended = following is None
        return following if len(self._pages) < _MOST_PAGES else None

    def remember(self) -> None:
        if not self._links:
            return
        done = next(
            (n for n, page in enumerate(self._pages) if not self._ledger.are_tried(page.keys)), len(self._pages)
        )
        head = set(self._pages[0].keys)
        if self.ended and done == len(self._pages):
            self._ledger.memory.stretches[self.name] = Stretch(head, None, 0)
        elif done and (self._earlier is None or (self._joined_at is not None and done > self._joined_at)):
            # The last page that is done is read again, in case deleted stories have pulled others forward.
            last = self._pages[done - 1]
            self._ledger.memory.stretches[self.name] = Stretch(head, last.url, last.number)

    def _meets(self, head: set[int], own: Sequence[int]) -> bool:
        # A first page also has the links that every page has, so only the whole of it counts.
        matches = head.issuperset(own) if len(self._pages) == 1 else not head.isdisjoint(own)
        return bool(own) and matches and self._ledger.are_tried(own)
