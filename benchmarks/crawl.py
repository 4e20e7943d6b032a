"""Crawls of a loopback site with no delay.

python benchmarks/crawl.py peer DATA [COUNT]                beside a plain Scrapy spider that calls trafilatura
python benchmarks/crawl.py memory DATA [SMALL] [LARGE]      peak memory at 10,000 and at 100,000 pages of 150 kB
python benchmarks/crawl.py memory-bare DATA [SMALL] [LARGE] the same with pages of 1 kB, which is quicker
python benchmarks/crawl.py addresses DATA [SMALL] [LARGE]   50,000 and 500,000 addresses, all read before any article
python benchmarks/crawl.py recrawl DATA [SMALL] [LARGE]     nothing new, over 10,000 and 100,000 stored articles
python benchmarks/crawl.py restore DATA [SMALL] [LARGE]     a links-only release of 1,000 and 10,000 pages of 1 kB
python benchmarks/crawl.py cores DATA [COUNT]               `rebuild` and WARC import of pages of 150 kB
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from crawl_site import site, story_path
from importing import synthetic_articles
from measure import Measured, corpusmill, measure

from corpusmill.parallel import core_count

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


@contextmanager
def new_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "corpusmill.toml").write_text("[crawl]\nphotos = false  # The plain spider fetches none.\n")
        yield Path(folder)


def crawl(home: Path, origin: str, count: int) -> Measured:
    measured = corpusmill(home, "crawl", f"{origin}/sitemap.xml", "--language", "ro", "--delay", 0, "--limit", count)
    print(f"{measured.output}\ncorpusmill: {measured}")
    return measured


def peer(data: Path, count: int = 3000) -> None:
    with site(data, count) as origin, new_home() as home:
        ours, items = crawl(home, origin, count), home / "items.jsonl"
        theirs = measure(sys.executable, "-W", "ignore", "-c", PLAIN_SPIDER, origin, items)
        print(f"plain spider: {theirs}, {items.read_bytes().count(10):,} items")
    print(f"{count / ours.wall:.0f} pages/s against {count / theirs.wall:.0f}")
    print(f"{theirs.wall / ours.wall:.1f}x by the clock, {theirs.cpu / ours.cpu:.1f}x by CPU time; target 3x to 5x")


def memory(data: Path, small: int = 10_000, large: int = 100_000, bare: bool = False) -> None:
    runs = []
    for count in (small, large):
        with site(data, count, bare) as origin, new_home() as home:
            runs.append(crawl(home, origin, count))
    compare(runs, large / small)


def addresses(data: Path, small: int = 50_000, large: int = 500_000) -> None:
    """Ten sitemaps without dates, so any of them may hold the newest article."""
    runs = []
    for count in (small, large):
        with site(data, count, bare=True, a_sitemap=count // 10, dated=False) as origin, new_home() as home:
            runs.append(crawl(home, origin, 10))
    compare(runs, large / small)


def recrawl(data: Path, small: int = 10_000, large: int = 100_000) -> None:
    """The articles are imported, so the first crawl reads every sitemap. The second knows that they are done."""
    for count in (small, large):
        with site(data, count, bare=True) as origin, new_home() as home:
            with (rows := home / "rows.jsonl").open("w") as file:
                originals = (one for number, one in enumerate(synthetic_articles(data)) if number % 20 != 19)
                for number, article in enumerate(islice(originals, count)):
                    print(json.dumps({"url": origin + story_path(number), "body": article["body"][:400]}), file=file)
            corpusmill(home, "import", rows, "--language", "ro")
            for _ in range(2):
                crawl(home, origin, count)


def restore(data: Path, small: int = 1000, large: int = 10_000) -> None:
    for count in (small, large):
        with site(data, count, bare=True) as origin, new_home() as home, new_home() as other:
            crawl(home, origin, count)
            corpusmill(home, "release", "links", "--language", "ro", "--links-only", "--out", links := home / "links")
            restored = corpusmill(other, "releases", "restore", links, "--delay", 0, "--allow-host", origin)
            print(f"{restored.output}\nrestore: {restored}")


def cores(data: Path, count: int = 3000) -> None:
    with site(data, count) as origin, new_home() as home, new_home() as other:
        crawl(home, origin, count)
        with (warc := home / "pages.warc.gz").open("wb") as file:
            file.writelines(batch.read_bytes() for batch in sorted(home.glob("archive/news/**/*.warc.gz")))
        jobs = {"rebuild": corpusmill(home, "rebuild"), "import": corpusmill(other, "import", warc, "--language", "ro")}
    for name, measured in jobs.items():
        busy = f"{measured.cpu / measured.wall:.1f} cores busy; target {core_count()}"
        print(f"{measured.output}\n{name}: {measured}, {count / measured.wall:.0f} pages/s, {busy}")


def compare(runs: list[Measured], times: float) -> None:
    small, large = runs
    print(f"For {times:.0f}x the size, {large.cpu / small.cpu:.1f}x the CPU time", end=" and ")
    print(f"{large.peak_mb / small.peak_mb:.2f}x the memory; targets: {times:.0f}x at most, and flat")


if __name__ == "__main__":
    modes = {"memory-bare": partial(memory, bare=True)}
    modes |= {mode.__name__: mode for mode in (peer, memory, addresses, recrawl, restore, cores)}
    if len(sys.argv) < 3 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    modes[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
