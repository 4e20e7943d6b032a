"""Requests to a web archive, within its limits.

They do not go through Scrapy, which holds each answer in memory: one file of CC-NEWS is a gigabyte.
"""

import io
import re
import ssl
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urljoin, urlsplit

import httpx2
from msgspec import Meta, Struct

from corpusmill.config.outlets import site_name
from corpusmill.records import Response
from corpusmill.spiders.archives.limits import PUBLIC_DOWNLOADS, DriversLimits, Lane, Limits, Service
from corpusmill.spiders.failures import FetchError, too_large
from corpusmill.spiders.fetch import retry_after
from corpusmill.spiders.guard import is_loopback
from corpusmill.warehouse.storage.warc import READ_ERRORS

T = TypeVar("T")
Address = Annotated[str, Meta(pattern=r"\Ahttps?://[^\s/@?#]+[^\s?#]*\Z")]

TRIES = 6
_COMMON_CRAWL_INDEX, _COMMON_CRAWL_DATA = "https://index.commoncrawl.org", "https://data.commoncrawl.org"
_MOST_REDIRECTS = 10
_LONGEST_LIST = 200 << 20
_PATIENCE = 4  # An index takes this many times as long to answer as a site may.
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d*)")


class ArchiveSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # The base URL of the CC-NEWS files, which contains `crawl-data/CC-NEWS/`.
    ccnews: Address = _COMMON_CRAWL_DATA
    # The base URL of Common Crawl's indexes, which contains `collinfo.json`.
    commoncrawl: Address = _COMMON_CRAWL_INDEX
    # The URL of Common Crawl's WARC files, if a mirror keeps them apart from its indexes.
    commoncrawl_data: Address | None = None
    # The base URL of the Wayback Machine, which contains `cdx/search/cdx` and `web/`.
    wayback: Address = "https://web.archive.org"
    # The waits between requests are multiplied by this. It can be under 1 only for a mirror.
    wait_factor: Annotated[float, Meta(ge=0, le=1000)] = 1
    # How many CC-NEWS files may be read at once, which can be over 10 only for a mirror.
    downloads: Annotated[int, Meta(ge=1, le=10_000)] = PUBLIC_DOWNLOADS

    def __post_init__(self) -> None:
        for address in filter(None, (self.ccnews, self.commoncrawl, self.commoncrawl_data, self.wayback)):
            if not site_name(address):
                raise ValueError(f"{address!r} is not an address on the web")

    @property
    def commoncrawl_bases(self) -> tuple[str, str]:
        """Of the index and the data. Only the public service keeps them on two hosts."""
        if site_name(self.commoncrawl) in map(site_name, (_COMMON_CRAWL_INDEX, _COMMON_CRAWL_DATA)):
            return _COMMON_CRAWL_INDEX, self.commoncrawl_data or _COMMON_CRAWL_DATA
        return self.commoncrawl, self.commoncrawl_data or self.commoncrawl


class Client:
    """Every method tries again after a fault that may pass, and raises `FetchError` in the end."""

    def __init__(self, service: Service, limits: DriversLimits | None = None) -> None:
        self.service, self.requests, self.bytes = service, 0, 0
        self._host, crawl = site_name(service.url), service.crawl
        self._limits = limits or Limits(service)
        self._http = httpx2.Client(
            headers={"User-Agent": crawl.user_agent, "Accept-Encoding": "gzip"},
            timeout=httpx2.Timeout(crawl.timeout, read=crawl.timeout * _PATIENCE),
            verify=_tls(),
            trust_env=not is_loopback(urlsplit(service.url).hostname or ""),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, url: str, lane: Lane, parse: Callable[[Response], T], tries: int = TRIES) -> T:
        """An answer that `parse` refuses with one of `READ_ERRORS` was cut short, and is asked for again."""
        limit, failures = _LONGEST_LIST if lane == "index" else self.service.crawl.max_bytes, 0
        while True:
            try:
                with self._open(url, lane) as reply:
                    body = bytearray()
                    for chunk in reply.iter_bytes():
                        body += chunk
                        if len(body) > limit:
                            raise too_large(limit)
                try:
                    return parse(_as_record(reply, bytes(body)))
                except READ_ERRORS as error:
                    raise FetchError("failed", f"an answer that cannot be read ({error})", passing=True) from error
            except FetchError as error:
                self._back_off(error, failures := failures + 1, tries)

    def size(self, url: str) -> int | None:
        with suppress(FetchError, KeyError, ValueError), self._open(url, "data", method="HEAD") as reply:
            return int(reply.headers["content-length"])
        return None

    def chunks(
        self, url: str, start: int = 0, end: int | None = None, tries: int = TRIES
    ) -> Generator[bytes, None, None]:
        """A file's bytes up to `end`. A stream that breaks goes on from the byte that it had reached."""
        position, failures = start, 0
        while True:
            before, headers = position, {"Accept-Encoding": "identity"}
            if position or end:
                headers["Range"] = f"bytes={position}-{end - 1 if end else ''}"
            try:
                with self._open(url, "data", headers) as reply:
                    at, size = _extent(reply, position)
                    is_too_long = reply.status_code != 206  # The server ignored the range.
                    for chunk in reply.iter_raw():
                        wanted = chunk[max(position - at, 0) : None if end is None else max(end - at, 0)]
                        at, position = at + len(chunk), position + len(wanted)
                        if wanted:
                            yield wanted
                        if position == end and is_too_long:
                            break
                if position >= (end or size):
                    return
                raise FetchError("failed", "the answer was cut short", passing=True)
            except FetchError as error:
                self._back_off(error, failures := 1 if position > before else failures + 1, tries)

    @contextmanager
    def download(self, url: str) -> Iterator["Download"]:
        """A whole file as a stream. It waits while too many others are being read."""
        while not self._limits.begin_download(url):
            time.sleep(0.2)
        try:
            with closing(self.chunks(url)) as chunks:
                yield Download(chunks)
        finally:
            self._limits.end_download(url)

    @contextmanager
    def _open(
        self, url: str, lane: Lane, headers: dict[str, str] | None = None, method: str = "GET"
    ) -> Iterator[httpx2.Response]:
        try:
            for _ in range(_MOST_REDIRECTS):
                request = self._http.build_request(method, url, headers=headers)
                with self._limits.turn(lane):
                    self.requests += 1
                    reply = self._http.send(request, stream=True)
                try:
                    if reply.status_code in (200, 203, 206):
                        yield reply
                        return
                    if not reply.has_redirect_location:
                        raise _refusal(_as_record(reply, b""))
                    url = urljoin(url, reply.headers["location"])
                    if site_name(url) != self._host:  # An archived redirect could lead anywhere.
                        raise FetchError("refused", f"it redirects away from the archive, to {site_name(url)}")
                finally:
                    self.bytes += reply.num_bytes_downloaded
                    reply.close()
            raise FetchError("gone", "it redirects in a loop")
        except httpx2.RequestError as error:
            raise FetchError("failed", f"the connection to {self._host} failed: {error}", passing=True) from error
        except (httpx2.InvalidURL, ValueError) as error:
            raise FetchError("refused", "the address is not valid") from error

    def _back_off(self, error: FetchError, failures: int, tries: int) -> None:
        """Hold back every process. What the service asks for holds even after the last try."""
        again, answer = error.passing and failures < tries, error.response
        pause = self.service.scaled(2 ** (failures - 1)) if again else 0
        if answer and (asked := retry_after(answer)) is not None and error.passing:
            pause = asked
        elif answer and answer.status == 429:
            pause = max(pause, self.service.scaled(self.service.pause_after_429))
        self._limits.pause(pause)
        if not again:
            raise error


class Download(io.RawIOBase):
    """Libraries that read it raise errors of their own, so `error` keeps the real one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")
        self.error: FetchError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            rest = self._rest or memoryview(next(self._chunks, b""))
        except FetchError as error:
            self.error = error
            raise EOFError(str(error)) from error
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


@cache
def _tls() -> ssl.SSLContext:
    """Loading the authorities takes as long as passing over a hundred pages."""
    return httpx2.create_ssl_context()


def _as_record(reply: httpx2.Response, body: bytes) -> Response:
    return Response(str(reply.url), body, dict(reply.headers), datetime.now(UTC), reply.status_code)


def _extent(reply: httpx2.Response, asked: int) -> tuple[int, int]:
    """Where in the file the answer begins, and the file's size or 0."""
    if reply.status_code != 206:
        return 0, 0
    if not (found := _RANGE.match(reply.headers.get("content-range", ""))):
        return asked, 0
    if int(found[1]) > asked:
        raise FetchError("failed", "the answer holds another range than was asked for", passing=True)
    return int(found[1]), int(found[2] or 0)


def _refusal(answer: Response) -> FetchError:
    status = answer.status
    if "memento-datetime" in answer.headers:  # The archive is well, and shows what the site answered then.
        return FetchError("gone", f"HTTP {status}")
    if status in (401, 403, 429):
        return FetchError("blocked", f"HTTP {status}", passing=status != 401, response=answer)
    is_passing = status >= 500 or status in (408, 425)
    return FetchError("failed" if is_passing else "gone", f"HTTP {status}", passing=is_passing, response=answer)
