"""Times the Airflow pipeline, and measures what a deployment is sized from. It needs a quiet machine.

python benchmarks/pipeline.py ROMANIAN_NEWS.jsonl.gz
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.warehouse.imports import ImportOptions, import_files
from tests.hub import Hub
from tests.pipeline.instance import Api, local_airflow, processes_in, wait_for, write_settings
from tests.sites import Site

ARTICLES, OUTLETS, NEW_ARTICLES, SLOTS = 10_000, 26, 20, 2
PARSE = """
import sys, time
from airflow.dag_processing.dagbag import DagBag
start = time.perf_counter()
assert not DagBag(sys.argv[1]).import_errors
print(time.perf_counter() - start)
"""


def parse_seconds(folder: Path, outlets: int) -> float:
    home = Home(folder / "parse")
    write_settings(
        home, outlets={f"o{n}": {"url": f"http://127.0.0.1:{n + 1}", "language": "ro"} for n in range(outlets)}
    )
    env = os.environ | {"AIRFLOW_HOME": str(home.root), "CORPUSMILL_HOME": str(home.root)}
    dags = Path(__file__).parents[1] / "dags"
    return float(subprocess.check_output([sys.executable, "-c", PARSE, dags], env=env).split()[-1])


def fill(home: Home, news: Path) -> None:
    kept, part = 0, home.root.parent / "part.jsonl"
    with gzip.open(news) as lines:
        while kept < ARTICLES:
            if not part.write_bytes(b"".join(islice(lines, ARTICLES - kept))):
                sys.exit(f"{news} has only {kept:,} articles that pass the filters.")
            kept += import_files(home, Settings(), [part], ImportOptions("ro")).tally.kept


def usage(home: Home) -> tuple[float, float]:
    """Airflow's CPU seconds so far, its finished tasks' included, and its memory now in GB."""
    seconds = size = 0.0
    for process in processes_in(home.root):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            size += process.memory_full_info().pss / 1e9
    return seconds, size


def crawl(api: Api, home: Home, label: str) -> datetime:
    """Gives the time at which the last outlet ended."""
    (before, idle), started, peak = usage(home), time.monotonic(), 0.0
    run = api.trigger("crawl_ro")
    while api.tasks(run)["check_news_ro"]["state"] is None:
        peak = max(peak, usage(home)[1])
        time.sleep(2)
    seconds, wall = usage(home)[0] - before, time.monotonic() - started
    print(
        f"{OUTLETS} outlets, {label}: {wall:.0f} s; {seconds / OUTLETS:.1f} CPU s an outlet, Airflow's own included; "
        f"{(peak - idle) / SLOTS:.2f} GB a slot"
    )
    assert api.finished(run) == "success"
    return max(datetime.fromisoformat(t["end_date"]) for t in api.tasks(run).values() if t["task_id"] == "crawl")


def main(news: Path, folder: Path, stack: ExitStack) -> None:
    print(f"Load before: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for outlets in (0, 1000):
        print(
            f"Parsing the DAGs, with {outlets:,} more outlets: {parse_seconds(folder, outlets):.2f} s (target: under 2)"
        )
    home = Home(folder / "data")
    fill(home, news)
    sites = {f"site-{number}": stack.enter_context(Site()) for number in range(OUTLETS)}
    for number, site in enumerate(sites.values()):
        site.publish(NEW_ARTICLES, "ro", first=number * 100)
    training = {"base": "tiny", "max_steps": 1}
    growth = ARTICLES + OUTLETS * NEW_ARTICLES + 1  # Only the last of the three crawls reaches it.
    corpus = {"growth": growth, "recipe": "romanian-scratch", "training": training, "metrics": []}
    write_settings(
        home,
        crawl={"delay": 0},
        outlets={name: {"url": site.url, "language": "ro"} for name, site in sites.items()},
        airflow={"outlets": list(sites), "crawl_schedule": "", "crawl_slots": SLOTS, "corpora": {"news-ro": corpus}},
    )

    started = time.monotonic()
    env = stack.enter_context(Hub()).env | {"CORPUSMILL_CACHE": str(folder / "cache")}
    api = stack.enter_context(local_airflow(home, env))
    print(f"First start: {time.monotonic() - started:.0f} s")
    api.finished(api.run("catch_up"))
    before = usage(home)[0]
    time.sleep(60)
    seconds, size = usage(home)
    print(f"Idle: {(seconds - before) / 60:.2f} cores, {size:.1f} GB")

    api.pause("crawl_ro", False)
    crawl(api, home, f"{NEW_ARTICLES} new articles each")
    crawl(api, home, "nothing new")
    for number, site in enumerate(sites.values()):
        site.publish(5, "ro", first=number * 100)
    ended = crawl(api, home, "5 new articles each")
    train = api.run("train_news_ro")
    began = datetime.fromisoformat(wait_for(lambda: api.tasks(train)["train"]["start_date"], "training"))
    print(
        f"From the crawl's end to the start of the training task: {(began - ended).total_seconds():.1f} s (target: 30)"
    )
    record = home.models / "news-ro/v1/training.json"  # It is first written just before the first step.
    wait_for(record.exists, "the first step", pause=0.1)
    print(f"To its first step, after learning a tokenizer and tokenising: {time.time() - ended.timestamp():.1f} s")
    print(f"Releases: {len(api.runs('release_news_ro'))} (target: 1). Load after: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with ExitStack() as resources:
        main(Path(sys.argv[1]), Path(resources.enter_context(tempfile.TemporaryDirectory())).resolve(), resources)
