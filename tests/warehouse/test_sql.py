import csv
import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from corpusmill.config.home import Home
from tests.warehouse.documents import query, row, store

SHELL = Path(sys.executable).with_name("duckdb")


def shell(home, sql):
    command = [SHELL, "-csv", "-noheader", home.root / "catalog.duckdb", sql]
    return subprocess.check_output(command, cwd="/", encoding="utf-8").strip()


def test_every_format_gives_the_values_and_keeps_text_as_text(home, corpusmill):
    store(home, [row(1, title="=1+1 [bold]țară", date_text="2024-01-01 00:30")])
    sql = "SELECT title, published_at, published_on, 1.5 AS n, -2 AS n FROM articles"
    [found] = corpusmill.sql(sql)
    assert list(found.values()) == ["=1+1 [bold]țară", "2023-12-31T22:30:00Z", "2024-01-01", 1.5, -2]
    _, cells = csv.reader(io.StringIO(corpusmill("sql", sql, "--format", "csv").stdout))
    assert (cells[0], cells[-1]) == ("'=1+1 [bold]țară", "-2")
    table = corpusmill("sql", "SELECT title || chr(27) || '[2J' FROM articles", env={"LC_ALL": "C"}).stdout
    assert "[bold]țară" in table
    assert "\x1b" not in table


def test_a_mistake_is_one_message_and_a_query_creates_no_folder(home, corpusmill):
    assert corpusmill.sql("SELECT count(*) AS n FROM articles") == [{"n": 0}]
    assert "titel" in corpusmill("sql", "SELECT titel FROM articles", ok=False).stderr
    assert not home.root.exists()


def test_imported_columns_are_columns_whatever_their_names(home):
    store(home, [row(1), row(2, extra={"label": "fake", "id": "7", "a\"b'); DROP": "x"})])
    found = query(home, """SELECT label, extra_id, "a""b'); drop" FROM articles""")
    assert found == [(None, None, None), ("fake", "7", "x")]
    assert shell(home, "SELECT max(label) FROM articles") == "fake"


def test_an_open_shell_blocks_nothing_and_sees_new_rows(home):
    store(home, [row(1)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([SHELL, "-csv", "-noheader", home.root / "catalog.duckdb"], **pipes) as open_shell:

        def ask(sql):
            print(sql, file=open_shell.stdin, flush=True)
            return open_shell.stdout.readline().strip()

        assert ask("CREATE VIEW mine AS SELECT count(*) FROM articles; FROM mine;") == "1"
        assert store(home, [row(2, extra={"label": "true"})]).kept == 1
        assert ask("FROM mine;") == "2"
    assert query(home, "SELECT max(label) FROM articles") == [("true",)]
    assert shell(home, "SELECT max(label), (FROM mine) FROM articles") == "true,2"


@pytest.mark.parametrize("name", ["țară's [new] data*", "outlet=other"])
def test_a_moved_folder_works_whatever_its_name(home, name):
    store(home, [row(1)])
    moved = Home(shutil.move(home.root, home.root.with_name(name)))
    assert store(moved, [row(2)]).kept == 1
    assert query(moved, "SELECT outlet, count(*) FROM articles GROUP BY ALL") == [("ziar", 2)]
    assert shell(moved, "SELECT outlet, count(*) FROM articles GROUP BY ALL") == "ziar,2"


def test_sql_starts_without_the_heavy_libraries(home, corpusmill):
    store(home, [row(1)])
    imports = corpusmill("sql", "SELECT 1", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "duckdb" in loaded
    assert not loaded & {"scrapy", "airflow", "torch", "pyarrow", "pandas"}


def test_a_wide_row_comes_a_field_a_line(home, corpusmill):
    store(home, [row(1)])
    lines = corpusmill("sql", "SELECT *, 0.037::FLOAT AS rate FROM articles").stdout.splitlines()
    assert {("outlet", "ziar"), ("rate", "0.037")} <= {tuple(line.split()) for line in lines}
