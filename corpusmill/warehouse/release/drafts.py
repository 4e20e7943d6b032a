"""From a hidden draft to a numbered version in its folder, for `release` and `restore` alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import duckdb
from pyarrow import dataset

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.config.shards import MANIFEST
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.parallel import core_count
from corpusmill.records import SPLITS
from corpusmill.warehouse.release import folders
from corpusmill.warehouse.release.card import dataset_card
from corpusmill.warehouse.release.ledger import (
    Record,
    check_name,
    default_folder,
    editing,
    list_releases,
    read_rows,
    rows_file,
)
from corpusmill.warehouse.release.manifest import WITHHELD, Changes, Manifest, Source
from corpusmill.warehouse.release.shards import ROWS_FILE
from corpusmill.warehouse.release.sites import Sites
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.views import sql_name

_SQL_MEMORY = "400MB"  # Past it, DuckDB works on disk.
_SQL_THREADS = 4


@dataclass(frozen=True)
class ReleaseResult:
    folder: Path
    manifest: Manifest
    is_new: bool  # False if nothing has changed, and this is the last version again.
    damaged_photos: Sequence[Path] = ()  # Their articles are released without them.
    withheld: dict[str, int] = field(default_factory=dict)  # Stories that are now `gone` or `opt_out`.
    steps: Sequence[str] = ()  # The user's steps that the settings name for this kind.
    unused_settings: Sequence[str] = ()
    held_back: Sequence[str] = ()  # For each unhealthy outlet, how many rows were left out and why.

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> int:
        return self.manifest.version

    @property
    def label(self) -> str:
        return self.manifest.label

    @property
    def hash(self) -> str:
        return self.manifest.hash

    @property
    def counts(self) -> dict[str, int]:
        return self.manifest.counts

    @property
    def rows(self) -> int:
        return self.manifest.rows

    @property
    def notes(self) -> list[str]:
        """What its maker should know of what is left out and of the steps, a sentence each."""
        manifest = self.manifest
        notes = [f"Left out: {count:,} {reason} ({WITHHELD[reason]})." for reason, count in self.withheld.items()]
        notes += self.held_back
        through = {step.name: step.rows for step in manifest.steps}
        for step in self.steps:
            if missed := manifest.rows - through.get(step, 0):
                notes.append(f"{missed:,} rows were stored before the step {step}. `corpusmill rebuild` applies it.")
        for name in self.unused_settings:
            notes.append(
                f"[release] {name} has no effect. Repeated text is now removed when rows are stored: "
                "see [curation] learn_repeats."
            )
        notes += [f"Left out, as they overlap {one.name}: {one.rows:,}." for one in manifest.benchmarks]
        empty = [code for code, counts in manifest.language_counts.items() if not any(counts.values())]
        return notes + [f"No row in `{code}` met the selection." for code in empty]


def refuse_empty_splits(manifest: Manifest, remedy: str) -> None:
    if empty := [split for split, count in manifest.counts.items() if not count]:
        funnel = manifest.funnel
        losses = "".join(f", {count:,} {reason}" for reason, count in (funnel.rejected | funnel.left_out).items())
        which = (
            "Every split" if len(empty) == len(SPLITS) else f"The {' and '.join(empty)} split{'s' * (len(empty) > 1)}"
        )
        raise CorpusmillError(
            f"{which} would be empty, so nothing was released "
            f"({funnel.stored:,} stored in this selection{losses}; leaving {manifest.counts_in_words}). {remedy}"
        )


@dataclass(frozen=True)
class Draft:
    """A snapshot of the warehouse, and a hidden folder to make a release in."""

    home: Home
    sql: duckdb.DuckDBPyConnection
    sites: Sites
    staged: Path
    out: Path | None

    def commit(self, manifest: Manifest, damaged_photos: Sequence[Path]) -> ReleaseResult:
        """Give the staged release its version, remember it, and only then let it appear."""
        _summarise(self.sql, manifest, self.staged / ROWS_FILE)
        manifest.barred_ai_crawlers = self.sites.barred_ai_crawlers(source.outlet for source in manifest.sources)
        losses = Counter(manifest.funnel.rejected) + Counter(manifest.funnel.left_out)
        manifest.withheld = withheld = {reason: losses[reason] for reason in WITHHELD if losses[reason]}
        records = list_releases(self.home)
        earlier = [record for record in records if record.manifest.name == manifest.name]
        last = earlier[-1] if earlier else None
        if last and not last.withdrawn and last.manifest.same_dataset(manifest):
            record, is_new = last, not last.exists
        else:
            self._describe(manifest, last)
            record, is_new = Record(manifest, datetime.now(UTC), home=str(self.home.root)), True
        manifest = record.manifest
        target = self.out or default_folder(self.home, manifest)
        folders.check_target(target, manifest)
        write_atomically(rows_file(self.home, manifest), (self.staged / ROWS_FILE).read_bytes())
        (self.staged / ROWS_FILE).unlink()
        (self.staged / MANIFEST).write_bytes(manifest.encode())
        (self.staged / folders.CARD).write_text(dataset_card(manifest), "utf-8")
        folders.unshare(self.home)
        if not self.out:  # The user may edit a folder of their own, and that must change no other release.
            folders.share_shards(self.home, self.staged, manifest, reversed(records))
        with editing(self.home, record) as current:
            current.add_place(target)
        folders.put_in_place(self.staged, target, manifest)
        return ReleaseResult(target, manifest, is_new, damaged_photos, withheld)

    def _describe(self, manifest: Manifest, last: Record | None) -> None:
        manifest.version = last.manifest.version + 1 if last else 1
        while not self.out and not folders.is_free(default_folder(self.home, manifest)):  # Copied in from elsewhere.
            manifest.version += 1
        manifest.software = {name: version(name) for name in ("corpusmill", "pyarrow")}
        if last:
            manifest.changes = _changes_since(self.sql, manifest, last.manifest, self.home)


@contextmanager
def drafting(home: Home, settings: Settings, name: str, out: Path | None) -> Iterator[Draft]:
    check_name(name)
    if out := out and Path(out).expanduser().resolve():
        folders.check_target(out)
    with folders.exclusively(home), folders.staging(home, out) as staged, connect(home) as sql:
        sql.execute(f"SET memory_limit = '{_SQL_MEMORY}'; SET threads = {min(core_count(), _SQL_THREADS)}")
        # Joins hold their right side in memory. DuckDB underrates filtered Parquet, and would put the text there.
        sql.execute("SET disabled_optimizers = 'join_order, build_side_probe_side'")
        yield Draft(home, sql, Sites(home, settings), staged, out)


def _summarise(sql: duckdb.DuckDBPyConnection, manifest: Manifest, rows: Path) -> None:
    # Through Arrow, since DuckDB would take a `[` or `*` in the folder's name for a pattern.
    sql.register("listed", dataset.dataset(rows))
    sources = (
        "SELECT outlet, count(*) n, min(published_on), max(published_on) FROM listed GROUP BY 1 ORDER BY n DESC, 1"
    )
    manifest.sources = [Source(*row) for row in sql.execute(sources).fetchall()]
    lacking = "SELECT count(*) - count(published_on), count(*) FILTER (NOT has_address) FROM listed"
    [(manifest.undated, manifest.without_address)] = sql.execute(lacking).fetchall()
    tallies = dict(manifest.classes)
    if len(manifest.languages) > 1:
        tallies["language"] = manifest.language_counts = {code: dict.fromkeys(SPLITS, 0) for code in manifest.languages}
    for column, counts in tallies.items():
        query = f"SELECT {sql_name(column)} AS name, split, count(*) FROM listed WHERE name IS NOT NULL GROUP BY ALL"
        for name, split, count in sql.execute(query).fetchall():
            counts[name][split] = count


def _changes_since(sql: duckdb.DuckDBPyConnection, manifest: Manifest, last: Manifest, home: Home) -> Changes:
    """After `_summarise`."""
    compared = ["text", "split", *(manifest.classes.keys() & last.classes.keys())]
    sql.register("earlier", read_rows(home, last, ["id", *compared]))
    differs = " OR ".join(f"listed.{name} IS DISTINCT FROM earlier.{name}" for name in map(sql_name, compared))
    [(added, removed, changed)] = sql.execute(
        f"""SELECT count(*) FILTER (earlier.id IS NULL), count(*) FILTER (listed.id IS NULL),
            count(*) FILTER (listed.id = earlier.id AND ({differs}))
        FROM listed FULL JOIN earlier ON listed.id = earlier.id"""
    ).fetchall()
    old_shards = {shard.sha256 for shard in last.files.values()}
    return Changes(
        last.version,
        added,
        removed,
        changed,
        columns_added=[name for name in manifest.columns if name not in last.columns],
        columns_removed=[name for name in last.columns if name not in manifest.columns],
        unchanged_shards=sum(shard.sha256 in old_shards for shard in manifest.files.values()),
    )
