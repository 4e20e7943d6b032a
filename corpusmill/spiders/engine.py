"""Scrapy's crawler for one outlet. It runs in this process without Twisted's reactor, which could start only once."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import scrapy
from scrapy import signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from twisted.python.failure import Failure

from corpusmill.spiders.fetch import Fetcher
from corpusmill.spiders.render import Renderer
from corpusmill.spiders.settings import CrawlSettings

if TYPE_CHECKING:
    from corpusmill.spiders.runs import OutletRun

logging.getLogger("scrapy").addHandler(logging.NullHandler())

_HANDLER = "corpusmill.spiders.download.GuardedHandler"
_CLOSING_SECONDS = 5


@dataclass(frozen=True)
class Web:
    """The ways of awaiting a page."""

    fetcher: Fetcher
    renderer: Renderer


def scrapy_settings(settings: CrawlSettings) -> dict[str, Any]:
    """Those that hold for every spider, whatever its `custom_settings` say."""
    return {
        "TWISTED_REACTOR_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "EXTENSIONS_BASE": {},
        "DOWNLOAD_HANDLERS_BASE": {},
        "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER, "ftp": None, "ftps": None},
        "DOWNLOADER_MIDDLEWARES_BASE": {
            "corpusmill.spiders.middlewares.RetryMiddleware": 550,
            "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 590,
            "corpusmill.spiders.middlewares.RedirectMiddleware": 600,
            "corpusmill.spiders.middlewares.RobotsMiddleware": 10_000,
        },
        "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
        "SPIDER_MIDDLEWARES_BASE": {},
        "ITEM_PIPELINES": {"corpusmill.spiders.pipeline.WarehousePipeline": 10_000},
        "COMPRESSION_ENABLED": True,
        "CONCURRENT_REQUESTS": settings.at_once,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        # In the order of asking, since sites list their newest articles first.
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
        "JOBDIR": None,
        "RESPONSE_MAX_ACTIVE_SIZE": 0,
        "DOWNLOAD_WARNSIZE": 0,
        "STATS_DUMP": False,
        "LOG_VERSIONS": [],
    }


class _FreshSettings(Settings):
    """Made for one crawler. That begins with a deep copy, which would be a third of a quiet crawl's cost."""

    _is_taken = False

    def copy(self) -> Self:
        was_taken, self._is_taken = self._is_taken, True
        return super().copy() if was_taken else self


class OutletCrawler(Crawler):
    """Scrapy logs an exception in a spider or a pipeline, and calls the crawl finished. This one raises it."""

    def __init__(self, spider: type[scrapy.Spider], run: "OutletRun") -> None:
        super().__init__(spider, _FreshSettings({"CONCURRENT_ITEMS": run.web.fetcher.settings.at_once}))
        self.run = run
        self.errors: list[BaseException] = []
        self.storing: set[asyncio.Task[Any]] = set()  # The pipeline's tasks.
        self.stopping = asyncio.Event()
        for name, value in self.fixed_settings().items():
            del self.settings[name]
            self.settings.set(name, value, priority="cmdline")
        self.signals.connect(self._on_error, signals.spider_error)
        self.signals.connect(self._on_error, signals.item_error)
        run.crawler = self

    def fixed_settings(self) -> dict[str, Any]:
        # Our spiders make a request only when there is room for it.
        return scrapy_settings(self.run.web.fetcher.settings) | {
            "CONCURRENT_REQUESTS": 0,
            "WARN_ON_GENERATOR_RETURN_VALUE": False,
        }

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self.stopping.set()

    async def run_spider(self, **arguments: object) -> None:
        """To its end, or until `stopping` is set. If this is cancelled, so is all that is under way."""
        crawling = asyncio.create_task(self.crawl_async(**arguments))
        crawling.add_done_callback(lambda _: self.stopping.set())
        try:
            await self.stopping.wait()
        finally:
            self.stopping.set()
            await asyncio.wait([asyncio.create_task(self._close(crawling))], timeout=_CLOSING_SECONDS)
        if crawling.done():
            crawling.result()
        if self.errors:
            raise self.errors[0]

    async def _close(self, crawling: asyncio.Task[None]) -> None:
        for task in self.storing:
            task.cancel()
        while not crawling.done() and self.engine.state is EngineState.CREATED:
            await asyncio.sleep(0)
        if not crawling.done():
            await self.engine.close_spider_async(reason="finished", mode="fast")
            await asyncio.wait([crawling])

    def _on_error(self, failure: Failure) -> None:
        if not self.stopping.is_set():  # After that, requests fail because they are dropped.
            self.fail(failure.value or RuntimeError())


class Component:
    """A middleware, a pipeline or a handler."""

    def __init__(self, crawler: OutletCrawler) -> None:
        self.crawler, self.run = crawler, crawler.run

    @classmethod
    def from_crawler(cls, crawler: OutletCrawler) -> Self:
        return cls(crawler)


def run_job(job: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `job` to its end. Ctrl-C, or any other exception raised by a signal, cancels it and lets it tidy up first.

    It gets a thread of its own, so signals cannot land in the middle of a commit, and the caller may have an event
    loop running.
    """
    stop, ended = threading.Event(), threading.Event()
    errors: list[BaseException] = []

    async def until_stopped() -> None:
        task = asyncio.create_task(job())
        while not (task.done() or stop.is_set()):
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    def main() -> None:
        try:
            asyncio.run(until_stopped())
        except BaseException as error:
            errors.append(error)
        finally:
            ended.set()

    threading.Thread(target=main, name="crawl", daemon=True).start()
    try:
        while not ended.wait(0.5):
            pass
    finally:
        stop.set()
        ended.wait()
    if errors:
        raise errors[0]
