"""A user's step in a real data folder: from the settings to SQL and a release."""

import sys
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest

import corpusmill
from corpusmill.records import SPLITS
from tests.warehouse.documents import text

MOMENT = datetime(2024, 3, 1, 12, tzinfo=UTC)
VALUES = {"size": 3, "share": 0.5, "Order": "a", "long": True, "day": MOMENT.date(), "at": MOMENT, "tags": ["a", "b"]}
TYPES = {"size": int, "share": float, "Order": str, "long": bool, "day": date, "at": datetime, "tags": list[str]}


@corpusmill.step(columns=TYPES)
def describe(article):
    if article.title == "1":
        return corpusmill.Reject("advert")
    return {"size": 1 / 0} if article.title == "2" else VALUES


@pytest.fixture
def corpus(tmp_path):
    return corpusmill.open(tmp_path / "data")


@pytest.fixture
def use(corpus, monkeypatch):
    def name_in_settings(step):
        monkeypatch.setattr(sys.modules["__main__"], "mine", step, raising=False)
        (corpus.path / "corpusmill.toml").write_text('[curation]\nsteps = ["__main__:mine"]\n' if step else "")

    return name_in_settings


def add(corpus, numbers):
    file = corpus.path.parent / f"{numbers[0]}.csv"
    file.write_text("title,text,split\n" + "".join(f'{n},"{text(n)}",{SPLITS[n // 2]}\n' for n in numbers))
    corpus.import_files(file, language="ro", keep_splits=True)


def test_columns_reach_sql_and_a_release(corpus, use, tmp_path):
    add(corpus, [0, 1, 2])
    use(describe)
    add(corpus, [3, 4])
    assert corpus.sql("SELECT size FROM articles ORDER BY title").fetchall() == [(None,)] * 3 + [(3,)] * 2

    corpus.rebuild()
    rows = corpus.sql("FROM articles").to_arrow_table().select([*VALUES, "steps"]).to_pylist()
    assert rows == [VALUES | {"steps": ["__main__:mine"]}] * 3
    assert corpus.sql("SELECT reason, detail FROM rejects ORDER BY title").fetchall() == [
        ("advert", None),
        ("error", "ZeroDivisionError: division by zero (in the step __main__:mine)"),
    ]

    corpus.release("stiri", language="ro", out=tmp_path / "out")
    shards = [pq.read_table(shard, columns=list(VALUES)) for shard in (tmp_path / "out").rglob("*.parquet")]
    assert [row for shard in shards for row in shard.to_pylist()] == [VALUES] * 3
    assert "__main__:mine" in (tmp_path / "out" / "manifest.json").read_text()

    use(None)
    add(corpus, [5])
    assert corpus.sql("SELECT count(*), count(size) FROM articles").fetchall() == [(4, 3)]
    corpus.rebuild()
    assert "size" not in corpus.sql("FROM articles").columns
    assert corpus.sql("SELECT count(*) FROM articles").fetchall() == [(6,)]


def test_a_clashing_column_stops_an_import_before_it_stores(corpus, use):
    use(corpusmill.step(columns={"words": int})(lambda article: None))
    with pytest.raises(corpusmill.CorpusmillError, match="column `words`"):
        add(corpus, [0])
    assert not list(corpus.path.glob("archive/**/*.zst"))


def test_a_column_of_poems_is_free_in_a_corpus_of_news(corpus, use):
    use(corpusmill.step(columns={"lines": int})(lambda article: {"lines": 1}))
    add(corpus, [0])
    corpus.rebuild()
    assert corpus.sql("SELECT lines FROM articles").fetchall() == [(1,)]


def test_a_step_reads_an_imported_column_of_its_own_name(corpus, use):
    file = corpus.path.parent / "rated.csv"
    file.write_text(f'text,stars\n"{text(7)}",4\n')
    corpus.import_files(file, language="ro")
    use(corpusmill.step(columns={"stars": int})(lambda article: {"stars": int(article.extra.get("stars", 0))}))
    add(corpus, [0])
    query = "SELECT stars, extra_stars FROM articles ORDER BY batch"
    assert corpus.sql(query).fetchall() == [(None, "4"), (0, None)]
    corpus.rebuild()
    assert corpus.sql(query).fetchall() == [(4, "4"), (0, None)]


def test_a_column_changes_its_type_only_by_a_rebuild(corpus, use):
    use(corpusmill.step(columns={"mark": int})(lambda article: {"mark": 1}))
    add(corpus, [0])
    use(corpusmill.step(columns={"mark": str})(lambda article: {"mark": "a"}))
    with pytest.raises(corpusmill.CorpusmillError, match=r"mark.*rebuild"):
        add(corpus, [1])
    corpus.rebuild()
    add(corpus, [1])
    assert corpus.sql("SELECT mark FROM articles").fetchall() == [("a",)] * 2
