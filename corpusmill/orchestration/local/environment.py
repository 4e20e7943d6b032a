"""Airflow's configuration on one machine."""

import json
import os
import secrets
from pathlib import Path

from corpusmill.files import replacing
from corpusmill.orchestration.settings import Pipeline, airflow_folder

HOST, USER = "127.0.0.1", "admin"
_SLOTS_BESIDE_CRAWLS = 4
# These would point this Airflow, and its migrations, at the database or the DAGs of another.
_FOREIGN = ("AIRFLOW_CONFIG", "AIRFLOW__DATABASE__", "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST")


def address(port: int) -> str:
    return f"http://{HOST}:{port}"


def environment(pipeline: Pipeline, port: int) -> dict[str, str]:
    """The user's own `AIRFLOW__*` variables can change the tuning, but not where Airflow listens or keeps its data."""
    folder = airflow_folder(pipeline.home)
    tuning = {
        "CORE__PARALLELISM": pipeline.options.crawl_slots + _SLOTS_BESIDE_CRAWLS,
        "CORE__MAX_MAP_LENGTH": 10_000,
        "API__INSTANCE_NAME": "corpusmill",
        "DAG_PROCESSOR__PARSING_PROCESSES": 1,
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 60,
        "LOGGING__NAMESPACE_LEVELS": "http.access=WARNING",
        "WORKERS__EXECUTION_API_TIMEOUT": 30,  # Training can keep every core busy.
        "SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": 15,  # For the tasks that were running at the last stop.
    }
    fixed = {
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_FOLDER": folder / "dags",
        "CORE__HOSTNAME_CALLABLE": f"{__name__}.hostname",
        "CORE__EXECUTION_API_SERVER_URL": f"{address(port)}/execution/",
        "CORE__AUTH_MANAGER": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": False,
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": _passwords_file(folder),
        "API__HOST": HOST,
        "API__PORT": port,
        "API__BASE_URL": address(port),
        "API_AUTH__JWT_SECRET": _secret(folder / "jwt-secret", secrets.token_hex(64)),
        "SCHEDULER__ENABLE_HEALTH_CHECK": False,
    }
    own = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
    no_proxy = ",".join(filter(None, [own.get("no_proxy") or own.get("NO_PROXY"), HOST]))
    places = {"AIRFLOW_HOME": str(folder), "CORPUSMILL_HOME": str(pipeline.home.root), "no_proxy": no_proxy}
    return _variables(tuning) | own | _variables(fixed) | places


def hostname() -> str:
    """Where the UI asks for a running task's log, which it then finds on disk."""
    return HOST


def password(folder: Path) -> str:
    """Made here, once, since Airflow would write it for all to read and print it in a log."""
    return json.loads(_secret(_passwords_file(folder), json.dumps({USER: secrets.token_hex(12)})))[USER]


def _secret(file: Path, new: str) -> str:
    if not file.exists():
        with replacing(file) as scratch:
            scratch.touch(0o600)
            scratch.write_text(new, "utf-8")
    return file.read_text("utf-8")


def _passwords_file(folder: Path) -> Path:
    return folder / "simple_auth_manager_passwords.json.generated"


def _variables(options: dict[str, object]) -> dict[str, str]:
    return {f"AIRFLOW__{name}": str(value) for name, value in options.items()}
