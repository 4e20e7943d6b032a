"""Polite requests: robots.txt, the host's clock, retries and redirects, around Scrapy's downloader."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urljoin

import scrapy
from scrapy.exceptions import DecompressionError, IgnoreRequest
from w3lib.url import safe_url_string

from corpusmill.config.outlets import site_name
from corpusmill.records import Response
from corpusmill.spiders.clock import HostClock
from corpusmill.spiders.download import too_large
from corpusmill.spiders.failures import FetchError, Kind
from corpusmill.spiders.guard import NamedHosts, web_address
from corpusmill.spiders.robots import Robots, TdmRules
from corpusmill.spiders.settings import CrawlSettings

Download = Callable[[scrapy.Request], Awaitable[scrapy.http.Response]]

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_HOPS = 10
_ROBOTS_LIFE = 24 * 3600
_FAILED_ROBOTS_LIFE = 120


@dataclass
class _Origin:
    url: str
    robots: Robots | FetchError | None = None
    robots_expire: float = 0
    tdm: TdmRules | None = None
    robots_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    tdm_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Fetcher:
    """Every request of a crawl goes through here, whether for a page, a feed, a photo or a browser."""

    def __init__(self, download: Download, settings: CrawlSettings, named: NamedHosts, clocks: Path) -> None:
        self.settings = settings
        self._download, self._named, self._clock_folder = download, named, clocks
        self._origins: dict[tuple[str, str], _Origin] = {}
        self._clocks: dict[str, HostClock] = {}
        clocks.mkdir(parents=True, exist_ok=True)

    async def get(
        self,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        post: bytes | None = None,
        max_bytes: int | None = None,
        tries: int | None = None,
        before_redirect: Callable[[str], None] | None = None,
        obey_robots: bool = True,
    ) -> Response:
        """A 200 response, or a 304 to conditional `headers`. Anything else is a `FetchError`."""
        for _ in range(_MOST_HOPS):
            url = _quoted(url)
            if obey_robots and not (await self.robots(url)).allows(url):
                raise FetchError("disallowed", "robots.txt disallows it")
            response = await self._retry(url, headers, post, max_bytes or self.settings.max_bytes, tries)
            if response.status not in _REDIRECTS:
                return response
            url, post = _quoted(response.headers["location"], base=url), None
            if before_redirect:
                before_redirect(url)
        raise FetchError("gone", "it redirects in a loop")

    async def robots(self, url: str) -> Robots:
        origin = self._origin(url)
        async with origin.robots_lock:
            if time.monotonic() >= origin.robots_expire:
                origin.robots = await self._read_robots(origin)
                life = _ROBOTS_LIFE if isinstance(origin.robots, Robots) else _FAILED_ROBOTS_LIFE
                origin.robots_expire = time.monotonic() + life
        if isinstance(origin.robots, Robots):
            return origin.robots
        assert origin.robots
        raise FetchError(origin.robots.kind, str(origin.robots))

    async def is_reserved(self, url: str) -> bool:
        """Whether the site, outside the page itself, keeps this page from mining or AI training."""
        origin = self._origin(url)
        async with origin.tdm_lock:
            if origin.tdm is None:
                try:
                    origin.tdm = TdmRules((await self.get(f"{origin.url}/.well-known/tdmrep.json")).body)
                except FetchError as error:
                    if error.kind == "unavailable":
                        raise
                    origin.tdm = TdmRules()
        return origin.tdm.reserves(url) or (await self.robots(url)).reserves(url)

    async def _read_robots(self, origin: _Origin) -> Robots | FetchError:
        try:
            robots = Robots((await self.get(f"{origin.url}/robots.txt", obey_robots=False)).body)
        except FetchError as error:
            if error.kind == "unavailable":
                return error
            # RFC 9309: a 4xx means that there are no rules, and a server or network fault that everything is barred.
            if error.passing or error.kind not in ("gone", "blocked"):
                kind: Kind = "refused" if error.kind == "refused" else "unavailable"
                return FetchError(kind, f"{origin.url}/robots.txt could not be read, so nothing may be ({error})")
            robots = Robots()
        self._clock(origin.url).set_crawl_delay(robots.crawl_delay)
        return robots

    async def _retry(
        self, url: str, headers: dict[str, str] | None, post: bytes | None, max_bytes: int, tries: int | None
    ) -> Response:
        meta = {
            "named": web_address(url) in self._named,
            "download_maxsize": max_bytes,
            "download_timeout": self.settings.timeout * max(1, max_bytes / self.settings.max_bytes),
            "verbatim_url": True,
        }
        attempt = 0
        while True:
            request = scrapy.Request(url, method="POST" if post else "GET", body=post, headers=headers, meta=meta)
            try:
                return await self._send(request, attempt)
            except FetchError as error:
                if not error.passing or attempt + 1 >= (tries or self.settings.tries):
                    raise
            await asyncio.sleep(min(max(self.settings.delay, 0.25) * 2**attempt, 60))
            attempt += 1

    async def _send(self, request: scrapy.Request, attempt: int) -> Response:
        clock = self._clock(request.url)
        async with clock.turn():
            try:
                reply = await self._download(request)
            except IgnoreRequest:
                raise too_large(request.meta["download_maxsize"]) from None
            except DecompressionError as error:
                raise FetchError("failed", "its compression is broken", passing=True) from error
            response = Response(request.url, reply.body, _headers(reply), datetime.now(UTC), reply.status)
            if response.status >= 400 and (pause := retry_after(response)) is not None:
                clock.pause(pause)
            elif response.status == 429:
                clock.pause(min(max(self.settings.delay, 1) * 2**attempt, 60))
        _check_status(response, is_conditional=any(name.startswith(b"If-") for name in request.headers))
        return response

    def _origin(self, url: str) -> _Origin:
        parsed = web_address(url)
        key = (parsed.scheme, parsed.raw_authority.rpartition("@")[2])
        if key not in self._origins:
            self._origins[key] = _Origin("://".join(key))
        return self._origins[key]

    def _clock(self, url: str) -> HostClock:
        host = site_name(url)
        if host not in self._clocks:
            self._clocks[host] = HostClock(self._clock_folder, host, self.settings.delay, self.settings.max_wait)
        return self._clocks[host]


def retry_after(response: Response) -> float | None:
    """The pause that a response asks for, in seconds."""
    value = response.headers.get("retry-after", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return float(value)
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(value)
        return (until.replace(tzinfo=until.tzinfo or UTC) - response.fetched_at).total_seconds()
    return None


def _check_status(response: Response, is_conditional: bool) -> None:
    status, headers = response.status, response.headers
    if headers.get("cf-mitigated") == "challenge" or status == 202:
        raise FetchError("blocked", f"a bot challenge (HTTP {status})")
    if status in (200, 203) or (status == 304 and is_conditional) or (status in _REDIRECTS and "location" in headers):
        return
    if status in (401, 402, 403, 406, 429, 451):
        raise FetchError("blocked", f"HTTP {status}", passing=status == 429)
    if status >= 500 or status in (304, 407, 408, 425):
        raise FetchError("failed", f"HTTP {status}", passing=True)
    raise FetchError("gone", f"HTTP {status}")


def _headers(reply: scrapy.http.Response) -> dict[str, str]:
    return {
        name.decode("latin-1").lower(): b", ".join(dict.fromkeys(values)).decode("utf-8", "replace")
        for name, values in reply.headers.items()
    }


def _quoted(url: str, base: str = "") -> str:
    """The address as it is sent, so that robots.txt and the guard judge what is really requested."""
    try:
        parsed = web_address(safe_url_string((urljoin(base, url) if base else url).partition("#")[0]))
    except ValueError:
        raise FetchError("refused", f"{url[:200]} is not a valid address") from None
    return str(parsed)
