"""The crawl that the command line, the demo and Airflow all call."""

import asyncio
from collections.abc import Sequence
from datetime import date
from functools import partial

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.spiders.custom import CustomCrawler, load_spider
from corpusmill.spiders.discovery.site import Discovery
from corpusmill.spiders.discovery.window import Window, check_dates
from corpusmill.spiders.engine import OutletCrawler
from corpusmill.spiders.news import NewsSpider
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.runs import OutletRun, Work, crawl_settings, run_outlets
from corpusmill.spiders.state import open_state
from corpusmill.spiders.targets import Target, find_targets
from corpusmill.warehouse.storage.history import Run
from corpusmill.warehouse.storage.removals import load_removals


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
    progress: Progress = silent,
) -> list[Run]:
    """Fetch what is new at each outlet or address or, given none, at each outlet of `language`.

    `since` and `until` are datetimes, or dates that stand for their whole day. An outlet that fails does not raise:
    its `Run` has the status and the cause. `progress` gets a stage for each outlet, from another thread.
    """
    if limit is not None and limit < 1:
        raise CorpusmillError(f"The limit must be 1 or more, not {limit}.")
    check_dates(since, until)
    options = crawl_settings(settings, delay)
    found = find_targets(settings, targets, language, backfill=since is not None)
    removed = load_removals(home).outlets
    wanted = [target for target in found if target.outlet.name not in removed]
    if not wanted or (targets and len(wanted) < len(found)):
        names = ", ".join(target.outlet.name for target in found if target not in wanted)
        raise CorpusmillError(f"{names} was taken down with `corpusmill remove`, so it is not crawled.")

    works: list[tuple[Outlet, Work]] = [
        (target.outlet, partial(crawl_outlet, home, target, limit, since, until)) for target in wanted
    ]
    named = [address for target in wanted for address in target.named_addresses]
    return run_outlets(home, settings, options, works, named, progress)


async def crawl_outlet(
    home: Home,
    target: Target,
    limit: int | None,
    since: date | None,
    until: date | None,
    run: OutletRun,
    keeps_rows: bool = True,
) -> None:
    """Run the outlet's own spider if it has one and was named as a whole, and otherwise ours."""
    outlet, log = target.outlet, run.log
    run.limit, run.window, run.is_backfill = (
        limit,
        Window(outlet.zone, since, until, outlet.language),
        bool(since or until),
    )
    minutes = None if limit or since else run.web.fetcher.settings.minutes
    discoveries: list[Discovery] = []
    async with open_state(home.state, outlet.name, run.intake.undone_at) as log.state:
        run.intake.catch_up()  # With a crawl that this one waited for.
        log.plan(run.in_doubt())
        try:
            async with asyncio.timeout(minutes and minutes * 60) as budget:
                if outlet.spider and outlet.url in target.starts:
                    await CustomCrawler(load_spider(outlet), run).run_spider()
                else:
                    await OutletCrawler(NewsSpider, run).run_spider(run=run, target=target, discoveries=discoveries)
        except TimeoutError:
            if not budget.expired():
                raise
            log.warn(
                f"stopped after {minutes:g} minutes; the next crawl continues with older articles, "
                "and `since=` or `limit=` removes the time limit"
            )
        finally:
            run.confirm()
            for discovery in discoveries:
                discovery.reader.remember()
            log.close()
    tally = run.intake.tallies.get(outlet.name) if keeps_rows else None
    if tally and tally.rejected and not tally.kept and log.counts[Outcome.STORED] + log.counts[Outcome.NO_ARTICLE]:
        reasons = ", ".join(f"{count} {reason}" for reason, count in tally.reasons.most_common())
        log.warn(f"every page was rejected ({reasons}); `detail` in the view `rejects` says why")
