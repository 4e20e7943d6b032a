"""Moved to config/model_record.py."""

from typing import Any

from corpusmill.config import model_record
from corpusmill.config.model_record import RECORD_FILE, ModelRecord, Outcome, noted_models  # noqa: F401


def note_model(release: Any, folder: Any) -> None:
    model_record.note_model(release.folder, folder)
