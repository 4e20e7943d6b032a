"""The account of one outlet's part of a run: what was found, what failed, and the verdict."""

import logging
from typing import Literal, NamedTuple

from corpusmill.spiders.discovery.entries import Entry, Route
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.outcomes import Outcome, Outcomes, TempDatabase
from corpusmill.spiders.render import NoBrowserError
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState, Failure

logger = logging.getLogger(__name__)

Status = Literal["ok", "blocked", "failed", "interrupted"]

_MOST_STRAIN = 40  # Twenty refusals in a row, or ten pages that fail every try.
_MOST_DEAD = 500  # Old sitemaps do have long stretches of dead links.
_FAILURES_THAT_TELL = 3


class Reading(NamedTuple):
    """What came of one feed, sitemap or listing, for `outlets check`."""

    route: Route
    url: str
    outcome: str
    lists: bool  # Articles or further sitemaps.
    is_root: bool  # No other source led to it.


class CrawlLog:
    def __init__(self, outlet: str, state: CrawlState, settings: CrawlSettings) -> None:
        self.outlet, self.state, self._settings = outlet, state, settings
        self.database = TempDatabase()
        self.outcomes = Outcomes(self.database)
        self.counts = self.outcomes.counts
        self.routes: dict[Route, None] = {}  # Those that listed an article.
        self.readings: list[Reading] = []
        self.unchanged = 0  # Feeds and sitemaps that had nothing new.
        self.left_unread = 0  # Sitemaps and pages of other dates than those wanted.
        self.blocked = 0
        self.stop: FetchError | None = None  # Why it is no use going on.
        self.discovery_error: FetchError | None = None
        self._page_error: FetchError | None = None
        self._new_failures = 0
        self._strain = self._dead = 0
        self._told: set[str] = set()

    # The earlier names, until discovery has moved.
    memory = property(lambda self: self.state)
    fates = property(lambda self: self.outcomes)
    scratch = property(lambda self: self.database)
    tell = property(lambda self: self.warn)

    def mark(self, key: int, outcome: Outcome) -> None:
        self.outcomes.set(key, outcome)
        if outcome in (Outcome.KNOWN, Outcome.STORED, Outcome.NO_ARTICLE, Outcome.DISALLOWED):
            self.state.failures.pop(key, None)
        if outcome is Outcome.STORED:
            self._strain = self._dead = 0

    def has_given_up(self, key: int) -> bool:
        failure = self.state.failures.get(key)
        return bool(failure and failure.runs >= self._settings.runs_to_retry)

    def fail(self, key: int, entry: Entry, route: Route, error: FetchError) -> Outcome:
        if error.kind == "disallowed":
            self.mark(key, Outcome.DISALLOWED)
            return Outcome.DISALLOWED
        self.mark(key, Outcome.FAILED)
        self.blocked += error.kind == "blocked"
        self._page_error = worse(self._page_error, error.at(entry.url))
        earlier = self.state.failures.get(key)
        runs = earlier.runs if earlier else 0
        if isinstance(error, NoBrowserError):
            self.warn(str(error))
        elif error.kind != "unavailable":
            runs = self._settings.runs_to_retry if error.kind == "refused" else runs + 1
        is_final = error.kind in ("gone", "refused") or bool(earlier and earlier.is_final)
        self.state.failures[key] = Failure(entry, runs, str(error), is_final)
        # A page that failed before, or is simply gone, says little about the site's health.
        if error.kind == "unavailable" or not (earlier or error.kind in ("gone", "refused")):
            self._new_failures += 1
            self._strain += self._settings.tries if error.passing else 2
        elif not earlier and route != "address":  # A list that was given is tried to its end.
            self._dead += 1
        if self._strain >= _MOST_STRAIN or self._dead >= _MOST_DEAD:
            self.stop = self._page_error
        return Outcome.FAILED

    def forgive(self) -> None:
        """A site can be down or walled off for many runs. Once it serves articles, what was given up gets one more."""
        if not self.counts[Outcome.STORED]:
            return
        for key, failure in self.state.failures.items():
            if self.has_given_up(key) and not failure.is_final and self.outcomes.get(key) is not Outcome.FAILED:
                failure.runs, failure.is_final = self._settings.runs_to_retry - 1, True

    def warn(self, message: str) -> None:
        """Let the user know, once, of something that does not fail the crawl."""
        if message not in self._told:
            self._told.add(message)
            logger.warning("%s: %s.", self.outlet, message)

    def verdict(self) -> tuple[Status, str | None]:
        """A crawl fails if it was stopped by failures, or has nothing to show for them."""
        counts = self.counts
        outside = counts[Outcome.TOO_OLD] + counts[Outcome.TOO_NEW] + self.left_unread
        up_to_date = counts[Outcome.KNOWN] or self.unchanged or (outside and not counts[Outcome.FAILED])
        refused_all = self._new_failures and self._page_error and self._page_error.kind in ("blocked", "unavailable")
        if self.stop:
            return _failure(self.stop, "Stopped after too many failures in a row, such as ")
        if counts[Outcome.STORED] or (up_to_date and self._new_failures < _FAILURES_THAT_TELL and not refused_all):
            return "ok", None
        if self._page_error:
            return _failure(self._page_error, f"No article could be fetched; {counts[Outcome.FAILED]} failed, such as ")
        if counts[Outcome.DISALLOWED]:
            return "blocked", "robots.txt disallows every article that was found."
        if counts[Outcome.GIVEN_UP]:
            reason = next(iter(self.state.failures.values())).reason
            return "failed", f"Every article failed in earlier runs ({reason}). Raise `runs_to_retry` under [crawl]."
        if self.discovery_error:
            return _failure(self.discovery_error, "No articles were found. ")
        return "failed", "No articles were found in any feed, sitemap or listing. Try the address of one."


def worse(first: FetchError | None, second: FetchError) -> FetchError:
    """Of two errors, the one that better explains a failed crawl."""
    order = ("gone", "refused", "disallowed", "failed", "unavailable", "blocked")
    return first if first and order.index(first.kind) >= order.index(second.kind) else second


def _failure(error: FetchError, opening: str) -> tuple[Status, str]:
    return "blocked" if error.kind in ("blocked", "disallowed") else "failed", f"{opening}{error}."
