"""Runs a job inside a Scrapy spider, in this process and without Twisted's reactor, which could start only once."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import scrapy
from scrapy.crawler import AsyncCrawlerRunner

from corpusmill.spiders.download import GuardedHandler
from corpusmill.spiders.fetch import Fetcher
from corpusmill.spiders.guard import NamedHosts
from corpusmill.spiders.render import Renderer
from corpusmill.spiders.settings import CrawlSettings

logging.getLogger("scrapy").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Web:
    """A job's ways of getting a page."""

    fetcher: Fetcher
    renderer: Renderer


Job = Callable[[Web], Awaitable[None]]


def scrapy_settings(settings: CrawlSettings) -> dict[str, Any]:
    return {
        "TWISTED_REACTOR_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "EXTENSIONS_BASE": {},
        "DOWNLOAD_HANDLERS_BASE": {},
        "DOWNLOAD_HANDLERS": {"http": GuardedHandler, "https": GuardedHandler, "ftp": None, "ftps": None},
        # Robots, delays, retries and redirects are the fetcher's: Scrapy's own know nothing of other processes.
        "DOWNLOADER_MIDDLEWARES_BASE": {
            "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware": 500,
            "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 590,
        },
        "USER_AGENT": settings.user_agent,
        "CONCURRENT_REQUESTS": 0,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        "RESPONSE_MAX_ACTIVE_SIZE": 0,
        "DOWNLOAD_WARNSIZE": 0,
        "STATS_DUMP": False,
        "LOG_VERSIONS": [],
    }


class JobSpider(scrapy.Spider):
    """Its job awaits each response where it is needed, so nothing queues up in the scheduler."""

    name = "corpusmill"
    work: Callable[[scrapy.Spider], Awaitable[None]]

    async def start(self) -> AsyncIterator[Any]:
        await self.work(self)
        return
        yield


def run_job(job: Job, settings: CrawlSettings, named: Iterable[str], state: Path) -> None:
    """Run `job` to its end. Ctrl-C, or any other exception raised by a signal, cancels it and lets it tidy up first.

    It gets a thread of its own, so signals cannot land in the middle of a commit, and the caller may have an event
    loop running.
    """
    hosts = NamedHosts([*named, *settings.allow_hosts])
    stop, ended = threading.Event(), threading.Event()
    errors: list[BaseException] = []

    async def work(spider: scrapy.Spider) -> None:
        try:
            fetcher = Fetcher(spider.crawler.engine.download_async, settings, hosts, state / "hosts")
            await _run_until_stopped(job, Web(fetcher, Renderer(fetcher)), stop)
        except Exception as error:  # Scrapy would log it and call the crawl finished.
            errors.append(error)
        await spider.crawler.engine.downloader.stop()  # Or Scrapy waits for answers that nobody wants any more.

    async def crawl() -> None:
        await AsyncCrawlerRunner(scrapy_settings(settings)).crawl(JobSpider, work=work)

    def main() -> None:
        try:
            asyncio.run(crawl())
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


async def _run_until_stopped(job: Job, web: Web, stop: threading.Event) -> None:
    task = asyncio.ensure_future(job(web))
    try:
        while not (task.done() or stop.is_set()):
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
    finally:
        await web.renderer.close()
