"""docker/compose.yaml without containers: its own commands and settings, on loopback, with real Postgres and Redis."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from corpusmill.orchestration import watchdog
from tests.pipeline.instance import Api, free_port, wait_for

DOCKER = Path(__file__).parents[2] / "docker"
POSTGRES = next((file.parent for file in Path("/usr/lib/postgresql").glob("*/bin/initdb")), None)
POSTGRES = POSTGRES or (shutil.which("initdb") and Path(shutil.which("initdb")).parent)
IS_POSSIBLE = bool(POSTGRES and shutil.which("redis-server"))


def make_env(folder):
    subprocess.run([shutil.copy(DOCKER / "make-env", folder)], check=True, capture_output=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def compose_services(variables):
    text = re.sub(
        r"\$\$|\$\{(\w+):(?:-([^}]*)|\?[^}]*)\}",
        lambda found: "$" if not found[1] else variables[found[1]] if found[2] is None else found[2],
        (DOCKER / "compose.yaml").read_text("utf-8"),
    )
    return yaml.safe_load(text)["services"]


class Cluster:
    def __init__(self, home, folder, env):
        self.folder, self.processes = folder, {}
        self.secrets = make_env(folder)
        self.services = compose_services(self.secrets)
        self.ports = {name: free_port() for name in ("postgres", "redis", "api-server")}
        self.places = {
            "postgres:5432": f"127.0.0.1:{self.ports['postgres']}",
            "redis:6379": f"127.0.0.1:{self.ports['redis']}",
            "api-server:8080": f"127.0.0.1:{self.ports['api-server']}",
            "127.0.0.1:8080": f"127.0.0.1:{self.ports['api-server']}",
            "/data": str(home.root),
            "/home/corpusmill": str(folder),
        }
        self.env = env | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "AIRFLOW_HOME": str(folder / "airflow"),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.ports["api-server"]),
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "corpusmill.orchestration.launcher.hostname",
        }

    def environment(self, service):
        place = re.compile("|".join(map(re.escape, self.places)))
        own = self.services[service]["environment"].items()
        return os.environ | {name: place.sub(lambda m: self.places[m[0]], value) for name, value in own} | self.env

    def start(self, service, *options, name=None):
        return self._spawn(name or service, [*self.services[service]["command"], *options], self.environment(service))

    def start_worker(self, service, name):
        self.start(service, "--celery-hostname", f"{name}@localhost", "--pid", self.folder / f"{name}.pid", name=name)

    def kill_machine_of(self, pid):
        """Every process of the worker that this one belongs to."""
        assert os.getsid(pid) in [process.pid for process in self.processes.values()]
        for process in watchdog.members({os.getsid(pid)}):
            process.kill()

    def _spawn(self, name, command, env=None, **options):
        with (self.folder / f"{name}.log").open("wb") as log:
            options = {"cwd": self.folder, "stdout": log, "stderr": log, "start_new_session": True} | options
            self.processes[name] = subprocess.Popen(command, env=env, **options)
        return self.processes[name]

    def start_postgres(self, folder):
        user = "nobody" if os.geteuid() == 0 else None  # Postgres will not run as root.
        (folder / "password").write_text(self.secrets["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(folder, user)
        login = ["--username", "airflow", "--pwfile", "password", "--auth", "scram-sha-256"]
        initdb = [POSTGRES / "initdb", "--no-sync", "--encoding", "UTF8", "--locale", "C", *login, "data"]
        subprocess.run(initdb, user=user, cwd=folder, check=True, capture_output=True)
        place = ["-h", "127.0.0.1", "-p", str(self.ports["postgres"])]
        self._spawn("postgres", [POSTGRES / "postgres", "-D", "data", "-k", "", *place], user=user, cwd=folder)
        wait_for(lambda: subprocess.run([POSTGRES / "pg_isready", "-q", *place]).returncode == 0, "Postgres")
        password = os.environ | {"PGPASSWORD": self.secrets["POSTGRES_PASSWORD"]}
        subprocess.run([POSTGRES / "createdb", *place, "-U", "airflow", "airflow"], env=password, check=True)

    def log_in(self):
        with suppress(httpx.TransportError):
            return Api(f"http://127.0.0.1:{self.ports['api-server']}", "admin", self.secrets["ADMIN_PASSWORD"])


@contextmanager
def cluster(home, folder, env):
    """Everything but the workers and the triggerer."""
    made = Cluster(home, folder, env)
    with tempfile.TemporaryDirectory() as database:
        try:
            made.start_postgres(Path(database))
            made.start("redis", "--bind", "127.0.0.1", "--port", str(made.ports["redis"]))
            assert made.start("init").wait() == 0, (folder / "init.log").read_text()
            for service in ("api-server", "dag-processor", "scheduler"):
                made.start(service)
            yield made
        finally:
            watchdog.end({process.pid for process in made.processes.values()})
            for process in made.processes.values():
                process.wait()
