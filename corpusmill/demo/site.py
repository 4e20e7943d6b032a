"""One fictional newspaper, served from a loopback port."""

import json
import threading
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader

from corpusmill.demo.drawings import draw_photo
from corpusmill.demo.papers import Paper, Story

_HTML = "text/html"
_HEADLINES_A_PAGE = 4
_CEDILLAS = str.maketrans("șțȘȚ", "şţŞŢ")
_LAYOUTS = Environment(loader=PackageLoader("corpusmill.demo", "layouts"), autoescape=True, trim_blocks=True)
_LAYOUTS.filters["rfc822"] = format_datetime
_LAYOUTS.globals["bucharest"] = ZoneInfo("Europe/Bucharest")


class Site(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, paper: Paper) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.paper = paper
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, tuple[str, bytes]] = {}  # A path, and the type and body of its reply.
        self._stories: list[Story] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def publish(self, stories: list[Story]) -> None:
        """Add stories, which come oldest first."""
        route = self.paper.route
        for story in stories:
            page = self._render(f"{route}.html", story=story)
            if route == "listing":
                page = page.decode().translate(_CEDILLAS).encode("windows-1250")
            self.pages[story.path] = _HTML, page
            self.pages[story.photo] = "image/jpeg", draw_photo(story.scene, story.title)
            self._stories.insert(0, story)

        robots = "User-agent: *\nDisallow: /admin/\n"
        if route == "sitemap":
            robots += f"Sitemap: {self.url}/mga-balita.xml\n"
            self.pages["/mga-balita.xml"] = "text/xml", self._render("sitemap.xml", stories=self._stories)
        elif route == "feed":
            self.pages["/stiri.rss"] = "application/rss+xml", self._render("feed.xml", stories=self._stories)
        elif route == "wordpress":
            posts = json.dumps([self._post(story) for story in self._stories])
            self.pages["/wp-json/wp/v2/posts"] = "application/json", posts.encode()
        self.pages["/robots.txt"] = "text/plain", robots.encode()
        self._publish_listings()

    def _publish_listings(self) -> None:
        starts = range(0, len(self._stories) if self.paper.route == "listing" else 1, _HEADLINES_A_PAGE)
        paths = ["/", *(f"/page/{number}" for number in range(2, len(starts) + 1))]
        for start, path, older in zip(starts, paths, [*paths[1:], None], strict=True):
            stories = self._stories[start : start + _HEADLINES_A_PAGE]
            self.pages[path] = _HTML, self._render("front.html", stories=stories, older=older)

    def _post(self, story: Story) -> dict[str, Any]:
        return {
            "link": self.url + story.path,
            "date_gmt": f"{story.published:%Y-%m-%dT%H:%M:%S}",
            "title": {"rendered": story.title},
            "_embedded": {"author": [{"name": "Patnugutan"}], "wp:term": [[{"name": story.section}]]},
        }

    def _render(self, layout: str, **values: object) -> bytes:
        return _LAYOUTS.get_template(layout).render(paper=self.paper, url=self.url, **values).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        page = self.server.pages.get(urlsplit(self.path).path)
        if not page:
            self.send_error(404)
            return
        content_type, body = page
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if content_type == "application/json":
            self.send_header("X-WP-TotalPages", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass
