from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars

if TYPE_CHECKING:
    from corpusmill.warehouse.release import Release

app = typer.Typer()

OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The dataset's own folder; else releases/NAME/vN in the data folder.")
]
_DAY = ["%Y-%m-%d"]


@app.command()
def release(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Each change gives this name a new version.")],
    language: Annotated[str, typer.Option(metavar="L", help="The language, such as fil or ro.")],
    out: OutOption = None,
    kind: Annotated[Literal["news", "poem", "haiku"], typer.Option(help="What to release.")] = "news",
    outlet: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this outlet. Repeatable.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_DAY, metavar="DATE", help="Published on this day or later.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=_DAY, metavar="DATE", help="Published on this day or earlier.")
    ] = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help="Only rows that meet this condition.")] = None,
    links_only: Annotated[
        bool, typer.Option("--links-only", help="Addresses, hashes, labels and splits, without text or photos.")
    ] = False,
    balitanlp: Annotated[bool, typer.Option("--balitanlp", help="Also write JSON in BalitaNLP's layout.")] = False,
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", metavar="ID", help="The licence that the card states.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Freeze a dataset: Parquet shards by split, a manifest and a card. Prints its folder.

    Example: corpusmill release news-ro --language ro --since 2024-01-01 --where "words >= 100"
    """
    from corpusmill.warehouse.release import Selection, last_release, make_release

    found, settings = open_home(home)
    last = last_release(found, name)
    outlets = tuple(sorted(set(outlet or ())))
    selection = Selection(
        language, kind, outlets, since.date() if since else None, until.date() if until else None, where
    )
    with progress_bars() as bars:
        bar = bars.add_task("Releasing", total=None)
        made = make_release(
            found,
            settings,
            name,
            selection,
            out=out,
            links_only=links_only,
            balitanlp=balitanlp,
            licence=licence,
            on_progress=lambda count: bars.advance(bar, count),
        )
    if last and last.manifest.subject != made.manifest.subject:
        note(f"{last.label} holds {last.manifest.language_name} {last.manifest.kind}. `{name}` now means this one.")
    announce(made)


def announce(made: "Release") -> None:
    manifest = made.manifest
    counts = ", ".join(f"{count:,} {split}" for split, count in made.counts.items())
    photos = f"; {sum(manifest.image_counts.values()):,} with a photo" if manifest.image_counts else ""
    note(f"{made.label}{'' if made.is_new else ' is unchanged'}: {counts}{photos}.")
    if manifest.boilerplate:
        note(f"Repeated lines dropped: {len(manifest.boilerplate):,}. manifest.json lists them.")
    if left_out := manifest.funnel.left_out:
        note(f"Left out: {', '.join(f'{count:,} {reason}' for reason, count in left_out.items())}.")
    if manifest.links_only and manifest.without_address:
        note(f"{manifest.without_address:,} rows have no address, so nobody can restore their text.")
    if damaged := made.damaged_photos:
        more = f" and {len(damaged) - 1:,} more" * (len(damaged) > 1)
        note(f"Left out a missing or damaged photo: {damaged[0]}{more}. Restore from a backup, and release again.")
    typer.echo(made.folder)
