"""Options and output that the commands for training and running models share."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corpusmill.cli.common import note, progress_bars

if TYPE_CHECKING:
    from corpusmill.training.progress import Progress
    from corpusmill.training.sampling import Sampling

_SECONDS_A_LOG_LINE = 15

ReleaseOption = Annotated[Path, typer.Option("--release", metavar="DIR", help="A release's folder, NAME or NAME@v3.")]
BaseOption = Annotated[
    str | None,
    typer.Option("--base", metavar="MODEL", help="A name on the Hub, a folder, or `tiny` for a small new model."),
]
MaxStepsOption = Annotated[int | None, typer.Option(min=1, help="Train for this many steps, whatever the epochs.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any setting of the recipe; may be repeated.")
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
# Scripts pass --home to every command, also to those that read only the folders named to them.
UnusedHomeOption = Annotated[Path | None, typer.Option("--home", hidden=True)]
LimitOption = Annotated[int | None, typer.Option(min=1, help="Score a seeded sample of this many documents.")]
SeedOption = Annotated[int | None, typer.Option(min=0, help="The random seed; 0 by default.")]
TemperatureOption = Annotated[float | None, typer.Option(help="0.8 by default; 0 takes the likeliest token.")]
TopKOption = Annotated[int | None, typer.Option(help="Sample among this many tokens; 50 by default, 0 for all.")]
TopPOption = Annotated[float | None, typer.Option(help="Sample within this much probability; 0.95 by default.")]
PenaltyOption = Annotated[float | None, typer.Option(help="1.1 by default; 1 for none.")]
MaxTokensOption = Annotated[
    int | None, typer.Option("--max-tokens", "--max-new-tokens", help="Stop after this many new tokens.")
]
MinWordsOption = Annotated[int | None, typer.Option(min=0, help="Write at least this many new words.")]
MaxWordsOption = Annotated[int | None, typer.Option(min=1, help="Write at most this many new words.")]


def release_folder(given: Path, home: Path | None) -> Path:
    """What is not a folder is looked up among the data folder's releases, except on a host that only trains."""
    if given.expanduser().exists() or not find_spec("duckdb"):
        return given
    from corpusmill.config.home import Home
    from corpusmill.warehouse.release.ledger import find_folder

    return find_folder(Home.find(home), str(given))[0]


def sampling_from(**given: Any) -> "Sampling":
    from corpusmill.training.sampling import Sampling

    return Sampling(**{name: value for name, value in given.items() if value is not None})


def settings_from(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """A value is read as JSON where it is JSON (`1e-4`, `true`), and otherwise as text."""
    import json

    settings = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"`{assignment}` is not NAME=VALUE.", param_hint="--set")
        name = name.strip().replace("-", "_")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings | {name: value for name, value in options.items() if value is not None}


def hide_hub_bars_from_logs() -> None:
    """Call it before the Hub's client is imported."""
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@contextmanager
def model_work() -> Iterator["Progress"]:
    """Check that the training packages are there, quieten them, and yield a callback that shows progress.

    Enter it before importing them. Outside a terminal, progress is a line now and then.
    """
    from corpusmill.errors import CorpusmillError
    from corpusmill.training.progress import is_first_process, silent

    if not all(map(find_spec, ("torch", "transformers", "tensorboard"))):
        raise CorpusmillError('This needs the `train` extra. In corpusmill\'s folder, run: pip install ".[train]"')
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    hide_hub_bars_from_logs()
    if not is_first_process():
        yield silent
        return

    with progress_bars() as bars:
        tasks: dict[str, Any] = {}
        logged_at = time.monotonic()

        def show(stage: str, done: int, total: int, detail: str = "") -> None:
            nonlocal logged_at
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(
                tasks[stage], description=f"{stage}: {detail}" if detail else stage, completed=done, total=total
            )
            if bars.disable and (time.monotonic() - logged_at >= _SECONDS_A_LOG_LINE or (detail and done == total)):
                logged_at = time.monotonic()
                note(f"{stage} {done:,}/{total:,} {detail}".rstrip())

        yield show
