"""The commands that bring texts in: crawl, import and extract."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.cli.options import DelayOption, HomeOption, kind_option, open_corpus
from corpusmill.cli.output import show
from corpusmill.registry import DEFAULT_KIND

app = typer.Typer()


@app.command()
def crawl(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OUTLET or URL]...", help="An outlet, or the address of a site, section, feed, sitemap or article."
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="L", help="Alone, all of its outlets; with an address, that site's language.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="New articles from each outlet.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day wanted.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day wanted.")] = None,
    delay: DelayOption = None,
    home: HomeOption = None,
) -> None:
    """Fetch what is new into the warehouse, newest first.

    Without --limit or --since, each outlet gets 30 minutes, and the next crawl goes further back.

    Example: corpusmill crawl digi24 pilipino-star-ngayon --limit 20
    """
    runs = open_corpus(home).crawl(
        targets or None, language=language, limit=limit, since=since, until=until, delay=delay
    )
    show(runs)
    if runs.failures:
        raise typer.Exit(1)


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.")],
    language: Annotated[str, typer.Option(metavar="L", help="The language of the texts, such as fil or ro.")],
    kind: Annotated[str, kind_option("What the texts are.")] = DEFAULT_KIND,
    outlet: Annotated[str | None, typer.Option(metavar="NAME", help="The outlet that all the texts are from.")] = None,
    mapping: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="FIELD=COLUMN", help="The column, by name or number, for a field. Repeatable."),
    ] = None,
    keep_splits: Annotated[
        bool, typer.Option("--keep-splits", help="Take splits from a split column, or from names like train.json.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of the photos; else images/ beside each file.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read 01/02/2024 where the column does not show.")
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of CSV and JSON files.")] = "utf-8",
    only_outlet: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out all but this outlet or host. Repeatable.")
    ] = None,
    only_language: Annotated[
        bool, typer.Option("--only-language", help="Leave out a WARC's pages in other languages, as for CC-NEWS.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Curate WARC, JSON, JSON Lines, CSV, Parquet or xlsx files into the warehouse.

    Example: corpusmill import articles.csv --language ro --map body=story_text
    """
    imported = open_corpus(home).import_files(
        files,
        language=language,
        kind=kind,
        outlet=outlet,
        mapping=_pairs(mapping or []),
        keep_splits=keep_splits,
        images=images,
        date_order=date_order,
        encoding=encoding,
        only_outlets=only_outlet or None,
        only_language=only_language,
    )
    show(imported)


def _pairs(mapping: list[str]) -> dict[str, str]:
    pairs = {}
    for pair in mapping:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column or field in pairs:
            raise typer.BadParameter(f"give each field once, as in body=story_text, not {pair!r}.", param_hint="--map")
        pairs[field] = column
    return pairs


@app.command()
def extract(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="HTML or WARC files, compressed or not.")],
    selectors: Annotated[bool, typer.Option(help="Try a known outlet's selector before the generic extractor.")] = True,
    home: HomeOption = None,
) -> None:
    """Print each page's article as a line of JSON, unfiltered and without storing it.

    Example: corpusmill extract saved.html crawl.warc.gz > articles.jsonl
    """
    # The work is spread over processes, so the threads that numpy starts on import would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from corpusmill.warehouse.imports.saved_pages import extract_files

    gc.freeze()
    gc.set_threshold(20_000)  # A page makes thousands of short-lived objects, and no cycles.
    for lines in extract_files(open_corpus(home).settings, files, selectors=selectors):
        sys.stdout.buffer.write(lines)
