"""The corpus report as a page in Airflow's navigation."""

from functools import cache
from typing import TYPE_CHECKING, Any

from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from fastapi import FastAPI


@cache
def _report_app() -> "FastAPI":
    from airflow.api_fastapi.core_api.security import requires_authenticated
    from fastapi import Depends, FastAPI
    from fastapi.responses import HTMLResponse, PlainTextResponse, Response

    from corpusmill.config.home import Home
    from corpusmill.config.settings import Settings
    from corpusmill.errors import CorpusmillError

    # Airflow asks for no login on a plugin's pages unless the plugin does.
    app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)

    @app.get("/report")
    def report() -> Response:
        from corpusmill.warehouse.report import CONTENT_SECURITY_POLICY, render_report

        try:
            home = Home.find()
            page = render_report(home, Settings.load(home))
        except CorpusmillError as error:
            return PlainTextResponse(str(error), 500)
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "Cache-Control": "no-store"}
        return HTMLResponse(page, headers=headers)

    return app


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    """Every task loads the plugins, so the app is built only on its first request."""
    await _report_app()(scope, receive, send)


_APPS: Any = [{"name": "corpusmill", "app": _serve, "url_prefix": "/corpusmill"}]
_VIEWS: Any = [{"name": "Corpus", "href": "/corpusmill/report", "destination": "nav", "url_route": "corpus"}]


class CorpusmillPlugin(AirflowPlugin):
    name = "corpusmill"
    fastapi_apps = _APPS
    external_views = _VIEWS
