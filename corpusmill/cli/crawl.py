from datetime import date, datetime
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note, open_home, progress_bars

app = typer.Typer()

DelayOption = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help="Between requests to one host; 1 by default. A site's Crawl-delay still holds."
    ),
]


def _moment(text: str) -> date:
    try:
        moment = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        if 1000 <= moment.year < 9000:
            return moment
    except ValueError:
        pass
    raise typer.BadParameter("Write it as 2025-03-31, or as 2025-03-31T18:00+08:00.")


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
    since: Annotated[date | None, typer.Option(metavar="DATE", parser=_moment, help="The first day wanted.")] = None,
    until: Annotated[date | None, typer.Option(metavar="DATE", parser=_moment, help="The last day wanted.")] = None,
    delay: DelayOption = None,
    home: HomeOption = None,
) -> None:
    """Fetch what is new into the warehouse, newest first.

    Without --limit or --since, each outlet gets 30 minutes, and the next crawl goes further back.

    Example: corpusmill crawl digi24 pilipino-star-ngayon --limit 20
    """
    from rich.progress import TaskID

    from corpusmill.cli.tables import plain, print_table
    from corpusmill.spiders import crawl as spiders

    folder, settings = open_home(home)
    with progress_bars() as bars:
        tasks: dict[str, TaskID] = {}

        def show(progress: spiders.Progress) -> None:
            if progress.outlet not in tasks:
                tasks[progress.outlet] = bars.add_task(progress.outlet, total=None)
            total = progress.expected if progress.expected or progress.finished else None
            bars.update(tasks[progress.outlet], completed=progress.stored, total=total)

        runs = spiders.crawl(
            folder,
            settings,
            targets or [],
            language=language,
            limit=limit,
            since=since,
            until=until,
            delay=delay,
            on_progress=show,
        )
    columns = ("outlet", "status", "found", "fetched", "kept", "rejected", "failed")
    print_table(
        (*columns, "routes"), ([*(getattr(run, name) for name in columns), ", ".join(run.routes)] for run in runs)
    )
    failures = [run for run in runs if run.status != "ok"]
    for run in failures:
        note(plain(f"Error: {run.outlet} {'is ' if run.status == 'blocked' else ''}{run.status}. {run.error}").plain)
    if failures:
        raise typer.Exit(1)
