"""Small releases of made-up articles, in which the category and the photo's colour decide the words."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from corpusmill.records import CATEGORIES

COMMON = ["ang", "ng", "sa", "mga", "și", "țară", "după", "na"]
TOPICS = [
    ["senado", "batas", "pangulo", "badyet"],
    ["bola", "laro", "koponan", "panalo"],
    ["artista", "pelikula", "awit", "sayaw"],
    ["pulis", "suspek", "huli", "nakaw"],
    ["ulan", "luto", "halaman", "biyahe"],
]
COLOURS = {
    "pula": (230, 20, 20),
    "berde": (20, 230, 20),
    "bughaw": (20, 20, 230),
    "dilaw": (230, 230, 20),
    "lila": (230, 20, 230),
    "itim": (20, 20, 20),
    "puti": (230, 230, 230),
    "asul": (20, 230, 230),
}
SCHEMA = pa.schema([("id", pa.string()), ("title", pa.string()), ("body", pa.string()), ("category", pa.int64())])
IMAGE = pa.field("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())]))


def photo(colour, chance=None):
    chance = chance or random.Random(0)
    file = io.BytesIO()
    Image.new("RGB", (24, 16), tuple(level + chance.randint(-20, 20) for level in COLOURS[colour])).save(file, "PNG")
    return file.getvalue()


def articles(split, count, words=(12, 40)):
    chance = random.Random(split)
    for number in range(count):
        category, colour = number % len(CATEGORIES), chance.choice(list(COLOURS))
        vocabulary = COMMON + TOPICS[category] * 2 + [colour] * 4
        yield {
            "id": f"{split}-{number}",
            "title": " ".join(chance.choices(TOPICS[category], k=3)),
            "body": " ".join(chance.choices(vocabulary, k=chance.randint(*words))) + ".",
            "category": category,
            "image": {"bytes": photo(colour, chance), "path": f"{number}.png"},
        }


def write_shard(folder, part, split, rows, schema=None):
    (folder / part).mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows, schema), folder / part / f"{split}-00000.parquet")


def write_release(folder, sizes=(120, 20, 30), photos=True, **options):
    """Every seventh article has no photo."""
    for split, size in zip(("train", "validation", "test"), sizes, strict=True):
        rows = list(articles(split, size, **options))
        write_shard(folder, "data", split, rows, SCHEMA)
        if photos:
            write_shard(folder, "images", split, [row for n, row in enumerate(rows) if n % 7], SCHEMA.append(IMAGE))
    return folder
