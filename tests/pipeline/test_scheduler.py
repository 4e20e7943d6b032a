"""The pipeline under Airflow's real scheduler. The tests share one `corpusmill airflow`, which the last one stops."""

import json
import os
import re
import shutil
import signal
import sqlite3
import stat
import threading
from contextlib import closing
from types import SimpleNamespace

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from corpusmill.config.home import Home
from tests.conftest import Command
from tests.hub import Hub
from tests.pipeline.instance import NO_CORPORA, PATIENCE, local_airflow, processes_in, wait_for, write_settings
from tests.pipeline.samples import write_stories
from tests.sites import Reply, Site
from tests.sites import story as make_story
from tests.spiders.archives import Archive, after_faults, record

pytestmark = [pytest.mark.xdist_group("airflow"), pytest.mark.timeout(1500)]

ODD_NAME = "north {{ 6*7 }}"  # An outlet's name is the user's text, and no template.
FABLES = """
import corpusmill

corpora = {"fables-ro": {"language": "ro", "growth": 40}}
KIND = corpusmill.Kind(name="fable", view="fables", steps=[], corpora=corpora)
"""


def install_fables(folder):
    """A package from outside that adds a kind."""
    (info := folder / "fables-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: fables\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[corpusmill.kinds]\nfable = fables:KIND\n")
    (folder / "fables.py").write_text(FABLES)
    return os.pathsep.join([os.environ["PYTHONPATH"], str(folder)])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    home = Home.find(tmp_path_factory.mktemp("airflow") / "data")
    with (
        Site() as north,
        Site() as south,
        Site(otherwise=Reply("No.", 403)) as closed,
        Site() as east,
        Site() as west,
        Hub() as hub,
    ):
        sites = {ODD_NAME: north, "south": south, "closed": closed, "east": east, "west": west}
        languages = dict.fromkeys(sites, "ro") | {"east": "fil", "west": "fil"}
        east.publish(6, photos=False, first=200)
        west.publish(6, photos=False, first=300)
        north.publish(30, "ro", photos=False)
        south.publish(30, "ro", photos=False, first=100)
        training = {"base": "tiny", "max_steps": 120, "batch_size": 2, "checkpoint_seconds": 0}
        write_settings(
            home,
            crawl={"delay": 0},
            outlets={name: {"url": site.url, "language": languages[name]} for name, site in sites.items()},
            airflow={
                "outlets": list(sites),
                "crawl_schedule": "0 0 29 2 *",
                "crawl_slots": 2,
                "retries": 1,
                "retry_seconds": 0,
                "drop_quiet_seconds": 1,
                "corpora": {
                    **NO_CORPORA,
                    "news-ro": {"growth": 20, "interval_hours": 0, "recipe": "romanian-scratch", "training": training},
                    "news-fil": {"growth": 40, "interval_hours": 0, "recipe": "", "classifier": True},
                },
            },
        )
        env = hub.env | {
            "HF_TOKEN": "",
            "PYTHONPATH": install_fables(tmp_path_factory.mktemp("site")),
            "OMP_NUM_THREADS": "1",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home.root}/another-airflow.db",
        }
        with local_airflow(home, env) as api:
            dags = api.dags()
            catch_up = api.run("catch_up")
            assert api.finished(catch_up) == "success"
            assert api.finished(api.run("clean_up")) == "success"
            requests = [hit for site in sites.values() for hit in site.log]
            first = SimpleNamespace(dags=dags, requests=requests, note=api.note(catch_up))
            yield SimpleNamespace(home=home, api=api, hub=hub, sites=sites, sql=Command(home).sql, at_first=first)


@pytest.fixture(scope="module")
def crawled(world):
    """The runs that one scheduled crawl leads to. Training is killed on the way."""
    api = world.api
    api.pause("crawl_ro", False)
    crawl, release, train = api.run("crawl_ro"), api.run("release_news_ro"), api.run("train_news_ro")
    trainer = psutil.Process(wait_for(lambda: api.tasks(train)["train"]["pid"], "training"))
    assert trainer in processes_in(world.home.root)
    wait_for((world.home.models / "news-ro/v1/checkpoint/state.pt").exists, "a checkpoint", pause=0.01)
    trainer.kill()
    assert api.finished(train) == "success", api.states(train)
    return SimpleNamespace(crawl=crawl, release=release, train=train)


@pytest.fixture(scope="module")
def published(world, crawled):
    api = world.api
    runs = {product: api.run(f"publish_{product}_news_ro") for product in ("dataset", "model")}
    requests = {product: api.request(run) for product, run in runs.items()}
    before_approval = list(world.hub.log)
    api("POST", "connections", {"connection_id": "huggingface", "conn_type": "generic", "password": world.hub.token})
    with pytest.raises(AssertionError, match="400"):
        api.answer(runs["dataset"], "Approve", repo="https://hub.example/tester/stiri")
    api.answer(runs["dataset"], "Approve", repo="tester/stiri")
    api.answer(runs["model"], "Approve")
    assert [api.finished(run) for run in runs.values()] == ["success", "success"]
    return SimpleNamespace(runs=runs, requests=requests, before_approval=before_approval)


def versions(world, corpus):
    return sorted(folder.name for folder in (world.home.releases / f"auto-{corpus}").glob("v*"))


def test_it_starts_with_our_dags_and_pools_and_crawls_nothing(world):
    dags = world.at_first.dags
    assert all(dag["owners"] == ["corpusmill"] for dag in dags.values())
    assert {name for name, dag in dags.items() if dag["is_paused"]} == {"crawl_fil", "crawl_ro"}
    assert world.at_first.requests == []
    pools = {pool["name"]: pool["slots"] for pool in world.api("GET", "pools")["pools"]}
    assert (pools["gpu"], pools["crawl"]) == (1, 2)


def test_it_listens_on_loopback_and_keeps_its_secrets(world):
    folder = world.home.root / "airflow"
    ours = {process.pid for process in processes_in(folder)}
    listeners = {one.laddr for one in psutil.net_connections() if one.pid in ours and one.status == "LISTEN"}
    assert [f"http://{host}:{port}" for host, port in listeners] == [world.api.address]
    for private in (folder, folder / "airflow.cfg", folder / "jwt-secret", *folder.glob("*passwords*")):
        assert stat.S_IMODE(private.stat().st_mode) & 0o077 == 0, private
    assert not (world.home.root / "another-airflow.db").exists()
    assert httpx.get(f"{world.api.address}/corpusmill/report", trust_env=False).status_code == 401


def test_a_second_airflow_on_the_same_data_is_refused(world):
    assert "already running" in Command(world.home)("airflow", "--port", 1, ok=False).stderr


def test_a_failing_outlet_is_red_and_the_rest_make_one_release(world, crawled):
    api = world.api
    assert api.states(crawled.crawl) == {
        "list_outlets": "success",
        ODD_NAME: "success",
        "south": "success",
        "closed": "failed",
        "check_news_ro": "success",
    }
    closed = api.tasks(crawled.crawl)["closed"]
    assert api.finished(crawled.crawl) == "failed"
    assert closed["try_number"] == 2 and "403" in api.log(closed)
    assert "error_detail" not in api.log(closed) and "0 of 0" not in api.log(closed)
    assert all(part in api.note(crawled.crawl) for part in ("|south|ok|30|30|0|0|", "|closed|blocked|", "|All 3|"))
    assert crawled.release["run_type"] == "asset_triggered"
    assert len(api.runs("release_news_ro")) == 1 and versions(world, "news-ro") == ["v1"]
    manifest = json.loads((world.home.releases / "auto-news-ro/v1/manifest.json").read_bytes())
    assert sum(manifest["counts"].values()) == 60


def test_a_scheduled_crawl_does_not_go_by_its_empty_data_interval(world, crawled):
    assert crawled.crawl["run_type"] == "scheduled"
    assert crawled.crawl["data_interval_start"] == crawled.crawl["data_interval_end"]
    assert world.sql("SELECT sum(kept) >= 60 AS all_kept FROM runs") == [{"all_kept": True}]


def test_a_retry_of_training_resumes_from_the_checkpoint(world, crawled):
    task = world.api.tasks(crawled.train)["train"]
    assert task["try_number"] == 2
    assert int(re.search(r"Training: (\d+) of 120", world.api.log(task))[1]) >= 10


def test_the_release_is_trained_on_and_evaluated(world, crawled):
    tasks = world.api.tasks(crawled.train)
    assert {(tasks[name]["pool"], tasks[name]["queue"]) for name in ("train", "evaluate")} == {("gpu", "gpu")}
    assert (world.home.models / "news-ro/current/model.safetensors").is_file()
    scores = world.sql("SELECT split, value FROM evaluations WHERE metric = 'bits_per_byte' ORDER BY split")
    assert [row["split"] for row in scores] == ["test", "validation"]
    assert all(0 < row["value"] < 8 for row in scores)
    assert f"|v1, test: bits per byte (lower is better)|{scores[0]['value']:.4g}|" in world.api.note(crawled.train)


def test_publishing_waits_for_approval(world, published):
    assert published.before_approval == []
    assert "60 documents" in published.requests["dataset"]["body"]
    assert "bits per byte" in published.requests["model"]["body"]
    assert "manifest.json" in world.hub.files("datasets/tester/stiri", "v1")
    assert "model.safetensors" in world.hub.files("models/tester/news-ro", "v1")
    assert all(repo.private for repo in world.hub.repos.values())
    for run in published.runs.values():
        assert "'level': 'error'" not in world.api.log(world.api.tasks(run)["upload"])


def test_the_token_and_the_password_are_in_no_log_or_table(world, published):
    folder = world.home.root / "airflow"
    with closing(sqlite3.connect(f"file:{folder}/airflow.db?mode=ro", uri=True)) as database:
        texts = ["\n".join(database.iterdump()), *(log.read_text("utf-8") for log in folder.rglob("*.log"))]
    assert "tester/stiri" in texts[0]
    assert not [text for text in texts if world.hub.token in text or world.api.password in text]


def test_clearing_tasks_doubles_nothing(world, crawled, published):
    api = world.api

    def work_done():
        return versions(world, "news-ro"), world.sql("FROM evaluations"), list(world.hub.log), api.events()

    before = work_done()
    api.clear(crawled.release)
    api.clear(crawled.train)
    api.clear(published.runs["model"], "upload")
    assert api.states(crawled.release) == {"release": "skipped"}
    assert api.states(crawled.train) == {"train": "success", "evaluate": "success", "promote": "skipped"}
    assert api.states(published.runs["model"]) == {"approve": "success", "upload": "success"}
    assert api.tasks(published.runs["model"])["upload"]["try_number"] == 2
    assert work_done() == before


@pytest.fixture(scope="module")
def browser(world):
    """Chromium, logged in to Airflow."""
    api = world.api
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[only_loopback])
        browser = chromium.new_context(viewport={"width": 1400, "height": 900}, locale="en-US", reduced_motion="reduce")
        browser.set_default_timeout(PATIENCE * 250)
        with browser.new_page() as page:
            page.goto(f"{api.address}/dags/crawl_ro")
            page.fill("input[name=username]", api.user)
            page.fill("input[name=password]", api.password)
            page.click("button[type=submit]")
            page.get_by_test_id("trigger-dag-button").wait_for()
        yield browser
        chromium.close()


def submit(browser, world, dag, **typed):
    """Type into a DAG's trigger form key by key, and give the run."""
    with browser.new_page() as page:  # Left open, it would go on refreshing itself.
        page.goto(f"{world.api.address}/dags/{dag}")
        page.get_by_test_id("trigger-dag-button").click()
        expect(page.locator("[id^=element_]").first).to_be_visible(timeout=PATIENCE * 250)
        for name, text in typed.items():
            page.locator(f"#element_{name}").clear()
            page.locator(f"#element_{name}").press_sequentially(text)
        with page.expect_response(lambda one: one.request.method == "POST" and one.url.endswith("/dagRuns")) as answer:
            page.get_by_test_id("trigger-dag-submit").click()
        return answer.value.json()


def test_a_crawl_from_the_browser_with_nothing_new_triggers_nothing(world, crawled, published, browser):
    api = world.api
    events, runs = api.events(), len(api.runs())
    crawl = submit(browser, world, "crawl_ro")
    with browser.new_page() as page:
        page.goto(api.address)
        page.get_by_role("link", name="Corpus", exact=True).click()
        expect(page.frame_locator("iframe").locator("body")).to_contain_text(ODD_NAME, timeout=PATIENCE * 250)
    assert api.states(crawl)["south"] == "success"
    assert api.states(crawl)["check_news_ro"] == "skipped"
    assert re.search(r"Skipped\. A release .* is not due.*Post Execute", api.log(api.tasks(crawl)["check_news_ro"]))
    assert (api.events(), len(api.runs())) == (events, runs + 1)


def test_a_backfill_on_the_paused_dag_crawls_only_what_it_names(world, browser):
    api, east = world.api, world.sites["east"]
    first, last = (str(story.published.date()) for story in (east.stories[4], east.stories[2]))
    backfill = submit(browser, world, "crawl_fil", outlets="east", since=first, until=last, limit="50")
    assert api.finished(backfill) == "success"
    api.run("crawl_fil", 2)
    [scheduled] = [run for run in api.runs("crawl_fil") if run["run_type"] == "scheduled"]
    assert api.states(scheduled)["list_outlets"] == "skipped"
    assert world.sites["west"].log == []
    assert world.sql("SELECT count(*) AS n FROM articles WHERE outlet = 'east'") == [{"n": 3}]


@pytest.mark.parametrize(
    ("dag", "task", "typed"),
    [
        ("crawl_fil", "list_outlets", {"outlets": "eats"}),
        ("crawl_fil", "list_outlets", {"since": "02/30/2024"}),
        ("crawl_fil", "list_outlets", {"limit": "ten"}),
        ("train_news_ro", "train", {"version": "three"}),
        ("select_haiku", "select", {"method": "stagde", "theme": "car"}),
    ],
)
def test_a_mistyped_field_fails_the_run_and_is_named(world, browser, dag, task, typed):
    run = submit(browser, world, dag, **typed)
    assert world.api.finished(run) == "failed"
    failed = world.api.tasks(run)[task]
    assert failed["try_number"] == 1 and next(iter(typed.values())) in world.api.log(failed)
    assert "error_detail" not in world.api.log(failed) and "Trigger the DAG again" in world.api.note(run)


def test_a_misspelt_parameter_and_articles_that_answer_403_end_red(world):
    api, west = world.api, world.sites["west"]
    api.pause("crawl_fil", False)
    assert api.states(api.trigger("crawl_fil", outlet="west"))["list_outlets"] == "failed"
    assert api.finished(api.trigger("crawl_fil", outlets=["west"])) == "success"
    west.pages |= {story.path: Reply("No.", 403) for story in west.publish(4, photos=False, first=300)}
    run = api.trigger("crawl_fil", outlets=["west"])
    assert api.finished(run) == "failed"
    task = api.tasks(run)["west"]
    assert (task["state"], task["try_number"]) == ("failed", 2) and "403" in api.log(task)


def test_dropped_files_and_missed_events(world):
    api, drop = world.api, world.home.root / "drop"
    api.pause("release_news_fil")
    api.pause("publish_dataset_news_fil")
    delivery = world.home.root / "fil"
    write_stories(delivery / "{{ 6*7 }}.jsonl", range(60), "fil")
    (delivery / "bad.parquet").write_text("Not Parquet.")
    delivery.replace(drop / "news/fil")
    states = api.states(api.run("drop_folder"))
    assert states.pop("check_fables_ro") == "skipped"
    assert states == {"import_files": "failed", "check_news_fil": "success", "check_news_ro": "skipped"}
    assert list((drop / "news/fil").iterdir()) == []
    assert (drop / "imported/news/fil/{{ 6*7 }}.jsonl").is_file()
    assert "bad.parquet" in (drop / "rejected/news/fil/bad.parquet.reason.txt").read_text()

    # Each paused DAG misses its event, and `catch_up` makes up for it.
    api.pause("release_news_fil", False)
    assert api.runs("release_news_fil") == []
    api.trigger("catch_up")
    assert api.finished(api.run("release_news_fil")) == "success"
    assert versions(world, "news-fil") == ["v1"]
    assert api.states(api.run("label_news_fil")) == {"label": "success"}
    assert world.sql("SELECT DISTINCT language FROM articles WHERE predicted_category IS NULL") == [{"language": "ro"}]
    api.pause("publish_dataset_news_fil", False)
    assert api.states(api.trigger("catch_up"))["publish_dataset_news_fil"] == "success"
    offer = api.run("publish_dataset_news_fil")
    api.answer(offer, "Reject")
    assert api.states(offer) == {"approve": "skipped", "upload": "skipped"}
    assert "datasets/tester/news-fil" not in world.hub.repos


def test_an_outside_kind_goes_from_the_drop_folder_to_a_release_and_the_report(world):
    write_stories(world.home.root / "fables.jsonl", range(500, 560)).rename(world.home.root / "drop/fable/ro/a.jsonl")
    assert world.api.finished(world.api.run("release_fables_ro")) == "success"
    assert versions(world, "fables-ro") == ["v1"]
    assert "<h2>Fables</h2>" in world.api.client.get("/corpusmill/report").text


def test_the_backfill_dag_is_retried_and_reads_no_finished_file_twice(world):
    api, east, settings = world.api, world.sites["east"], world.home.settings_file
    with Archive() as archive:
        pages = [record(east.url + one.path, one.html()) for one in map(make_story, (900, 901))]
        files = [archive.add_news(f"2024010{day}120000", [page]) for day, page in enumerate(pages, 1)]
        archive.pages[files[1]] = after_faults(archive.pages[files[1]], Reply(status=404))
        settings.write_text(f'{settings.read_text()}\n[archives]\nccnews = "{archive.url}"\n')
        run = api.trigger("backfill", source="ccnews", outlets="east", since="2024-01-01", until="2024-01-31")
        assert api.finished(run) == "success"
    assert api.tasks(run)["backfill"]["try_number"] == 2 and "check_news_fil" in api.tasks(run)
    assert [archive.count(file) for file in files] == [1, 2] and "Kept 1" in api.note(run)
    runs = world.sql("SELECT status, kept FROM runs WHERE routes = ['backfill:ccnews'] ORDER BY started_at")
    assert runs == [{"status": "failed", "kept": 1}, {"status": "ok", "kept": 1}]


def test_the_note_of_a_backfill_lists_new_sites_in_a_table(world):
    api, settings = world.api, world.home.settings_file
    with Archive() as archive, Site() as site:
        archive.add_news("20240201120000", [record(site.url + one.path, one.html()) for one in [make_story(902)]])
        settings.write_text(
            f'{settings.read_text().partition("[archives]")[0]}\n[archives]\nccnews = "{archive.url}"\n'
        )
        run = api.trigger("backfill", source="ccnews", language="fil", since="2024-02-01", until="2024-02-02")
        assert api.finished(run) == "success"
    headline, _, table = api.note(run).partition("\n")
    assert "Kept 1" in headline and site.name not in headline and f"|{site.name}|1|" in table


def test_a_run_that_had_nothing_to_do_has_no_note(world):
    assert not world.at_first.note


def test_a_backfill_takes_its_dates_and_sigterm_in_mid_crawl_leaves_no_process(world, crawled):
    api, south = world.api, world.sites["south"]
    stories = south.publish(9, "ro", photos=False, first=100)
    first, last = (str(story.published.date()) for story in (stories[5], stories[3]))
    assert api.finished(api.trigger("crawl_ro", outlets=["south"], since=first, until=last)) == "success"
    stored = world.sql("SELECT url FROM articles WHERE outlet = 'south' ORDER BY published_at DESC LIMIT 4")
    assert [row["url"] for row in stored] == [south.url + one.path for one in (*stories[3:6], south.stories[9])]

    stopped = threading.Event()
    south.pages[stories[0].path] = lambda hit: stopped.wait(PATIENCE) and None
    asked = south.count(stories[0].path)
    api.trigger("crawl_ro", outlets=["south"])
    wait_for(lambda: south.count(stories[0].path) > asked, "the crawl")
    assert len(processes_in(world.home.root)) > 4
    api.launcher.send_signal(signal.SIGTERM)
    assert api.launcher.wait(PATIENCE) == 0
    stopped.set()
    assert processes_in(world.home.root) == []
