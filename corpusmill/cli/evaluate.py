from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corpusmill.cli import model_common as shared
from corpusmill.cli.common import HomeOption, note

if TYPE_CHECKING:
    from corpusmill.training.evaluation.scores import Evaluated, Score

app = typer.Typer()

FormatOption = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the result.")]
OwnReleaseOption = Annotated[
    Path | None,
    typer.Option("--release", metavar="DIR", help="A folder or NAME; else the one the model was trained on."),
]
MetricsOption = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Of perplexity, category_rank_accuracy, image_rank_accuracy, bleu, rouge1, bertscore, bleurt, lengths "
        "and copy_rate. By default, all that can be measured.",
    ),
]
SaveOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Save the scores, the generations and plots here.")
]
IncludePromptOption = Annotated[
    bool, typer.Option("--include-prompt", help="Score the prompt too, which flatters any model.")
]
BertScoreOption = Annotated[str | None, typer.Option(metavar="MODEL", help="In place of multilingual BERT.")]
BleurtOption = Annotated[str | None, typer.Option(metavar="MODEL", help="In place of lucadiliello/BLEURT-20.")]


@app.command()
def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Folders, or names on the Hub.")],
    release: OwnReleaseOption = None,
    split: Annotated[Literal["test", "validation", "train"], typer.Option(help="The split to score.")] = "test",
    metrics: MetricsOption = None,
    limit: shared.LimitOption = None,
    output_format: FormatOption = "table",
    out: SaveOption = None,
    include_prompt: IncludePromptOption = False,
    prompt_words: Annotated[int, typer.Option(min=1, help="The words of each article to continue from.")] = 100,
    context_tokens: Annotated[int | None, typer.Option(min=8, help="Let no model see more tokens than this.")] = None,
    temperature: shared.TemperatureOption = None,
    top_k: shared.TopKOption = None,
    top_p: shared.TopPOption = None,
    repetition_penalty: shared.PenaltyOption = None,
    max_tokens: shared.MaxTokensOption = None,
    min_words: shared.MinWordsOption = None,
    max_words: shared.MaxWordsOption = None,
    seed: shared.SeedOption = None,
    bertscore_model: BertScoreOption = None,
    bleurt_model: BleurtOption = None,
    device: shared.DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Score a model on a release, or compare several. The scores also go to the `evaluations` view.

    Example: corpusmill evaluate models/balita jcblaise/gpt2-tagalog --limit 500 --out comparison
    """
    release = release and shared.release_folder(release, home)
    with shared.model_work() as progress:
        from corpusmill.training.evaluation.evaluate import Options, check_models, release_of
        from corpusmill.training.evaluation.evaluate import evaluate as evaluate_model

        sampling = shared.sampling_from(
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            repetition_penalty=repetition_penalty,
            max_tokens=max_tokens,
            min_words=min_words,
            max_words=max_words,
            seed=seed,
        )
        options = Options(
            prompt_words=prompt_words,
            include_prompt=include_prompt,
            sampling=sampling,
            context_tokens=context_tokens,
            bertscore_model=bertscore_model,
            bleurt_model=bleurt_model,
            device=device,
        )
        release = release or release_of(models).folder
        check_models(models)
        check_out(out, models)
        names = metrics.split(",") if metrics else None
        results = [
            evaluate_model(model, release, split=split, metrics=names, limit=limit, options=options, progress=progress)
            for model in models
        ]
    show_scores(results, output_format)
    keep_scores(results, home, out)


def check_out(out: Path | None, models: Sequence[str]) -> None:
    if out:
        from corpusmill.training.evaluation.saving import check_folder

        check_folder(out, models)


def keep_scores(results: Sequence["Evaluated"], home: Path | None, out: Path | None) -> None:
    from importlib.util import find_spec

    from corpusmill.config.home import Home

    if out:
        from corpusmill.training.evaluation.saving import save_evaluations

        save_evaluations(results, out)
        note(f"Saved in {out}.")
    if find_spec("duckdb"):
        from corpusmill.warehouse.storage.history import record_scores

        record_scores(Home.find(home), results)
    else:
        note("DuckDB is not installed here, so the scores are not added to the `evaluations` view.")


def show_scores(results: Sequence["Evaluated"], output_format: str) -> None:
    import json

    from corpusmill.cli.tables import print_table
    from corpusmill.training.evaluation.scores import labels

    if output_format == "json":
        typer.echo(
            json.dumps(results[0].flat() if len(results) == 1 else [one.labelled() for one in results], indent=2)
        )
    else:
        metrics = dict.fromkeys(name for result in results for name in result.scores)
        rows = [[name, *(format_score(result.scores.get(name)) for result in results)] for name in metrics]
        documents = ["documents", *(f"{result.documents:,}" for result in results)]
        print_table(["metric", *labels(results)], [documents, *rows], "Scores, with 95% intervals")
    show_notes(results)


def show_notes(results: Sequence["Evaluated"]) -> None:
    for message in dict.fromkeys(message for result in results for message in result.notes):
        note(message)


def format_score(score: "Score | None") -> str:
    if score is None:
        return ""
    if score.low is None:
        return f"{score.value:,}" if isinstance(score.value, int) else f"{score.value:.3f}"
    digits = 1 if score.value >= 100 else 3
    return f"{score.value:,.{digits}f} ({score.low:,.{digits}f} to {score.high:,.{digits}f})"
