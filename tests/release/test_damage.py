import shutil

import pytest

from corpusmill.config.home import Home
from corpusmill.config.model_record import note_model
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.release import releases_holding_removed
from corpusmill.warehouse.release.ledger import rows_file
from corpusmill.warehouse.release.maintenance import prune, verify
from corpusmill.warehouse.release.publishing import publish
from tests.release.corpus import files_of, model_folder, release, store, take_down, truncate
from tests.release.test_formats import with_photo


@pytest.mark.parametrize("path", ["manifest.json", "data/test-00000.parquet"])
def test_a_truncated_file_is_named_and_the_same_release_mends_it(home, path):
    store(home, range(10))
    made = release(home)
    whole = files_of(made.folder)
    truncate(made.folder / path)
    with pytest.raises(CorpusmillError, match=f"{path}.*repeat the `release`"):
        publish(home, "news", "tester/news", dry_run=True)
    assert release(home).folder == made.folder and files_of(made.folder) == whole


def test_a_damaged_photo_is_named(home, tmp_path):
    store(home, [with_photo(n, tmp_path) if n < 2 else n for n in range(10)])
    truncate(stored := next(home.root.glob("images/*/*.jpg")))
    made = release(home)
    assert made.damaged_photos == [stored] and made.manifest.image_counts == {"train": 1}


def test_a_damaged_list_of_rows_is_named_with_a_way_out(home):
    store(home, range(10))
    truncate(rows := rows_file(home, release(home).manifest))
    take_down(home, 0)
    for job in (releases_holding_removed, release):
        with pytest.raises(CorpusmillError, match=r"v1\.parquet is damaged.*delete v1\.json"):
            job(home)
    rows.with_suffix(".json").unlink()
    assert release(home).label == "news@v2"


def test_a_misspelt_column_to_omit_stops_the_release(home):
    store(home, range(10))
    with pytest.raises(CorpusmillError, match="Did you mean `author`"):
        release(home, settings={"release": {"omit_columns": ["autor"]}})


def test_prune_spares_the_release_of_a_model_that_lies_elsewhere(home, tmp_path):
    store(home, range(10))
    first = release(home)
    note_model(first.folder, model := model_folder(tmp_path / "mine", first))
    store(home, range(10, 15))
    release(home)
    assert str(model) in prune(home).kept["news@v1"]
    moved = model.rename(tmp_path / "moved")
    shutil.rmtree(home.state)
    assert "--forget-models" in prune(home).kept["news@v1"]
    assert str(moved) in prune(home, models=[moved], forget_models=True).kept["news@v1"]
    assert prune(home, forget_models=True).deleted == ["news@v1"]
    take_down(home, 0)
    assert [record.label for record in releases_holding_removed(home)] == ["news@v2"]


def test_a_moved_data_folder_keeps_its_releases_and_loses_its_leftovers(home, tmp_path):
    store(home, range(10))
    made = release(home)
    (home.releases / ".partial-00000000").mkdir()
    (home.state / "release-staging").write_text(str(home.releases))
    moved = Home.find(shutil.move(home.root, tmp_path / 'l\'été [*] "2"'))
    again = release(moved)
    assert (again.hash, again.is_new, verify(again.folder)) == (made.hash, False, [])
    assert [path.name for path in moved.releases.iterdir()] == ["news"]
