"""Time a text release of a synthetic warehouse: `python benchmarks/release.py SCRATCH_FOLDER [--articles 350000]`.

The folder is filled if it is new, and is yours to delete. Articles have about 320 made-up words in eight paragraphs.
Half end in their outlet's footer, one in eight holds a date and a sum, and one in fifty a phone number and an e-mail.
With `--photos TAR`, each has a JPEG of the archive, padded with noise to 100 kB so that no two are the same.
"""

import argparse
import json
import tarfile
from collections.abc import Iterator
from itertools import cycle, islice, repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measure import corpusmill
from report import HOUR, START, chance, table, texts, vocabulary

from corpusmill.config.home import Home
from corpusmill.records import CATEGORIES, SPLITS
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.images import store_photo
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home

TARGET_SECONDS, TARGET_MB = 30, 1000
BATCH, PARAGRAPHS, OUTLETS = 5000, 8, 26
PHOTO_BYTES = 100_000


def stored_photos(home: Home, archive: Path) -> Iterator[str | None]:
    with tarfile.open(archive) as tar:
        photos = [tar.extractfile(member).read() for member in tar if member.name.endswith(".jpg")]
    return (store_photo(home.root, one + chance.bytes(max(PHOTO_BYTES - len(one), 16))) for one in cycle(photos))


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
        split=chance.choice(SPLITS, size, p=(0.8, 0.1, 0.1)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--articles", type=int, default=350_000)
    parser.add_argument("--photos", type=Path, metavar="TAR")
    options = parser.parse_args()
    home = Home.find(options.folder)
    if not home.exists:
        prepare_home(home)
        words, segments = vocabulary(), Segments(home.tables / "news")
        photos = stored_photos(home, options.photos) if options.photos else repeat(None)
        for start in range(0, options.articles, BATCH):
            segments.append(articles(words, range(start, min(start + BATCH, options.articles)), photos))
    # A tenth first: memory should not follow the size, and the second release should share the first one's shards.
    tenth = np.datetime64(START + options.articles // 10 * (HOUR // 40), "us").astype("datetime64[D]")
    name = f"run-{len(list(home.releases.glob('run-*')))}"
    for selection in (["--until", tenth], []):
        run = corpusmill(home.root, "release", name, "--language", "ro", *selection)
        manifest = json.loads(Path(run.output, "manifest.json").read_bytes())
        rows, size = sum(manifest["counts"].values()), sum(shard["bytes"] for shard in manifest["files"].values())
        print(f"{rows:,} articles in {len(manifest['files'])} shards of {size / 1e6:,.0f} MB in all: {run}")
    for command in ("releases list", f"releases verify {name}", f"publish {name} lab/news --dry-run", "releases prune"):
        print(f"{command}: {corpusmill(home.root, *command.split())}")
    print(f"Target for a release of 350,000 without photos: under {TARGET_SECONDS} s and {TARGET_MB:,} MB.")
    print(f"Shards shared with the smaller release: {manifest['changes']['unchanged_shards']}")


if __name__ == "__main__":
    main()
