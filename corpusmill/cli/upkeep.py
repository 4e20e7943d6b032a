from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars

app = typer.Typer()


@app.command()
def rebuild(home: HomeOption = None) -> None:
    """Make the tables again from the archive, offline, with today's settings. Splits and removals stay.

    Example: corpusmill rebuild
    """
    from corpusmill.cli.tables import print_table
    from corpusmill.warehouse.rebuild import rebuild

    with progress_bars() as bars:
        bar = bars.add_task("Documents", total=None)
        tallies = rebuild(*open_home(home), on_progress=lambda count: bars.advance(bar, count))
    print_table(["kind", "kept", "rejected"], [(kind, tally.kept, tally.rejected) for kind, tally in tallies.items()])


@app.command()
def remove(
    targets: Annotated[
        list[str], typer.Argument(metavar="TARGET...", help="An article's address, an id or an outlet.")
    ],
    home: HomeOption = None,
) -> None:
    """Take documents down for good: from the tables, the photos and the archive, and from later crawls and imports.

    Example: corpusmill remove https://example.ro/stiri/un-articol-123
    """
    from corpusmill.warehouse.release import releases_holding_removed
    from corpusmill.warehouse.takedown import remove

    found, settings = open_home(home)
    takedown = remove(found, settings, targets)
    typer.echo(f"Removed {takedown.documents:,} documents, copies included, and {takedown.photos:,} photos.")
    if not takedown.documents:
        note("Nothing stored matched. What you named will not be stored in future either.")
    if releases := releases_holding_removed(found):
        typer.echo(f"These releases still hold removed text: {', '.join(release.label for release in releases)}.")
        typer.echo("`corpusmill releases withdraw` withdraws them, here and on the Hub.")
