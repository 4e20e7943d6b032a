"""The downloader middlewares that every request passes: robots.txt, retries and redirects.

They take the place of Scrapy's own, which a spider's settings or a request's meta could switch off.
"""

import re

from scrapy import Request
from scrapy.exceptions import DecompressionError, IgnoreRequest
from scrapy.http import Response

from corpusmill.spiders.engine import Component
from corpusmill.spiders.failures import FetchError, reserved, too_large
from corpusmill.spiders.fetch import as_record, context_of
from corpusmill.spiders.guard import web_address

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_COOKIES = 50
_COOKIE = re.compile(r"\s*([!-:<>-~]+)\s*=([ -:<-~]*)(;.*)?")
_SECURE = re.compile(r";\s*secure\s*(?:;|$)", re.IGNORECASE)


class RobotsMiddleware(Component):
    """It also keeps back the request for an article that its site reserves from AI training."""

    async def process_request(self, request: Request) -> None:
        context, fetcher = context_of(request), self.run.web.fetcher
        if context.obey_robots and not (await fetcher.robots(request.url)).allows(request.url):
            raise FetchError("disallowed", "robots.txt disallows it")
        if context.is_article and await fetcher.is_reserved(request.url):
            raise reserved()


class RetryMiddleware(Component):
    """Tries again after a fault that may pass, and turns any other bad answer into a `FetchError`."""

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if not (error := _bad_status(request, response)):
            return response
        if again := self._retry(request, error):
            return again
        handled = request.meta.get("handle_httpstatus_list", getattr(self.crawler.spider, "handle_httpstatus_list", ()))
        context = context_of(request)
        if not context.is_inline and (response.status in handled or request.meta.get("handle_httpstatus_all")):
            return response
        error.response = as_record(response, context)
        raise error

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, FetchError):
            return self._retry(request, exception)
        if isinstance(exception, DecompressionError):
            error = FetchError("failed", "its compression is broken", passing=True)
            if again := self._retry(request, error):
                return again
            raise error from exception
        if isinstance(exception, IgnoreRequest) and exception.__cause__ and "download_maxsize" in request.meta:
            raise too_large(request.meta["download_maxsize"]) from None  # It grew too much in decompression.
        return None

    def _retry(self, request: Request, error: FetchError) -> Request | None:
        """The download handler waits before it sends the copy."""
        context = context_of(request)
        if not error.passing or context.attempt + 1 >= (context.tries or self.run.web.fetcher.settings.tries):
            return None
        context.attempt += 1
        return request.replace(dont_filter=True, priority=request.priority + 1)


class RedirectMiddleware(Component):
    """A cookie lasts for one chain of redirects, and goes back only to the host that set it."""

    def process_request(self, request: Request) -> None:
        if jar := context_of(request).cookies:
            url = web_address(request.url)
            cookies = jar.get(url.raw_authority, {}).items()
            pairs = [f"{name}={value}" for name, (value, secure) in cookies if url.scheme == "https" or not secure]
            if pairs:
                request.headers["Cookie"] = "; ".join(pairs)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        context = context_of(request)
        for line in response.headers.getlist("Set-Cookie")[:_MOST_COOKIES]:
            if found := _COOKIE.fullmatch(line[:4096].decode("latin-1")):
                cookies = context.cookies.setdefault(web_address(request.url).raw_authority, {})
                cookies[found[1]] = found[2].strip(), bool(_SECURE.search(found[3] or ""))
        if response.status not in _REDIRECTS or not (location := response.headers.get("Location")):
            return response
        url = context.redirect(location.decode("utf-8", "replace"), request.url, response.status in (301, 308))
        headers = request.headers.copy()
        is_same_host = web_address(url).origin() == web_address(request.url).origin()
        for name in ("Content-Type", "Content-Length", *(() if is_same_host else ("Cookie", "Authorization"))):
            headers.pop(name, None)
        return Request(
            url,
            request.callback,
            headers=headers,
            meta=request.meta | {"verbatim_url": True},
            priority=request.priority + 2,
            dont_filter=True,
            errback=request.errback,
            cb_kwargs=request.cb_kwargs,
        )


def _bad_status(request: Request, response: Response) -> FetchError | None:
    status = response.status
    if response.headers.get("cf-mitigated") == b"challenge" or status == 202:
        return FetchError("blocked", f"a bot challenge (HTTP {status})")
    if status in (200, 203) or (status == 304 and any(name.startswith(b"If-") for name in request.headers)):
        return None
    if status in (401, 402, 403, 406, 429, 451):
        return FetchError("blocked", f"HTTP {status}", passing=status == 429)
    if status >= 500 or status in (304, 407, 408, 425):
        return FetchError("failed", f"HTTP {status}", passing=True)
    return FetchError("gone", f"HTTP {status}")
