"""Taking in a crawl's pages, one by one."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from filelock import Timeout
from msgspec import structs
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.files import writing_to
from corpusmill.parallel import Processes, explaining_lost_workers, worker_count
from corpusmill.records import Capture, Lead, Page, Response
from corpusmill.registry import DEFAULT_KIND
from corpusmill.transforms.notices import evidence_of
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.storage.batches import (
    PAGES,
    Entry,
    PageEntry,
    encode_further_pages,
    encode_note,
    encode_response,
)
from corpusmill.warehouse.storage.fingerprints import State, address_key, due_key, id_key
from corpusmill.warehouse.storage.images import store_photo
from corpusmill.warehouse.storage.import_log import ImportLog
from corpusmill.warehouse.storage.inbox import open_inbox, recover_inboxes
from corpusmill.warehouse.storage.index import LATEST
from corpusmill.warehouse.storage.prepare import Prepared, prepare_entries
from corpusmill.warehouse.storage.relearn import Phrases
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.rows import addresses, read_page
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store, Tally

_CRAWL_BATCH_PAGES = 500
_FIRST_BATCH_PAGES = 64  # A footer that is learned early has few pages to be cut from afterwards.
_CRAWL_BATCH_BYTES = 16 << 20
_CRAWL_BATCH_SECONDS = 30
_WORKER_PAGES = 128  # A batch this large is curated on another core, while the crawl goes on.
_LOCK_PATIENCE_SECONDS = 2
_RECENT_PAGES, _RECENT_CHARACTERS = 2000, 30_000


@dataclass(eq=False)
class Fetched:
    """A page that is archived, and waits for its photo and its further pages."""

    page: Page
    entry: PageEntry
    record: bytes


@dataclass
class _Batch:
    """Finished pages that are safe in the inbox, and not committed yet."""

    path: Path
    entries: list[Entry]
    addresses: set[str]
    repeats: Phrases
    prepared: Future[Prepared] | None = None  # If a worker makes its rows.


Status = Literal["stored", "doubtful", "notice", "removed"]


class Known(NamedTuple):
    """What came of an address the last time. A notice is due again, and a doubtful page is worth another look."""

    status: Status
    fetched_at: float
    is_paywalled: bool = False


class CrawlIntake:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._store = Store(home, settings, DEFAULT_KIND)
        self._cleanup = ExitStack()
        self._waiting: set[Fetched] = set()
        self._finished: list[Entry] = []
        self._records: list[bytes] = []
        self._batch_pages = _FIRST_BATCH_PAGES
        self._addresses: set[str] = set()  # Of the finished pages.
        self._batch: _Batch | None = None
        self._uncommitted: set[str] = set()  # The addresses in the batches of the inbox.
        self._worker = Processes(1)
        self._ids: set[str] = set()  # Of the captures that are not committed.
        self._recent: dict[str, PageEntry] = {}  # By capture, for when a footer has to be cut from them.

    def __enter__(self) -> Self:
        self._inbox = self._cleanup.enter_context(open_inbox(self._store))
        self._inbox.accept()
        self._start_journal()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._cleanup:
            self._waiting.clear()
            try:
                self.flush()
                if not error:
                    self._store.learn(extracted=self._recent)
            finally:
                self._worker.close()
                self._journal.close()
            self._inbox.journal.unlink()

    @property
    def tallies(self) -> dict[str, Tally]:
        return self._store.tallies

    @property
    def undone_at(self) -> float:
        return ImportLog(self._store.archive.folder).undone_at()

    def catch_up(self) -> None:
        """Learn what other writers have stored, or left unfinished, since this one began."""
        recover_inboxes(self._store, self._inbox.folder)

    def lookup(self, urls: Iterable[str]) -> dict[str, Known]:
        """Addresses that were never stored are left out."""
        addresses = {url: url_key(url) for url in urls}
        keys = {url: address_key(address) for url, address in addresses.items()}
        removals = load_removals(self._store.home)
        stored = self._store.table.index.records(np.array(list(keys.values()), np.uint64), LATEST)
        found = {}
        for url, address in addresses.items():
            if removals.has_address([address]):
                found[url] = Known("removed", 0)
            elif address in self._addresses or address in self._uncommitted:
                found[url] = Known("stored", time.time())
            elif known := _known(keys[url], stored.get(keys[url], ())):
                found[url] = known
        return found

    def stored(self, url: str, columns: Sequence[str]) -> dict[str, Any]:
        """These values of the article that was crawled at this address, if there is one."""
        address, found = url_key(url), {}
        keys = np.array([address_key(address)], np.uint64)
        for segment, rows in self._store.table.index.rows_holding(keys).items():
            with suppress(FileNotFoundError, IndexError):  # Another writer is replacing it.
                for row in read_segment(segment, ["requested_url", "reason", *columns]).take(rows).to_pylist():
                    if not row["reason"] and url_key(row["requested_url"] or "") == address:
                        found = row
        return found

    def due(self, outlet: str) -> list[str]:
        """The outlet's addresses that gave a notice or a doubtful page, newest first."""
        table, urls = self._store.table, []
        with self._store.writing():
            for segment, rows in table.index.rows_holding(np.array([due_key(outlet)], np.uint64)).items():
                urls += read_segment(segment, ["requested_url"])[0].take(rows).to_pylist()
        found = self.lookup(filter(None, reversed(urls)))
        return [url for url, known in found.items() if known.status in ("notice", "doubtful")]

    def read(self, response: Response, lead: Lead) -> Fetched:
        """Write the response down, then read it."""
        entry = PageEntry(self._free_id(url_key(lead.requested_url or response.url)), Capture(response, lead))
        record = encode_response(entry)
        self._write_down(record)
        fetched = Fetched(read_page(entry.capture, self._store.rules), entry, record)
        self._waiting.add(fetched)
        return fetched

    def read_further(self, fetched: Fetched, further_pages: Sequence[Response]) -> Page:
        """The story as far as these pages take it."""
        if list(further_pages) != fetched.entry.capture.further_pages:
            fetched.entry.capture.further_pages = list(further_pages)
            fetched.page = read_page(fetched.entry.capture, self._store.rules)
        return fetched.page

    def _free_id(self, address: str) -> str:
        """It follows from the address, and from how many captures that has had."""
        names = (xxh3_64_hexdigest(f"page {address}{f' {n}' if n else ''}".encode()) for n in count())
        index = self._store.table.index
        name = next(name for name in names if name not in self._ids and not index.contains([id_key(name)])[0])
        self._ids.add(name)
        return name

    def discard(self, fetched: Fetched) -> None:
        self._waiting.remove(fetched)
        self._ids.remove(fetched.entry.id)

    def finish(self, fetched: Fetched, photo: bytes | None = None, further_pages: Sequence[Response] = ()) -> None:
        page, capture = self.read_further(fetched, further_pages), fetched.entry.capture
        self._waiting.remove(fetched)
        response, lead = capture.response, capture.lead
        if photo and not lead.opted_out and not page.problem:
            capture.lead = lead = structs.replace(lead, image_path=store_photo(self._inbox.folder, photo))
        rest = encode_further_pages(fetched.entry) + encode_note(fetched.entry)
        self._write_down(rest)
        self._finished.append(entry := PageEntry(fetched.entry.id, capture, page).without_html())
        self._records.append(fetched.record + rest)
        if len(page.body) < _RECENT_CHARACTERS:
            self._recent[entry.id] = entry
        if len(self._recent) > _RECENT_PAGES:
            del self._recent[next(iter(self._recent))]
        is_story = not page.problem and evidence_of(page, lead, response.url) in ("titled", "declared")
        others = (page.canonical_url, response.url) if is_story else ()  # Many requests can end at one consent page.
        self._addresses.update(addresses(lead.requested_url or response.url, *others))
        is_full = (
            len(self._finished) >= self._batch_pages
            or self._journal.tell() > _CRAWL_BATCH_BYTES + self._carried_bytes
            or time.monotonic() > self._due
        )
        self._advance(wait=is_full)
        if is_full:
            self._close_batch(use_worker=len(self._finished) >= _WORKER_PAGES and worker_count() > 1)
            self._batch_pages = min(2 * self._batch_pages, _CRAWL_BATCH_PAGES)
            self._advance(wait=False)

    def flush(self) -> None:
        """Commit every finished page."""
        self._commit(timeout=-1)
        self._worker.close()
        self._inbox.commit_all()
        self._close_batch(use_worker=False)
        self._commit(timeout=-1)
        self._uncommitted.clear()

    def _close_batch(self, use_worker: bool) -> None:
        if not self._finished:
            return
        rules = self._store.rules
        path = self._inbox.add(PAGES, self._records)
        batch = self._batch = _Batch(path, self._finished, self._addresses, rules.repeats)
        self._uncommitted |= batch.addresses
        self._finished, self._records, self._addresses = [], [], set()
        self._journal.close()
        self._start_journal()
        if use_worker:
            with explaining_lost_workers():
                batch.prepared = self._worker.submit(partial(prepare_entries, replace(rules)), batch.entries)

    def _advance(self, wait: bool) -> None:
        """Commit the last batch, unless a worker is still at it."""
        if self._batch and (wait or not self._batch.prepared or self._batch.prepared.done()):
            with suppress(Timeout):  # During a rebuild, say. The batch waits in the inbox, and the crawl goes on.
                self._commit(_LOCK_PATIENCE_SECONDS)
                self._store.learn(timeout=_LOCK_PATIENCE_SECONDS, extracted=self._recent)

    def _commit(self, timeout: float) -> None:
        batch, self._batch = self._batch, None
        if not batch:
            return
        with explaining_lost_workers():
            prepared = batch.prepared.result() if batch.prepared else prepare_entries(self._store.rules, batch.entries)
        self._store.commit(batch.path, prepared, batch.repeats, timeout=timeout)
        self._uncommitted -= batch.addresses
        self._ids.difference_update(entry.id for entry in batch.entries)

    def _start_journal(self) -> None:
        self._journal = self._inbox.journal.open("wb", buffering=0)
        self._write_down(b"".join(fetched.record for fetched in self._waiting))
        self._carried_bytes = self._journal.tell()
        self._due = time.monotonic() + _CRAWL_BATCH_SECONDS

    def _write_down(self, data: bytes) -> None:
        with writing_to(self._inbox.journal):
            while data:  # A disk that is filling up takes a part, and complains only of the rest.
                data = data[self._journal.write(data) :]


def _known(address: int, records: Sequence[np.void]) -> Known | None:
    """A page speaks for the address that was requested and, unless it may be a notice, for those that it led to."""
    answers = [record for record in records if record["request"] == address] if len(records) > 1 else []
    if answers and (answers[-1]["is_doubtful"] or answers[-1]["state"] == State.NOTICE):
        records = [record for record in records if record["request"]]  # An import does not show that the page is back.
    for record in reversed(records):
        state, is_doubtful = record["state"], record["is_doubtful"]
        if record["request"] == address:
            is_gone = state == State.GONE_ANSWER and any(other["state"] == State.GONE for other in records)
            is_doubtful = is_doubtful or is_gone
        elif (is_doubtful or state == State.NOTICE) if record["request"] else state > State.OPT_OUT:
            continue
        status: Status = "notice" if state == State.NOTICE else "doubtful" if is_doubtful else "stored"
        return Known(status, float(record["fetched"]) / 1e6, bool(state == State.PAYWALLED))
    return None
