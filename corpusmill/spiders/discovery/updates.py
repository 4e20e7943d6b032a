"""Which stored stories to fetch again, going by the dates that their sources stamp them with."""

import heapq
import math
from array import array
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import islice
from time import time
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import Route
from corpusmill.spiders.discovery.frontier import Candidate, Frontier
from corpusmill.spiders.discovery.window import DAY, Span, Window
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.warehouse.storage.intake import Known

_MOST_BELIEVED = 100  # Newer stamps in one source. More are checked by a sample first.
_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 5, 20
_MOST_DOUBTED = 2000  # In one run. The others keep their old stamps, so their turn comes.
_DONE = (Outcome.STORED, Outcome.KNOWN, Outcome.NO_ARTICLE, Outcome.FAILED, Outcome.GIVEN_UP)
_PUBLISHED = xxh3_64_intdigest(b"published")


class Stamps:
    """A time for each of many numbers, in 16 bytes apiece. What this run adds shows only once it is saved."""

    def __init__(self, log: CrawlLog) -> None:
        self._log = log
        self._slots, times = np.frombuffer(log.state.stamps, np.uint64).reshape(2, -1)
        self._times = times.view(np.float64)
        self._new_keys, self._new_slots, self._new_times = array("Q"), array("Q"), array("d")

    def get(self, slot: int) -> float | None:
        place = self._slots.searchsorted(np.uint64(slot))
        return float(self._times[place]) if place < len(self._slots) and int(self._slots[place]) == slot else None

    def add(self, key: int, slot: int, moment: float) -> None:
        self._new_keys.append(key)
        self._new_slots.append(slot)
        self._new_times.append(moment)

    def save(self) -> None:
        """Keep the latest time of each slot, but no new one for a page that the run did not reach."""
        kept = np.fromiter((self._log.outcomes.get(key) in _DONE for key in self._new_keys), bool)
        slots = np.concatenate((self._slots, np.array(self._new_slots, np.uint64)[kept]))
        times = np.concatenate((self._times, np.array(self._new_times)[kept]))
        is_new = np.arange(len(slots)) >= len(self._slots)
        order = np.lexsort((times, is_new, slots))[::-1]
        slots, firsts = np.unique(slots[order], return_index=True)
        self._log.state.stamps = slots.tobytes() + times[order][firsts].tobytes()


class Update(NamedTuple):
    """A stored story with a newer stamp."""

    recency: tuple[float, int, int]  # Of its publication.
    checked: float  # When it was last known to be unchanged.
    candidate: Candidate
    slot: int
    stamp: float


class Updates:
    def __init__(self, log: CrawlLog, window: Window) -> None:
        self._log, self._window, self._began = log, window, time()
        self._stamps = Stamps(log)
        self.found = 0
        self._sent: set[int] = set()
        self._doubted: list[Update] = []

    def compare(
        self, listed: Candidate, outcome: Outcome, known: Known | None, is_first_sight: bool, position: int
    ) -> list[Update | None]:
        """Take in an entry's stamp. Gives nothing for a new page, and None for an earlier one that is unchanged."""
        key, route, stamp = listed.key, listed.route, self._window.stamp(listed.entry)
        if listed.chain and stamp and stamp.earliest < self._began < stamp.latest:
            listed.chain.needs_rereading = True  # Its stories of today are fetched again tomorrow.
        if known and known.status == "removed":
            return []
        fetched_at = known.fetched_at if known else math.inf
        if is_first_sight and outcome is Outcome.NO_ARTICLE:
            lists_only_stories = route in ("feed", "wordpress", "gma")
            return [self._check(listed, stamp, 0 if lists_only_stories else fetched_at, position)]
        is_wanted = outcome is Outcome.TOO_OLD and known and stamp and stamp.latest >= self._window.since
        if stamp and (is_wanted or outcome in (Outcome.KNOWN, Outcome.GIVEN_UP)):
            return [self._check(listed, stamp, fetched_at, position)]
        # It is fetched in this run. If that is done, a stamp from these minutes may be of a later edit.
        if outcome is Outcome.WAITING or (outcome in _DONE and not (stamp and self._began < stamp.earliest < time())):
            self._stamps.add(key, _slot(key, route, stamp), self._as_seen(stamp))
        return []

    def was_fetched(self, key: int) -> bool:
        return self._stamps.get(key ^ _PUBLISHED) is not None

    def note_publication(self, candidate: Candidate, date_text: str | None) -> None:
        span = self._window.read(date_text) or self._window.read(candidate.entry.published)
        if span or not candidate.is_update:
            self._stamps.add(candidate.key, candidate.key ^ _PUBLISHED, span.latest if span else self._began)

    def _check(self, listed: Candidate, stamp: Span | None, fetched_at: float, position: int) -> Update | None:
        """Compare a stamp with the one last seen or, for want of that, with the time that the page was fetched."""
        entry, key, route = listed.entry, listed.key, listed.route
        slot = _slot(key, route, stamp)
        seen, moment = self._stamps.get(slot), self._as_seen(stamp)
        if seen is None:
            # The source may have changed from bare days to times, or back.
            other_kind = stamp and self._stamps.get(_slot(key, route, stamp) ^ 1)
            fetched_at = min(fetched_at, other_kind + DAY) if other_kind else fetched_at
            # The archive keeps whole seconds, and a time with no zone may be hours later than it reads.
            is_newer = (stamp.latest + self._window.zone_doubt(entry) if stamp else 0) > fetched_at - 1
        elif stamp is None:
            is_newer = False
        elif seen > self._began + DAY:
            is_newer = moment != seen  # A date in the future must not hide the edits before it.
        else:
            # A bare day says nothing of edits within it, so its story is fetched once more when the day is over.
            is_newer = stamp.earliest > seen or seen < stamp.latest < self._began
        if not is_newer or key in self._sent:
            if seen is None or is_newer:
                self._stamps.add(key, slot, moment)
            return None
        self.found += 1
        published = self._stamps.get(key ^ _PUBLISHED)
        if published is None and (span := self._window.published(entry)):
            published = span.latest
        recency = published or 0, addresses.story_number(entry.url), -position
        return Update(recency, seen or fetched_at, Candidate(entry, key, route, is_update=True), slot, moment)

    def take(self, compared: list[Update | None], frontier: Frontier) -> bool:
        """Queue the updates of one source. False if they are too many to believe."""
        updates = list(filter(None, compared))
        if 2 * len(updates) <= len(compared) and len(updates) <= _MOST_BELIEVED:
            for update in updates:
                frontier.add(self._send(update), update.stamp)
            return True
        self._doubted += updates
        if len(self._doubted) > 4 * _MOST_DOUBTED:
            self._doubted = self._in_order()
        return False

    async def sample(self, count_changed: Callable[[], Awaitable[int]]) -> AsyncIterator[Candidate]:
        """Some sites stamp every page as new. A few are fetched, and two more for each that proves changed."""
        doubted = self._in_order()
        size = min(max(len(doubted) // 5, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
        waiting = (update for update in doubted if self._is_still_due(update))
        changed = await count_changed() if doubted else 0
        while batch := list(islice(waiting, size)):
            for update in batch:
                yield self._send(update)
            before, changed = changed, await count_changed()
            size = 2 * (changed - before)

    def save(self) -> None:
        self._stamps.save()

    def _in_order(self) -> list[Update]:
        """The newest stories are the likeliest to be edited. Every fifth place goes to the longest unchecked."""
        newest = heapq.nlargest(_MOST_DOUBTED, self._doubted, key=lambda update: update.recency)
        stalest = iter(heapq.nsmallest(_MOST_DOUBTED, self._doubted, key=lambda update: update.checked))
        ordered: dict[int, Update] = {}
        for update in newest:
            ordered.setdefault(update.slot, update)
            if len(ordered) % 5 == 4 and (old := next((one for one in stalest if one.slot not in ordered), None)):
                ordered[old.slot] = old
        return list(ordered.values())

    def _is_still_due(self, update: Update) -> bool:
        if is_sent := update.candidate.key in self._sent:  # Another source stamped it too.
            self._stamps.add(update.candidate.key, update.slot, update.stamp)
        return not is_sent

    def _send(self, update: Update) -> Candidate:
        key = update.candidate.key
        if key not in self._sent:
            self._sent.add(key)
            self._log.mark(key, Outcome.WAITING)
        self._stamps.add(key, update.slot, update.stamp)
        return update.candidate

    def _as_seen(self, stamp: Span | None) -> float:
        return max(stamp.earliest, min(stamp.latest, self._began)) if stamp else 0


def _slot(key: int, route: Route, stamp: Span | None) -> int:
    """Each kind of stamp is compared with its own kind, as a site's feed and sitemap seldom agree."""
    return key ^ xxh3_64_intdigest(route.encode()) ^ (2 if stamp is None else stamp.earliest == stamp.latest)
