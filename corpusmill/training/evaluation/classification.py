"""Scores a classifier on one split of a release, beside a baseline that always gives the commonest training class."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from corpusmill.config.model_record import CLASSIFIER
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.classifier import TooFewLabelsError, labels_of, load_classifier
from corpusmill.training.evaluation.held_out import Seen, seen_in_training
from corpusmill.training.evaluation.scores import Evaluated, Score, from_totals, share
from corpusmill.training.release import Release

METRICS = ("weighted_f1", "macro_f1", "accuracy", "calibration_error", "f1")
_BINS = 10


def evaluate_classifier(
    model: Path | str,
    release: Path | str,
    *,
    split: Split = "test",
    metrics: Sequence[str] | None = None,
    limit: int | None = None,
    seen: Seen | None = None,
    progress: Progress = silent,
) -> Evaluated:
    """Rows without a label are left out. A row of a class that the model never saw counts as a mistake."""
    wanted = {name.strip().lower().replace("-", "_") for name in metrics or METRICS}
    if unknown := wanted.difference(METRICS):
        raise CorpusmillError(f"A classifier has no metric named `{min(unknown)}`. Choose from {', '.join(METRICS)}.")
    classifier, source = load_classifier(model), Release(release)
    about = classifier.about
    labels = labels_of(source, split, about.label)
    seen = seen or seen_in_training([model], source, split)
    labelled = np.setdiff1d(np.flatnonzero(list(map(bool, labels))), seen.left_out)
    if not len(labelled):
        raise TooFewLabelsError(
            f"No {'held-out ' * bool(seen.left_out)}row in the {split} split of {source.folder} has a label in "
            f"`{about.label}`. Give another `split=` or `release=`."
        )
    chosen = np.sort(np.random.default_rng(0).permutation(labelled)[:limit])
    answers = []
    for row in source.rows_at(split, ["title", "body"], chosen):
        answers.append(classifier.predict(row["title"], row["body"]))
        progress("Classifying", len(answers), len(chosen))
    truth = np.array([labels[number] for number in chosen])
    guesses, confidence = map(np.array, zip(*answers, strict=True))

    result = Evaluated(str(model), CLASSIFIER, str(source.folder), source.hash, split, len(chosen))
    own, baseline = _agreement(truth, guesses), _agreement(truth, np.full(len(truth), about.classes[0]))
    for name in (name for name in own if name in wanted):
        result.scores |= {name: own[name].of(chosen, about.label), f"baseline_{name}": baseline[name]}
    if "calibration_error" in wanted:
        error = calibration_error(confidence, truth == guesses)
        result.scores["calibration_error"] = Score(error, documents=len(chosen))
    if "f1" in wanted:
        for name in np.unique(truth):
            result.scores[f"f1_{name}"] = from_totals(_tallies(truth, guesses, np.array([name])), partial(_f1, False))
    if unlabelled := sum(not label for label in labels):
        result.notes.append(f"{unlabelled:,} documents have no `{about.label}`, and were left out.")
    if new := sorted(set(truth.tolist()) - set(about.classes)):
        result.notes.append(f"{model} was not trained on these classes, so it misses them: {', '.join(new[:10])}.")
    result.notes, result.is_held_out = result.notes + seen.notes, seen.is_held_out
    return result


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in ten bins of equal width."""
    bins = (confidence * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _agreement(truth: np.ndarray, guesses: np.ndarray) -> dict[str, Score]:
    """The true classes come first, so that two models' columns line up in a paired test."""
    tallies = _tallies(truth, guesses, np.append(np.unique(truth), np.setdiff1d(guesses, truth)))
    return {
        "weighted_f1": from_totals(tallies, partial(_f1, True)),
        "macro_f1": from_totals(tallies, partial(_f1, False)),
        "accuracy": share(truth == guesses),
    }


def _tallies(truth: np.ndarray, guesses: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each document and class: whether it is of the class, whether it was taken to be, and whether both."""
    actual, guessed = truth[:, None] == classes, guesses[:, None] == classes
    return np.dstack([actual, guessed, actual & guessed]).reshape(len(truth), -1)


def _f1(weighted: bool, totals: np.ndarray) -> float:
    """As scikit-learn's: over the classes that are true or guessed."""
    actual, guessed, hits = totals.reshape(-1, 3).T
    weights = actual if weighted else actual + guessed > 0
    return float((2 * hits / (actual + guessed).clip(1)) @ weights / max(weights.sum(), 1))
