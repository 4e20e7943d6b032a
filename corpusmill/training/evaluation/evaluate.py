"""Scores one model on a split of a release, on a text file, or on minimal pairs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from transformers import AutoConfig

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.data import sample
from corpusmill.training.devices import explaining_memory
from corpusmill.training.evaluation import likelihood
from corpusmill.training.evaluation.held_out import Seen, seen_in_training
from corpusmill.training.evaluation.measures import JUDGES, METRICS, Measures, Options, blank_result, tokenised
from corpusmill.training.evaluation.scores import (
    PAIRS,
    Evaluated,
    NotMeasurableError,
    Score,
    share,
)
from corpusmill.training.pretrained import ModelUnavailableError, fetching
from corpusmill.training.release import Release, release_of
from corpusmill.training.writer import MEMORY_REMEDY, Writer

if TYPE_CHECKING:
    from corpusmill.training.evaluation.inputs import PairsFile, TextFile

_MOST_PHENOMENA = 100


def _pair_scores(writer: Writer, file: "PairsFile", limit: int | None, progress: Progress) -> dict[str, Score]:
    pairs = [file.pairs[number] for number in sample(len(file.pairs), limit)]
    rows = [{"title": None, "body": text} for pair in pairs for text in (pair.good, pair.bad)]
    credit = likelihood.pair_credit(writer.model, tokenised(writer, rows), progress)
    scores, phenomena = {"pair_accuracy": share(credit)}, np.array([pair.phenomenon or "" for pair in pairs])
    if 1 < len(names := np.unique(phenomena)) <= _MOST_PHENOMENA:
        scores |= {f"pair_accuracy_{name}": share(credit[phenomena == name]) for name in names if name}
    return scores


def evaluate(
    model: Path | str,
    release: Path | str | None = None,
    *,
    text: "TextFile | None" = None,
    pairs: "PairsFile | None" = None,
    split: Split = "test",
    metrics: Sequence[str] | None = None,
    required: bool = True,
    limit: int | None = None,
    seen: Seen | None = None,
    options: Options | None = None,
    progress: Progress = silent,
) -> Evaluated:
    """`model` is a folder or a name on the Hub, and `release` is by default the one that it was trained on.

    `text` takes the release's place. `pairs` are scored alone, unless a release, a text or another metric is given.

    Documents that it was trained on are left out, or else those that any of several models has `seen`. `limit` takes
    a seeded sample of the others, the same for every model.

    A metric named in `metrics` is measured or raises an error. Without `metrics`, or unless `required`, one that
    cannot be measured is left out with a note.
    """
    options, wanted = options or Options(), metric_names(metrics or ())
    if "pair_accuracy" in wanted and not pairs:
        raise CorpusmillError("pair_accuracy needs minimal pairs. Give their file as `pairs=`.")
    source = None
    if wanted != ["pair_accuracy"] and (text or release or wanted or not pairs):
        source = text or (Release(release) if release else release_of([model]))
    wanted = [name for name in wanted if name != "pair_accuracy"]
    writer = Writer.load(model, options.device)
    if options.layout:
        writer = replace(writer, recipe=options.layout)
    if options.context_tokens:
        writer.model.context_tokens = min(writer.model.context_tokens, options.context_tokens)
    with explaining_memory(MEMORY_REMEDY):
        if source:
            seen = seen or seen_in_training([model], source, split)
            result = _measured(Measures(writer, source, split, limit, seen, options, progress), wanted, required)
        if pairs:
            if not source:
                result = blank_result(writer, pairs.path, pairs.hash, PAIRS, len(pairs.pairs[:limit]))
            result.scores |= _pair_scores(writer, pairs, limit, progress)
            result.pairs, result.notes = (str(pairs.path), pairs.hash), result.notes + pairs.notes
    return result


def _measured(measures: Measures, wanted: list[str], required: bool) -> Evaluated:
    strict = bool(wanted) and required

    @contextmanager
    def attempting(name: str) -> Iterator[None]:
        try:
            yield
        except (NotMeasurableError, ModelUnavailableError) as error:
            cause = str(error).rstrip(".")
            if strict:
                raise CorpusmillError(f"Cannot measure {name} for {measures.writer.name}: {cause}.") from error
            measures.result.notes.append(f"No {name}: {cause}.")

    for name in wanted:
        if strict and name in JUDGES:
            with attempting(name):
                measures.judge(name)  # Before hours are spent on writing.
    for name in wanted or measures.default_metrics():
        with attempting(name):
            measures.measure(name)
    return measures.result


def check_models(models: Sequence[Path | str]) -> None:
    """So that a slip in the last of several shows before the first is scored."""
    for model in models:
        source, record = ModelRecord.locate(model)
        if not record:
            with fetching(source):
                AutoConfig.from_pretrained(str(source))


def metric_names(asked: Sequence[str]) -> list[str]:
    asked = [name.strip().lower().replace("-", "_") for name in asked]
    if unknown := set(asked).difference(METRICS, *METRICS.values()):
        raise CorpusmillError(f"There is no metric named `{min(unknown)}`. Choose from {', '.join(METRICS)}.")
    return [name for name, aliases in METRICS.items() if {name, *aliases} & set(asked)]
