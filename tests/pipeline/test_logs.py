import os
import time

from corpusmill.orchestration.launcher import rotate
from corpusmill.orchestration.pruning import prune_logs
from corpusmill.orchestration.settings import logs_folder


def test_only_old_logs_are_deleted(home):
    logs = logs_folder(home)
    old = ["dag_id=a/run_id=1/task_id=t/attempt=1.log", "dag_processor/2020-01-01/dags-folder/a.py.log"]
    kept = {"dag_id=a/run_id=2/task_id=t/attempt=1.log": 29, "dag_id=a/notes.txt": 31, "../mine/own.log": 31}
    for name, days in (dict.fromkeys(old, 31) | kept).items():
        (logs / name).parent.mkdir(parents=True, exist_ok=True)
        (logs / name).touch()
        os.utime(logs / name, (0, time.time() - days * 86400))
    (logs / "dag_processor/latest").symlink_to(logs.parent / "mine")
    assert prune_logs(home, 30) == 2
    assert all((logs / name).exists() for name in kept)
    assert not (logs / "dag_id=a/run_id=1").exists() and not (logs / "dag_processor/2020-01-01").exists()


def test_a_long_log_is_rotated_under_its_writer(tmp_path):
    with (log := tmp_path / "scheduler.log").open("ab", buffering=0) as writer:
        writer.write(bytes(21 * 2**20))
        rotate(log)
        writer.write(b"more")
        rotate(log)
    assert (log.read_bytes(), (tmp_path / "scheduler.old.log").stat().st_size) == (b"more", 21 * 2**20)
