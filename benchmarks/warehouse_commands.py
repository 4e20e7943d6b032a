"""The warehouse's commands at a usual size and at ten times it.

python benchmarks/warehouse_commands.py DATA [ARTICLES]    5,000 by default; a WARC file gets a fifth as many pages
"""

import csv
import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from importing import GROUP_BY, synthetic_articles, write
from measure import Measured, corpusmill
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from year import START, response

from corpusmill.warehouse.storage.warc import encode_response


def write_csv(articles: list[dict], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([articles[0], *(article.values() for article in articles)])


def write_xlsx(articles: list[dict], path: Path) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [articles[0], *(article.values() for article in articles)]:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub("", cell) for cell in cells])
    book.save(path)


def write_warc(articles: list[dict], path: Path) -> None:
    path.write_bytes(b"".join(encode_response(response(one, START), one["url"]) for one in articles[::5]))


WRITERS = {
    "warc.gz": write_warc,
    "csv": write_csv,
    "json": lambda articles, path: path.write_text(json.dumps(articles)),
    "parquet": lambda articles, path: pq.write_table(pa.Table.from_pylist(articles), path),
    "xlsx": write_xlsx,
    "jsonl": lambda articles, path: write(iter(articles), len(articles), path),
}


def commands(articles: list[dict], folder: Path) -> Iterator[tuple[str, Measured]]:
    for suffix, write_file in WRITERS.items():
        home, file = folder / suffix, folder / f"articles.{suffix}"
        write_file(articles, file)
        yield f"import {suffix}", corpusmill(home, "import", file, "--language", "fil")
    yield "import, all known", corpusmill(home, "import", file, "--language", "fil")
    yield "sql GROUP BY", corpusmill(home, "sql", GROUP_BY)
    yield "sql, every row as jsonl", corpusmill(home, "sql", "FROM articles", "--format", "jsonl")
    yield "sql, every row as csv", corpusmill(home, "sql", "FROM articles", "--format", "csv")
    yield "status", corpusmill(home, "status")
    yield "rebuild", corpusmill(home, "rebuild")
    yield "remove an early article", corpusmill(home, "remove", "--yes", articles[3]["url"])
    yield "remove an outlet", corpusmill(home, "remove", "--yes", "ziar4.example")


def main(data: str, count: str = "5000") -> None:
    articles = list(islice(synthetic_articles(Path(data), "fil"), 10 * int(count)))
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        pairs = zip(commands(articles[: int(count)], Path(small)), commands(articles, Path(large)), strict=True)
        for (name, usual), (_, tenfold) in pairs:
            print(f"{name}: {usual} | {tenfold} | {tenfold.cpu / usual.cpu:.1f}x (target: at most 10x)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
