"""Outlet health: which outlets have changed for the worse, why, and since which run.

It is worked out from the tables each time, so a `rebuild` with a mended selector mends the verdict too.
"""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from filelock import FileLock
from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.warehouse.catalog import connect, sql_text
from corpusmill.warehouse.removals import load_removals
from corpusmill.warehouse.watches import Observation, OutletWatch

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The outlet, the run's last batch, and then the fields of `Observation` from `run` on.
_OBSERVATIONS = """
WITH kept AS (
    SELECT outlet, run, min(fetched_at) AS first_fetch, max(batch) AS batch, count(*) AS pages,
        count(*) FILTER (selector_missed OR extractor = 'trafilatura') AS fallback,
        count(*) - count(title) AS no_title, count(*) - count(published_at) AS no_date,
        count(*) - count(image_path) AS no_photo, count(*) - count(author) AS no_author,
        count(*) - count(category_raw) AS no_section, list(greatest(words, 1)) AS words
    FROM articles WHERE run IS NOT NULL GROUP BY outlet, run
), rejected AS (
    SELECT outlet, run, min(fetched_at) AS first_fetch, max(batch) AS batch, count(*) AS pages, mode(reason) AS reason
    FROM rejects WHERE run IS NOT NULL GROUP BY outlet, run
)
SELECT outlet, greatest(kept.batch, rejected.batch, 0),
    run, epoch(coalesce(started_at, least(kept.first_fetch, rejected.first_fetch))) AS moment, status, error,
    coalesce(fetched + failed, 0), coalesce(blocked, 0), coalesce(failed - blocked, 0),
    coalesce(kept.pages, 0) + coalesce(rejected.pages, 0), coalesce(rejected.pages, 0), reason,
    coalesce(kept.pages, 0), fallback, no_title, no_date, no_photo, no_author, no_section, words
FROM runs FULL JOIN kept USING (outlet, run) FULL JOIN rejected USING (outlet, run)
ORDER BY outlet, moment, run
"""


class Fault(Struct):
    name: str
    why: str
    since_run: str
    since: datetime
    after_batch: int  # The outlet's crawled rows in later batches arrived with the fault.


class Reading(Struct):
    latest: float | None  # From the latest run that had any pages to measure.
    usual: float | None


class OutletHealth(Struct):
    outlet: str
    state: Literal["healthy", "unhealthy", "new"]  # A new one has had one run, so there is nothing to compare.
    faults: list[Fault]
    runs: int
    last_run_at: datetime
    readings: dict[str, Reading]  # `yield`, `words`, and the share of pages with each of `watches.SYMPTOMS`.

    @property
    def why(self) -> str:
        return "; ".join(fault.why for fault in self.faults)

    @property
    def first_fault(self) -> Fault:
        return min(self.faults, key=lambda fault: fault.since)


def unhealthy_outlets(home: Home) -> list[OutletHealth]:
    with connect(home) as sql:
        return [health for health in outlet_health(home, sql) if health.faults]


def release_condition(unhealthy: Iterable[OutletHealth]) -> str | None:
    """SQL over `articles` that is false for what these outlets' crawls have brought since their faults began."""
    limits = " ".join(
        f"WHEN {sql_text(health.outlet)} THEN {health.first_fault.after_batch}" for health in unhealthy if health.faults
    )
    return f"(run IS NULL OR batch <= CASE outlet {limits} ELSE batch END)" if limits else None


def clear_outlets(home: Home, outlets: Sequence[str]) -> list[OutletHealth]:
    """Accept the outlets' present state as normal. Gives those that were unhealthy, as they were."""
    home.require()
    with FileLock(home.state / "health.lock"), connect(home) as sql:
        by_name = {health.outlet: health for health in outlet_health(home, sql)}
        if unknown := [name for name in outlets if name not in by_name]:
            raise CorpusmillError(f"`{unknown[0]}` has never been crawled here. `corpusmill status` lists the outlets.")
        cleared = [by_name[name] for name in dict.fromkeys(outlets) if by_name[name].faults]
        clearings = _load_clearings(home)
        for health in cleared:
            clearings.setdefault(health.outlet, []).append(health.last_run_at)
        write_atomically(_clearings_file(home), msgspec.json.encode(clearings))
    return cleared


def outlet_health(home: Home, sql: "DuckDBPyConnection") -> list[OutletHealth]:
    """Every outlet that has been crawled, the unhealthy ones first. `sql` is from `catalog.connect`."""
    clearings, removed = _load_clearings(home), load_removals(home).outlets
    result = sql.execute(_OBSERVATIONS)
    rows = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
    outlets = [
        _judge(name, own, clearings.get(name, [])) for name, own in groupby(rows, itemgetter(0)) if name not in removed
    ]
    return sorted(outlets, key=lambda health: not health.faults)


def _judge(outlet: str, rows: Iterator[tuple[Any, ...]], clearings: list[datetime]) -> OutletHealth:
    watch = OutletWatch()
    pending = sorted(clearings, reverse=True)
    last_batch = 0
    for row in rows:
        run = Observation(last_batch, *row[2:])
        last_batch = max(last_batch, row[1])
        while pending and pending[-1] < _moment(run):
            pending.pop()
            watch.accept()
        watch.see(run)
    if pending:
        watch.accept()

    faults = [Fault(name, why, since.run, _moment(since), since.after_batch) for name, since, why in watch.faults()]
    latest_words = statistics.geometric_mean(watch.latest_words) if watch.latest_words else None
    readings = {
        "yield": Reading(run.kept, watch.usual_yield.value),
        "words": Reading(latest_words, watch.usual_words),
        **{name: Reading(share.latest, share.usual.value) for name, share in watch.shares.items()},
    }
    state: Any = "unhealthy" if faults else "healthy" if watch.runs > 1 else "new"
    return OutletHealth(outlet, state, faults, watch.runs, _moment(run), readings)


def _moment(run: Observation) -> datetime:
    return datetime.fromtimestamp(run.at, UTC)


def _clearings_file(home: Home) -> Path:
    return home.state / "cleared-outlets.json"


def _load_clearings(home: Home) -> dict[str, list[datetime]]:
    """For each outlet, when the last run began that each clearing covered."""
    path = _clearings_file(home)
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[datetime]]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{path} is damaged ({error}). Delete it, and clear the outlets again.") from error
