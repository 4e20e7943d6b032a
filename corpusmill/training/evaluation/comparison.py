"""Whether one model is better than another: a paired test on the documents that both were scored on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from corpusmill.config.metrics import describe
from corpusmill.training.evaluation.scores import Difference, Evaluated, Sample, resampled_weights, rounded

SIGNIFICANCE = 0.05
FEWEST_DOCUMENTS = 6  # With five, even a win on every one has p = 2 / 2**5.
_SWAPS = 2000


def compare(results: Sequence[Evaluated]) -> None:
    """Fill in each result's `differences` from the first result on the same split of the same release."""
    groups: dict[tuple[str, str], list[Evaluated]] = defaultdict(list)
    for result in results:
        if result.is_held_out:
            groups[result.release_hash, result.split].append(result)
    for first, *others in groups.values():
        for name, score in first.scores.items():
            metric = describe(name)
            if not (score.sample and metric.better and metric.is_compared):
                continue
            for other in others:
                sample = other.scores[name].sample if name in other.scores else None
                if sample and (difference := paired_test(score.sample, sample)):
                    other.compared_with, other.differences[name] = first.model, difference
                elif sample:
                    other.notes.append(f"No paired test of {name} for {other.model}: its documents or classes differ.")
            tested = [other.differences[name] for other in others if name in other.differences]
            for difference, p_value in zip(tested, holm([one.p_value for one in tested]), strict=True):
                difference.p_value = p_value
                if p_value < SIGNIFICANCE:
                    is_gain = (difference.value > 0) == (metric.better == "higher")
                    difference.verdict = "better" if is_gain else "worse"


def paired_test(first: Sample, second: Sample) -> Difference | None:
    """The second's statistic less the first's. None if the two have no documents or no task in common.

    The interval is a paired bootstrap. The p-value comes from a two-sided permutation test, which swaps the two
    models' results document by document: unlike the bootstrap, it stays honest on a handful of documents.
    """
    shared = np.intersect1d(first.documents, second.documents)
    if first.task != second.task or not len(shared):
        return None
    width = max(first.counts.shape[1], second.counts.shape[1])
    before, after = (_by_document(sample, shared, width) for sample in (first, second))
    total_before, total_after, gaps = before.sum(0), after.sum(0), after - before

    def gap(totals_before: np.ndarray, totals_after: np.ndarray) -> float:
        return first.statistic(totals_after) - first.statistic(totals_before)

    value = gap(total_before, total_after)
    resampled = [gap(weights @ before, weights @ after) for weights in resampled_weights(len(shared))]
    moves = (swapped @ gaps for swapped in _swaps(len(shared)))
    by_chance = np.abs([gap(total_before + moved, total_after - moved) for moved in moves])
    p_value = float(np.mean(by_chance >= abs(value) - 1e-9))
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Difference(rounded(value), rounded(low), rounded(high), p_value, len(shared))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for the number of tests, or one of twenty equal models would be likely to win."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected[order.argsort()].tolist()


def _by_document(sample: Sample, documents: np.ndarray, width: int) -> np.ndarray:
    """A recipe may make several examples of a document, and those are not independent."""
    wanted = np.isin(sample.documents, documents)
    totals = np.zeros((len(documents), width))
    places = np.searchsorted(documents, sample.documents[wanted])
    np.add.at(totals[:, : sample.counts.shape[1]], places, sample.counts[wanted])
    return totals


def _swaps(size: int) -> Iterator[np.ndarray]:
    """Every choice of documents if there are few, and otherwise a seeded sample. The first swaps none."""
    if 2**size <= _SWAPS:
        yield from map(np.array, product((0.0, 1.0), repeat=size))
        return
    random = np.random.default_rng(0)
    yield np.zeros(size)
    for _ in range(_SWAPS - 1):
        yield random.integers(2, size=size).astype(np.float64)
