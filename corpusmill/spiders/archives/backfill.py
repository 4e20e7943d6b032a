"""The backfill that the command line, the API and Airflow all call."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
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
from corpusmill.spiders.archives.photos import backfill_photos
from corpusmill.spiders.archives.service import ArchiveSettings
from corpusmill.spiders.archives.wordpress import backfill_wordpress
from corpusmill.spiders.discovery.addresses import is_front_page
from corpusmill.spiders.discovery.window import check_dates
from corpusmill.spiders.runs import crawl_settings
from corpusmill.spiders.targets import find_targets
from corpusmill.warehouse.cluster import check_cluster
from corpusmill.warehouse.storage.history import Run, record_runs
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.store import Tally

SOURCES: dict[str, Callable[[Job], None]] = {
    "ccnews": backfill_ccnews,
    "commoncrawl": partial(backfill_indexed, CommonCrawl),
    "wayback": partial(backfill_indexed, Wayback),
    "wordpress": backfill_wordpress,
    "photos": backfill_photos,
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
    cluster: str | None = None,
    progress: Progress = silent,
) -> Report:
    """Fetch the back catalogue of outlets or sites or, given none, of `language`.

    The dates are those of capture, or for `wordpress` and `photos` of publication. What could not be fetched raises
    nothing: it is in the report's `failures`, and a second call tries it again.
    """
    if source not in SOURCES:
        raise CorpusmillError(f"There is no source `{source}`. Choose from {', '.join(SOURCES)}.")
    check_dates(since, until)
    if source == "ccnews" and not since:
        raise CorpusmillError("CC-NEWS has about 15 GB for each day since 2016. Give the first day with `since=`.")
    check_cluster(cluster)
    crawl, archives = crawl_settings(settings, delay), settings.section("archives", ArchiveSettings)
    outlets = _outlets(home, settings, targets, language, any_site=source == "ccnews" and not known_only)
    registry = load_outlets(settings) | {outlet.name: outlet for outlet in outlets}
    whole_language = None if targets else language
    job = Job(
        home, settings, crawl, archives, outlets, registry, whole_language, known_only, since, until, dry_run, progress
    )
    if source == "ccnews":
        job.cluster = cluster
    elif cluster:
        job.report.notes.append(f"The limits on requests set the pace of `{source}`, so the cluster was not needed.")
    started, started_at = time.monotonic(), datetime.now(UTC)
    home.create()
    try:
        with writing_to(home.root):
            SOURCES[source](job)
    except ServiceDown:
        job.report.failures.append("The service is not answering as it should. Run this again later to go on.")
    except BaseException as error:
        job.report.failures += [str(error)] * isinstance(error, Exception)
        with suppress(OSError):  # A full disk may be the cause.
            _record(job, source, started_at, is_interrupted=not isinstance(error, Exception))
        raise
    job.report.tally = sum(job.tallies().values(), Tally())
    left_out = len(job.report.notes) - bool(cluster)
    if whole_language and source == "wordpress" and not (job.report.failures or left_out < len(outlets)):
        job.report.failures.append(f"No outlet in `{language}` can be read through a WordPress API.")
    if not dry_run:
        job.report.seconds = time.monotonic() - started
    _record(job, source, started_at)
    return job.report


def _record(job: Job, source: str, started_at: datetime, is_interrupted: bool = False) -> None:
    """A row in `runs` for each outlet, and for each other site that gave a page."""
    if job.dry_run:
        return
    name, tallies, runs = f"{started_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}", job.tallies(), []
    languages = dict.fromkeys((site for site, one in tallies.items() if one.kept + one.rejected), job.whole_language)
    languages |= {outlet.name: outlet.language for outlet in job.outlets}
    for outlet, language in languages.items():
        others = tuple(f"{other.name}: " for other in job.outlets if other.name != outlet)
        errors = [failure for failure in job.report.failures if not failure.startswith(others)]
        run = Run(name, outlet, language, started_at, datetime.now(UTC), "failed" if errors else "ok")
        run.status, run.routes = "interrupted" if is_interrupted else run.status, [f"backfill:{source}"]
        tally = tallies.get(outlet, Tally())
        run.kept, run.rejected, run.error = tally.kept, tally.rejected, " ".join(errors[:3]) or None
        run.found = run.fetched = tally.kept + tally.rejected
        runs.append(run)
    if runs:
        record_runs(job.home, runs)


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
