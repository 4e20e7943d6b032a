"""The release once more, laid out as BalitaNLP is: a JSON list for each split, and a folder of photos."""

import shutil
from datetime import date
from pathlib import Path

import msgspec
import pyarrow as pa

from corpusmill.records import SPLITS

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Export:
    def __init__(self, folder: Path, home: Path) -> None:
        self._photos, self._home = folder / "images", home
        self._photos.mkdir()
        self._files = {split: (folder / f"{split}.json").open("wb") for split in SPLITS}

    def add(self, rows: pa.RecordBatch) -> None:
        for row in rows.to_pylist():
            photo = self._home / row["image_path"] if row["image_path"] else None
            if photo:  # Not a link: people resize these in place.
                shutil.copyfile(photo, self._photos / photo.name)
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

    def close(self) -> None:
        for file in self._files.values():
            with file:
                file.write(b"\n]\n")


def _printed(day: date | None) -> str | None:
    return f"{_MONTHS[day.month - 1]} {day.day}, {day.year}" if day else None
