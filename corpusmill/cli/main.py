import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note
from corpusmill.errors import CorpusmillError

# The modules of the commands, under their headings in --help.
_PANELS = {
    "Collect": ("demo", "crawl", "outlets", "import_", "extract"),
    "Look and look after": ("sql", "status", "report", "upkeep"),
    "Release": ("release", "publish", "releases"),
    "Train": ("train", "evaluate", "generate", "reproduce", "rating"),
    "Verse": ("poem", "haiku"),
    "Automate": ("airflow",),
}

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


for _panel, _modules in _PANELS.items():
    for _name in _modules:
        _commands: typer.Typer = import_module(f"corpusmill.cli.{_name}").app
        for _command in _commands.registered_commands if not isinstance(_commands.info.name, str) else ():
            _command.rich_help_panel = _panel
        app.add_typer(_commands, rich_help_panel=_panel)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="corpusmill")
    except (CorpusmillError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
