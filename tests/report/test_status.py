import json

import pyarrow as pa

from corpusmill.config.settings import Settings
from corpusmill.registry import kinds
from corpusmill.warehouse.health.status import read_status
from corpusmill.warehouse.report import render_report
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home
from tests.report.warehouse import History, row, store


def test_an_empty_folder_is_said_to_be_empty_and_is_not_created(home, corpusmill):
    assert "There is no data" in corpusmill("status").stdout
    assert not home.root.exists()


def test_the_counts_add_up(home, corpusmill):
    store(home, [row(), row(split="test", image_path=None), row(language=None, outlet="alt", reason="language")])
    status = json.loads(corpusmill("status", "--format", "json").stdout)
    assert [(one["language"], one["kept"], one["splits"], one["reasons"]) for one in status["collections"]] == [
        ("ro", 2, {"train": 1, "test": 1}, {}),
        (None, 0, {}, {"language": 1}),
    ]
    assert [(one["outlet"], one["articles"], one["rejected"], one["photos"]) for one in status["sources"]] == [
        ("ziar", 2, 0, 1),
        ("alt", 0, 1, 0),
    ]
    assert status["health"] == []  # Imported rows have no runs to judge.


def test_every_kind_is_counted(home):
    prepare_home(home)
    for kind in kinds():
        rows = [row(id="a"), row(id="b"), row(id="c", reason="duplicate")]
        Segments(home.tables / kind).append(pa.Table.from_pylist(rows, table_schema(kind)))
    assert {one.kind: (one.kept, one.rejected) for one in read_status(home).collections} == dict.fromkeys(
        kinds(), (2, 1)
    )
    page = render_report(home, Settings())
    assert all(f"<th>{kind}</th>" in page for kind in kinds() if kind != "news")


def test_a_site_cannot_write_escapes_to_the_terminal(home, corpusmill):
    history = History(home)
    history.run(0, outlet="[red]ziar", record={"status": "blocked", "error": "\x1b]0;owned\x07"})
    history.save()
    output = corpusmill("status").stdout
    assert "[red]ziar is unhealthy" in output
    assert "\x1b" not in output
