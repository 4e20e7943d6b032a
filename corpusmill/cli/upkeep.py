import sys
from functools import partial
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars
from corpusmill.text import counted

app = typer.Typer()


@app.command()
def rebuild(home: HomeOption = None) -> None:
    """Make the tables again from the archive, offline, with today's settings. Splits and removals stay.

    Example: corpusmill rebuild
    """
    from corpusmill.cli.tables import print_table
    from corpusmill.warehouse.storage.rebuild import rebuild

    with progress_bars() as bars:
        bar = bars.add_task("Documents", total=None)
        tallies = rebuild(*open_home(home), on_progress=lambda count: bars.advance(bar, count))
    print_table(["kind", "kept", "rejected"], [(kind, tally.kept, tally.rejected) for kind, tally in tallies.items()])


@app.command()
def remove(
    targets: Annotated[
        list[str], typer.Argument(metavar="TARGET...", help="An article's address, an id or an outlet.")
    ],
    undo_import: Annotated[
        bool, typer.Option("--undo-import", help="The targets are imported files. Their rows can be imported again.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would go, and remove nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first. Only a terminal is asked.")] = False,
    home: HomeOption = None,
) -> None:
    """Take documents down for good: from the tables, the photos and the archive, and from later crawls and imports.

    Example: corpusmill remove https://example.ro/stiri/un-articol-123
    """
    from corpusmill.warehouse.release import releases_holding_removed
    from corpusmill.warehouse.storage import takedown

    found, settings = open_home(home)
    job = partial(takedown.undo_imports if undo_import else takedown.remove, found, settings, targets)
    if dry_run:
        typer.echo(f"This would remove {counted(job(dry_run=True).documents, 'document')}.")
        return
    if sys.stdin and sys.stdin.isatty() and not yes:
        documents = counted(job(dry_run=True).documents, "document")
        typer.confirm(f"Remove {documents}{'' if undo_import else ' for good'}?", abort=True, err=True)
    removed = job()
    copies = "" if undo_import else ", copies included,"
    typer.echo(f"Removed {counted(removed.documents, 'document')}{copies} and {counted(removed.photos, 'photo')}.")
    if undo_import:
        return
    if not removed.documents:
        note("Nothing stored matched. What you named will not be stored in future either.")
    if releases := ", ".join(release.label for release in releases_holding_removed(found)):
        typer.echo(f"These releases still hold text that was removed, now or earlier: {releases}.")
        typer.echo("`corpusmill releases withdraw` withdraws them, here and on the Hub.")
