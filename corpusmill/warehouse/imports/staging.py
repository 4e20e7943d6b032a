"""Taking in a whole file's documents, or none of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from corpusmill.batching import batches_by_bytes
from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.parallel import worker_count
from corpusmill.progress import Progress, silent
from corpusmill.records import Capture, ImportedRow
from corpusmill.text import composed
from corpusmill.warehouse.storage.batches import PAGES, ROWS, Entry, PageEntry, RowEntry, encode
from corpusmill.warehouse.storage.fingerprints import id_key
from corpusmill.warehouse.storage.images import MAX_PHOTO_BYTES, store_photo
from corpusmill.warehouse.storage.import_log import ImportedFile, ImportLog
from corpusmill.warehouse.storage.inbox import Inbox, open_inbox
from corpusmill.warehouse.storage.store import Store, Tally

_BATCH_DOCUMENTS = 10_000
_BATCH_BYTES: dict[type, int] = {RowEntry: 4 << 20, PageEntry: 24 << 20}  # These set a worker's memory.


def import_documents(
    home: Home,
    settings: Settings,
    kind: str,
    documents: Iterable[ImportedRow | Capture],
    *,
    progress: Progress = silent,
    current_file: Callable[[], str] | None = None,
    only_language: bool = False,
) -> Tally:
    """Nothing is committed until `documents` has been read to its end.

    `current_file` gives the path of the file that the last document came from.
    """
    store = Store(home, settings, kind)
    skipped = Tally()
    files: dict[str, ImportedFile] = {}

    def logged(entries: Iterable[tuple[Entry, int]]) -> Iterator[tuple[Entry, int]]:
        for entry, size in entries:
            source, line = (
                (entry.row.source, entry.row.line) if isinstance(entry, RowEntry) else (entry.capture.lead.source, 0)
            )
            path = current_file() if current_file else source or ""
            if path not in files:
                files[path] = ImportedFile(path)
            files[path].add(id_key(entry.id), line)
            yield entry, size

    def staged(inbox: Inbox) -> Iterator[Path]:
        for batch in _batched(logged(_identified(documents))):
            stored = store.table.index.contains([id_key(entry.id) for entry in batch])
            entries = [entry for entry, is_stored in zip(batch, stored, strict=True) if not is_stored]
            skipped.known += sum(stored)
            if entries:
                store.rules.check(entries)
                _stage_photos(entries, inbox.folder)
                yield inbox.add(ROWS if isinstance(entries[0], RowEntry) else PAGES, map(encode, entries))
        ImportLog(store.archive.folder).add(list(files.values()))
        inbox.accept(only_language)

    with open_inbox(store) as inbox:
        inbox.commit_all(progress, arriving=staged(inbox))
    return sum(store.tallies.values(), skipped)


def _batched(entries: Iterable[tuple[Entry, int]]) -> Iterator[list[Entry]]:
    """A batch holds rows or pages, never both."""
    for entry_type, sized in groupby(entries, lambda pair: type(pair[0])):
        yield from batches_by_bytes(sized, _BATCH_BYTES[entry_type], _BATCH_DOCUMENTS)


def _identified(documents: Iterable[ImportedRow | Capture]) -> Iterator[tuple[Entry, int]]:
    """Entries and their sizes. An id follows from the content, so the same rows saved another way keep their ids."""
    now = datetime.now(UTC)
    repeats: Counter[int] = Counter()
    for document in documents:
        identity = msgspec.msgpack.encode(_identity(document))
        content = xxh3_64_intdigest(identity)
        # A row that a file holds twice is two documents, of which the second is a duplicate.
        repeats[content] += 1
        name = xxh3_64_hexdigest(f"{content} {repeats[content]}".encode())
        entry = PageEntry(name, document) if isinstance(document, Capture) else RowEntry(name, now, document)
        yield entry, len(identity)


def _identity(document: ImportedRow | Capture) -> tuple[object, ...]:
    if isinstance(document, Capture):
        bodies = (page.body for page in (document.response, *document.further_pages))
        return document.lead.outlet, document.lead.language, document.response.url, *bodies
    row = document
    texts = (row.url, row.title, row.body, row.author, row.category_raw, *chain(*sorted(row.extra.items())))
    return row.outlet, row.language, *(composed(text or "") for text in texts)


def _stage_photos(entries: list[Entry], folder: Path) -> None:
    rows = [entry.row for entry in entries if isinstance(entry, RowEntry) and entry.row.image_file]
    if rows:
        with ThreadPoolExecutor(worker_count()) as threads:  # Pillow decodes without the interpreter's lock.
            list(threads.map(partial(_stage_photo, folder), rows))


def _stage_photo(folder: Path, row: ImportedRow) -> None:
    file, row.image_file = Path(row.image_file or ""), None
    if file.is_file() and file.stat().st_size <= MAX_PHOTO_BYTES:
        row.image_path = store_photo(folder, file.read_bytes())
