"""The sites as they are today. Requests to them pass through the crawler, with its robots.txt rules and its guard."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from urllib.parse import urljoin

import scrapy
from msgspec import structs
from scrapy.exceptions import CloseSpider

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, outlet_for_url, site_name
from corpusmill.progress import silent
from corpusmill.spiders.discovery.window import DAY
from corpusmill.spiders.engine import OutletCrawler, run_job
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.fetch import Fetcher, Hosts
from corpusmill.spiders.render import Chromium
from corpusmill.spiders.runs import OutletRun
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.site_rules import SiteRules, load_rules

_SITES_AT_ONCE = 32
_TRIES_FOR_RULES = 3  # Many of these sites have closed.


class LiveSites:
    def __init__(
        self,
        home: Home,
        crawl: CrawlSettings,
        outlets: dict[str, Outlet],
        intake: CrawlIntake,
        notes: list[str],
        *,
        ask: bool,
    ) -> None:
        """Without `ask`, only the rules that were recorded earlier apply."""
        self._home, self._crawl, self._outlets, self._intake = home, crawl, outlets, intake
        self._notes, self._ask = notes, ask
        self._fronts = {site_name(outlet.url): outlet.url for outlet in outlets.values()}
        self._rules = load_rules(home)
        self._asked_at: dict[str, float] = {}

    def visit(self, work: Callable[[Fetcher], Awaitable[None]], crawl: CrawlSettings | None = None) -> None:
        options = crawl or self._crawl
        named = [address for outlet in self._outlets.values() for address in (outlet.url, *outlet.hosts)]

        async def job() -> None:
            hosts, any_outlet = Hosts(self._home, self._home, options, named), Outlet("backfill", "http://localhost/")
            run = OutletRun("backfill", any_outlet, hosts, Chromium(options), self._intake, silent)
            opened, ended = asyncio.Event(), asyncio.Event()
            crawling = asyncio.create_task(OutletCrawler(_IdleSpider, run).run_spider(opened=opened, ended=ended))
            crawling.add_done_callback(lambda _: opened.set())
            try:
                await opened.wait()
                await work(run.web.fetcher)
            finally:
                ended.set()
                await crawling
                run.log.database.close()

        run_job(job)

    def read_rules(self, urls: Iterable[str]) -> None:
        """Ask the sites of these addresses what they reserve, once a day. One that is silent keeps its last word."""
        sites = {site_name(address): address for url in urls for address in self._speakers(url)}
        due = {site: url for site, url in sites.items() if time.time() - self._asked_at.get(site, 0) > DAY}
        if not (due and self._ask):
            return
        self._asked_at |= dict.fromkeys(due, time.time())

        async def read_all(fetcher: Fetcher) -> None:
            seats = asyncio.Semaphore(_SITES_AT_ONCE)

            async def read(site: str, url: str) -> None:
                async with seats:
                    try:
                        await fetcher.rules(urljoin(self._fronts.get(site, url), "/"))
                    except (FetchError, ValueError):
                        if site in self._fronts:
                            self._notes.append(f"{site} does not answer, so its last known opt-outs apply, if any.")

            await asyncio.gather(*(read(site, url) for site, url in due.items()))

        self.visit(read_all, structs.replace(self._crawl, tries=min(self._crawl.tries, _TRIES_FOR_RULES)))
        self._rules = load_rules(self._home)

    def rules(self, url: str) -> SiteRules:
        return self._rules.get(site_name(url)) or SiteRules()

    def reserves(self, url: str) -> bool:
        return any(self.rules(address).reserves(url) for address in self._speakers(url))

    def _speakers(self, url: str) -> list[str]:
        """An outlet's present site also speaks for its earlier hosts."""
        outlet = outlet_for_url(url, self._outlets)
        return [url, outlet.url] if outlet else [url]


class _IdleSpider(scrapy.Spider):
    """It keeps the engine open for a fetcher's requests."""

    name = "backfill"
    opened: asyncio.Event
    ended: asyncio.Event

    async def start(self) -> AsyncIterator[scrapy.Request]:
        self.opened.set()
        await self.ended.wait()
        raise CloseSpider("finished")
        yield
