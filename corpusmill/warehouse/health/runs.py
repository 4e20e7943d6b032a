"""Replaying each outlet's runs through its checks.

A year holds 200,000 of them, so what the older ones led to is saved. It is used only while the rows behind it are
unchanged, and gives just what replaying every run gives.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.files import write_atomically
from corpusmill.registry import DEFAULT_KIND
from corpusmill.warehouse.health import checks
from corpusmill.warehouse.health.checks import Observation, OutletChecks
from corpusmill.warehouse.storage.catalog import scan, table_files
from corpusmill.warehouse.storage.views import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Clearings = Mapping[str, list[datetime]]

# These rows tell what became of a story later, and nothing of how well its page was read.
_JUDGED = "reason NOT IN ('superseded', 'gone', 'opt_out')"
# A correction may be of an old story, and an address that holds the year bears the date out.
_DATE_IS_OPEN = "coalesce(capture = id, true) AND NOT coalesce(contains(url, '/' || year(published_on) || '/'), false)"
_OLD_SECONDS = 90 * 86_400
_IS_BACKFILL = "coalesce(list_has_any(routes, ['backfill', 'address']), false)"
# What `corpusmill backfill` meets in an archive says nothing of how the site can be crawled today.
_IS_CRAWL = "NOT coalesce(starts_with(routes[1], 'backfill:'), false)"
# The outlet, the run's last batch, and then the fields of `Observation` from `run` on.
_OBSERVATIONS = f"""
WITH kept AS (
    SELECT outlet, run, min(fetched_at) AS first_fetch, max(batch) AS batch, count(*) AS pages,
        count(*) FILTER (selector_missed OR extractor = 'trafilatura') AS fallback,
        count(*) - count(title) AS no_title, count(*) - count(published_at) AS no_date,
        count(*) - count(image_path) AS no_photo, count(*) - count(author) AS no_author,
        count(*) - count(category_raw) AS no_section, list(greatest(words, 1)) AS words,
        list(hash(title)) FILTER (title IS NOT NULL) AS titles,
        list(epoch(published_at)) FILTER (published_at IS NOT NULL AND {_DATE_IS_OPEN}) AS dates,
        avg(epoch(published_at)) AS mean_date
    FROM {{news}} WHERE {{runs}} AND reason IS NULL GROUP BY outlet, run
), rejected AS (
    SELECT outlet, run, min(fetched_at) AS first_fetch, max(batch) AS batch,
        count(*) FILTER (reason = 'notice') AS notices, count(*) - notices AS pages,
        mode(reason) FILTER (reason <> 'notice') AS commonest
    FROM {{news}} WHERE {{runs}} AND {_JUDGED} GROUP BY outlet, run
)
SELECT outlet, greatest(kept.batch, rejected.batch, 0),
    run, epoch(coalesce(started_at, least(kept.first_fetch, rejected.first_fetch))) AS moment, status, error,
    greatest(fetched + failed, notices, 0), coalesce(blocked, 0), greatest(failed - blocked, notices, 0),
    coalesce(kept.pages, 0) + coalesce(rejected.pages, 0), coalesce(rejected.pages, 0), commonest,
    coalesce(kept.pages, 0), coalesce(fallback, 0), coalesce(no_title, 0), coalesce(no_date, 0),
    coalesce(no_photo, 0), coalesce(no_author, 0), coalesce(no_section, 0), coalesce(words, []), coalesce(titles, []),
    CASE WHEN status IS NULL OR {_IS_BACKFILL} THEN [] ELSE coalesce(dates, []) END,
    {_IS_BACKFILL} AND coalesce(mean_date < moment - {_OLD_SECONDS}, false)
FROM (FROM runs WHERE {{runs}} AND {_IS_CRAWL})
    FULL JOIN kept USING (outlet, run) FULL JOIN rejected USING (outlet, run)
ORDER BY outlet, moment, run
"""
# Of every column that an observation is made from.
_ROW_HASHES = {
    DEFAULT_KIND: f"""hash(outlet, run, fetched_at, batch, reason, words, selector_missed, extractor, title,
        published_at, {_DATE_IS_OPEN}, image_path IS NULL, author IS NULL, category_raw IS NULL)""",
    "runs": f"hash(outlet, run, started_at, status, error, fetched, failed, blocked, {_IS_BACKFILL})",
}
# A run's name starts with its time. Those of the last days may still gain rows.
_LAST_SETTLED_RUN = """
SELECT max(run) FROM runs
WHERE epoch(started_at) < (SELECT (floor(epoch(max(started_at)) / 86400) - 2) * 86400 FROM runs)
"""


class Replayed(Struct):
    """One outlet, as of its `latest` run."""

    latest: Observation
    checks: OutletChecks
    last_batch: int = 0


class _File(NamedTuple):
    """A table file, as a checkpoint knows it."""

    hash: int  # Of its rows up to the checkpoint's last run.
    has_later_runs: bool


class _Checkpoint(Struct):
    rules: str  # The clearings, and the code that judges the runs.
    last_run: str = ""
    files: dict[int, _File] = {}
    outlets: dict[str, Replayed] = {}

    @property
    def hash(self) -> int:
        """It changes with the rows up to `last_run`, and not with which file holds each."""
        return sum(file.hash for file in self.files.values()) % 2**64


class _OutOfOrder(Exception):
    """An outlet's runs did not start in the order of their names."""


def replay_runs(home: Home, sql: "DuckDBPyConnection", clearings: Clearings) -> dict[str, Replayed]:
    try:
        outlets = _replay(_checkpoint(home, sql, clearings), sql, clearings)
    except _OutOfOrder:
        outlets = _replay(_Checkpoint(""), sql, clearings)
    for name, outlet in outlets.items():
        if any(cleared >= outlet.latest.started_at for cleared in clearings.get(name, ())):
            outlet.checks.accept()
    return dict(sorted(outlets.items()))


def _replay(
    checkpoint: _Checkpoint, sql: "DuckDBPyConnection", clearings: Clearings, until: str | None = None
) -> dict[str, Replayed]:
    """Take the checkpoint's outlets through the runs that follow it."""
    outlets, files = checkpoint.outlets, table_files(sql, DEFAULT_KIND)
    later = [one for one in files if one not in checkpoint.files or checkpoint.files[one].has_later_runs]
    runs = f"run > {sql_text(checkpoint.last_run)}" + (f" AND run <= {sql_text(until)}" if until else "")
    query = _OBSERVATIONS.format(news=scan(files, later or list(files)[-1:]), runs=runs)
    for name, batch, *facts in _rows(sql, query):
        if outlet := outlets.get(name):
            run, before = Observation(outlet.last_batch, *facts), outlet.latest
            if (run.at, run.run) < (before.at, before.run):
                raise _OutOfOrder
            if name in clearings and any(before.started_at <= cleared < run.started_at for cleared in clearings[name]):
                outlet.checks.accept()
        else:
            run = Observation(0, *facts)
            outlet = outlets[name] = Replayed(run, OutletChecks())
        outlet.latest, outlet.last_batch = run, max(outlet.last_batch, batch)
        outlet.checks.see(run)
    return outlets


def _rows(sql: "DuckDBPyConnection", query: str) -> Iterator[tuple[Any, ...]]:
    """By way of Arrow, this takes a tenth of the time of `fetchall`."""
    for batch in sql.sql(query).to_arrow_reader(10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _checkpoint(home: Home, sql: "DuckDBPyConnection", clearings: Clearings) -> _Checkpoint:
    """The saved one if it still holds, brought up to the last settled run."""
    settled = sql.execute(_LAST_SETTLED_RUN).fetchall()[0][0] or ""
    code = zlib.crc32(Path(__file__).read_bytes() + Path(checks.__file__).read_bytes())
    path, checkpoint = home.state / "health-checkpoint.msgpack", _Checkpoint(f"{clearings} {code}")
    with suppress(OSError, msgspec.DecodeError):
        saved = msgspec.msgpack.decode(path.read_bytes(), type=_Checkpoint)
        if saved.rules == checkpoint.rules and saved.last_run <= settled:
            current = msgspec.structs.replace(saved, files=_files(sql, saved.last_run, saved.files))
            if current.files == saved.files and saved.last_run == settled:
                return saved
            if current.hash == saved.hash:
                checkpoint = current
    if checkpoint.last_run < settled or not checkpoint.files:
        outlets = _replay(checkpoint, sql, clearings, settled) if settled else {}
        checkpoint = _Checkpoint(checkpoint.rules, settled, _files(sql, settled, {}), outlets)
    if home.exists:
        with suppress(OSError):  # A read-only folder is only slower.
            write_atomically(path, msgspec.msgpack.encode(checkpoint))
    return checkpoint


def _files(sql: "DuckDBPyConnection", last_run: str, known: Mapping[int, _File]) -> dict[int, _File]:
    """Only those that are not `known` are read."""
    found: dict[int, _File] = {}
    for table, row_hash in _ROW_HASHES.items():
        files = table_files(sql, table)
        found |= {version: known.get(version, _File(0, False)) for version in files}
        if new := files.keys() - known.keys():
            query = f"""SELECT _file, coalesce(sum({row_hash}) FILTER (run <= $1), 0), bool_or(run > $1)
                FROM {scan(files, new)} WHERE run IS NOT NULL GROUP BY ALL"""
            for version, total, has_later_runs in sql.execute(query, [last_run]).fetchall():
                found[version] = _File(total % 2**64, has_later_runs)
    return found
