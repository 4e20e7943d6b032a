"""Writes evaluations to a folder: scores, generations and plots."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
from matplotlib.figure import Figure

from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing, write_atomically, writing_to
from corpusmill.training.evaluation.scores import GENERATIONS_FILE, Evaluated, labels

_SCORES, _SCORES_PLOT, _DISTRIBUTIONS_PLOT = "scores.json", "scores.png", "distributions.png"
_FILES = (_SCORES, _SCORES_PLOT, _DISTRIBUTIONS_PLOT, GENERATIONS_FILE)
_HEADLINE = (
    "perplexity",
    "bits_per_byte",
    "fertility",
    "pair_accuracy",
    "category_rank_accuracy",
    "image_rank_accuracy",
    "bleu",
    "rouge1",
    "bertscore",
    "bleurt",
    "generated_words",
    "copy_rate",
    "weighted_f1",
    "macro_f1",
    "accuracy",
)
_BY_ARTICLE = ("sentence_bleu", "rouge1", "bertscore", "bleurt")


class _Saved(msgspec.Struct):
    model: str
    split: str


def check_folder(folder: Path, models: Sequence[str]) -> None:
    """Before any scoring. Only an earlier evaluation of the same models may be replaced."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    if not (present := [name for name in _FILES if (folder / name).exists()]):
        return
    with suppress(FileNotFoundError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / _SCORES).read_bytes(), type=list[_Saved])
        if {Path(one.model) for one in earlier} <= set(map(Path, models)):
            return
    raise CorpusmillError(f"{folder / present[0]} is from other work, and would be lost. Give another `out=`.")


def save_evaluations(results: Sequence[Evaluated], folder: Path) -> None:
    scores = msgspec.json.encode([result.labelled() for result in results])
    write_atomically(folder / _SCORES, msgspec.json.format(scores) + b"\n")
    _plot_scores(results, folder / _SCORES_PLOT)
    if continuations := [one for result in results for one in result.continuations]:
        write_atomically(folder / GENERATIONS_FILE, msgspec.json.Encoder().encode_lines(continuations))
        _plot_distributions(results, folder / _DISTRIBUTIONS_PLOT)
    else:  # An earlier evaluation's would not match these scores.
        for name in (GENERATIONS_FILE, _DISTRIBUTIONS_PLOT):
            (folder / name).unlink(missing_ok=True)


def _plot_scores(results: Sequence[Evaluated], path: Path) -> None:
    names = [name for name in _HEADLINE if any(name in result.scores for result in results)]
    if not names:
        return
    figure, panels = _panels(names, results)
    for name, panel in panels.items():
        for place, result in enumerate(results):
            if score := result.scores.get(name):
                panel.plot([score.low, score.high], [place, place], color=f"C{place}")
                panel.plot(score.value, place, "o", color=f"C{place}")
    figure.suptitle("Scores, with 95% bootstrap intervals")
    _save(figure, path)


def _plot_distributions(results: Sequence[Evaluated], path: Path) -> None:
    by_article = [
        [{"words": len(one.text.split()), **one.scores} for one in result.continuations] for result in results
    ]
    names = [name for name in (*_BY_ARTICLE, "words") if any(name in rows[0] for rows in by_article if rows)]
    figure, panels = _panels(names, results)
    for name, panel in panels.items():
        values = [[row[name] for row in rows if name in row] for rows in by_article]
        panel.boxplot(
            values,
            positions=range(len(results)),
            orientation="horizontal",
            whis=(0, 100),
            widths=0.6,
            manage_ticks=False,
        )
    figure.suptitle("Over the articles: least, quartiles and greatest")
    _save(figure, path)


def _panels(names: Sequence[str], results: Sequence[Evaluated]) -> tuple[Figure, dict[str, Any]]:
    columns = min(3, len(names))
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(2.5 + 3 * columns, 0.5 + (0.9 + 0.3 * len(results)) * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
    for spare in grid[len(names) :]:
        spare.remove()
    for name, panel in zip(names, grid, strict=False):
        panel.set_title(name, fontsize=10)
        panel.set_yticks(range(len(results)), labels(results), parse_math=False)
        panel.set_ylim(len(results) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=5)
        panel.grid(axis="x", alpha=0.3)
    return figure, dict(zip(names, grid, strict=False))


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=120)
