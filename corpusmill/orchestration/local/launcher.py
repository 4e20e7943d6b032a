"""Starts Airflow's parts. `airflow standalone` would open log servers on every interface, and outlive a SIGTERM."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO, NoReturn

from filelock import FileLock, Timeout

from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.install import copy_dags, create_folders, pools_file
from corpusmill.orchestration.local import prepare, reaper
from corpusmill.orchestration.local.environment import HOST, USER, address, environment, password
from corpusmill.orchestration.settings import Pipeline, airflow_folder, logs_folder

_LONGEST_LOG = 20 * 2**20


@dataclass(frozen=True)
class Login:
    address: str
    user: str
    password: str


def serve(pipeline: Pipeline, port: int, on_ready: Callable[[Login], None]) -> NoReturn:
    """Run until an exception, such as Ctrl-C's, or until a part of Airflow stops. No process is left either way."""
    folder = airflow_folder(pipeline.home)
    create_folders(pipeline)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)  # It holds the keys, and the database with the connections.
    with _alone_in(folder), _reaped() as sessions:
        _check_port(port)
        login = Login(address(port), USER, password(folder))
        copy_dags(folder / "dags")
        parts = _Parts(logs_folder(pipeline.home), environment(pipeline, port), sessions)
        with pools_file(pipeline) as pools:
            parts.run("prepare", prepare.__name__, pools)
        parts.start("api-server", "airflow", "api-server")
        parts.start("dag-processor", "airflow", "dag-processor")
        parts.start("triggerer", "airflow", "triggerer", "--skip-serve-logs")
        while not _is_healthy(port, "metadatabase"):  # A task fails if it starts before the API server does.
            parts.watch()
        parts.start("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        while not _is_healthy(port, "scheduler", "triggerer", "dag_processor"):
            parts.watch()
        on_ready(login)
        while True:
            parts.watch()


@dataclass
class _Parts:
    logs: Path
    env: dict[str, str]
    sessions: IO[str]
    running: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)

    def start(self, name: str, module: str, *arguments: str) -> None:
        self.logs.mkdir(exist_ok=True)
        with self._log(name).open("ab") as log:
            self.running[name] = process = subprocess.Popen(
                [sys.executable, "-m", module, *arguments],
                env=self.env,
                cwd=self.logs.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        print(process.pid, file=self.sessions, flush=True)

    def run(self, name: str, module: str, *arguments: str) -> None:
        self.start(name, module, *arguments)
        if self.running.pop(name).wait():
            raise CorpusmillError(f"Airflow could not {name} for its start. See {self._log(name)}.")

    def watch(self) -> None:
        time.sleep(0.5)
        for name, process in self.running.items():
            if process.poll() is not None:
                raise CorpusmillError(f"Airflow's {name} ended, so Airflow was stopped. See {self._log(name)}.")
            rotate(self._log(name))

    def _log(self, name: str) -> Path:
        return self.logs / f"{name}.log"


def rotate(log: Path) -> None:
    """Keep one older part. Its writer holds it open for appending, so it is copied and emptied, not renamed."""
    with suppress(OSError):  # Neither a deleted log nor a full disk is a reason to stop Airflow.
        if log.stat().st_size > _LONGEST_LOG:
            shutil.copyfile(log, log.with_suffix(".old.log"))
            os.truncate(log, 0)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / "launcher.lock").acquire(blocking=False)
    except Timeout:
        raise CorpusmillError(f"Airflow is already running on {folder.parent}. Use that one, or stop it.") from None
    with lock:
        yield


@contextmanager
def _reaped() -> Iterator[IO[str]]:
    """Sessions whose ids are written to this stream are ended with the block, or with this process."""
    command = [sys.executable, "-m", reaper.__name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdin
        try:
            yield process.stdin
        finally:
            process.communicate()


def _check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise CorpusmillError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from error


def _is_healthy(port: int, *parts: str) -> bool:
    connection = HTTPConnection(HOST, port, timeout=10)
    try:
        connection.request("GET", "/api/v2/monitor/health")
        health = json.load(connection.getresponse())
    except (OSError, HTTPException, ValueError):
        return False
    finally:
        connection.close()
    return all(health[part]["status"] == "healthy" for part in parts)
