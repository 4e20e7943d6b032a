"""One split's Parquet files, cut so that the same rows give the same bytes and a change touches few files."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest

from corpusmill.config.shards import file_hash
from corpusmill.records import Split
from corpusmill.warehouse.release.manifest import Shard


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
