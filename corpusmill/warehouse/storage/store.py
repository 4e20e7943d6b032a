"""Committing batches to the archive and the table, under one lock that also covers the duplicate check."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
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
from corpusmill.files import discard_scratch, sync, writing_to
from corpusmill.parallel import parallel_map
from corpusmill.warehouse.storage.archive import Archive, batch_number
from corpusmill.warehouse.storage.batches import ROWS, drop_entries
from corpusmill.warehouse.storage.catalog import refresh_catalog
from corpusmill.warehouse.storage.index import INDEX_FOLDER, id_key
from corpusmill.warehouse.storage.prepare import Prepared, prepare_batches, with_columns
from corpusmill.warehouse.storage.removals import Removals, load_removals
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.setup import prepare_home
from corpusmill.warehouse.storage.table import DocumentTable


@dataclass
class Tally:
    """What became of the documents that were offered."""

    kept: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    known: int = 0  # Stored before, so left alone.
    removed: int = 0  # Taken down before, so not stored.
    skipped: int = 0  # Not in the wanted language, so not stored.

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def count(self, reason: str | None) -> None:
        if reason:
            self.reasons[reason] += 1
        else:
            self.kept += 1

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.kept + other.kept,
            self.reasons + other.reasons,
            self.known + other.known,
            self.removed + other.removed,
            self.skipped + other.skipped,
        )


Progress = Callable[[int], None]  # Told how many more documents are done.
_REPLAY_BYTES = 2 << 20  # Small batches are replayed together, up to this much of the archive.


class Store:
    def __init__(self, home: Home, settings: Settings, kind: str) -> None:
        self.home = home
        self.kind = kind
        self.rules = Rules.load(home, settings, kind)
        prepare_home(home)
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps tens of megabytes after each commit.
        pa.array([])  # This imports pandas where that is installed: better once here than in every worker.
        self.archive = Archive(home.archive / kind)
        self.table = DocumentTable(home.tables / kind, self.archive, self.rules)
        self.lock = FileLock(home.state / f"{kind}.lock")
        self._new_table, self._old_table = (home.state / f"{kind}-{age}-table" for age in ("new", "old"))
        self.tallies: dict[str, Tally] = defaultdict(Tally)  # By outlet.

    @contextmanager
    def writing(self, timeout: float = -1) -> Iterator[None]:
        """Hold the lock, with the table level with the archive."""
        with writing_to(self.home.root), self.lock.acquire(timeout):
            self._discard_leftovers()
            self.table.segments.create(self.rules.schema)
            self.table.index.refresh()
            for prepared in self.replay(self.archive.batches(after=self.table.last_batch())):
                self.table.apply(prepared)
            yield
            refresh_catalog(self.home)

    def commit(self, batch: Path, prepared: Prepared, *, only_language: bool = False, timeout: float = -1) -> None:
        """Move a batch into the archive and its rows into the table, less what is there already or was taken down."""
        with self.writing(timeout):
            known = self._known(prepared)
            removed = is_removed(prepared.rows, load_removals(self.home)) & ~known
            skipped = ~prepared.language_confirmed & only_language & ~(known | removed)
            for dropped, one in ((known, Tally(known=1)), (removed, Tally(removed=1)), (skipped, Tally(skipped=1))):
                for outlet in prepared.rows["outlet"].filter(dropped).to_pylist():
                    self.tallies[outlet] += one
            wanted = prepared.filter(~(known | removed | skipped))
            if len(wanted.rows):
                if wanted is not prepared:
                    drop_entries(batch, set(prepared.rows["id"].to_pylist()) - set(wanted.rows["id"].to_pylist()))
                self._add(batch, wanted)
            else:
                batch.unlink()
            self._delete_photos(prepared.rows.filter(removed))

    def _add(self, batch: Path, prepared: Prepared) -> None:
        number = self.archive.add(batch, after=self.table.last_batch())
        numbered = with_columns(prepared.rows, batch=[number] * len(prepared.rows))
        rows = self.table.apply(replace(prepared, rows=numbered))
        for outlet, reason in zip(rows["outlet"].to_pylist(), rows["reason"].to_pylist(), strict=True):
            self.tallies[outlet].count(reason)

    def replay(self, batches: list[Path]) -> Iterator[Prepared]:
        for prepared in parallel_map(partial(prepare_batches, self.kind, self.rules), _grouped(batches)):
            removed = is_removed(prepared.rows, load_removals(self.home))
            self.erase(prepared.rows.filter(removed))  # A removal was interrupted, or a backup restored.
            yield prepared.filter(~removed)

    @contextmanager
    def replacement(self) -> Iterator[DocumentTable]:
        """A new table to fill. Readers see the old one until the block has succeeded. The caller holds the lock."""
        current = self.table.segments.folder
        new, old = self._new_table, self._old_table
        self._discard_leftovers()
        self.archive.discard_scratch()
        try:
            table = DocumentTable(new, self.archive, self.rules)
            table.segments.create(self.rules.schema)
            table.index.refresh()
            yield table
            if current.exists():
                current.rename(old)
            new.rename(current)
            sync(current.parent)
        finally:
            self._discard_leftovers()
        refresh_catalog(self.home)

    def _discard_leftovers(self) -> None:
        """Of a writer that was killed. They take room, and may hold text that has been removed since."""
        current = self.table.segments.folder
        if self._old_table.exists() and not current.exists():  # Between the two renames of a replacement.
            self._old_table.rename(current)
        for table in (self._new_table, self._old_table):
            shutil.rmtree(table, ignore_errors=True)
        discard_scratch(current)
        discard_scratch(current / INDEX_FOLDER)

    def erase(self, rows: pa.Table) -> int:
        """Take rows out of the archive. Gives the number of photos that went with them."""
        if not len(rows):
            return 0
        ids: dict[int, set[str]] = defaultdict(set)
        for number, document in zip(rows["batch"].to_pylist(), rows["id"].to_pylist(), strict=True):
            ids[number].add(document)
        photos = self._delete_photos(rows)
        batches = [batch for batch in self.archive.batches(after=min(ids) - 1) if batch_number(batch) in ids]
        list(parallel_map(_drop_from_batch, [(batch, ids[batch_number(batch)]) for batch in batches]))
        return photos

    def _delete_photos(self, rows: pa.Table) -> int:
        """Those of the rows' photos that no other row uses."""
        if "image_path" not in rows.column_names:
            return 0
        ids, unused = set(rows["id"].to_pylist()), set(rows["image_path"].drop_null().to_pylist())
        for segment in self.table.segments.paths() if unused else ():
            others = read_segment(segment, ["id", "image_path"]).to_pydict()
            unused -= {path for row, path in zip(others["id"], others["image_path"], strict=True) if row not in ids}
        for path in unused:
            (self.home.root / path).unlink(missing_ok=True)
        return len(unused)

    def _known(self, prepared: Prepared) -> NDArray[np.bool_]:
        ids = [id_key(document) for document in prepared.rows["id"].to_pylist()]
        repeated = np.ones(len(ids), bool)
        repeated[np.unique(np.array(ids, np.uint64), return_index=True)[1]] = False
        return repeated | np.array(self.table.index.contains(ids), bool)


def is_removed(rows: pa.Table, removals: Removals) -> NDArray[np.bool_]:
    if not removals:
        return np.zeros(len(rows), bool)
    columns = [rows[name].to_pylist() for name in ("id", "outlet", "addresses", "body")]
    return np.array(list(map(removals.covers, *columns)), bool)


def _drop_from_batch(job: tuple[Path, set[str]]) -> None:
    drop_entries(*job)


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
