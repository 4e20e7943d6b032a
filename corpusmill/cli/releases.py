"""The commands that make, publish and look after releases."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from corpusmill.cli.options import HomeOption, YesOption, confirm, kind_option, open_corpus
from corpusmill.cli.output import hide_hub_bars_from_logs, note, print_table, show
from corpusmill.errors import CorpusmillError
from corpusmill.registry import DEFAULT_KIND

app = typer.Typer()
group = typer.Typer(
    name="releases",
    no_args_is_help=True,
    help="List, verify, prune, withdraw and restore releases.\n\nExample: corpusmill releases list",
)
app.add_typer(group)

OutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write the release here, instead of releases/NAME/vN in the data folder."),
]
ReleaseArgument = Annotated[str, typer.Argument(metavar="RELEASE", help="NAME, NAME@v3 or a release's folder.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what would be deleted.")]


@app.command()
def release(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The release's name. It gets a new version when its contents change.")
    ],
    language: Annotated[list[str], typer.Option(metavar="L", help="The language, such as fil or ro. Repeatable.")],
    out: OutOption = None,
    kind: Annotated[str, kind_option("The kind of document to release.")] = DEFAULT_KIND,
    outlet: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this outlet. Repeatable.")] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only rows published on this day or later. Undated rows are left out."),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only rows published on this day or earlier. Undated rows are left out."),
    ] = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help="Only rows that meet this SQL condition.")] = None,
    quality: Annotated[
        Literal["strict"] | None,
        typer.Option(metavar="strict", help="Only rows with a `quality` of 0.8 or more.", show_default=False),
    ] = None,
    max_outlet_share: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="The largest share of rows from one outlet, such as 0.3. It is applied last."
        ),
    ] = None,
    exclude_overlap: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Leave out rows that share text with this benchmark: a table, or a file with one text on each line. "
            "Repeatable.",
        ),
    ] = None,
    links_only: Annotated[
        bool, typer.Option("--links-only", help="Release only URLs, hashes, labels and splits, without text or photos.")
    ] = False,
    export: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also write another format, such as jsonl. Repeatable.")
    ] = None,
    balitanlp: Annotated[bool, typer.Option("--balitanlp", help="Also write JSON in BalitaNLP's layout.")] = False,
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", metavar="ID", help="The licence that the card states.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Make a versioned dataset with Parquet shards, a manifest and a card, and print its folder.

    Example: corpusmill release stiri --language ro --since 2024-01-01 --where "words >= 100"
    """
    made = open_corpus(home).release(
        name,
        language=language,
        out=out,
        kind=kind,
        outlets=outlet or None,
        since=since,
        until=until,
        where=where,
        quality=quality,
        max_outlet_share=max_outlet_share,
        exclude_overlap=exclude_overlap or None,
        links_only=links_only,
        exports=export or None,
        balitanlp=balitanlp,
        licence=licence,
    )
    show(made)


@app.command()
def publish(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A release (NAME, NAME@v3 or its folder) or a model folder.")
    ],
    repo: Annotated[
        str, typer.Argument(metavar="OWNER/NAME", help="The repository. It is created if it does not exist.")
    ],
    public: Annotated[
        bool, typer.Option("--public", help="Make the repository public. By default, it is private.")
    ] = False,
    allow_removed: Annotated[
        bool,
        typer.Option("--allow-removed", help="Upload a model even if it was trained on removed or opted-out stories."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and send nothing.")] = False,
    home: HomeOption = None,
) -> None:
    """Upload a release or a trained model to the Hugging Face Hub with a version tag, and print its URL.

    The token comes from HF_TOKEN or `hf auth login`. After an interruption, run it again.

    Example: corpusmill publish stiri my-lab/stiri
    """
    hide_hub_bars_from_logs()
    show(open_corpus(home).publish(source, repo, public=public, allow_removed=allow_removed, dry_run=dry_run))


@group.command("list")
def list_(home: HomeOption = None) -> None:
    """Show every release, where it is, and whether it contains removed, deleted or opted-out stories.

    Example: corpusmill releases list
    """
    from corpusmill.warehouse.release import list_releases
    from corpusmill.warehouse.release.removed import barred_releases

    found = open_corpus(home).home
    barred = barred_releases(found)
    rows = []
    for record in list_releases(found):
        places = [*map(str, record.folders), *(f"Hub: {upload.repo}" for upload in record.uploads)]
        states = {
            "holds removed text": "removed" in barred.get(record.label, ()),
            "holds opted-out stories": "opt_out" in barred.get(record.label, ()),
            "holds deleted stories": "gone" in barred.get(record.label, ()),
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


@group.command()
def verify(release: ReleaseArgument, home: HomeOption = None) -> None:
    """Check that a release's files match the hashes in its manifest.

    Example: corpusmill releases verify stiri@v2
    """
    from corpusmill.warehouse.release.ledger import find_folder
    from corpusmill.warehouse.release.maintenance import verify
    from corpusmill.warehouse.release.manifest import MEND, read_manifest

    folder, _ = find_folder(open_corpus(home).home, release)
    if faults := verify(folder):
        typer.echo("\n".join(faults))
        raise CorpusmillError(f"{folder} differs from its manifest. {MEND}")
    typer.echo(f"{folder} is intact: {read_manifest(folder).hash}")


@group.command()
def prune(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only the versions of this name.")] = None,
    keep: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many of the newest versions of each name to keep.")
    ] = 1,
    models: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Another folder with models, whose releases must be kept. Repeatable."),
    ] = None,
    forget_models: Annotated[
        bool, typer.Option("--forget-models", help="Also delete the releases of models that can no longer be found.")
    ] = False,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
) -> None:
    """Delete old versions that no model was trained on and that were never published.

    Example: corpusmill releases prune stiri --keep 3 --dry-run
    """
    from corpusmill.warehouse.release.maintenance import prune

    pruned = prune(
        open_corpus(home).home, name, keep=keep, models=models or (), forget_models=forget_models, dry_run=dry_run
    )
    for label, why in pruned.kept.items():
        note(f"Kept {label}: {why}.")
    deleted = f"{'Would delete' if dry_run else 'Deleted'} {', '.join(pruned.deleted)}"
    typer.echo(f"{deleted}, freeing {pruned.freed_bytes / 1e6:,.1f} MB." if pruned.deleted else "Nothing to prune.")


@group.command()
def withdraw(
    releases: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RELEASE]...", help="The default is all with removed, deleted or opted-out stories."),
    ] = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    home: HomeOption = None,
) -> None:
    """Delete releases permanently, on disk and on the Hub, with their tags and history.

    Example: corpusmill releases withdraw --dry-run
    """
    from corpusmill.warehouse.release.removed import count_barred, in_words
    from corpusmill.warehouse.release.withdrawal import to_withdraw, withdraw

    found = open_corpus(home).home
    records = to_withdraw(found, releases or ())
    if not records:
        typer.echo("No release holds removed text, or stories that their site has deleted or opted out.")
        return
    for record in records:
        places = [*map(str, record.folders), *(f"{upload.repo} on the Hub" for upload in record.uploads)]
        typer.echo(f"{record.label}: {', '.join(places) or 'no copy is known'}", err=not dry_run)
        if not releases and (barred := count_barred(found, record.folder, record)):
            note(f"  Stories that may no longer be released: {in_words(barred)}.")
    if dry_run:
        note("Nothing was deleted. Without --dry-run, these would be.")
        return
    if not yes:
        confirm("Withdraw these? It cannot be undone.", "Nothing was withdrawn.")
    result = withdraw(found, records)
    for line in (*result.done, *result.remains):
        typer.echo(line)
    if result.failures:
        raise CorpusmillError("\n".join(result.failures))


@group.command()
def restore(
    release: ReleaseArgument,
    out: OutOption = None,
    name: Annotated[
        str | None, typer.Option("--name", help="The new release's name. By default, it is NAME-restored.")
    ] = None,
    delay: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="The wait between requests to one host.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="HOST[:PORT]", help="Allow URLs on this private host. Repeatable.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Fetch the text of a links-only release, make a full release, and list the rows that differ.

    Example: corpusmill releases restore ./stiri-links
    """
    restored = open_corpus(home).restore(release, name=name, out=out, delay=delay, allow_hosts=allow_host or None)
    show(restored)
    if failed := restored.outcomes.get("failed"):
        raise CorpusmillError(
            f"{failed:,} pages could not be fetched; see `corpusmill status`. Run it again to add them."
        )
