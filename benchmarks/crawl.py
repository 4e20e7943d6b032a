"""A crawl of a loopback site with no delay. Its pages are saved news pages of about 150 kB, each given a new text.

python benchmarks/crawl.py peer DATA [COUNT]             beside a plain Scrapy spider that calls trafilatura
python benchmarks/crawl.py memory DATA [SMALL] [LARGE]   peak memory at 10,000 and at 100,000 pages
"""

import multiprocessing
import random
import re
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

from aiohttp import web
from importing import real_articles
from measure import Measured, corpusmill, measure
from saved_pages import rewritten, saved_articles
from selectolax.lexbor import LexborHTMLParser

A_SITEMAP = 1000
GAP = "@@text@@"
PLAIN_SPIDER = """
import json, sys, trafilatura
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.spiders import SitemapSpider

class Plain(SitemapSpider):
    name, sitemap_urls = "plain", [sys.argv[1] + "/sitemap.xml"]

    def parse(self, response):
        found = trafilatura.extract(response.text, url=response.url, with_metadata=True, output_format="json")
        return json.loads(found) if found else None

process = AsyncCrawlerProcess({"FEEDS": {sys.argv[2]: {"format": "jsonlines"}}, "LOG_LEVEL": "ERROR",
                               "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False})
process.crawl(Plain)
process.start()
"""


def frames(data: Path, origin: str) -> list[list[str]]:
    """Saved pages, split where their paragraphs were, and without the addresses that would make them one article."""
    found = []
    for row, page in saved_articles(data):
        if row["language"] == "ro" and 115_000 < len(page) < 230_000:
            tree = LexborHTMLParser(rewritten(page, origin).decode("utf-8", "replace"))
            for node in tree.css("link[rel=canonical], meta[property='og:url'], script[type='application/ld+json']"):
                node.decompose()
            for paragraph in [node for node in tree.css("p") if len(node.text()) > 120]:
                paragraph.inner_html = GAP
            found.append(tree.html.split(GAP))
    return [frame for frame in found if len(frame) > 4]


def serve(listener: socket.socket, pages: list[list[str]], sentences: list[str], count: int) -> None:
    origin = "http://{}:{}".format(*listener.getsockname())

    def entries(tag: str, paths: dict[str, int]) -> str:
        days = {path: date(2000, 1, 1) + timedelta(number // 20) for path, number in paths.items()}
        return "".join(
            f"<{tag}><loc>{origin}{path}</loc><lastmod>{day}</lastmod></{tag}>" for path, day in days.items()
        )

    async def answer(request: web.Request) -> web.Response:
        kind, _, number = request.path.partition("-")
        if kind == "/story":
            chance = random.Random(number)
            head, *rest = chance.choice(pages)
            text = head + "".join(" ".join(chance.sample(sentences, 2)) + part for part in rest)
            return web.Response(text=text, content_type="text/html")
        if kind == "/sitemap.xml":
            parts = {f"/part-{first}": first + A_SITEMAP for first in range(0, count, A_SITEMAP)}
            return web.Response(
                text=f"<sitemapindex>{entries('sitemap', parts)}</sitemapindex>", content_type="text/xml"
            )
        if kind == "/part":
            stories = {f"/story-{n + 10**6}": n for n in range(int(number), min(int(number) + A_SITEMAP, count))}
            return web.Response(text=f"<urlset>{entries('url', stories)}</urlset>", content_type="text/xml")
        raise web.HTTPNotFound

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


@contextmanager
def site(data: Path, count: int) -> Iterator[str]:
    bodies = (article["body"] or "" for article in real_articles(data))
    sentences = sorted({one for body in bodies for one in re.split(r"(?<=[.!?])\s+", body) if 40 < len(one) < 300})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = "http://{}:{}".format(*listener.getsockname())
        pages = frames(data, origin)
        print(
            f"{count:,} pages in {len(pages)} layouts, {sum(len(''.join(p)) for p in pages) // len(pages):,} bytes each"
        )
        server = multiprocessing.get_context("fork").Process(target=serve, args=(listener, pages, sentences, count))
        server.start()
        try:
            yield origin
        finally:
            server.kill()


def crawl(origin: str, count: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "corpusmill.toml").write_text("[crawl]\nphotos = false  # The plain spider fetches none.\n")
        measured = corpusmill(
            home, "crawl", f"{origin}/sitemap.xml", "--language", "ro", "--delay", 0, "--limit", count
        )
        print(f"{measured.output}\ncorpusmill: {measured}, {count / measured.wall:.0f} pages/s")
    return measured


def peer(data: Path, count: int = 3000) -> None:
    with site(data, count) as origin, tempfile.TemporaryDirectory() as folder:
        ours, items = crawl(origin, count), Path(folder) / "items.jsonl"
        theirs = measure(sys.executable, "-W", "ignore", "-c", PLAIN_SPIDER, origin, items)
        print(f"plain spider: {theirs}, {count / theirs.wall:.0f} pages/s, {items.read_bytes().count(10):,} items")
    print(f"{theirs.wall / ours.wall:.1f}x by the clock, {theirs.cpu / ours.cpu:.1f}x by CPU time; target 3x to 5x")


def memory(data: Path, small: int = 10_000, large: int = 100_000) -> None:
    peaks = []
    for count in (small, large):
        with site(data, count) as origin:
            peaks.append(crawl(origin, count).peak_mb)
    print(f"Peak memory grew {peaks[1] / peaks[0]:.2f}x for {large / small:.0f}x the pages; target: flat")


if __name__ == "__main__":
    {"peer": peer, "memory": memory}[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
