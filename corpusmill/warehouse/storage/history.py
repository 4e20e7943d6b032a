"""The `runs` and `evaluations` tables: records of work done, which no rebuild touches."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pyarrow as pa
from filelock import FileLock
from msgspec import Struct, structs

from corpusmill.config.home import Home
from corpusmill.files import discard_scratch, writing_to
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.generations import keep_generations
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home

if TYPE_CHECKING:
    from corpusmill.training.evaluation.scores import Evaluated

_FILE_BYTES = 2 << 20  # Rows come one at a time, and each copies the newest file.


class Run(Struct):
    """One outlet's part in one crawl."""

    run: str
    outlet: str
    language: str | None
    started_at: datetime
    finished_at: datetime
    status: Literal["ok", "blocked", "failed", "interrupted"]
    found: int = 0  # Article addresses that discovery listed, known ones included.
    fetched: int = 0  # Pages stored: `kept` plus `rejected`.
    kept: int = 0
    rejected: int = 0
    failed: int = 0  # Pages left for a later run, `blocked` ones included.
    blocked: int = 0
    routes: list[str] = []
    error: str | None = None


class Evaluation(Struct):
    """One metric of one model."""

    evaluated_at: datetime
    model: str
    recipe: str | None
    release: str
    release_hash: str | None
    split: str
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    documents: int | None = None


def record_runs(home: Home, runs: Sequence[Run]) -> None:
    _append(home, "runs", schemas.RUNS, runs)


def record_evaluations(home: Home, evaluations: Sequence[Evaluation]) -> None:
    _append(home, "evaluations", schemas.EVALUATIONS, evaluations)


def record_scores(home: Home, results: Sequence["Evaluated"]) -> None:
    """Add the results of `evaluate` to the `evaluations` view."""
    now = datetime.now(UTC)
    rows = []
    for result in results:
        model = str(Path(result.model).resolve()) if Path(result.model).is_dir() else result.model
        keep_generations(home, model, result)
        about = now, model, result.recipe, result.release, result.release_hash, result.split
        rows += [Evaluation(*about, metric, *structs.astuple(score)) for metric, score in result.scores.items()]
    record_evaluations(home, rows)


def _append(home: Home, table: str, schema: pa.Schema, rows: Sequence[Struct]) -> None:
    prepare_home(home)
    with writing_to(home.root), FileLock(home.state / f"{table}.lock"):
        discard_scratch(home.tables / table)
        Segments(home.tables / table, _FILE_BYTES).append(
            pa.Table.from_pylist([structs.asdict(row) for row in rows], schema)
        )
