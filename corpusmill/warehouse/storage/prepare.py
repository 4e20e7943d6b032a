"""The part of making rows that depends on no other document, and so runs on any core."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.errors import CorpusmillError
from corpusmill.transforms.sketches import Sketches, sketch
from corpusmill.warehouse.storage.archive import batch_number
from corpusmill.warehouse.storage.batches import Entry, read_batch
from corpusmill.warehouse.storage.rows import KindModule, Rules, error_columns, load_kind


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
    table, confirmed = _tabulate(load_kind(kind), rules, entries)
    return Prepared.of(with_columns(table, batch=batches) if batches else table, confirmed)


def _tabulate(module: KindModule, rules: Rules, entries: list[Entry]) -> tuple[pa.Table, list[bool]]:
    """A document that trips a bug becomes a reject. Its batch is accepted already, and would block all later ones."""
    try:
        rows = module.make_rows(entries, rules)
        return pa.Table.from_pylist(rows, module.SCHEMA), [row.get("language_confirmed", True) for row in rows]
    except (CorpusmillError, MemoryError, OSError, ImportError):
        raise
    except Exception as error:
        if len(entries) == 1:
            return pa.Table.from_pylist([error_columns(entries[0], error)], module.SCHEMA), [True]
    middle = len(entries) // 2
    first, second = (_tabulate(module, rules, half) for half in (entries[:middle], entries[middle:]))
    return pa.concat_tables([first[0], second[0]]), first[1] + second[1]


def prepare_batches(kind: str, rules: Rules, paths: list[Path]) -> Prepared:
    numbered = [(batch_number(path), entry) for path in paths for entry in read_batch(path)]
    return prepare_entries(kind, rules, [entry for _, entry in numbered], [number for number, _ in numbered])
