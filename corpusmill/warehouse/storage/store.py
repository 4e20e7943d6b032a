"""Committing batches to the archive and the table, under one lock that also covers the duplicate check."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import discard_scratch, move, sync, writing_to
from corpusmill.parallel import parallel_map
from corpusmill.progress import Progress, silent
from corpusmill.transforms.signatures import are_copies
from corpusmill.transforms.sketches import text_key
from corpusmill.warehouse.storage.archive import Archive, batch_number
from corpusmill.warehouse.storage.batches import ROWS, Origin, rewrite_batch
from corpusmill.warehouse.storage.fingerprints import Fingerprint, Fingerprints, State, keys_about
from corpusmill.warehouse.storage.index import INDEX_FOLDER, LATEST
from corpusmill.warehouse.storage.labelling import classifiers_stamp, finish_labelling, with_predictions
from corpusmill.warehouse.storage.prepare import Prepared, prepare_batches, with_columns
from corpusmill.warehouse.storage.relearn import Extracted, Phrases, load_repeats, newer, relearn, remade
from corpusmill.warehouse.storage.removals import is_removed, load_removals
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.setup import prepare_home
from corpusmill.warehouse.storage.table import DocumentTable
from corpusmill.warehouse.storage.upgrade import is_format_1, upgraded_rows
from corpusmill.warehouse.storage.versions import is_retraction
from corpusmill.warehouse.storage.views import extra_columns, note_extra_columns, refresh_catalog, replaced_table


@dataclass
class Tally:
    """What became of the documents that were offered."""

    kept: int = 0
    updated: int = 0  # Of those kept, the new versions of stored articles.
    reasons: Counter[str] = field(default_factory=Counter)
    known: int = 0  # Stored before, so left alone.
    removed: int = 0  # Taken down before, so not stored.
    skipped: int = 0  # Not in the wanted language, so not stored.

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def count(self, reason: str | None, count: int = 1) -> None:
        if reason:
            self.reasons[reason] += count
            if not self.reasons[reason]:
                del self.reasons[reason]
        else:
            self.kept += count

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.kept + other.kept,
            self.updated + other.updated,
            self.reasons + other.reasons,
            self.known + other.known,
            self.removed + other.removed,
            self.skipped + other.skipped,
        )


_REPLAY_BYTES = 2 << 20  # Small batches are replayed together, up to this much of the archive.


class Store:
    def __init__(self, home: Home, settings: Settings, kind: str) -> None:
        self.home = home
        self.kind = kind
        self.rules = Rules.load(home, settings, kind)
        self.rules.repeats = load_repeats(home, kind)
        prepare_home(home)
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps tens of megabytes after each commit.
        pa.array([])  # This imports pandas where that is installed: better once here than in every worker.
        self.archive = Archive(home.archive / kind)
        self.table = DocumentTable(home.tables / kind, self.archive, self.rules)
        self.lock = FileLock(home.state / f"{kind}.lock")
        self._new_table, self._old_table = home.state / f"{kind}-new-table", replaced_table(home, kind)
        self.tallies: dict[str, Tally] = defaultdict(Tally)  # By outlet.
        self._own_batches: set[int] = set()
        self._unlearned: Counter[str] = Counter()  # Kept rows by outlet.
        self._classifiers = classifiers_stamp(home, kind)

    @contextmanager
    def writing(self, timeout: float = -1, progress: Progress = silent) -> Iterator[None]:
        """Hold the lock, with the table level with the archive."""
        with writing_to(self.home.root), self.lock.acquire(timeout):
            self._discard_leftovers()
            self.table.segments.create(self.rules.schema)
            self.rules.repeats = load_repeats(self.home, self.kind)
            self._fit_table()
            self.table.index.refresh()
            for prepared in self.replay(self.archive.batches(after=self.table.last_batch())):
                self.table.apply(prepared)
            finish_labelling(self, progress)
            yield
            refresh_catalog(self.home)

    def _fit_table(self) -> None:
        """Give the table the current format, and the columns of steps that are new. `rebuild` fills those."""
        stored, wanted = self.table.segments.schema(), self.rules.schema
        for column in (column for column in wanted if column.name in stored.names):
            if column.type != (was := stored.field(column.name).type):
                raise CorpusmillError(
                    f"The column `{column.name}` is stored as {was}, and its step now gives {column.type}. "
                    "Run `corpusmill rebuild`."
                )
        if is_format_1(stored):
            with self.replacement(keep_extra_columns=True) as table:
                for prepared in upgraded_rows(self.table.segments.paths(), self.archive, self.rules):
                    table.apply(prepared)
        elif not set(wanted.names) <= set(stored.names):
            schema = pa.schema([*wanted, *(column for column in stored if column.name not in wanted.names)])
            with self.replacement(schema, keep_extra_columns=True) as table:
                for segment in self.table.segments.paths():
                    table.copy(read_segment(segment))

    def learn(self, coming: Sequence[pa.Table] = (), timeout: float = -1, extracted: Extracted | None = None) -> None:
        """Find what outlets repeat, in what was stored since the last call and in rows that are about to be."""
        with self.writing(timeout):
            relearn(self.table, self.archive, self.rules, self._unlearned, list(coming), extracted or {})
            self._unlearned.clear()

    def commit(
        self,
        batch: Path,
        prepared: Prepared,
        repeats: Phrases,
        *,
        is_learned: bool = False,
        only_language: bool = False,
        timeout: float = -1,
    ) -> None:
        """Move a batch into the archive and its rows into the table, less what is there already or was taken down.

        `repeats` are those that were cut from the rows. With `is_learned`, `learn` has seen them already.
        """
        with self.writing(timeout):
            # Another writer may have learned more meanwhile.
            rows = remade(prepared.rows, batch, newer(self.rules.repeats, repeats), self.rules, {})
            if rows is not prepared.rows:
                prepared = replace(prepared, rows=rows, fingerprints=Fingerprints.of(rows))
            if classifiers_stamp(self.home, self.kind) != self._classifiers:  # `label` ran since this writer began.
                prepared = replace(prepared, rows=with_predictions(prepared.rows, self.home, self.kind))
            known = self._known(prepared)
            removals, prints = load_removals(self.home), prepared.fingerprints
            copies = are_copies(prints.sketches, prints.records["outlet"].tolist(), removals.signatures)
            removed = (is_removed(prepared.rows, removals) | copies) & ~known
            skipped = ~prepared.language_confirmed & only_language & ~(known | removed)
            for dropped, one in ((known, Tally(known=1)), (removed, Tally(removed=1)), (skipped, Tally(skipped=1))):
                for outlet in prepared.rows["outlet"].filter(dropped).to_pylist():
                    self.tallies[outlet] += one
            wanted = prepared.filter(~(known | removed | skipped))
            if len(wanted.rows):
                if wanted is not prepared:
                    rewrite_batch(batch, set(prepared.rows["id"].to_pylist()) - set(wanted.rows["id"].to_pylist()), {})
                self._take_photos(batch.parent, wanted.rows)
                self._add(batch, wanted)
                if not is_learned:
                    self._unlearned.update(wanted.rows["outlet"].filter(wanted.rows["reason"].is_null()).to_pylist())
            else:
                batch.unlink()
            self._delete_photos(prepared.rows.filter(removed))

    def _take_photos(self, inbox: Path, rows: pa.Table) -> None:
        """Photos wait in the inbox, so that none is stored without a row by which `remove` can find it."""
        paths = rows["image_path"].drop_null().unique().to_pylist() if "image_path" in rows.column_names else []
        for path in paths:
            if (inbox / path).exists():
                move(inbox / path, self.home.root / path)

    def _add(self, batch: Path, prepared: Prepared) -> None:
        number = self.archive.add(batch, after=self.table.last_batch())
        numbered = with_columns(prepared.rows, batch=[number] * len(prepared.rows))
        self._own_batches.add(number)
        applied = self.table.apply(replace(prepared, rows=numbered))
        outlets, reasons = applied.rows["outlet"].to_pylist(), applied.rows["reason"].to_pylist()
        for (outlet, reason), count in Counter(zip(outlets, reasons, strict=True)).items():
            self.tallies[outlet].count(reason, count)
        for row in applied.updates:
            self.tallies[outlets[row]].updated += not reasons[row]
        for revision in applied.revisions:
            if revision.batch in self._own_batches:
                self.tallies[revision.outlet].count(revision.before, -1)
                self.tallies[revision.outlet].count(revision.after)

    def replay(
        self, batches: list[Path], spread: Callable[..., Iterator[Prepared]] = parallel_map
    ) -> Iterator[Prepared]:
        for prepared in spread(partial(prepare_batches, self.rules), _grouped(batches)):
            removed = is_removed(prepared.rows, load_removals(self.home))
            # A removal was interrupted, or a backup restored. A rebuild does not trust the old index.
            self.erase(prepared.rows.filter(removed), {}, by_index=False)
            yield prepared.filter(~removed)

    @contextmanager
    def replacement(self, schema: pa.Schema | None = None, keep_extra_columns: bool = False) -> Iterator[DocumentTable]:
        """A new table to fill. Readers see the old one until the block has succeeded. The caller holds the lock."""
        current = self.table.segments.folder
        new, old = self._new_table, self._old_table
        self._discard_leftovers()
        self.archive.discard_scratch()
        try:
            table = DocumentTable(new, self.archive, self.rules)
            table.segments.create(schema := schema or self.rules.schema)
            if keep_extra_columns:
                note_extra_columns(new, list(extra_columns(current)), schema.names)
            table.index.refresh()
            yield table
            if current.exists():
                current.rename(old)
            new.rename(current)
            sync(current.parent)
        finally:
            self._discard_leftovers()
        self.table.index.refresh()
        refresh_catalog(self.home)

    def _discard_leftovers(self) -> None:
        """Of a writer that was killed. They take room, and may hold text that has been removed since."""
        current = self.table.segments.folder
        if self._old_table.exists() and not current.exists():  # Between the two renames of a replacement.
            self._old_table.rename(current)
        for table in (self._new_table, self._old_table):
            shutil.rmtree(table, ignore_errors=True)
        self.table.segments.recover()
        discard_scratch(current / INDEX_FOLDER)

    def erase(self, rows: pa.Table, moved: Mapping[str, Origin], by_index: bool = True) -> int:
        """Take rows out of the archive, and give others a new origin. Gives the number of photos that went."""
        if not (len(rows) or moved):
            return 0
        jobs: dict[int, tuple[set[str], dict[str, Origin]]] = defaultdict(lambda: (set(), {}))
        for number, capture in zip(rows["batch"].to_pylist(), rows["capture"].to_pylist(), strict=True):
            jobs[number][0].add(capture)
        for segment in self.table.segments.paths() if moved else ():
            for row in read_segment(segment, ["batch", "capture"]).to_pylist():
                if origin := moved.get(row["capture"]):
                    jobs[row["batch"]][1][row["capture"]] = origin
        photos = self._delete_photos(rows, by_index)
        batches = [batch for batch in self.archive.batches(after=min(jobs) - 1) if batch_number(batch) in jobs]
        list(parallel_map(_rewrite, [(batch, *jobs[batch_number(batch)]) for batch in batches]))
        return photos

    def _delete_photos(self, rows: pa.Table, by_index: bool = True) -> int:
        """Those of the rows' photos that no other row uses."""
        if "image_path" not in rows.column_names:
            return 0
        ids, unused = set(rows["capture"].to_pylist()), set(rows["image_path"].drop_null().to_pylist())
        if not unused:
            return 0
        keys = keys_about(hashes=map(text_key, unused))
        for segment in self.table.index.rows_holding(keys) if by_index else self.table.segments.paths():
            others = read_segment(segment, ["capture", "image_path"]).to_pydict()
            unused -= {
                path for row, path in zip(others["capture"], others["image_path"], strict=True) if row not in ids
            }
        for path in unused:
            (self.home.root / path).unlink(missing_ok=True)
        return len(unused)

    def _known(self, prepared: Prepared) -> NDArray[np.bool_]:
        """The captures that are stored, and the crawled pages that say just what their address said last time."""
        records = prepared.fingerprints.records
        known = np.ones(len(records), bool)
        known[np.unique(records["capture"], return_index=True)[1]] = False
        known |= np.array(self.table.index.contains(records["capture"].tolist()), bool)
        crawled = np.flatnonzero((records["request"] != 0) & (records["source"] == 0))
        requests = records["request"][crawled]
        stored = self.table.index.holders(requests, LATEST, {})
        for row, request in zip(crawled.tolist(), requests.tolist(), strict=True):
            answers = [old for old in stored.pop(request, ()) if old.request == request]
            known[row] |= bool(answers) and _is_unchanged(prepared.fingerprints.one(row), answers[-1])
        return known


def _is_unchanged(new: Fingerprint, last: Fingerprint) -> bool:
    if last.state == State.NOTICE and new.notice:
        return new.notice == last.notice and not is_retraction(new, [last])
    if State.GONE_ANSWER in (new.state, last.state) or State.OPT_OUT_ANSWER in (new.state, last.state):
        return (new.state, new.is_doubtful) == (last.state, last.is_doubtful)
    is_awaited = last.state in (State.GONE, State.OPT_OUT) or (last.evidence == "incomplete" != new.evidence)
    return new.repeats(last) and not is_awaited and (new.state >= State.FILTERED) == (last.state >= State.FILTERED)


def _rewrite(job: tuple[Path, set[str], dict[str, Origin]]) -> None:
    rewrite_batch(*job)


def _grouped(batches: list[Path]) -> Iterator[list[Path]]:
    group: list[Path] = []
    size = 0
    for batch in batches:
        # Rows can be compressed a thousandfold, so their size on disk alone would not bound a worker's memory.
        own_size = max(batch.stat().st_size, _REPLAY_BYTES // 8 * batch.name.endswith(ROWS))
        if group and size + own_size > _REPLAY_BYTES:
            yield group
            group, size = [], 0
        group.append(batch)
        size += own_size
    if group:
        yield group
