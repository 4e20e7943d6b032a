"""Reading and writing standard WARC records."""

import io
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType
from isal import igzip, isal_zlib
from xopen import xopen

from corpusmill.errors import CorpusmillError
from corpusmill.records import Response

MAX_PAGE_BYTES = 32 << 20
# They describe the bytes on the wire, and the body is stored decoded. Cookies can be credentials.
_DROPPED_HEADERS = {"content-encoding", "transfer-encoding", "content-length", "set-cookie"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
READ_ERRORS = (OSError, EOFError, ValueError, isal_zlib.error)


def read_responses(path: Path) -> Iterator[Response]:
    """The HTML pages of any WARC file that were answered with 200."""
    try:
        for record in read_records(path):
            if record.record_type == WarcRecordType.response and record.is_http and (page := _html_response(record)):
                yield page
    except READ_ERRORS as error:
        raise CorpusmillError(f"{path} is damaged, cut short or not a WARC file: {error}") from error


def read_records(path: Path) -> Iterator[WarcRecord]:
    """Raises one of `READ_ERRORS` where the file stops making sense."""
    with xopen(path, "rb", threads=0) as stream:
        for record in ArchiveIterator(stream, parse_http=False, stream_detect=False):
            if record.content_length > MAX_PAGE_BYTES:
                # Left as an empty page, so that it is counted rather than lost.
                record.set_bytes_content(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
            expected = record.content_length
            block = record.reader.read()
            if len(block) < expected:
                raise EOFError("it ends in the middle of a record")
            record.set_bytes_content(block)
            yield record


def to_response(record: WarcRecord) -> Response:
    record.parse_http(auto_decode="all", quirks_mode=True)
    return Response(
        url=(record.headers.get("WARC-Target-URI") or "").strip("<>"),
        headers=_headers(record),
        body=record.reader.read(MAX_PAGE_BYTES),
        fetched_at=record.record_date,
        status=record.http_headers.status_code or 0,
    )


def _headers(record: WarcRecord) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in record.http_headers.items():
        name = name.lower()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _html_response(record: WarcRecord) -> Response | None:
    response = to_response(record)
    return (
        response if response.status == 200 and "html" in response.headers.get("content-type", "html").lower() else None
    )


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
