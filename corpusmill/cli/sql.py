import re
import sys
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

import typer

from corpusmill.cli.common import HomeOption, note

app = typer.Typer()

_CONSTANT = re.compile(r"\s*select\b(?!.*\b(?:from|describe|summarize|pivot)\b)[^;]*+;?\s*", re.IGNORECASE | re.DOTALL)
_TABLE_ROWS = 1000
_TABLE_CELL_CHARACTERS = 300


class Format(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


@app.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL over articles, rejects, runs and more.")],
    output: Annotated[Format, typer.Option("--format", help="csv and jsonl give every row, whole.")] = Format.table,
    home: HomeOption = None,
) -> None:
    """Query the warehouse.

    Example: corpusmill sql "select outlet, category, count(*) from articles group by all"
    """
    from corpusmill.config.home import Home
    from corpusmill.warehouse.storage.catalog import connect

    found = Home.find(home)
    if not found.exists:
        note(f"There is no data in {found.root} yet, so the views are empty.")
    # Making empty tables takes a second, which a query that names no table need not wait for.
    with connect(found, with_views=found.exists or not _CONSTANT.fullmatch(query)) as connection:
        result = connection.execute(query)
        if result is not None and result.description:
            columns = [column[0] for column in result.description]
            rows: Iterator[tuple[Any, ...]] = chain.from_iterable(iter(lambda: result.fetchmany(1000), []))
            if singles := {n for n, column in enumerate(result.description) if str(column[1]) == "FLOAT"}:
                rows = map(partial(_in_single_precision, singles), rows)
            {Format.table: _print_table, Format.csv: _print_csv, Format.jsonl: _print_jsonl}[output](columns, rows)


def _in_single_precision(positions: set[int], row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Python would print the FLOAT 0.037 as 0.03700000047683716."""
    return tuple(float(f"{value:.7g}") if value and n in positions else value for n, value in enumerate(row))


def _print_table(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    from corpusmill.cli.tables import print_table

    print_table(columns, ([_shortened(value) for value in row] for row in islice(rows, _TABLE_ROWS)), as_blocks=True)
    if next(rows, None):
        note(f"These are the first {_TABLE_ROWS:,} rows. --format csv or jsonl gives all of them.")


def _shortened(value: object) -> object:
    too_long = isinstance(value, str) and len(value) > _TABLE_CELL_CHARACTERS
    return f"{str(value)[:_TABLE_CELL_CHARACTERS]}…" if too_long else value


def _print_csv(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    from corpusmill.tabular import write_csv

    write_csv(rows, columns, sys.stdout, bom=False)


def _print_jsonl(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    keys: list[str] = []
    for name in columns:  # A join can give two columns one name, and JSON would keep only the last.
        keys.append(f"{name}_{len(keys) + 1}" if name in keys else name)
    for row in rows:
        sys.stdout.buffer.write(encoder.encode(dict(zip(keys, row, strict=True))) + b"\n")
