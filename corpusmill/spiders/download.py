"""Scrapy's download handler. Its own handlers offer no look at an address before they connect to it."""

from functools import lru_cache
from ipaddress import ip_address
from typing import Self
from urllib.request import getproxies, proxy_bypass

import aiohttp
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from yarl import URL

from corpusmill.spiders import guard
from corpusmill.spiders.failures import FetchError


class GuardedHandler:
    """Requests carry `download_maxsize`, `download_timeout` and `named` (the user named this host) in their meta."""

    lazy = True

    def __init__(self) -> None:
        self._anywhere = _session(None)
        self._public_only = _session(guard.public_socket)
        self._proxies = getproxies()
        self._is_direct = lru_cache(maxsize=1024)(lambda host: _is_loopback(host) or proxy_bypass(host))

    @classmethod
    def from_crawler(cls, _: Crawler) -> Self:
        return cls()

    async def download_request(self, request: Request) -> Response:
        url = guard.web_address(request.url)
        timeout = request.meta["download_timeout"]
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
        named, limit = request.meta["named"], request.meta["download_maxsize"]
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
            return Response(request.url, reply.status, Headers(reply.raw_headers), b"".join(chunks))

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or self._is_direct(url.raw_host):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def close(self) -> None:
        await self._anywhere.close()
        await self._public_only.close()


def too_large(limit: int) -> FetchError:
    return FetchError("refused", f"larger than the limit of {limit / 2**20:g} MB")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _session(socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    """Certificates are checked by default. Decompression is left to Scrapy, which caps it."""
    connector = aiohttp.TCPConnector(limit=0, resolver=aiohttp.ThreadedResolver(), socket_factory=socket_factory)
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False, max_field_size=2**16
    )
