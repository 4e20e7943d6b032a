"""Writing a release's rows: its shards of text and photos, its exports, and the list of rows that the ledger keeps."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest

from corpusmill.config.home import Home
from corpusmill.config.shards import combined_hash, file_hash
from corpusmill.progress import Progress, counter, silent
from corpusmill.records import SPLITS, Split
from corpusmill.registry import Layout, load
from corpusmill.warehouse.release.manifest import Manifest, Shard, Step
from corpusmill.warehouse.release.removed import RemovedRows, row_keys
from corpusmill.warehouse.release.rows import PHOTO, Columns, Masker, dtype, text_hashes
from corpusmill.warehouse.storage.removals import load_removals


@dataclass(frozen=True)
class Sizes:
    """In bytes before compression. Each shard aims at four times the one before, up to `shard`."""

    first_shard: int
    shard: int
    group: int
    group_rows: int


TEXT = Sizes(first_shard=256 << 10, shard=64 << 20, group=8 << 20, group_rows=2000)
IMAGES = Sizes(first_shard=4 << 20, shard=256 << 20, group=32 << 20, group_rows=100)
_LONGEST = 3  # Times its aim, should no row volunteer to end a shard.
_FREE_TEXT = {"id", "url", "title", "body", "body_sha256", "image_url", "image"}
_BYTES_AT_ONCE = 8 << 20
ROWS_FILE = ".rows.parquet"
_LISTED = ("id", "stored_id", "stored_outlet", "capture", "outlet", "language", "split", "published_on")
_DISK_THREADS = 3


class Export(Protocol):
    """A further layout of a release, which a kind declares. It is made with its own folder and the data folder."""

    def add(self, rows: pa.RecordBatch) -> None:
        """The released columns, with classes by name, and `image_path` if the kind has photos."""

    def close(self) -> None: ...


class ShardWriter:
    """Once a shard is large enough, it ends at a row chosen by that row's id.

    So new rows change only the last shard, and a row that is removed changes only its own.
    """

    def __init__(self, root: Path, folder: str, split: Split, schema: pa.Schema, sizes: Sizes, disk: Executor) -> None:
        self.shards: dict[str, Shard] = {}
        self._root, self._folder, self._split = root, folder, split
        self._schema, self._sizes, self._disk = schema, sizes, disk
        self._group: list[pa.RecordBatch] = []
        self._group_rows = self._group_bytes = self._shard_bytes = self._shard_rows = self._number = 0
        self._file: pq.ParquetWriter | None = None
        self._writing: Future[None] | None = None

    def add(self, rows: pa.RecordBatch) -> None:
        start, sizes = 0, self._sizes
        aim = self._aim()
        for end, (row_id, weight) in enumerate(zip(rows["id"].to_pylist(), _weights(rows), strict=True), 1):
            self._group_rows += 1
            self._group_bytes += weight
            self._shard_bytes += weight
            ends_shard = self._shard_bytes >= aim and (
                xxh3_64_intdigest(row_id.encode()) / 2**64 < 2 * weight / aim or self._shard_bytes >= _LONGEST * aim
            )
            if ends_shard or self._group_rows >= sizes.group_rows or self._group_bytes >= sizes.group:
                self._group.append(rows[start:end])
                self._flush(ends_shard)
                start, aim = end, self._aim()
        if start < len(rows):
            self._group.append(rows[start:])

    def finish(self) -> None:
        if self._shard_bytes:
            self._flush(ends_shard=True)
        self._wait()

    def _aim(self) -> int:
        return min(self._sizes.shard, self._sizes.first_shard << 2 * min(self._number, 16))

    def _flush(self, ends_shard: bool) -> None:
        # In one piece, so that pages do not depend on how the rows arrived.
        group = pa.Table.from_batches(self._group, self._schema).combine_chunks()
        self._wait()
        path = f"{self._folder}/{self._split}-{self._number:05}.parquet"
        self._writing = self._disk.submit(self._write, path, group, ends_shard)
        self._group, self._group_rows, self._group_bytes = [], 0, 0
        if ends_shard:
            self._number, self._shard_bytes = self._number + 1, 0

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, path: str, group: pa.Table, ends_shard: bool) -> None:
        target = self._root / path
        if not self._file:
            target.parent.mkdir(exist_ok=True)
            repetitive = [name for name in self._schema.names if name not in _FREE_TEXT]
            self._file = pq.ParquetWriter(
                target,
                self._schema,
                compression="zstd",
                use_dictionary=repetitive,
                write_statistics=repetitive,
                write_page_index=True,
                write_batch_size=16 if "image" in self._schema.names else 256,
            )
        if len(group):
            self._file.write_table(group)
            self._shard_rows += len(group)
        if ends_shard:
            self._file.close()
            self.shards[path] = Shard(file_hash(target), target.stat().st_size, self._shard_rows, self._split)
            self._file, self._shard_rows = None, 0


def _weights(rows: pa.RecordBatch) -> list[int]:
    weights = np.zeros(len(rows), np.int64)
    for column in rows.columns:
        values = column.field("bytes") if pa.types.is_struct(column.type) else column
        if values.type in (pa.string(), pa.binary()):
            weights += pc.binary_length(values).fill_null(0).to_numpy()
    return weights.tolist()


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


def write_contents(
    home: Home,
    folder: Path,
    manifest: Manifest,
    columns: Columns,
    batches: Iterable[pa.RecordBatch],
    *,
    mask: bool,
    exports: Sequence[str] = (),
    progress: Progress = silent,
) -> list[Path]:
    """Fill `folder`, and note in `manifest` what it holds. Gives the stored photos that are missing or damaged."""
    removed, advance = RemovedRows(load_removals(home)), counter(progress, "Releasing")
    left_out, steps = Counter(manifest.funnel.left_out), Counter[str]()
    masker, filled = Masker(mask), Counter[str]()
    with ExitStack() as stack:
        nothing = pa.RecordBatch.from_pylist([], columns.stored)
        schema = _listed(nothing, nothing, columns).schema
        listing = stack.enter_context(pq.ParquetWriter(folder / ROWS_FILE, schema, compression="zstd"))
        disk = stack.enter_context(ThreadPoolExecutor(_DISK_THREADS))
        text = {split: ShardWriter(folder, "data", split, columns.text, TEXT, disk) for split in SPLITS}
        images = {split: ShardWriter(folder, "images", split, columns.images, IMAGES, disk) for split in SPLITS}
        photos = PhotoWriter(home, columns.images, images)
        exporters = [stack.enter_context(closing(_open_export(name, folder, home, columns))) for name in exports]
        for batch in batches:
            stored = columns.checked(batch)
            rows = masker.mask(stored)
            listed = _listed(stored, rows, columns)
            if (is_removed := removed.among(listed)).any():
                left_out["removed"] += int(is_removed.sum())
                rows, listed = rows.filter(~is_removed), listed.filter(~is_removed)
            released = columns.released(rows)
            filled.update({name: len(released) - released[name].null_count for name in released.column_names})
            if "words" in rows.column_names and pa.types.is_integer(rows["words"].type):
                manifest.words += pc.sum(rows["words"]).as_py() or 0
            for split, writer in text.items():
                writer.add(released.filter(pc.equal(released["split"], split)))
            if columns.photos:
                rows = photos.add(rows, released)
            for export in exporters:
                export.add(rows.select([*columns.text.names, *["image_path"] * columns.photos]))
            listing.write_batch(listed)
            steps.update(rows["stored_steps"].flatten().to_pylist())
            advance(len(batch))
        for writer in (*text.values(), *images.values()):
            writer.finish()
            manifest.files |= writer.shards
    exported = (file for name in exports for file in sorted((folder / name).rglob("*")) if file.is_file())
    manifest.export = {
        file.relative_to(folder).as_posix(): file_hash(file) for file in exported if file.parent.name != "images"
    }
    manifest.hash = combined_hash({path: shard.sha256 for path, shard in manifest.files.items()})
    manifest.counts = {split: _row_count(writer) for split, writer in text.items()}
    manifest.image_counts = {split: _row_count(writer) for split, writer in images.items() if writer.shards}
    manifest.columns = {field.name: dtype(field.type) for field in columns.text}
    manifest.classes = {
        column: {name: dict.fromkeys(SPLITS, 0) for name in names}
        for column, names in columns.classes.items()
        if column in manifest.columns
    }
    manifest.filled = dict(filled)
    manifest.masked = dict(masker.counts) if masker.counts else None
    manifest.funnel.left_out = dict(left_out)
    manifest.steps = [Step(name, count, columns.of_step(name)) for name, count in steps.items()]
    return sorted(photos.damaged)


def exports_of(layout: Layout) -> dict[str, str]:
    return {**layout.exports, "jsonl": layout.exports.get("jsonl", "corpusmill.warehouse.release.jsonl:Export")}


def _open_export(name: str, folder: Path, home: Home, columns: Columns) -> Export:
    (folder / name).mkdir()
    return load(exports_of(columns.layout)[name], f"The `{name}` layout")(folder / name, home.root)


def _listed(stored: pa.RecordBatch, rows: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    listed = rows.select([*_LISTED, *columns.layout.classes]).append_column("has_address", rows["url"].is_valid())
    listed = listed.append_column("text", pa.array(text_hashes(rows["body"])))
    return listed.append_column("keys", row_keys(stored, stored["stored_addresses"]))


def _row_count(writer: ShardWriter) -> int:
    return sum(shard.rows for shard in writer.shards.values())
