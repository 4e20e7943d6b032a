"""Reporting how far a job has come."""

import os
from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int, detail: str = "") -> None: ...


def silent(stage: str, done: int, total: int, detail: str = "") -> None:
    """The progress callback of a caller that wants none."""


def is_first_process() -> bool:
    """Under torchrun, only this one reports and writes."""
    return os.environ.get("RANK", "0") == "0"
