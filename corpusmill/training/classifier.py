"""Trains a classifier on one column of a release, on a CPU and without torch."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, structs

from corpusmill.config.model_record import (
    CLASSIFIER,
    CLASSIFIER_FILE,
    ModelRecord,
    Outcome,
    classifier_file,
    note_model,
)
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.progress import Progress
from corpusmill.records import Split
from corpusmill.training.release import Release
from corpusmill.training.settings import Seed, checked_settings, is_first_process
from corpusmill.transforms.classifier import About, Classifier, Counts, Vocabulary, count_ngrams

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_MOST_CLASSES = 200
_MOST_NGRAMS, _MOST_WEIGHTS = 500_000, 10_000_000
_FOLDS = 5
_ENOUGH_TO_CALIBRATE, _MOST_TO_CALIBRATE = 500, 2000


class ClassifierSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    label: str = "category"  # The release's column to learn, which must have 2 to 200 different values.
    # The SVM's C. A higher value fits the training rows more closely.
    cost: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    # The most rows to learn from. If there are more, the largest classes are sampled down.
    max_rows: Annotated[int, Meta(ge=10)] = 10_000
    seed: Seed = 0  # The same rows, settings and seed give the same weights.
    device: Literal["auto", "cpu"] = "cpu"  # A classifier always trains on the CPU.


class TooFewLabelsError(CorpusmillError):
    """The release has nothing to learn from yet."""


def run(release: Release, folder: Path, given: dict[str, Any], progress: Progress) -> ModelRecord:
    settings, started = checked_settings(ClassifierSettings, given), time.monotonic()
    record = ModelRecord.begin(CLASSIFIER, release.folder, release.hash, folder, given, settings, "scikit-learn")
    classifier, rows, loss = _learn(release, settings, progress)
    record.settings |= {"classes": list(classifier.about.classes), "rows": rows}
    size = classifier.weights.size + classifier.bias.size
    outcome = Outcome(1, 1, loss, 0, time.monotonic() - started, size, "cpu", "fp16")
    if is_first_process():
        record.save(folder)  # Unfinished, so that a run which is killed now can be repeated into this folder.
        note_model(release.folder, folder)
        write_atomically(folder / CLASSIFIER_FILE, weights := classifier.to_bytes())
        write_atomically(folder / "README.md", _card(record).encode())
        record.outcome, record.files = outcome, {CLASSIFIER_FILE: len(weights)}
        record.save(folder)
    return structs.replace(record, outcome=outcome)


def load_classifier(model: str | Path) -> Classifier:
    file = classifier_file(model)
    return Classifier.from_bytes(file.read_bytes(), file, "Restore it, or train into a new folder.")


def labels_of(release: Release, split: Split, column: str) -> list[str | None]:
    if column not in release.columns():
        raise CorpusmillError(
            f"{release.folder} has no `{column}` column for the classifier's `label`. "
            f"It has {', '.join(release.columns())}."
        )
    release.require(split, ["body"])
    return release.labels(split, column)


def _learn(release: Release, settings: ClassifierSettings, progress: Progress) -> tuple[Classifier, int, float]:
    """The classifier, the number of rows that it learned from, and its loss on rows that it has not seen."""
    random = np.random.default_rng(settings.seed)
    labels = labels_of(release, "train", settings.label)
    classes = _classes(labels, release, settings.label)
    truth = _numbered(labels, classes)
    chosen = _sample_by_class(truth, max(settings.max_rows, len(classes)), random)
    texts, truth = _counted(release, "train", chosen, progress), truth[chosen]
    vocabulary = _vocabulary(texts, min(_MOST_NGRAMS, _MOST_WEIGHTS // len(classes)))
    if not len(vocabulary.ngrams):
        raise TooFewLabelsError(f"The labelled rows of {release.folder} have too little text. Add documents.")
    matrix = _matrix(texts, vocabulary)
    del texts
    progress("Fitting", 0, 1)
    languages = {row["language"] for row in release.rows_at("train", ["language"], chosen)} - {None}
    about = About(classes, settings.label, tuple(sorted(languages)), release.kind, sharpness=1.0)
    classifier = Classifier(about, vocabulary, *_fit(matrix, truth, len(classes), settings))
    progress("Fitting", 1, 1)

    # Confidence is calibrated on unseen rows: those of validation and, while they are few, folds of the training rows.
    answers = _numbered(release.labels("validation", settings.label), classes)
    unseen = np.sort(random.permutation(np.flatnonzero(answers >= 0))[:_MOST_TO_CALIBRATE])
    scores, answers = classifier.scores(_counted(release, "validation", unseen, progress)), answers[unseen]
    folds = random.permutation(len(truth)) % _FOLDS
    for fold in range(_FOLDS):
        if len(answers) < _ENOUGH_TO_CALIBRATE and len(set(truth[folds != fold])) > 1:
            weights, bias = _fit(matrix[folds != fold], truth[folds != fold], len(classes), settings)
            scores = np.vstack([scores, matrix[folds == fold] @ weights + bias])
            answers = np.concatenate([answers, truth[folds == fold]])
    sharpness, loss = _calibrate(scores, answers)
    return replace(classifier, about=structs.replace(about, sharpness=sharpness)), len(truth), loss


def _classes(labels: list[str | None], release: Release, column: str) -> tuple[str, ...]:
    counts = Counter(filter(None, labels))
    remedy = 'Name another column, as in `settings={"label": "category_raw"}`'
    if len(counts) < 2:
        found = f"only the class `{next(iter(counts))}`" if counts else "no labels"
        raise TooFewLabelsError(
            f"The train split of {release.folder} has {found} in `{column}`, and a classifier needs two classes. "
            f"{remedy}, or add labelled documents."
        )
    if len(counts) > _MOST_CLASSES:
        raise CorpusmillError(
            f"`{column}` has {len(counts):,} different values, and a classifier takes {_MOST_CLASSES} classes at most. "
            f"{remedy}, or group the values into classes."
        )
    return tuple(sorted(counts, key=lambda name: (-counts[name], name)))


def _numbered(labels: list[str | None], classes: Sequence[str]) -> np.ndarray:
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return np.array([numbers.get(label, -1) for label in labels], np.int64)


def _sample_by_class(truth: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """The numbers of labelled rows. The classes take turns, so that only the largest ones lose rows."""
    rows = random.permutation(np.flatnonzero(truth >= 0))
    turns = np.empty(len(rows), np.int64)
    for number, count in enumerate(np.bincount(truth[rows])):
        turns[truth[rows] == number] = np.arange(count)
    return np.sort(rows[turns.argsort(kind="stable")[:most]])


def _counted(release: Release, split: Split, numbers: np.ndarray, progress: Progress) -> list[Counts]:
    texts = []
    for row in release.rows_at(split, ["title", "body"], numbers):
        texts.append(count_ngrams(row["title"], row["body"]))
        progress(f"Reading {split}", len(texts), len(numbers))
    return texts


def _vocabulary(texts: list[Counts], most: int) -> Vocabulary:
    """The commonest n-grams, of those that two texts or more have."""
    ngrams, holders = np.unique(np.concatenate([ngrams for ngrams, _ in texts]), return_counts=True)
    kept = np.flatnonzero(holders > 1)
    kept = np.sort(kept[(-holders[kept]).argsort(kind="stable")[:most]])
    return Vocabulary(ngrams[kept], (np.log((1 + len(texts)) / (1 + holders[kept])) + 1).astype(np.float32))


def _matrix(texts: list[Counts], vocabulary: Vocabulary) -> "csr_matrix":
    from scipy.sparse import csr_matrix

    room = sum(len(ngrams) for ngrams, _ in texts)
    places, values, ends = np.empty(room, np.int32), np.empty(room), [0]
    for own_places, own_values in map(vocabulary.vector, texts):
        ends.append(ends[-1] + len(own_places))
        places[ends[-2] : ends[-1]], values[ends[-2] : ends[-1]] = own_places, own_values
    return csr_matrix((values[: ends[-1]], places[: ends[-1]], ends), (len(texts), len(vocabulary.ngrams)))


def _fit(
    matrix: "csr_matrix", truth: np.ndarray, classes: int, settings: ClassifierSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of a linear SVM for each class, in which every class weighs the same."""
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=settings.cost, class_weight="balanced", dual=True, tol=0.05, random_state=settings.seed)
    svm.fit(matrix, truth)
    sides = np.array([-1, 1]) if len(svm.classes_) == 2 else 1  # Two classes share one SVM.
    weights, bias = np.zeros((matrix.shape[1], classes), np.float32), np.full(classes, -1, np.float32)
    weights[:, svm.classes_], bias[svm.classes_] = svm.coef_.T * sides, svm.intercept_ * sides
    return weights, bias


def _calibrate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The sharpness with the least log loss, and that loss.

    As in Platt's method, the labels are doubted a little, so that a few right answers cannot claim certainty.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    count, classes = scores.shape
    if not count:
        return 1.0, float(np.log(classes))
    doubt = 2 / (count + 2)
    targets = np.eye(classes)[truth] * (1 - doubt) + doubt / classes
    best = minimize_scalar(lambda scale: -(targets * log_softmax(scale * scores, 1)).sum() / count, bounds=(0.01, 30))
    return round(float(best.x), 3), float(best.fun)


def _card(record: ModelRecord) -> str:
    """It names no path on this machine, and claims no licence."""
    return f"""\
---
pipeline_tag: text-classification
tags: [corpusmill, {CLASSIFIER}]
---

# A text classifier

Trained by corpusmill {record.versions["corpusmill"]} on {record.settings["rows"]:,} rows of the release with hash \
`{record.release_hash}`. It is a linear SVM over character n-grams, with {len(record.settings["classes"])} classes. \
`training.json` lists them, and names the column that they came from.

It repeats the habits and the mistakes of whoever gave those labels. `corpusmill label MODEL` applies it to a corpus.
"""
