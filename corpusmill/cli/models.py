"""The commands that train, score and run models."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.api import models as api
from corpusmill.api.results import format_score
from corpusmill.cli import options as shared
from corpusmill.cli.options import HomeOption
from corpusmill.cli.output import keep_scores, model_work, note, print_table, show, show_scores
from corpusmill.text import harmless
from corpusmill.training.recipes import recipe_names

app = typer.Typer()
rating = typer.Typer(
    name="rating",
    no_args_is_help=True,
    help="Let people rate generated texts without knowing their source.\n\n"
    "Example: corpusmill rating sheet comparison --out sheet.csv",
)
app.add_typer(rating)


@dataclass(frozen=True)
class _Sampling(shared.SamplingOptions):
    repetition_penalty: shared.PenaltyOption = None
    max_tokens: shared.MaxTokensOption = None
    min_words: shared.MinWordsOption = None
    max_words: shared.MaxWordsOption = None


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help=f"One of {', '.join(recipe_names())}.")],
    release: shared.ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")],
    base: shared.BaseOption = None,
    max_steps: shared.MaxStepsOption = None,
    minutes: Annotated[
        float | None,
        typer.Option(help="Train for this many minutes. `pretrain` also chooses the model's size from this."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="How many passes to make over the training split.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="The examples in one step, over all processes together.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    condition_on: Annotated[
        str | None, typer.Option(help="What the model reads besides the text: image, category, both, none or auto.")
    ] = None,
    image_encoder: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="What reads photos: a ResNet, or `pixels`, which needs no download."),
    ] = None,
    seed: shared.SeedOption = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = None,
    assignments: shared.SetOption = None,
    home: HomeOption = None,
) -> None:
    """Train a model on a release. To resume a stopped run, repeat the command.

    Example: corpusmill train pretrain --release sugbo --out models/sugbo --minutes 30
    """
    settings = shared.settings_from(
        assignments,
        base=base,
        max_steps=max_steps,
        minutes=minutes,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        condition_on=condition_on,
        image_encoder=image_encoder,
        seed=seed,
        device=device,
    )
    from corpusmill.training.settings import is_first_process

    with model_work() as progress:
        trained = api.train(recipe, release, out, settings, home=home, progress=progress)
    if is_first_process():
        show(trained)


@app.command()
@shared.with_option_groups
def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Model folders, or names on the Hub.")],
    *,
    release: shared.OwnReleaseOption = None,
    text: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Score this file in place of a release. Each line is a document, or each row of a table with a "
            "`text` column.",
        ),
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Score minimal pairs: a table with the columns `good`, `bad` and, if you like, `phenomenon`.",
        ),
    ] = None,
    encoding: shared.EncodingOption = "utf-8",
    split: Annotated[Literal["test", "validation", "train"], typer.Option(help="The split to score.")] = "test",
    metrics: shared.MetricsOption = None,
    limit: shared.LimitOption = None,
    output_format: shared.FormatOption = "table",
    out: shared.SaveOption = None,
    include_prompt: shared.IncludePromptOption = False,
    prompt_words: Annotated[
        int, typer.Option(min=1, help="How many words of each article the model gets as its prompt.")
    ] = 100,
    context_tokens: Annotated[
        int | None, typer.Option(min=8, help="Limit every model's context to this many tokens.")
    ] = None,
    sampling: _Sampling,
    bertscore_model: shared.BertScoreOption = None,
    bleurt_model: shared.BleurtOption = None,
    device: shared.DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Score a model, or test whether others are better than the first.

    Each later model is compared with the first by a paired test on the same documents. Documents that a model was
    trained on are left out. The scores also go to the `evaluations` view.

    Example: corpusmill evaluate models/balita jcblaise/gpt2-tagalog --limit 500 --out comparison
    """
    with model_work() as progress:
        api.check_out(out, models)
        scores = api.evaluate(
            models,
            release,
            text=text,
            pairs=pairs,
            encoding=encoding,
            split=split,
            metrics=metrics or None,
            limit=limit,
            include_prompt=include_prompt,
            prompt_words=prompt_words,
            context_tokens=context_tokens,
            bertscore_model=bertscore_model,
            bleurt_model=bleurt_model,
            device=device,
            home=home,
            record=False,
            progress=progress,
            **asdict(sampling),
        )
    show_scores(scores, output_format)  # First, so that a full disk cannot lose them.
    keep_scores(scores, home, out)


@app.command()
def label(
    model: Annotated[str | None, typer.Argument(help="The folder from `train classifier`.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all classifiers and their predictions.")] = False,
    home: HomeOption = None,
) -> None:
    """Predict a class for each stored article, and for later ones. The outlets' own labels do not change.

    Example: corpusmill label models/topics
    """
    from corpusmill.api.corpus import Corpus

    show(Corpus(home).label(model, clear=clear))


@app.command()
@shared.with_option_groups
def generate(
    model: Annotated[str, typer.Argument(help="A model's folder, or its name on the Hub.")],
    *,
    image: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="The article's photo.")] = None,
    category: Annotated[str | None, typer.Option(help="A class that it was trained on, such as Sports.")] = None,
    title: Annotated[str | None, typer.Option(help="Write the body for this title.")] = None,
    prompt: Annotated[str, typer.Option(help="The words that the body begins with.")] = "",
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=100_000, help="How many articles.")] = 1,
    sampling: _Sampling,
    output_format: Annotated[Literal["text", "jsonl"], typer.Option("--format", help="How to print them.")] = "text",
    device: shared.DeviceOption = "auto",
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Write articles with a trained model.

    Example: corpusmill generate models/balita --image photo.jpg --category Sports
    """
    import msgspec

    with model_work() as progress:
        articles = api.generate(
            model,
            prompt,
            title=title,
            category=category,
            image=image,
            count=count,
            device=device,
            progress=progress,
            **asdict(sampling),
        )
    if output_format == "jsonl":
        typer.echo(msgspec.json.Encoder().encode_lines(articles).decode(), nl=False)
    else:
        typer.echo(harmless("\n\n* * *\n\n".join(map(str, articles))))
    if cut := sum(not article.stopped for article in articles):
        which = "The text" if len(articles) == 1 else f"{cut} of the {len(articles)} texts"
        note(f"{which} reached the length limit. For longer texts, raise --max-tokens.")


@rating.command()
def sheet(
    generations: Annotated[Path, typer.Argument(exists=True, help="The folder from `evaluate --out`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV sheet to write. Its key is written beside it.")],
    articles: Annotated[
        int, typer.Option(min=1, help="How many articles. Each gives a row for the real text and for each model.")
    ] = 10,
    seed: Annotated[int, typer.Option(help="Chooses the articles and their order.")] = 0,
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Write a sheet of real and generated texts in random order, to be rated from 1 to 5.

    Example: corpusmill rating sheet comparison --out sheet.csv
    """
    from corpusmill.training.evaluation.rating import write_rating_sheet

    count, key = write_rating_sheet(generations, out, articles, seed)
    typer.echo(f"Wrote {count} texts to {out}. Give each rater a copy, and keep {key} from them.")


@rating.command()
def tally(
    sheets: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="The completed sheets, as CSV or xlsx.")
    ],
    key: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The key made with the sheet.")],
    output_format: shared.FormatOption = "table",
    encoding: shared.EncodingOption = "utf-8",
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Add up the ratings for each model. Rows without a rating are left out.

    Example: corpusmill rating tally ana.xlsx radu.csv --key sheet.key.jsonl
    """
    import msgspec

    from corpusmill.training.evaluation.rating import tally_ratings

    tallies = tally_ratings(key, sheets, encoding)
    if output_format == "json":
        typer.echo(msgspec.json.format(msgspec.json.encode(tallies)).decode())
        return
    rows = [[one.source, one.ratings, format_score(one.mean), format_score(one.good_share)] for one in tallies]
    print_table(["source", "ratings", "mean", "share rated 4 or 5"], rows, "Ratings, with 95% intervals")
