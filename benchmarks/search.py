"""Time `search` on the synthetic warehouse of report.py, against a DuckDB scan that selects the same rows.

python benchmarks/search.py SCRATCH_FOLDER [--articles 350000]

The folder is filled and indexed if it is new, and is yours to delete.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import corpusmill
from report import fill

from corpusmill import Corpus
from corpusmill.config.home import Home
from corpusmill.warehouse.search import Query

# The commonest word, a common and a rare one; phrases of such words; a prefix; and an exclusion.
QUERIES = ("babe", "baca", "godeta", '"babe bebe"', '"baca babe"', '"dobe mubi"', "bac*", "baca -ceca")
SCANNED = ("baca", '"dobe mubi"')


def timed(work: Callable[[], object], times: int) -> tuple[float, float]:
    """The medians of the wall and the CPU time, in milliseconds."""
    runs = []
    for _ in range(times):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(1000 * statistics.median(column) for column in zip(*runs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--articles", type=int, default=350_000)
    options = parser.parse_args()
    home = Home.find(options.folder)
    if not home.exists:
        fill(home, options.articles, outlets=26, hours=24 * 365)
    print(f"first command: {corpusmill(home.root, 'search', 'baca')}")
    print(f"a later command: {corpusmill(home.root, 'search', 'baca')} (target: 1 s)")
    corpus = Corpus(home, progress=lambda *_: None)
    for query in QUERIES:
        total, (wall, cpu) = corpus.search(query).total, timed(partial(corpus.search, query), 5)
        print(f"{query}: {total:,} articles, {wall:.0f} ms, {cpu:.0f} CPU-ms (target: 100 ms)")
        if query in SCANNED:
            scan, counts = corpus.sql(f"SELECT count(*) FROM articles WHERE {Query(query).sql()}"), []
            scan_wall, scan_cpu = timed(lambda: counts.extend(scan.fetchall()), 1)  # noqa: B023
            assert counts == [(total,)]
            print(f"  a scan: {scan_wall:,.0f} ms, {scan_wall / wall:,.0f}x; in CPU time {scan_cpu / cpu:,.0f}x")


if __name__ == "__main__":
    main()
