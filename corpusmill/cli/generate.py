from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.cli import model_common as shared
from corpusmill.cli.common import note

app = typer.Typer()


@app.command()
def generate(
    model: Annotated[str, typer.Argument(help="A model's folder, or its name on the Hub.")],
    image: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="The article's photo.")] = None,
    category: Annotated[str | None, typer.Option(help="News, Sports, Entertainment, Crime or Other.")] = None,
    title: Annotated[str | None, typer.Option(help="Write the body for this title.")] = None,
    prompt: Annotated[str, typer.Option(help="The words that the body begins with.")] = "",
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=100_000, help="How many articles.")] = 1,
    temperature: shared.TemperatureOption = None,
    top_k: shared.TopKOption = None,
    top_p: shared.TopPOption = None,
    repetition_penalty: shared.PenaltyOption = None,
    max_tokens: shared.MaxTokensOption = None,
    min_words: shared.MinWordsOption = None,
    max_words: shared.MaxWordsOption = None,
    seed: shared.SeedOption = None,
    output_format: Annotated[Literal["text", "jsonl"], typer.Option("--format", help="How to print them.")] = "text",
    device: shared.DeviceOption = "auto",
    _home: shared.UnusedHomeOption = None,
) -> None:
    """Write articles with a trained model.

    Example: corpusmill generate models/balita --image photo.jpg --category Sports
    """
    import msgspec

    from corpusmill.cli.tables import plain

    with shared.model_work() as progress:
        _check(model, category)
        from corpusmill.training.writer import Writer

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
        articles = Writer.load(model, device).write(
            image=image,
            category=category,
            title=title,
            prompt=prompt,
            count=count,
            sampling=sampling,
            progress=progress,
        )
    if output_format == "jsonl":
        typer.echo(msgspec.json.Encoder().encode_lines(articles).decode(), nl=False)
    else:
        typer.echo(plain("\n\n* * *\n\n".join(map(str, articles))).plain)
    if cut := sum(not article.stopped for article in articles):
        note(f"{cut} of {len(articles)} reached the length limit before the model ended them.")


def _check(model: str, category: str | None) -> None:
    """What can be known before the seconds that importing torch takes."""
    from corpusmill.training.record import ModelRecord
    from corpusmill.training.release import category_named

    if category:
        category_named(category)
    if Path(model).is_dir():
        ModelRecord.locate(model)
