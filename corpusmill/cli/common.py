"""Options and output that the commands share."""

import os
import re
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


_PARAMETER = re.compile(r"""`([a-z][a-z_]*)=(|True|[\d.]+|"[^"`]*"|\{"[^"`]*": [^`{}]*\})`""")
_FLAGS = {  # The other flags are spelt as their parameters are.
    "allow_hosts": "allow-host",
    "api_key_env": "llm-key-env",
    "base_url": "llm-url",
    "keywords": "keyword",
    "languages": "language",
    "local": "llm-local",
    "mapping": "map",
    "only_outlets": "only-outlet",
    "outlets": "outlet",
    "settings": "set",
}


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
    typer.echo(with_flags(message), err=True)


def with_flags(message: str) -> str:
    """Jobs name Python parameters, as in `date_order="dmy"`. Here that is --date-order dmy."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        value = "" if value == "True" else value.strip("{}").replace('": ', "=", 1).replace('"', "")
        return f"--{_FLAGS.get(name, name.replace('_', '-'))} {value}".rstrip()

    return _PARAMETER.sub(flag, message)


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
