"""From imported rows to predictions in the table, through the API."""

import json
import random
import shutil

import pytest

import corpusmill
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.storage.store import Store
from corpusmill.warehouse.storage.table import DocumentTable
from tests.curation.samples import FILIPINO

COMMON = "și în pentru după este sunt fost care această din prin către mai dar fără orașul săptămâna spune trecută"
TOPICS = {
    "Sport intern": "fotbal meciul echipa antrenorul golul campionatul stadionul jucătorii",
    "Justiție": "procurorii dosarul judecătorul inculpatul arestarea instanța ancheta sentința",
}
CLASSES = {"Sport intern": "Sports", "Justiție": "Crime"}
COLUMNS = "capture, category, predicted_category, predicted_confidence"
EVERY_ROW = f"SELECT {COLUMNS} FROM articles UNION ALL SELECT {COLUMNS} FROM rejects ORDER BY capture"
WRONG = "SELECT count(*) FROM articles WHERE language = 'ro' AND predicted_category IS DISTINCT FROM truth"


def add(corpus, name, count, labelled=True, **options):
    chance, file = random.Random(name), corpus.path.parent / f"{name}.jsonl"
    rows = []
    for number in range(count):
        section = list(TOPICS)[number % 2]
        body = " ".join(chance.choices(f"{COMMON} {TOPICS[section]}".split(), k=60)).capitalize() + "."
        rows.append({"body": body, "category": section if labelled else None, "truth": CLASSES[section]})
    file.write_text("\n".join(map(json.dumps, [*rows, rows[0], {"body": "Prea scurt."}])))
    return corpus.import_files(file, language="ro", **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelling")
    corpus = corpusmill.open(folder / "data")
    add(corpus, "labelled", 40)
    add(corpus, "bare", 10, labelled=False)
    (folder / "fil.jsonl").write_text(json.dumps({"body": "\n".join(FILIPINO)}))
    corpus.import_files(folder / "fil.jsonl", language="fil")
    corpusmill.train("classifier", corpus.release("stiri", language="ro"), folder / "model")
    return folder


@pytest.fixture
def corpus(trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    return corpusmill.open(tmp_path / "data")


def test_stored_and_later_rows_keep_their_predictions_without_the_models_folder(corpus, tmp_path, command):
    before = corpus.sql(EVERY_ROW).fetchall()
    assert {row[2:] for row in before} == {(None, None)}
    assert "Labelled 50 articles in ro" in command("label", tmp_path / "model").output
    assert [row[:2] for row in corpus.sql(EVERY_ROW).fetchall()] == [row[:2] for row in before]
    assert corpus.sql("SELECT predicted_category FROM articles WHERE language = 'fil'").fetchall() == [(None,)]

    shutil.rmtree(tmp_path / "model")
    assert add(corpus, "later", 6, labelled=False).kept == 6
    assert corpus.sql(WRONG).fetchall() == [(0,)]
    labelled = corpus.sql(EVERY_ROW).fetchall()
    corpus.rebuild()
    assert corpus.sql(EVERY_ROW).fetchall() == labelled

    corpus.label(clear=True)
    add(corpus, "last", 2)
    assert {row[2:] for row in corpus.sql(EVERY_ROW).fetchall()} == {(None, None)}


def test_a_release_holds_predictions_only_where_there_are_some(corpus, tmp_path):
    assert "predicted_category" not in corpus.release("stiri", language="ro").manifest.columns
    corpus.label(tmp_path / "model")
    release = corpus.release("stiri", language="ro")
    assert {"predicted_category", "predicted_confidence"} <= release.manifest.columns.keys()
    assert list(release.manifest.classes["category"]) == ["Sports", "Crime"]
    # Predictions teach the next model nothing, so training and labelling again changes no row.
    corpus.label(corpusmill.train("classifier", release, tmp_path / "again"))
    assert corpus.release("stiri", language="ro").manifest.version == release.manifest.version


def test_an_imported_column_can_be_the_label(corpus, tmp_path):
    model = corpusmill.train("classifier", "stiri", tmp_path / "own", label="truth", home=corpus.path)
    assert corpus.label(model).classes == {"Sports": 25, "Crime": 25}


def test_the_next_writer_finishes_an_interrupted_labelling(corpus, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DocumentTable, "copy", interrupt)
        corpus.label(tmp_path / "model")
    assert corpus.sql(WRONG).fetchall() == [(50,)]
    add(corpus, "later", 2)
    assert corpus.sql(WRONG).fetchall() == [(0,)]


def test_rows_that_were_on_their_way_while_a_model_was_set_get_predictions(corpus, tmp_path, monkeypatch):
    commit = Store.commit

    def label_first(*args, **options):
        corpus.label(tmp_path / "model")
        commit(*args, **options)

    monkeypatch.setattr(Store, "commit", label_first)
    assert add(corpus, "later", 4).kept == 4
    assert corpus.sql(WRONG).fetchall() == [(0,)]


def test_mistakes_are_named(corpus, tmp_path):
    for arguments, message in [((), "Give a classifier's folder"), ([tmp_path / "data"], "not a model")]:
        with pytest.raises(CorpusmillError, match=message):
            corpus.label(*arguments)
    corpus.label(tmp_path / "model")
    (corpus.path / "archive/news/classifiers/ro.npz").write_bytes(b"cut")
    with pytest.raises(CorpusmillError, match=r"ro\.npz is damaged\. Run `corpusmill label` again"):
        corpus.rebuild()
    assert corpus.label(tmp_path / "model").articles == 50


def test_an_alias_renames_stored_rows_and_keeps_their_ids(tmp_path):
    corpus, query = (
        corpusmill.open(tmp_path / "data"),
        "SELECT list(id ORDER BY id), list(DISTINCT outlet) FROM articles",
    )
    add(corpus, "one", 4, outlet="Gazeta Veche")
    [(ids, _)] = corpus.sql(query).fetchall()
    outlet = '[outlets.gazeta]\nurl = "https://gazeta.example/"\naliases = ["gazeta-veche"]\n'
    (corpus.path / "corpusmill.toml").write_text(outlet)
    corpus.rebuild()
    assert add(corpus, "one", 4, outlet="Gazeta Veche").known == 6
    assert corpus.sql(query).fetchall() == [(ids, ["gazeta"])]

    corpus.remove("gazeta-veche")
    add(corpus, "two", 2, outlet="GAZETA VECHE")
    add(corpus, "three", 2, outlet="gazeta")
    add(corpus, "four", 2, outlet="ZF")
    assert corpus.sql(query).fetchall()[0][1] == ["ziarul-financiar"]

    (corpus.path / "corpusmill.toml").write_text(outlet.replace("gazeta-veche", "zf"))
    with pytest.raises(CorpusmillError, match="also an alias of ziarul-financiar"):
        corpus.rebuild()
