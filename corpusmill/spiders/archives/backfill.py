"""The backfill that the command line, the API and Airflow all call."""

import time
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from corpusmill.config.home import Home
from corpusmill.config.languages import find_language, load_languages
from corpusmill.config.outlets import Outlet, load_outlets, outlets_of
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.progress import Progress, silent
from corpusmill.spiders.archives.ccnews import backfill_ccnews
from corpusmill.spiders.archives.indexed import backfill_indexed
from corpusmill.spiders.archives.indexes import CommonCrawl, Wayback
from corpusmill.spiders.archives.job import Job, Report, ServiceDown
from corpusmill.spiders.archives.service import ArchiveSettings
from corpusmill.spiders.archives.wordpress import backfill_wordpress
from corpusmill.spiders.discovery.addresses import is_front_page
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.runs import crawl_settings
from corpusmill.spiders.targets import find_targets
from corpusmill.warehouse.storage.removals import load_removals

SOURCES: dict[str, Callable[[Job], None]] = {
    "ccnews": backfill_ccnews,
    "commoncrawl": partial(backfill_indexed, CommonCrawl),
    "wayback": partial(backfill_indexed, Wayback),
    "wordpress": backfill_wordpress,
}


def backfill(
    home: Home,
    settings: Settings,
    targets: Sequence[str],
    *,
    source: str,
    language: str | None = None,
    since: date | None = None,
    until: date | None = None,
    known_only: bool = False,
    dry_run: bool = False,
    delay: float | None = None,
    progress: Progress = silent,
) -> Report:
    """Fetch the back catalogue of outlets or sites or, given none, of `language`.

    The dates are those of capture, or for `wordpress` of publication. What could not be fetched raises nothing: it is
    in the report's `failures`, and a second call tries it again.
    """
    if source not in SOURCES:
        raise CorpusmillError(f"There is no source `{source}`. Choose from {', '.join(SOURCES)}.")
    if (window := Window(None, since, until)).since > window.until:
        raise CorpusmillError(f"The first date, {since}, is after the last, {until}.")
    if source == "ccnews" and not since:
        raise CorpusmillError("CC-NEWS has about 15 GB for each day since 2016. Give the first day with `since=`.")
    crawl, archives = crawl_settings(settings, delay), settings.section("archives", ArchiveSettings)
    outlets = _outlets(home, settings, targets, language, any_site=source == "ccnews" and not known_only)
    registry = load_outlets(settings) | {outlet.name: outlet for outlet in outlets}
    whole_language = None if targets else language
    job = Job(
        home, settings, crawl, archives, outlets, registry, whole_language, known_only, since, until, dry_run, progress
    )
    started = time.monotonic()
    home.create()
    try:
        with writing_to(home.root):
            SOURCES[source](job)
    except ServiceDown:
        job.report.failures.append("The service is not answering as it should. Run this again later to go on.")
    job.report.tally = sum(job.intake.tallies.values(), job.report.tally)
    if whole_language and source == "wordpress" and not (job.report.failures or len(job.report.notes) < len(outlets)):
        job.report.failures.append(f"No outlet in `{language}` can be read through a WordPress API.")
    if not dry_run:
        job.report.seconds = time.monotonic() - started
    return job.report


def _outlets(
    home: Home, settings: Settings, names: Sequence[str], language: str | None, any_site: bool
) -> list[Outlet]:
    if any_site and language and not names and not outlets_of(load_outlets(settings), language, backfill=True):
        find_language(language, load_languages(settings))
        return []
    found, removed = find_targets(settings, names, language, backfill=True), load_removals(home).outlets
    for target in found:
        if part := next((url for url in target.starts if url != target.outlet.url and not is_front_page(url)), None):
            raise CorpusmillError(
                f"A backfill takes whole outlets, and {part} is a part of one. "
                "Give the site's front page, or add an outlet whose `paths` name that part."
            )
    taken_down = [target.outlet.name for target in found if target.outlet.name in removed]
    if taken_down and (names or (len(taken_down) == len(found) and not any_site)):
        raise CorpusmillError(f"{', '.join(taken_down)} was taken down with `corpusmill remove`, so it is not fetched.")
    return [target.outlet for target in found if target.outlet.name not in removed]
