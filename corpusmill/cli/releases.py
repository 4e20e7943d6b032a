from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars
from corpusmill.cli.release import OutOption, announce
from corpusmill.errors import CorpusmillError

app = typer.Typer(
    name="releases",
    no_args_is_help=True,
    help="List, verify, prune, withdraw and restore releases.\n\nExample: corpusmill releases list",
)

ReleaseArgument = Annotated[str, typer.Argument(metavar="RELEASE", help="NAME, NAME@v3 or a release's folder.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what would go, and delete nothing.")]


@app.command("list")
def list_(home: HomeOption = None) -> None:
    """Show every release, where it is, and whether it holds removed text.

    Example: corpusmill releases list
    """
    from corpusmill.cli.tables import print_table
    from corpusmill.warehouse.release import list_releases, releases_holding_removed

    found, _ = open_home(home)
    tainted = {record.label for record in releases_holding_removed(found)}
    rows = []
    for record in list_releases(found):
        places = [*map(str, record.folders), *(f"Hub: {upload.repo}" for upload in record.uploads)]
        states = {
            "holds removed text": record.label in tainted,
            "withdrawn": record.withdrawn,
            "moved or deleted": record.is_lost,
            "pruned": not places,
        }
        state = next((name for name, applies in states.items() if applies), "")
        made = f"{record.created_at:%Y-%m-%d}"
        rows.append((record.label, made, record.rows, record.manifest.hash[:12], state, "\n".join(places)))
    if rows:
        print_table(["release", "made", "rows", "hash", "state", "where"], rows)
    else:
        note("There are no releases yet. Make one with `corpusmill release NAME --language L`.")


@app.command()
def verify(release: ReleaseArgument, home: HomeOption = None) -> None:
    """Check every shard against the manifest.

    Example: corpusmill releases verify news-ro@v2
    """
    from corpusmill.warehouse.release.ledger import find_folder
    from corpusmill.warehouse.release.manifest import MEND, read_manifest
    from corpusmill.warehouse.release.upkeep import verify

    folder, _ = find_folder(open_home(home)[0], release)
    if faults := verify(folder):
        typer.echo("\n".join(faults))
        raise CorpusmillError(f"{folder} differs from its manifest. {MEND}")
    typer.echo(f"{folder} is intact: {read_manifest(folder).hash}")


@app.command()
def prune(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only the versions of this name.")] = None,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many of each name's newest to keep.")] = 1,
    models: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Where else you keep models, besides models/. Repeatable.")
    ] = None,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
) -> None:
    """Delete old versions that no model was trained on and that were never published.

    Example: corpusmill releases prune news-ro --keep 3 --dry-run
    """
    from corpusmill.warehouse.release.upkeep import prune

    pruned = prune(open_home(home)[0], name, keep=keep, models=models or (), dry_run=dry_run)
    for label, why in pruned.kept.items():
        note(f"Kept {label}: {why}.")
    deleted = f"{'Would delete' if dry_run else 'Deleted'} {', '.join(pruned.deleted)}"
    typer.echo(f"{deleted}, freeing {pruned.freed_bytes / 1e6:,.1f} MB." if pruned.deleted else "Nothing to prune.")


@app.command()
def withdraw(
    releases: Annotated[
        list[str] | None, typer.Argument(metavar="[RELEASE]...", help="By default, all that hold removed text.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
) -> None:
    """Delete releases for good, here and on the Hub, where their tags and history go too.

    Example: corpusmill releases withdraw --dry-run
    """
    from corpusmill.warehouse.release.hub.withdrawal import to_withdraw, withdraw

    found, _ = open_home(home)
    records = to_withdraw(found, releases or ())
    if not records:
        typer.echo("No release holds removed text.")
        return
    for record in records:
        places = [*map(str, record.folders), *(f"{upload.repo} on the Hub" for upload in record.uploads)]
        typer.echo(f"{record.label}: {', '.join(places) or 'no copy is known'}", err=not dry_run)
    if dry_run:
        return
    if not yes:
        typer.confirm("Withdraw these? It cannot be undone, and --yes skips this question.", abort=True, err=True)
    result = withdraw(found, records)
    for line in (*result.done, *result.remains):
        typer.echo(line)
    if result.failures:
        raise CorpusmillError("\n".join(result.failures))


@app.command()
def restore(
    release: ReleaseArgument,
    out: OutOption = None,
    name: Annotated[str | None, typer.Option("--name", help="The new release's name; else NAME-restored.")] = None,
    delay: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Between requests to one site.")] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="HOST[:PORT]", help="A private host that the list may name. Repeatable.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Crawl the addresses of a links-only release into a full one, and report what has changed or is gone.

    Example: corpusmill releases restore ./news-ro-links
    """
    from corpusmill.spiders.restore import restore_release
    from corpusmill.spiders.runs import Progress

    stored: dict[str, int] = {}
    with progress_bars() as bars:
        bar = bars.add_task("Fetching", total=None)

        def show(step: Progress) -> None:
            stored[step.outlet] = step.stored
            bars.update(bar, completed=sum(stored.values()))

        restored = restore_release(
            *open_home(home),
            release,
            name=name,
            out=out,
            delay=delay,
            allow_hosts=allow_host or (),
            on_progress=show,
        )
    announce(restored.release)
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in restored.outcomes.items())
    note(f"Compared with the original: {outcomes}. {restored.report} lists the differences.")
    if failed := restored.outcomes.get("failed"):
        raise CorpusmillError(
            f"{failed:,} pages could not be fetched; see `corpusmill status`. Run it again to add them."
        )
