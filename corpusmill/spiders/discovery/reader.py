"""Reading one source: its new articles and its further sources go into a frontier."""

import math
import statistics
import time
from contextlib import suppress
from dataclasses import replace

from corpusmill.records import Response
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.addresses import Scope
from corpusmill.spiders.discovery.documents import MAX_BYTES, last_edited_first, read_document
from corpusmill.spiders.discovery.entries import Document, Entry, Route, key_of
from corpusmill.spiders.discovery.frontier import Candidate, Chain, Frontier, Source
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.selection import Selection
from corpusmill.spiders.discovery.window import DAY, Child, Window, order_sitemaps
from corpusmill.spiders.engine import Web
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.log import CrawlLog, Reading, worse
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.state import Settled
from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.extract import extract_page
from corpusmill.transforms.urls import names_a_story
from corpusmill.warehouse.storage.intake import CrawlIntake

_MOST_SITEMAPS = 20_000
_DEEPEST_INDEX = 4
_MOST_SECTIONS = 60
_DEEPEST_SECTION = 2
_MOST_READINGS = 200
_MOST_REFRESHES = 3
_MOST_REVIEWED = 8  # Old pages of a feed that one run reads again.
_MOST_ASKED_AGAIN = 12  # Old sitemaps, in one run.
_RUNS_BELIEVED = 2  # For so many runs, or a day, an index is believed when it says that a sitemap has not changed.


class Reader:
    def __init__(self, web: Web, intake: CrawlIntake, log: CrawlLog, window: Window, scope: Scope) -> None:
        self.scope = scope
        self.working: set[Route] = set()
        self._web, self._intake, self._log, self._window = web, intake, log, window
        self.selection = Selection(intake, log, window)
        self._queued: set[int] = set()
        self._sections = 0
        self._chains: list[Chain] = []
        self._to_settle: list[tuple[Chain, Settled]] = []
        self._posts: list[Chain] = []  # Those of the WordPress API.

    @property
    def has_all_posts(self) -> bool:
        """Whether the WordPress API has listed all its posts in the window."""
        return any((chain.ended and not chain.is_cut) or chain.is_past_the_window for chain in self._posts)

    def queue(self, source: Source, frontier: Frontier) -> None:
        if (key := key_of(source.url)) not in self._queued:
            self._queued.add(key)
            frontier.add_source(source)

    async def read(self, source: Source, frontier: Frontier) -> None:
        if source.review_of:
            return await self._review(source, source.review_of, frontier)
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
                source.chain.ended = source.chain.lacks_a_page = True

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
                return await self._refreshed(Listing(response))
            if not source.is_section:
                self.take(source, document, frontier, response)
        elif settled:
            settled.stamp = source.stamp
            if response:
                settled.asked_at, settled.asked_in = time.time(), self._log.state.runs
            self._queue_review(self._name(source.url), settled.route, frontier)
            self._log.unchanged += 1
            self._note(settled.route, source, "unchanged", works=True)
            self._go_inward(source, settled.middle, frontier)
        return None

    async def _refreshed(self, listing: Listing) -> Listing:
        """Where an empty front page or section sends its readers. A story's refresh is the spider's to follow."""
        for _ in range(_MOST_REFRESHES):
            url, target = listing.response.url, listing.refresh_url
            if not target or (not addresses.is_front_page(url) and (names_a_story(url) or names_a_story(target))):
                break
            listing = Listing(await self._web.fetcher.get(target))
        return listing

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
        entries = [entry for entry in document.entries if self._is_wanted(entry.url, route)]
        spans = [self._window.span(entry) for entry in entries]
        dates = [span.latest for span in spans if span]
        if source.is_said_to_be_old and max(dates, default=-math.inf) < self._window.since:
            return
        chain = source.chain or Chain(self._name(source.url), self._log)
        if first_page:
            self._chains.append(chain)
            self._posts += [chain] if route == "wordpress" else []
            self._log.state.settled.pop(chain.name, None)
            self._queue_review(chain.name, route, frontier)
            if document.next_page and route in ("feed", "wordpress") and any(one.modified for one in document.entries):
                start = last_edited_first(source.url) if route == "wordpress" else document.next_page
                self._log.state.reviews.setdefault(chain.name, (start, start))
        if document.newest_page:
            self.queue(Source(document.newest_page, route, chain=chain), frontier)
            return
        # A sidebar or one wrong date would spoil the oldest date, so the middle one says more.
        middle = statistics.median(dates) if dates else None
        usual = middle if middle is not None else source.rank if route == "listing" else _finite(source.rank)
        keys = self.selection.offer(entries, spans, route, frontier, chain, usual, source.tier)
        sizes = f"{len(document.sitemaps)} sitemaps" if document.sitemaps else f"{len(entries)} articles"
        self._note(route, source, sizes, works=bool(entries), is_index=bool(document.sitemaps))

        if following := chain.advance(source.url, source.number, keys, document.next_page):
            rank = usual if route == "listing" else min(dates, default=usual)
            self.queue(Source(following.url, route, rank, source.tier + 1, chain, following.number), frontier)
        if response and first_page and entries and not document.sitemaps:
            settled = Settled(response.headers.get("etag"), _last_modified(response), source.stamp, middle, route)
            settled.asked_at, settled.asked_in = time.time(), self._log.state.runs
            self._to_settle.append((chain, settled))
        self._queue_sitemaps(source, document.sitemaps, frontier)
        if route == "listing":
            hubs = [entry.url for entry, key in zip(entries, keys, strict=True) if key in self._log.state.hubs]
            sections = [*document.sections, *(url for url in hubs if not addresses.looks_like_article(url))]
            self._queue_sections(source, sections, frontier)
        self._go_inward(source, middle, frontier)

    def note_failure(self, source: Source, error: FetchError) -> None:
        self._note(source.route, source, str(error), works=False)
        if not (source.is_guess or source.is_section) or error.kind == "unavailable":
            if source.tier == 0 or error.kind != "gone":
                self._log.discovery_error = worse(self._log.discovery_error, error.at(source.url))
            if error.kind == "refused" or (source.tier and error.kind == "failed"):
                self._log.warn(f"could not read {error.at(source.url)}")

    def remember(self) -> None:
        """To be called once this run's articles are committed."""
        self.selection.updates.save()
        for chain in self._chains:
            chain.remember()
        for chain, settled in self._to_settle:
            if chain.is_closed:
                self._log.state.settled[chain.name] = settled

    def _queue_review(self, name: str, route: Route, frontier: Frontier) -> None:
        if name in self._log.state.reviews and not self._window.is_bounded:
            frontier.add_source(Source(self._log.state.reviews[name][1], route, -1, review_of=name))

    async def _review(self, source: Source, name: str, frontier: Frontier) -> None:
        """A walk along a feed stops at the stories that it knows, so edits further on are looked for apart."""
        reviews, following = self._log.state.reviews, None
        with suppress(FetchError):
            response = await self._web.fetcher.get(source.url, tries=1)
            document = read_document(response, self.scope.outlet.url) or Document(source.route)
            entries = [entry for entry in document.entries if self._is_wanted(entry.url, source.route)]
            before = self.selection.updates.found
            spans = [self._window.span(entry) for entry in entries]
            self.selection.offer(entries, spans, source.route, frontier, usual=0)
            # WordPress gives the last edited first, so a page with no edit is the last that matters.
            if entries and (source.route != "wordpress" or self.selection.updates.found > before):
                following = document.next_page
        reviews[name] = reviews[name][0], following or reviews[name][0]
        if following and source.number < _MOST_REVIEWED:
            frontier.add_source(Source(following, source.route, -1, number=source.number + 1, review_of=name))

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

    def _is_wanted(self, url: str, route: Route) -> bool:
        if route == "sitemap" and (addresses.is_category(url) or addresses.is_irrelevant(url)):
            return False
        return self.scope.has(url) and not addresses.is_front_page(url)

    def _queue_sitemaps(self, index: Source, listed: list[Entry], frontier: Frontier) -> None:
        if index.tier >= _DEEPEST_INDEX:
            return
        children = sorted(order_sitemaps(listed, self._window), key=lambda one: one.span.latest, reverse=True)
        self._ask_some_again(children)
        for child in children:
            if child.span.latest < self._window.since or child.span.earliest > self._window.until:
                self._log.left_unread += 1
                self.working.add("sitemap")
            elif len(self._queued) >= _MOST_SITEMAPS:
                self._log.warn(f"only the newest {_MOST_SITEMAPS:,} sitemaps are read; use `until=` to read older ones")
            else:
                rank = min(child.span.latest, index.rank)
                source = Source(child.url, "sitemap", rank, index.tier + 1, stamp=child.stamp, inward=child.inward)
                self.queue(source, frontier)
        # An index that shows nothing new may only have stopped keeping its dates.
        if children and children[0].span.latest < self._window.since:
            urls = (child.url for child in children if child.span.earliest == -math.inf)
            if url := next(urls, None):
                newest = Source(url, "sitemap", index.rank, index.tier + 1, inward=urls, is_said_to_be_old=True)
                self.queue(newest, frontier)

    def _ask_some_again(self, children: list[Child]) -> None:
        """An index may not show an edit in an old sitemap, so a few are asked for in each run, in turn."""
        state, due = self._log.state, []
        for child in children:
            if child.stamp and (settled := state.settled.get(self._name(child.url))):
                is_recent = state.runs - settled.asked_in < _RUNS_BELIEVED and time.time() - settled.asked_at < DAY
                if not (child.is_dated and is_recent):
                    due.append(settled)
        for settled in sorted(due, key=lambda one: one.asked_at)[:_MOST_ASKED_AGAIN]:
            settled.stamp = None

    def _go_inward(self, source: Source, middle: float | None, frontier: Frontier) -> None:
        if not source.inward:
            return
        if middle is not None and middle < self._window.since:
            self._log.left_unread += 1
        elif url := next(source.inward, None):
            rank = _finite(source.rank) if middle is None else middle
            self.queue(replace(source, url=url, rank=rank), frontier)

    def _queue_sections(self, source: Source, links: list[str], frontier: Frontier) -> None:
        if source.number > 1 or source.tier >= _DEEPEST_SECTION:
            return
        links = [url for url in links if self.scope.has_section(url) and key_of(url) not in self._queued]
        stored = {url for url, known in self._intake.lookup(links).items() if known.status != "notice"}
        for url in links:
            key = key_of(url)
            outcome = self._log.outcomes.get(key)
            if (outcome or url in stored) and key not in self._log.state.hubs:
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


def _last_modified(response: Response) -> str | None:
    """None while it is so recent that a further change could get the same date."""
    text = response.headers.get("last-modified")
    modified, now = parse_date(text or "", "UTC"), parse_date(response.headers.get("date", ""), "UTC")
    return text if modified and ((now or response.fetched_at) - modified).total_seconds() > 2 else None


def _finite(rank: float) -> float:
    """Articles of which no date at all is known come after the rest."""
    return rank if math.isfinite(rank) else 0
