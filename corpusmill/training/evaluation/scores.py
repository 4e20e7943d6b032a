"""The results of an evaluation, and their bootstrap intervals."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from corpusmill.errors import CorpusmillError

GENERATIONS_FILE = "generations.jsonl"
_RESAMPLES = 1000
_Z = 1.96


class Score(Struct):
    value: float
    low: float | None = None  # With `high`, the 95% interval.
    high: float | None = None
    documents: int | None = None


class Continuation(Struct):
    """What one model wrote for one article."""

    model: str
    split: str
    id: str
    prompt: str
    reference: str
    text: str
    stopped: bool
    scores: dict[str, float] = {}


class Evaluated(Struct):
    model: str
    recipe: str | None
    release: str
    release_hash: str
    split: str
    documents: int
    scores: dict[str, Score] = {}
    notes: list[str] = []  # What was left out or changed, and why.
    continuations: list[Continuation] = []

    def flat(self) -> dict[str, Any]:
        """Numbers only. An interval stands under the metric's name with `_low` and `_high`."""
        numbers: dict[str, Any] = {"documents": self.documents}
        for name, score in self.scores.items():
            numbers[name] = score.value
            if score.low is not None:
                numbers |= {f"{name}_low": score.low, f"{name}_high": score.high}
        return numbers

    def labelled(self) -> dict[str, Any]:
        return {"model": self.model, "split": self.split, **self.flat()}


def labels(results: Sequence[Evaluated]) -> list[str]:
    """Short names that still tell the results apart."""
    models = {result.model for result in results}
    shorten = len({Path(model).name for model in models}) == len(models)
    several_splits = len({result.split for result in results}) > 1
    return [
        ((shorten and Path(result.model).name) or result.model) + (f", {result.split}" if several_splits else "")
        for result in results
    ]


class NotMeasurableError(CorpusmillError):
    """The model or the release lacks what a metric needs. That is an error only if the metric was asked for."""


def from_totals(counts: np.ndarray, statistic: Callable[[np.ndarray], float]) -> Score:
    """A statistic of the column sums of `counts`, which has a row for each document, resampling the documents."""
    random, size = np.random.default_rng(0), len(counts)
    counts = counts.astype(np.float64)
    resampled = [
        statistic(np.bincount(random.integers(size, size=size), minlength=size) @ counts) for _ in range(_RESAMPLES)
    ]
    figures = statistic(counts.sum(0)), *np.percentile(resampled, [2.5, 97.5])
    value, low, high = (float(f"{figure:.10g}") for figure in figures)  # So that a sum of tenths is a tenth.
    return Score(value, low, high, size)


def ratio(numerators: Any, denominators: Any, then: Callable[[float], float] = float) -> Score:
    return from_totals(np.column_stack([numerators, denominators]), lambda totals: then(totals[0] / totals[1]))


def mean(values: Any) -> Score:
    return ratio(values, np.ones(len(values)))


def share(values: Any) -> Score:
    """Resampling all misses or all hits would claim certainty, so those get Wilson's interval."""
    score, reach = mean(values), _Z**2 / (len(values) + _Z**2)
    if score.value in (0, 1):
        score.low, score.high = (0.0, reach) if score.value == 0 else (1 - reach, 1.0)
    return score
