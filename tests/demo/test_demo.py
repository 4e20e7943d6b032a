import re
import shlex
import shutil
from importlib.util import find_spec

import pyarrow.parquet as pq
import pytest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.demo import job
from corpusmill.demo.papers import load_papers
from corpusmill.records import CATEGORIES, SPLITS, ImportedRow
from corpusmill.warehouse.health.status import read_status
from corpusmill.warehouse.imports.staging import import_documents
from corpusmill.warehouse.storage.catalog import connect
from tests.conftest import Command

STORIES = {story.title: story for paper in load_papers() for story in paper.stories}


def query(home, text):
    with connect(home) as sql:
        return sql.execute(text).fetchall()


def counts(home):
    return [query(home, f"SELECT count(*) FROM {view}")[0][0] for view in ("articles", "rejects", "runs")]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def import_a_real_article(home):
    row = ImportedRow("own.csv", 1, "own", "ro", "Un articol adevărat, adus de cercetător.")
    import_documents(home, Settings(), "news", [row])


@pytest.fixture
def copy(demo, home):
    shutil.copytree(demo.home.root, home.root)
    return home


def test_every_story_arrives_whole_and_clean(demo):
    rows = query(demo.home, "SELECT title, body, published_at, image_path, category FROM articles")
    for title, body, published, photo, _ in rows:
        story = STORIES[title]
        assert (body, published) == (story.text.strip(), story.published)
        assert (demo.home.root / photo).is_file()
    assert {row[-1] for row in rows} == set(CATEGORIES)
    assert sum(counts(demo.home)[:2]) == len(STORIES)


def test_the_dirt_is_rejected_by_name(demo):
    reasons = [reason for (reason,) in query(demo.home, "SELECT reason FROM rejects ORDER BY reason")]
    assert reasons == ["language", "near_duplicate", "opt_out", "paywalled", "too_short"]
    assert all(reason in demo.first.stdout for reason in reasons)


def test_each_outlet_is_found_by_its_own_route_and_is_healthy(demo):
    routes = dict(query(demo.home, "SELECT outlet, any_value(routes[1]) FROM runs GROUP BY outlet"))
    assert routes == {paper.name: paper.route for paper in load_papers()}
    assert {health.state for health in read_status(demo.home).health} == {"healthy"}


def test_it_ends_with_releases_and_a_report(demo):
    for name in ("demo-fil", "demo-ro"):
        for split in SPLITS:
            (shard,) = demo.home.releases.glob(f"{name}/v1/data/{split}-*.parquet")
            assert pq.read_metadata(shard).num_rows >= 2
    report = demo.home.root / "report.html"
    assert report.as_uri() in demo.first.stdout
    assert report.read_text("utf-8").count("<img") == 12
    assert list(demo.home.root.parent.iterdir()) == [demo.home.root]
    assert demo.first.stdout.endswith("corpusmill explore --home data\n")


def test_the_offline_suggestions_work(demo):
    commands = re.findall(r"corpusmill ((?:status|sql) .*)", demo.first.stdout)
    outputs = [demo(*shlex.split(command), cwd=demo.home.root.parent).stdout for command in commands]
    assert "demo-huni" in outputs[0]
    assert "Mga Kalaw" in outputs[1]


def test_a_second_run_doubles_nothing(copy, corpusmill):
    before = counts(copy)
    assert "demo-ro@v1" in corpusmill("demo").stdout
    assert counts(copy) == before


def test_a_demo_that_was_cut_short_is_finished_on_other_ports(home, demo, monkeypatch):
    real_crawl = job.crawl

    def cut_short(*args, **options):
        real_crawl(*args, **options, limit=2)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "crawl", cut_short)
        job.crawl_papers(home)
    assert job.choose_home(home.root) == (home, None)
    job.crawl_papers(home)
    assert counts(home)[:2] == counts(demo.home)[:2]


def test_a_real_corpus_is_left_alone(home, corpusmill, tmp_path):
    import_a_real_article(home)
    before = files(home.root)
    result = corpusmill("demo", cwd=tmp_path)
    assert "holds other data" in result.stderr
    assert "status --home corpusmill-demo" in result.stdout
    assert files(home.root) == before
    assert counts(Home.find(tmp_path / "corpusmill-demo"))[0] > 50


def test_the_folder_is_its_own_unless_one_is_named(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CORPUSMILL_HOME", raising=False)
    own = Home.find("corpusmill-demo")
    assert job.choose_home(None) == (own, None)
    assert job.choose_home(copy.root) == (copy, None)

    import_a_real_article(copy)  # A demo's folder that has since become a real one.
    assert job.choose_home(copy.root) == (own, copy)
    import_a_real_article(own)
    assert job.choose_home(None) == (Home.find("corpusmill-demo-2"), None)


@pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
def test_it_trains_evaluates_and_generates_with_no_download(copy, tmp_path):
    nowhere = tmp_path / "user"
    result = Command(copy)(
        "demo", "--train", env={"HOME": str(nowhere), "HF_HOME": str(nowhere), "OMP_NUM_THREADS": "1"}
    )
    scores = dict(query(copy, "SELECT metric, value FROM evaluations"))
    assert {"perplexity", "category_rank_accuracy", "image_rank_accuracy", "bleu"} <= scores.keys()
    assert scores["bits_per_byte"] < 4
    assert len(result.stdout.split("expect nonsense.")[1].split("== Report")[0].split()) > 3
    assert "perplexity" in (copy.root / "report.html").read_text("utf-8")
    assert not list(nowhere.rglob("*.safetensors"))


def test_a_user_who_left_out_the_demos_folder_is_told_of_it(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "demo" not in home.advice
    Home.find("corpusmill-demo").create()
    assert 'add `home="corpusmill-demo"`' in home.advice
