"""Batch files, the unit of the archive: pages as `.warc.gz`, imported rows as `.jsonl.zst`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import pyarrow as pa
from fastwarc.warc import WarcRecordType
from msgspec import Struct, structs

from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.records import Capture, ImportedRow, Lead, Page, Response
from corpusmill.warehouse.storage import warc

PAGES, ROWS = ".warc.gz", ".jsonl.zst"


class RowEntry(Struct):
    id: str
    imported_at: datetime
    row: ImportedRow


class PageEntry(Struct):
    id: str
    capture: Capture
    page: Page | None = None  # Once it is extracted. The archive never holds it.

    def without_html(self) -> "PageEntry":
        """An extracted entry gives the same row without its bytes."""
        capture = Capture(structs.replace(self.capture.response, body=b""), self.capture.lead)
        return PageEntry(self.id, capture, self.page)


Entry = RowEntry | PageEntry


class Origin(NamedTuple):
    source: str
    line: int


class _Note(Struct, omit_defaults=True):
    """The `metadata` record that completes a `response` record."""

    id: str
    lead: Lead
    further_pages: int = 0  # Their `response` records come before this one too.


_DAMAGE = (*warc.READ_ERRORS, msgspec.DecodeError, KeyError)
_ROW_DECODER = msgspec.json.Decoder(RowEntry)


def encode(entry: Entry) -> bytes:
    if isinstance(entry, RowEntry):
        return msgspec.json.encode(entry) + b"\n"
    return encode_response(entry) + encode_further_pages(entry) + encode_note(entry)


def encode_response(entry: PageEntry) -> bytes:
    return warc.encode_response(entry.capture.response, entry.id)


def encode_further_pages(entry: PageEntry) -> bytes:
    pages = enumerate(entry.capture.further_pages)
    return b"".join(warc.encode_response(page, f"{entry.id} {number}") for number, page in pages)


def encode_note(entry: PageEntry) -> bytes:
    response = entry.capture.response
    headers = {
        "Content-Type": "application/json",
        "WARC-Target-URI": response.url,
        "WARC-Concurrent-To": warc.record_id(entry.id),
    }
    note = msgspec.json.encode(_Note(entry.id, entry.capture.lead, len(entry.capture.further_pages)))
    return warc.encode_record(WarcRecordType.metadata, f"note {entry.id}", response.fetched_at, headers, note)


def write_batch(path: Path, encoded: Iterable[bytes]) -> None:
    with replacing(path) as scratch:
        if path.name.endswith(ROWS):
            with pa.CompressedOutputStream(str(scratch), "zstd") as stream:
                stream.write(b"".join(encoded))
        else:
            now, fields = datetime.now(UTC), {"Content-Type": "application/warc-fields"}
            info = warc.encode_record(WarcRecordType.warcinfo, str(scratch), now, fields, b"software: corpusmill\r\n")
            scratch.write_bytes(b"".join([info, *encoded]))


def read_batch(path: Path) -> list[Entry]:
    try:
        if not path.stat().st_size:
            raise EOFError("it is empty")
        if path.name.endswith(ROWS):
            with pa.input_stream(str(path), "zstd") as stream:
                return list(_ROW_DECODER.decode_lines(stream.read()))
        with warc.open_warc(path) as pages:
            return list(read_pages(pages))
    except _DAMAGE as error:
        raise CorpusmillError(
            f"The archive file {path} is damaged ({error}). Restore it from a backup, "
            "or delete it and lose its documents, and run `corpusmill rebuild`."
        ) from error


def read_pages(stream: BinaryIO) -> Iterator[PageEntry]:
    """The responses that have their note, in the order of the notes."""
    waiting: dict[str | None, Response] = {}
    for record, block in warc.read_records(stream):
        if record.record_type == WarcRecordType.response:
            waiting[record.record_id] = warc.to_response(record, block)
        elif record.record_type == WarcRecordType.metadata:
            note = msgspec.json.decode(block, type=_Note)
            if response := waiting.pop(warc.record_id(note.id), None):
                further = [waiting.pop(warc.record_id(f"{note.id} {number}")) for number in range(note.further_pages)]
                yield PageEntry(note.id, Capture(response, note.lead, further))


def rewrite_batch(path: Path, dropped: Collection[str], moved: Mapping[str, Origin]) -> None:
    """Leave out these entries, and the second of any that the batch holds twice. Those `moved` get a new origin."""
    entries: dict[str, Entry] = {}
    for entry in read_batch(path):
        if origin := moved.get(entry.id):
            if isinstance(entry, RowEntry):
                entry.row.source, entry.row.line = origin
            else:
                entry.capture.lead.source = origin.source
        if entry.id not in dropped:
            entries.setdefault(entry.id, entry)
    write_batch(path, map(encode, entries.values()))
