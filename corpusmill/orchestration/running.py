"""What tasks share while they run."""

import logging
import time

from airflow.sdk import Param, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from corpusmill.orchestration.settings import Product
from corpusmill.orchestration.shelf import VERSION, Shelf

logger = logging.getLogger(__name__)

_SECONDS_A_LINE = 15


class ProgressLog:
    """A progress callback that writes a line in the task's log now and then."""

    def __init__(self) -> None:
        self._stage, self._due = "", 0.0

    def __call__(self, stage: str, done: int, total: int, detail: str = "") -> None:
        if stage != self._stage or time.monotonic() >= self._due:
            self._stage, self._due = stage, time.monotonic() + _SECONDS_A_LINE
            logger.info("%s: %d of %d %s", stage, done, total, detail)


def version_param(default: str) -> Param:
    description = f"Such as v3. Empty for {default}."
    return Param(None, type=["null", "string"], pattern=f"^{VERSION}$", title="Version", description=description)


def pinned_version(shelf: Shelf, product: Product) -> str:
    """The run's `version`, or else the latest at the task's first try, so that a retry or a clear keeps to it."""
    context = get_current_context()
    key = "version", context["dag"].dag_id, context["run_id"]
    version = context["params"]["version"] or shelf.recall(*key) or shelf.latest(product)
    if not version or not shelf.folder(product, version).is_dir():
        raise AirflowFailException(f"{shelf.corpus.name} has no {product} {version or 'yet'}.")
    shelf.note(*key, value=version)
    return version
