"""The export that every kind has: JSON Lines by split, with the body as `text`, as most training tools expect."""

from pathlib import Path

import msgspec
import pyarrow as pa

from corpusmill.records import SPLITS

_RENAMED = {"body": "text", "text": "extra_text"}


class Export:
    def __init__(self, folder: Path, home: Path) -> None:
        self._files = {split: (folder / f"{split}.jsonl").open("wb") for split in SPLITS}

    def add(self, rows: pa.RecordBatch) -> None:
        names = [name for name in rows.column_names if name != "image_path"]
        for row in rows.select(names).rename_columns([_RENAMED.get(name, name) for name in names]).to_pylist():
            self._files[row["split"]].write(msgspec.json.encode(row) + b"\n")

    def close(self) -> None:
        for file in self._files.values():
            file.close()
