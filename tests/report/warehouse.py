"""Filling the tables directly, for histories that would take too long to crawl."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from corpusmill.warehouse.health.outlets import outlet_health
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.history import Run, record_runs
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home

START = datetime(2024, 3, 1, tzinfo=UTC)


def row(**changes):
    usual = {
        "url": "https://ziar.example/stire",
        "outlet": "ziar",
        "language": "ro",
        "title": "Podul a fost reparat",
        "body": "Podul de peste râu a fost reparat.",
        "author": "Redacția",
        "published_at": START,
        "published_on": START.date(),
        "fetched_at": START,
        "split": "train",
        "category_raw": "actualitate",
        "category": "News",
        "image_path": "images/00/absent.jpg",
        "words": 300,
        "extractor": "selector",
        "selector_missed": False,
        "batch": 1,
    }
    return usual | changes


def store(home, rows):
    prepare_home(home)
    numbered = [{"id": f"{one['batch']}-{number}"} | one for number, one in enumerate(rows)]
    Segments(home.tables / "news").append(pa.Table.from_pylist(numbered, table_schema("news")))


class History:
    """Hourly runs, written down when they are first asked about."""

    def __init__(self, home):
        self.home = home
        self.now = START
        self.count = 0
        self._rows, self._runs = [], []

    def run(self, pages=0, outlet="ziar", hours=1, record=None, killed=False, **changes):
        """`pages` is a number of rows with `changes`, or a list of each row's changes."""
        self.count += 1
        self.now += timedelta(hours=hours)
        name = f"run-{self.count:05}"
        own = [changes] * pages if isinstance(pages, int) else pages
        own = [{"title": f"Știrea {self.count}.{number}"} | one for number, one in enumerate(own)]
        self._rows += [row(outlet=outlet, run=name, batch=self.count, fetched_at=self.now, **one) for one in own]
        facts = {"status": "ok", "found": 20, "fetched": len(own), "routes": ["feed"]} | (record or {})
        if not killed:
            self._runs.append(Run(name, outlet, "ro", self.now, self.now, **facts))
        return name

    def save(self):
        if self._rows:
            store(self.home, self._rows)
        if self._runs:
            record_runs(self.home, self._runs)
        self._rows, self._runs = [], []

    def health(self, outlet="ziar"):
        self.save()
        with connect(self.home) as sql:
            return next(health for health in outlet_health(self.home, sql) if health.outlet == outlet)

    def faults(self, outlet="ziar"):
        return {fault.name: fault.since_run for fault in self.health(outlet).faults}
