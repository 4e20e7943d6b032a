"""One run: several outlets side by side, each with its row in `runs` whatever becomes of it."""

import asyncio
import logging
import math
import uuid
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.spiders.engine import Web, run_job
from corpusmill.spiders.log import CrawlLog, Status
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState
from corpusmill.warehouse.storage.history import Run, record_runs
from corpusmill.warehouse.storage.intake import CrawlIntake

logger = logging.getLogger(__name__)

_OUTLETS_AT_ONCE = 32


@dataclass(frozen=True)
class Progress:
    outlet: str
    stored: int
    failed: int
    expected: int  # It grows as discovery goes on.
    finished: bool = False


@dataclass
class OutletRun:
    """What an outlet's work is given."""

    run: str
    web: Web
    intake: CrawlIntake
    log: CrawlLog
    on_progress: Callable[[Progress], None] | None

    def report(self, limit: int | None = None, finished: bool = False) -> None:
        if self.on_progress:
            counts = self.log.counts
            stored = counts[Outcome.STORED]
            expected = stored if finished else stored + counts[Outcome.WAITING]
            self.on_progress(
                Progress(self.log.outlet, stored, counts[Outcome.FAILED], min(expected, limit or expected), finished)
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
    on_progress: Callable[[Progress], None] | None = None,
    clocks: Home | None = None,
) -> list[Run]:
    """Do each outlet's work. `clocks` is the data folder whose host clocks apply, if it is not `home`."""
    home.create()
    run = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    rows: dict[str, Run] = {}
    seats = asyncio.Semaphore(_OUTLETS_AT_ONCE)

    async def do(outlet: Outlet, work: Work, shift: OutletRun) -> None:
        started = datetime.now(UTC)
        status: Status
        status, error = "interrupted", None
        try:
            async with seats:
                shift.report()
                await work(shift)
            status, error = shift.log.verdict()
        except Exception as fault:
            status, error = "failed", str(fault) if isinstance(fault, OSError | CorpusmillError) else repr(fault)
            logger.debug("%s failed", outlet.name, exc_info=True)
        finally:
            shift.log.database.close()
            rows[outlet.name] = _row(outlet, shift, started, status, error)
            record_runs(home, [rows[outlet.name]])
            shift.report(finished=True)

    async def job(web: Web) -> None:
        with CrawlIntake(home, settings) as intake:
            shifts = [
                OutletRun(run, web, intake, CrawlLog(o.name, CrawlState(), options), on_progress) for o, _ in works
            ]
            tasks = (do(outlet, work, shift) for (outlet, work), shift in zip(works, shifts, strict=True))
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    try:
        run_job(job, options, named, (clocks or home).state)
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write to the data folder {home.root}: {error}.") from error
    return [rows[outlet.name] for outlet, _ in works]


def _row(outlet: Outlet, shift: OutletRun, started: datetime, status: Status, error: str | None) -> Run:
    log, tally = shift.log, shift.intake.tallies.get(outlet.name)
    kept, rejected = (tally.kept, tally.rejected) if tally else (0, 0)
    return Run(
        shift.run,
        outlet.name,
        outlet.language,
        started,
        datetime.now(UTC),
        status,
        found=log.counts.total(),
        fetched=kept + rejected,
        kept=kept,
        rejected=rejected,
        failed=log.counts[Outcome.FAILED],
        blocked=log.blocked,
        routes=list(log.routes),
        error=error,
    )
