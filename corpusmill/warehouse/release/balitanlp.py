"""The release once more, laid out as BalitaNLP is: a JSON list for each split, and a folder of photos."""

from contextlib import ExitStack
from datetime import date
from pathlib import Path

import msgspec
import pyarrow as pa

from corpusmill.config.shards import file_hash
from corpusmill.records import SPLITS
from corpusmill.warehouse.release.folders import link_or_copy

FOLDER = "balitanlp"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Export:
    def __init__(self, root: Path, home: Path, columns: list[str], stack: ExitStack) -> None:
        self._folder, self._home, self._columns = root / FOLDER, home, [*columns, "image_path"]
        (self._folder / "images").mkdir(parents=True)
        self._files = {split: stack.enter_context((self._folder / f"{split}.json").open("wb")) for split in SPLITS}

    def add(self, rows: pa.RecordBatch) -> None:
        for row in rows.select(self._columns).to_pylist():
            photo = self._home / row["image_path"] if row["image_path"] else None
            if photo and not (copy := self._folder / "images" / photo.name).exists():
                link_or_copy(photo, copy)
            entry = {
                "body": row["body"].split("\n"),
                "title": row.get("title"),
                "website": row["outlet"],
                "category": row.get("category_raw"),
                "date": _printed(row.get("published_on")),
                "author": row.get("author"),
                "url": row.get("url"),
                "img_url": row.get("image_url"),
                "img_path": photo.name if photo else None,
            }
            file = self._files[row["split"]]
            file.write((b",\n" if file.tell() else b"[\n") + msgspec.json.encode(entry))

    def finish(self) -> dict[str, str]:
        for file in self._files.values():
            file.write(b"\n]\n")
            file.close()
        return {f"{FOLDER}/{split}.json": file_hash(self._folder / f"{split}.json") for split in SPLITS}


def _printed(day: date | None) -> str | None:
    return f"{_MONTHS[day.month - 1]} {day.day}, {day.year}" if day else None
