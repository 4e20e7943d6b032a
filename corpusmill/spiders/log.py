"""The account of one outlet's part of a run: what was found, what is due again and when, and the verdict."""

import logging
import time
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from corpusmill.spiders.discovery.entries import Entry, Route
from corpusmill.spiders.discovery.window import DAY
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.outcomes import Outcome, Outcomes, TempDatabase
from corpusmill.spiders.render import NoBrowserError
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState, Failure
from corpusmill.text import counted

logger = logging.getLogger(__name__)

Status = Literal["ok", "blocked", "failed", "interrupted"]

_MOST_STRAIN = 40  # Twenty refusals in a row, or ten pages that fail every try.
_MOST_DEAD = 500  # Old sitemaps do have long stretches of dead links.
_FAILURES_THAT_TELL = 3
_RUNS_UNTIL_DEAD = 4  # So many runs or a day after the last new dead link, they no longer suggest an outage.
_MOST_RETRIES = 200  # Of pages whose back-off is over, in one run.
_MOST_REMEMBERED = 20_000  # Past it, pages that did not fail are not added.
_LONGEST_BACKOFF_RUNS = 64
_LONGEST_BACKOFF_SECONDS = 30 * DAY
_BARRED = ("disallowed", "reserved")  # Trying these costs no request.
# These were fetched, but something else may have stood in their place.
_UNSURE = ("doubtful", "no_article", "hub", "unfinished")


class Reading(NamedTuple):
    """What came of one feed, sitemap or listing, for `outlets check`."""

    route: Route
    url: str
    outcome: str
    lists: bool  # Articles or further sitemaps.
    is_root: bool  # No other source led to it.


class CrawlLog:
    """No address is given up for good. One that fails is tried in the next few runs, and then ever more rarely.

    That alone would be slow to notice the end of a long outage. So each run also tries a sample of the pages that
    failed together, and if one of them is back, all of them are due at once.
    """

    def __init__(self, outlet: str, state: CrawlState, settings: CrawlSettings) -> None:
        self.outlet, self.state, self._settings = outlet, state, settings
        self.database = TempDatabase()
        self.outcomes = Outcomes(self.database)
        self.counts = self.outcomes.counts
        self.routes: dict[Route, None] = {}  # Those that listed an article.
        self.readings: list[Reading] = []
        self.unchanged = 0  # Feeds and sitemaps that had nothing new.
        self.left_unread = 0  # Sitemaps and pages of other dates than those wanted.
        self.served = 0  # Articles that were fetched and are not in doubt, whether new or not.
        self.blocked = 0
        self.stop: FetchError | None = None  # Why it is no use going on.
        self.discovery_error: FetchError | None = None
        self._page_error: FetchError | None = None
        self._barred: Counter[str] = Counter()
        self._alarms: Counter[str] = Counter()  # Failures that speak of the site's health, by kind.
        self._strain = self._dead = 0
        self._due: set[int] = set()
        self._samples: dict[int, str] = {}  # Each with its kind.
        self._stands_for: dict[int, int] = {}  # How many untried pages a sample speaks for.
        self._told: set[str] = set()

    def plan(self, in_doubt: dict[int, tuple[str, str]]) -> None:
        """Choose what to try again. `in_doubt` has the warehouse's notices and doubtful pages: address and status."""
        failures = self.state.failures
        for key, (url, status) in in_doubt.items():
            if key not in failures and (status == "notice" or len(failures) < _MOST_REMEMBERED):
                failures[key] = Failure(Entry(url), self._first_runs(status), status, status)
        rested, waiting = 0, defaultdict(list)
        for key, failure in sorted(failures.items(), key=lambda pair: pair[1].tried):
            if failure.kind == "unfinished":
                if failure.runs == 1 or time.time() > failure.tried_at + DAY:
                    self._due.add(key)
            elif failure.runs < self._settings.runs_to_retry or failure.kind in _BARRED:
                self._due.add(key)
            elif rested < _MOST_RETRIES and self._has_rested(failure):
                self._due.add(key)
                self._samples[key] = failure.kind
                rested += 1
            else:
                waiting[failure.kind].append(key)
        for kind, keys in waiting.items():
            is_group = kind == "notice" or (len(keys) >= _FAILURES_THAT_TELL and kind not in ("doubtful", "hub"))
            suspects = [key for key in keys if not failures[key].is_isolated]
            self._stands_for |= dict.fromkeys(suspects[:1], len(suspects) - (len(suspects) > 1))
            for some in (suspects, keys if is_group else []):
                self._samples |= dict.fromkeys(some[:1] + some[-1:], kind)
        self._due.update(self._samples)

    def is_due(self, key: int) -> bool:
        return key in self._due

    def has_given_up(self, key: int) -> bool:
        """Whether it waits for a later run."""
        failure = self.state.failures.get(key)
        return bool(failure and failure.kind not in _UNSURE and key not in self._due)

    def due_entries(self) -> list[Entry]:
        """Those that this run has yet to try."""
        failures, untried = self.state.failures, (None, Outcome.GIVEN_UP)
        return [
            failure.entry for key, failure in failures.items() if key in self._due and self.outcomes.get(key) in untried
        ]

    def release(self) -> dict[int, Entry]:
        """Make due the pages that waited for an outage to end, if it has. To be called once notices are known."""
        failures = self.state.failures
        recovered = {kind for key, kind in self._samples.items() if key not in failures and kind != "doubtful"}
        released = {
            key: failure.entry
            for key, failure in failures.items()
            if failure.tried < self.state.runs
            and key not in self._due
            and failure.kind != "unfinished"
            and (failure.kind in recovered or (self.served and not failure.is_isolated))
        }
        self._due.update(released)
        return released

    def mark(self, key: int, outcome: Outcome) -> None:
        self.outcomes.set(key, outcome)

    def succeed(self, key: int, outcome: Outcome) -> None:
        """Note a page that was fetched, and needs no other try."""
        self.mark(key, outcome)
        self.state.failures.pop(key, None)
        self.state.hubs.discard(key)

    def note_article(self) -> None:
        self.served += 1
        self._strain = self._dead = 0

    def doubt(self, key: int, entry: Entry, kind: str, earlier: Failure | None = None) -> None:
        """Note a page that was fetched, and is worth another look."""
        earlier = earlier or self.state.failures.get(key)
        if earlier or len(self.state.failures) < _MOST_REMEMBERED:
            is_same = earlier and earlier.kind == kind
            self._remember(key, entry, earlier.runs + 1 if earlier and is_same else self._first_runs(kind), kind, kind)
            self.state.failures[key].is_isolated = bool(earlier and earlier.is_isolated)

    def look_again(self, key: int, entry: Entry, earlier: Failure | None) -> None:
        """Most such pages are just short, so each gets only two more requests: in the next run, and a day after it."""
        if not (earlier and earlier.kind == "unfinished" and earlier.runs > 1):
            self.doubt(key, entry, "unfinished", earlier)

    def postpone(self, key: int, entry: Entry) -> None:
        self.mark(key, Outcome.POSTPONED)
        self.state.failures.setdefault(key, Failure(entry, 0, "not tried"))

    def fail(self, key: int, entry: Entry, route: Route, error: FetchError, earlier: Failure | None = None) -> Outcome:
        kind, failures, limit = error.kind, self.state.failures, self._settings.runs_to_retry
        earlier = earlier or failures.get(key)
        if kind in _BARRED:
            self._barred[kind] += 1
            if has_room := bool(earlier) or len(failures) < _MOST_REMEMBERED:
                self._remember(key, entry, 0, str(error), kind)
            self.mark(key, Outcome.DISALLOWED if has_room else Outcome.POSTPONED)
            return Outcome.DISALLOWED
        self.mark(key, Outcome.FAILED)
        self.blocked += kind == "blocked"
        self._page_error = worse(self._page_error, error.at(entry.url))
        runs = earlier.runs if earlier and earlier.kind not in _UNSURE else 0
        if isinstance(error, NoBrowserError):
            self.warn(str(error))
        elif kind != "unavailable":
            runs = max(runs + 1, limit if kind == "refused" else 0)
        self._remember(key, entry, runs, str(error), kind)
        is_recheck = bool(earlier and earlier.kind in _UNSURE and kind != "notice")
        failures[key].is_isolated = is_isolated = is_recheck or bool(earlier and earlier.is_isolated)
        if kind == "gone" and not earlier:
            self.state.dead_link_in, self.state.dead_link_at = self.state.runs, time.time()
        if kind == "unavailable" or not (is_isolated or kind == "refused"):
            self._alarms[kind] += self._stands_for.get(key, 1)
        elif kind == "notice" and runs < limit:
            self._alarms["repeated notice"] += 1
        # Pages that failed before must not keep a crawl from those behind them.
        if kind == "unavailable" or not (earlier or kind in ("gone", "refused", "notice")):
            self._strain += self._settings.tries if error.passing else 2
        elif not earlier and kind != "notice" and route != "address":  # A list that was given is tried to its end.
            self._dead += 1
        if self._strain >= _MOST_STRAIN or self._dead >= _MOST_DEAD:
            self.stop = self._page_error
        return Outcome.FAILED

    def close(self) -> None:
        """Note which of this run's failures were no outage."""
        if count := self._barred["reserved"]:
            self.warn(f"{counted(count, 'page')} could not be downloaded, because the site opts out of AI training")
        tried = [failure for failure in self.state.failures.values() if failure.tried == self.state.runs]
        doubtful = sum(failure.kind == "doubtful" for failure in tried)
        if not self.stop and (self.served or doubtful >= _FAILURES_THAT_TELL):
            for failure in tried:
                failure.is_isolated = True

    def warn(self, message: str) -> None:
        """Let the user know, once, of something that does not fail the crawl."""
        if message not in self._told:
            self._told.add(message)
            logger.warning("%s: %s.", self.outlet, message)

    def verdict(self) -> tuple[Status, str | None]:
        """A crawl fails if it was stopped by failures, or has nothing to show for them."""
        counts, alarms, state = self.counts, self._alarms.copy(), self.state
        if state.runs >= state.dead_link_in + _RUNS_UNTIL_DEAD or time.time() > state.dead_link_at + DAY:
            del alarms["gone"]
        outside = counts[Outcome.TOO_OLD] + counts[Outcome.TOO_NEW] + self.left_unread
        up_to_date = counts[Outcome.KNOWN] or self.unchanged or (outside and not counts[Outcome.FAILED])
        is_refused = alarms["blocked"] or alarms["unavailable"] or alarms["notice"]
        if self.stop and self.stop.kind == "reserved":
            return "blocked", f"Nothing was downloaded: {self.stop}."
        if self.stop:
            return _failure(self.stop, "Stopped after too many failures in a row, such as ")
        is_mostly_well = counts[Outcome.STORED] or self.served > alarms.total()  # Corrections count as served.
        if is_mostly_well or (up_to_date and alarms.total() < _FAILURES_THAT_TELL and not is_refused):
            return "ok", None
        if self._page_error:
            return _failure(self._page_error, f"No article could be fetched; {counts[Outcome.FAILED]} failed, such as ")
        if self._barred["reserved"]:
            return "blocked", "The site opts out of AI training for every article that was found."
        if self._barred:
            return "blocked", "robots.txt disallows every article that was found."
        if counts[Outcome.GIVEN_UP]:
            reason = next(iter(self.state.failures.values())).reason
            return "failed", f"Every article failed in earlier runs ({reason}), and will be tried again in a later run."
        if self.discovery_error:
            return _failure(self.discovery_error, "No articles were found. ")
        return "failed", "No articles were found in any feed, sitemap or listing. Try the URL of a feed or sitemap."

    def _remember(self, key: int, entry: Entry, runs: int, reason: str, kind: str) -> None:
        self.state.failures[key] = Failure(entry, runs, reason, kind, self.state.runs, time.time())

    def _first_runs(self, kind: str) -> int:
        """A doubtful page is due in the next run, and a hub only after a pause."""
        limit = self._settings.runs_to_retry
        return {"doubtful": limit - 1, "hub": limit + 1}.get(kind, 1)

    def _has_rested(self, failure: Failure) -> bool:
        extra = failure.runs - self._settings.runs_to_retry
        if failure.kind == "doubtful" and extra + 1 >= self._settings.runs_to_retry:
            return False  # It has been the same often enough to be believed.
        skipped = min(2 ** min(extra + 1, 10), _LONGEST_BACKOFF_RUNS)
        return self.state.runs > failure.tried + skipped or time.time() > failure.tried_at + _LONGEST_BACKOFF_SECONDS


def worse(first: FetchError | None, second: FetchError) -> FetchError:
    """Of two errors, the one that better explains a failed crawl."""
    order = ("gone", "refused", "disallowed", "reserved", "failed", "notice", "unavailable", "blocked")
    return first if first and order.index(first.kind) >= order.index(second.kind) else second


def _failure(error: FetchError, opening: str) -> tuple[Status, str]:
    return "blocked" if error.kind in ("blocked", *_BARRED) else "failed", f"{opening}{error}."
