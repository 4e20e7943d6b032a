"""Reads a release folder."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusmill.config.cache import cache_folder, digest
from corpusmill.config.model_record import ModelRecord
from corpusmill.config.shards import MANIFEST, combined_hash, file_hash, shard_paths
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.records import CATEGORIES, SPLITS, Split
from corpusmill.registry import DEFAULT_KIND

Row = dict[str, Any]
NO_CATEGORY = -1


class _Manifest(msgspec.Struct):
    files: dict[str, msgspec.Raw] = {}
    kind: str = DEFAULT_KIND
    name: str = ""
    version: int = 0
    language: str = ""
    language_name: str = ""


class Release:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().resolve()
        if not any(self._shards("data", split) for split in SPLITS):
            inside = sorted(self.folder.glob(f"*/{MANIFEST}"), key=os.path.getmtime)
            remedy = f"Give one inside it, as {inside[-1].parent}" if inside else "See `corpusmill releases list`"
            raise CorpusmillError(f"{self.folder} is not a release: it has no data/train-*.parquet. {remedy}.")

    @classmethod
    def of_model(cls, record: ModelRecord, folder: Path) -> "Release":
        """The release that the model in `folder` was trained on."""
        for place in (record.release, os.path.normpath(folder.resolve() / record.release_from_model)):
            if Path(place, "data").is_dir() and (release := cls(place)).hash == record.release_hash:
                return release
        raise CorpusmillError(
            f"The release that {folder} was trained on has changed, or is no longer at {record.release}. "
            "Give `release=`."
        )

    @cached_property
    def hash(self) -> str:
        return combined_hash({path: _remembered_hash(self.folder / path) for path in shard_paths(self.folder)})

    @property
    def kind(self) -> str:
        return self._manifest.kind

    @property
    def label(self) -> str:
        """Such as `stiri@v2`. This and the next two are empty for a folder without a manifest."""
        return self._manifest.name and f"{self._manifest.name}@v{self._manifest.version}"

    @property
    def languages(self) -> list[str]:
        return list(filter(None, self._manifest.language.split("+")))

    @property
    def language_name(self) -> str:
        return self._manifest.language_name

    def size(self, split: Split) -> int:
        return sum(self._describe(shard).num_rows for shard in self._shards("data", split))

    def require(self, split: Split, columns: Sequence[str]) -> None:
        if not self.size(split):
            raise CorpusmillError(
                f"The {split} split of {self.folder} is empty. Add documents, and make a new release."
            )
        for shard in self._shards("data", split):
            if missing := [name for name in columns if name not in self._columns(shard)]:
                raise CorpusmillError(
                    f"{shard} has no `{missing[0]}` column. Use a release of the kind that the recipe takes; "
                    "give a links-only one its text with `corpusmill releases restore`."
                )

    def rows(self, split: Split, columns: Sequence[str]) -> Iterator[list[Row]]:
        """The split in order, a batch at a time. A column that the release lacks reads as None."""
        return self._read(self._shards("data", split), columns, 1024)

    def rows_at(self, split: Split, columns: Sequence[str], numbers: np.ndarray) -> Iterator[Row]:
        """Only the rows of these numbers, in the split's order."""
        wanted = np.zeros(self.size(split), bool)
        wanted[numbers] = True
        return compress(chain.from_iterable(self.rows(split, columns)), wanted)

    def column(self, split: Split, name: str) -> list[Any]:
        return [row[name] for rows in self.rows(split, [name]) for row in rows]

    def bodies(self, split: Split) -> Iterator[str]:
        return (row["body"] or "" for rows in self.rows(split, ["body"]) for row in rows)

    def columns(self) -> list[str]:
        return self._schema.names

    def labels(self, split: Split, column: str = "category") -> list[str | None]:
        """A column's values as names of classes, with None where a row has none."""
        names, values = self._class_names(column), self.column(split, column)
        if names is not None:
            return [names[value] if value in range(len(names)) else None for value in values]
        return [None if value is None or value != value else str(value).strip() or None for value in values]  # NaN too.

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Those of `category`, in the order of their numbers."""
        if (names := self._class_names("category")) is not None:
            return names
        found = {name.casefold(): name for split in SPLITS for name in self.labels(split) if name}
        return CATEGORIES if found.keys() <= set(map(str.casefold, CATEGORIES)) else tuple(sorted(found.values()))

    def categories(self, split: Split, classes: Sequence[str] = ()) -> np.ndarray:
        """Each row's place among `classes`, by default the release's own. Another release numbers them otherwise."""
        numbers = _numbers(classes or self.classes)
        found = [numbers.get(name, numbers.get(name.casefold())) if name else None for name in self.labels(split)]
        return np.array([NO_CATEGORY if number is None else number for number in found], np.int64)

    def has_photos(self, split: Split) -> bool:
        return next(self.photos(split), None) is not None

    def photos(self, split: Split) -> Iterator[tuple[int, bytes]]:
        """Each photo's file, with the number of its row in the split."""
        if shards := self._shards("images", split):
            numbers = {key: number for number, key in enumerate(self.column(split, "id"))}
            rows = (row for batch in self._read(shards, ["id", "image"], 32) for row in batch)
            images = ((numbers[row["id"]], row["image"]) for row in rows if row["id"] in numbers)
        else:
            rows = (row for batch in self._read(self._shards("data", split), ["image"], 32) for row in batch)
            images = ((number, row["image"]) for number, row in enumerate(rows))
        for number, image in images:
            content = image.get("bytes") if isinstance(image, dict) else image
            if isinstance(content, bytes):
                yield number, content

    def _shards(self, part: str, split: Split) -> list[Path]:
        for path in self._manifest.files:
            if path.startswith(f"{part}/{split}-") and not (self.folder / path).exists():
                raise CorpusmillError(
                    f"{self.folder / path} is missing, though {MANIFEST} lists it. Copy or make the release again."
                )
        return sorted((self.folder / part).glob(f"{split}-*.parquet"))

    @cached_property
    def _manifest(self) -> _Manifest:
        """A folder of Parquet files from elsewhere has no manifest, and needs none."""
        try:
            return msgspec.json.decode((self.folder / MANIFEST).read_bytes(), type=_Manifest)
        except (OSError, msgspec.DecodeError):
            return _Manifest()

    @cached_property
    def _schema(self) -> pa.Schema:
        shard = next(shard for split in SPLITS for shard in self._shards("data", split))
        with _naming_damage(shard):
            return pq.read_schema(shard)

    def _class_names(self, column: str) -> tuple[str, ...] | None:
        """What the numbers in a column stand for, as `datasets` would read them. None if it holds plain values."""
        if column not in self._schema.names or not pa.types.is_integer(self._schema.field(column).type):
            return None
        note = json.loads((self._schema.metadata or {}).get(b"huggingface", "{}"))
        names = note.get("info", {}).get("features", {}).get(column, {}).get("names")
        return tuple(names) if names else CATEGORIES if column == "category" else None

    def _describe(self, shard: Path) -> pq.FileMetaData:
        with _naming_damage(shard):
            return pq.read_metadata(shard)

    def _columns(self, shard: Path) -> list[str]:
        return self._describe(shard).schema.to_arrow_schema().names

    def _read(self, shards: list[Path], columns: Sequence[str], batch_size: int) -> Iterator[list[Row]]:
        blank = dict.fromkeys(columns)
        for shard in shards:
            present = [name for name in self._columns(shard) if name in blank]
            # Buffering ahead would hold a whole shard of photos in memory.
            with _naming_damage(shard), pq.ParquetFile(shard, pre_buffer=False) as file:
                for batch in file.iter_batches(batch_size, columns=present, use_threads=False):
                    yield [blank | row for row in batch.to_pylist()]


def release_of(models: Sequence[Path | str]) -> Release:
    """The release of the first of the models that corpusmill trained."""
    for model in models:
        folder, record = ModelRecord.locate(model)
        if record:
            return Release.of_model(record, Path(folder))
    raise CorpusmillError(
        f"{models[0]} is not the folder of a model that corpusmill trained. Check the path, or give `release=`."
    )


def category_named(name: str, classes: Sequence[str]) -> int:
    numbers = _numbers(classes)
    if (number := numbers.get(name, numbers.get(name.casefold()))) is None:
        raise CorpusmillError(f"`{name}` is not a category. Choose from {', '.join(classes)}.")
    return number


def _numbers(classes: Sequence[str]) -> dict[str, int]:
    """By each name as it is, and in small letters."""
    numbers = {name: number for number, name in enumerate(classes)}
    return {name.casefold(): number for name, number in numbers.items()} | numbers


@contextmanager
def _naming_damage(shard: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise CorpusmillError(f"{shard} is damaged. Copy or make the release again.") from error


def _remembered_hash(path: Path) -> str:
    """Remembered until the file changes, since shards of photos run to many gigabytes."""
    status = path.stat()
    memo = cache_folder("hashes") / digest(ascii(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if not memo.is_file():
        write_atomically(memo, file_hash(path).encode())
    return memo.read_text("ascii")
