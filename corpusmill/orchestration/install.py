"""Putting the DAGs and their pools into an Airflow."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.orchestration.dropfolder import drop_folder
from corpusmill.orchestration.settings import CRAWL, GPU, Pipeline
from corpusmill.warehouse.storage.setup import prepare_home


def install(pipeline: Pipeline) -> Path:
    """Install into the Airflow that the environment points at. Gives the folder of the DAG files."""
    dags_folder = Path(_airflow("config", "get-value", "core", "dags_folder").splitlines()[-1])
    with pools_file(pipeline) as pools:
        _airflow("pools", "import", pools)
    create_folders(pipeline)
    return copy_dags(dags_folder)


def _airflow(*arguments: str) -> str:
    command = [sys.executable, "-m", "airflow", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        cause = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        raise CorpusmillError(
            f"`airflow {' '.join(arguments[:2])}` failed. Check AIRFLOW_HOME, and that `airflow db migrate` has run. "
            f"It said: {cause}"
        )
    return done.stdout


def copy_dags(dags_folder: Path) -> Path:
    shipped = Path(__file__).with_name("dags")
    source = shipped if shipped.is_dir() else Path(__file__).parents[2] / "dags"  # A wheel, or a checkout.
    target = dags_folder / "corpusmill_dags"
    files = {file.name: file.read_bytes() for file in source.glob("*.py")}
    for name, content in files.items():
        write_atomically(target / name, content)
    for file in target.glob("*.py"):
        if file.name not in files:
            file.unlink()
    return target


@contextmanager
def pools_file(pipeline: Pipeline) -> Iterator[str]:
    """For `airflow pools import`. A task whose pool does not exist waits for ever, with no error."""
    pools = {
        CRAWL: {"slots": pipeline.options.crawl_slots, "description": "Outlets that corpusmill crawls at once"},
        GPU: {"slots": 1, "description": "Training and evaluation, one at a time"},
    }
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(pools, file)
        file.flush()
        yield file.name


def create_folders(pipeline: Pipeline) -> None:
    prepare_home(pipeline.home)
    for corpus in pipeline.corpora:
        (drop_folder(pipeline.home) / corpus.kind / corpus.language).mkdir(parents=True, exist_ok=True)
