"""Taking in a whole file's documents, or none of them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.parallel import core_count
from corpusmill.records import Capture, ImportedRow, Kind
from corpusmill.warehouse.batches import PAGES, ROWS, Entry, PageEntry, RowEntry, encode
from corpusmill.warehouse.inbox import open_inbox
from corpusmill.warehouse.index import id_key
from corpusmill.warehouse.kinds import load_kind
from corpusmill.warehouse.photos import MAX_PHOTO_BYTES, store_photo
from corpusmill.warehouse.store import Progress, Store
from corpusmill.warehouse.tally import Tally

_BATCH_DOCUMENTS = 20_000
_BATCH_CHARACTERS = 8 << 20  # Over half a segment once encoded, so that no append rewrites the one before.
_BATCH_PAGE_BYTES = 32 << 20


def import_documents(
    home: Home,
    settings: Settings,
    kind: Kind,
    documents: Iterable[ImportedRow | Capture],
    *,
    on_progress: Progress | None = None,
    only_language: bool = False,
) -> Tally:
    """Nothing is committed until `documents` has been read to its end."""
    store = Store(home, settings, kind)
    known = 0
    with open_inbox(store) as inbox:
        runs_of_one_type = groupby(_identified(documents), type)
        for batch in chain.from_iterable(_batched(run) for _, run in runs_of_one_type):
            stored = store.table.index.contains([id_key(entry.id) for entry in batch])
            entries = [entry for entry, is_stored in zip(batch, stored, strict=True) if not is_stored]
            known += sum(stored)
            if entries:
                if check := getattr(load_kind(kind), "check_entries", None):
                    check(entries)  # What `make_rows` would refuse must be refused before it is accepted.
                _stage_photos(entries, inbox.folder)
                inbox.add(ROWS if isinstance(entries[0], RowEntry) else PAGES, map(encode, entries))
        inbox.accept(only_language)
        inbox.commit_all(on_progress)
    return sum(store.tallies.values(), Tally(known=known))


def _identified(documents: Iterable[ImportedRow | Capture]) -> Iterator[Entry]:
    """An id follows from the content, so the same file, or the same rows saved another way, give the same ids."""
    now = datetime.now(UTC)
    repeats: Counter[int] = Counter()
    for document in documents:
        content = xxh3_64_intdigest(msgspec.msgpack.encode(_identity(document)))
        # A row that a file holds twice is two documents, of which the second is a duplicate.
        repeats[content] += 1
        document_id = xxh3_64_hexdigest(f"{content} {repeats[content]}".encode())
        yield (
            PageEntry(document_id, document) if isinstance(document, Capture) else RowEntry(document_id, now, document)
        )


def _identity(document: ImportedRow | Capture) -> tuple[object, ...]:
    if isinstance(document, Capture):
        return document.lead.outlet, document.lead.language, document.response.url, document.response.body
    row = document
    texts = (row.url, row.title, row.body, row.author, row.category_raw, *chain(*sorted(row.extra.items())))
    return row.outlet, row.language, *(unicodedata.normalize("NFC", text or "") for text in texts)


def _batched(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    fullness = 0.0
    for entry in entries:
        batch.append(entry)
        if isinstance(entry, RowEntry):
            fullness += len(entry.row.body) / _BATCH_CHARACTERS
        else:
            fullness += len(entry.capture.response.body) / _BATCH_PAGE_BYTES
        if fullness >= 1 or len(batch) >= _BATCH_DOCUMENTS:
            yield batch
            batch, fullness = [], 0
    if batch:
        yield batch


def _stage_photos(entries: list[Entry], folder: Path) -> None:
    rows = [entry.row for entry in entries if isinstance(entry, RowEntry) and entry.row.image_file]
    if rows:
        with ThreadPoolExecutor(2 * core_count()) as threads:  # Pillow decodes without the interpreter's lock.
            list(threads.map(partial(_stage_photo, folder), rows))


def _stage_photo(folder: Path, row: ImportedRow) -> None:
    file, row.image_file = Path(row.image_file or ""), None
    if file.is_file() and file.stat().st_size <= MAX_PHOTO_BYTES:
        row.image_path = store_photo(folder, file.read_bytes())
