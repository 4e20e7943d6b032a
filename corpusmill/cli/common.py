"""Options and output that the commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from rich.progress import Progress

    from corpusmill.config.home import Home
    from corpusmill.config.settings import Settings

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home", metavar="DIR", help="The data folder; by default $CORPUSMILL_HOME, or else ./corpusmill-data."
    ),
]


def open_home(given: Path | None) -> tuple["Home", "Settings"]:
    from corpusmill.config.home import Home
    from corpusmill.config.settings import Settings

    home = Home.find(given)
    here = Home(Path.cwd())
    if here != home and here.settings_file.is_file() and not here.exists:
        stray = f"{here.settings_file} is not read: settings belong in {home.settings_file}. Move it there."
        if not (given or os.environ.get("CORPUSMILL_HOME") or home.settings_file.exists()):
            raise CorpusmillError(stray)
        note(stray)
    return home, Settings.load(home)


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    typer.echo(message, err=True)


def progress_bars() -> "Progress":
    """Bars on standard error, drawn only in a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
