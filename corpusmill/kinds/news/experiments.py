"""The experiments of the two news papers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.news.romanian import RunningText
from corpusmill.progress import Progress, silent
from corpusmill.records import SPLITS
from corpusmill.training.evaluation.comparison import compare
from corpusmill.training.evaluation.evaluate import check_models, evaluate
from corpusmill.training.evaluation.held_out import seen_in_training
from corpusmill.training.evaluation.measures import Options
from corpusmill.training.evaluation.scores import Evaluated
from corpusmill.training.recipes.conditioning import conditions_in
from corpusmill.training.release import Release, release_of
from corpusmill.training.settings import is_first_process
from corpusmill.training.train import train

PAPER_WORDS = {"min_words": 600, "max_words": 4000}
_ROMANIAN_CONTEXT_TOKENS = 512  # Of both models, by the paper's Tables 2 and 3.


class Variant(Struct):
    settings: dict[str, Any]
    published: tuple[float, float, float] | None  # Perplexity, and accuracy by image and by category.


VARIANTS = {
    "pretrained-none": Variant({"condition_on": "none"}, (10.385, 0.1, 0.2)),
    "pretrained-image": Variant({"condition_on": "image"}, (10.348, 0.6271, 0.2)),
    "pretrained-category": Variant({"condition_on": "category"}, (10.347, 0.1, 0.7475)),
    "pretrained-both": Variant({"condition_on": "both"}, (10.343, 0.582, 0.5904)),
    "scratch-none": Variant({"condition_on": "none", "pretrained": False}, (10.702, 0.1, 0.2)),
    "scratch-both": Variant({"condition_on": "both", "pretrained": False}, (10.642, 0.5723, 0.7741)),
    "pretrained-both-separate": Variant({"condition_on": "both", "separate_projections": True}, None),
}
PAPER_VARIANTS = [name for name, variant in VARIANTS.items() if variant.published]


def filipino_variants(
    release: Path,
    out: Path,
    names: Sequence[str] = PAPER_VARIANTS,
    settings: Mapping[str, Any] | None = None,
    limit: int | None = None,
    progress: Progress = silent,
) -> dict[str, Evaluated | None]:
    """Train each variant into a folder of its name, and score it. One that the release cannot supply is None."""
    if unknown := [name for name in names if name not in VARIANTS]:
        raise CorpusmillError(f"There is no variant named `{unknown[0]}`. Choose from {', '.join(VARIANTS)}.")
    source, settings = Release(release), dict(settings or {})
    source.require("test", ["body"])
    available = conditions_in(source)
    possible = [
        name for name in names if available == "both" or VARIANTS[name].settings["condition_on"] in ("none", available)
    ]
    if not possible:
        raise CorpusmillError(f"{release} lacks the photos or the categories that these variants need.")
    for name in possible:
        train("filipino-psa", release, out / name, settings | VARIANTS[name].settings, _named(progress, name))

    results: dict[str, Evaluated | None] = dict.fromkeys(names)
    options = Options(device=settings.get("device", "auto"))
    for name in possible if is_first_process() else ():
        results[name] = evaluate(
            out / name,
            release,
            metrics=["perplexity", "ranking"],
            required=False,
            limit=limit,
            options=options,
            progress=_named(progress, name),
        )
    return results


def romanian_comparison(
    model: Path | str,
    against: Path | str,
    release: Path | None = None,
    metrics: Sequence[str] | None = None,
    limit: int | None = None,
    options: Options | None = None,
    progress: Progress = silent,
) -> list[Evaluated]:
    """Both models on the validation split and on the test split, with the text laid out as RoGPT2 knows it."""
    release = release or release_of([model]).folder
    options = options or Options()
    # RoGPT2 cannot end a text, so it would be scored on more words than ours. Bounds that were asked for hold.
    bounded = options.sampling.max_words is not None
    options = structs.replace(
        options, context_tokens=_ROMANIAN_CONTEXT_TOKENS, layout=RunningText(), match_length=not bounded
    )
    check_models([model, against])
    seen = {split: seen_in_training([model, against], Release(release), split) for split in SPLITS[1:]}
    results = [
        evaluate(
            name,
            release,
            split=split,
            metrics=metrics,
            limit=limit,
            seen=seen[split],
            options=options,
            progress=_named(progress, f"{Path(name).name}, {split}"),
        )
        for name in (against, model)
        for split in seen
    ]
    compare(results)
    return results


def _named(progress: Progress, name: str) -> Progress:
    return lambda stage, done, total, detail="": progress(f"{name}: {stage}", done, total, detail)
