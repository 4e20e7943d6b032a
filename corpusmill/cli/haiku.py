from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corpusmill.cli import haiku_common as shared
from corpusmill.cli import haiku_study, llm_common, model_common
from corpusmill.cli.common import HomeOption, note, open_home
from corpusmill.errors import CorpusmillError

app = typer.Typer(
    name="haiku",
    no_args_is_help=True,
    help="Check, select and generate Japanese haiku.\n\nExample: corpusmill haiku check entries.csv",
)
app.add_typer(haiku_study.commands)

_FILE_HELP = "A table with `text`, or a .txt file with one haiku a line."


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help=f"{_FILE_HELP} A `reading` in kana makes the count exact.")],
    output_format: shared.RowFormatOption = "table",
    encoding: shared.EncodingOption = "utf-8",
    home: HomeOption = None,
) -> None:
    """Count morae, and find the 5-7-5 split, the season word and the cutting words.

    Example: corpusmill haiku check entries.csv --format jsonl
    """
    from msgspec import structs

    from corpusmill.config.home import Home
    from corpusmill.transforms.haiku import form
    from corpusmill.transforms.haiku.seasons import SeasonWords
    from corpusmill.transforms.haiku.text import MAX_CHARACTERS
    from corpusmill.verse.haiku.files import read_haiku
    from corpusmill.warehouse.season_words import stored_season_words

    season_words = SeasonWords(stored_season_words(Home.find(home)))
    checked, broken, unused_readings = 0, 0, []

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal checked, broken
        for row in read_haiku(file, encoding):
            text, reading = row.values.get("text", ""), row.values.get("reading")
            if row.problem or len(text) > MAX_CHARACTERS:
                broken += 1
                note(f"{file}, line {row.line}: {row.problem or f'over the limit of {MAX_CHARACTERS} characters'}.")
                continue
            result = form.check(text, reading, season_words)
            checked += 1
            if reading and result.guessed:
                unused_readings.append(row.line)
            own_id = {"id": row.extra["id"]} if "id" in row.extra else {}
            yield {"line": row.line, **own_id, "text": text, **structs.asdict(result)}

    shared.print_rows(rows(), ("line", "text", *form.Form.__struct_fields__), output_format)
    if unused_readings:
        count, first = len(unused_readings), unused_readings[0]
        note(f"Readings that are not in kana, and so were guessed: {count:,}. First: line {first}.")
    if broken:
        raise CorpusmillError(f"{broken:,} rows of {file} could not be read, and {checked:,} were checked.")
    if not checked:
        raise CorpusmillError(f"{file} holds no haiku.")


@app.command()
def kigo(
    file: Annotated[Path, typer.Argument(help="A table with `kigo` and `season`, and perhaps `reading`.")],
    encoding: shared.EncodingOption = "utf-8",
    home: HomeOption = None,
) -> None:
    """Import your list of season words. It replaces any earlier one, and comes before the built-in words.

    Example: corpusmill haiku kigo saijiki.csv
    """
    from corpusmill.verse.haiku.files import read_season_words
    from corpusmill.warehouse.haiku import import_season_words

    words = read_season_words(file, encoding)
    stored = import_season_words(*open_home(home), words)
    typer.echo(f"Imported {len(words):,} season words" + (f", and checked {stored:,} haiku again." if stored else "."))


@app.command()
def select(
    theme: shared.ThemeOption,
    file: Annotated[Path | None, typer.Argument(help=f"{_FILE_HELP} Without it, the warehouse is searched.")] = None,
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
    seed: shared.SeedOption = 0,
    dry_run: shared.DryRunOption = False,
    prompts: shared.PromptsOption = None,
    output_format: shared.RowFormatOption = "table",
    encoding: shared.EncodingOption = "utf-8",
    llm: llm_common.LlmOption = None,
    llm_url: llm_common.LlmUrlOption = None,
    llm_local: llm_common.LlmLocalOption = False,
    llm_key_env: llm_common.LlmKeyOption = None,
    concurrency: llm_common.ConcurrencyOption = None,
    home: HomeOption = None,
) -> None:
    """Have a language model choose the best haiku on a theme. An interrupted run resumes from the cache.

    Example: corpusmill haiku select entries.csv --theme 車のある暮らし --top 30 --dry-run
    """
    from corpusmill.config.home import Home
    from corpusmill.verse.haiku import selection

    if file and keyword:
        raise CorpusmillError("--keyword searches the warehouse. Give either it or a file.")
    model = {"model": llm, "base_url": llm_url, "local": llm_local, "api_key_env": llm_key_env}
    with shared.judging(home, theme, prompts, dry_run, concurrency=concurrency, **model) as judge:
        if file:
            candidates, repeats = selection.from_file(file, encoding)
            shared.note_repeats(file, repeats)
        else:
            candidates, found = selection.from_warehouse(Home.find(home), judge, keyword or (), per_keyword)
            hits = ", ".join(f"{word} {count:,}" for word, count in found.items())
            note(f"Found: {hits}." if found else "The keywords are not known yet, so this reckons with the most haiku.")
        result = selection.select(judge, candidates, method, top, seed)
    sizes = [*(round_.size for round_ in result.rounds), result.rounds[-1].keep if result.rounds else 1]
    calls = sum(round_.calls for round_ in result.rounds)
    note(f"Rounds: {' → '.join(map('{:,}'.format, sizes))}, in {calls:,} selection calls.")
    if top and top > len(candidates):
        note(f"There are only {len(candidates):,} distinct candidates.")
    if dry_run:
        return shared.print_estimates(judge, output_format)
    rows = result.rows(everyone=everyone)
    shared.print_rows(rows, [name for name in rows[0] if any(row[name] is not None for row in rows)], output_format)


@app.command("prompts")
def copy_prompts(
    folder: Annotated[Path | None, typer.Argument(help="By default prompts/haiku in the data folder.")] = None,
    home: HomeOption = None,
) -> None:
    """Write out the built-in prompts for you to edit. Files that are already there stay as they are.

    Example: corpusmill haiku prompts my-prompts
    """
    from corpusmill.config.home import Home
    from corpusmill.verse.haiku.prompts import copy_prompts
    from corpusmill.verse.haiku.selection import prompts_folder

    folder = folder or prompts_folder(Home.find(home))
    typer.echo(f"Wrote {len(copy_prompts(folder))} prompts to {folder}.")


@app.command()
def generate(
    model: Annotated[str, typer.Argument(help="The folder from `train haiku`, or its name on the Hub.")],
    samples: Annotated[int, typer.Option("--samples", "-n", min=1, help="Verses to draw; only some are kept.")] = 5000,
    temperature: model_common.TemperatureOption = None,
    top_k: model_common.TopKOption = None,
    top_p: model_common.TopPOption = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed draws the same verses; another adds more.")] = 0,
    device: model_common.DeviceOption = "auto",
    home: HomeOption = None,
) -> None:
    """Sample a model, and store the new verses that have 5-7-5 and a season word, with the model's score.

    Example: corpusmill haiku generate models/haiku --samples 100000
    """
    found, settings = open_home(home)
    with model_common.model_work() as progress:
        from corpusmill.verse.haiku.generation import generate_haiku

        sampling = model_common.sampling_from(temperature=temperature, top_k=top_k, top_p=top_p, seed=seed)
        result = generate_haiku(found, settings, model, samples, sampling, device, progress)
    dropped = "".join(f", {why} {count:,}" for why, count in result.dropped.most_common())
    typer.echo(f"Sampled {result.sampled:,}: kept {result.kept:,}{dropped}.")
    if not result.kept:
        note("None was kept. Give another --seed or more --samples, or train the model for longer.")
