"""Reading and writing standard WARC records."""

import io
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO, cast

from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType
from isal import igzip, isal_zlib
from xopen import xopen

from corpusmill.errors import CorpusmillError
from corpusmill.records import Response

MAX_RECORD_BYTES = 32 << 20  # Only this much is read: more than extraction accepts, so such a page is `too_large`.
# They describe the bytes on the wire, and the body is stored decoded. Cookies can be credentials.
_DROPPED_HEADERS = {"content-encoding", "transfer-encoding", "content-length", "set-cookie"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_BLANK_LINE = re.compile(rb"\n\r?\n")
# isal declares its error as an instance.
READ_ERRORS = (OSError, EOFError, ValueError, cast(type[Exception], isal_zlib.error))


def read_responses(path: Path) -> Iterator[Response]:
    """The HTML pages of any WARC file that were answered with 200."""
    with naming_damage(path), open_warc(path) as stream:
        for record, block in read_records(stream):
            if is_response(record) and is_page(response := to_response(record, block)):
                yield response


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise CorpusmillError(f"{path} is damaged, cut short or not a WARC file: {error}") from error


def is_response(record: WarcRecord) -> bool:
    return record.record_type == WarcRecordType.response and record.is_http


def is_page(response: Response) -> bool:
    return response.status == 200 and "html" in response.headers.get("content-type", "html").lower()


def open_warc(path: Path) -> BinaryIO:
    """FastWARC can decompress too, but takes some files that are cut short for whole ones."""
    return xopen(path, "rb", threads=0)


def read_records(stream: BinaryIO) -> Iterator[tuple[WarcRecord, bytes]]:
    """Each record with its content. Raises one of `READ_ERRORS` where the stream stops making sense."""
    for record in ArchiveIterator(stream, parse_http=False):
        size = min(record.content_length, MAX_RECORD_BYTES)
        block = record.reader.read(size)  # FastWARC reads an exact size much faster than an upper bound.
        if not record.headers.get("Content-Length") or len(block) < size:
            raise EOFError("it ends in the middle of a record")
        record.consume()
        yield record, block


def to_response(record: WarcRecord, block: bytes) -> Response:
    url = (record.headers.get("WARC-Target-URI") or "").strip("<>")
    # FastWARC copies what it is given several times, so it gets the body only where that needs decoding.
    blank_line = _BLANK_LINE.search(block)
    body_start = blank_line.end() if blank_line else len(block)
    try:
        head = _parse_http(block[:body_start]).http_headers
    except OSError:
        return Response(url, b"", {}, record.record_date, status=0)
    headers = {name.lower(): ", ".join(head.get_multiple(name)) for name in head.keys()}  # noqa: SIM118
    if cut := record.headers.get("WARC-Truncated"):
        headers["warc-truncated"] = cut
    body = block[body_start:]
    if "content-encoding" in headers or "transfer-encoding" in headers:
        with suppress(OSError):  # Some servers name an encoding that they did not apply.
            limit = MAX_RECORD_BYTES if "content-encoding" in headers else len(block)
            body = _parse_http(block, decode=True).reader.read(limit)
    return Response(url, body, headers, record.record_date, head.status_code or 0)


def _parse_http(block: bytes, *, decode: bool = False) -> WarcRecord:
    message = WarcRecord()
    message.is_http = True
    message.set_bytes_content(block)
    message.parse_http(auto_decode="all" if decode else "none", quirks_mode=True)
    return message


def record_id(name: str) -> str:
    return f"<{uuid.uuid5(uuid.NAMESPACE_URL, name).urn}>"


def encode_response(response: Response, name: str) -> bytes:
    lines = [f"HTTP/1.1 {response.status} {_PHRASES.get(response.status, 'Unknown')}"]
    lines += [f"{header}: {value}" for header, value in response.headers.items() if header not in _DROPPED_HEADERS]
    lines.append(f"content-length: {len(response.body)}")
    head = "".join(f"{_one_line(line)}\r\n" for line in lines).encode("latin-1", "replace")
    headers = {"Content-Type": "application/http; msgtype=response", "WARC-Target-URI": response.url}
    return encode_record(WarcRecordType.response, name, response.fetched_at, headers, head + b"\r\n" + response.body)


def encode_record(kind: WarcRecordType, name: str, moment: datetime, headers: dict[str, str], block: bytes) -> bytes:
    """One record as a gzip member of its own, which is how WARC readers expect it."""
    record = WarcRecord()
    record.init_headers(kind)
    record.record_id = record_id(name)
    record.headers["WARC-Date"] = moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    for header, value in headers.items():
        record.headers[header] = _one_line(value)
    record.set_bytes_content(block)
    buffer = io.BytesIO()
    record.write(buffer)
    return igzip.compress(buffer.getvalue(), 1, mtime=0)


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ")
