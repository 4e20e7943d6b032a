import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from corpusmill import cli
from corpusmill.cli.common import HomeOption, note
from corpusmill.errors import CorpusmillError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("corpusmill"))
        raise typer.Exit


@app.callback()
def corpusmill(
    home: HomeOption = None,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Crawl, curate, release and train on text in languages that lack data.

    Example: corpusmill demo
    """
    if home:
        os.environ["CORPUSMILL_HOME"] = str(home)


for _module in pkgutil.iter_modules(cli.__path__):
    if _module.name != "main":
        try:
            _commands = getattr(import_module(f"corpusmill.cli.{_module.name}"), "app", None)
        except Exception as _error:
            note(f"cli/{_module.name}.py did not load: {_error!r}")
            continue
        if _commands:
            app.add_typer(_commands)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="corpusmill")
    except (CorpusmillError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
