"""The user's own steps, named in the settings."""

import subprocess
import sys
from datetime import UTC, date, datetime
from textwrap import dedent

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.errors import CorpusmillError
from corpusmill.records import Document, ImportedRow, Reject
from corpusmill.registry import find_kind, step
from corpusmill.transforms.columns import arrow_type, converter
from corpusmill.transforms.curate import CurationSettings, Pipeline
from corpusmill.warehouse.storage.batches import RowEntry
from corpusmill.warehouse.storage.schemas import document_schema
from tests.curation.samples import LANGUAGES, ROMANIAN

STORY = "\n".join(ROMANIAN)


@pytest.fixture
def through(monkeypatch):
    """Curate a text with these steps, which are in `__main__` as a notebook's are."""

    def run(*steps, body=STORY, language="ro", kind="news", **fields):
        for number, one in enumerate(steps):
            monkeypatch.setattr(sys.modules["__main__"], f"step{number}", one, raising=False)
        settings = CurationSettings(steps=tuple(f"__main__:step{number}" for number in range(len(steps))))
        pipeline = Pipeline(find_kind(kind), LANGUAGES, settings)
        pipeline.load_data(None)
        pipeline.run([document := Document(body=body, language=language, **fields)])
        return document

    return run


def test_a_step_sees_the_clean_text_the_date_and_earlier_columns(through):
    commas = step(columns={"commas": int})(lambda article: {"commas": article.body.count(",")})

    @step(columns={"seen": list[str]})
    def see(article, context):
        seen = (article.body, article.published_on, article.category, article.commas, context.language.name)
        return {"seen": list(map(str, seen))}

    found = f"{STORY.replace('ă', '&#259;')}\nCitește și: Alt pod, alt sat"
    result = through(commas, see, body=found, date_texts=("3 martie 2024",), category_raw="Sport")
    assert result.seen == [STORY, "2024-03-03", "Sports", "2", "Romanian"]
    assert (result.reason, result.steps) == (None, ["__main__:step0", "__main__:step1"])
    assert commas(result) == {"commas": 2}


def test_a_reject_skips_the_later_steps(through):
    advert, later = step(lambda article: Reject("advert", "it says so")), step(columns={"n": int})(lambda a: {"n": 1})
    result = through(advert, later)
    assert (result.reason, result.detail, result.n, result.steps) == ("advert", "it says so", None, ["__main__:step0"])
    short = through(advert, later, body="Prea scurt.")
    assert (short.reason, short.steps) == ("too_short", None)


@pytest.mark.parametrize("assigns", [True, False])
def test_a_changed_body_is_measured_and_judged_again(through, assigns):
    def cut(length):
        def change(article):
            values = {"body": article.body[:length], "title": "Nou"}
            return vars(article).update(values) if assigns else values

        return step(change)

    size = step(columns={"size": int}, measures=True)(lambda article: {"size": len(article.body)})
    result, expected = through(size, cut(len(ROMANIAN[0]))), through(size, body=ROMANIAN[0], title="Nou")
    assert vars(result) == vars(expected) | {"steps": result.steps}
    assert result.reason is None
    assert through(cut(20)).reason == "too_short"


def spoil(article):
    article.body = "stricat"
    article.extra["x"] = 1
    raise FileNotFoundError("no list of words")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (spoil, "FileNotFoundError: no list of words"),
        (lambda article: sys.exit(3), "SystemExit: 3"),
        (lambda article: article.later, "AttributeError"),
        (lambda article: True, "returned True"),
        (lambda article: {"n": 1.5}, "in `n`, 1.5 is float"),
        (lambda article: {"n": "1"}, "in `n`, '1' is str"),
        (lambda article: {"n": 2**70}, "in `n`, the number is not between"),
        (lambda article: {"n": 1, "m": 1}, "`m` is not among its declared columns"),
        (lambda article: {"body": None}, "in `body`"),
        (lambda article: {"title": "\ud800"}, "in `title`"),
        (lambda article: setattr(article, "id", "mine"), "`id` is not among"),
        (lambda article: Reject(""), "a Reject's reason"),
        (lambda article: Reject("superseded"), "the warehouse's own"),
    ],
)
def test_a_faulty_step_rejects_its_document_and_changes_nothing(through, function, cause):
    result = through(step(columns={"n": int})(function))
    assert (result.reason, result.body, result.n, result.id, result.extra) == ("error", STORY, None, None, {})
    assert cause in result.detail
    assert "__main__:step0" in result.detail


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        *[({name: int}, f"`{name}`.*have already") for name in ("words", "Title", "mine", *document_schema().names)],
        *[({name: int}, "Name it as") for name in ("two words", "class", "_hidden", 3)],
        *[({"n": wrong}, "the type") for wrong in (dict, list, "int", int | str, pa.binary(), list[complex])],
    ],
)
def test_a_bad_column_is_refused(through, columns, message):
    with pytest.raises(CorpusmillError, match=message):
        through(step(columns={"mine": int})(lambda article: None), step(columns=columns)(lambda article: None))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:commas", "No module named 'nowhere'.*PYTHONPATH"),
        ("json:commas", "no attribute 'commas'"),
        ("json:loads", "not a step"),
        ("broken:commas", "SyntaxError"),
        ("commas", "No package adds a step"),
    ],
)
def test_a_step_that_cannot_be_loaded_is_named(name, message, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("def (")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CorpusmillError, match=message) as error:
        Pipeline(find_kind("news"), LANGUAGES, CurationSettings(steps=(name,)))
    assert name in str(error.value)


def test_a_step_may_be_for_some_kinds_only(through):
    def refuse(document):
        return Reject("refused")

    haiku = {"body": "ふるいけや かわずとびこむ みずのおと", "language": "ja", "kind": "haiku"}
    assert through(step(refuse), **haiku).reason == "refused"
    assert through(step(kinds=["news"])(refuse), **haiku).reason is None
    with pytest.raises(CorpusmillError, match="unknown kind, `poems`"):
        through(step(kinds=["poems"])(refuse))


TYPES = [int, float, str, bool, date, datetime, list[str], list[float], int | None, pa.uint8(), pa.large_string()]
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.dates(), st.binary(max_size=2),
    st.text(st.characters(), max_size=3), st.datetimes(timezones=st.just(UTC)), st.integers(0, 300).map(np.int64),
)  # fmt: skip


@given(st.lists(SCALARS | st.lists(SCALARS, max_size=2), min_size=5))
def test_a_value_is_refused_or_stored_as_it_is(values):
    for column in map(arrow_type, TYPES):
        for value in values:
            try:
                converted = converter(column)(value)
            except (TypeError, ValueError, OverflowError):
                continue
            assert pa.array([converted], column).to_pylist() == [converted]
            assert converted == (pytest.approx(value) if "double" in str(column) else value)


NOTEBOOK = """
    import os, sys, threading
    from corpusmill import parallel
    from corpusmill.config.home import Home
    from corpusmill.config.settings import Settings
    from corpusmill.registry import step
    from corpusmill.warehouse.storage.rows import Rules, make_rows
    from tests.curation.test_steps import entries
    from functools import partial

    parallel.worker_count = lambda: 2
    HELD = threading.Lock() if sys.argv[1] == "linux" else 1  # Forked workers need nothing pickled.

    @step(columns={"process": int})
    def process(article):
        return {"process": HELD and os.getpid()}

    rules = Rules.load(Home.find(), Settings({"curation": {"steps": ["__main__:process"]}}), "news")
    sys.platform = sys.argv[1]
    for table, _ in parallel.parallel_map(partial(make_rows, rules=rules), [entries(), entries()]):
        print(table["process"][0].as_py() not in (None, os.getpid()))
"""


def entries():
    row = ImportedRow(source="a.csv", line=1, outlet="gazeta", language="ro", body=STORY)
    return [RowEntry("1", datetime.now(UTC), row)]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_notebooks_step_runs_in_forked_and_spawned_workers(platform, corpusmill):
    command = [sys.executable, "-c", dedent(NOTEBOOK), platform]
    assert subprocess.check_output(command, env=corpusmill.env, text=True).split() == ["True", "True"]
