"""The commands that bring texts in: crawl, backfill, import and extract."""

import gc
import os
import sys
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.api.corpus import Corpus
from corpusmill.cli.options import ClusterOption, DelayOption, EncodingOption, HomeOption, kind_option, open_corpus
from corpusmill.cli.output import note, show
from corpusmill.progress import Progress, bars
from corpusmill.registry import DEFAULT_KIND

app = typer.Typer()

_SECONDS_A_LOG_LINE = 15


@app.command()
def crawl(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OUTLET or URL]...", help="An outlet, or the URL of a site, section, feed, sitemap or article."
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="L", help="Crawl all outlets in this language. With a URL, this is the site's language."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Stop after this many new articles from each outlet. Rejected articles count too."
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="Only articles from this day or later, such as 2025-03-01. A time may follow."
        ),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="Only articles from this day or earlier. A time may follow, as in 2025-03-31T18:00+08:00.",
        ),
    ] = None,
    delay: DelayOption = None,
    home: HomeOption = None,
) -> None:
    """Fetch new articles into the warehouse, newest first.

    Without --limit or --since, each outlet gets 30 minutes, and the next crawl continues with older articles.

    Example: corpusmill crawl digi24 pilipino-star-ngayon --limit 20
    """
    runs = open_corpus(home).crawl(
        targets or None, language=language, limit=limit, since=since, until=until, delay=delay
    )
    show(runs)
    if runs.failures:
        raise typer.Exit(1)


@app.command()
def backfill(
    source: Annotated[
        Literal["ccnews", "commoncrawl", "wayback", "wordpress", "photos"],
        typer.Option(
            "--from",
            help="A web archive, the site's WordPress API, or `photos` for the missing photos of stored articles.",
        ),
    ],
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[OUTLET]...", help="An outlet, or a site's URL.")
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(
            metavar="L",
            help="Fetch all outlets in this language. ccnews also takes other sites in it. "
            "With a URL, this is the site's language.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="The first day. For an archive it is the day of capture, and otherwise the day of publication.",
        ),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day.")] = None,
    known_only: Annotated[
        bool, typer.Option("--known-only", help="With ccnews and --language, leave out sites that are not outlets.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the requests, bytes and time.")] = False,
    delay: DelayOption = None,
    cluster: ClusterOption = None,
    home: HomeOption = None,
) -> None:
    """Fetch old articles in bulk, from a web archive or a WordPress site.

    If it stops, run the same command again to continue.

    Example: corpusmill backfill digi24 --from wayback --since 2020-01-01 --until 2020-12-31
    """
    with bars(otherwise=_log_lines()) as progress:
        done = Corpus(open_corpus(home).home, progress=progress).backfill(
            targets or None,
            source=source,
            language=language,
            since=since,
            until=until,
            known_only=known_only,
            dry_run=dry_run,
            delay=delay,
            cluster=cluster,
        )
    show(done)
    if done.failures:
        raise typer.Exit(1)


def _log_lines() -> Progress:
    """A backfill can run for days under nohup, so without a terminal each stage gets a line now and then."""
    logged_at: dict[str, float] = {}

    def log(stage: str, done: int, total: int, detail: str = "") -> None:
        if stage not in logged_at or time.monotonic() - logged_at[stage] >= _SECONDS_A_LOG_LINE or 0 < done == total:
            logged_at[stage] = time.monotonic()
            note(f"{stage} {done:,}{f'/{total:,}' if total else ''} {detail}".rstrip())

    return log


@app.command("import")
def import_(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Files, folders, zip or tar archives, or https://, s3:// or hf:// URLs."
        ),
    ],
    language: Annotated[str, typer.Option(metavar="L", help="The language of the texts, such as fil or ro.")],
    kind: Annotated[str, kind_option("The kind of document.")] = DEFAULT_KIND,
    outlet: Annotated[str | None, typer.Option(metavar="NAME", help="The outlet that all the texts are from.")] = None,
    mapping: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="Read a field from this column, given by its name or number. Repeatable.",
        ),
    ] = None,
    keep_splits: Annotated[
        bool, typer.Option("--keep-splits", help="Take splits from a split column, or from names like train.json.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of photos. The default is images/ beside each file.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        typer.Option(help="Whether 01/02/2024 has the day or the month first, if the file does not show it."),
    ] = None,
    encoding: EncodingOption = "utf-8",
    only_outlet: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Import only this outlet or host. Repeatable.")
    ] = None,
    only_language: Annotated[
        bool,
        typer.Option(
            "--only-language", help="Skip a WARC file's pages in other languages, instead of storing them as rejects."
        ),
    ] = False,
    cluster: ClusterOption = None,
    home: HomeOption = None,
) -> None:
    """Clean and store tables, text files, saved pages or WARC files.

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
        cluster=cluster,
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
