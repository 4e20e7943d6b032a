"""Whether a release is due, and making it. It follows from the warehouse and the last release, never from events."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from corpusmill.api.corpus import Corpus
from corpusmill.api.results import Released
from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.settings import CorpusSettings
from corpusmill.progress import Progress, silent
from corpusmill.registry import DEFAULT_KIND, find_kind
from corpusmill.text import counted
from corpusmill.warehouse.health import outlet_health, release_condition
from corpusmill.warehouse.release import Record, last_release
from corpusmill.warehouse.release.ledger import read_rows
from corpusmill.warehouse.release.removed import count_barred
from corpusmill.warehouse.release.sites import Sites
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.views import sql_text

# What a release leaves out for these reasons is not in the count below, or may yet be released.
_NOT_FOR_GOOD = ("held_out", "removed", "opt_out", "below_standard")
_COUNTS = """
SELECT count(*) FILTER (free), count(*) FILTER (free AND stored_id IS NULL),
    count(*) FILTER (NOT free), list(DISTINCT outlet) FILTER (NOT free),
    count(*) FILTER (free AND stored.capture <> released.capture), count(*) FILTER (id IS NULL),
    bit_xor(hash(id, stored_id, stored.capture, free))::VARCHAR
FROM stored FULL JOIN released ON id = stored_id
"""


@dataclass(frozen=True)
class Growth:
    """How the warehouse differs from the last release."""

    corpus: CorpusSettings
    new: int  # Documents that could be released and are not in the last release.
    held: int  # Further ones, from unhealthy outlets.
    corrected: int  # Released ones that now have a later text.
    withdrawn: int  # Released ones that are gone, opted out or removed.
    unhealthy: list[str]
    hold_out: str | None
    wait: timedelta  # What is left of the interval.
    state: str  # It changes with any of the documents.
    is_empty: bool

    @property
    def is_due(self) -> bool:
        return (self.new >= self.corpus.growth or self.corrected + self.withdrawn > 0) and self.wait <= timedelta(0)

    def __str__(self) -> str:
        parts = [f"{counted(self.new, 'new document')} (the threshold is {self.corpus.growth:,})"]
        if self.corrected or self.withdrawn:
            parts.append(f"{self.corrected:,} corrected and {self.withdrawn:,} withdrawn since the last release")
        if self.wait > timedelta(0):
            parts.append(f"{self.wait / timedelta(hours=1):.1f} hours left until the next one is allowed")
        if self.held:
            parts.append(
                f"{self.held:,} held out from outlets that are or were unhealthy ({', '.join(self.unhealthy)})"
            )
        return f"A release of {self.corpus.name} is {'due' if self.is_due else 'not due'}: {'; '.join(parts)}."


def measure_growth(home: Home, corpus: CorpusSettings, now: datetime | None = None) -> Growth:
    kind, last = find_kind(corpus.kind), last_release(home, corpus.release_name)
    dropped, wait = 0, timedelta(0)
    with connect(home) as sql:
        hold_out = release_condition(outlet_health(home, sql)) if corpus.kind == DEFAULT_KIND else None
        sql.register("reserved", Sites(home, Settings.load(home)).reserved(sql, kind.view))
        sql.sql(
            f"""SELECT id, coalesce(capture, id) AS capture, outlet, {hold_out or "true"} AS free FROM {kind.view}
            WHERE language = {sql_text(corpus.language)} AND ({kind.release.condition}) AND id NOT IN (FROM reserved)"""
        ).create_view("stored")
        released = sql.sql("SELECT id AS stored_id, capture FROM stored LIMIT 0")
        if last:
            released = sql.from_arrow(read_rows(home, last.manifest))
            dropped = sum(n for reason, n in last.manifest.funnel.left_out.items() if reason not in _NOT_FOR_GOOD)
            wait = last.created_at + timedelta(hours=corpus.interval_hours) - (now or datetime.now(UTC))
        # In data format 1, a document's only capture went by its id.
        capture = "coalesce(capture, stored_id)" if "capture" in released.columns else "stored_id"
        released.select(f"stored_id, {capture} AS capture").create_view("released")
        [(free, new, held, outlets, corrected, withdrawn, state)] = sql.execute(_COUNTS).fetchall()
    state = f"{last and last.label} {state}"
    if not free or Artifacts(home, corpus).recall("unchanged") == state:
        corrected = withdrawn = 0  # No release could be made, or it would be the last one again.
    if last and withdrawn and wait > timedelta(0) and _must_be_replaced(home, last):
        wait = timedelta(0)
    return Growth(
        corpus,
        max(new - dropped, 0),
        held,
        corrected,
        withdrawn,
        sorted(outlets or ()),
        hold_out,
        wait,
        state,
        not (free or held or last),
    )


def _must_be_replaced(home: Home, last: Record) -> bool:
    """Whether it has text that may no longer be released. A row that only lost to a better copy can wait."""
    return last.withdrawn or bool(count_barred(home, last.folder, last))


def release_growth(home: Home, settings: Settings, growth: Growth, progress: Progress = silent) -> Released:
    corpus = growth.corpus
    made = Corpus(home, settings=settings, progress=progress).release(
        corpus.release_name, language=corpus.language, kind=corpus.kind, hold_out=growth.hold_out
    )
    if not made.is_new:
        Artifacts(home, corpus).note("unchanged", value=growth.state)
    return made
