"""Fetching one outlet's articles and their photos into the warehouse."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from msgspec import structs

from corpusmill.config.outlets import Outlet, site_name
from corpusmill.records import Lead, Page, Response
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.engine import Web
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.warehouse.storage.intake import CrawlIntake, Held

_AT_ONCE = 8
_AT_ONCE_WITH_DELAY = 3
_CACHED_PHOTOS = 4
_NOT_PAGES = ("image/", "video/", "audio/", "application/pdf", "application/zip", "application/json")


@dataclass(frozen=True)
class Visit:
    """What came of one candidate."""

    candidate: Candidate
    outcome: Outcome
    page: Page | None = None
    error: FetchError | None = None
    links: Listing | None = None  # The page, if it proved to be a listing.


class _AlreadyKnownError(Exception):
    pass


class Harvest:
    def __init__(
        self,
        outlet: Outlet,
        web: Web,
        intake: CrawlIntake,
        log: CrawlLog,
        window: Window,
        lead: Callable[[Candidate], Lead],
        on_visit: Callable[[Visit], None],
    ) -> None:
        self._outlet, self._web, self._intake, self._log = outlet, web, intake, log
        self._window, self._lead, self._on_visit = window, lead, on_visit
        self._visits: set[asyncio.Task[None]] = set()
        self._started: set[int] = set()  # The keys of the pages under way.
        self._photos: dict[str, bytes | None] = {}
        self._last_non_article = b""

    async def gather(self, candidates: AsyncIterator[Candidate], limit: int | None = None) -> None:
        """Visit candidates until `limit` are stored. The next is asked for only when there is room for it."""
        log = self._log
        at_once = _AT_ONCE_WITH_DELAY if self._web.fetcher.settings.delay else _AT_ONCE
        try:
            while not log.stop:
                room = min(at_once, limit - log.counts[Outcome.STORED]) if limit else at_once
                if len(self._visits) < room:
                    if not (candidate := await anext(candidates, None)):
                        break
                    self._started.add(candidate.key)
                    self._visits.add(asyncio.create_task(self._visit(candidate)))
                elif self._visits:
                    await self._wait_for_one()
                else:
                    break
            await self.settle()
        finally:
            for visit in self._visits:
                visit.cancel()
            await asyncio.gather(*self._visits, return_exceptions=True)
            self._visits.clear()

    async def settle(self) -> None:
        while self._visits:
            await self._wait_for_one()

    async def _wait_for_one(self) -> None:
        done, _ = await asyncio.wait(self._visits, return_when=asyncio.FIRST_COMPLETED)
        for visit in done:
            self._visits.remove(visit)
            visit.result()

    async def _visit(self, candidate: Candidate) -> None:
        log, key = self._log, candidate.key
        try:
            visit = await self._store(candidate)
            log.mark(key, visit.outcome)
        except _AlreadyKnownError:
            log.state.passed.add(key)
            log.mark(key, Outcome.KNOWN)
            visit = Visit(candidate, Outcome.KNOWN)
        except FetchError as error:
            visit = Visit(candidate, log.fail(key, candidate.entry, candidate.route, error), error=error)
        self._started.discard(key)
        if candidate.chain:
            is_dead_link = candidate.route == "listing" and visit.error is not None and visit.error.kind == "gone"
            if visit.outcome is Outcome.NO_ARTICLE or is_dead_link:
                candidate.chain.misses += 1
            elif visit.outcome is Outcome.STORED:
                candidate.chain.misses = 0
        self._on_visit(visit)

    async def _store(self, candidate: Candidate) -> Visit:
        fetcher, state, entry = self._web.fetcher, self._log.state, candidate.entry
        response = candidate.response or await fetcher.get(
            entry.url, before_redirect=lambda url: self._check_redirect(candidate, url)
        )
        if not response.body:
            raise FetchError("failed", "an empty answer")
        if response.headers.get("content-type", "").lower().startswith(_NOT_PAGES):
            state.hubs.add(candidate.key)
            return Visit(candidate, Outcome.NO_ARTICLE)
        lead = structs.replace(
            self._lead(candidate),
            requested_url=entry.url,
            title=entry.title,
            author=entry.author,
            date_text=entry.published,
            category_raw=entry.category,
            opted_out=await fetcher.is_reserved(response.url),
        )
        held = await self._archive(response, lead)
        page = held.page
        if page.problem == "not_article":
            return self._no_article(candidate, held, response)
        if outside := self._outside_window(candidate.key, page):
            self._intake.discard(held)
            return Visit(candidate, outside, page)
        try:
            photo = None if page.problem or lead.opted_out else await self._photo(page.image_url, response.url)
        except (asyncio.CancelledError, FetchError):
            self._intake.discard(held)
            raise
        self._intake.finish(held, photo)
        state.dates.pop(candidate.key, None)
        for other_address in filter(None, (response.url, page.canonical_url)):
            key = key_of(other_address) if other_address != entry.url else candidate.key
            if self._log.outcomes.get(key) is Outcome.WAITING and key not in self._started:
                self._log.mark(key, Outcome.KNOWN)
        return Visit(candidate, Outcome.STORED, page)

    def _no_article(self, candidate: Candidate, held: Held, response: Response) -> Visit:
        if candidate.route in ("sitemap", "listing") and not addresses.looks_like_article(response.url):
            self._intake.discard(held)  # A section that passed for a story was never a document, so it is no reject.
        elif response.body == self._last_non_article:
            self._intake.discard(held)  # A notice such as "back soon". As a reject it would never be asked for again.
            raise FetchError("gone", "the same notice as at other addresses")
        else:
            self._last_non_article = response.body
            self._intake.finish(held)
        self._log.state.hubs.add(candidate.key)
        return Visit(candidate, Outcome.NO_ARTICLE, held.page, links=Listing(response))

    async def _archive(self, response: Response, lead: Lead) -> Held:
        held = self._intake.archive(response, lead)
        # A challenge or a paywall is never shown to the browser, which might get past it.
        if held.page.problem == "shell" or (self._outlet.render and held.page.problem in (None, "not_article")):
            self._intake.discard(held)
            held = self._intake.archive(await self._web.renderer.render(response), lead)
        if held.page.problem not in ("challenge", "shell"):
            return held
        self._intake.discard(held)
        if held.page.problem == "challenge":
            raise FetchError("blocked", "a bot challenge")
        raise FetchError("failed", "an empty shell of scripts, even in a browser")

    def _check_redirect(self, candidate: Candidate, url: str) -> None:
        if addresses.is_front_page(url):
            raise FetchError("gone", "it redirects to the front page")
        site, key = site_name(url), key_of(url)
        if candidate.route == "listing" and site != site_name(candidate.entry.url) and site not in self._outlet.sites:
            raise FetchError("refused", f"it redirects to another site, {site}")  # An advertisement, most often.
        if key != candidate.key and not self._intake.unknown([url]):
            raise _AlreadyKnownError

    def _outside_window(self, key: int, page: Page) -> Outcome | None:
        window = self._window
        span = window.read(page.date_text) if window.is_bounded else None
        if not span or (span.latest >= window.since and span.earliest <= window.until):
            return None
        is_old = span.latest < window.since
        self._log.state.dates[key] = span.latest if is_old else span.earliest
        return Outcome.TOO_OLD if is_old else Outcome.TOO_NEW

    async def _photo(self, url: str | None, article: str) -> bytes | None:
        if not (url and self._web.fetcher.settings.photos):
            return None
        if url in self._photos:
            return self._photos[url]
        try:
            photo = (await self._web.fetcher.get(url)).body
        except FetchError as error:
            if error.kind == "unavailable" and site_name(url) == site_name(article):
                raise  # The site wants a pause. Storing the article now would leave it without its photo for good.
            photo = None
        self._photos[url] = photo
        if len(self._photos) > _CACHED_PHOTOS:
            del self._photos[next(iter(self._photos))]
        return photo
