"""From one address to a stream of probable articles: which sources are tried, and in what order."""

import math
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from urllib.parse import urljoin

from corpusmill.config.outlets import site_name
from corpusmill.records import Page
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.addresses import Scope
from corpusmill.spiders.discovery.documents import gma_tracker, wordpress_posts
from corpusmill.spiders.discovery.entries import Document, Entry, Route, key_of
from corpusmill.spiders.discovery.frontier import Candidate, EmptyPages, Frontier, Source
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.reader import Reader
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.engine import Web
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.transforms.extract import extract_page
from corpusmill.warehouse.storage.intake import CrawlIntake

_MOST_FEEDS = 8
_USUAL_SITEMAPS = ("/sitemap.xml", "/sitemap_index.xml")
_USUAL_FEEDS = ("/feed", "/rss", "/feed.xml", "/rss.xml", "/atom.xml")


class Discovery:
    """Feeds, sitemaps and APIs are merged by date. Listings, whose links are only guesses, fill in what they lack."""

    def __init__(self, start: str, web: Web, intake: CrawlIntake, log: CrawlLog, window: Window, scope: Scope) -> None:
        self.reader = Reader(web, intake, log, window, scope)
        self.site_images: tuple[str, ...] = ()
        self._start, self._web, self._intake = start, web, intake
        self._log, self._window, self._scope = log, window, scope
        self._is_outlet = start == scope.outlet.url
        self._dated, self._listings = Frontier(log.database), Frontier(log.database)
        self._empty = EmptyPages()
        self._front: Document | None = None

    async def candidates(self, settle: Callable[[], Awaitable[None]]) -> AsyncGenerator[Candidate, None]:
        """`settle` waits until every candidate given so far has met its outcome."""
        await self._open()
        for frontier in self._frontiers():
            while frontier:
                item = frontier.pop()
                if self._is_pointless(item):
                    pass
                elif isinstance(item, Source):
                    await self._read(item, frontier, settle)
                elif self._log.outcomes.get(item.key) is Outcome.WAITING:
                    yield self.reader.selection.described(item)
                if not frontier:
                    await settle()  # A page that is no article may yet add its links.

        for candidate in self.reader.selection.edited_later(self.reader.has_all_posts):
            yield candidate
        async for candidate in self.reader.selection.misdated.candidates(self._web.fetcher):
            yield candidate

        async def count_changed() -> int:
            await settle()
            self._intake.flush()
            return tally.updated if (tally := self._intake.tallies.get(self._log.outlet)) else 0

        async for candidate in self.reader.selection.updates.sample(count_changed):
            yield candidate

    def visited(self, candidate: Candidate, outcome: Outcome, page: Page | None, is_dead_link: bool) -> None:
        """Learn what came of a candidate."""
        is_listed = candidate.route == "listing"
        is_empty = is_listed and (self._empty.note(candidate.entry.url, page) if page else is_dead_link)
        if candidate.chain and (is_empty or outcome is Outcome.NO_ARTICLE):
            candidate.chain.misses += 1
        elif candidate.chain and outcome is Outcome.STORED:
            candidate.chain.misses = 0
        if page and self._window.is_bounded:
            self.reader.selection.misdated.compare(candidate, self._window.read(page.date_text))
        if page and outcome is Outcome.STORED:
            self.reader.selection.updates.note_publication(candidate, page.date_text)

    def _is_pointless(self, item: Source | Candidate) -> bool:
        url = item.url if isinstance(item, Source) else item.entry.url
        is_guess = item.route == "listing" and not (isinstance(item, Candidate) and item.is_update)
        if is_guess and self._empty.includes(url):
            if item.chain:
                item.chain.misses += 1
            return True
        return bool(item.chain and item.chain.is_barren)

    def add_links(self, listing: Listing) -> None:
        """Take the links of a page that was listed as an article, and is none."""
        if self._front and not self._empty.are_all and self._scope.has_section(listing.response.url):
            self.reader.take(Source(listing.response.url, "listing", tier=1), listing.document(), self._listings)

    async def _read(self, source: Source, frontier: Frontier, settle: Callable[[], Awaitable[None]]) -> None:
        if source.chain and math.isfinite(self._window.since):
            await settle()
            if source.chain.is_past_the_window:
                return
        await self.reader.read(source, frontier)

    async def _open(self) -> None:
        """Find out what the address is, and read until the newest article is in hand."""
        source, key = Source(self._start, "listing"), key_of(self._start)
        is_front = self._is_outlet or addresses.is_front_page(self._start)
        stored = None if is_front else self._intake.lookup([self._start]).get(self._start)
        if stored and stored.status == "removed":
            self._log.mark(key, Outcome.KNOWN)
            return
        self._scope.anywhere = True  # In case it is a feed or a sitemap, which is taken in as it is fetched.
        try:
            listing = await self.reader.fetch(source, self._dated)
        except FetchError as error:
            self.reader.note_failure(source, error)
            if is_front:  # A site that refuses its front page may still serve its feeds.
                await self._open_site(None)
            return
        if listing is None:
            self._queue_retries()
            self.site_images = await read_site_images(self._web, self._start)
        elif is_front:
            await self._open_site(listing)
            if self._scope.outlet.render or not self.reader.working:
                await self._render_front(source, listing)
        elif self._is_article(listing):
            self._log.mark(key, Outcome.WAITING)
            self._log.routes["address"] = None
            candidate = Candidate(Entry(self._start), key, "address", None, listing.response, is_update=bool(stored))
            self._dated.add(candidate, math.inf)
            self.site_images = await read_site_images(self._web, self._start)
        else:
            await self._open_site(await self._render_front(source, listing))

    async def _render_front(self, source: Source, listing: Listing) -> Listing:
        try:
            rendered = await self.reader.with_scripts_run(listing)
        except FetchError as error:
            self.reader.note_failure(source, error)
            return listing
        if rendered is not listing:
            self._front = rendered.document()
        return rendered

    async def _open_site(self, listing: Listing | None) -> None:
        outlet, here = self._scope.outlet, listing.response.url if listing else self._start
        self._scope.anywhere = False
        self._front = listing.document() if listing else Document("listing")
        self.site_images = listing.site_images if listing else ()
        if site_name(here) not in outlet.sites and not outlet.paths:
            self._scope.moved_to.add(site_name(here))
        if self._is_outlet:
            self._queue("feed", outlet.feeds)
            self._queue("sitemap", outlet.sitemaps)
            self._queue("gma", [gma_tracker(folder) for folder in outlet.gma_listings])
        feeds = listing.feeds if listing else []
        if self._narrow_to_section(here):
            with suppress(FetchError):
                self._queue("sitemap", (await self._web.fetcher.robots(here)).sitemaps, here)
            self._queue("feed", feeds[:_MOST_FEEDS])
            self._queue("sitemap", listing.sitemaps if listing else [])
            await self._read_newest()
            await self._try_the_usual(here, listing.wordpress_api if listing else None)
        else:
            self._queue("feed", [url for url in feeds if addresses.is_under(url, here)][:_MOST_FEEDS])
            self._front.sections = [url for url in self._front.sections if addresses.is_under(url, here)]
            await self._read_newest()
        self._queue_retries()

    def _narrow_to_section(self, here: str) -> bool:
        """Keep to a section's folder if its stories are in it. False if the site's own sources cannot tell them."""
        if addresses.is_front_page(self._start) or (self._is_outlet and self._scope.outlet.paths):
            return True
        links = [entry.url for entry in self._front.entries if self._scope.has(entry.url)] if self._front else []
        if addresses.is_front_page(here.partition("?")[0]) or (self._is_outlet and not links):
            return "?" not in here
        if sum(addresses.is_under(url, here) for url in links) * 2 < len(links):
            return False
        self._scope.folder = here
        return True

    async def _try_the_usual(self, here: str, wordpress_api: str | None) -> None:
        """Ask at the usual addresses for what the site has not advertised."""
        working = self.reader.working
        for path in _USUAL_SITEMAPS:
            if "sitemap" not in working:
                await self._guess("sitemap", urljoin(here, path))
        if wordpress_api or not working & {"sitemap", "gma"}:
            api = wordpress_api or urljoin(here, "/wp-json/")
            await self._guess("wordpress", wordpress_posts(api, self._window.until), is_guess=not wordpress_api)
        for path in _USUAL_FEEDS:
            if not working:
                await self._guess("feed", urljoin(here, path))

    async def _guess(self, route: Route, url: str, is_guess: bool = True) -> None:
        self.reader.queue(Source(url, route, is_guess=is_guess), self._dated)
        await self._read_newest()

    def _queue(self, route: Route, urls: list[str] | tuple[str, ...], base: str | None = None) -> None:
        for url in urls:
            with suppress(ValueError):
                self.reader.queue(Source(urljoin(base or self._start, url), route), self._dated)

    async def _read_newest(self) -> None:
        while self._dated.has_source_next:
            source = self._dated.pop()
            assert isinstance(source, Source)
            if not (source.chain and source.chain.is_past_the_window):
                await self.reader.read(source, self._dated)

    def _queue_retries(self) -> None:
        entries = [entry for entry in self._log.due_entries() if self._scope.has(entry.url)]
        self.reader.selection.offer(entries, [self._window.span(entry) for entry in entries], "retry", self._dated)

    def _frontiers(self) -> list[Frontier]:
        if not self._front:
            return [self._dated]
        outcomes, counts = self._log.outcomes, self._log.counts
        links = [entry.url for entry in self._front.entries if self._scope.has(entry.url)]
        listed = [outcome for url in links if (outcome := outcomes.get(key_of(url)))]
        # If the dated sources are up to date and reach beyond the window, listings could add only undated guesses.
        reaches_beyond = self._log.left_unread or counts[Outcome.TOO_OLD]
        if reaches_beyond and (listed or counts[Outcome.WAITING] or self._is_quiet(links)):
            return [self._dated]
        self.reader.take(Source(self._start, "listing"), self._front, self._listings)
        for path in self._scope.outlet.listings if self._is_outlet else ():
            self.reader.queue(Source(urljoin(self._start, path), "listing", tier=1), self._listings)
        # They are behind the times if the front page has new stories, and they list none of them.
        is_stale = Outcome.WAITING not in listed and any(outcomes.get(key_of(url)) is Outcome.WAITING for url in links)
        return [self._listings, self._dated, self._listings] if is_stale else [self._dated, self._listings]

    def _is_quiet(self, front_links: list[str]) -> bool:
        """A feed that the site has abandoned has nothing new either, so the front page must agree."""
        has_nothing_new = self._log.counts[Outcome.KNOWN] or self._log.unchanged
        return bool(has_nothing_new) and not self.reader.selection.has_any_new(front_links)

    def _is_article(self, listing: Listing) -> bool:
        url, page = listing.response.url, extract_page(listing.response)
        problem = page.problem
        if page.refresh_url:  # `Reader.fetch` has followed those that lead to a list.
            return not addresses.is_front_page(url)
        if problem == "not_article" or addresses.is_front_page(url):
            return False
        if listing.declares_article or addresses.is_list(url):
            return listing.declares_article
        if addresses.looks_like_article(url):
            return True
        return problem not in ("shell", "challenge") and (listing.has_headline or not listing.document().entries)


async def read_site_images(web: Web, url: str) -> tuple[str, ...]:
    """The images that stand for the site that `url` is on."""
    try:
        return Listing(await web.fetcher.get(urljoin(url, "/"), tries=1)).site_images
    except FetchError:
        return ()
