"""Scores one model on one split of a release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from transformers import AutoConfig

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.records import Split
from corpusmill.training.devices import explaining_memory
from corpusmill.training.evaluation.measures import JUDGES, METRICS, Measures, Options
from corpusmill.training.evaluation.scores import Evaluated, NotMeasurableError
from corpusmill.training.pretrained import ModelUnavailableError, fetching
from corpusmill.training.progress import Progress, silent
from corpusmill.training.release import Release
from corpusmill.training.writer import MEMORY_REMEDY, Writer


def evaluate(
    model: Path | str,
    release: Path | str | None = None,
    *,
    split: Split = "test",
    metrics: Sequence[str] | None = None,
    required: bool = True,
    limit: int | None = None,
    options: Options | None = None,
    progress: Progress = silent,
) -> Evaluated:
    """`model` is a folder or a name on the Hub, and `release` is by default the one that it was trained on.

    `limit` takes a seeded sample, the same for every model. A metric named in `metrics` is measured or raises an
    error. Without `metrics`, or unless `required`, one that cannot be measured is left out with a note.
    """
    options, wanted = options or Options(), _metric_names(metrics or ())
    source = Release(release) if release else release_of([model])
    writer = Writer.load(model, options.device)
    if options.context_tokens:
        writer.model.context_tokens = min(writer.model.context_tokens, options.context_tokens)
    strict = bool(wanted) and required

    @contextmanager
    def attempting(name: str) -> Iterator[None]:
        try:
            yield
        except (NotMeasurableError, ModelUnavailableError) as error:
            cause = str(error).rstrip(".")
            if strict:
                raise CorpusmillError(f"Cannot measure {name} for {model}: {cause}.") from error
            measures.result.notes.append(f"No {name}: {cause}.")

    with explaining_memory(MEMORY_REMEDY):
        measures = Measures(writer, source, split, limit, options, progress)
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


def release_of(models: Sequence[Path | str]) -> Release:
    """The release of the first of the models that corpusmill trained."""
    for model in models:
        folder, record = ModelRecord.locate(model)
        if record:
            return Release.of_model(record, Path(folder))
    raise CorpusmillError(
        f"{models[0]} is not the folder of a model that corpusmill trained. Check the path, or give --release."
    )


def _metric_names(asked: Sequence[str]) -> list[str]:
    asked = [name.strip().lower().replace("-", "_") for name in asked]
    if unknown := set(asked).difference(METRICS, *METRICS.values()):
        raise CorpusmillError(f"There is no metric named `{min(unknown)}`. Choose from {', '.join(METRICS)}.")
    return [name for name, aliases in METRICS.items() if {name, *aliases} & set(asked)]
