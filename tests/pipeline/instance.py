"""A running Airflow, as its REST API shows it, and `corpusmill airflow` in a process of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from urllib.parse import quote

import httpx
import psutil
import tomlkit

from corpusmill.orchestration.settings import default_corpora

PATIENCE = 400  # Seconds. A quiet machine needs a tenth of it.
NO_CORPORA = {name: {"enabled": False} for name in default_corpora()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, pause=0.7):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(pause)
    return result


def write_settings(home, **tables):
    home.root.mkdir(parents=True, exist_ok=True)
    home.settings_file.write_text(tomlkit.dumps(tables), "utf-8")


def processes_in(folder):
    """Those working in this folder, which every process of an Airflow started there does, orphaned or not."""
    everyone = psutil.process_iter(["cwd"])
    return [one for one in everyone if one.info["cwd"] and f"{one.info['cwd']}/".startswith(f"{folder}/")]


class Api:
    def __init__(self, address, user, password):
        self.address, self.user, self.password = address, user, password
        self.client = httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False, headers={"Connection": "close"})
        token = self.client.post("/auth/token", json={"username": user, "password": password}).json()["access_token"]
        self.client.headers["Authorization"] = f"Bearer {token}"

    def __call__(self, method, path, body=None):
        response = self.client.request(method, f"/api/v2/{path}", json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def dags(self):
        assert not self("GET", "importErrors")["import_errors"]
        return {dag["dag_id"]: dag for dag in self("GET", "dags?limit=100")["dags"]}

    def pause(self, dag, paused=True):
        wait_for(lambda: dag in self.dags(), f"the DAG {dag}")
        self("PATCH", f"dags/{dag}", {"is_paused": paused})

    def trigger(self, dag, **params):
        return self("POST", f"dags/{dag}/dagRuns", {"logical_date": None, "conf": params})

    def runs(self, dag="~"):
        return self("GET", f"dags/{dag}/dagRuns?order_by=id&limit=100")["dag_runs"]

    def run(self, dag, number=1):
        """The DAG's first run, or second and so on, once there is one."""
        return wait_for(lambda: self.runs(dag)[number - 1 :], f"run {number} of {dag}")[0]

    def finished(self, run):
        def state():
            return (now := self("GET", _path(run))["state"]) in ("success", "failed") and now

        return wait_for(state, f"the end of {_path(run)}")

    def tasks(self, run):
        """By id, and a mapped one by its label once it has one."""
        tasks = []
        for offset in count(0, 100):
            page = self("GET", f"{_path(run)}/taskInstances?limit=100&offset={offset}")
            tasks += page["task_instances"]
            if offset + 100 >= page["total_entries"]:
                break
        return {task["rendered_map_index"] or task["task_id"]: task for task in tasks}

    def states(self, run):
        self.finished(run)
        return {name: task["state"] for name, task in self.tasks(run).items()}

    def note(self, run):
        return self("GET", _path(run))["note"]

    def log(self, task):
        path = f"{_path(task)}/taskInstances/{task['task_id']}/logs/{task['try_number']}?map_index={task['map_index']}"
        return str(self("GET", path)["content"])

    def request(self, run):
        """The approval that this run waits for."""

        def state():
            return (now := self.tasks(run)["approve"]["state"]) in ("awaiting_input", "failed", "skipped") and now

        assert wait_for(state, "a request for approval") == "awaiting_input"
        return self("GET", f"{_path(run)}/taskInstances/approve/-1/hitlDetails")

    def answer(self, run, option, **params):
        form = {name: field["value"] for name, field in self.request(run)["params"].items()}
        answer = {"chosen_options": [option], "params_input": form | params}
        self("PATCH", f"{_path(run)}/taskInstances/approve/-1/hitlDetails", answer)

    def clear(self, run, *tasks):
        chosen = {"dag_run_id": run["dag_run_id"], "task_ids": list(tasks) or None}
        self("POST", f"dags/{run['dag_id']}/clearTaskInstances", {"dry_run": False, "only_failed": False, **chosen})

    def events(self):
        return [event["name"] for event in self("GET", "assets/events?order_by=timestamp&limit=100")["asset_events"]]


def _path(run):
    return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}"


@contextmanager
def local_airflow(home, env):
    """Gives the API, with the command's process as its `launcher`."""
    command = [sys.executable, "-m", "corpusmill", "airflow", "--home", home.root, "--port", str(free_port())]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            api = Api(*(launcher.stdout.readline().split()[1] for _ in range(3)))
            api.launcher = launcher
            yield api
        finally:
            launcher.terminate()
