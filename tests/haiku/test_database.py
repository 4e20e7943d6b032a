import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.keyword_search import search_keywords
from corpusmill.kinds.haiku.selection import select_and_save
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.release import Selection, make_release
from corpusmill.warehouse.release.takedown import remove
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.haiku.poet import KEYWORDS, VERSES, candidates_in, prompts_of, write_lines, write_rows

OPTIONS = ImportOptions(language="ja", kind="haiku")


def store(home, rows, name="in.jsonl"):
    return import_files(home, Settings(), [write_rows(home.root.with_name(name), rows)], OPTIONS).tally


def query(home, sql, *parameters):
    with connect(home) as connection:
        return connection.execute(sql, parameters).fetchall()


def test_import_fills_the_view_and_a_rebuild_gives_the_same_rows(home, haiku, tmp_path):
    rows = [
        {"text": "春風や車の窓に母の声", "season": "春", "score": "0.5"},
        {"text": "春風や\n車の窓に\n母の声"},
        {"text": "古時計机の上に置かれけり", "読み": "ふるどけい つくえのうえにも おかれけり", "score": "nan"},
        {"text": "an old pond"},
        {"text": "春" * 301},
    ]
    assert store(home, rows).reasons == {"duplicate": 1, "language": 1, "too_long": 1}
    assert query(home, "SELECT morae, is_575, guessed, kigo, kireji, score, extra_season FROM haiku") == [
        (17, True, True, "春風", ["や"], 0.5, "春"),
        (18, False, False, None, ["けり"], None, None),
    ]
    haiku("kigo", write_lines(tmp_path / "kigo.csv", ["季語,季節", "古時計,晩冬", "机,無季"]))
    (tmp_path / "kigo.csv").unlink()
    assert query(home, "SELECT kigo, season FROM haiku") == [("春風", "spring"), ("古時計", "winter")]
    assert haiku.rows("check", write_lines(tmp_path / "a.txt", ["古時計"]))[0]["season"] == "winter"
    before = query(home, "FROM haiku")
    rebuild(home, Settings())
    assert query(home, "FROM haiku") == before
    with pytest.raises(CorpusmillError, match="line 2: '雨' is not a season"):
        haiku("kigo", write_lines(tmp_path / "kigo.csv", ["kigo,season", "傘,雨"]))


def test_an_import_that_needs_the_dictionary_changes_nothing_without_it(home, without_dictionary):
    with pytest.raises(CorpusmillError, match="`japanese` extra"):
        store(home, [{"text": "さくらさく"}, {"text": VERSES[0]}])
    assert store(home, [{"text": "桜咲く", "reading": "さくらさく"}]).kept == 1
    assert query(home, "SELECT body FROM haiku") == [("桜咲く",)]


def test_acquisition_agrees_with_sql_as_the_table_changes(home, monkeypatch):
    monkeypatch.setattr("corpusmill.warehouse.storage.segments.SEGMENT_BYTES", 1)
    chance, words = random.Random(0), ["山", "川の", "𠮷", "山川の山", "海"]

    def assert_agrees():
        sql = "SELECT id, body, score FROM haiku WHERE contains(body, ?) ORDER BY score DESC NULLS LAST, batch, line"
        assert search_keywords(home, words, 25) == {word: query(home, sql, word)[:25] for word in words}

    store(home, [{"text": "a segment with no haiku"}])
    for batch in range(3):
        texts = ("".join(chance.choices("山川の𠮷木空", k=chance.randint(1, 9))) for _ in range(60))
        store(home, ({"text": t, "reading": "やま", "score": chance.choice([None, -1, 0.5, batch])} for t in texts))
        assert_agrees()
    best = search_keywords(home, ["山"], 1)["山"][0]
    remove(home, Settings(), [best.id])
    assert not list(home.tables.glob("haiku/.texts/*"))
    assert_agrees()
    for copy in home.tables.glob("haiku/.texts/*"):
        copy.write_bytes(copy.read_bytes()[:100])
    assert_agrees()


def test_selection_from_the_warehouse_uses_all_four_modules(home, haiku, server):
    texts = VERSES[::5]
    store(home, ({"text": text, "reading": "はる", "score": number} for number, text in enumerate(texts)))
    command = ("select", "--theme", "車", "--per-keyword", 4, *server.options)
    assert haiku.rows(*command, "--dry-run")[2] | {"input_tokens": 0} == {
        "stage": "scores", "calls": 40, "cached": 0, "input_tokens": 0, "output_tokens": 20_000,
    }  # fmt: skip
    rows = haiku.rows(*command, "--all")
    expected = {text for word in KEYWORDS for text in [text for text in texts if word in text][-4:]}
    assert sorted(row["text"] for row in rows) == sorted(expected)
    assert {text for prompt in prompts_of(server, "selection") for text in candidates_in(prompt)} == expected
    assert all(row["stored_score"] == texts.index(row["text"]) for row in rows)
    assert "ハンドルを見る" in prompts_of(server, "keywords")[0]
    with pytest.raises(CorpusmillError, match="No stored haiku holds any of 宇宙"):
        haiku(*command, "--keyword", "宇宙")


RUN_DAG = """
import sys
from airflow.dag_processing.dagbag import DagBag
from airflow.utils.db import initdb

initdb()
dag = DagBag(sys.argv[1]).dags["select_haiku"]
sys.exit(dag.test(run_conf={"theme": "{{ 車 }}", "top": 2, "method": "simple"}).state != "success")
"""


def test_the_dag_selects_on_the_theme_of_its_form(home, server, tmp_path):
    store(home, ({"text": text, "reading": "はる"} for text in VERSES[:24:3]))
    home.settings_file.write_text(f'[llm]\nmodel = "test-model"\nbase_url = "{server.url}"\n', "utf-8")
    dag = Path(__file__).parents[2] / "dags/kind_dags.py"
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / dag.name).write_bytes(dag.read_bytes())
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    done = subprocess.run([sys.executable, "-c", RUN_DAG, tmp_path / "dags"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = (home.root / "selections").iterdir()
    assert len(result.read_text("utf-8").splitlines()) == 3
    assert "「{{ 車 }}」" in prompts_of(server, "selection")[0]

    form = {"theme": "車", "method": "simple", "top": 1, "seed": 0}
    with pytest.raises(CorpusmillError, match="outside the data folder"):
        select_and_save(home, Settings.load(home), "run", file="../in.jsonl", **form)


def test_a_model_trained_on_a_release_fills_the_database_with_new_verses(home, haiku, tmp_path):
    from corpusmill.training.train import train

    human = random.Random(0).sample(VERSES, 150)
    store(home, ({"text": text} for text in human))
    release = make_release(home, Settings(), "haiku", Selection("ja", kind="haiku"))
    settings = {"base": "tiny", "max_steps": 80, "batch_size": 32, "vocabulary": 400, "validate_every": 40}
    train("haiku", release.folder, tmp_path / "model", settings)

    assert "not new" in haiku("generate", tmp_path / "model", "--samples", 150).stdout
    made = query(home, "SELECT body, is_575, kigo, score, model FROM haiku WHERE outlet = 'generated'")
    assert len(made) >= 20
    assert all(
        b not in human and is_575 and kigo and -9 < score < 0 and m == "model" for b, is_575, kigo, score, m in made
    )
    assert "kept 0" in haiku("generate", tmp_path / "model", "--samples", 150).stdout
    assert not make_release(home, Settings(), "haiku", Selection("ja", kind="haiku")).is_new
