"""What a release holds of an outlet whose crawls have gone wrong."""

import shutil

import pytest

from corpusmill.api.corpus import Corpus
from corpusmill.errors import CorpusmillError
from corpusmill.records import SPLITS
from corpusmill.warehouse.health import clear_outlets, release_condition, unhealthy_outlets
from corpusmill.warehouse.health.outlets import clearings_file
from corpusmill.warehouse.release import Selection
from tests.release.corpus import release
from tests.report.test_health import REDESIGNS
from tests.report.warehouse import History

RO = Selection("ro")


@pytest.fixture
def history(home):
    history = History(home)
    history.run([{"split": split} for split in SPLITS * 4])
    return history


@pytest.mark.parametrize("fault", ["fallback", "short", "same_title"])
def test_misread_pages_wait_until_the_change_is_accepted(home, history, fault):
    history.run(5, **REDESIGNS[fault])
    history.run(3, outlet="altul")
    history.save()
    made = release(home, selection=RO)
    assert (made.rows, made.manifest.funnel.left_out) == (15, {"held_out": 5})
    assert "Held out 5 articles that ziar gave" in made.notes[0] and "status --clear ziar" in made.notes[0]
    with pytest.raises(CorpusmillError, match=r"would be empty.*status --clear ziar"):
        release(home, selection=Selection("ro", where="batch > 1"))
    clear_outlets(home, ["ziar"])
    shutil.rmtree(home.state)
    assert release(home, selection=RO).rows == 20


@pytest.mark.parametrize("fault", ["fallback", "no_title", "no_date", "short", "long", "same_title", "odd_date"])
def test_misread_pages_stay_out_when_the_site_recovers(home, history, fault):
    for _ in range(2):
        history.run(5, **REDESIGNS[fault])
        history.run(1)
        history.run(9)
    assert history.health().state == "healthy"
    made = release(home, selection=RO)
    assert (made.rows, made.manifest.funnel.left_out) == (32, {"held_out": 10})
    assert "Held out 10 articles that ziar gave while it was unhealthy: 5 of 5" in made.notes[0]
    assert "ziar has recovered from a fault" in str(Corpus(home).status())
    assert "5 of 5" in Corpus(home).clear_health("ziar")["ziar"]
    history.run(1)
    history.save()
    assert release(home, selection=RO).rows == 43


@pytest.mark.parametrize("fault", ["no_photo", "rejected"])
def test_good_articles_are_free_when_the_site_recovers(history, fault):
    history.run(8, **REDESIGNS[fault])
    assert fault in history.faults()
    history.run(10)
    assert release_condition([history.health()]) is None


def test_an_outage_or_missing_photos_hold_nothing_back_unless_asked(home, history):
    history.run(5, image_path=None)
    history.run(1, image_path=None, record={"failed": 9, "status": "failed"})
    assert history.faults().keys() == {"no_photo", "run_failed"}
    made = release(home, selection=RO)
    assert (made.rows, made.notes) == (18, [])
    assert release(home, selection=RO, hold_out=release_condition(unhealthy_outlets(home))).rows == 12


def test_a_clearing_of_version_0_1_0_moves_into_the_archive(home, history):
    history.run(5, title=None)
    history.save()
    clear_outlets(home, ["ziar"])
    clearings_file(home).rename(home.state / "cleared-outlets.json")
    assert history.faults() == {}
    shutil.rmtree(home.state)
    assert history.faults() == {}
