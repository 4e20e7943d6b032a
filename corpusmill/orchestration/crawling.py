"""One outlet's crawl, with its hosts to itself."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from filelock import FileLock, Timeout

from corpusmill.api.corpus import Corpus
from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, load_outlets
from corpusmill.errors import CorpusmillError, PassingError
from corpusmill.orchestration.settings import Pipeline

if TYPE_CHECKING:
    from corpusmill.warehouse.storage.history import Run

COUNTS = ("found", "fetched", "kept", "rejected", "failed")


class HostBusy(Exception):
    """Another task is crawling this host."""


class CrawlFailedError(PassingError):
    """The site may be well again at the next try."""

    def __init__(self, run: "Run") -> None:
        remedy = "Its page under Corpus says more. To leave it out, list the others as `outlets` under [airflow]."
        super().__init__(f"{run.outlet}: {run.status}: {str(run.error).rstrip('.')}. {remedy}")
        self.run = run


def outlets_to_crawl(pipeline: Pipeline, language: str, chosen: Sequence[str], backfill: bool) -> list[str]:
    from corpusmill.warehouse.storage.removals import load_removals

    outlets = pipeline.outlets[language]
    usual = [outlet.name for outlet in outlets if backfill or not outlet.backfill]
    removed = load_removals(pipeline.home).outlets
    wanted = [name for name in dict.fromkeys(chosen or usual) if name not in removed]
    if chosen and not wanted:
        raise CorpusmillError(f"{', '.join(chosen)} was taken down with `corpusmill remove`, so it is not crawled.")
    return wanted


def crawl_outlet(corpus: Corpus, name: str, **options: Any) -> dict[str, int]:
    """Gives the run's counts. Unlike `Corpus.crawl`, it raises if the outlet failed."""
    with holding_hosts(corpus.home, load_outlets(corpus.settings)[name]):
        [run] = corpus.crawl([name], **options)
    if run.status != "ok":
        raise CrawlFailedError(run)
    return {count: getattr(run, count) for count in COUNTS}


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
