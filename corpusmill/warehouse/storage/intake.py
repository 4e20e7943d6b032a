"""Taking in a crawl's pages, one by one."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Self

from filelock import Timeout
from msgspec import structs
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.files import writing_to
from corpusmill.records import Capture, Lead, Page, Response
from corpusmill.registry import DEFAULT_KIND
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.storage.batches import PAGES, Entry, PageEntry, encode_note, encode_response
from corpusmill.warehouse.storage.images import store_photo
from corpusmill.warehouse.storage.inbox import open_inbox, recover_inboxes
from corpusmill.warehouse.storage.index import seen_key
from corpusmill.warehouse.storage.prepare import prepare_entries
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.rows import addresses, read_page
from corpusmill.warehouse.storage.store import Store, Tally

_CRAWL_BATCH_PAGES = 500
_CRAWL_BATCH_BYTES = 16 << 20
_CRAWL_BATCH_SECONDS = 30
_LOCK_PATIENCE_SECONDS = 2


@dataclass(eq=False)
class Held:
    """A page that is archived, and waits for its photo."""

    page: Page
    entry: PageEntry
    record: bytes


class CrawlIntake:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._store = Store(home, settings, DEFAULT_KIND)
        self._cleanup = ExitStack()
        self._held: set[Held] = set()
        self._finished: list[Entry] = []
        self._records: list[bytes] = []
        self._addresses: set[str] = set()  # Of the pages that are finished and not committed.

    def __enter__(self) -> Self:
        self._inbox = self._cleanup.enter_context(open_inbox(self._store))
        self._inbox.accept()
        self._start_journal()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._cleanup:
            self._held.clear()
            try:
                self.flush()
            finally:
                self._journal.close()
            self._inbox.journal.unlink()

    @property
    def tallies(self) -> dict[str, Tally]:
        return self._store.tallies

    def catch_up(self) -> None:
        """Learn what other writers have stored, or left unfinished, since this one began."""
        recover_inboxes(self._store, self._inbox.folder)

    def unknown(self, urls: Iterable[str]) -> list[str]:
        """Those of the addresses that are neither stored nor taken down."""
        keys = {url: url_key(url) for url in urls}
        removals = load_removals(self._store.home)
        stored = self._store.table.index.contains([seen_key(key) for key in keys.values()])
        return [
            url
            for (url, key), is_stored in zip(keys.items(), stored, strict=True)
            if not (is_stored or key in self._addresses or removals.has_address([key]))
        ]

    def archive(self, response: Response, lead: Lead) -> Held:
        """Write the response down, then read it."""
        identity = url_key(lead.requested_url or response.url)
        entry = PageEntry(xxh3_64_hexdigest(f"page {identity}".encode()), Capture(response, lead))
        record = encode_response(entry)
        self._write_down(record)
        held = Held(read_page(entry.capture, self._store.rules), entry, record)
        self._held.add(held)
        return held

    def discard(self, held: Held) -> None:
        self._held.remove(held)

    def finish(self, held: Held, photo: bytes | None = None) -> None:
        self._held.remove(held)
        response, lead = held.entry.capture.response, held.entry.capture.lead
        if photo and not lead.opted_out and not held.page.problem:
            lead = structs.replace(lead, image_path=store_photo(self._store.home.root, photo))
        entry = PageEntry(held.entry.id, Capture(structs.replace(response, body=b""), lead), held.page)
        note = encode_note(entry)
        self._write_down(note)
        self._finished.append(entry)
        self._records.append(held.record + note)
        self._addresses.update(addresses(held.page.canonical_url, response.url, lead.requested_url))
        if (
            len(self._finished) >= _CRAWL_BATCH_PAGES
            or self._journal.tell() > _CRAWL_BATCH_BYTES + self._carried_bytes
            or time.monotonic() > self._due
        ):
            with suppress(Timeout):  # During a rebuild, say. The batch waits in the inbox, and the crawl goes on.
                self._commit(_LOCK_PATIENCE_SECONDS)

    def flush(self) -> None:
        """Commit every finished page."""
        self._inbox.commit_all()
        self._commit(timeout=-1)

    def _commit(self, timeout: float) -> None:
        if not self._finished:
            return
        batch, entries = self._inbox.add(PAGES, self._records), self._finished
        self._finished, self._records = [], []
        self._journal.close()
        self._start_journal()
        self._store.commit(batch, prepare_entries(DEFAULT_KIND, self._store.rules, entries), timeout=timeout)
        self._addresses.clear()

    def _start_journal(self) -> None:
        self._journal = self._inbox.journal.open("wb", buffering=0)
        self._write_down(b"".join(held.record for held in self._held))
        self._carried_bytes = self._journal.tell()
        self._due = time.monotonic() + _CRAWL_BATCH_SECONDS

    def _write_down(self, data: bytes) -> None:
        with writing_to(self._inbox.journal):
            while data:  # A disk that is filling up takes a part, and complains only of the rest.
                data = data[self._journal.write(data) :]
