"""`corpusmill poem`, and its commands that need no poem model."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from corpusmill.api.models import release_folder
from corpusmill.batching import batches
from corpusmill.cli.options import (
    DryRunOption,
    EncodingOption,
    HomeOption,
    LlmOptions,
    ReleaseOption,
    UnusedHomeOption,
    file_or_stdin,
    with_option_groups,
)
from corpusmill.cli.output import note, print_rows, reporting_usage
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems import write_commands
from corpusmill.progress import bars
from corpusmill.text import harmless

app = typer.Typer(
    name="poem",
    no_args_is_help=True,
    help="Score, write and evaluate Vietnamese poems.\n\nExample: corpusmill poem score poems.jsonl",
)


if TYPE_CHECKING:
    from corpusmill.kinds.poems.prosody.scoring import PoemScore
    from corpusmill.kinds.poems.prosody.standard import Fault
    from corpusmill.tabular import Row


_COLUMNS = ("line", "id", "title", "genre", "scored_as", "score", "length", "tone", "rhyme")
_Scored = tuple["Row", "PoemScore", "list[Fault] | None"]


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="A table with `poem` or `text`, a text file, or - for standard input.")],
    rules: Annotated[
        Literal["standard", "paper"], typer.Option(help="Use `paper` only to compare with the paper's scores.")
    ] = "standard",
    output_format: Annotated[
        Literal["text", "table", "jsonl", "csv"], typer.Option("--format", help="How to print the result.")
    ] = "text",
    genre: write_commands.GenreOption = None,
    faults: Annotated[bool, typer.Option("--faults", help="List each poem's faults in JSON Lines too.")] = False,
    encoding: EncodingOption = "utf-8",
    _home: UnusedHomeOption = None,
) -> None:
    """Score poems for length, tone and rhyme, and mark their faults.

    Example: corpusmill poem score poems.jsonl --rules paper --format jsonl
    """
    from corpusmill.kinds.poems.inputs import read_poems
    from corpusmill.kinds.poems.prosody.forms import require_form
    from corpusmill.kinds.poems.prosody.lines import MAX_CHARACTERS
    from corpusmill.kinds.poems.prosody.scoring import score_poem

    if genre:
        require_form(genre)
    if faults and rules == "paper":
        raise CorpusmillError("Only the standard rules explain faults. Leave out --faults or --rules paper.")
    if faults and output_format in ("table", "csv"):
        raise CorpusmillError(f"--format {output_format} cannot show faults. Use --format jsonl or text.")
    count, broken, total = 0, 0, 0.0

    def scored(rows: Iterable["Row"]) -> Iterator[_Scored]:
        nonlocal count, broken, total
        # Reading many and then scoring many keeps each step's tables in the processor's cache.
        for row in chain.from_iterable(batches(rows, 256)):
            poem = row.values.get("poem", "")
            if row.problem or len(poem) > MAX_CHARACTERS:
                broken += 1
                note(f"{file}, line {row.line}: {row.problem or f'over the limit of {MAX_CHARACTERS:,} characters'}.")
                continue
            if not poem:
                note(f"{file}, line {row.line}: there is no poem, so it scores 0.")
            found: list[Fault] | None = [] if faults or output_format == "text" else None
            result = score_poem(poem, genre or row.values.get("genre"), rules, found)
            count, total = count + 1, total + result.score
            yield row, result, found

    with file_or_stdin(file) as path:
        poems = scored(read_poems(path, encoding))
        if output_format == "text":
            _print_marked(poems)
        else:
            print_rows(map(_fields, poems), _COLUMNS, output_format)
    if broken:
        raise CorpusmillError(f"{broken:,} of the {broken + count:,} rows in {file} could not be read.")
    if not count:
        raise CorpusmillError(f"{file} holds no poems.")
    if count > 1:
        note(f"{count:,} poems, with a mean score of {total / count:.3f} under the {rules} rules.")


def _fields(poem: _Scored) -> dict[str, Any]:
    row, result, faults = poem
    fields: dict[str, Any] = {"line": row.line}
    for name in ("id", "title"):
        if name in row.values:
            fields[name] = row.values[name]
    fields |= result.fields()
    if faults is not None:
        fields["faults"] = [fault._asdict() for fault in faults]
    return fields


def _print_marked(poems: Iterable[_Scored]) -> None:
    from rich.console import Console

    from corpusmill.kinds.poems.prosody.scoring import marked, summary

    console = Console()
    colour = console.is_terminal and not console.no_color
    for row, result, faults in poems:
        name = row.values.get("title") or row.values.get("id") or f"Line {row.line}"
        heading = harmless(f"{name} · {summary(result)}")
        body = marked(row.values.get("poem", ""), faults or [], colour=colour)
        print(typer.style(heading, bold=True) if colour else heading, body, sep="\n", end="\n\n")


@app.command()
@with_option_groups
def pairs(
    *,
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The JSON Lines file to write.")],
    paraphrase: Annotated[bool, typer.Option("--paraphrase", help="Add poem-to-poem pairs; needs an LLM.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use no LLM, even if the settings name one.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many poems of each split.")] = None,
    dry_run: DryRunOption = False,
    llm_options: LlmOptions,
    home: HomeOption = None,
) -> None:
    """Write a prompt for each poem of a release. An LLM writes them if you name one; otherwise they use keywords.

    Example: corpusmill poem pairs --release tho --out pairs.jsonl --llm qwen3 --llm-url http://localhost:8000/v1
    """
    from corpusmill.kinds.poems.pairs import estimate_pairs, make_pairs
    from corpusmill.training.release import Release

    if offline and (paraphrase or llm_options.name_a_model):
        raise CorpusmillError("--offline cannot go with --paraphrase or --llm.")
    source, llm = (
        Release(release_folder(release, home)),
        None if offline else llm_options.client(home, needed=paraphrase),
    )
    if dry_run:
        estimate = estimate_pairs(source, llm, paraphrase=paraphrase, limit=limit) if llm else None
        typer.echo(f"About {estimate} at most." if estimate else "No calls: the prompts would be made offline.")
        return
    with reporting_usage(llm), bars() as progress:
        made = make_pairs(source, out, llm, paraphrase=paraphrase, limit=limit, progress=progress)
    typer.echo(f"{out}: {', '.join(f'{count:,} {task}' for task, count in made.counts.items()) or 'no'} pairs.")
    if made.unanswered:
        note(f"{made.unanswered:,} replies were unusable: those prompts are offline ones, those paraphrases left out.")


@app.command()
def export(
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where the three files go.")],
    pairs_file: Annotated[
        Path | None,
        typer.Option("--pairs", metavar="FILE", help="A file from `poem pairs`. Without it, prompts use keywords."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write the training pairs as chats, the format that hosted fine-tuning takes. Nothing is uploaded.

    Example: corpusmill poem export --release tho --pairs pairs.jsonl --out hosted
    """
    from corpusmill.kinds.poems.pairs import export_pairs
    from corpusmill.training.release import Release

    for split, count in export_pairs(Release(release_folder(release, home)), out, pairs_file).items():
        typer.echo(f"{out / split}.jsonl: {count:,} pairs")


app.add_typer(write_commands.app)
