"""The two archives that have a CDX index by address: Common Crawl and the Wayback Machine."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, urlencode

import msgspec
from isal import igzip

from corpusmill.records import Response
from corpusmill.spiders.archives.job import Job
from corpusmill.spiders.archives.service import Client
from corpusmill.spiders.discovery.window import ALL_TIMESTAMPS, TIMESTAMP, Window
from corpusmill.spiders.failures import FetchError, too_large
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.imports.captures import pick_pages
from corpusmill.warehouse.storage.warc import MAX_RECORD_BYTES, READ_ERRORS

_WAYBACK_ROWS = 10_000
_NUMBERS = ("length", "offset")
_REPLAY = re.compile(r"/web/(\d{14})[a-z]{0,2}_?/(https?):/+(.*)")
_ORIGINAL_HEADER = "x-archive-orig-"
_USUAL_PORT = re.compile(r"^(https?://[^/:]+):(?:80|443)(?=/|$)")
_OPT_OUT_HEADERS = ("tdm-reservation", "x-robots-tag", "content-signal", "content-usage")


class Row(NamedTuple):
    """One capture of an HTML page that was answered with 200."""

    url: str
    timestamp: str
    length: int  # Compressed.
    source: str
    filename: str = ""
    offset: int = 0


class Index(Protocol):
    clients: tuple[Client, Client]  # For the index, and for the pages.

    def pages(self, prefix: str, is_finished: Callable[[str], bool]) -> Iterator[tuple[str | None, list[Row]]]:
        """The period's captures under a host or folder, a part at a time. A part that cannot change has a name."""

    def fetch(self, row: Row, tries: int) -> Response:
        """The page as the site sent it, with the time at which it did."""


class CommonCrawl:
    def __init__(self, job: Job) -> None:
        index, data = job.archives.commoncrawl_bases
        self.clients = Client(job.service(index, index_gap=1)), Client(job.service(data, data_gap=0.55))
        self._job, self._window = job, Window("UTC", job.since, job.until)

    @cached_property
    def _crawls(self) -> list[tuple[str, str]]:
        """The name and the index's address of each crawl in the period, newest first."""
        client = self.clients[0]
        address, crawls = client.service.address("collinfo.json"), []
        try:
            listed = client.get(address, "index", lambda reply: msgspec.json.decode(reply.body, type=list[dict]))
        except FetchError as error:
            self._job.fail("index", address, error, is_down=True)
        for crawl in listed:
            api = str(crawl.get("cdx-api") or f"{crawl.get('id')}-index")
            if not api.startswith(client.service.address("")):  # A mirror's list may still name the public service.
                api = client.service.address(api.rpartition("/")[2])
            name = str(crawl.get("id") or api.rpartition("/")[2].removesuffix("-index"))
            first, last = _span(name, crawl)
            if first <= self._window.timestamps[1] and last >= self._window.timestamps[0]:
                crawls.append((last, name, api))
        return [(name, api) for _, name, api in sorted(crawls, reverse=True)]

    def pages(self, prefix: str, is_finished: Callable[[str], bool]) -> Iterator[tuple[str | None, list[Row]]]:
        for crawl, api in self._crawls:
            query = f"{api}?{_query(prefix, self._window)}"
            for number in range(self._ask(f"{query}&showNumPages=true", _page_count) or 0):
                if not is_finished(name := f"{crawl} {prefix} {number}"):
                    records = self._ask(f"{query}&page={number}", _json_lines)
                    if records is not None:
                        yield name, _rows(records, self._window, f"commoncrawl:{crawl}")

    def _ask(self, url: str, parse: Callable[[Response], Any]) -> Any:
        """None if there is no answer. One crawl's index can be down while the others work."""
        try:
            answer = self.clients[0].get(url, "index", parse)
        except FetchError as error:
            if not (error.response and error.response.status == 404):  # "No Captures found".
                self._job.fail("index", url, error)
            return None
        self._job.failures_in_a_row["index"] = 0
        return answer

    def fetch(self, row: Row, tries: int) -> Response:
        if not (row.length and row.filename) or row.filename.endswith(".arc.gz"):  # The crawls before 2013.
            raise FetchError("gone", "it is not in a WARC file")
        if row.length > MAX_RECORD_BYTES:
            raise too_large(MAX_RECORD_BYTES)
        client = self.clients[1]
        record = b"".join(
            client.chunks(client.service.address(row.filename), row.offset, row.offset + row.length, tries)
        )
        try:
            with igzip.open(io.BytesIO(record)) as stream:
                response = next(pick_pages(stream, bool, Counter()), None)
        except READ_ERRORS as error:
            raise FetchError("failed", f"its record is damaged ({error})") from error
        if not response:
            raise FetchError("gone", "its record holds no page")
        return response


def _span(name: str, crawl: dict[str, Any]) -> tuple[str, str]:
    """When a crawl ran. Without dates in the list, the years in its name must do."""
    with suppress(KeyError, TypeError, ValueError):
        first, last = (datetime.fromisoformat(crawl[end]) for end in ("from", "to"))
        return f"{first - timedelta(days=1):{TIMESTAMP}}", f"{last + timedelta(days=1):{TIMESTAMP}}"
    years = [int(year) for year in re.findall(r"(?<!\d)\d{4}(?!\d)", name)]
    return (f"{years[0] - 1}1201000000", f"{years[-1] + 1}0131235959") if years else ALL_TIMESTAMPS


def _json_lines(reply: Response) -> list[dict[str, Any]]:
    return msgspec.json.Decoder(dict[str, Any]).decode_lines(reply.body)


def _page_count(reply: Response) -> int:
    answer = msgspec.json.decode(reply.body.strip() or b"0") if b'"url"' not in reply.body else {"pages": 1}
    return msgspec.convert(answer.get("pages", 0) if isinstance(answer, dict) else answer, int, strict=False)


class Wayback:
    def __init__(self, job: Job) -> None:
        # It allows 30 queries and 600 pages a minute, and asks clients to use 80% of that.
        client = Client(job.service(job.archives.wayback, index_gap=60 / 24, data_gap=60 / 480, pause_after_429=60))
        self.clients = client, client
        self._job, self._window = job, Window("UTC", job.since, job.until)

    def pages(self, prefix: str, is_finished: Callable[[str], bool]) -> Iterator[tuple[str | None, list[Row]]]:
        client = self.clients[0]
        query = client.service.address(
            f"cdx/search/cdx?{_query(prefix, self._window)}&filter=statuscode:200&filter=mimetype:text/html"
            f"&limit={_WAYBACK_ROWS}&showResumeKey=true"
        )
        url, seen = query, set()
        rows: list[Row] = []
        while True:
            try:
                records, key = client.get(url, "index", _table)
                if key in seen:
                    raise FetchError("failed", "its pages run in a loop")
            except FetchError as error:
                self._job.fail("index", f"The Wayback Machine's index of {prefix}", error)
                return
            self._job.failures_in_a_row["index"] = 0
            rows += _rows(records, self._window, "wayback")
            # The last address may have newer captures in the next part.
            last = url_key(rows[-1].url) if rows and key else None
            yield None, [row for row in rows if url_key(row.url) != last]
            if not key:
                return
            rows = [row for row in rows if url_key(row.url) == last]
            seen.add(key)
            url = f"{query}&resumeKey={quote(key, safe='%+')}"  # It comes encoded.

    def fetch(self, row: Row, tries: int) -> Response:
        client = self.clients[1]
        url = client.service.address(f"web/{row.timestamp}id_/{row.url}")  # `id_` asks for the page as it was sent.
        return client.get(url, "data", partial(_as_sent, row), tries)


def _table(reply: Response) -> tuple[list[dict[str, Any]], str | None]:
    """The first row names the columns. An empty row, and one with the resume key, end a part that is not the last."""
    table = msgspec.json.decode(reply.body.strip() or b"[]", type=list[list[Any]])
    key = str(table.pop()[0]) if table and len(table[-1]) == 1 else None
    return [dict(zip(table[0], row, strict=False)) for row in table[1:] if row], key


def _as_sent(row: Row, reply: Response) -> Response:
    """The archive may have redirected to a capture of another time, or of another address."""
    if "memento-datetime" not in reply.headers:  # Such as its own page for an outage, which can have status 200.
        raise FetchError("failed", "an answer that is no capture, as it has no Memento-Datetime header", passing=True)
    replay = _REPLAY.search(reply.url)
    timestamp, url = (replay[1], f"{replay[2]}://{replay[3]}") if replay else (row.timestamp, row.url)
    moment = datetime.strptime(timestamp, TIMESTAMP).replace(tzinfo=UTC)
    with suppress(ValueError):
        moment = parsedate_to_datetime(reply.headers["memento-datetime"]).replace(tzinfo=UTC)
    headers = {name: reply.headers[name] for name in ("content-type", *_OPT_OUT_HEADERS) if name in reply.headers}
    for name, value in reply.headers.items():
        if name.startswith(_ORIGINAL_HEADER):
            headers[name.removeprefix(_ORIGINAL_HEADER)] = value
    return Response(
        _USUAL_PORT.sub(r"\1", row.url if url_key(url) == url_key(row.url) else url), reply.body, headers, moment
    )


def _query(prefix: str, window: Window) -> str:
    bounds = zip(("from", "to"), window.timestamps, ALL_TIMESTAMPS, strict=True)
    return urlencode({"url": f"{prefix}*", "output": "json"} | {name: one for name, one, end in bounds if one != end})


def _rows(records: list[dict[str, Any]], window: Window, source: str) -> list[Row]:
    """The two servers give their fields different names. Neither is trusted to have applied the filters."""
    rows, (first, last) = [], window.timestamps
    for record in records:
        url, timestamp = str(record.get("url") or record.get("original")), str(record.get("timestamp"))
        kinds = [str(record[name]).lower() for name in ("mime", "mimetype", "mime-detected") if name in record]
        is_page = str(record.get("status", record.get("statuscode", 200))) == "200" and "html" in str(kinds or "html")
        if is_page and url.startswith(("http://", "https://")) and len(timestamp) == 14 and first <= timestamp <= last:
            length, offset = (int(text) if (text := str(record.get(name))).isdecimal() else 0 for name in _NUMBERS)
            rows.append(Row(url, timestamp, length, source, str(record.get("filename", "")), offset))
    return rows
