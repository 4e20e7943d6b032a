"""How a job tells how far it has come, and the bars that show it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol


class Progress(Protocol):
    """Told that `done` of a stage's `total` are finished. A total of 0 is not known yet. Any thread may call it."""

    def __call__(self, stage: str, done: int, total: int, detail: str = "") -> None: ...


def silent(stage: str, done: int, total: int, detail: str = "") -> None:
    """The progress callback of a caller that wants none."""


def counter(progress: Progress, stage: str, total: int = 0) -> Callable[[int], None]:
    """For a loop that knows only how many more are done."""
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(stage, done, total)

    return advance


@contextmanager
def bars(otherwise: Progress = silent) -> Iterator[Progress]:
    """A bar for each stage, in a notebook or on a terminal's standard error. Elsewhere, `otherwise` is told."""
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield otherwise
        return
    from rich import progress as rich

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
    )
    display = rich.Progress(*columns, console=console, redirect_stdout=False)
    tasks: dict[str, Any] = {}
    lock = threading.Lock()

    def show(stage: str, done: int, total: int, detail: str = "") -> None:
        with lock:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=None)
        description = f"{stage}: {detail}" if detail else stage
        display.update(tasks[stage], description=description, completed=done, total=total or None)

    with _in_notebook(display) if console.is_jupyter else display:
        yield show


@contextmanager
def _in_notebook(display: Any) -> Iterator[None]:
    """Rich's own live display needs ipywidgets, which many notebooks lack. IPython can update any output."""
    from IPython.display import display as put

    def table() -> object:
        return display.make_tasks_table(display.tasks)

    output, finished = put(table(), display_id=True), threading.Event()

    def redraw() -> None:
        while not finished.wait(0.5):
            output.update(table())

    drawing = threading.Thread(target=redraw, daemon=True)
    drawing.start()
    try:
        yield
    finally:
        finished.set()
        drawing.join()
        output.update(table())
