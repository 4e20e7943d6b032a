"""A writer's own folder of batches that are not committed yet. What a dead writer left there, the next one finishes."""

import pickle
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from corpusmill.files import write_atomically, writing_to
from corpusmill.parallel import Executor, Processes
from corpusmill.progress import Progress, counter, silent
from corpusmill.warehouse.storage.admission import compare_ahead
from corpusmill.warehouse.storage.archive import batch_number
from corpusmill.warehouse.storage.batches import (
    PAGES,
    ROWS,
    Entry,
    PageEntry,
    encode,
    read_batch,
    read_pages,
    write_batch,
)
from corpusmill.warehouse.storage.fingerprints import Fingerprints
from corpusmill.warehouse.storage.prepare import Compared, Prepared
from corpusmill.warehouse.storage.relearn import Phrases, newer, remade
from corpusmill.warehouse.storage.rows import Rules, make_rows
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.store import Store, Tally
from corpusmill.warehouse.storage.warc import READ_ERRORS

_ONLY_LANGUAGE = b"only language"
_PREPARED = ".prepared"
_EXTRACTED = f".pages{_PREPARED}"  # So that cutting a footer that is learned later needs no second extraction.


class Inbox:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store = store
        self.folder = folder
        self.journal = folder / f"journal{PAGES}"  # A crawl's pages as they arrive, before they fill a batch.
        self._accepted = folder / "accepted"
        self._count = max((batch_number(batch) for batch in self._batches()), default=0)

    def next_batch(self, suffix: str) -> Path:
        self._count += 1
        return self.folder / f"{self._count:08}{suffix}"

    def add(self, suffix: str, encoded: Iterable[bytes]) -> Path:
        write_batch(path := self.next_batch(suffix), encoded)
        return path

    def accept(self, only_language: bool = False) -> None:
        """Until this is called the batches are a draft, which a failure throws away whole."""
        write_atomically(self._accepted, _ONLY_LANGUAGE if only_language else b"")

    def commit_all(self) -> None:
        """Commit the batches that were accepted, and have no rows yet."""
        before = self.store.rules.repeats
        with Processes() as executor:
            made = executor.map(partial(rows_to_disk, self.store.rules), self._batches())
            self.commit(dict(made), before, executor)

    def commit(
        self, batches: dict[Path, NDArray[np.bool_]], before: Phrases, executor: Executor, progress: Progress = silent
    ) -> None:
        """`batches` has the results of `rows_to_disk`, and `before` the phrases that it knew. `executor` is local."""
        store = self.store
        if not batches:
            return
        coming = [_rows_on_disk(batch) for batch in batches]
        advance = counter(progress, "Importing", sum(map(len, coming)))
        only_language = self._accepted.read_bytes() == _ONLY_LANGUAGE
        store.learn(coming)
        del coming
        rules = replace(store.rules)  # As they are now, whatever other writers learn.
        prepare, paths = partial(_fingerprints, rules, newer(rules.repeats, before)), list(batches)
        # The first batch is committed before the others are begun, so that workers can compare with its texts.
        results = chain(executor.map(prepare, paths[:1]), executor.map(prepare, paths[1:]))
        for batch, (fingerprints, compared) in zip(paths, results, strict=True):
            prepared = Prepared(_rows_on_disk(batch), fingerprints, batches[batch], compared)
            batch.with_suffix(_PREPARED).unlink()
            store.commit(batch, prepared, rules.repeats, is_learned=True, only_language=only_language)
            advance(len(prepared.rows))

    def recover(self) -> None:
        if self._accepted.exists():
            if self.journal.exists():
                self.add(PAGES, _whole_pages(self.journal))
                self.journal.unlink()
            self.commit_all()
        self.delete_if_spent()

    def delete_if_spent(self) -> None:
        for prepared in self.folder.glob(f"*{_PREPARED}"):
            prepared.unlink(missing_ok=True)
        if not (self._accepted.exists() and (self._batches() or self.journal.exists())):
            shutil.rmtree(self.folder, ignore_errors=True)
            _lock_path(self.folder).unlink(missing_ok=True)

    def _batches(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("[0-9]*") if path.name.endswith((PAGES, ROWS)))


@contextmanager
def open_inbox(store: Store) -> Iterator[Inbox]:
    recover_inboxes(store)
    folder = _incoming(store) / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
    with writing_to(store.home.root), FileLock(_lock_path(folder)):
        folder.mkdir()
        inbox = Inbox(store, folder)
        try:
            yield inbox
        finally:
            inbox.delete_if_spent()


def recover_inboxes(store: Store, own_folder: Path | None = None) -> Tally:
    with store.writing():
        folders = sorted(path for path in _incoming(store).glob("*") if path.is_dir() and path != own_folder)
    own, store.tallies = store.tallies, defaultdict(Tally)  # These are another run's documents.
    for folder in folders:
        with suppress(Timeout), FileLock(_lock_path(folder), timeout=0):  # A held lock means a living writer.
            Inbox(store, folder).recover()
    recovered, store.tallies = store.tallies, own
    return sum(recovered.values(), Tally())


def rows_to_disk(rules: Rules, batch: Path, entries: list[Entry] | None = None) -> tuple[Path, NDArray[np.bool_]]:
    """A whole import's rows are made before any is committed, which is too much to hold in memory."""
    entries = entries or read_batch(batch)
    rows, confirmed = make_rows(entries, rules)
    _save_rows(batch, rows)
    if pages := {one.id: one.without_html() for one in entries if isinstance(one, PageEntry) and one.page}:
        with writing_to(batch.parent):
            batch.with_suffix(_EXTRACTED).write_bytes(pickle.dumps(pages))
    return batch, np.array(confirmed, bool)


def _save_rows(batch: Path, rows: pa.Table) -> None:
    path = batch.with_suffix(_PREPARED)
    path.unlink(missing_ok=True)  # It may be mapped.
    with writing_to(batch.parent), pa.ipc.new_file(str(path), rows.schema) as writer:
        writer.write_table(rows)


def _rows_on_disk(batch: Path) -> pa.Table:
    with pa.memory_map(str(batch.with_suffix(_PREPARED))) as mapped:
        return pa.ipc.open_file(mapped).read_all()


def _fingerprints(rules: Rules, learned: Phrases, batch: Path) -> tuple[Fingerprints, Compared]:
    rows = _rows_on_disk(batch)
    extracted = batch.with_suffix(_EXTRACTED)
    pages = pickle.loads(extracted.read_bytes()) if learned and extracted.exists() else {}
    extracted.unlink(missing_ok=True)
    if (cut := remade(rows, batch, learned, rules, pages)) is not rows:
        _save_rows(batch, cut)
    prepared = Prepared.of(cut)
    compare_ahead(prepared, Segments(rules.home.tables / rules.kind), rules)
    return prepared.fingerprints, prepared.compared


def _incoming(store: Store) -> Path:
    return store.archive.folder / "incoming"


def _lock_path(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _whole_pages(journal: Path) -> Iterator[bytes]:
    with journal.open("rb") as stream, suppress(*READ_ERRORS):  # The writer died in the middle of its last record.
        yield from map(encode, read_pages(stream))
