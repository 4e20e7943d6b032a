"""Reading one source: its new articles and its further sources go into a frontier."""

import math
import re
import statistics
from contextlib import suppress

from corpusmill.records import Response
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.documents import MAX_BYTES, read_document
from corpusmill.spiders.discovery.entries import Document, Entry, Route, key_of
from corpusmill.spiders.discovery.frontier import Candidate, Chain, Frontier, Source
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.scope import Scope
from corpusmill.spiders.discovery.window import Span, Window, order_sitemaps
from corpusmill.spiders.engine import Web
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.log import CrawlLog, Reading, worse
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.state import Settled
from corpusmill.transforms.extract import extract_page
from corpusmill.warehouse.storage.intake import CrawlIntake

_MOST_SITEMAPS = 20_000
_DEEPEST_INDEX = 4
_MOST_SECTIONS = 60
_DEEPEST_SECTION = 2
_MOST_READINGS = 200
_LOOKUP_BATCH = 5000
_STORY_NUMBER = re.compile(r"(?<!\d)\d{4,12}(?!\d)")


class Reader:
    def __init__(self, web: Web, intake: CrawlIntake, log: CrawlLog, window: Window, scope: Scope) -> None:
        self.scope = scope
        self.working: set[Route] = set()
        self._web, self._intake, self._log, self._window = web, intake, log, window
        self._queued: set[int] = set()
        self._sections = 0
        self._chains: list[Chain] = []
        self._to_settle: list[tuple[Chain, Settled]] = []

    def queue(self, source: Source, frontier: Frontier) -> None:
        if (key := key_of(source.url)) not in self._queued:
            self._queued.add(key)
            frontier.add_source(source)

    async def read(self, source: Source, frontier: Frontier) -> None:
        try:
            found = await self.fetch(source, frontier)
            if isinstance(found, Listing):
                if source.route != "listing":
                    raise FetchError("gone", f"not a {source.route}")
                await self._take_page(source, found, frontier)
        except FetchError as error:
            self.note_failure(source, error)
            self._go_inward(source, None, frontier)
            if source.chain and error.kind == "gone":
                source.chain.ended = True

    async def fetch(self, source: Source, frontier: Frontier) -> Listing | None:
        """Request a source. A feed or sitemap is taken in at once, and an HTML page is given back."""
        self._queued.add(key_of(source.url))
        settled = self._log.state.settled.get(self._name(source.url))
        response = None
        if not (settled and source.stamp and source.stamp == settled.stamp):
            response = await self._web.fetcher.get(
                source.url,
                headers=_conditions(settled),
                max_bytes=None if source.is_section or source.number > 1 else MAX_BYTES,
                tries=1 if source.is_guess else None,
            )
        if response and not (settled and response.status == 304):
            if not (document := read_document(response, self.scope.outlet.url)):
                return Listing(response)
            if not source.is_section:
                self.take(source, document, frontier, response)
        elif settled:
            settled.stamp = source.stamp
            self._log.unchanged += 1
            self._note(settled.route, source, "unchanged", works=True)
            self._go_inward(source, settled.oldest, frontier)
        return None

    async def with_scripts_run(self, listing: Listing) -> Listing:
        """The page itself, or what a browser makes of it if the outlet asks for that or it is an empty shell."""
        if self.scope.outlet.render or not listing.document().entries:
            problem = extract_page(listing.response).problem
            if problem == "challenge":
                raise FetchError("blocked", "a bot challenge")
            if problem == "shell" or self.scope.outlet.render:
                return Listing(await self._web.renderer.render(listing.response))
        return listing

    def take(self, source: Source, document: Document, frontier: Frontier, response: Response | None = None) -> None:
        route, first_page = document.route, source.chain is None
        chain = source.chain or Chain(self._name(source.url), self._log)
        if first_page:
            self._chains.append(chain)
        if document.newest_page:
            self.queue(Source(document.newest_page, route, chain=chain), frontier)
            return
        entries = [entry for entry in document.entries if self._is_wanted(entry.url, route)]
        spans = [self._window.span(entry) for entry in entries]
        dates = [span.latest for span in spans if span]
        oldest = min(dates, default=None)
        # A listing has old stories in its sidebars, so its middle date says more than its oldest.
        usual = statistics.median(dates) if dates else source.rank if route == "listing" else _finite(source.rank)
        keys = self.offer(entries, spans, route, frontier, chain, usual, source.tier)
        sizes = f"{len(document.sitemaps)} sitemaps" if document.sitemaps else f"{len(entries)} articles"
        self._note(route, source, sizes, works=bool(entries), is_index=bool(document.sitemaps))

        if following := chain.advance(source.url, source.number, keys, document.next_page):
            rank = usual if route == "listing" or oldest is None else oldest
            self.queue(Source(following.url, route, rank, source.tier + 1, chain, following.number), frontier)
        if response and first_page and entries and not document.sitemaps:
            etag, modified = response.headers.get("etag"), response.headers.get("last-modified")
            self._to_settle.append((chain, Settled(etag, modified, source.stamp, oldest, route)))
        self._queue_sitemaps(source, document.sitemaps, frontier)
        if route == "listing":
            hubs = [entry.url for entry, key in zip(entries, keys, strict=True) if key in self._log.state.hubs]
            sections = [*document.sections, *(url for url in hubs if not addresses.looks_like_article(url))]
            self._queue_sections(source, sections, frontier)
        self._go_inward(source, oldest, frontier)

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
        """Queue those of the entries that are new and in the window. Gives the keys of all."""
        log, state = self._log, self._log.state
        keys = [key_of(entry.url) for entry in entries]
        for start in range(0, len(entries), _LOOKUP_BATCH):
            fresh: dict[int, int] = {}  # Of each key that has no outcome yet, where it first stands.
            for n, key in enumerate(keys[start : start + _LOOKUP_BATCH], start):
                if not log.outcomes.get(key):
                    fresh.setdefault(key, n)
            unknown = set(self._intake.unknown(entries[n].url for n in fresh.values()))
            for key, n in fresh.items():
                entry, span = entries[n], spans[n]
                if key in state.dates:
                    span = Span(state.dates[key], state.dates[key])
                log.mark(key, outcome := self._outcome(key, span, entry.url in unknown))
                if outcome is Outcome.WAITING:
                    position = n if span or route != "sitemap" else -_story_number(entry.url)
                    frontier.add(Candidate(entry, key, route, chain), span.latest if span else usual, tier, position)
        return keys

    def note_failure(self, source: Source, error: FetchError) -> None:
        self._note(source.route, source, str(error), works=False)
        if not (source.is_guess or source.is_section) or error.kind == "unavailable":
            if source.tier == 0 or error.kind != "gone":
                self._log.discovery_error = worse(self._log.discovery_error, error.at(source.url))
            if error.kind == "refused" or (source.tier and error.kind == "failed"):
                self._log.warn(f"could not read {error.at(source.url)}")

    def remember(self) -> None:
        """To be called once this run's articles are committed."""
        for chain in self._chains:
            chain.remember()
        for chain, settled in self._to_settle:
            if chain.is_closed:
                self._log.state.settled[chain.name] = settled

    async def _take_page(self, source: Source, listing: Listing, frontier: Frontier) -> None:
        if source.is_section:
            if not self.scope.has(listing.response.url):
                return
            if listing.declares_article or listing.has_headline:
                page = extract_page(listing.response)
                if page.problem not in ("not_article", "shell", "challenge") and page.date_text:
                    if not self._log.outcomes.get(key := key_of(source.url)):
                        self._log.mark(key, Outcome.WAITING)
                        frontier.add(Candidate(Entry(source.url), key, "listing", None, listing.response), math.inf)
                    return
        if not source.is_section or self.scope.outlet.render:
            listing = await self.with_scripts_run(listing)
        self.take(source, listing.document(source.number), frontier)

    def _outcome(self, key: int, span: Span | None, is_unknown: bool) -> Outcome:
        if span and span.latest < self._window.since:
            return Outcome.TOO_OLD
        if span and span.earliest > self._window.until:
            return Outcome.TOO_NEW
        if key in self._log.state.hubs:
            return Outcome.NO_ARTICLE
        if not is_unknown or key in self._log.state.passed:
            return Outcome.KNOWN
        return Outcome.GIVEN_UP if self._log.has_given_up(key) else Outcome.WAITING

    def _is_wanted(self, url: str, route: Route) -> bool:
        if route == "sitemap" and (addresses.is_category(url) or addresses.is_irrelevant(url)):
            return False
        return self.scope.has(url) and not addresses.is_front_page(url)

    def _queue_sitemaps(self, index: Source, listed: list[Entry], frontier: Frontier) -> None:
        if index.tier >= _DEEPEST_INDEX:
            return
        for child in sorted(order_sitemaps(listed, self._window), key=lambda one: one.span.latest, reverse=True):
            if child.span.latest < self._window.since or child.span.earliest > self._window.until:
                self._log.left_unread += 1
                self.working.add("sitemap")
            elif len(self._queued) >= _MOST_SITEMAPS:
                self._log.warn(f"only the newest {_MOST_SITEMAPS:,} sitemaps are read; --until reaches the others")
            else:
                rank = min(child.span.latest, index.rank)
                source = Source(child.url, "sitemap", rank, index.tier + 1, stamp=child.stamp, inward=child.inward)
                self.queue(source, frontier)

    def _go_inward(self, source: Source, oldest: float | None, frontier: Frontier) -> None:
        if not source.inward:
            return
        if oldest is not None and oldest < self._window.since:
            self._log.left_unread += 1
        elif url := next(source.inward, None):
            rank = _finite(source.rank) if oldest is None else oldest
            self.queue(Source(url, "sitemap", rank, source.tier, inward=source.inward), frontier)

    def _queue_sections(self, source: Source, links: list[str], frontier: Frontier) -> None:
        if source.number > 1 or source.tier >= _DEEPEST_SECTION:
            return
        links = [url for url in links if self.scope.has_section(url) and key_of(url) not in self._queued]
        unknown = set(self._intake.unknown(links))
        for url in links:
            key = key_of(url)
            outcome = self._log.outcomes.get(key)
            if (outcome or url not in unknown) and key not in self._log.state.hubs:
                self._log.mark(key, outcome or Outcome.KNOWN)
            elif self._sections < _MOST_SECTIONS:
                self._sections += 1
                self.queue(Source(url, "listing", source.rank, source.tier + 1, is_section=True), frontier)

    def _note(self, route: Route, source: Source, outcome: str, works: bool, is_index: bool = False) -> None:
        if works:
            self.working.add(route)
            self._log.routes[route] = None
        if len(self._log.readings) < _MOST_READINGS:
            self._log.readings.append(Reading(route, source.url, outcome, works or is_index, source.tier == 0))

    def _name(self, url: str) -> str:
        """What is remembered of a source holds only for the part of the site that it was read for."""
        return f"{url} {self.scope.folder or ''} {self.scope.outlet.paths} {self.scope.outlet.skip}"


def _conditions(settled: Settled | None) -> dict[str, str]:
    conditions = {"If-None-Match": settled.etag, "If-Modified-Since": settled.last_modified} if settled else {}
    return {name: value for name, value in conditions.items() if value}


def _finite(rank: float) -> float:
    """Articles of which no date at all is known come after the rest."""
    return rank if math.isfinite(rank) else 0


def _story_number(url: str) -> int:
    """Sites number their stories upward, which is all that an undated sitemap tells of their age."""
    with suppress(IndexError):
        return int(_STORY_NUMBER.findall(url.split("/", 3)[-1])[-1])
    return 0
