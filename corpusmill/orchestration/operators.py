"""The GPU's tasks. They import neither Scrapy nor DuckDB, and torch only once there is work for it."""

import os
from typing import Any

from airflow.sdk import BaseOperator, Context

from corpusmill.orchestration.running import ProgressLog, pinned_version
from corpusmill.orchestration.settings import GPU
from corpusmill.orchestration.shelf import Shelf


class _GpuOperator(BaseOperator):
    ui_color = "#e3d7f5"

    def __init__(self, *, shelf: Shelf, pool: str = GPU, queue: str = GPU, **kwargs: Any) -> None:
        super().__init__(pool=pool, queue=queue, **kwargs)
        self.shelf = shelf

    def pre_execute(self, context: Any) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # Airflow would log each bar as an error.
        super().pre_execute(context)


class TrainOperator(_GpuOperator):
    """Trains on the corpus's newest release, and gives its version. A retry resumes from the last checkpoint."""

    def execute(self, context: Context) -> str:
        from corpusmill.training.train import train

        corpus, version = self.shelf.corpus, pinned_version(self.shelf, "dataset")
        release, out = self.shelf.release(version), self.shelf.model(version)
        self.log.info("Training %s on %s into %s.", corpus.recipe, release, out)
        outcome = train(corpus.recipe, release, out, corpus.training, ProgressLog()).outcome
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

        contest = score_model(self.shelf, self.version, ProgressLog())
        self.log.info("%s scores %s.", self.version, contest)
        return {"version": self.version, "bits_per_byte": contest.bits_per_byte}
