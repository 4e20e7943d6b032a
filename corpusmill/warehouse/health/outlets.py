"""Outlet health: which outlets have changed for the worse, why, and since which run.

It is worked out from the tables each time, so a `rebuild` with a mended selector mends the verdict too.
"""

import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from filelock import FileLock
from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically, writing_to
from corpusmill.warehouse.health.checks import HABITS, OUTAGES, Finding, Observation, OutletChecks
from corpusmill.warehouse.health.runs import replay_runs
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.views import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Fault(Struct):
    name: str
    why: str
    since_run: str
    since: datetime
    after_batch: int  # The outlet's crawled rows in later batches arrived with the fault,
    until_batch: int | None  # up to this one, if the fault has ended.

    @property
    def rows(self) -> str:
        """SQL for the batches that arrived with the fault."""
        return f"batch > {self.after_batch}" + ("" if self.until_batch is None else f" AND batch <= {self.until_batch}")


class Reading(Struct):
    latest: float | None  # None if the latest run had no pages to measure it on.
    usual: float | None


class OutletHealth(Struct):
    outlet: str
    state: Literal["healthy", "unhealthy", "new"]  # A new one has had one run, so there is nothing to compare.
    faults: list[Fault]
    runs: int
    last_run_at: datetime
    readings: dict[str, Reading]  # `yield`, `words`, and the share of pages with each of `checks.SYMPTOMS`.
    past_faults: list[Fault]  # The site has recovered from these, but the articles that they gave are still wrong.

    @property
    def why(self) -> str:
        return reasons(self.faults)

    @property
    def first_fault(self) -> Fault:
        return min(self.faults, key=lambda fault: fault.since)

    @property
    def all_faults(self) -> list[Fault]:
        return self.faults + self.past_faults

    @property
    def holding_faults(self) -> list[Fault]:
        """Those whose articles cannot be trusted."""
        return [fault for fault in self.all_faults if fault.name not in OUTAGES]


def reasons(faults: Iterable[Fault]) -> str:
    return "; ".join(fault.why for fault in faults)


def unhealthy_outlets(home: Home) -> list[OutletHealth]:
    with connect(home) as sql:
        return [health for health in outlet_health(home, sql) if health.faults]


def release_condition(unhealthy: Iterable[OutletHealth]) -> str | None:
    """SQL over `articles` that is false for what these outlets' crawls brought during their faults.

    An outage holds nothing back.
    """
    limits = " ".join(
        f"WHEN {sql_text(health.outlet)} THEN {' OR '.join(fault.rows for fault in faults)}"
        for health in unhealthy
        if (faults := health.holding_faults)
    )
    return f"(run IS NULL OR NOT CASE outlet {limits} ELSE false END)" if limits else None


def misread_outlets(home: Home, sql: "DuckDBPyConnection") -> list[OutletHealth]:
    """Those with articles that may be wrong, with the faults that show it. Lacking a photo, say, is not wrong."""
    found = []
    for health in outlet_health(home, sql):
        faults = [fault for fault in health.faults if fault.name not in OUTAGES | HABITS]
        if faults or health.past_faults:
            found.append(msgspec.structs.replace(health, faults=faults))
    return found


def clear_outlets(home: Home, outlets: Sequence[str]) -> list[OutletHealth]:
    """Accept the outlets' present state as normal. Gives those that had faults, past ones too, as they were."""
    home.require()
    with writing_to(home.root), FileLock(home.state / "health.lock"), connect(home) as sql:
        by_name = {health.outlet: health for health in outlet_health(home, sql)}
        if unknown := [name for name in outlets if name not in by_name]:
            raise CorpusmillError(f"`{unknown[0]}` has never been crawled here. `corpusmill status` lists the outlets.")
        cleared = [by_name[name] for name in dict.fromkeys(outlets) if by_name[name].all_faults]
        clearings = _load_clearings(home)
        for health in cleared:
            clearings.setdefault(health.outlet, []).append(health.last_run_at)
        write_atomically(clearings_file(home), msgspec.json.encode(clearings))
    return cleared


def outlet_health(home: Home, sql: "DuckDBPyConnection") -> list[OutletHealth]:
    """Every outlet that has been crawled, the unhealthy ones first. `sql` is from `catalog.connect`."""
    removed = load_removals(home).outlets
    replayed = replay_runs(home, sql, _load_clearings(home))
    outlets = [_judge(name, one.checks, one.latest) for name, one in replayed.items() if name not in removed]
    return sorted(outlets, key=lambda health: not health.faults)


def _faults(found: Iterable[Finding]) -> list[Fault]:
    return [Fault(name, why, run.run, run.started_at, run.after_batch, until) for name, run, why, until in found]


def _judge(outlet: str, checks: OutletChecks, run: Observation) -> OutletHealth:
    faults = _faults(checks.faults())
    latest_words = statistics.geometric_mean(run.words) if run.words else None
    readings = {
        "yield": Reading(run.kept, checks.usual_yield.value),
        "words": Reading(latest_words, checks.usual_words),
        **{
            name: Reading(share.latest if share.latest_run == run.run else None, share.usual.value)
            for name, share in checks.shares.items()
        },
    }
    state: Any = "unhealthy" if faults else "healthy" if checks.runs > 1 else "new"
    return OutletHealth(outlet, state, faults, checks.runs, run.started_at, readings, _faults(checks.past_faults()))


def clearings_file(home: Home) -> Path:
    return home.archive / "cleared-outlets.json"


def _load_clearings(home: Home) -> dict[str, list[datetime]]:
    """For each outlet, when the last run began that each clearing covered."""
    path = clearings_file(home)
    if not path.exists() and (former := home.state / path.name).exists():  # Version 0.1.0 kept it there.
        with suppress(OSError):  # A read-only folder is read as it is.
            path.hardlink_to(former)
            former.unlink()
        path = path if path.exists() else former
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[datetime]]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{path} is damaged ({error}). Delete it, and clear the outlets again.") from error
