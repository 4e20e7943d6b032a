"""The download handler, which waits for the host's clock and guards each connection.

Scrapy's own delay knows nothing of other processes, and its handlers offer no look at an address before they connect.
"""

import asyncio
from datetime import UTC, datetime
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from scrapy import Request
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from yarl import URL

from corpusmill.spiders import guard
from corpusmill.spiders.engine import Component, OutletCrawler
from corpusmill.spiders.failures import FetchError, too_large
from corpusmill.spiders.fetch import as_record, context_of, retry_after


class GuardedHandler(Component):
    lazy = True

    def __init__(self, crawler: OutletCrawler) -> None:
        super().__init__(crawler)
        self._hosts = self.run.web.fetcher.hosts
        self._anywhere = _session(None)
        self._public_only = _session(guard.public_socket)
        self._proxies = getproxies()
        self._is_direct = lru_cache(maxsize=1024)(lambda host: guard.is_loopback(host) or proxy_bypass(host))

    async def download_request(self, request: Request) -> Response:
        settings, context, url = self._hosts.settings, context_of(request), guard.web_address(request.url)
        request.headers["User-Agent"] = self._hosts.user_agent
        limit = request.meta["download_maxsize"] = context.max_bytes or settings.max_bytes  # Decompression reads it.
        if context.attempt:
            await asyncio.sleep(min(max(settings.delay, 0.25) * 2 ** (context.attempt - 1), 60))
        clock = self._hosts.clock(request.url)
        async with clock.turn():
            response = await self._send(request, url, settings.timeout * max(1, limit / settings.max_bytes))
            context.fetched_at = datetime.now(UTC)
            if response.status >= 400 and (pause := retry_after(as_record(response, context))) is not None:
                clock.pause(pause)
            elif response.status == 429:
                clock.pause(min(max(settings.delay, 1) * 2**context.attempt, 60))
        return response

    async def _send(self, request: Request, url: URL, timeout: float) -> Response:
        try:
            return await self._download(request, url, timeout)
        except TimeoutError:
            raise FetchError("failed", f"no answer within {timeout:g} s", passing=True) from None
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "")
            raise FetchError("failed", f"the certificate is not valid: {reason}") from error
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, guard.PrivateAddressError):
                raise guard.private(url) from None
            raise FetchError("failed", f"cannot connect to {error.host}: {error.os_error}", passing=True) from error
        except aiohttp.ClientResponseError as error:  # Its own text would show the proxy's address and password.
            raise FetchError("failed", f"a bad answer: {error.status} {error.message}", passing=True) from None
        except ValueError as error:
            raise FetchError("refused", "the address, or the proxy's, is not valid") from error
        except (aiohttp.ClientError, OSError) as error:
            raise FetchError("failed", f"the connection broke: {error}", passing=True) from error

    async def _download(self, request: Request, url: URL, timeout: float) -> Response:
        named, limit = url in self._hosts.named, request.meta["download_maxsize"]
        proxy = self._proxy_for(url)
        if proxy and not named:
            await guard.check_before_proxy(url)
        session = self._anywhere if named or proxy else self._public_only
        async with session.request(
            request.method,
            url,
            data=request.body or None,
            headers=request.headers.to_tuple_list(),
            proxy=proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=timeout),
        ) as reply:
            if (reply.content_length or 0) > limit:
                raise too_large(limit)
            chunks, size = [], 0
            async for chunk in reply.content.iter_any():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    raise too_large(limit)
        headers, body = Headers(reply.raw_headers), b"".join(chunks)
        is_parsed = self.run.outlet.spider and not context_of(request).is_inline  # Ours need only the bytes.
        kind = responsetypes.from_args(headers, request.url, body=body) if is_parsed else Response
        return kind(request.url, reply.status, headers, body)

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or self._is_direct(url.raw_host):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def close(self) -> None:
        await self._anywhere.close()
        await self._public_only.close()


def _session(socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    """Certificates are checked by default. Decompression is left to Scrapy, which caps it."""
    connector = aiohttp.TCPConnector(limit=0, resolver=aiohttp.ThreadedResolver(), socket_factory=socket_factory)
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False, max_field_size=2**16
    )
