"""The GPU's operators, and what all tasks share. They import neither Scrapy nor DuckDB, and torch only for work."""

import logging
import os
import time
from typing import Any

from airflow.sdk import BaseOperator, Context, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from corpusmill.api.models import train
from corpusmill.orchestration import forms
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.settings import GPU, Product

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


def pinned_version(artifacts: Artifacts, product: Product) -> str:
    """The run's `version`, or else the latest at the task's first try, so that a retry or a clear keeps to it."""
    context = get_current_context()
    key = "version", context["dag"].dag_id, context["run_id"]
    with forms.submitted() as form:
        version = form["version"] or artifacts.recall(*key) or artifacts.latest(product)
    if version not in artifacts.versions(product):
        raise AirflowFailException(f"{artifacts.corpus.name} has no {product} {version or 'yet'}.")
    artifacts.note(*key, value=version)
    return version


class _GpuOperator(BaseOperator):
    ui_color = "#e3d7f5"

    def __init__(self, *, artifacts: Artifacts, pool: str = GPU, queue: str = GPU, **kwargs: Any) -> None:
        super().__init__(pool=pool, queue=queue, **kwargs)
        self.artifacts = artifacts

    def pre_execute(self, context: Any) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # Airflow would log each bar as an error.
        super().pre_execute(context)


class TrainOperator(_GpuOperator):
    """Trains on the corpus's newest release, and gives its version. A retry resumes from the last checkpoint."""

    def execute(self, context: Context) -> str:
        corpus, version = self.artifacts.corpus, pinned_version(self.artifacts, "dataset")
        release, out = self.artifacts.release(version), self.artifacts.model(version)
        self.log.info("Training %s on %s into %s.", corpus.recipe, release, out)
        outcome = train(corpus.recipe, release, out, corpus.training, progress=ProgressLog()).outcome
        self.log.info("Trained for %d steps, to a validation loss of %.4f.", outcome.steps, outcome.validation_loss)
        return version


class EvaluateOperator(_GpuOperator):
    """Scores the model of `version`, and the current model, on the validation split of that version's release."""

    template_fields = ("version",)

    def __init__(self, *, version: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.version = version

    def execute(self, context: Context) -> dict[str, Any]:
        from corpusmill.orchestration.promotion import score_model

        comparison = score_model(self.artifacts, self.version, ProgressLog())
        self.log.info("%s scores %s.", self.version, comparison)
        return {"version": self.version, "bits_per_byte": comparison.bits_per_byte}
