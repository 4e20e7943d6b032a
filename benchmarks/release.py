"""The time and memory of `release`, and of the commands that read a release.

The articles have about 320 made-up words. Half end in their outlet's footer, one in eight has a date and a sum, and one
in fifty has a phone number and an e-mail address. They were crawled, so the outlets' health is checked.
`--set articles=N` is their number.
With `--set photos=1`, each has a photo, padded with noise to 100 kB so that no two are the same.
"""

from collections.abc import Iterator
from itertools import count, islice, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench, Figure
from benchmarks.support.measure import corpusmill
from benchmarks.support.warehouse import BATCH, HOUR, START, VOCABULARY, chance, table, texts, vocabulary
from corpusmill.config.home import Home
from corpusmill.records import CATEGORIES, SPLITS
from corpusmill.warehouse.release.manifest import read_manifest
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.images import store_photo
from corpusmill.warehouse.storage.removals import Removals, save_removals
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home
from corpusmill.warehouse.storage.site_rules import record_rules
from tests.sites import photo

USUAL_ARTICLES, PARAGRAPHS, OUTLETS = 350_000, 8, 26
PHOTO_BYTES = 100_000
READERS = (
    "releases verify news", "publish news lab/news --dry-run", "releases list", "releases withdraw --dry-run",
    "releases prune",
)  # fmt: skip
RESERVATION = b'[{"location": "/abonati/", "tdm-reservation": 1}]'


def run(bench: Bench) -> Iterator[Figure]:
    size, has_photos = bench.count("articles", USUAL_ARTICLES, 100), bench.count("photos", 0, 1)
    prepare_home(home := Home(bench.work / "home"))
    words, segments = vocabulary(bench.size(VOCABULARY, 5000)), Segments(home.tables / "news")
    photos = stored_photos(home) if has_photos else repeat(None)
    for start in range(0, size, BATCH):
        segments.append(articles(words, range(start, min(start + BATCH, size)), photos))

    made = corpusmill(home.root, "release", "news", "--language", "ro")
    rows = sum(read_manifest(Path(made.output)).counts.values())
    has_target = size == USUAL_ARTICLES and not has_photos
    yield Figure(f"A release of {rows:,} articles", made.wall, "s", at_most=30 if has_target else None)
    yield Figure("  CPU time", made.cpu, "CPU-s")
    yield Figure("  Memory", made.peak_mb, "MB", at_most=1000)
    if bench.toy:
        yield Figure(READERS[0], corpusmill(home.root, *READERS[0].split()).cpu, "CPU-s")
        return
    for command in READERS:
        yield Figure(command, corpusmill(home.root, *command.split()).cpu, "CPU-s")
    # The usual state of a live corpus: something was removed, and a site reserves a part of itself.
    save_removals(home, Removals(ids={"0" * 16}))
    record_rules(home, "https://outlet-0.example/.well-known/tdmrep.json", 200, RESERVATION)
    for command in READERS[1:4]:
        yield Figure(f"{command}, after an opt-out", corpusmill(home.root, *command.split()).cpu, "CPU-s")


def stored_photos(home: Home) -> Iterator[str | None]:
    for one in map(photo, count()):
        yield store_photo(home.root, one + chance.bytes(PHOTO_BYTES - len(one)))


def articles(words: pa.Array, numbers: range, photos: Iterator[str | None]) -> pa.Table:
    size = len(numbers)
    outlets = [f"outlet-{number % OUTLETS}" for number in numbers]
    endings = [
        (f"\nLa 02.03.2024 10:30 suma era de {n * 7919:,} de lei." if n % 8 == 0 else "")
        + (f"\nDetalii la 0722 {n % 1_000_000:06} sau la nume{n}@exemplu.ro." if n % 50 == 0 else "")
        + (f"\nToate materialele de aici aparțin redacției {outlet}." if n // OUTLETS % 2 else "")
        for n, outlet in zip(numbers, outlets, strict=True)
    ]
    paragraphs = [texts(words, chance.integers(10, 71, size)) for _ in range(PARAGRAPHS)]
    bodies = pc.binary_join_element_wise(pc.binary_join_element_wise(*paragraphs, "\n"), pa.array(endings), "")
    moments = pa.array(START + np.array(numbers) * (HOUR // 40)).cast(schemas.MOMENT)
    return table(
        table_schema("news"),
        size,
        id=[chance.bytes(8).hex() for _ in numbers],
        url=[f"https://{outlet}.example/stiri/{n}" for n, outlet in zip(numbers, outlets, strict=True)],
        addresses=[[f"{outlet}.example/stiri/{n}"] for n, outlet in zip(numbers, outlets, strict=True)],
        outlet=outlets,
        language=["ro"] * size,
        title=texts(words, np.full(size, 10)),
        body=bodies,
        image_path=list(islice(photos, size)),
        published_at=moments,
        published_on=moments.cast(pa.date32()),
        category=chance.choice(CATEGORIES, size),
        words=pc.list_value_length(pc.ascii_split_whitespace(bodies)),
        run=np.char.zfill((np.array(numbers) // 240).astype(str), 5),
        batch=np.array(numbers) // 240 + 1,
        fetched_at=moments,
        split=chance.choice(SPLITS, size, p=(0.8, 0.1, 0.1)),
    )
