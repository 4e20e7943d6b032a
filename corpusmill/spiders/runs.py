"""One run: several outlets side by side, each with its row in `runs` whatever becomes of it."""

import asyncio
import logging
import math
import uuid
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import scrapy
from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.progress import Progress, silent
from corpusmill.records import Lead, Page
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import Entry, key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.engine import OutletCrawler, Web, run_job
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.fetch import Fetcher, Hosts, RequestContext
from corpusmill.spiders.log import CrawlLog, Status
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.render import Chromium, Renderer
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState, Failure
from corpusmill.warehouse.storage.history import Run, record_runs
from corpusmill.warehouse.storage.intake import CrawlIntake

logger = logging.getLogger(__name__)

_OUTLETS_AT_ONCE = 32


@dataclass(frozen=True)
class Visit:
    """What came of one candidate."""

    candidate: Candidate
    outcome: Outcome
    page: Page | None = None
    error: FetchError | None = None
    links: Listing | None = None  # The page, if it proved to be a listing.


class AlreadyKnown(scrapy.exceptions.IgnoreRequest):
    """The address has moved for good to that of a stored article."""


class OutletRun:
    """One outlet's part of a run: what its spider, middlewares and pipeline share."""

    crawler: OutletCrawler

    def __init__(
        self, name: str, outlet: Outlet, hosts: Hosts, chromium: Chromium, intake: CrawlIntake, progress: Progress
    ) -> None:
        self.name, self.outlet, self.intake, self._progress = name, outlet, intake, progress
        fetcher = Fetcher(lambda request: self.crawler.engine.download_async(request), hosts)
        self.web = Web(fetcher, Renderer(chromium, fetcher))
        self.log = CrawlLog(outlet.name, CrawlState(), hosts.settings)
        self.window = Window(None)
        self.limit: int | None = None
        self.is_backfill = False
        self.active: set[int] = set()  # The keys of the pages under way.
        self.on_visit: list[Callable[[Visit], None]] = []
        self._visit_ended = asyncio.Event()
        self._unconfirmed: dict[int, Failure | None] = {}  # Pages that were fetched again, with their last failure.
        self._confirmed: set[int] = set()

    @property
    def is_over(self) -> bool:
        return bool(self.log.stop or (self.limit and self.log.counts[Outcome.STORED] >= self.limit))

    async def wait_for_room(self) -> bool:
        """False if there will be none. No more pages are under way than the limit has room for."""
        while not self.is_over:
            left = self.limit - self.log.counts[Outcome.STORED] if self.limit else math.inf
            if len(self.active) < min(self.web.fetcher.settings.at_once, left):
                return True
            await self.wait_for_visit()
        return False

    async def settle(self) -> None:
        """Wait until every page under way has its outcome."""
        while self.active:
            await self.wait_for_visit()

    async def wait_for_visit(self) -> None:
        self._visit_ended.clear()
        await self._visit_ended.wait()

    def lead_for(self, entry: Entry, site_images: tuple[str, ...] = ()) -> Lead:
        return Lead(
            self.outlet.name,
            self.outlet.language,
            requested_url=entry.url,
            run=self.name,
            title=entry.title,
            author=entry.author,
            date_text=entry.published,
            category_raw=entry.category,
            site_images=site_images,
        )

    def context_for(self, candidate: Candidate) -> RequestContext:
        """The context of an article's request, which does not follow every redirect."""
        context, own_site = RequestContext(candidate.entry.url), site_name(candidate.entry.url)

        def check(url: str) -> None:
            if addresses.is_front_page(url):
                raise FetchError("gone", "it redirects to the front page")
            if candidate.route == "listing" and (site := site_name(url)) != own_site and site not in self.outlet.sites:
                raise FetchError("gone", f"it redirects to another site, {site}")  # An advertisement, most often.
            is_alias = (
                context.is_moved
                and not candidate.is_update
                and key_of(url) != candidate.key
                and addresses.looks_like_article(url)
            )
            known = self.intake.lookup([url, context.url]) if is_alias and not candidate.is_update else {}
            if url in known and context.url not in known and known[url].status in ("stored", "removed"):
                raise AlreadyKnown

        context.before_redirect, context.is_article = check, True
        return context

    def begin_visit(self, candidate: Candidate) -> None:
        self.active.add(candidate.key)

    def note_article(self, candidate: Candidate, page: Page, seems_unfinished: bool) -> Outcome:
        """To be called before it is handed over. One that was stored before does not count towards the limit."""
        key, log = candidate.key, self.log
        url, earlier = candidate.entry.url, log.state.failures.get(key)
        may_be_stored = earlier or candidate.is_update or candidate.route in ("address", "spider")
        known = self.intake.lookup([url]).get(url) if may_be_stored else None
        was_stored = known and known.status != "notice" and not (earlier and earlier.kind == "no_article")
        if was_stored or earlier:
            self._unconfirmed[key] = earlier
        log.succeed(key, outcome := Outcome.KNOWN if was_stored else Outcome.STORED)
        log.note_article()
        log.state.dates.pop(key, None)
        if page.problem == "opt_out":  # The page may yet lift it.
            log.doubt(key, candidate.entry, "hub", earlier)
        elif seems_unfinished and candidate.route != "spider":
            log.look_again(key, candidate.entry, earlier)
        return outcome

    def failed_visit(self, candidate: Candidate, lead: Lead, error: FetchError | AlreadyKnown) -> Visit:
        key, entry, log = candidate.key, candidate.entry, self.log
        if isinstance(error, AlreadyKnown):
            log.state.passed.add(key)
            log.succeed(key, Outcome.KNOWN)
            return Visit(candidate, Outcome.KNOWN)
        earlier = log.state.failures.get(key)
        if earlier and earlier.kind in ("doubtful", "notice"):  # A doubtful page can no longer be checked.
            self.hand_over_gone(lead, error, status=404)
        if self.hand_over_gone(lead, error):
            log.mark(key, Outcome.KNOWN)
            log.doubt(key, entry, "no_article")
            return Visit(candidate, Outcome.KNOWN, error=error)
        return Visit(candidate, log.fail(key, entry, candidate.route, error), error=error)

    def hand_over_gone(self, lead: Lead, error: FetchError, status: int = 410) -> bool:
        """A 410 at a stored address takes the story out of `articles`."""
        if not (error.response and error.response.status == status and lead.requested_url):
            return False
        known = self.intake.lookup([lead.requested_url]).get(lead.requested_url)
        if not known or known.status == "removed":  # A story may be stored under a later notice.
            return False
        self.intake.finish(self.intake.read(error.response, lead))
        return True

    def end_visit(self, visit: Visit) -> None:
        for listener in self.on_visit:
            listener(visit)
        self.active.discard(visit.candidate.key)
        self._visit_ended.set()
        self.report()

    def in_doubt(self) -> dict[int, tuple[str, str]]:
        """The outlet's notices and doubtful pages in the warehouse, each with its address and status."""
        known = self.intake.lookup(self.intake.due(self.outlet.name))
        # A paywall may be lifted at any time. So, like a hub, its pages are tried ever more rarely, and never given up.
        return {key_of(url): (url, "hub" if found.is_paywalled else found.status) for url, found in known.items()}

    def confirm(self) -> None:
        """Commit what was fetched. Only then does a notice show, by its likeness to other pages."""
        self.intake.flush()
        log = self.log
        if not (log.counts[Outcome.STORED] or log.counts[Outcome.NO_ARTICLE] or self._unconfirmed):
            return
        for key, (url, status) in self.in_doubt().items():
            outcome, failure = log.outcomes.get(key), log.state.failures.get(key)
            is_article = (outcome is Outcome.STORED or key in self._unconfirmed) and outcome is not Outcome.FAILED
            is_other = outcome is Outcome.NO_ARTICLE and failure and failure.tried == log.state.runs
            earlier = self._unconfirmed.get(key)
            entry = known.entry if (known := failure or earlier) else Entry(url)
            if is_article and key not in self._confirmed:
                self._confirmed.add(key)
                log.served -= 1
                if status != "notice":
                    log.doubt(key, entry, status, earlier)
            if status == "notice" and (is_article or is_other):
                log.state.hubs.discard(key)
                log.fail(key, entry, "retry", FetchError("notice", "the same notice as at other URLs"), earlier)

    def report(self, finished: bool = False) -> None:
        stored = self.log.counts[Outcome.STORED]
        expected = stored if finished else stored + self.log.counts[Outcome.WAITING]
        self._progress(self.outlet.name, stored, min(expected, self.limit or expected))

    def row(self, started: datetime, status: Status, error: str | None) -> Run:
        log, tally = self.log, self.intake.tallies.get(self.outlet.name)
        kept, rejected = (tally.kept, tally.rejected) if tally else (0, 0)
        return Run(
            self.name,
            self.outlet.name,
            self.outlet.language,
            started,
            datetime.now(UTC),
            status,
            found=log.counts.total(),
            fetched=kept + rejected,
            kept=kept,
            rejected=rejected,
            failed=log.counts[Outcome.FAILED],
            blocked=log.blocked,
            routes=[*log.routes, *(["backfill"] if self.is_backfill else [])],
            error=error,
        )


Work = Callable[[OutletRun], Awaitable[None]]


def crawl_settings(settings: Settings, delay: float | None) -> CrawlSettings:
    if delay is not None and not (math.isfinite(delay) and delay >= 0):
        raise CorpusmillError(f"The delay must be 0 or more seconds, not {delay}.")
    own = settings.section("crawl", CrawlSettings)
    return own if delay is None else structs.replace(own, delay=delay)


def run_outlets(
    home: Home,
    settings: Settings,
    options: CrawlSettings,
    works: list[tuple[Outlet, Work]],
    named: Iterable[str],
    progress: Progress = silent,
    clocks: Home | None = None,
) -> list[Run]:
    """Do each outlet's work. `clocks` is the data folder whose host clocks apply, if it is not `home`."""
    home.create()
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    rows: dict[str, Run] = {}
    seats = asyncio.Semaphore(_OUTLETS_AT_ONCE)

    async def do(run: OutletRun, work: Work) -> None:
        started = datetime.now(UTC)
        status: Status
        status, error = "interrupted", None
        try:
            async with seats:
                run.report()
                await work(run)
            status, error = run.log.verdict()
        except Exception as fault:
            status, error = "failed", str(fault) if isinstance(fault, OSError | CorpusmillError) else repr(fault)
            logger.debug("%s failed", run.outlet.name, exc_info=True)
        finally:
            run.log.database.close()
            rows[run.outlet.name] = run.row(started, status, error)
            record_runs(home, [rows[run.outlet.name]])
            run.report(finished=True)

    async def job() -> None:
        hosts, chromium = Hosts(home, clocks or home, options, named), Chromium(options)
        with CrawlIntake(home, settings) as intake:
            tasks = [do(OutletRun(name, outlet, hosts, chromium, intake, progress), work) for outlet, work in works]
            try:
                for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                    if isinstance(outcome, BaseException):
                        raise outcome
            finally:
                await chromium.close()

    try:
        run_job(job)
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write to the data folder {home.root}: {error}.") from error
    return [rows[outlet.name] for outlet, _ in works]
