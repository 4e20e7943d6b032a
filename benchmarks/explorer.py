"""Time the explorer's pages, in CPU seconds of the process that makes them.

python benchmarks/explorer.py FOLDER COMMON_WORD RARER_WORD

`benchmarks/report.py` fills a folder with 350,000 articles, whose words include `babe` and `baca`. Each page is
timed once, on its first request.
"""

import argparse
import re
import time
from urllib.parse import urlencode

from starlette.testclient import TestClient

from corpusmill.config.home import Home
from corpusmill.explorer.app import Explorer
from corpusmill.explorer.snapshot import Snapshot
from corpusmill.progress import silent

TARGET_SECONDS = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "common", "rarer"):
        parser.add_argument(name)
    options = parser.parse_args()
    home, start = Home.find(options.folder), time.process_time()
    explorer = Explorer(home)
    explorer.prepare(silent)
    print(f"{time.process_time() - start:.2f} starting")

    with TestClient(explorer) as client:
        first = client.get("/").text
        pages = ["", "outlets", "models", "audit", *re.findall(r'href="(outlet\?name=[^"]+)', first)[:1]]
        articles = re.findall(r'href="(article\?id=\w+)', first)
        pages += [articles[0], articles[3], articles[-1], "articles", "articles?rows=rejects", "articles?page=500"]
        queries = (options.rarer, options.common, f'"{options.common} {options.rarer}"', f"{options.rarer}*")
        tabs = ("articles", "concordance", "frequency", "collocates")
        pages += [f"{tab}?{urlencode({'q': query})}" for tab in tabs for query in queries]
        for page in pages:
            start = time.process_time()
            text = client.get(f"/{page}").raise_for_status().text
            seconds, count = time.process_time() - start, re.findall(r'id="count">([^<]+)', text)
            print(f"{seconds:.3f} /{page}", *count, "MISSED" * (seconds > TARGET_SECONDS))

    start = time.process_time()
    snapshot = Snapshot(home)
    print(f"{time.process_time() - start:.2f} more for the first page after the tables change")
    _ = snapshot.overview
    print(f"{time.process_time() - start:.2f} if that page is the overview")


if __name__ == "__main__":
    main()
