import json
import shutil
import stat
import subprocess
import threading
from itertools import pairwise

import pytest

from tests.pipeline.cluster import DOCKER, IS_POSSIBLE, cluster, compose_services, make_env
from tests.pipeline.instance import NO_CORPORA, PATIENCE, processes_in, wait_for, write_settings
from tests.sites import Site, story


def test_the_secrets_are_random_private_and_never_replaced(tmp_path):
    (tmp_path / "other").mkdir()
    first, second = make_env(tmp_path), make_env(tmp_path / "other")
    assert len({*first.values(), *second.values()}) == 12
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert subprocess.run([tmp_path / "make-env"], capture_output=True).returncode == 1
    assert first["FERNET_KEY"] in (tmp_path / ".env").read_text()


def test_services_have_health_checks_and_ports_on_loopback_only(tmp_path):
    services = compose_services(make_env(tmp_path))
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["init"]
    assert [port for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1:8080:8080"]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_the_file_only_with_its_secrets(tmp_path):
    command = ["docker-compose", "--file", shutil.copy(DOCKER / "compose.yaml", tmp_path), "--profile", "gpu", "config"]
    assert "make-env" in subprocess.run(command, capture_output=True, text=True).stderr
    make_env(tmp_path)
    assert "gpu-worker" in json.loads(subprocess.check_output([*command, "--format", "json"]))["services"]


@pytest.mark.skipif(not IS_POSSIBLE, reason="needs Postgres and redis-server")
@pytest.mark.timeout(1500)
def test_a_worker_killed_in_mid_crawl_loses_nothing_and_a_host_has_one_crawler(home, corpusmill, tmp_path):
    with Site() as site:
        folders = {name: range(first, first + 15) for name, first in (("east", 0), ("west", 100))}
        stories = {
            name: site.add(story(number, "ro", path=f"/{name}/story-number-{number}") for number in numbers)
            for name, numbers in folders.items()
        }
        site.pages |= {f"/{name}/feed": site.feed(own) for name, own in stories.items()}
        stuck, killed = threading.Event(), threading.Event()

        def hang_once(page):
            def reply(hit):
                if stuck.is_set():
                    return page
                stuck.set()
                killed.wait(PATIENCE)

            return reply

        site.pages |= {own[8].path: hang_once(own[8].html()) for own in stories.values()}
        outlets = {name: {"url": f"{site.url}/{name}/", "paths": [name], "feeds": ["feed"]} for name in stories}
        write_settings(
            home,
            crawl={"delay": 0.02, "timeout": PATIENCE},
            outlets={name: outlet | {"language": "ro"} for name, outlet in outlets.items()},
            airflow={
                "outlets": list(outlets),
                "crawl_schedule": "",
                "retry_seconds": 0,
                "corpora": NO_CORPORA,
            },
        )
        sooner = {
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        }
        with cluster(home, tmp_path, sooner) as parts:
            api = wait_for(parts.log_in, "the API server")
            for service, name in (("crawl-worker", "one"), ("crawl-worker", "two"), ("worker", "other")):
                parts.start_worker(service, name)
            api.pause("crawl_ro", False)
            run = api.trigger("crawl_ro")

            assert stuck.wait(PATIENCE)
            wait_for(lambda: "up_for_reschedule" in [t["state"] for t in api.tasks(run).values()], "a task to give way")
            [crawler] = [task["pid"] for task in api.tasks(run).values() if task["state"] == "running"]
            parts.kill_machine_of(crawler)
            killed.set()

            assert api.finished(run) == "success"
            tasks = api.tasks(run)
            assert sorted(tasks[name]["try_number"] for name in outlets) == [1, 2]
        assert processes_in(tmp_path) == []

    stored = corpusmill.sql("SELECT url FROM articles ORDER BY url")
    assert [row["url"] for row in stored] == sorted(site.url + one.path for own in stories.values() for one in own)
    assert corpusmill.sql("SELECT url FROM rejects") == []
    runs = corpusmill.sql("SELECT epoch(started_at) AS start, epoch(finished_at) AS stop FROM runs ORDER BY 1")
    assert len(runs) == 2 and all(earlier["stop"] <= later["start"] for earlier, later in pairwise(runs))
