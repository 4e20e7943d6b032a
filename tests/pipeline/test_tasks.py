"""Tasks with the real DAGs' forms, but without a scheduler. Airflow takes over logging, so it has its own process."""

import json
import os
import subprocess
import sys

from corpusmill.orchestration.install import copy_dags
from tests.hub import Hub
from tests.pipeline.instance import write_settings
from tests.sites import Site, story
from tests.spiders.archives import wordpress

RUN = """
import json, sys
from types import SimpleNamespace
from collections import defaultdict
from airflow.dag_processing.dagbag import DagBag
from contextlib import suppress
from airflow.sdk.exceptions import AirflowSkipException
from airflow.sdk.execution_time.context import set_current_context

dags, ends = DagBag(sys.argv[1]).dags, []
for number, (dag, names, form, approval) in enumerate(json.loads(sys.argv[2])):
    end = {"retried": None}
    context = {
        "dag": dags[dag],
        "run_id": str(number),
        "params": dags[dag].params.dump() | form,
        "dag_run": SimpleNamespace(dag_id=dag, run_id=str(number), conf=form, note=None),
        "ti": SimpleNamespace(update_dagrun_note=lambda note: end.update(note=note)),
        "outlet_events": defaultdict(SimpleNamespace),
    }
    for task in map(dags[dag].get_task, names.split()):
        context["ti"].task_id = task.task_id
        try:
            with set_current_context(context), suppress(AirflowSkipException):
                task.python_callable(*([*task.op_args[:2], approval] if approval else task.op_args))
        except SystemExit as error:
            end["retried"] = task.retry_policy.evaluate(error, 1, 2).action.name == "RETRY"
    ends.append(end)
print(json.dumps(ends))
"""


def test_a_backfill_a_release_and_mistakes_that_are_not_retried(home, tmp_path):
    with Site() as site, Hub() as hub:
        wordpress(site, [story(number, "ro") for number in range(25)])
        outlets = {"ziar": {"url": site.url, "language": "ro"}}
        write_settings(home, crawl={"delay": 0, "photos": False}, outlets=outlets, airflow={"outlets": ["ziar"]})
        hub.fail("POST", "/repos/create", 429, headers={"Retry-After": "9999"})
        form = {"source": "wordpress", "outlets": "ziar", "since": "2024-01-01", "until": "2024-12-31"}
        upload = ["publish_dataset_news_ro", "upload", {}, {"version": "v1", "repo": "others/stiri", "public": False}]
        runs = [
            ["backfill", "backfill", form | {"since": "2025-01-01"}, None],
            ["backfill", "backfill check_news_fil check_news_ro", form, None],
            ["release_news_ro", "release", {"force": True, "accept": "ziar"}, None],
            ["release_news_ro", "release", {"force": True}, None],
            upload,
            upload,
            ["rebuild", "rebuild check_news_fil check_news_ro", {}, None],
        ]
        connection = json.dumps({"conn_type": "generic", "password": hub.token})
        places = {"AIRFLOW_HOME": str(tmp_path), "CORPUSMILL_HOME": str(home.root), "HF_HOME": str(tmp_path / "hf")}
        env = os.environ | hub.env | places | {"AIRFLOW_CONN_HUGGINGFACE": connection}
        command = [sys.executable, "-c", RUN, copy_dags(tmp_path / "dags"), json.dumps(runs)]
        ends = json.loads(subprocess.check_output(command, env=env, text=True).splitlines()[-1])
    assert [end["retried"] for end in ends] == [False, None, False, None, True, False, None], ends
    expected = ["first date", "Kept 25", "never been crawled", "|ziar|25|", "Clear this task later", "Connections"]
    expected.append("Rebuilt: kept 25")
    assert all(said in end["note"] for said, end in zip(expected, ends, strict=True)), ends
    for note in (ends[1]["note"], ends[-1]["note"]):
        assert "news-ro" in note and "news-fil" not in note
