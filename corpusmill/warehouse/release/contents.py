"""Writing a release's rows: its shards, its export, and the list of rows that the ledger keeps."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpusmill.config.home import Home
from corpusmill.config.shards import combined_hash
from corpusmill.records import SPLITS
from corpusmill.warehouse.release.balitanlp import Export
from corpusmill.warehouse.release.cleaning import Cleaner, text_hashes
from corpusmill.warehouse.release.columns import Columns, dtype
from corpusmill.warehouse.release.manifest import Manifest
from corpusmill.warehouse.release.photos import PhotoWriter
from corpusmill.warehouse.release.shards import IMAGES, TEXT, ShardWriter

Progress = Callable[[int], None]
ROWS_FILE = ".rows.parquet"
_LISTED = ("id", "stored_id", "stored_outlet", "outlet", "split", "published_on")
_DISK_THREADS = 3


def write_contents(
    home: Home,
    folder: Path,
    manifest: Manifest,
    columns: Columns,
    cleaner: Cleaner,
    batches: Iterable[pa.RecordBatch],
    *,
    balitanlp: bool = False,
    on_progress: Progress | None = None,
) -> list[Path]:
    """Fill `folder`, and note in `manifest` what it holds. Gives the stored photos that are missing or damaged."""
    with ExitStack() as stack:
        listing = stack.enter_context(
            pq.ParquetWriter(folder / ROWS_FILE, _listed(_no_rows(columns), columns).schema, compression="zstd")
        )
        disk = stack.enter_context(ThreadPoolExecutor(_DISK_THREADS))
        text = {split: ShardWriter(folder, "data", split, columns.text, TEXT, disk) for split in SPLITS}
        images = {split: ShardWriter(folder, "images", split, columns.images, IMAGES, disk) for split in SPLITS}
        photos = PhotoWriter(home, columns.images, images)
        export = Export(folder, home.root, columns.text.names, stack) if balitanlp else None
        for stored in batches:
            rows = cleaner.clean(columns.checked(stored))
            released = columns.released(rows)
            for split, writer in text.items():
                writer.add(released.filter(pc.equal(released["split"], split)))
            if columns.photos:
                rows = photos.add(rows, released)
            if export:
                export.add(rows)
            listing.write_batch(_listed(rows, columns))
            if on_progress:
                on_progress(len(stored))
        for writer in (*text.values(), *images.values()):
            writer.finish()
            manifest.files |= writer.shards
        manifest.export = export.finish() if export else {}
    manifest.hash = combined_hash({path: shard.sha256 for path, shard in manifest.files.items()})
    manifest.counts = {split: _row_count(writer) for split, writer in text.items()}
    manifest.image_counts = {split: _row_count(writer) for split, writer in images.items() if writer.shards}
    manifest.columns = {field.name: dtype(field.type) for field in columns.text}
    manifest.masked = cleaner.masked if cleaner.mask else None
    if cleaner.too_short:
        manifest.funnel.left_out["too_short_without_boilerplate"] = cleaner.too_short
    return sorted(photos.damaged)


def _listed(rows: pa.RecordBatch, columns: Columns) -> pa.RecordBatch:
    listed = rows.select([*_LISTED, *columns.layout.classes]).append_column("has_address", rows["url"].is_valid())
    return listed.append_column("text", pa.array(text_hashes(rows["body"])))


def _no_rows(columns: Columns) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], columns.stored)


def _row_count(writer: ShardWriter) -> int:
    return sum(shard.rows for shard in writer.shards.values())
