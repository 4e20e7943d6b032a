"""Every DAG under the real scheduler, on loopback, at a usual size or a multiple of it. It checks each outcome too.

python benchmarks/pipeline_dags.py DATA PART [TIMES]

crawl     26 outlets with five new articles each
commands  the same outlets with `crawl` and `outlets list|check|add`, without Airflow
news      a dropped file of 1,000 articles, released, trained on and published; catch_up and clean_up
verse     1,000 poems and 1,000 haiku, dropped, released and trained on; select_haiku
health    a redesigned outlet is held out and cleared, and the next model meets the current one
"""

import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from importing import synthetic_articles
from measure import corpusmill
from pipeline import usage

sys.path.insert(0, str(Path(__file__).parents[1]))
from corpusmill.config.home import Home
from tests.haiku.poet import Poet
from tests.hub import Hub
from tests.llm_server import LlmServer
from tests.pipeline.instance import NO_CORPORA, Api, local_airflow, write_settings
from tests.sites import Site, page

A_FILE = 1000


class Bench:
    def __init__(self, data: Path, times: float, stack: ExitStack) -> None:
        self.data, self.times, self.stack = data, times, stack
        self.home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve() / "data")
        self.hub = stack.enter_context(Hub())
        self.api: Api

    def start(self, sites: dict[str, Site], corpora: dict[str, dict], **tables: dict) -> Api:
        trained = {"growth": 20, "interval_hours": 0, "training": {"base": "tiny", "max_steps": 5}}
        write_settings(
            self.home,
            crawl={"delay": 0},
            outlets={name: {"url": site.url, "language": "ro"} for name, site in sites.items()},
            airflow={
                "outlets": list(sites),
                "crawl_schedule": "",
                "crawl_slots": 2,
                "retries": 0,
                "drop_quiet_seconds": 1,
                "corpora": NO_CORPORA | {name: trained | corpus for name, corpus in corpora.items()},
            },
            **tables,
        )
        env = self.hub.env | {"CORPUSMILL_CACHE": str(self.home.root.parent / "cache"), "OMP_NUM_THREADS": "1"}
        self.api = self.stack.enter_context(local_airflow(self.home, env))
        for dag in ("catch_up", "clean_up"):
            self.api.finished(self.api.run(dag))
        return self.api

    def report(self, run: dict) -> dict[str, str]:
        """Print how long its tasks ran, and give their states."""
        outcome, tasks = self.api.finished(run), self.api.tasks(run)
        if outcome != "success":
            sys.exit("\n".join(self.api.log(task)[-3000:] for task in tasks.values() if task["state"] == "failed"))
        seconds = sum(task["duration"] or 0 for name, task in tasks.items() if name != "approve")  # That one waits.
        print(f"  {run['dag_id']}: {seconds:.1f} s in {len(tasks)} tasks")
        return {name: task["state"] for name, task in tasks.items()}

    @contextmanager
    def timed(self, label: str) -> Iterator[None]:
        print(label)
        before, started = usage(self.home)[0], time.monotonic()
        yield
        print(f"  {time.monotonic() - started:.0f} s, {usage(self.home)[0] - before:.0f} CPU-s with Airflow's own")

    def drop(self, place: str, rows: Iterable[dict]) -> None:
        """The files arrive together, so one run imports them."""
        (folder := self.home.root / "delivery").mkdir()
        rows = iter(rows)
        for number in range(round(self.times)):
            (folder / f"{number}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in islice(rows, A_FILE)))
        folder.replace(self.home.root / "drop" / place)

    def train(self, corpus: str, number: int = 1) -> dict[str, str]:
        assert self.report(self.api.run(f"release_{corpus}", number)) == {"release": "success"}
        return self.report(self.api.run(f"train_{corpus}", number))


def crawl(bench: Bench) -> None:
    sites = {f"site-{number}": bench.stack.enter_context(Site()) for number in range(round(26 * bench.times))}
    for number, site in enumerate(sites.values()):
        site.publish(5, "ro", first=number * 5)
    api = bench.start(sites, {"news-ro": {"growth": 10**6}})
    api.pause("crawl_ro", False)
    with bench.timed(f"{len(sites)} outlets"):
        run = api.trigger("crawl_ro")
        while api.runs("crawl_ro")[0]["state"] in ("queued", "running"):
            time.sleep(3)
    bench.report(run)


def commands(bench: Bench) -> None:
    sites = [bench.stack.enter_context(Site()) for _ in range(round(26 * bench.times) + 1)]
    for number, site in enumerate(sites):
        site.publish(5, "ro", first=number * 5)
    outlets = {f"site-{number}": {"url": site.url, "language": "ro"} for number, site in enumerate(sites[1:])}
    write_settings(bench.home, crawl={"delay": 0}, outlets=outlets)
    for label, arguments in {
        "crawl": ("crawl", *outlets),
        "crawl, nothing new": ("crawl", *outlets),
        "outlets list": ("outlets", "list"),
        "outlets check": ("outlets", "check", *outlets),
        "outlets add": ("outlets", "add", sites[0].url, "--name", "new"),
    }.items():
        print(f"{label}, {len(outlets)} outlets: {corpusmill(bench.home.root, *arguments)}")


def news(bench: Bench) -> None:
    api = bench.start({}, {"news-ro": {"recipe": "romanian-scratch"}})
    api("POST", "connections", {"connection_id": "huggingface", "conn_type": "generic", "password": bench.hub.token})
    with bench.timed(f"{bench.times * A_FILE:,.0f} articles"):
        bench.drop("news/ro", synthetic_articles(bench.data))
        bench.report(api.run("drop_folder"))
        assert bench.train("news_ro")["promote"] == "success"
        for product in ("dataset", "model"):
            api.answer(run := api.run(f"publish_{product}_news_ro"), "Approve")
            assert bench.report(run)["upload"] == "success"
        for dag in ("catch_up", "clean_up"):
            bench.report(api.trigger(dag))


def verse(bench: Bench) -> None:
    llm = bench.stack.enter_context(LlmServer(Poet()))
    corpora = {"poems-vi": {}, "haiku-ja": {"language": "ja", "kind": "haiku", "recipe": "haiku"}}
    api = bench.start({}, corpora, llm={"model": "test-model", "base_url": llm.url})
    parts = (("poems_vi", "poem/vi", "vi_poems"), ("haiku_ja", "haiku/ja", "ja_haiku"))
    for number, (corpus, place, file) in enumerate(parts, 1):
        with (
            bench.timed(f"{bench.times * A_FILE:,.0f} of {file}"),
            gzip.open(bench.data / f"verse/{file}.jsonl.gz") as rows,
        ):
            bench.drop(place, map(json.loads, rows))
            bench.report(api.run("drop_folder", number))
            assert bench.train(corpus)["promote"] == "success"
            for product in ("dataset", "model"):
                assert api.request(api.run(f"publish_{product}_{corpus}"))["body"]
    with bench.timed("A selection"):
        bench.report(api.trigger("select_haiku", theme="車のある暮らし", top=3))
    [selection] = (bench.home.root / "selections").glob("*.csv")
    assert len(selection.read_text("utf-8").splitlines()) > 1


def health(bench: Bench) -> None:
    site = bench.stack.enter_context(Site())
    api = bench.start({"north": site}, {"news-ro": {"recipe": "romanian-scratch", "keep_models": 1}})
    api.pause("crawl_ro", False)
    site.publish(60, "ro", photos=False)
    bench.report(api.trigger("crawl_ro"))
    assert bench.train("news_ro")["promote"] == "success"
    for one in site.publish(25, "ro", photos=False):  # The redesign loses the date, the author and the section.
        site.pages[one.path] = page(f"<article><h1>{one.title}</h1><p>{'<p>'.join(one.paragraphs)}</article>")
    assert bench.report(run := api.trigger("crawl_ro"))["check_news_ro"] == "skipped"
    assert "25 held out from unhealthy outlets (north)" in api.log(api.tasks(run)["check_news_ro"])
    corpusmill(bench.home.root, "status", "--clear", "north")
    bench.report(api.trigger("catch_up"))
    promoted = bench.train("news_ro", 2)["promote"] == "success"
    models = bench.home.models / "news-ro"
    contest = json.loads((models / "v2/evaluation/contest.json").read_bytes())
    new, old = (contest[side]["scores"]["bits_per_byte"]["value"] for side in ("validation", "rival_validation"))
    assert promoted == (new < old) == ((models / "current").resolve().name == "v2")
    bench.report(api.trigger("clean_up"))
    print(f"25 held out, then released. v2 scored {new:.3f} against {old:.3f}, and was promoted: {promoted}")


if __name__ == "__main__":
    parts: dict[str, Callable[[Bench], None]] = {one.__name__: one for one in (crawl, commands, news, verse, health)}
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in parts:
        sys.exit(__doc__)
    with ExitStack() as resources:
        parts[sys.argv[2]](Bench(Path(sys.argv[1]), float(sys.argv[3]) if sys.argv[3:] else 1, resources))
