from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from corpusmill.tabular.source import Record, Unreadable

_BATCH_ROWS = 32  # Few, since a small file can repeat one huge value in every row.


def parquet_records(stream: IO[bytes]) -> Iterator[Record]:
    try:
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        batches = file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
        rows = (row for batch in batches for row in _in_microseconds(batch).to_pylist(maps_as_pydicts="lossy"))
        for number, row in enumerate(rows, start=1):
            yield Record(number, row)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise Unreadable(f"this Parquet file is cut short or damaged ({error}). Copy or export it again.") from error


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """pandas saves nanoseconds, which a Python datetime cannot hold."""
    fields = [
        field.with_type(pa.timestamp("us", field.type.tz)) if pa.types.is_timestamp(field.type) else field
        for field in batch.schema
    ]
    return batch.cast(pa.schema(fields), safe=False)
