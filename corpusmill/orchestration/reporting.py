"""How a task tells what became of it: in the last lines of its log, and in the run's note."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from airflow.sdk import RetryDecision, RetryPolicy, get_current_context
from airflow.sdk import task as airflow_task
from airflow.sdk.exceptions import AirflowRuntimeError, AirflowSkipException, AirflowTaskTimeout

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration import advice, summary

logger = logging.getLogger(__name__)

task: Any = partial(airflow_task, show_return_value_in_logs=False)  # Each says what it did in words.


class TaskFailedError(SystemExit, Exception):
    """Airflow prints a traceback for anything but a SystemExit, and labels a mapped task only after an Exception."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(1)
        self.reason, self.may_pass = reason, may_pass

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Retries(RetryPolicy):
    """A mistake is not tried again. Airflow ends the log with the reason that is given here."""

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        if isinstance(exception, TaskFailedError) and not exception.may_pass:
            return RetryDecision.fail(str(exception))
        if isinstance(exception, AirflowTaskTimeout):
            reason = "The task ran out of time. A crawl has `crawl_timeout_hours`, under [airflow] in corpusmill.toml."
        elif isinstance(exception, TaskFailedError | CorpusmillError):
            reason = str(exception)
        else:
            reason = f"An unexpected error: {exception!r}. If it happens again, report it with the traceback above."
        if try_number > max_tries:
            return RetryDecision.fail(f"{reason} That was the last try: clear this task to try again.")
        return RetryDecision.retry(reason=f"{reason} It will be tried again.")


class QuietSkip(AirflowSkipException):
    """The task had nothing to do with this run, so the run's note leaves it out."""


@contextmanager
def explained(settings: str = "") -> Iterator[None]:
    """Around a task's work, or as its decorator.

    `settings` says where its options are set. A CorpusmillError is a mistake, unless it may pass by itself.
    """
    try:
        yield
    except QuietSkip as skip:
        logger.info("Skipped. %s", skip)
        raise
    except AirflowSkipException as skip:
        tell(f"Skipped. {skip}")  # Airflow's own line is in a folded group.
        raise
    except CorpusmillError as error:
        reason = in_words(str(error), settings)
        for sentence in advice.sentences(reason):  # The page does not wrap a long line.
            logger.error("%s", sentence)
        _note_line(f"Failed. {reason}")
        raise TaskFailedError(reason, may_pass=error.may_pass) from None


def in_words(message: str, settings: str = "") -> str:
    params = get_current_context()["dag"].params
    fields = {name: params.get_param(name).schema.get("title", name) for name in params}
    return advice.for_task(message, fields, f"{settings} in corpusmill.toml".lstrip())


def tell(line: str) -> None:
    """Log what the task did, and show it in the run's note in the place of what an earlier try said."""
    logger.info("%s", line)
    _note_line(line)


def _note_line(line: str) -> None:
    context: Any = get_current_context()
    task = context.get("outlet") or context["ti"].task_id
    with run_summary() as run:
        run.lines[task] = line


@contextmanager
def run_summary() -> Iterator[summary.Summary]:
    """No task fails, and no reason is hidden, because its note could not be written."""
    context = get_current_context()
    run, is_given = context["dag_run"], False
    with suppress(OSError, AirflowRuntimeError), summary.editing(Home.find(), run.dag_id, run.run_id) as kept:
        is_given = True
        yield kept
        if kept.lines or kept.rows:
            context["ti"].update_dagrun_note(kept.note(run.note))
    if not is_given:
        yield summary.Summary()
