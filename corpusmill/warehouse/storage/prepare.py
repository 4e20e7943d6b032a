"""The part of making rows that depends on no other document, and so runs on any core."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.transforms.sketches import Sketches, sketch
from corpusmill.warehouse.storage.archive import batch_number
from corpusmill.warehouse.storage.batches import Entry, read_batch
from corpusmill.warehouse.storage.rows import Rules, make_rows


@dataclass(frozen=True)
class Prepared:
    """Rows that still await the duplicate check and their splits."""

    rows: pa.Table
    sketches: Sketches
    language_confirmed: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: pa.Table, language_confirmed: list[bool] | None = None) -> "Prepared":
        confirmed = np.array(language_confirmed or [True] * len(rows), bool)
        return cls(rows, sketch(rows["body"].to_pylist()), confirmed)

    def filter(self, keep: NDArray[np.bool_]) -> "Prepared":
        if keep.all():
            return self
        return Prepared(self.rows.filter(keep), self.sketches.filter(keep), self.language_confirmed[keep])


def with_columns(rows: pa.Table, **columns: object) -> pa.Table:
    for name, values in columns.items():
        field = rows.schema.field(name)
        rows = rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))
    return rows


def prepare_entries(kind: str, rules: Rules, entries: list[Entry], batches: list[int] | None = None) -> Prepared:
    table, confirmed = make_rows(entries, rules)
    return Prepared.of(with_columns(table, batch=batches) if batches else table, confirmed)


def prepare_batches(kind: str, rules: Rules, paths: list[Path]) -> Prepared:
    numbered = [(batch_number(path), entry) for path in paths for entry in read_batch(path)]
    return prepare_entries(kind, rules, [entry for _, entry in numbered], [number for number, _ in numbered])
