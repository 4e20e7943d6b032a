"""`corpusmill reproduce`, which runs the news papers' experiments."""

from pathlib import Path
from typing import Annotated

import typer

from corpusmill.api.models import check_out, release_folder, sampling_from
from corpusmill.api.results import format_score
from corpusmill.cli.options import (
    BaseOption,
    BertScoreOption,
    BleurtOption,
    DeviceOption,
    FormatOption,
    HomeOption,
    IncludePromptOption,
    LimitOption,
    MaxStepsOption,
    MetricsOption,
    OwnReleaseOption,
    ReleaseOption,
    SaveOption,
    SetOption,
    settings_from,
)
from corpusmill.cli.output import keep_scores, model_work, note, print_table, show_notes, show_scores

app = typer.Typer(
    name="reproduce",
    no_args_is_help=True,
    help="Repeat an experiment of the Filipino or Romanian paper.\n\n"
    "Example: corpusmill reproduce romanian models/stiri --out comparison",
)


@app.command()
def filipino(
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the models, the scores and a plot.")],
    base: BaseOption = None,
    max_steps: MaxStepsOption = None,
    variants: Annotated[
        str | None, typer.Option(metavar="A,B", help="Train only these variants, such as pretrained-both,scratch-both.")
    ] = None,
    separate_projections: Annotated[
        bool, typer.Option("--separate-projections", help="Add a variant in which photo and category share no weights.")
    ] = False,
    limit: LimitOption = None,
    assignments: SetOption = None,
    output_format: FormatOption = "table",
    home: HomeOption = None,
) -> None:
    """Train the paper's six variants, and print its Tables 1 and 2 beside ours. Finished variants are kept.

    Example: corpusmill reproduce filipino --release balita --out models/variants
    """
    settings = settings_from(assignments, base=base, max_steps=max_steps)
    with model_work() as progress:
        from corpusmill.kinds.news.experiments import PAPER_VARIANTS, VARIANTS, filipino_variants
        from corpusmill.training.settings import is_first_process

        names = variants.split(",") if variants else PAPER_VARIANTS
        names = list(dict.fromkeys(names + ["pretrained-both-separate"] * separate_projections))
        check_out(out, [str(out / name) for name in VARIANTS])
        by_name = filipino_variants(release_folder(release, home), out, names, settings, limit, progress)
    if not is_first_process():
        return
    results = {name: result for name, result in by_name.items() if result}
    if output_format == "json":
        show_scores(list(results.values()), output_format)
    else:
        metrics = ("perplexity", "image_rank_accuracy", "category_rank_accuracy", "category_majority_share")
        rows = [
            [
                name,
                *(format_score(result.scores.get(metric)) for metric in metrics),
                ", ".join(f"{figure:.3f}" for figure in VARIANTS[name].published or ()),
            ]
            for name, result in results.items()
        ]
        columns = ["variant", "perplexity", "image rank", "category rank", "majority class", "the paper's three"]
        print_table(columns, rows, "Test split, with 95% intervals")
        show_notes(list(results.values()))
    if skipped := [name for name in by_name if name not in results]:
        note(f"The release lacks the photos or the categories for {', '.join(skipped)}.")
    keep_scores(list(results.values()), home, out)


@app.command()
def romanian(
    model: Annotated[str, typer.Argument(help="The folder of a romanian-scratch model.")],
    against: Annotated[
        str, typer.Option(metavar="MODEL", help="The model to compare with. It gets no further training.")
    ] = "readerbench/RoGPT2-large",
    release: OwnReleaseOption = None,
    paper_lengths: Annotated[
        bool, typer.Option("--paper-lengths", help="Write 600 to 4,000 words, the bounds that the paper states.")
    ] = False,
    include_prompt: IncludePromptOption = False,
    metrics: MetricsOption = None,
    limit: LimitOption = None,
    out: SaveOption = None,
    bertscore_model: BertScoreOption = None,
    bleurt_model: BleurtOption = None,
    output_format: FormatOption = "table",
    device: DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Compare our model with RoGPT2-large on the validation and test splits.

    Both models read each body as one line, with no title and no end token, because RoGPT2 was trained that way.

    Example: corpusmill reproduce romanian models/stiri --limit 500 --out comparison
    """
    with model_work() as progress:
        from corpusmill.kinds.news.experiments import PAPER_WORDS, romanian_comparison
        from corpusmill.training.evaluation.measures import Options

        options = Options(
            include_prompt=include_prompt,
            sampling=sampling_from(**PAPER_WORDS if paper_lengths else {}),
            bertscore_model=bertscore_model,
            bleurt_model=bleurt_model,
            device=device,
        )
        names = metrics.split(",") if metrics else None
        release = release and release_folder(release, home)
        check_out(out, [model, against])
        results = romanian_comparison(model, against, release, names, limit, options, progress)
    show_scores(results, output_format)
    keep_scores(results, home, out)
