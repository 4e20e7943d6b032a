"""Options and output that the `haiku` commands share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from corpusmill.cli.common import note, open_home, progress_bars
from corpusmill.cli.llm_common import reporting_usage

if TYPE_CHECKING:
    from corpusmill.verse.haiku.judge import Judge

RowFormatOption = Annotated[Literal["table", "jsonl", "csv"], typer.Option("--format")]
EncodingOption = Annotated[str, typer.Option(metavar="NAME", help="Of text files; Japanese Excel saves CSV in cp932.")]
ThemeOption = Annotated[str, typer.Option(help="The theme, such as 車のある暮らし.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Decides the shuffling.")]
PromptsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Your own prompts; else prompts/haiku in the data folder.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Print the calls and tokens, and send nothing.")]


def print_rows(rows: Iterable[dict[str, Any]], columns: Sequence[str], output_format: str) -> None:
    """JSON Lines has all of each row, and the other formats only `columns`."""
    import msgspec

    from corpusmill.cli.tables import print_table
    from corpusmill.tabular import write_csv

    cells = ([_cell(row.get(name)) for name in columns] for row in rows)
    if output_format == "jsonl":
        sys.stdout.writelines(f"{msgspec.json.encode(row).decode()}\n" for row in rows)
    elif output_format == "csv":
        write_csv(cells, columns, sys.stdout)
    else:
        print_table(columns, cells)


def _cell(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else value


@contextmanager
def judging(
    home: Path | None, theme: str, prompts: Path | None, dry_run: bool, **llm_options: Any
) -> Iterator["Judge"]:
    """A judge that shows its progress, and afterwards what it spent or would spend."""
    from corpusmill.training.llm import llm_settings
    from corpusmill.verse.haiku.judge import Judge, open_llm
    from corpusmill.verse.haiku.selection import load_prompts

    found, settings = open_home(home)
    llm = open_llm(llm_settings(settings, **llm_options), dry_run=dry_run)
    with reporting_usage(None if dry_run else llm), progress_bars() as bars:
        tasks: dict[str, Any] = {}

        def show(stage: str, done: int, total: int, detail: str = "") -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield Judge(llm, theme, load_prompts(found, prompts), dry_run=dry_run, progress=show)


def print_estimates(judge: "Judge", output_format: str) -> None:
    columns = ("calls", "cached", "input_tokens", "output_tokens")
    rows: list[dict[str, Any]] = [
        {"stage": stage} | {name: getattr(usage, name) for name in columns} for stage, usage in judge.estimates.items()
    ]
    rows.append({"stage": "total"} | {name: sum(row[name] for row in rows) for name in columns})
    print_rows(rows, ("stage", *columns), "jsonl" if output_format == "json" else output_format)
    note(
        "Nothing was sent. Input tokens are rough, output tokens are the limits, and each malformed reply adds a call."
    )


def note_repeats(file: Path, repeats: int) -> None:
    if repeats:
        note(f"{repeats:,} rows of {file} repeat an earlier haiku, which takes part once.")
