"""When a release is due, and which model is current, on a real warehouse and with real training."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from corpusmill.api.corpus import Corpus
from corpusmill.config.home import Home
from corpusmill.config.model_record import noted_models
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.promotion import score_model, settle
from corpusmill.orchestration.pruning import prune_models
from corpusmill.orchestration.releasing import measure_growth, release_growth
from corpusmill.orchestration.settings import CorpusSettings
from corpusmill.progress import silent
from corpusmill.spiders.crawl import crawl
from corpusmill.training.release import Release
from corpusmill.training.train import train
from corpusmill.warehouse.health.outlets import clear_outlets
from corpusmill.warehouse.report.figures import funnel
from tests.pipeline.instance import write_settings
from tests.pipeline.samples import import_stories
from tests.sites import Reply, Site, page

CORPUS = CorpusSettings("news-ro", "ro", growth=20, interval_hours=24, recipe="romanian-scratch")


def release(home):
    return release_growth(home, Settings(), measure_growth(home, CORPUS))


def test_a_release_needs_both_the_growth_and_the_interval(home):
    assert not measure_growth(home, CORPUS).is_due
    import_stories(home, range(60))
    assert measure_growth(home, CORPUS).is_due
    release(home)
    tomorrow = datetime.now(UTC) + timedelta(hours=24)
    import_stories(home, range(60, 79))
    import_stories(home, range(30), "fil")
    assert not measure_growth(home, CORPUS, tomorrow).is_due
    import_stories(home, [79])
    assert not measure_growth(home, CORPUS).is_due
    assert "hours left until the next one" in str(measure_growth(home, CORPUS))
    assert measure_growth(home, CORPUS, tomorrow).is_due


@settings(max_examples=5)
@given(st.lists(st.tuples(st.integers(0, 120), st.integers(1, 30), st.booleans()), min_size=2, max_size=4))
def test_growth_is_what_the_next_release_adds(tmp_path_factory, steps):
    home = Home.find(tmp_path_factory.mktemp("growth") / "data")
    pending = import_stories(home, range(60)).kept
    for first, count, releases in steps:
        pending += import_stories(home, range(first, first + count)).kept
        assert measure_growth(home, CORPUS).new == pending
        if releases:
            release(home)
            pending = 0


def test_a_removal_does_not_hide_growth(home, corpusmill):
    import_stories(home, range(60))
    release(home)
    corpusmill("remove", "--yes", "own")
    import_stories(home, range(60, 80), outlet="other")
    assert measure_growth(home, CORPUS).new == 20


@pytest.fixture
def released_site(home):
    """Sixty stories, all crawled and released. `crawl_again` gives the growth once the interval has passed."""
    with Site() as site:
        write_settings(home, crawl={"delay": 0}, outlets={"north": {"url": site.url, "language": "ro"}})
        site.publish(60, "ro", photos=False)

        def crawl_again(*stories):
            Corpus(home).crawl([site.url + one.path for one in stories] or ["north"])
            return measure_growth(home, CORPUS, datetime.now(UTC) + timedelta(hours=24))

        site.crawl_again = crawl_again
        crawl_again()
        release(home)
        yield site


def test_a_correction_and_a_withdrawal_each_lead_to_one_release(home, released_site):
    site = released_site
    corrected, deleted, reserved, removed = site.stories[:4]
    corrected.paragraphs.append("Primarul a precizat ulterior că lucrările vor începe abia în luna septembrie.")
    for story, answer, changes in (
        (corrected, corrected.html(), (1, 0)),
        (deleted, Reply("Gone.", 410), (0, 1)),
        (reserved, reserved.html('<meta name="tdm-reservation" content="1">'), (0, 1)),
    ):
        site.pages[story.path] = answer
        growth = site.crawl_again(story)
        assert growth.is_due and (growth.new, growth.corrected, growth.withdrawn) == (0, *changes)
        assert measure_growth(home, CORPUS).is_due == (story is not corrected)  # Only a correction waits.
        assert release(home).is_new
        assert not site.crawl_again().is_due
    Corpus(home).remove([site.url + removed.path])
    assert site.crawl_again().withdrawn == 1
    assert measure_growth(home, CORPUS).is_due

    status = Corpus(home).status()
    assert not status.unhealthy
    [(stored,)] = Corpus(home).sql("SELECT (SELECT count(*) FROM articles) + (SELECT count(*) FROM rejects)").fetchall()
    counts = funnel(status.collections)
    assert (counts.offered, counts.kept) == (stored, 57)
    assert all(stage.meaning for stage in counts.stages)
    assert "superseded" in Corpus(home).report().read_text("utf-8")


def test_a_change_that_no_release_shows_is_due_only_once(home, released_site):
    story, own = released_site.stories[0], Settings({"release": {"omit_columns": ["fetched_at"]}})
    for address in ("ana@ziar.example", "ion@ziar.example"):  # Both are masked.
        released_site.pages[story.path] = story.html().replace("</p>", f" Scrieți la {address} azi.</p>", 1)
        assert released_site.crawl_again(story).is_due
        made = release_growth(home, own, measure_growth(home, CORPUS))
    assert not made.is_new
    assert not released_site.crawl_again().is_due


def test_a_site_that_opts_out_as_a_whole_makes_a_release_due(home, released_site):
    import_stories(home, range(100, 110))
    rules = '[{"location": "/", "tdm-reservation": 1}]'
    released_site.pages["/.well-known/tdmrep.json"] = Reply(rules, type="application/json")
    growth = released_site.crawl_again()
    assert growth.is_due and (growth.new, growth.withdrawn) == (10, 60)
    assert measure_growth(home, CORPUS).is_due


def test_an_unhealthy_outlet_is_held_out_until_it_is_cleared(home):
    with Site() as site:
        own = Settings({"outlets": {"north": {"url": site.url, "language": "ro"}}})
        site.publish(60, "ro", photos=False)
        crawl(home, own, ["north"], delay=0)
        for one in site.publish(25, "ro", photos=False):  # A redesign that loses the date, the author and the section.
            site.pages[one.path] = page(f"<article><h1>{one.title}</h1><p>{'<p>'.join(one.paragraphs)}</article>")
        crawl(home, own, ["north"], delay=0)

    growth = measure_growth(home, CORPUS)
    assert (growth.new, growth.held, growth.unhealthy) == (60, 25, ["north"])
    assert release(home).rows == 60
    at_once = replace(CORPUS, interval_hours=0)
    assert not measure_growth(home, at_once).is_due
    clear_outlets(home, ["north"])
    assert measure_growth(home, at_once).is_due
    assert release(home).rows == 85


def test_only_a_better_model_becomes_current(home, corpusmill):
    artifacts = Artifacts(home, replace(CORPUS, metrics=()))
    for number, steps in enumerate((8, 1, 30, 12)):
        import_stories(home, range(60 + 20 * number))
        version = release(home).manifest.tag
        assert ("train_news_ro", version) in artifacts.missed()
        train(CORPUS.recipe, artifacts.release(version), artifacts.model(version), {"base": "tiny", "max_steps": steps})
        assert ("train_news_ro", version) not in artifacts.missed()

    score_model(artifacts, "v1", silent)
    assert settle(artifacts, "v1")
    worse = score_model(artifacts, "v2", silent)
    assert worse.rival == "v1" and worse.rival_validation.release_hash == worse.validation.release_hash
    assert not settle(artifacts, "v2") and artifacts.latest("model") == "v1"

    assert score_model(artifacts, "v4", silent).is_won
    score_model(artifacts, "v3", silent)
    assert settle(artifacts, "v3") and artifacts.latest("model") == "v3"
    with pytest.raises(CorpusmillError, match="Clear the `evaluate` task"):  # It beat v1, which is no longer current.
        settle(artifacts, "v4")
    assert score_model(artifacts, "v4", silent).rival == "v3"
    assert not settle(artifacts, "v4")

    score_model(artifacts, "v1", silent)
    assert not settle(artifacts, "v1") and artifacts.latest("model") == "v3"
    counts = corpusmill.sql("SELECT count(*) AS n FROM evaluations GROUP BY model, release, split, metric")
    assert [row["n"] for row in counts] == [1] * 7 * 3
    trained_on, judged_on = Release(artifacts.release("v3")), Release(artifacts.release("v4"))
    assert not set(trained_on.column("train", "id")) & set(judged_on.column("validation", "id"))

    assert prune_models(artifacts) == []
    thrifty = Artifacts(home, replace(artifacts.corpus, keep_models=1))
    artifacts.model("v0").mkdir()  # Not the DAG's.
    artifacts.note("offered", "model", "v1", value="a run that still waits")
    assert prune_models(thrifty) == ["v2"]
    artifacts.note("offered", "model", "v3", value="the next run")
    assert prune_models(thrifty) == ["v1"]
    assert [model.name for model in noted_models(home)] == ["v3", "v4"]
    assert sorted(one.name for one in artifacts.model("v0").parent.iterdir()) == ["current", "v0", "v3", "v4"]
