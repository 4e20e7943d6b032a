"""The crawl that the command line, the demo and Airflow all call."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import date
from functools import partial

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Lead
from corpusmill.spiders.discovery.scope import Scope
from corpusmill.spiders.discovery.site import Discovery
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.harvest import Harvest, Visit
from corpusmill.spiders.runs import OutletRun, Progress, Work, crawl_settings, run_outlets
from corpusmill.spiders.state import open_state
from corpusmill.spiders.targets import Target, find_targets
from corpusmill.warehouse.storage.history import Run
from corpusmill.warehouse.storage.removals import load_removals

__all__ = ["OutletCrawl", "Progress", "crawl"]


def crawl(
    home: Home,
    settings: Settings,
    targets: Sequence[str],
    *,
    language: str | None = None,
    limit: int | None = None,
    since: date | None = None,
    until: date | None = None,
    delay: float | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> list[Run]:
    """Fetch what is new at each outlet or address or, given none, at each outlet of `language`.

    `since` and `until` are datetimes, or dates that stand for their whole day. An outlet that fails does not raise:
    its `Run` has the status and the cause. `on_progress` is called from another thread.
    """
    if limit is not None and limit < 1:
        raise CorpusmillError(f"The limit must be 1 or more, not {limit}.")
    if (window := Window(None, since, until)).since > window.until:
        raise CorpusmillError(f"The first date, {since}, is after the last, {until}.")
    options = crawl_settings(settings, delay)
    found = find_targets(settings, targets, language, backfill=since is not None)
    removed = load_removals(home).outlets
    wanted = [target for target in found if target.outlet.name not in removed]
    if not wanted or (targets and len(wanted) < len(found)):
        names = ", ".join(target.outlet.name for target in found if target not in wanted)
        raise CorpusmillError(f"{names} was taken down with `corpusmill remove`, so it is not crawled.")

    async def work(target: Target, shift: OutletRun) -> None:
        await OutletCrawl(home, target, limit, since, until)(shift)
        _tell_if_all_rejected(shift)

    works: list[tuple[Outlet, Work]] = [(target.outlet, partial(work, target)) for target in wanted]
    named = [address for target in wanted for address in target.named_addresses]
    return run_outlets(home, settings, options, works, named, on_progress)


def _tell_if_all_rejected(shift: OutletRun) -> None:
    tally = shift.intake.tallies.get(shift.log.outlet)
    if tally and tally.rejected and not tally.kept:
        reasons = ", ".join(f"{count} {reason}" for reason, count in tally.reasons.most_common())
        shift.log.warn(f"every page was rejected ({reasons}); `detail` in the view `rejects` says why")


@dataclass
class OutletCrawl:
    home: Home
    target: Target
    limit: int | None = None
    since: date | None = None
    until: date | None = None
    on_visit: Callable[[Visit], None] | None = None

    async def __call__(self, shift: OutletRun) -> None:
        minutes = None if self.limit or self.since else shift.web.fetcher.settings.minutes
        discoveries: list[Discovery] = []
        async with open_state(self.home.state, self.target.outlet.name) as shift.log.state:
            shift.intake.catch_up()  # With a crawl that this one waited for.
            try:
                async with asyncio.timeout(minutes and minutes * 60) as budget:
                    for start in self.target.starts:
                        await self._crawl_from(start, shift, discoveries)
            except TimeoutError:
                if not budget.expired():
                    raise
                shift.log.warn(
                    f"stopped after {minutes:g} minutes; the next crawl goes further back, and --since or --limit "
                    "lifts the time limit"
                )
            finally:
                shift.intake.flush()
                for discovery in discoveries:
                    discovery.reader.remember()
                shift.log.forgive()

    async def _crawl_from(self, start: str, shift: OutletRun, discoveries: list[Discovery]) -> None:
        outlet, log = self.target.outlet, shift.log
        window = Window(outlet.zone, self.since, self.until)
        scope = Scope(outlet, subdomains=not self.target.is_registered)
        discovery = Discovery(start, shift.web, shift.intake, log, window, scope)
        discoveries.append(discovery)

        def lead(_: object) -> Lead:
            return Lead(outlet.name, outlet.language, run=shift.run, site_images=discovery.site_images)

        def on_visit(visit: Visit) -> None:
            if visit.links:
                discovery.add_links(visit.links)
            if self.on_visit:
                self.on_visit(visit)
            shift.report(self.limit)

        harvest = Harvest(outlet, shift.web, shift.intake, log, window, lead, on_visit)
        async with aclosing(discovery.candidates(harvest.settle)) as candidates:
            await harvest.gather(candidates, self.limit)
