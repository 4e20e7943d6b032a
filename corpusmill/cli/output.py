"""What commands print: results on standard output, and notes and progress on standard error."""

import gc
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from corpusmill.api import models
from corpusmill.api.display import Note, Result, Table
from corpusmill.api.scores import Scores
from corpusmill.batching import batches
from corpusmill.config.home import Home
from corpusmill.progress import Progress, bars, silent
from corpusmill.text import harmless

if TYPE_CHECKING:
    from corpusmill.training.evaluation.scores import Evaluated
    from corpusmill.training.llm import Llm

_PIPED_WIDTH = 200
_DRAWN_ROWS = 200  # Rich takes over a millisecond a row.
_LEAST_WIDTH, _MOST_PADDING, _GAP = 12, 60, 3
_SECONDS_A_LOG_LINE = 15
_PARAMETER = re.compile(r"""`([a-z][a-z_]*)=(|True|[\d.]+|"[^"`]*"|\{"[^"`]*": [^`{}]*\})`""")
_FLAGS = {  # The other flags are spelt as their parameters are.
    "allow_hosts": "allow-host",
    "api_key_env": "llm-key-env",
    "base_url": "llm-url",
    "exports": "export",
    "keywords": "keyword",
    "languages": "language",
    "local": "llm-local",
    "mapping": "map",
    "only_outlets": "only-outlet",
    "outlets": "outlet",
    "settings": "set",
}


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    typer.echo(with_flags(harmless(message)), err=True)


def with_flags(message: str) -> str:
    """Jobs name Python parameters, as in `date_order="dmy"`. Here that is --date-order dmy."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        value = "" if value == "True" else value.strip("{}").replace('": ', "=", 1).replace('"', "")
        return f"--{_FLAGS.get(name, name.replace('_', '-'))} {value}".rstrip()

    return _PARAMETER.sub(flag, message)


def show(result: Result) -> None:
    for part in result.describe():
        if isinstance(part, Table):
            print_table(*part)
        elif isinstance(part, Note):
            note(part)
        else:
            typer.echo(harmless(part))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None, *, as_blocks: bool = False
) -> None:
    """With `as_blocks`, a row that has too many columns to read comes a field a line."""
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    def plain(value: object) -> Text:  # Rich would read markup in a string.
        return Text(harmless(value))

    rows, console = list(rows), Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    widths = (max(len(str(value)) for value in column) for column in zip(columns, *rows, strict=True))
    if as_blocks and rows and sum(min(width, _LEAST_WIDTH) + _GAP for width in widths) > console.width:
        console.print(plain(_blocks(columns, rows)), soft_wrap=True)
        return
    numeric = [any(type(row[position]) in (int, float) for row in rows) for position in range(len(columns))]
    if len(rows) > _DRAWN_ROWS:
        _print_padded([columns, *rows], numeric, title)
        return
    drawn = table.Table(
        title=plain(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for name, is_numeric in zip(columns, numeric, strict=True):
        drawn.add_column(plain(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*map(plain, row))
    console.print(drawn)


def _print_padded(rows: list[Sequence[object]], numeric: list[bool], title: str | None) -> None:
    """A line a row, unwrapped. One long cell does not widen its whole column."""
    from rich.cells import cell_len

    cells = [[harmless(value).replace("\n", " / ") for value in row] for row in rows]
    widths = [min(max(map(cell_len, column)), _MOST_PADDING) for column in zip(*cells, strict=True)]
    if title:
        print(harmless(title))
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True))
        print("", (" " * _GAP).join(padded).rstrip())


def _blocks(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    width = max(map(len, columns))
    lines = []
    for row in rows:
        for name, value in zip(columns, row, strict=True):
            text = harmless(value).replace("\n", "\n" + " " * (width + 2))
            lines.append(f"{name:{width}}  {text}".rstrip())
        lines.append("")
    return "\n".join(lines[:-1])


def print_rows(rows: Iterable[dict[str, Any]], columns: Sequence[str], output_format: str) -> None:
    """JSON Lines has all of each row. CSV has `columns`, and a table those of them that some row fills."""
    if output_format == "jsonl":
        from msgspec.json import Encoder

        sys.stdout.writelines(Encoder().encode_lines(batch).decode() for batch in batches(rows, 256))
    elif output_format == "csv":
        from corpusmill.tabular import write_csv

        write_csv(([_cell(row.get(name)) for name in columns] for row in rows), columns, sys.stdout)
    elif rows := list(rows):
        filled = [name for name in columns if any(row.get(name) is not None for row in rows)]
        print_table(filled, ([_rounded(_cell(row.get(name))) for name in filled] for row in rows))


def _cell(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def _rounded(value: object) -> object:
    return round(value, 3) if isinstance(value, float) else value


def show_scores(results: Sequence["Evaluated"], output_format: str) -> None:
    import json

    if output_format == "json":
        shown = results[0].flat() if len(results) == 1 else [one.labelled() for one in results]
        typer.echo(json.dumps(shown, indent=2))
        show_notes(results)
    else:
        show(Scores(results))


def show_notes(results: Sequence["Evaluated"]) -> None:
    for message in Scores(results).notes:
        note(message)


def keep_scores(results: Sequence["Evaluated"], home: Path | None, out: Path | None) -> None:
    models.keep_scores(results, Home.find(home) if find_spec("duckdb") else None, out)
    if out:
        note(f"Saved in {out}.")
    if not find_spec("duckdb"):
        note("DuckDB is not installed here, so the scores are not added to the `evaluations` view.")


@contextmanager
def reporting_usage(llm: "Llm | None") -> Iterator[None]:
    """Say what was spent, even if the work then fails."""
    try:
        yield
    finally:
        if llm and (llm.usage.calls or llm.usage.cached):
            note(f"{llm.settings.model}: {llm.usage}.")


def hide_hub_bars_from_logs() -> None:
    """Call it before the Hub's client is imported."""
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@contextmanager
def model_work() -> Iterator[Progress]:
    """Check that the training packages are there, quieten them, and yield a callback that shows progress.

    Enter it before importing them. Outside a terminal, progress is a line now and then.
    """
    from corpusmill.training.settings import is_first_process

    models.require_training()
    gc.set_threshold(50_000)  # Importing torch makes a million objects, and little garbage.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    hide_hub_bars_from_logs()
    if not is_first_process():
        yield silent
        return
    logged_at = time.monotonic()

    def log(stage: str, done: int, total: int, detail: str = "") -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _SECONDS_A_LOG_LINE or (detail and done == total):
            logged_at = time.monotonic()
            note(f"{stage} {done:,}/{total:,} {detail}".rstrip())

    with bars(otherwise=log) as progress:
        yield progress
