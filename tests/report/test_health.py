import random
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.health import runs
from corpusmill.warehouse.health.checks import Mean, chance_of
from corpusmill.warehouse.health.outlets import clear_outlets, release_condition, unhealthy_outlets
from corpusmill.warehouse.storage.catalog import connect
from tests.report.warehouse import History, row, store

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
