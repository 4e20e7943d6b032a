"""The item pipeline: it makes an article whole, fetches its photo, and hands it to the warehouse."""

import asyncio
from dataclasses import dataclass
from typing import Any

from msgspec import structs
from scrapy.exceptions import DropItem

from corpusmill.config.outlets import site_name
from corpusmill.records import Lead, Page, Response
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.window import Span
from corpusmill.spiders.engine import Component, OutletCrawler
from corpusmill.spiders.failures import FetchError, reserved
from corpusmill.spiders.fetch import RequestContext
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.runs import AlreadyKnown, Visit
from corpusmill.spiders.unfinished import is_cut_off, is_short
from corpusmill.transforms.extract import extract_page
from corpusmill.warehouse.storage.intake import Fetched

_CACHED_PHOTOS = 4
_MOST_PAGES = 50  # Of one story.
_FILES = ("image/", "video/", "audio/", "application/pdf", "application/zip")


@dataclass
class CandidateItem:
    """The item of our own spiders, into which a user's is turned. Without a response, the page is fetched first."""

    candidate: Candidate
    lead: Lead
    response: Response | None
    context: RequestContext


class WarehousePipeline(Component):
    def __init__(self, crawler: OutletCrawler) -> None:
        super().__init__(crawler)
        self._fetcher, self._intake, self._log = self.run.web.fetcher, self.run.intake, self.run.log
        self._later_pages: set[int] = set()  # Those that wait for their first page.
        self._photos: dict[str, bytes | None] = {}

    async def process_item(self, item: Any) -> Any:
        task = asyncio.current_task()
        if self.crawler.stopping.is_set() or not task:
            raise DropItem("The crawl has ended.", log_level="DEBUG")
        self.crawler.storing.add(task)
        try:
            await self.store(item)
        except asyncio.CancelledError:
            raise DropItem("The crawl has ended.", log_level="DEBUG") from None
        finally:
            self.crawler.storing.discard(task)
        return item

    async def store(self, item: CandidateItem) -> None:
        try:
            visit = await self._visit(item)
        except (FetchError, AlreadyKnown) as error:
            visit = self.run.failed_visit(item.candidate, item.lead, error)
        self.run.end_visit(visit)

    async def _visit(self, item: CandidateItem) -> Visit:
        candidate, entry, lead = item.candidate, item.candidate.entry, item.lead
        response = item.response or await self._fetcher.get(entry.url, context=item.context)
        while True:
            kind = "" if "body" in lead.scraped else response.headers.get("content-type", "").lower()
            if kind.startswith(_FILES):
                return self._no_article(candidate, "hub")
            if kind.startswith("application/json"):
                raise FetchError("gone", "JSON in place of a page")
            fetched, response = await self._read(response, lead)
            page = fetched.page
            if not page.refresh_url or "body" in lead.scraped:
                break
            self._intake.discard(fetched)
            target = item.context.redirect(page.refresh_url, response.url)
            response = await self._fetcher.get(target, context=item.context)
        if page.first_page and key_of(page.first_page) not in (candidate.key, key_of(response.url)):
            self._intake.discard(fetched)
            if await self._is_later_page(item, page.first_page, key_of(response.url)):
                self._log.succeed(candidate.key, Outcome.KNOWN)
                self._log.state.passed.add(candidate.key)
                return Visit(candidate, Outcome.KNOWN)
            fetched = self._intake.read(response, lead)
        if page.problem == "not_article":
            return self._not_an_article(candidate, fetched, response)
        if not candidate.is_update and (outside := self._outside_window(candidate, page)):
            self._intake.discard(fetched)
            self._log.succeed(candidate.key, outside)
            return Visit(candidate, outside, page)
        try:
            further = await self._further_pages(fetched, response)
            page = fetched.page
            photo = None if page.problem else await self._photo(page.image_url, response.url)
        except BaseException:
            self._intake.discard(fetched)
            raise
        outcome = self.run.note_article(candidate, page, is_short(page) or is_cut_off(response.body))
        self._intake.finish(fetched, photo, further)
        for other in filter(None, (response.url, *(later.url for later in further))):
            key = key_of(other) if other != entry.url else candidate.key
            if self._log.outcomes.get(key) is Outcome.WAITING and key not in self.run.active:
                self._log.succeed(key, Outcome.KNOWN)
        self._log.state.passed.update(key_of(later.url) for later in further)
        return Visit(candidate, outcome, page)

    async def _read(self, response: Response, lead: Lead) -> tuple[Fetched, Response]:
        if not response.body:
            raise FetchError("failed", "an empty answer")
        if await self._fetcher.is_reserved(response.url):
            raise reserved()
        fetched = self._intake.read(response, lead)
        if self._needs_browser(fetched.page):
            self._intake.discard(fetched)
            fetched = self._intake.read(response := await self.run.web.renderer.render(response), lead)
        if fetched.page.problem not in ("challenge", "shell"):
            return fetched, response
        self._intake.discard(fetched)
        if fetched.page.problem == "challenge":
            raise FetchError("blocked", "a bot challenge")
        raise FetchError("failed", "the page has only scripts and no text, even in a browser")

    def _needs_browser(self, page: Page) -> bool:
        """A challenge or a paywall is never shown to the browser, which might get past it."""
        is_asked = self.run.outlet.render and page.problem in (None, "not_article")
        return not page.refresh_url and (page.problem == "shell" or is_asked)

    async def _is_later_page(self, item: CandidateItem, first_url: str, own_key: int) -> bool:
        """Fetch the story from its first page, and see whether it leads here. If not, this is a story of its own."""
        run, log, later, key = self.run, self._log, item.candidate, key_of(first_url)
        if site_name(first_url) != site_name(later.entry.url) or addresses.is_front_page(first_url):
            return False
        while key in run.active and key not in self._later_pages:
            self._later_pages.add(later.key)
            await run.wait_for_visit()
        self._later_pages.discard(later.key)
        known = self._intake.lookup([first_url]).get(first_url)
        if known and known.status == "removed":
            return True
        is_untried = log.outcomes.get(key) in (None, Outcome.WAITING, Outcome.KNOWN, Outcome.GIVEN_UP)
        if is_untried and key not in run.active and (own_key not in log.state.passed or later.is_update):
            entry = structs.replace(later.entry, url=first_url)
            first = Candidate(entry, key, later.route, later.chain, is_update=bool(known))
            run.begin_visit(first)
            lead = structs.replace(item.lead, requested_url=first_url, scraped={})
            await self.store(CandidateItem(first, lead, None, run.context_for(first)))
        if own_key in log.state.passed or log.outcomes.get(key) in (Outcome.TOO_OLD, Outcome.TOO_NEW):
            return True
        if log.outcomes.get(key) in (Outcome.FAILED, Outcome.DISALLOWED):
            raise FetchError("gone", "it is a later page of a story that could not be fetched whole")
        return False

    async def _further_pages(self, fetched: Fetched, first: Response) -> list[Response]:
        further: list[Response] = []
        page, seen = fetched.page, {key_of(first.url)}
        while page.next_page and not page.problem:
            number = len(further) + 2
            if key_of(page.next_page) in seen:
                raise FetchError("failed", f"its page {number - 1} does not continue the story")
            if number > _MOST_PAGES:
                raise FetchError("refused", f"it has more than {_MOST_PAGES} pages")
            seen.add(key_of(page.next_page))
            try:
                later = await self._fetcher.get(page.next_page, context=RequestContext(page.next_page, is_article=True))
            except FetchError as error:
                raise FetchError(error.kind, f"its page {number}: {error}", passing=error.passing) from None
            if self._needs_browser(extract_page(later)):
                later = await self.run.web.renderer.render(later)
            further.append(later)
            page = self._intake.read_further(fetched, further)
        return further

    def _not_an_article(self, candidate: Candidate, fetched: Fetched, response: Response) -> Visit:
        try:
            links = Listing(response)
        except FetchError:
            self._intake.discard(fetched)
            raise
        is_guess = candidate.route in ("sitemap", "listing") and not addresses.looks_like_article(candidate.entry.url)
        if is_guess and links.document().entries:
            self._intake.discard(fetched)  # A section that passed for a story was never a document, so it is no reject.
            return self._no_article(candidate, "hub", fetched.page, links)
        self._intake.finish(fetched)
        return self._no_article(candidate, "no_article", fetched.page, links)

    def _no_article(
        self, candidate: Candidate, kind: str, page: Page | None = None, links: Listing | None = None
    ) -> Visit:
        self._log.mark(candidate.key, Outcome.NO_ARTICLE)
        self._log.state.hubs.add(candidate.key)
        self._log.doubt(candidate.key, candidate.entry, kind)
        return Visit(candidate, Outcome.NO_ARTICLE, page, links=links)

    def _outside_window(self, candidate: Candidate, page: Page) -> Outcome | None:
        window = self.run.window
        if not window.is_bounded:
            return None
        span = window.read(page.date_text)
        listed = None if span else window.span(candidate.entry)
        if listed and (listed.earliest > window.until or listed.latest < window.since):
            span = Span(listed.latest, listed.latest)  # The page has no date, so the listed one is all that is known.
        if not span or (span.latest >= window.since and span.earliest <= window.until):
            return None
        is_old = span.latest < window.since
        self._log.state.dates[candidate.key] = span.latest if is_old else span.earliest
        return Outcome.TOO_OLD if is_old else Outcome.TOO_NEW

    async def _photo(self, url: str | None, article: str) -> bytes | None:
        if not (url and self._fetcher.settings.photos):
            return None
        if url in self._photos:
            return self._photos[url]
        try:
            photo = (await self._fetcher.get(url)).body
        except FetchError as error:
            if error.kind == "unavailable" and site_name(url) == site_name(article):
                raise  # The site wants a pause. Storing the article now would leave it without its photo for good.
            photo = None
        self._photos[url] = photo
        if len(self._photos) > _CACHED_PHOTOS:
            del self._photos[next(iter(self._photos))]
        return photo
