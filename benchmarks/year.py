"""A year of hourly crawls, beside the same rows loaded at once.

python benchmarks/year.py DATA SCRATCH_FOLDER [--hours 8760] [--pages 4]

Each hour is one commit of pages and one of 26 runs. The folder is yours to delete; given more hours, it goes on.
"""

import argparse
import shutil
import time
from datetime import UTC, datetime, timedelta
from html import escape
from itertools import islice
from pathlib import Path

import pyarrow as pa
from importing import GROUP_BY, synthetic_articles, write
from measure import corpusmill

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.records import Lead, Response
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.history import Run, record_runs
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments, read_segment
from corpusmill.warehouse.storage.store import Store

OUTLETS = [f"ziar{number}" for number in range(26)]
START = datetime(2025, 1, 1, tzinfo=UTC)
COMMANDS = {
    "GROUP BY": ("sql", GROUP_BY),
    "search the texts": ("sql", "SELECT count(*) FROM articles WHERE body LIKE '%inflați%'"),
    "runs by outlet": ("sql", "SELECT outlet, sum(kept) FROM runs GROUP BY ALL"),
    "status": ("status",),
}


def response(article: dict, moment: datetime) -> Response:
    text = "".join(f"<p>{escape(line)}</p>" for line in article["body"].split("\n"))
    html = f'<html><meta charset="utf-8"><article><h1>{escape(article["title"])}</h1>{text}</article></html>'
    return Response(article["url"], html.encode(), {"content-type": "text/html"}, moment)


def crawl_hourly(home: Home, data: Path, hours: int, pages: int) -> None:
    with connect(home) as sql:
        [(done,)] = sql.execute("SELECT count(DISTINCT run) FROM runs").fetchall()
    articles, start = islice(synthetic_articles(data), done * pages, None), time.process_time()
    with CrawlIntake(home, Settings()) as intake:
        for hour in range(done, hours):
            run, moment = f"run-{hour:05}", START + timedelta(hours=hour)
            outlets = [OUTLETS[(hour * pages + page) % len(OUTLETS)] for page in range(pages)]
            for outlet, article in zip(outlets, articles, strict=False):
                intake.finish(intake.read(response(article, moment), Lead(outlet, "ro", run=run)))
            intake.flush()
            counts = {outlet: outlets.count(outlet) for outlet in OUTLETS}
            record_runs(home, [Run(run, name, "ro", moment, moment, "ok", 20, n, n) for name, n in counts.items()])
            if hour % 730 == 729:
                print(f"month {hour // 730 + 1}: {(time.process_time() - start) / 730 * 1000:.0f} CPU-ms an hour")
                start = time.process_time()


def load_at_once(hourly: Home, bulk: Home) -> None:
    """The same rows, in the few large appends that an import makes."""
    shutil.rmtree(bulk.root, ignore_errors=True)
    shutil.copytree(hourly.root, bulk.root, ignore=shutil.ignore_patterns("tables", "state"))
    for table, schema, batch_rows in (("news", table_schema("news"), 2000), ("runs", schemas.RUNS, 1_000_000)):
        rows = pa.concat_tables(map(read_segment, Segments(hourly.tables / table).paths()))
        segments = Segments(bulk.tables / table)
        segments.create(schema)
        for start in range(0, len(rows), batch_rows):
            segments.append(rows.slice(start, batch_rows))
        files = (len(Segments(home.tables / table).paths()) for home in (hourly, bulk))
        print("{}: {:,} rows, in {} files hourly and {} in bulk".format(table, len(rows), *files))
    recover_inboxes(Store(bulk, Settings(), "news"))  # This makes the index.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=int, default=8760)
    parser.add_argument("--pages", type=int, default=4, help="An hour, over all the outlets.")
    options = parser.parse_args()
    hourly, bulk = (Home.find(options.folder / name) for name in ("hourly", "bulk"))
    crawl_hourly(hourly, options.data, options.hours, options.pages)
    load_at_once(hourly, bulk)

    for name, command in COMMANDS.items():
        for home in (hourly, bulk):
            first, *later = (corpusmill(home.root, *command) for _ in range(3))
            print(f"{name}, {home.root.name}: {min(later, key=lambda run: run.cpu)}; the first time {first}")
    more = islice(synthetic_articles(options.data), options.hours * options.pages + 1000, None)
    file = write(more, options.pages, options.folder / "more.jsonl")
    for home in (hourly, bulk):
        print(f"the next commit, {home.root.name}: {corpusmill(home.root, 'import', file, '--language', 'ro')}")
    print("Target: each as quick after hourly commits as after the bulk load.")


if __name__ == "__main__":
    main()
