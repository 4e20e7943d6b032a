"""One outlet's crawl, with its hosts to itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from urllib.parse import quote

from filelock import FileLock, Timeout

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, load_outlets
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.settings import Pipeline
from corpusmill.warehouse.storage.removals import load_removals


class HostBusy(Exception):
    """Another task is crawling this host."""


def outlets_to_crawl(pipeline: Pipeline, language: str, chosen: Sequence[str], backfill: bool) -> list[str]:
    outlets = pipeline.outlets[language]
    usual = [outlet.name for outlet in outlets if backfill or not outlet.backfill]
    removed = load_removals(pipeline.home).outlets
    return [name for name in dict.fromkeys(chosen or usual) if name not in removed]


def crawl_outlet(
    pipeline: Pipeline,
    name: str,
    since: date | None,
    until: date | None,
    limit: int | None,
    progress: Callable[[str, int, int], None],
) -> dict[str, int]:
    """Gives the run's counts. Unlike `crawl`, it raises if the outlet failed."""
    with holding_hosts(pipeline.home, load_outlets(pipeline.settings)[name]):
        from corpusmill.spiders.crawl import crawl

        [run] = crawl(
            pipeline.home,
            pipeline.settings,
            [name],
            since=since,
            until=until,
            limit=limit,
            on_progress=lambda now: progress("Pages stored", now.stored, now.expected),
        )
    if run.status != "ok":
        raise CorpusmillError(f"{name}: {run.status}: {run.error}")
    return {count: getattr(run, count) for count in ("found", "fetched", "kept", "rejected", "failed")}


@contextmanager
def holding_hosts(home: Home, outlet: Outlet) -> Iterator[None]:
    """The locks are files in the data folder, so they hold among workers, and end with a worker that is killed."""
    with ExitStack() as locks:
        for site in sorted(outlet.sites):
            lock = FileLock(home.state / "crawling" / f"{quote(site, safe='')[:200]}.lock")
            try:
                locks.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise HostBusy(site) from None
        yield
