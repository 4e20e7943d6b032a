"""The commands that look at the warehouse and look after it: sql, status, report, rebuild and remove."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corpusmill.api.corpus import Corpus
from corpusmill.cli.options import ClusterOption, FormatOption, HomeOption, YesOption, confirm, open_corpus
from corpusmill.cli.output import note, print_table, show
from corpusmill.text import counted

app = typer.Typer()

_CONSTANT = re.compile(r"\s*select\b(?!.*\b(?:from|describe|summarize|pivot)\b)[^;]*+;?\s*", re.IGNORECASE | re.DOTALL)
_TABLE_ROWS = 1000
_TABLE_CELL_CHARACTERS = 300


@app.command()
def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="A DuckDB query. The views include articles, rejects and runs.")
    ],
    output: Annotated[
        Literal["table", "csv", "jsonl"],
        typer.Option("--format", help="table shortens long results. csv and jsonl give everything."),
    ] = "table",
    home: HomeOption = None,
) -> None:
    """Query the corpus with SQL.

    Example: corpusmill sql "select outlet, category, count(*) from articles group by all"
    """
    from corpusmill.warehouse.storage.catalog import connect

    found = Corpus(home).home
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
            {"table": _print_table, "csv": _print_csv, "jsonl": _print_jsonl}[output](columns, rows)


def _in_single_precision(positions: set[int], row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Python would print the FLOAT 0.037 as 0.03700000047683716."""
    return tuple(float(f"{value:.7g}") if value and n in positions else value for n, value in enumerate(row))


def _print_table(columns: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    print_table(columns, ([_shortened(value) for value in row] for row in islice(rows, _TABLE_ROWS)), as_blocks=True)
    if next(rows, None):
        note(f"These are the first {_TABLE_ROWS:,} rows. Use --format csv or jsonl to get all of them.")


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


@app.command()
def status(
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OUTLET", help="Accept this outlet's changes as normal, so that it is healthy again. Repeatable."
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if an outlet is unhealthy.")] = False,
    output: FormatOption = "table",
    home: HomeOption = None,
) -> None:
    """Show the size of the corpus, and whether each outlet is still crawled correctly.

    Example: corpusmill status --clear digi24
    """
    import msgspec

    corpus = Corpus(home)
    if clear:
        was = corpus.clear_health(clear)
        for name in clear:
            note(f"Cleared {name}: {was[name]}." if name in was else f"{name} has no fault to clear.")
    current = corpus.status()
    if output == "json":
        typer.echo(msgspec.json.encode(current).decode())
    elif current.collections or current.health:
        show(current)
        if current.unhealthy:
            note(
                "Run `corpusmill outlets check OUTLET` to find the cause. "
                "If the change is normal, accept it with `corpusmill status --clear OUTLET`."
            )
    else:
        typer.echo(f"There is no data in {corpus.path} yet. Try `corpusmill crawl --language ro`, or give --home.")
    if check and current.unhealthy:
        raise typer.Exit(1)


@app.command()
def report(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write. The default is report.html in the data folder."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Count unique words exactly. By default, a large corpus gets an estimate.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Write a report on the corpus as one HTML file, and print its path.

    Example: corpusmill report --out corpus.html
    """
    typer.echo(open_corpus(home).report(out, exact=exact))


@app.command()
def rebuild(cluster: ClusterOption = None, home: HomeOption = None) -> None:
    """Process the archived pages and rows again, with the current settings.

    This needs no network. Articles keep their splits, and removed articles do not return.

    Example: corpusmill rebuild
    """
    show(open_corpus(home).rebuild(cluster=cluster))


@app.command()
def remove(
    targets: Annotated[
        list[str], typer.Argument(metavar="TARGET...", help="An article's URL or id, or an outlet's name.")
    ],
    undo_import: Annotated[
        bool,
        typer.Option(
            "--undo-import",
            help="The targets are imported files. Delete their rows, but allow them to be imported again.",
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the documents, and remove nothing.")] = False,
    yes: YesOption = False,
    home: HomeOption = None,
) -> None:
    """Delete articles or outlets permanently.

    They are deleted from the tables, the photos and the archive. Later crawls and imports will not store them again.

    Example: corpusmill remove https://example.ro/stiri/un-articol-123
    """
    corpus = open_corpus(home)
    job = corpus.undo_import if undo_import else corpus.remove
    if not (yes or dry_run):
        documents = counted(job(targets, dry_run=True).documents, "document") + ("" if undo_import else " permanently")
        confirm(f"Remove {documents}?", f"Nothing was removed. This would remove {documents}.")
    show(removed := job(targets, dry_run=dry_run))
    if removed.releases:
        typer.echo("Run `corpusmill releases withdraw` to delete those releases, here and on the Hub.")
