from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars

app = typer.Typer()


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.")],
    language: Annotated[str, typer.Option(metavar="L", help="The language of the texts, such as fil or ro.")],
    kind: Annotated[Literal["news", "poem", "haiku"], typer.Option(help="What the texts are.")] = "news",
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
    from corpusmill.warehouse.imports import ImportOptions, import_files

    options = ImportOptions(
        language=language,
        kind=kind,
        outlet=outlet,
        mapping=_pairs(mapping or []),
        keep_splits=keep_splits,
        images=images,
        date_order=date_order,
        encoding=encoding,
        only_outlets=tuple(only_outlet or ()),
        only_language=only_language,
    )
    with progress_bars() as bars:
        bar = bars.add_task("Importing", total=None)
        result = import_files(*open_home(home), files, options, lambda done: bars.advance(bar, done))

    tally = result.tally
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in tally.reasons.most_common())
    parts = [f"Kept {tally.kept:,}", f"rejected {tally.rejected:,}" + (f" ({reasons})" if reasons else "")]
    left_out = {
        "already imported": tally.known,
        "removed earlier": tally.removed,
        "in other languages": tally.skipped,
        "from other outlets": result.other_outlets,
    }
    parts += [f"{count:,} {why}" for why, count in left_out.items() if count]
    typer.echo(", ".join(parts) + ".")
    for warning in result.warnings:
        note(warning)


def _pairs(mapping: list[str]) -> dict[str, str]:
    pairs = {}
    for pair in mapping:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column or field in pairs:
            raise typer.BadParameter(f"give each field once, as in body=story_text, not {pair!r}.", param_hint="--map")
        pairs[field] = column
    return pairs
