"""The explorer as a page in Airflow's navigation."""

from functools import cache
from typing import TYPE_CHECKING, Any

from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from fastapi import FastAPI


@cache
def _explorer_app() -> "FastAPI":
    from airflow.api_fastapi.core_api.security import requires_authenticated
    from fastapi import Depends, FastAPI
    from starlette.responses import PlainTextResponse, Response

    from corpusmill.config.home import Home
    from corpusmill.errors import CorpusmillError
    from corpusmill.explorer.app import Explorer

    explorer = cache(Explorer)

    class Page(Response):
        """Hands the request on, with its body unread."""

        async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
            try:
                app: Any = explorer(Home.find())
            except CorpusmillError as error:
                app = PlainTextResponse(str(error), 500)
            await app(scope, receive, send)

    # Airflow asks for no login on a plugin's pages unless the plugin does, and a mounted app would escape this check.
    app = FastAPI(dependencies=[Depends(requires_authenticated())], openapi_url=None)
    app.add_api_route("/{page:path}", lambda: Page(), methods=["GET", "POST"])
    return app


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    """Every task loads the plugins, so the app is built only on its first request."""
    await _explorer_app()(scope, receive, send)


_APPS: Any = [{"name": "corpusmill", "app": _serve, "url_prefix": "/corpusmill"}]
_VIEWS: Any = [{"name": "Corpus", "href": "/corpusmill/", "destination": "nav", "url_route": "corpus"}]


class CorpusmillPlugin(AirflowPlugin):
    name = "corpusmill"
    fastapi_apps = _APPS
    external_views = _VIEWS
