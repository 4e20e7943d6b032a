"""The results of an evaluation, and their bootstrap intervals."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, structs

from corpusmill.config.metrics import describe
from corpusmill.errors import CorpusmillError

GENERATIONS_FILE = "generations.jsonl"
PAIRS = "pairs"  # What stands for the split, where the test set is a file of minimal pairs.
TEXT = "text"  # The same for a text file.
_DECIDING = ("bits_per_byte", "pair_accuracy", "weighted_f1")
_RESAMPLES = 1000
_Z = 1.96


class Sample(NamedTuple):
    """What a score was computed from, which a paired test needs."""

    counts: np.ndarray  # A row for each example.
    statistic: Callable[[np.ndarray], float]  # Of the column sums.
    documents: np.ndarray  # For each example, its document's number in the test set.
    task: object = None  # Scores of different tasks, such as ranking among other classes, cannot be compared.


class Score(Struct, dict=True):
    value: float
    low: float | None = None  # With `high`, the 95% interval.
    high: float | None = None
    documents: int | None = None

    @cached_property
    def sample(self) -> Sample | None:
        """Not a field, since it is never saved."""
        return None

    def of(self, documents: Any, task: object = None) -> "Score":
        """Say which documents the examples came from, where that may differ between models."""
        if self.sample:
            self.sample = self.sample._replace(documents=np.asarray(documents), task=task)
        return self


class Baseline(Struct):
    what: str
    value: float


Verdict = Literal["better", "worse", "not significant"]


class Difference(Struct):
    """A model's score less that of the model that it is compared with, on the same documents."""

    value: float
    low: float  # With `high`, the 95% interval.
    high: float
    p_value: float
    documents: int
    verdict: Verdict = "not significant"

    @property
    def amount(self) -> str:
        return f"{self.value:+.4f} ({self.low:+.4f} to {self.high:+.4f})"

    @property
    def chance(self) -> str:
        return "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"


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
    baselines: dict[str, Baseline] = {}  # Those that were measured on these documents.
    compared_with: str | None = None
    differences: dict[str, Difference] = {}
    pairs: tuple[str, str] | None = None  # The path and the hash of the minimal pairs, if any were scored.
    is_held_out: bool = True  # If not, the documents were trained on, and no other model is compared on them.

    @property
    def deciding_metric(self) -> str | None:
        """One metric gives the verdict. Of a dozen, one would often be significant by chance."""
        return next((name for name in (*_DECIDING, *self.differences) if name in self.differences), None)

    @property
    def verdict(self) -> Verdict | None:
        """None unless it was compared with another model."""
        return self.differences[self.deciding_metric].verdict if self.deciding_metric else None

    def baseline(self, name: str) -> Baseline | None:
        if name in self.baselines:
            return self.baselines[name]
        metric = describe(name)
        if isinstance(metric.level, str):
            return Baseline(metric.baseline, self.scores[metric.level].value) if metric.level in self.scores else None
        return None if metric.level is None else Baseline(metric.baseline, metric.level)

    def by_test_set(self) -> Iterator["Evaluated"]:
        """The scores of minimal pairs belong to their file, and not to the release that was scored beside it."""
        of_pairs = {name: score for name, score in self.scores.items() if name.startswith("pair_accuracy")}
        if self.split == PAIRS or not self.pairs:
            yield self
            return
        yield structs.replace(self, scores={name: one for name, one in self.scores.items() if name not in of_pairs})
        yield Evaluated(self.model, self.recipe, *self.pairs, PAIRS, of_pairs["pair_accuracy"].documents or 0, of_pairs)

    def flat(self) -> dict[str, Any]:
        """Numbers only. An interval stands under the metric's name with `_low` and `_high`."""
        numbers: dict[str, Any] = {"documents": self.documents}
        for name, score in self.scores.items():
            numbers[name] = score.value
            if score.low is not None:
                numbers |= {f"{name}_low": score.low, f"{name}_high": score.high}
            if baseline := self.baseline(name):
                numbers[f"baseline_{name}"] = baseline.value
            if found := self.differences.get(name):
                figures = {"difference": found.value, "difference_low": found.low, "difference_high": found.high}
                numbers |= {f"{name}_{part}": value for part, value in (figures | {"p_value": found.p_value}).items()}
        return numbers

    def labelled(self) -> dict[str, Any]:
        compared = {"compared_with": self.compared_with, "verdict": self.verdict} if self.compared_with else {}
        return {"model": self.model, "split": self.split, **compared, **self.flat()}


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
    counts = counts.astype(np.float64)
    resampled = [statistic(weights @ counts) for weights in resampled_weights(len(counts))]
    value, low, high = map(rounded, (statistic(counts.sum(0)), *np.percentile(resampled, [2.5, 97.5])))
    score = Score(value, low, high, len(counts))
    score.sample = Sample(counts, statistic, np.arange(len(counts)))
    return score


def resampled_weights(size: int) -> Iterator[np.ndarray]:
    """For each bootstrap resample, how often it holds each document."""
    random = np.random.default_rng(0)
    return (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES))


def rounded(figure: float) -> float:
    """So that a sum of tenths is a tenth."""
    return float(f"{figure:.10g}")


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
