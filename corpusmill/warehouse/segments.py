"""A table as numbered Parquet files. Rows are added by renaming one file into place, so a glob sees each row once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing

SEGMENT_BYTES = 16 << 20  # Before compression. It bounds what one append rewrites.
_OPEN_ROW_GROUPS = 32
_CLOSED_ROW_GROUPS = 4
_FREE_TEXT = {"id", "url", "title", "body", "addresses", "image_url", "image_path"}


class Segments:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self, schema: pa.Schema) -> None:
        """An empty first file gives readers the columns before there are rows."""
        if not self.paths():
            _write(self._path(1), [schema.empty_table()])

    def paths(self) -> list[Path]:
        paths = sorted(self.folder.glob("[0-9]*.parquet"))
        for number, path in enumerate(paths, 1):
            if path.name != self._path(number).name:
                raise CorpusmillError(f"{self._path(number)} is missing. `corpusmill rebuild` restores it.")
        return paths

    def append(self, rows: pa.Table) -> Path:
        """Add rows, and give the file that they went to. The caller holds the table's lock."""
        paths = self.paths()
        with opened(paths[-1]) as last:
            count = last.num_row_groups
            size = sum(last.metadata.row_group(group).total_byte_size for group in range(count))
            if last.metadata.num_rows and size + rows.nbytes > SEGMENT_BYTES:
                if count > _CLOSED_ROW_GROUPS:
                    _write(paths[-1], [last.read()])
                target, groups = self._path(len(paths) + 1), []
            elif count >= _OPEN_ROW_GROUPS:
                target, groups = paths[-1], [last.read()]
            else:
                # Old row groups keep their bytes and places, so a reader that holds the old footer still reads right.
                target, groups = paths[-1], [last.read_row_group(group) for group in range(count)]
        _write(target, [*(group for group in groups if len(group)), rows])
        return target

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:06}.parquet"


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as stream:
        try:
            yield pq.ParquetFile(stream, page_checksum_verification=True)
        except (pa.ArrowInvalid, OSError) as error:
            if getattr(error, "errno", None):  # The disk's complaint, not the file's.
                raise
            raise CorpusmillError(f"{path} is damaged ({error}). `corpusmill rebuild` restores it.") from error


def read_segment(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with opened(path) as segment:
        return segment.read(columns)


def _write(path: Path, groups: Sequence[pa.Table]) -> None:
    schema = groups[-1].schema
    repetitive = [name for name in schema.names if name not in _FREE_TEXT]
    options = {"use_dictionary": repetitive, "write_statistics": [*repetitive, "id"], "write_page_checksum": True}
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema, compression="zstd", **options) as writer:
        for group in groups:
            writer.write_table(group.combine_chunks())
