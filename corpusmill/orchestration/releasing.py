"""Whether a release is due, and making it. It follows from the warehouse and the last release, never from events."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.orchestration.settings import Corpus
from corpusmill.registry import find_kind
from corpusmill.warehouse.health.outlets import outlet_health, release_condition
from corpusmill.warehouse.release import Release, Selection, last_release, make_release
from corpusmill.warehouse.release.ledger import rows_file
from corpusmill.warehouse.storage.catalog import connect, sql_text

# What a release leaves out for these reasons is not in the count below, or may yet be released.
_NOT_FOR_GOOD = ("held_out", "removed", "below_standard")


@dataclass(frozen=True)
class Growth:
    corpus: Corpus
    new: int  # Documents that could be released and are not in the last release.
    held: int  # Further ones, from unhealthy outlets.
    unhealthy: list[str]
    hold_out: str | None
    wait: timedelta  # What is left of the interval.

    @property
    def is_due(self) -> bool:
        return self.new >= self.corpus.growth and self.wait <= timedelta(0)

    def __str__(self) -> str:
        parts = [f"{self.new:,} new of the {self.corpus.growth:,} needed"]
        if self.wait > timedelta(0):
            parts.append(f"{self.wait / timedelta(hours=1):.1f} hours of the interval left")
        if self.held:
            parts.append(f"{self.held:,} held out from unhealthy outlets ({', '.join(self.unhealthy)})")
        return f"A release of {self.corpus.name} is {'due' if self.is_due else 'not due'}: {'; '.join(parts)}."


def measure_growth(home: Home, corpus: Corpus, now: datetime | None = None) -> Growth:
    last = last_release(home, corpus.release_name)
    unreleased = f"language = {sql_text(corpus.language)} AND ({find_kind(corpus.kind).release.condition})"
    dropped, wait = 0, timedelta(0)
    with connect(home) as sql:
        if last:
            sql.read_parquet(str(rows_file(home, last.manifest))).create_view("released")
            unreleased += " AND id NOT IN (SELECT stored_id FROM released)"
            dropped = sum(n for reason, n in last.manifest.funnel.left_out.items() if reason not in _NOT_FOR_GOOD)
            wait = last.created_at + timedelta(hours=corpus.interval_hours) - (now or datetime.now(UTC))
        # Only news is crawled.
        hold_out = release_condition(outlet_health(home, sql)) if corpus.kind == "news" else None
        [(free, held, outlets)] = sql.execute(
            f"""SELECT count(*) FILTER (free), count(*) FILTER (NOT free), list(DISTINCT outlet) FILTER (NOT free)
            FROM (SELECT outlet, {hold_out or "true"} AS free FROM {find_kind(corpus.kind).view} WHERE {unreleased})"""
        ).fetchall()
    return Growth(corpus, max(free - dropped, 0), held, sorted(outlets or ()), hold_out, wait)


def release_growth(home: Home, settings: Settings, growth: Growth) -> Release:
    corpus = growth.corpus
    selection = Selection(corpus.language, corpus.kind)
    return make_release(home, settings, corpus.release_name, selection, hold_out=growth.hold_out)
