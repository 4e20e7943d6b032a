import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import corpusmill
from corpusmill.errors import CorpusmillError
from corpusmill.training.classifier import TooFewLabelsError
from corpusmill.training.release import NO_CATEGORY, Release, release_of
from corpusmill.transforms.classifier import Classifier, count_ngrams
from tests.training.releases import SCHEMA, articles, write_shard


def write(folder, change, sizes=(120, 20, 30), schema=None):
    for split, size in zip(("train", "validation", "test"), sizes, strict=True):
        rows = [row | {"image": None} | change(row) for row in articles(split, size)]
        if rows:
            write_shard(folder, "data", split, rows, schema)
    return folder


def with_classes(*names):
    return SCHEMA.with_metadata({"huggingface": json.dumps({"info": {"features": {"category": {"names": names}}}})})


def load(model):
    return Classifier.from_bytes((model.folder / "classifier.npz").read_bytes(), "it", "Train again.")


def scores(model, *args, **options):
    return corpusmill.evaluate(model, *args, record=False, **options)[0].flat()


@pytest.fixture(scope="module")
def model(release, tmp_path_factory):
    return corpusmill.train("classifier", release, tmp_path_factory.mktemp("classifier"))


def test_the_commands_import_no_torch_and_give_the_same_weights_again(release, model, tmp_path):
    script = """
import sys
from corpusmill.cli.main import app
release, out, home = sys.argv[1:]
app(["train", "classifier", "--release", release, "--out", out], standalone_mode=False)
app(["evaluate", out, "--format", "json", "--home", home], standalone_mode=False)
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    output = subprocess.check_output([sys.executable, "-c", script, release, tmp_path / "m", tmp_path / "d"], text=True)
    found = json.loads(output[output.index("{") :])
    assert found["weighted_f1"] == found["macro_f1"] == 1
    assert found["baseline_accuracy"] == 0.2 and found["baseline_macro_f1"] == pytest.approx(1 / 15)
    assert sorted(file.name for file in (tmp_path / "m").glob("[!.]*")) == [
        "README.md",
        "classifier.npz",
        "training.json",
    ]
    assert (tmp_path / "m/classifier.npz").read_bytes() == (model.folder / "classifier.npz").read_bytes()
    assert corpusmill.train("classifier", release, tmp_path / "m").already_finished


def test_any_column_with_gaps_and_without_a_validation_split(tmp_path):
    source = write(
        tmp_path / "r", lambda row: {"is_sport": [False, True, None, False, False][row["category"]]}, (60, 0, 30)
    )
    trained = corpusmill.train("classifier", source, tmp_path / "m", label="is_sport", max_rows=30)
    assert (trained.settings["classes"], trained.settings["rows"]) == (["False", "True"], 30)
    result = corpusmill.evaluate(trained, record=False)
    assert result[0].documents == 24 and result.scores["weighted_f1"].value > 0.9
    assert result.notes == ["6 documents have no `is_sport`, and were left out."]


def test_with_wrong_labels_the_scores_are_scikit_learns_and_the_confidence_is_lower(model, tmp_path):
    chance = random.Random(1)

    def noisy(row):
        return {"topic": "abcde"[row["category"]] if chance.random() < 0.7 else chance.choice("aabcde")}

    source = write(tmp_path / "r", noisy, (300, 300, 400))
    trained = corpusmill.train("classifier", source, tmp_path / "m", label="topic")
    [rows], classifier = Release(source).rows("test", ["title", "body", "topic"]), load(trained)
    guesses, confidence = zip(*(classifier.predict(row["title"], row["body"]) for row in rows), strict=True)
    truth, found = [row["topic"] for row in rows], scores(trained)
    for average in ("weighted", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(f1_score(truth, guesses, average=average))
    assert 0.6 < found["accuracy"] < 0.85 and np.mean(confidence) == pytest.approx(found["accuracy"], abs=0.07)
    assert load(model).predict("bola laro", "panalo ang koponan")[1] > 0.9 > 0.5 > load(model).predict(None, "xyz")[1]


def test_classes_are_matched_by_name_across_releases(model, tmp_path):
    names = ("Weather", "Crime", "Entertainment", "Sports", "News")
    other = write(tmp_path, lambda row: {"category": 4 - row["category"]}, schema=with_classes(*names))
    result = corpusmill.evaluate(model, other, record=False)
    assert result.scores["accuracy"].value == 0.8 and result.scores["f1_Weather"].value == 0
    assert "not trained on these classes, so it misses them: Weather" in result.notes[0]
    assert Release(other).categories("test", ["sports", "News"])[:3].tolist() == [1, 0, NO_CATEGORY]


def test_rows_that_the_classifier_learned_from_are_left_out(model, tmp_path):
    source = shutil.copytree(release_of([model]).folder, tmp_path / "other")
    shutil.copy(source / "data/train-00000.parquet", source / "data/test-00001.parquet")
    assert corpusmill.evaluate(model, source, record=False)[0].flat() == scores(model)


def test_a_language_model_is_conditioned_on_own_classes_and_skips_unlabelled_rows(tmp_path):
    from corpusmill.training.writer import Writer

    names = tuple("ABCDEFG")
    source = write(
        tmp_path / "r", lambda row: {"category": [0, 5, 6, None, 2][row["category"]]}, schema=with_classes(*names)
    )
    trained = corpusmill.train("filipino-psa", source, tmp_path / "m", base="tiny", max_steps=60)
    result = corpusmill.evaluate(trained, metrics="category", record=False).scores
    assert result["category_rank_accuracy"].documents == 24 and result["category_rank_accuracy_g"].value > 0.5
    with pytest.raises(CorpusmillError, match="Choose from A, B, C, D, E, F, G"):
        Writer.load(trained.folder).write(category="News")


@pytest.mark.parametrize(
    ("change", "settings", "error", "message"),
    [
        (lambda row: {"category": None}, {}, TooFewLabelsError, "has no labels in `category`"),
        (lambda row: {"category": 1}, {}, TooFewLabelsError, "only the class `Sports`"),
        (lambda row: {"title": None, "body": "?"}, {}, TooFewLabelsError, "too little text"),
        (lambda row: {}, {"label": "id"}, CorpusmillError, "250 different values"),
        (lambda row: {}, {"label": "topik"}, CorpusmillError, "no `topik` column"),
        (lambda row: {}, {"base": "tiny"}, CorpusmillError, "no setting `base`"),
    ],
)
def test_what_cannot_be_learned_is_refused(tmp_path, change, settings, error, message):
    source = write(tmp_path / "r", change, (250, 5, 5), pa.schema(SCHEMA))
    with pytest.raises(error, match=message):
        corpusmill.train("classifier", source, tmp_path / "m", settings)


def test_a_damaged_or_pickled_file_is_refused(model, tmp_path):
    whole = (model.folder / "classifier.npz").read_bytes()
    np.savez(tmp_path / "pickled.npz", about=np.array([{}], object))
    for data in (b"", whole[:-30], whole[:2000] + bytes(50) + whole[2050:], (tmp_path / "pickled.npz").read_bytes()):
        with pytest.raises(CorpusmillError, match="it is damaged"):
            Classifier.from_bytes(data, "it", "Train again.")


def test_the_features_are_those_that_stored_weights_expect():
    ngrams, counts = count_ngrams("Ăb", "ሰላም ăb, AB")
    assert (len(ngrams), int(counts.sum()), int(ngrams.sum(dtype=np.uint64))) == (68, 86, 86287086575)


@given(st.none() | st.text(st.characters()), st.text(st.characters()))
def test_any_text_gets_a_class_and_a_chance(model, title, body):
    name, confidence = load(model).predict(title, body)
    assert name in model.settings["classes"] and 0.2 <= confidence <= 1
