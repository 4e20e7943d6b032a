"""The `images` configuration: each row that has a readable photo, with that photo."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from corpusmill.config.home import Home
from corpusmill.records import Split
from corpusmill.warehouse.release.columns import PHOTO
from corpusmill.warehouse.release.shards import ShardWriter

_BYTES_AT_ONCE = 8 << 20


class PhotoWriter:
    def __init__(self, home: Home, schema: pa.Schema, writers: Mapping[Split, ShardWriter]) -> None:
        self.damaged: set[Path] = set()
        self._home, self._schema, self._writers = home, schema, writers

    def add(self, rows: pa.RecordBatch, released: pa.RecordBatch) -> pa.RecordBatch:
        """The rows come back with `image_path` unset where the photo is missing or damaged."""
        paths = rows["image_path"].to_pylist()
        for photos in self._read(paths):
            images = pa.array(photos.values(), PHOTO)
            batch = pa.record_batch([*released.take(list(photos)).columns, images], self._schema)
            for split, writer in self._writers.items():
                writer.add(batch.filter(pc.equal(batch["split"], split)))
        return rows.set_column(rows.schema.get_field_index("image_path"), "image_path", pa.array(paths, pa.string()))

    def _read(self, paths: list[str | None]) -> Iterator[dict[int, dict[str, object]]]:
        """Photos by row, a few at a time, since a whole batch of them may not fit in memory."""
        photos: dict[int, dict[str, object]] = {}
        size = 0
        for row, path in enumerate(paths):
            if not path:
                continue
            if data := _read_photo(file := self._home.root / path):
                photos[row] = {"bytes": data, "path": file.name}
                size += len(data)
            else:
                self.damaged.add(file)
                paths[row] = None
            if size >= _BYTES_AT_ONCE:
                yield photos
                photos, size = {}, 0
        if photos:
            yield photos


def _read_photo(path: Path) -> bytes | None:
    """A photo was decoded when it was stored under its hash, so it is readable while it still has that hash."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    return data if hashlib.sha256(data).hexdigest() == path.stem else None
