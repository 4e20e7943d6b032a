from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.common import HomeOption, note

if TYPE_CHECKING:
    from corpusmill.warehouse.health.outlets import OutletHealth
    from corpusmill.warehouse.health.status import Status

app = typer.Typer()


class Format(StrEnum):
    table = "table"
    json = "json"


@app.command()
def status(
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTLET", help="Accept the outlet's present state as normal. May be repeated."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if an outlet is unhealthy.")] = False,
    output: Annotated[Format, typer.Option("--format")] = Format.table,
    home: HomeOption = None,
) -> None:
    """Show what the warehouse holds, and which outlets have changed for the worse.

    Example: corpusmill status --clear digi24
    """
    import msgspec

    from corpusmill.cli.tables import plain
    from corpusmill.config.home import Home
    from corpusmill.warehouse.health.outlets import clear_outlets
    from corpusmill.warehouse.health.status import read_status

    found = Home.find(home)
    if clear:
        was = {health.outlet: health.why for health in clear_outlets(found, clear)}
        for name in clear:
            note(plain(f"Cleared {name}: {was[name]}." if name in was else f"{name} had nothing to clear.").plain)
    current = read_status(found)
    if output is Format.json:
        typer.echo(msgspec.json.encode(current).decode())
    elif current.collections or current.health:
        _print_collections(current)
        _print_outlets(current)
        _print_faults(current.unhealthy)
    else:
        typer.echo(f"There is no data in {found.root} yet. Try `corpusmill crawl --language ro`, or give --home.")
    if check and current.unhealthy:
        raise typer.Exit(1)


def _print_collections(status: "Status") -> None:
    from corpusmill.cli.tables import print_table
    from corpusmill.records import SPLITS

    rows = [
        (
            one.kind,
            one.language or "unknown",
            one.kept,
            *(one.splits.get(split, 0) for split in SPLITS),
            one.rejected,
            ", ".join(f"{reason} {count}" for reason, count in one.reasons.items()),
        )
        for one in status.collections
    ]
    if rows:
        print_table(["kind", "language", "kept", *SPLITS, "rejected", "reasons"], rows)


def _print_outlets(status: "Status") -> None:
    from corpusmill.cli.tables import print_table
    from corpusmill.warehouse.health.outlets import Reading

    def pair(reading: Reading, form: str) -> str:
        latest, usual = ("-" if value is None else format(value, form) for value in (reading.latest, reading.usual))
        return latest if reading.usual is None else f"{latest} ({usual})"

    sources = {source.outlet: source for source in status.sources}
    counts = [(one.outlet, one.articles, one.rejected, one.photos, one.last_published) for one in sources.values()]
    if counts:
        print_table(["outlet", "articles", "rejected", "photos", "newest"], counts)
    forms = {"yield": ".0f", "words": ".0f", "no_date": ".0%", "no_photo": ".0%", "fallback": ".0%", "blocked": ".0%"}
    rows = [
        (one.outlet, one.state, f"{one.last_run_at:%Y-%m-%d %H:%M}", *(pair(one.readings[n], forms[n]) for n in forms))
        for one in status.health
    ]
    if rows:
        columns = ["outlet", "health", "last run, UTC", *(name.replace("_", " ") for name in forms)]
        print_table(columns, rows, title="Latest run (usual)")


def _print_faults(unhealthy: "list[OutletHealth]") -> None:
    from corpusmill.cli.tables import plain

    for health in unhealthy:
        since = f"{health.first_fault.since:%Y-%m-%d %H:%M} UTC"
        typer.echo(plain(f"{health.outlet} is unhealthy since {since}: {health.why}.").plain)
    if unhealthy:
        note("`corpusmill outlets check OUTLET` shows what works now; `corpusmill status --clear OUTLET` accepts it.")
