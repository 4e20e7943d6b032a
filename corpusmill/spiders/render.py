"""Pages that only scripts fill. The browser has no network of its own: the fetcher answers its every request."""

import asyncio
import shutil
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from corpusmill.config.outlets import site_name
from corpusmill.records import Response
from corpusmill.spiders.failures import FetchError, too_large
from corpusmill.spiders.fetch import Fetcher
from corpusmill.spiders.settings import CrawlSettings

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright, Request, Route

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
]
_MOST_SUBREQUESTS = 50
_SCRIPT_CACHE_BYTES = 32 * 2**20


class NoBrowserError(FetchError):
    def __init__(self, problem: str) -> None:
        remedy = "Install Chromium, or give its path as `chromium` under [crawl] in corpusmill.toml"
        super().__init__("failed", f"the page needs a browser, and {problem}. {remedy}")


class Chromium:
    """One for a whole run, started when the first page needs it."""

    def __init__(self, settings: CrawlSettings) -> None:
        self.tabs = asyncio.Semaphore(3)
        self.scripts: dict[str, Response] = {}
        self._settings = settings
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()

    async def close(self) -> None:
        # Ctrl-C reaches the browser and its driver too, so they may be gone already.
        with suppress(Exception):
            if self._browser:
                await asyncio.wait_for(self._browser.close(), 5)
        with suppress(Exception):
            if self._playwright:
                await asyncio.wait_for(self._playwright.stop(), 5)

    async def start(self) -> "Browser":
        from playwright.async_api import Error, async_playwright

        async with self._starting:
            if not (self._browser and self._browser.is_connected()):
                program = self._find_program()
                self._playwright = self._playwright or await async_playwright().start()
                launch = self._playwright.chromium.launch
                try:
                    try:
                        self._browser = await launch(executable_path=program, args=_OFFLINE, chromium_sandbox=True)
                    except Error:  # Containers seldom allow the sandbox.
                        self._browser = await launch(executable_path=program, args=_OFFLINE)
                except Error as error:
                    raise NoBrowserError(f"{program} did not start ({_first_line(error)})") from error
            return self._browser

    def _find_program(self) -> str:
        chosen = self._settings.chromium
        for name in [chosen] if chosen else _PROGRAMS:
            if program := shutil.which(name):
                return program
        raise NoBrowserError(f"there is none at {chosen}" if chosen else "there is no Chromium on PATH")


class Renderer:
    def __init__(self, chromium: Chromium, fetcher: Fetcher) -> None:
        self._chromium, self._fetcher, self._scripts = chromium, fetcher, chromium.scripts

    async def render(self, plain: Response) -> Response:
        """`plain` as it stands once its scripts have run."""
        from playwright.async_api import Error

        settings = self._fetcher.settings
        async with self._chromium.tabs:
            browser = await self._chromium.start()
            try:
                context = await browser.new_context(
                    user_agent=settings.user_agent, service_workers="block", accept_downloads=False
                )
                try:
                    # Subrequests wait for their host's clock like any others.
                    patience = settings.timeout + _MOST_SUBREQUESTS * settings.delay
                    html = await asyncio.wait_for(self._load(context, plain, patience), patience + 5)
                finally:
                    await context.close()
            except (Error, TimeoutError) as error:
                raise FetchError("failed", f"the browser could not load it: {_first_line(error)}") from error
        body = html.encode("utf-8", "replace")
        if len(body) > settings.max_bytes:
            raise too_large(settings.max_bytes)
        return structs.replace(plain, body=body, headers=plain.headers | {"content-type": "text/html; charset=utf-8"})

    async def _load(self, context: "BrowserContext", plain: Response, patience: float) -> str:
        from playwright.async_api import Error
        from playwright.async_api import TimeoutError as StillLoading

        asked = 0

        async def reply_to(request: "Request") -> Response | None:
            nonlocal asked
            if asked and not _is_wanted(request, plain):
                return None
            asked += 1
            if asked == 1:
                return plain
            return await self._subrequest(request) if asked <= _MOST_SUBREQUESTS else None

        async def answer(route: "Route", request: "Request") -> None:
            reply = await reply_to(request)
            with suppress(Error):  # The page may have been closed meanwhile.
                if reply:
                    kind = reply.headers.get("content-type", "text/html")
                    await route.fulfill(body=reply.body, content_type=kind, headers=_cors(reply))
                else:
                    await route.abort("aborted")

        await context.route("**/*", answer)
        tab = await context.new_page()
        with suppress(StillLoading):
            await tab.goto(plain.url, wait_until="networkidle", timeout=patience * 1000)
        return await tab.content()

    async def _subrequest(self, request: "Request") -> Response | None:
        if request.url in self._scripts:
            return self._scripts[request.url]
        headers = {name: value for name, value in request.headers.items() if name in ("accept", "content-type")}
        try:
            reply = await self._fetcher.get(request.url, headers=headers, post=request.post_data_buffer, tries=2)
        except FetchError:
            return None
        if request.resource_type == "script":
            if sum(len(script.body) for script in self._scripts.values()) > _SCRIPT_CACHE_BYTES:
                self._scripts.clear()
            self._scripts[request.url] = reply
        return reply


def _is_wanted(request: "Request", plain: Response) -> bool:
    """Scripts and data, but no pictures, frames or other pages, and nothing posted to another site."""
    if request.resource_type not in ("script", "xhr", "fetch"):
        return False
    return request.method == "GET" or (request.method == "POST" and site_name(request.url) == site_name(plain.url))


def _cors(reply: Response) -> dict[str, str]:
    return {name: value for name, value in reply.headers.items() if name.startswith("access-control-")}


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or "it took too long"
