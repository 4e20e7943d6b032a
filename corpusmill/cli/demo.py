import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from corpusmill.api import models
from corpusmill.api.corpus import Corpus
from corpusmill.api.results import Released
from corpusmill.cli.output import model_work, note, print_table, show_scores
from corpusmill.config.home import Home
from corpusmill.progress import Progress
from corpusmill.text import harmless

app = typer.Typer()

# Raw pixels stand in for ResNet-50, which would be a download.
_TINY_MODEL = {"base": "tiny", "image_encoder": "pixels", "max_steps": 15, "validate_every": 3}
_METRICS = ("perplexity", "category_rank_accuracy", "image_rank_accuracy", "bleu")
_QUERIES = (
    "select outlet, published_on, category, words, title from articles order by published_at desc limit 5",
    "select category, count(*) as articles, count(image_path) as photos from articles group by all order by 1",
    "select outlet, reason, detail from rejects order by reason",
)


@app.command()
def demo(
    train: Annotated[bool, typer.Option("--train", help="Also train and try a tiny model.")] = False,
    home: Annotated[
        Path | None,
        typer.Option(
            "--home",
            metavar="DIR",
            help="The data folder. The default is $CORPUSMILL_HOME, or ./corpusmill-demo if that is not set.",
        ),
    ] = None,
) -> None:
    """Try corpusmill offline, on four fictional newspapers.

    The demo crawls them, runs some queries, and makes two releases and a report. If the data folder has other data,
    the demo uses a new folder.

    Example: corpusmill demo --train
    """
    from corpusmill.config.settings import Settings
    from corpusmill.demo.job import choose_home, release_papers
    from corpusmill.records import SPLITS

    if train:
        models.require_training()  # Now, and not after the crawl.
    folder, occupied = choose_home(home)
    if occupied:
        note(f"{occupied.root} holds other data, so the demo's fictional articles go to {folder.root} instead.")
    _crawl(folder)
    _query(folder)

    _heading("Release")
    releases = release_papers(folder)
    rows = [(one.label, *(one.counts[split] for split in SPLITS), _short(one.folder)) for one in releases.values()]
    print_table(["release", *SPLITS, "folder"], rows)
    if train:
        with model_work() as progress:
            _train(folder, releases["fil"], progress)

    _heading("Report")
    typer.echo(f"Open {Corpus(folder, settings=Settings()).report().as_uri()}\n")
    _suggest(folder, train)


def _crawl(home: Home) -> None:
    from corpusmill.demo.job import crawl_papers

    _heading("Crawl")
    typer.echo("Four fictional newspapers on 127.0.0.1 are crawled twice. The second crawl fetches only new stories.")
    rows = [
        (number, run.outlet, run.language, ", ".join(run.routes), run.fetched, run.kept, run.rejected)
        for number, runs in enumerate(crawl_papers(home), 1)
        for run in runs
    ]
    if rows:
        print_table(["crawl", "outlet", "language", "routes", "fetched", "kept", "rejected"], rows)
    else:
        typer.echo("An earlier demo stored all their stories here, so there is nothing to fetch.\n")


def _query(home: Home) -> None:
    _heading("Query")
    with Corpus(home).connect() as sql:
        for query in _QUERIES:
            typer.secho(query, dim=True)
            result = sql.execute(query)
            print_table([column[0] for column in result.description], result.fetchall())


def _train(home: Home, release: Released, progress: Progress) -> None:
    from corpusmill.demo.drawings import draw_photo
    from corpusmill.training.evaluation.evaluate import Options, evaluate
    from corpusmill.training.sampling import Sampling
    from corpusmill.training.writer import Writer

    os.environ.setdefault("CORPUSMILL_CACHE", str(home.state / "cache"))  # The demo leaves nothing outside its folder.
    model, sampling = home.models / f"{release.name}-v{release.version}", Sampling(max_tokens=60)
    trained = models.train("filipino-psa", release, model, _TINY_MODEL, progress=progress)
    options = Options(prompt_words=20, sampling=sampling)
    scores = evaluate(model, metrics=_METRICS, required=False, options=options, progress=progress)
    if not trained.already_finished:
        models.keep_scores([scores], home, None)
    photo = home.state / "demo-photo.jpg"
    photo.write_bytes(draw_photo("field", "a new photo"))
    (article,) = Writer.load(model).write(image=photo, category="Sports", sampling=sampling)

    _heading("Train and evaluate")
    typer.echo(f"A tiny filipino-psa model, trained from scratch on {release.label}, is in {_short(model)}.")
    show_scores([scores], "table")
    _heading("Generate")
    typer.echo(f"The model gets a photo and the class Sports. It has read only {release.counts['train']} articles,")
    typer.echo("so expect nonsense.\n")
    typer.echo(f"{harmless(article)}\n")


def _suggest(home: Home, trained: bool) -> None:
    option = f"--home {shlex.quote(_short(home.root))}"
    commands = [
        f"status {option}",
        f"""sql {option} "select title, body from articles where category = 'Sports'\"""",
        *([] if trained else [f"demo --train {option}"]),
        "crawl --language ro --limit 20 --home corpusmill-data",
    ]
    program = "uv run corpusmill" if "UV_RUN_RECURSION_DEPTH" in os.environ else "corpusmill"  # Set by `uv run`.
    _heading("Next")
    typer.echo("".join(f"  {program} {command}\n" for command in commands), nl=False)
    typer.echo("The last command crawls real outlets. Keep real and fictional articles in separate folders.\n")
    typer.echo(f"To search, read and audit the demo's articles in your browser, run:\n  {program} explore {option}")


def _heading(text: str) -> None:
    typer.secho(f"== {text} ==", bold=True, fg="cyan")


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
