"""Which of the listed articles to fetch: those that are new or changed, and in the window."""

import math
import re
from collections.abc import Iterator

from msgspec import structs

from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import Entry, Route, key_of
from corpusmill.spiders.discovery.frontier import Candidate, Chain, Frontier
from corpusmill.spiders.discovery.misdated import Misdated
from corpusmill.spiders.discovery.updates import Update, Updates
from corpusmill.spiders.discovery.window import Span, Window
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.warehouse.storage.intake import CrawlIntake, Known

_LOOKUP_BATCH = 5000
_MANY_EDITED_LATER = 200  # From here on, the user is told why the crawl takes longer than its period suggests.
_WORDPRESS_POSTS = re.compile(r"/(?:post-sitemap\d*|wp-sitemap-posts-post-\d+)\.xml")


class Selection:
    def __init__(self, intake: CrawlIntake, log: CrawlLog, window: Window) -> None:
        self.updates, self.misdated = Updates(log, window), Misdated(log, window)
        self._intake, self._log, self._window = intake, log, window
        self._edited_later = Frontier(log.database)
        self._feed_entries: dict[int, Entry] = {}  # Of waiting pages that another source listed first.
        self._published_later: set[int] = set()  # Those of them that another source has dated.

    def offer(
        self,
        entries: list[Entry],
        spans: list[Span | None],
        route: Route,
        frontier: Frontier,
        chain: Chain | None = None,
        usual: float = math.inf,
        tier: int = 0,
    ) -> list[int]:
        """Queue the entries that are wanted. Gives the keys of all."""
        log, dates = self._log, self._log.state.dates
        keys = [key_of(entry.url) for entry in entries]
        for start in range(0, len(entries), _LOOKUP_BATCH):
            batch = range(start, min(start + _LOOKUP_BATCH, len(entries)))
            stored = self._intake.lookup(entries[n].url for n in batch)
            updates: list[Update | None] = []  # One for each stored story that has a stamp.
            for n in batch:
                entry, key, span = entries[n], keys[n], spans[n]
                candidate, known = Candidate(entry, key, route, chain), stored.get(entry.url)
                outcome = log.outcomes.get(key)
                if span and self._window.is_bounded:
                    self.misdated.listed(candidate, span)
                if key in dates:
                    span = Span(dates[key], dates[key])
                elif outcome in (Outcome.TOO_OLD, Outcome.TOO_NEW) and self._window.published(entry):
                    outcome = None  # The source that ruled it out may have known only an edit, or a wrong date.
                    self._published_later.add(key)
                if is_first_sight := not outcome:
                    log.mark(key, outcome := self._outcome(key, span, known))
                    if outcome is Outcome.WAITING:
                        position = n if span or route != "sitemap" else -addresses.story_number(entry.url)
                        frontier.add(candidate, span.latest if span else usual, tier, position)
                    elif span and key not in dates and self._outcome(key, None, known) is Outcome.WAITING:
                        self._set_aside(candidate, span, n)
                elif outcome is Outcome.WAITING and route == "feed":
                    self._feed_entries[key] = entry
                if route != "retry":
                    updates += self.updates.compare(candidate, outcome, known, is_first_sight, n)
            if not self.updates.take(updates, frontier) and chain:
                chain.needs_rereading = True
        return keys

    def described(self, candidate: Candidate) -> Candidate:
        """With the title, date and author that a feed gives it. Its page may lack them, and a sitemap does."""
        if not (entry := self._feed_entries.pop(candidate.key, None)):
            return candidate
        return structs.replace(candidate, entry=structs.replace(entry, url=candidate.entry.url), route="feed")

    def has_any_new(self, urls: list[str]) -> bool:
        """Whether one of these looks like an article, and no crawl has met it."""
        dates, stored = self._log.state.dates, self._intake.lookup(urls)
        keys = {key_of(url): url for url in urls if addresses.looks_like_article(url)}
        return any(
            self._outcome(key, None, stored.get(url)) is Outcome.WAITING
            for key, url in keys.items()
            if key not in dates
        )

    def edited_later(self, has_all_posts: bool) -> Iterator[Candidate]:
        """Pages whose only known date is an edit after the window. Each tells its own date, which is remembered.

        `has_all_posts` says that WordPress has listed every post of the window, so its other posts need no check.
        """
        checked = 0
        while self._edited_later:
            candidate = self._edited_later.pop()
            assert isinstance(candidate, Candidate)
            key, chain = candidate.key, candidate.chain
            is_dated = key in self._published_later or (has_all_posts and chain and _WORDPRESS_POSTS.search(chain.name))
            if is_dated or self._log.outcomes.get(key) is not Outcome.TOO_NEW:
                continue
            if (checked := checked + 1) == _MANY_EDITED_LATER:
                self._log.warn(
                    "the site lists only the date of each last edit, so every page that was edited after this period "
                    f"is fetched once to read its date. Up to {len(self._edited_later) + 1:,} remain"
                )
            self._log.mark(key, Outcome.WAITING)
            yield structs.replace(candidate, chain=None)

    def _set_aside(self, candidate: Candidate, span: Span, position: int) -> None:
        """Keep in view a page that only its listed date rules out."""
        is_later = span.earliest > self._window.until
        if is_later and self._window.may_be_older(candidate.entry):
            self._edited_later.add(candidate, -span.latest)
        elif candidate.route != "retry" and (not is_later or self._window.published(candidate.entry)):
            self.misdated.rule_out(candidate, span, position)

    def _outcome(self, key: int, span: Span | None, known: Known | None) -> Outcome:
        log, status = self._log, known and known.status
        if span and span.latest < self._window.since:
            return Outcome.TOO_OLD
        if span and span.earliest > self._window.until:
            return Outcome.TOO_NEW
        if status == "removed":
            return Outcome.KNOWN
        if log.is_due(key):
            return Outcome.WAITING
        if key in log.state.hubs:
            return Outcome.NO_ARTICLE
        # An imported text may be a teaser. The log has the doubtful pages that were crawled.
        is_teaser = status == "doubtful" and key not in log.state.failures and not self.updates.was_fetched(key)
        if not is_teaser and (status in ("stored", "doubtful") or key in log.state.passed):
            return Outcome.KNOWN
        return Outcome.GIVEN_UP if log.has_given_up(key) else Outcome.WAITING
