"""The routes. Whoever serves this app decides who may use it: see `server.py`, and Airflow's plugin."""

import shlex
from contextlib import suppress
from importlib import import_module
from importlib.resources import files
from typing import Any

import duckdb
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.explorer import pages, words
from corpusmill.explorer.browse import FORMATS, TABS, Results
from corpusmill.explorer.indexing import Indexes, StillIndexing
from corpusmill.explorer.snapshot import Snapshot, Snapshots
from corpusmill.explorer.view import View, address
from corpusmill.progress import Progress
from corpusmill.warehouse import report
from corpusmill.warehouse.report.pages import STYLE, environment
from corpusmill.warehouse.search import open_index

_STATIC = files(__package__) / "static"
_ASSETS = {
    "/style.css": ("text/css", STYLE + (_STATIC / "style.css").read_text("utf-8")),
    "/keys.js": ("text/javascript", (_STATIC / "keys.js").read_text("utf-8")),
}
_FRAMING = "frame-ancestors 'self'"  # Airflow shows the app in a frame.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src data:; style-src 'self'; script-src 'self'; form-action 'self'; "
        f"base-uri 'none'; {_FRAMING}"
    ),
    "Cache-Control": "no-store",  # A text may be removed.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_LARGEST_FORM = 16_384


class Explorer:
    """An ASGI app."""

    def __init__(self, home: Home) -> None:
        self.home, self._snapshots = home, Snapshots(home)
        self._indexes = Indexes(home)
        self._templates = environment(__package__, address=address)
        self._templates.globals |= {
            "name": home.root.name,
            "home_option": f"--home {shlex.quote(str(home.root))}",
            "tabs": TABS,
            "highlighted": words.highlighted,
            "excerpt": words.excerpt,
            "year_range": pages.year_range,
        }
        routes = [
            *(Route("/" if name == "home" else f"/{name}", self._page) for name in pages.PAGES),
            *(Route(f"/{tab}", self._browse) for tab in TABS),
            *(Route(path, self._asset) for path in _ASSETS),
            Route("/audit", self._mark, methods=["POST"]),
            Route("/report", self._report),
        ]
        handlers: Any = dict.fromkeys((HTTPException, CorpusmillError, duckdb.Error, OSError), self._problem)
        handlers[StillIndexing] = self._indexing
        self._app = Starlette(routes=routes, middleware=[Middleware(_SameOrigin)], exception_handlers=handlers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def prepare(self, progress: Progress) -> None:
        """Do now what would make the first pages slow."""
        open_index(self.home, progress=progress)
        snapshot = self._snapshots.current()
        _ = snapshot.overview
        import_module("corpusmill.transforms.extract")
        with suppress(CorpusmillError):  # An article's page says what is wrong with the user's steps.
            _ = snapshot.rules
        for name in self._templates.list_templates():
            self._templates.get_template(name)

    def _page(self, request: Request) -> Response:
        snapshot, name = self._snapshots.current(), _name(request) or "home"
        return self._render(name, snapshot, pages.PAGES[name](snapshot, request.query_params))

    def _browse(self, request: Request) -> Response:
        view, tab = View.read(request.query_params), _name(request)
        index = self._indexes.open(view.query.folding)
        snapshot = self._snapshots.current()  # After the index, so that it knows every text that is withheld there.
        results = Results(snapshot, view, tab, index)
        if not (file_format := request.query_params.get("format")):
            return self._render("browse", snapshot, {"results": results, "view": view, "tab": tab})
        if file_format not in FORMATS:
            raise CorpusmillError(f"`format` must be {' or '.join(FORMATS)}.")
        headers = {"Content-Disposition": f'attachment; filename="{tab}.{file_format}"'}
        return StreamingResponse(results.download(file_format), headers=headers, media_type=FORMATS[file_format])

    async def _mark(self, request: Request) -> Response:
        body = b""
        async for part in request.stream():
            if len(body := body + part) > _LARGEST_FORM:
                raise HTTPException(413, "This form is too large to be a mark.")
        following = await run_in_threadpool(lambda: pages.save_mark(self._snapshots.current(), QueryParams(body)))
        return RedirectResponse(following, 303)

    def _report(self, request: Request) -> Response:
        headers = {"Content-Security-Policy": f"{report.CONTENT_SECURITY_POLICY}; {_FRAMING}"}
        if "download" in request.query_params:
            headers["Content-Disposition"] = 'attachment; filename="report.html"'
        return HTMLResponse(report.render_report(self.home, self._snapshots.current().settings), headers=headers)

    def _asset(self, request: Request) -> Response:
        media_type, text = _ASSETS[f"/{_name(request)}"]
        return Response(text, media_type=media_type)

    def _indexing(self, request: Request, state: StillIndexing) -> Response:
        page = self._templates.get_template("indexing.html").render(page="browse", done=state.done, total=state.total)
        return HTMLResponse(page, 503, {"Refresh": "2", "Retry-After": "2"})

    def _problem(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, CorpusmillError):
            status, message = 400, str(error)
        else:
            cause = str(error).partition("\n")[0]
            status, message = 500, f"The data cannot be read ({cause}). `corpusmill rebuild` makes the tables again."
        page = self._templates.get_template("problem.html").render(page="problem", message=message)
        return HTMLResponse(page.encode(errors="replace"), status)

    def _render(self, page: str, snapshot: Snapshot, variables: dict[str, Any]) -> Response:
        template = self._templates.get_template(f"{page}.html")
        text = template.render(variables, page=page, language_name=snapshot.language_name, withheld=snapshot.withheld)
        return HTMLResponse(text.encode(errors="replace"))


def _name(request: Request) -> str:
    return request.scope["path"].rpartition("/")[2]


class _SameOrigin:
    """Refuses what another site's page asks for, and sets the headers that every answer has."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        is_refused = scope["type"] == "http" and _is_foreign(scope["method"], Headers(scope=scope))
        app = PlainTextResponse("Requests from other sites are refused.", 403) if is_refused else self._app
        await app(scope, receive, with_headers)


def _is_foreign(method: str, headers: Headers) -> bool:
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site == "same-origin":  # The browser knows best: behind a proxy, the host's name may have been changed.
        return False
    if origin is not None:
        return origin.partition("://")[2] != headers.get("host") or site not in (None, "none")
    # Another page may link here, since it cannot read what the link opens.
    return site not in (None, "none") and not (method == "GET" and headers.get("sec-fetch-dest") == "document")
