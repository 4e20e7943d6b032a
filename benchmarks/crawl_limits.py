"""Each limit of a crawl, met by a loopback site that goes past it, with the command's memory capped at 1 GB (Linux).

python benchmarks/crawl_limits.py [CASE ...]
"""

import gzip
import io
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.sites import Reply, Site, redirect, story

MB = 2**20
CAP = 1024 * MB
FULL = 49 * MB  # Just under what a feed or sitemap may have.
STORY = story(0)
# The command, and then its peak memory and CPU time.
MEASURED = """
import atexit, os, re, sys
from corpusmill.cli.main import main

def report():
    peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
    print(f"{sum(os.times()[:2]):.1f} CPU-s, {peak >> 10} MB", file=sys.stderr)

atexit.register(report)
main()
"""


def zeros() -> bytes:
    """2 GB of them, as gzip."""
    return gzip.compress(bytes(64 * MB)) * 32


def png(side: int) -> Reply:
    file = io.BytesIO()
    Image.new("1" if side > 10_000 else "RGBA", (side, side)).save(file, "PNG", compress_level=1)
    return Reply(file.getvalue(), type="image/png")


def source(start: str, piece: str, end: str = "") -> Callable[[], dict]:
    return lambda: {"/sitemap.xml": start + piece * (FULL // len(piece)) + end}


def numbered(text: str, count: int) -> str:
    return "".join(text.format(number) for number in range(count))


def endless(page: str) -> Callable[[], dict]:
    """Each page leads to one more."""
    return lambda: {"/sitemap.xml": lambda hit: page.format(f"/sitemap.xml?{int(hit.path.partition('?')[2] or 0) + 1}")}


CASES: dict[str, Callable[[], dict]] = {
    "page": lambda: {STORY.path: "<p>" + "a " * 9 * MB},
    "page-expands": lambda: {STORY.path: Reply(zeros(), headers={"Content-Encoding": "gzip"})},
    "redirects": lambda: {STORY.path: lambda hit: redirect(f"{STORY.path}?{hit.time}")},
    "photo-too-large": lambda: {"/photos/0.jpg": png(30_000)},
    "photo-at-limit": lambda: {"/photos/0.jpg": png(7000)},
    "sitemap": lambda: {"/sitemap.xml": "<urlset>" + " " * 51 * MB},
    "sitemap-expands": lambda: {"/sitemap.xml": Reply(zeros())},
    "entries": source("<urlset>", "<url><loc>/a</loc></url>"),
    "entries-at-limit": lambda: {"/sitemap.xml": "<urlset>" + numbered("<url><loc>/story-{}</loc></url>", 500_000)},
    "tags": source("<urlset><url>", "<a/>", "</url>"),
    "nesting": lambda: {"/sitemap.xml": "<urlset><url>" + "<a>" * 99_000 + "</url>"},
    "ampersands": source("<rss><channel><item><title>", "&", "</item>"),
    "attributes": lambda: {"/sitemap.xml": "<urlset><url " + numbered('a{}="" ', 99_000) + "></url>"},
    "entities": lambda: {
        "/sitemap.xml": '<!DOCTYPE urlset [<!ENTITY a "aaaaaaaaaa">]><urlset>' + "<url>" + "&a;" * 99_000 + "</url>"
    },
    "text-sitemap": source("http://", "ab "),
    "json-values": source("[", "[],", "[]]"),
    "json-nesting": lambda: {"/sitemap.xml": "[" * MB},
    "index-depth": endless("<sitemapindex><sitemap><loc>{}</loc></sitemap></sitemapindex>"),
    "feed-pages": endless('<feed><link rel="next" href="{}"/></feed>'),
    "links": lambda: {"/": "<ul><li>" * 400 + numbered('<a href="/tag/{}/">A tag</a>', 150_000)},
    "robots": lambda: {"/robots.txt": numbered("User-agent: r{}\n", 14_000) + numbered("Disallow: /{}\n", 99_000)},
    "tdmrep": lambda: {"/.well-known/tdmrep.json": "[" + numbered('{{"location": "/{}"}},', 20_000) + "{}]"},
}


def meet(name: str) -> None:
    with Site() as site, tempfile.TemporaryDirectory() as home:
        site.publish(1)
        site.pages |= CASES[name]()
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, "outlets", "check", site.url, "--delay", "0", "--home", home],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
            capture_output=True,
            text=True,
        )
    *errors, cost = done.stderr.splitlines() or ["killed"]
    results = [line for line in done.stdout.splitlines() if "/sitemap.xml " in line or "photo" in line]
    print(f"{name}: {cost}, {len(site.log)} requests", *(" ".join(one.split()) for one in errors or results), sep=" | ")


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        meet(case)
