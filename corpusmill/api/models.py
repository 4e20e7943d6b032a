"""Training, scoring, generating and labelling. Only labelling needs a data folder and DuckDB."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from corpusmill.api import results
from corpusmill.api.arguments import Names, PathLike, Paths, listed, optional_path, single
from corpusmill.api.display import Result, Table
from corpusmill.api.scores import Scores
from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError, missing_extra
from corpusmill.files import local_path
from corpusmill.progress import Progress, bars
from corpusmill.registry import DEFAULT_KIND
from corpusmill.text import counted

if TYPE_CHECKING:
    from corpusmill.config.settings import Settings
    from corpusmill.training.evaluation.scores import Evaluated
    from corpusmill.training.sampling import Sampling
    from corpusmill.training.writer import Article


def train(
    recipe: str,
    release: PathLike,
    out: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    home: PathLike | None = None,
    progress: Progress | None = None,
    **more_settings: Any,
) -> results.Trained:
    """Train a model into `out`. The same call again resumes a run that was stopped, or returns a finished one.

    `release` is a folder, or NAME or NAME@v3 in the data folder `home`. The recipe's settings go in `settings`, or
    as further keywords, such as `minutes=30` or `max_steps=100`.
    """
    require_training()
    from corpusmill.training.train import train

    source, folder = release_folder(release, home), local_path(out, "`out=`")
    with nullcontext(progress) if progress else bars() as show:
        trained = train(recipe, source, folder, {**(settings or {}), **more_settings}, show)
    return results.Trained.of(trained, folder=Path(trained.folder))


def evaluate(
    models: Paths,
    release: PathLike | None = None,
    *,
    text: PathLike | None = None,
    pairs: PathLike | None = None,
    encoding: str = "utf-8",
    split: Literal["test", "validation", "train"] = "test",
    metrics: Names | None = None,
    limit: int | None = None,
    out: PathLike | None = None,
    include_prompt: bool = False,
    prompt_words: int = 100,
    context_tokens: int | None = None,
    bertscore_model: PathLike | None = None,
    bleurt_model: PathLike | None = None,
    device: str = "auto",
    home: PathLike | None = None,
    record: bool = True,
    progress: Progress | None = None,
    **sampling: float | None,
) -> Scores:
    """Score one model, or compare several, on `release`: by default the one that the first was trained on.

    Each later model is compared with the first by a paired test, and gets `differences` and a `verdict`. `text` is a
    file to score in place of a release, and `pairs` is a file of minimal pairs. Both are read in `encoding`.
    Documents that any of the models was trained on are left out.

    Further keywords set the sampling, such as `temperature=0.7, max_tokens=200`. With `record`, the scores are added
    to the `evaluations` view of the data folder `home`, if it exists.
    """
    require_training()
    names, folder, data = listed(models, "models"), optional_path(out, "out"), Home.find(home)
    source = None if release is None else release_folder(release, home)
    if source and source.is_file():
        raise CorpusmillError(f"{source} is a file, and a release is a folder. Give a text file as `text=`.")
    if source and text is not None:
        raise CorpusmillError("`text=` takes the place of `release=`. Give only one of them.")
    if split != "test" and text is not None:
        raise CorpusmillError("A text file has no splits. Leave out `split=`.")
    if split not in ("test", "validation", "train"):
        raise CorpusmillError(f"`split=` is test, validation or train, not {split}.")
    for name, value in {"limit": limit, "prompt_words": prompt_words, "context_tokens": context_tokens}.items():
        if value is not None and value < 1:
            raise CorpusmillError(f"`{name}=` must be 1 or more, not {value}.")
    from corpusmill.config.model_record import is_classifier
    from corpusmill.training.evaluation.classification import evaluate_classifier
    from corpusmill.training.evaluation.comparison import compare
    from corpusmill.training.evaluation.held_out import seen_in_training
    from corpusmill.training.release import Release, release_of

    scorers: dict[str, Callable[..., Evaluated]] = {name: evaluate_classifier for name in names if is_classifier(name)}
    if scorers and (text is not None or pairs is not None):
        raise CorpusmillError(f"{next(iter(scorers))} is a classifier, which takes no `text=` or `pairs=`.")
    files = _test_files(optional_path(text, "text"), optional_path(pairs, "pairs"), encoding)
    wanted = [name for given in listed(metrics, "metrics") for name in given.split(",")] or None
    needs_release = text is None
    if writers := [name for name in names if name not in scorers]:  # Only these need torch.
        from corpusmill.training.evaluation.evaluate import Options, check_models, evaluate, metric_names

        options = Options(
            prompt_words=prompt_words,
            include_prompt=include_prompt,
            sampling=sampling_from(**sampling),
            context_tokens=context_tokens,
            bertscore_model=None if bertscore_model is None else str(bertscore_model),
            bleurt_model=None if bleurt_model is None else str(bleurt_model),
            device=device,
        )
        scorers |= dict.fromkeys(writers, partial(evaluate, options=options, **files))
        if pairs is not None and set(metric_names(wanted or ())) <= {"pair_accuracy"}:
            needs_release = False
    elif given := [name for name, value in sampling.items() if value is not None]:
        raise CorpusmillError(f"A classifier takes no `{given[0]}=`. Leave it out.")
    if needs_release:
        source = source or release_of(names).folder
    if writers:
        check_models(writers)
    check_out(folder, names)
    test_set = files.get("text") or (source and Release(source))
    seen = test_set and seen_in_training(names, test_set, split)
    with nullcontext(progress) if progress else bars() as show:
        scores = Scores(
            scorers[name](name, source, split=split, metrics=wanted, limit=limit, seen=seen, progress=show)
            for name in names
        )
    compare(scores)
    keep_scores(scores, data if record and data.exists and find_spec("duckdb") else None, folder)
    return scores


def _test_files(text: Path | None, pairs: Path | None, encoding: str) -> dict[str, Any]:
    """Read once for all the models, and before any is loaded."""
    if not (text or pairs):
        return {}
    from corpusmill.training.evaluation.inputs import read_pairs, read_text

    return {"text": text and read_text(text, encoding), "pairs": pairs and read_pairs(pairs, encoding)}


def generate(
    model: PathLike,
    prompt: str = "",
    *,
    title: str | None = None,
    category: str | None = None,
    image: PathLike | None = None,
    count: int = 1,
    device: str = "auto",
    progress: Progress | None = None,
    **sampling: float | None,
) -> list["Article"]:
    """Write `count` articles whose bodies begin with `prompt`. Each has a `title`, a `body` and `stopped`.

    `model` is a folder, or a name on the Hub. Further keywords set the sampling, such as `temperature=0.7, seed=3`.
    """
    require_training()
    from corpusmill.config.model_record import ContextConfig, ModelRecord
    from corpusmill.training.release import category_named

    name, photo = single(model, "model"), optional_path(image, "image")
    if not isinstance(count, int) or count < 1:
        raise CorpusmillError(f"`count=` must be a whole number of 1 or more, not {count}.")
    if not isinstance(prompt, str) or not isinstance(title, str | None):
        raise CorpusmillError("`prompt=` and `title=` each take one text. Make one call for each.")
    if Path(name).is_dir():  # What can be known before the seconds that importing torch takes.
        ModelRecord.locate(name)
        if category and (context := ContextConfig.find(Path(name))) and context.category:
            category_named(category, context.classes)
    from corpusmill.training.writer import Writer

    chosen = sampling_from(**sampling)
    with nullcontext(progress) if progress else bars() as show:
        return Writer.load(name, device).write(
            image=photo, category=category, title=title, prompt=prompt, count=count, sampling=chosen, progress=show
        )


@dataclass(repr=False)
class Labelled(Result):
    languages: tuple[str, ...]  # The classifier's. There are none after `clear`.
    classes: dict[str, int]  # How many stored articles were given each.

    @property
    def articles(self) -> int:
        return sum(self.classes.values())

    def describe(self) -> Iterator[str | Table]:
        if not self.languages:
            yield "No classifier is set, and no article has a prediction."
            return
        languages = ", ".join(self.languages)
        yield f"Labelled {counted(self.articles, 'article')} in {languages}. Later ones are labelled as they arrive."
        if self.classes:
            rows = [(name, f"{count:,}") for name, count in self.classes.items()]
            yield Table(["predicted_category", "articles"], rows)


def label(home: Home, settings: "Settings", model: PathLike | None, *, clear: bool, progress: Progress) -> Labelled:
    """See `Corpus.label`."""
    from corpusmill.training.classifier import load_classifier
    from corpusmill.warehouse.storage.labelling import count_predictions, set_classifier
    from corpusmill.warehouse.storage.store import Store

    if clear == (model is not None):
        raise CorpusmillError("Give a classifier's folder, or `clear=` to remove the predictions.")
    home.require()
    classifier, languages = None, tuple[str, ...]()
    if model is not None:
        classifier = load_classifier(single(model, "model"))
        languages = classifier.about.languages
        if classifier.about.kind != DEFAULT_KIND or not languages:
            source = f"the kind `{classifier.about.kind}`" if languages else "rows without a `language`"
            raise CorpusmillError(f"{model} was trained on {source}. Give a classifier of a release of articles.")
    store = Store(home, settings, DEFAULT_KIND)
    set_classifier(store, classifier, progress)
    return Labelled(languages, count_predictions(store, languages))


def require_training() -> None:
    if not all(map(find_spec, ("torch", "transformers", "tensorboard", "sklearn"))):
        raise missing_extra("train")


def release_folder(given: PathLike, home: PathLike | None) -> Path:
    """What is not a folder is looked up among the data folder's releases, except on a host that only trains."""
    if (path := local_path(given, "`release=`")).exists() or not find_spec("duckdb"):
        return path
    from corpusmill.warehouse.release.ledger import find_folder

    return find_folder(Home.find(home), str(path))[0]


def sampling_from(**given: Any) -> "Sampling":
    """A None leaves the default."""
    from corpusmill.training.sampling import Sampling

    if unknown := sorted(given.keys() - Sampling.__struct_fields__):
        raise CorpusmillError(
            f"There is no option `{unknown[0]}`. Sampling takes {', '.join(Sampling.__struct_fields__)}."
        )
    return Sampling(**{name: value for name, value in given.items() if value is not None})


def check_out(out: Path | None, models: Sequence[str]) -> None:
    """Before hours are spent on scoring."""
    if out:
        from corpusmill.training.evaluation.output import check_folder

        check_folder(out, models)


def keep_scores(scores: Sequence["Evaluated"], home: Home | None, out: Path | None) -> None:
    if out:
        from corpusmill.training.evaluation.output import save_evaluations

        save_evaluations(scores, out)
    if home:
        from corpusmill.warehouse.storage.history import record_scores

        record_scores(home, [part for one in scores for part in one.by_test_set()])
