import random
from datetime import UTC, datetime, timedelta
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.health import clear_outlets, release_condition, runs, unhealthy_outlets
from corpusmill.warehouse.health.checks import Mean, chance_of
from corpusmill.warehouse.storage.catalog import connect
from tests.report.warehouse import START, History, row, store

REDESIGNS = {
    "fallback": {"selector_missed": True, "extractor": "generic"},
    "no_title": {"title": None},
    "no_date": {"published_at": None},
    "no_photo": {"image_path": None},
    "no_author": {"author": None},
    "no_section": {"category_raw": None},
    "short": {"words": 40},
    "long": {"words": 2000},
    "rejected": {"reason": "paywalled"},
    "same_title": {"title": "Ziarul de azi"},
    "odd_date": {"published_at": datetime(2001, 1, 1, tzinfo=UTC)},
}


@pytest.fixture
def history(home):
    history = History(home)
    history.run(10)
    return history


@pytest.mark.parametrize("name", REDESIGNS)
def test_a_fault_shows_on_its_first_run_and_lasts_until_cleared(history, name):
    first = history.run(4, **REDESIGNS[name])
    assert history.faults() == {name: first}

    for _ in range(60):
        history.run(10, **REDESIGNS[name])
    history.run(0)
    assert history.faults() == {name: first}

    assert [health.outlet for health in clear_outlets(history.home, ["ziar"])] == ["ziar"]
    assert history.faults() == {}
    history.run(10, **REDESIGNS[name])
    assert history.health().state == "healthy"


def test_a_new_fault_shows_after_a_clearing(history):
    history.run(5, image_path=None)
    history.save()
    clear_outlets(history.home, ["ziar"])
    later = history.run(5, image_path=None, published_at=None)
    assert history.faults() == {"no_date": later}


def test_recovery_takes_three_good_pages(history):
    history.run(5, published_at=None)
    history.run(1)
    assert "no_date" in history.faults()
    history.run(2)
    assert history.faults() == {}


def test_a_fault_in_most_pages_does_not_end_by_luck(history):
    chance = random.Random(0)
    first = history.run(10, image_path=None)
    for _ in range(300):
        history.run([{"image_path": None} if chance.random() < 0.7 else {} for _ in range(chance.randint(1, 2))])
    assert history.faults() == {"no_photo": first}
    history.run(12)
    assert history.faults() == {}


def test_quiet_hours_are_no_alarm(history):
    for pages in (0, 2, 0, 0, 1):
        history.run(pages)
    history.run(0, record={"found": 0})  # The feed answered 304.
    history.run(0, record={"found": 0, "routes": [], "status": "interrupted"})
    history.run(2, words=60, image_path=None, author=None)
    assert history.faults() == {}


def test_a_slow_outlet_is_caught_over_several_runs(history):
    first = history.run(1, image_path=None)
    history.run(0)
    history.run(1, image_path=None)
    assert history.faults() == {}
    history.run(1, image_path=None)
    assert history.faults() == {"no_photo": first}


def test_what_an_outlet_always_lacked_is_no_fault(home):
    history = History(home)
    for _ in range(5):
        history.run(20, image_path=None, author=None, selector_missed=True)
    assert history.health().state == "healthy"


def test_a_first_run_is_new_unless_everything_is_rejected(home):
    history = History(home)
    history.run(8)
    history.run(8, outlet="zid", reason="paywalled")
    assert history.health().state == "new"
    assert history.health("zid").why == "8 of 8 pages were rejected, mostly as paywalled"


@pytest.mark.parametrize(
    ("name", "pages", "record"),
    [
        ("run_blocked", 0, {"status": "blocked", "error": "HTTP 403"}),
        ("run_failed", 0, {"status": "failed"}),
        ("blocked", 1, {"failed": 9, "blocked": 9}),
        ("failed", 1, {"failed": 9}),
    ],
)
def test_trouble_in_fetching(history, name, pages, record):
    first = history.run(pages, record=record)
    history.run(pages, record=record)
    assert history.faults() == {name: first}
    history.run(5)
    assert history.faults() == {}


def held(history):
    history.save()
    condition = release_condition(unhealthy_outlets(history.home))
    with connect(history.home) as sql:
        return sql.execute(f"SELECT count(*) FROM articles WHERE NOT {condition or 'true'}").fetchone()[0]


@pytest.mark.parametrize("record", [{"failed": 1}, {"failed": 2, "blocked": 2}])
def test_a_dead_link_counts_once_however_often_it_is_tried(history, record):
    for _ in range(6):
        history.run(0, record=record)
        history.run(0)
    assert history.faults() == {}


def test_an_outage_holds_back_no_article_but_a_redesign_during_it_does(history):
    history.run(1, record={"failed": 9})
    history.run(1, record={"failed": 9, "status": "failed"})
    assert history.faults() and held(history) == 0
    history.run(4, title=None, record={"failed": 30})
    assert held(history) == 4


def test_notices_are_an_outage(history):
    first = history.run(20, reason="notice", words=7)
    history.run(20, reason="notice", words=7)
    assert history.faults() == {"failed": first}
    history.run(2)
    assert held(history) == 0
    history.run(18)
    assert history.faults() == {}


@pytest.mark.parametrize("reason", ["superseded", "gone", "opt_out"])
def test_what_became_of_a_story_later_is_no_fault(home, reason):
    history = History(home)
    for pages in ([{"reason": reason, "words": 20}] * 8, [{}] * 10, [{"reason": reason, "title": None}] * 30):
        history.run(pages)
        assert history.faults() == {}


def test_one_title_is_noticed_at_one_page_a_run(history):
    for _ in range(5):
        history.run(1, title="Ziarul de azi")
    assert "same_title" in history.faults()


def dated(first, step, pages=6, **changes):
    return [{"published_at": START - timedelta(first + step * number), **changes} for number in range(pages)]


@pytest.mark.parametrize("first", [8400, -400])
def test_dates_that_differ_but_are_all_far_off_are_a_fault(history, first):
    history.run(dated(8000, 100), record={"routes": ["sitemap", "backfill"]})
    wrong = history.run(dated(first, 1))
    assert history.faults() == {"odd_date": wrong}


def test_stories_that_really_are_old_are_no_fault(history):
    further_back = [dated(30, 100), dated(0, 0), dated(600, 100)]
    corrections = dated(8400, 1, capture="a later one")
    borne_out = dated(8400, 1, url="https://ziar.example/2001/03/stire", published_on=datetime(2001, 3, 1).date())
    for pages in (*further_back, corrections, borne_out):
        history.run(pages)
        assert history.faults() == {}
    history.run(dated(8400, 1), record={"routes": ["sitemap", "backfill"]})
    assert history.faults() == {}


def test_the_latest_figures_are_those_of_the_latest_run(history):
    def latest():
        return {name: one.latest for name, one in history.health().readings.items() if one.latest is not None}

    assert latest()["words"] == pytest.approx(300)
    history.run(0, record={"failed": 1})
    assert latest() == {"yield": 0, "failed": 1, "blocked": 0}
    history.run(0)
    assert latest() == {"yield": 0}
    assert history.health().readings["words"].usual == pytest.approx(300)


def test_a_frozen_feed_is_noticed_but_a_weekend_is_not(history):
    for _ in range(6):
        history.run(3)
    history.run(0, hours=64)
    assert history.faults() == {}
    silent = history.run(0, hours=24)
    assert history.faults() == {"yield": silent}


def test_the_pages_of_a_killed_run_are_judged(history):
    killed = history.run(6, killed=True, title=None)
    assert history.faults() == {"no_title": killed}


def test_an_ordinary_untidy_outlet_seldom_alarms(home):
    chance = random.Random(1)

    def page():
        return {
            "words": 15 + int(chance.lognormvariate(5.5, 0.7)),
            "image_path": "photo.jpg" if chance.random() > 0.25 else None,
            "author": "Redacția" if chance.random() > 0.5 else None,
            "selector_missed": chance.random() < 0.03,
            "reason": "duplicate" if chance.random() < 0.1 else None,
        }

    history = History(home)
    for outlet in range(200):
        for _ in range(chance.randint(2, 40)):
            history.run([page() for _ in range(chance.choice([0, 0, 1, 2, 2, 3, 5, 9]))], outlet=f"o{outlet}")
    history.save()
    assert len(unhealthy_outlets(home)) <= 4


def test_the_release_condition_holds_only_rows_crawled_since_the_fault(history):
    hostile = "o'brien\"; --"
    history.run(10, outlet=hostile)
    history.run(5, outlet=hostile, title=None)
    history.run(3)
    history.save()
    condition = release_condition(unhealthy_outlets(history.home))
    history.run(2, outlet=hostile, title=None)  # It arrives between the check and the release.
    history.save()
    store(history.home, [row(outlet=hostile, batch=99, source="old.csv")])
    with connect(history.home) as sql:
        counts = sql.execute(f"SELECT outlet, count(*) FROM articles WHERE {condition} GROUP BY 1").fetchall()
    assert dict(counts) == {"ziar": 13, hostile: 11}
    assert release_condition([]) is None


def test_clearing_an_unknown_outlet_clears_nothing(history):
    history.run(5, title=None)
    history.save()
    with pytest.raises(CorpusmillError, match="`zair` has never been crawled"):
        clear_outlets(history.home, ["ziar", "zair"])
    assert history.faults()


@given(st.integers(1, 12), st.integers(0, 12), st.floats(0.05, 0.95))
def test_with_a_long_history_the_chance_is_binomial(pages, bad, share):
    binomial = sum(comb(pages, k) * share**k * (1 - share) ** (pages - k) for k in range(bad, pages + 1))
    assert chance_of(bad, pages, Mean(share * 1e6, 1e6)) == pytest.approx(binomial, abs=1e-3)


def test_the_checkpoint_gives_what_replaying_every_run_gives(home, monkeypatch):
    history, checkpoint = History(home), home.state / "health-checkpoint.msgpack"

    def check():
        history.health()
        resumed = history.health()
        with monkeypatch.context() as patch:
            patch.setattr(runs, "_LAST_SETTLED_RUN", "SELECT NULL")
            assert resumed == history.health()
        return resumed.state

    for _ in range(12):
        history.run(5, hours=12)
    assert check() == "healthy"
    early = checkpoint.read_bytes()
    for _ in range(12):
        history.run(5, hours=12, title=None)
    assert check() == "unhealthy"
    assert checkpoint.read_bytes() != early
    store(home, [row(run="run-00002", batch=99, words=9000)] * 150)  # An old run's pages, recovered late.
    check()
    clear_outlets(home, ["ziar"])
    history.run(5, hours=12, title=None)
    assert check() == "healthy"
    checkpoint.write_bytes(early[:100])
    assert check() == "healthy"
