from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corpusmill.cli.common import HomeOption, note, open_home
from corpusmill.cli.llm_common import LlmOptions
from corpusmill.cli.model_common import DeviceOption, model_work
from corpusmill.cli.option_groups import with_option_groups
from corpusmill.cli.verse_common import EncodingOption, SamplingOptions, file_or_stdin, print_rows
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku import options as shared
from corpusmill.kinds.haiku import study_commands as haiku_study

app = typer.Typer(
    name="haiku",
    no_args_is_help=True,
    help="Check, select and generate Japanese haiku.\n\nExample: corpusmill haiku check entries.csv",
)

_FILE_HELP = "A table with `text`, a .txt file with one haiku a line, or - for standard input."
_FormatOption = Annotated[Literal["table", "jsonl", "csv"], typer.Option("--format", help="How to print the result.")]


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help=f"{_FILE_HELP} A `reading` in kana makes the count exact.")],
    output_format: _FormatOption = "table",
    encoding: EncodingOption = "utf-8",
    home: HomeOption = None,
) -> None:
    """Count morae, and find the 5-7-5 split, the season word and the cutting words.

    Example: corpusmill haiku check entries.csv --format jsonl
    """
    from msgspec import structs

    from corpusmill.config.home import Home
    from corpusmill.kinds.haiku.checking import check_file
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
    from corpusmill.kinds.haiku.files import read_season_words
    from corpusmill.kinds.haiku.rows import import_season_words

    words = read_season_words(file, encoding)
    stored = import_season_words(*open_home(home), words)
    typer.echo(f"Imported {len(words):,} season words" + (f", and checked {stored:,} haiku again." if stored else "."))


@app.command()
@with_option_groups
def select(
    file: Annotated[Path | None, typer.Argument(help=f"{_FILE_HELP} Without it, the warehouse is searched.")] = None,
    *,
    judging: shared.Judging,
    method: Annotated[
        Literal["simple", "scores", "scenarios", "both", "staged"],
        typer.Option(help="What the model is shown beside the haiku. staged: scenarios in round 1, then scores."),
    ] = "scores",
    top: Annotated[int | None, typer.Option(min=1, help="How many; by default the paper's one to four.")] = None,
    keyword: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Search for this, and not the model's words. Repeatable.")
    ] = None,
    per_keyword: Annotated[int, typer.Option(min=1, max=10_000, help="Candidates for each keyword.")] = 200,
    everyone: Annotated[bool, typer.Option("--all", help="List the other candidates after the winners.")] = False,
    output_format: _FormatOption = "table",
    encoding: EncodingOption = "utf-8",
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Have a language model choose the best haiku on a theme. An interrupted run resumes from the cache.

    Example: corpusmill haiku select entries.csv --theme 車のある暮らし --top 30 --dry-run
    """
    from corpusmill.config.home import Home
    from corpusmill.kinds.haiku import selection

    if file and keyword:
        raise CorpusmillError("--keyword searches the warehouse. Give either it or a file.")
    with judging.judge(llm_options, home) as judge:
        if file:
            with file_or_stdin(file) as path:
                candidates, repeats = selection.from_file(path, encoding)
            if repeats:
                note(f"{repeats:,} rows of {file} repeat an earlier haiku, which takes part once.")
        else:
            candidates, found = selection.from_warehouse(Home.find(home), judge, keyword or (), per_keyword)
            hits = ", ".join(f"{word} {count:,}" for word, count in found.items())
            note(f"Found: {hits}." if found else "The keywords are not known yet, so this reckons with the most haiku.")
        result = selection.select(judge, candidates, method, top, judging.seed)
    sizes = [*(round_.size for round_ in result.rounds), result.rounds[-1].keep if result.rounds else 1]
    calls = sum(round_.calls for round_ in result.rounds)
    note(f"Rounds: {' → '.join(map('{:,}'.format, sizes))}, in {calls:,} selection calls.")
    if top and top > len(candidates):
        note(f"There are only {len(candidates):,} distinct candidates.")
    if judging.dry_run:
        return shared.print_estimates(judge, output_format)
    rows = result.rows(everyone=everyone)
    print_rows(rows, [name for name in rows[0] if any(row[name] is not None for row in rows)], output_format)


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
    from corpusmill.kinds.haiku.prompts import copy_prompts, prompts_folder

    folder = folder or prompts_folder(Home.find(home))
    typer.echo(f"Wrote {len(copy_prompts(folder))} prompts to {folder}.")


@app.command()
@with_option_groups
def generate(
    model: Annotated[str, typer.Argument(help="The folder from `train haiku`, or its name on the Hub.")],
    *,
    samples: Annotated[int, typer.Option("--samples", "-n", min=1, help="Verses to draw; only some are kept.")] = 5000,
    sampling: SamplingOptions,
    device: DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Sample a model, and store the new verses that have 5-7-5 and a season word, with the model's score.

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


app.add_typer(haiku_study.commands)
