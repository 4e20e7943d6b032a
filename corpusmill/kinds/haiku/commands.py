"""`corpusmill haiku`, and its commands that need no judge."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from corpusmill.cli.options import (
    DeviceOption,
    EncodingOption,
    HomeOption,
    SamplingOptions,
    file_or_stdin,
    open_home,
    with_option_groups,
)
from corpusmill.cli.output import model_work, note, print_rows
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku import select_commands
from corpusmill.kinds.haiku.select_commands import FILE_HELP, RowsFormatOption

app = typer.Typer(
    name="haiku",
    no_args_is_help=True,
    help="Check, select and generate Japanese haiku.\n\nExample: corpusmill haiku check entries.csv",
)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help=f"{FILE_HELP} A `reading` in kana makes the count exact.")],
    output_format: RowsFormatOption = "table",
    encoding: EncodingOption = "utf-8",
    home: HomeOption = None,
) -> None:
    """Count morae, and find the 5-7-5 split, the season word and the cutting words.

    Example: corpusmill haiku check entries.csv --format jsonl
    """
    from msgspec import structs

    from corpusmill.config.home import Home
    from corpusmill.kinds.haiku.inputs import check_file
    from corpusmill.kinds.haiku.prosody.form import Form

    checked, broken, unused_readings = 0, 0, []

    def rows(path: Path) -> Iterator[dict[str, Any]]:
        nonlocal checked, broken
        for row, form in check_file(Home.find(home), path, encoding):
            if not form:
                broken += 1
                note(f"{file}, line {row.line}: {row.problem}.")
                continue
            checked += 1
            if "reading" in row.values and form.guessed:
                unused_readings.append(row.line)
            own_id = {"id": row.extra["id"]} if "id" in row.extra else {}
            yield {"line": row.line, **own_id, "text": row.values.get("text", ""), **structs.asdict(form)}

    with file_or_stdin(file) as path:
        print_rows(rows(path), ("line", "text", *Form.__struct_fields__), output_format)
    if unused_readings:
        count, first = len(unused_readings), unused_readings[0]
        note(f"Readings that are not in kana, and so were guessed: {count:,}. First: line {first}.")
    if broken:
        raise CorpusmillError(f"{broken:,} of the {broken + checked:,} rows in {file} could not be read.")
    if not checked:
        raise CorpusmillError(f"{file} holds no haiku.")


@app.command()
def kigo(
    file: Annotated[Path, typer.Argument(help="A table with `kigo` and `season`, and perhaps `reading`.")],
    encoding: EncodingOption = "utf-8",
    home: HomeOption = None,
) -> None:
    """Import your list of season words. It replaces any earlier one, and comes before the built-in words.

    Example: corpusmill haiku kigo saijiki.csv
    """
    from corpusmill.kinds.haiku.inputs import read_season_words
    from corpusmill.kinds.haiku.season_words import import_season_words

    words = read_season_words(file, encoding)
    stored = import_season_words(*open_home(home), words)
    typer.echo(f"Imported {len(words):,} season words" + (f", and checked {stored:,} haiku again." if stored else "."))


@app.command("prompts")
def copy_prompts(
    folder: Annotated[
        Path | None, typer.Argument(file_okay=False, help="By default prompts/haiku in the data folder.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write out the built-in prompts for you to edit. Files that are already there stay as they are.

    Example: corpusmill haiku prompts my-prompts
    """
    from corpusmill.config.home import Home
    from corpusmill.kinds.haiku.judge import copy_prompts, prompts_folder

    folder = folder or prompts_folder(Home.find(home))
    typer.echo(f"Wrote {len(copy_prompts(folder))} prompts to {folder}.")


@app.command()
@with_option_groups
def generate(
    model: Annotated[str, typer.Argument(help="The folder from `train haiku`, or its name on the Hub.")],
    *,
    samples: Annotated[
        int, typer.Option("--samples", "-n", min=1, help="How many to generate. Only some are kept.")
    ] = 5000,
    sampling: SamplingOptions,
    device: DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Generate haiku, and store the new ones that are 5-7-5 and have a season word, with the model's score.

    The same seed draws the same verses, so give another to add more.

    Example: corpusmill haiku generate models/haiku --samples 100000
    """
    found, settings = open_home(home)
    with model_work() as progress:
        from corpusmill.kinds.haiku.generation import generate_haiku
        from corpusmill.training.sampling import Sampling

        result = generate_haiku(found, settings, model, samples, sampling.over(Sampling()), device, progress)
    dropped = "".join(f", {why} {count:,}" for why, count in result.dropped.most_common())
    typer.echo(f"Sampled {result.sampled:,}: kept {result.kept:,}{dropped}.")
    if not result.kept:
        note("None was kept. Give another --seed or more --samples, or train the model for longer.")


app.add_typer(select_commands.app)
