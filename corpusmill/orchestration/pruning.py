"""Deleting what the pipeline would pile up for ever: old logs, and old models where the settings ask for that."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.model_record import model_notes
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.promotion import read_comparison
from corpusmill.orchestration.settings import logs_folder
from corpusmill.orchestration.summary import summaries_folder

_DELETING = ".deleting"


def prune_logs(home: Home, days: float) -> int:
    """Gives the number of files. An Airflow that keeps its logs outside the data folder is not ours to tidy."""
    logs, oldest, deleted = logs_folder(home), time.time() - days * 24 * 3600, 0
    for top in (*logs.glob("dag_id=*"), logs / "dag_processor"):
        for file in list(top.rglob("*.log")):
            if file.lstat().st_mtime < oldest:
                file.unlink()
                deleted += 1
                _remove_empty(file.parent, top)
    for file in summaries_folder(home).glob("*.json"):
        if file.stat().st_mtime < oldest:
            file.unlink()
    return deleted


def _remove_empty(folder: Path, top: Path) -> None:
    with suppress(OSError):
        while folder != top:
            folder.rmdir()
            folder = folder.parent


def prune_models(artifacts: Artifacts) -> list[str]:
    """Delete all but the newest `keep_models`, and give their versions. Only those that the DAG has scored may go."""
    if not (keep := artifacts.corpus.keep_models):
        return []
    versions = artifacts.versions("model")
    offered = [version for version in versions if artifacts.recall("offered", "model", version)]
    needed = {*versions[-keep:], artifacts.latest("model"), *offered[-1:]}  # The last offer may still await its answer.
    old = [one for one in versions if one not in needed and (end := read_comparison(artifacts, one)) and end.settled]
    for version in old:  # Renamed first, so that a crash leaves no half model.
        model = artifacts.model(version)
        notes = model_notes(artifacts.home, artifacts.release(version))
        if not model.is_symlink() and (note := notes.get(model.resolve())):
            note.unlink()  # Or `releases prune` would take the model for moved, and keep its release.
        model.rename(artifacts.model(f"{_DELETING}-{version}"))
    for leftover in artifacts.model(_DELETING).parent.glob(f"{_DELETING}-*"):
        if leftover.is_symlink():  # The model was moved elsewhere, and there it stays.
            leftover.unlink()
        else:
            shutil.rmtree(leftover)
    return old
