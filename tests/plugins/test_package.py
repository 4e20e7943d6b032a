"""A package outside corpusmill adds a kind, a step and a recipe."""

import json
import random
import re
from importlib.metadata import EntryPoint

import pyarrow.parquet as pq
import pytest

from corpusmill import registry
from corpusmill.errors import CorpusmillError
from corpusmill.registry import Kind

WORDS = [
    "apa",
    "piatra",
    "vântul",
    "drumul",
    "omul",
    "câinele",
    "lupul",
    "oaia",
    "vorba",
    "fapta",
    "râde",
    "trece",
    "rămâne",
    "latră",
    "doarme",
    "aleargă",
]


def write_proverbs(path):
    chance = random.Random(0)
    texts = [", ".join(" ".join(chance.sample(WORDS, 6)) for _ in "ab") + "?."[bool(n % 4)] for n in range(60)]
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in [*texts, texts[0], "fără virgulă"]))
    return texts


def test_a_kind_goes_from_import_to_a_model(proverbs, corpusmill, home, tmp_path):
    corpusmill.env |= proverbs | {"OMP_NUM_THREADS": "1"}
    texts = write_proverbs(file := tmp_path / "proverbe.jsonl")
    corpusmill("import", file, "--kind", "proverb", "--language", "ro")
    rows = corpusmill.sql("FROM proverbs")
    assert [f"{row['opening']}, {row['ending']}" for row in rows] == texts
    assert "is_question" not in rows[0]  # Installing a step is not enough to apply it.
    assert corpusmill.sql("SELECT reason FROM proverb_rejects") == [{"reason": "duplicate"}, {"reason": "one_part"}]
    assert re.search(r"proverb +ro +60 ", corpusmill("status").stdout)
    corpusmill("report")
    assert "proverb" in home.report.read_text().lower()

    home.settings_file.write_text('[curation]\nsteps = ["questions"]\n')
    corpusmill("rebuild")
    corpusmill("remove", rows[0]["id"], "--yes")
    assert corpusmill.sql("SELECT count(*) AS n, sum(is_question::int) AS asked FROM proverbs") == [
        {"n": 59, "asked": 14}
    ]

    release = tmp_path / "release"
    corpusmill("release", "proverbe", "--kind", "proverb", "--language", "ro", "--out", release)
    released = [row for shard in release.rglob("*.parquet") for row in pq.read_table(shard).to_pylist()]
    assert {(f"{row['opening']}, {row['ending']}", row["is_question"]) for row in released} == {
        (text, text.endswith("?")) for text in texts[1:]
    }
    assert "questions" in (release / "manifest.json").read_text()

    model = tmp_path / "model"
    corpusmill("train", "proverb-endings", "--release", release, "--out", model, "--base", "tiny", "--max-steps", 2)
    assert (model / "model.safetensors").exists()

    corpusmill.env["PYTHONPATH"] = corpusmill.env["PYTHONPATH"].rpartition(":")[0]  # Uninstalled.
    assert corpusmill.sql("SELECT count(*) AS n FROM articles") == [{"n": 0}]
    assert "No package adds a step `questions`" in corpusmill("import", file, "--language", "ro", ok=False).stderr


def test_a_broken_package_is_named_in_one_line(corpusmill, tmp_path):
    (info := tmp_path / "fables-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: fables\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[corpusmill.kinds]\nfable = fables:KIND\n")
    (tmp_path / "fables.py").write_text("1 / 0")
    error = corpusmill("sql", "SELECT 1", ok=False, env={"PYTHONPATH": str(tmp_path)}).stderr
    assert error.count("\n") == 1
    assert "the package fables" in error
    assert "ZeroDivisionError" in error


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (object(), "must be a corpusmill.Kind"),
        (Kind(name="tale", view="fables", steps=[]), "of that name"),
        (Kind(name="fable", view="articles", steps=[]), "`articles`, which is taken"),
        (Kind(name="fable", view="old fables", steps=[]), "small letters"),
        (Kind(name="fable", view="fables", steps=[len]), "list of @corpusmill.step"),
        (Kind(name="fable", view="fables", steps="nowhere:STEPS"), "No module named 'nowhere'"),
    ],
)
def test_a_faulty_kind_is_explained(kind, message, monkeypatch):
    monkeypatch.setattr(registry, "FABLE", kind, raising=False)
    point = EntryPoint("fable", "corpusmill.registry:FABLE", "corpusmill.kinds")
    monkeypatch.setitem(registry.registered("kinds"), "fable", point)
    with pytest.raises(CorpusmillError, match=message):
        registry.kinds.__wrapped__()
