"""Sources with wrong dates. What such a source puts outside the window is fetched, and judged by its own date."""

import statistics
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec import structs

from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import Entry, Route
from corpusmill.spiders.discovery.frontier import Candidate, Frontier
from corpusmill.spiders.discovery.window import Span, Window
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.fetch import Fetcher, RequestContext
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.transforms.extract import extract_page

_ERRORS_KEPT = 15


class Misdated:
    """A route's dates are believed only to within twice their usual error, so one odd page changes nothing."""

    def __init__(self, log: CrawlLog, window: Window) -> None:
        self._log, self._window = log, window
        self._ruled_out: dict[Route, Frontier] = defaultdict(lambda: Frontier(log.database))  # The nearest first.
        self._errors: dict[Route, deque[float]] = defaultdict(lambda: deque(maxlen=_ERRORS_KEPT))
        self._in_window: set[Route] = set()  # Those that have listed a story there.

    def listed(self, candidate: Candidate, span: Span) -> None:
        if not self._distance(span):
            self._in_window.add(candidate.route)
        if (moment := self._log.state.dates.get(candidate.key)) is not None:
            self.compare(candidate, Span(moment, moment))

    def rule_out(self, candidate: Candidate, span: Span, position: int) -> None:
        """Of pages with the same date, the newest is nearest to a later window, and the oldest to an earlier one."""
        age = position if candidate.route != "sitemap" else -addresses.story_number(candidate.entry.url)
        order = age if span.latest < self._window.since else -age
        self._ruled_out[candidate.route].add(structs.replace(candidate, chain=None), -self._distance(span), 0, order)

    def compare(self, candidate: Candidate, own: Span | None) -> None:
        """Note how far a page's own date is from the listed one. The last edit may be any time later."""
        if own and (listed := self._window.span(candidate.entry)):
            too_late = listed.earliest - own.latest if self._window.published(candidate.entry) else 0
            self._errors[candidate.route].append(max(own.earliest - listed.latest, too_late, 0))

    async def candidates(self, fetcher: Fetcher) -> AsyncIterator[Candidate]:
        for route, waiting in self._ruled_out.items():
            errors, is_untested = self._errors[route], route not in self._in_window
            while waiting:
                candidate = waiting.pop()
                assert isinstance(candidate, Candidate)
                if self._log.outcomes.get(candidate.key) not in (Outcome.TOO_OLD, Outcome.TOO_NEW):
                    continue
                # A source with nothing in the window may give every story the same date. One page shows that.
                if is_untested and not errors:
                    await self._test(candidate, fetcher)
                if not errors or self._listed_distance(candidate.entry) > 2 * statistics.median_low(errors):
                    break
                self._log.warn(f"the dates in its {route} differ from the pages', so more pages are fetched to check")
                self._log.mark(candidate.key, Outcome.WAITING)
                yield candidate

    async def _test(self, candidate: Candidate, fetcher: Fetcher) -> None:
        """It is no part of the crawl, so a dead link is no failure."""
        url = candidate.entry.url
        with suppress(FetchError):
            response = await fetcher.get(url, context=RequestContext(url, tries=1, is_article=True))
            if own := self._window.read(extract_page(response).date_text):
                self.compare(candidate, own)
                self._log.state.dates[candidate.key] = own.latest if own.latest < self._window.since else own.earliest

    def _listed_distance(self, entry: Entry) -> float:
        span = self._window.span(entry)
        assert span
        return self._distance(span)

    def _distance(self, span: Span) -> float:
        return max(self._window.since - span.latest, span.earliest - self._window.until, 0)
