import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from corpusmill.cli.commands import Root
from corpusmill.cli.options import HomeOption
from corpusmill.cli.output import note
from corpusmill.errors import CorpusmillError

app = typer.Typer(
    cls=Root,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)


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


def main() -> None:
    _use_utf8()
    ending: list[int] = []
    atexit.register(_leave_at_once, ending)  # Before any library registers its own, so this one runs last.
    status = _run()
    if "torch" in sys.modules:
        ending.append(status)
    else:
        gc.freeze()  # Python would otherwise walk every object on its way out.
    sys.exit(status)


def _leave_at_once(ending: list[int]) -> None:
    """Taking torch apart takes over a second, and after `gc.freeze` it would report its objects as leaked."""
    if ending:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending[0])


def _use_utf8() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # The C locale has already garbled any accented argument, and only a new start reads them right.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]


def _run() -> int:
    try:
        return app(prog_name="corpusmill", standalone_mode=False) or 0
    except typer.TyperException as error:
        typer.echo(_usage_message(error), err=True)  # It may be a page of help, with bold headings.
        return error.exit_code
    except typer.Abort:
        note("Stopped.")
    except (CorpusmillError, OSError) as error:
        note(f"Error: {_cause(error)}")
    except MemoryError:
        note("Error: Out of memory. Free some, or raise its limit, and run the command again.")
    return 1


def _usage_message(error: typer.TyperException) -> str:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if message.startswith("Usage:"):  # A group that was given no command answers with its help.
        return message
    message = " ".join(message.replace("Value error, ", "").split())
    stop = "" if message.endswith((".", "?", "?)")) else "."
    return f"Error: {message}{stop}" + (f" See `{context.command_path} --help`." if context else "")


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
