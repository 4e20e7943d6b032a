import bz2
import gzip
import io
import json
import lzma
import zipfile
from contextlib import nullcontext
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from corpusmill.errors import CorpusmillError
from corpusmill.tabular import json_document, read_table, whole_rows, write_csv
from corpusmill.tabular.source import MAX_ROW_CHARACTERS
from tests.imports.samples import ARTICLES, BODIES, as_csv, as_grid, as_json_lines, as_parquet, as_xlsx, save

COLUMNS = {"body": ("body", "text", "article", "content", "content_rendered"), "title": (), "date": (), "url": ()}
CSV, LINES, GRID = as_csv(ARTICLES), as_json_lines(ARTICLES), as_grid(ARTICLES)
BY_COLUMN = {name: [row[name] for row in ARTICLES] for name in ARTICLES[0]}
PARAGRAPHS = [row | {"body": row["body"].split("\n")} for row in ARTICLES]


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.json", mapping=None, **options):
        path = save(tmp_path / name, content)
        return list(read_table(path, COLUMNS, required=["body"], mapping=mapping or {}, **options))

    return read


FORMS = {
    "csv": CSV,
    "semicolons and a BOM": "\ufeff" + as_csv(ARTICLES, delimiter=";"),
    "tabs": as_csv(ARTICLES, delimiter="\t"),
    "old Mac line ends": as_csv(ARTICLES, lineterminator="\r").replace("\n", "\r").replace("\r\r", "\r"),
    "sep line": "sep=;\r\n" + as_csv(ARTICLES, delimiter=";"),
    "padded upper-case header": CSV.replace("title,body,date,url", "TITLE , Article, DATE ,URL", 1),
    "title and empty rows": "Article\n# Exported: today, by Ana\n,,,,\n" + CSV + "\n,,,,\n  \n",
    "empty last column": CSV.replace("\r\n", ",\r\n"),
    "pandas index": as_csv([{"": number} | row for number, row in enumerate(ARTICLES)]),
    "joined files": as_csv(ARTICLES[:1]) + "\ufeff" + as_csv(ARTICLES[1:]),
    "lists printed in cells": as_csv(PARAGRAPHS),
    "json lines": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "json lines from an old Mac": LINES.replace("\n", "\r"),
    "paragraph lists": as_json_lines(PARAGRAPHS),
    "array": json.dumps(ARTICLES, indent=2),
    "array, a row a line": "[\n" + ",\n".join(LINES.splitlines()) + "\n]",
    "appended arrays": json.dumps(ARTICLES[:1]) + "\n" + json.dumps(ARTICLES[1:]),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in PARAGRAPHS),
    "wrapped": json.dumps({"status": "ok", "tags": [{"name": "x"}], "response": {"content": ARTICLES}}),
    "object of records": json.dumps(dict(enumerate(ARTICLES))),
    "records under a key": json.dumps({"content": dict(enumerate(ARTICLES))}),
    "records by address": json.dumps({row["url"]: {k: v for k, v in row.items() if k != "url"} for row in ARTICLES}),
    "object of arrays": json.dumps(BY_COLUMN),
    "pandas columns": json.dumps({name: dict(enumerate(cells)) for name, cells in BY_COLUMN.items()}),
    "pandas split": json.dumps({"columns": GRID[0], "index": [0, 1, 2], "data": GRID[1:]}),
    "array of arrays": json.dumps(GRID),
    "metadata": as_json_lines(
        {"content": {"rendered": row["body"]}, "metadata": {k: v for k, v in row.items() if k != "body"}}
        for row in ARTICLES
    ),
    "parquet": as_parquet([row | {"date": date.fromisoformat(row["date"])} for row in PARAGRAPHS]),
    "xlsx": as_xlsx(Notes=[["Read me"]], One=[["Știri"], [], *GRID[:2]], Two=[[None, *r] for r in GRID[:1] + GRID[2:]]),
    "gzip": gzip.compress(LINES.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz parquet": lzma.compress(as_parquet(ARTICLES)),
    "zip": zipped(articles=CSV),
    "zipped xlsx": zipped(articles=as_xlsx(Sheet=GRID)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows_whatever_its_name(read, form):
    assert [row.values | row.extra for row in read(FORMS[form], "misnamed.json.gz")] == [
        {**{name: row[name] for name in COLUMNS}, "fake_label": str(row["Fake Label"])} for row in ARTICLES
    ]


@pytest.mark.parametrize("form", ["array", "wrapped", "object of records", "object of arrays", "pandas columns"])
def test_json_is_read_the_same_in_small_chunks(read, form, monkeypatch):
    whole = read(FORMS[form])
    monkeypatch.setattr(json_document, "_CHUNK", 7)
    assert read(FORMS[form]) == whole


@pytest.mark.parametrize(
    ("form", "lines"), [("csv", [2, 4, 6]), ("json lines", [1, 3, 5]), ("array", [2, 9, 16]), ("xlsx", [4, 2, 3])]
)
def test_line_numbers_are_those_an_editor_shows(read, form, lines):
    assert [row.line for row in read(FORMS[form])] == lines


def test_a_broken_json_line_spoils_only_itself(read):
    rows = read(
        '{"body": "cut\n{"body": "a", "n": NaN}\n[1]\n{"body": "b\\ud83d\\u0000"}\n{"body": ' + "[" * 5000 + "}"
    )
    assert [(row.line, row.values.get("body"), bool(row.problem)) for row in rows] == [
        (1, None, True), (2, "a", False), (3, None, True), (4, "b\ufffd", False), (5, None, True),
    ]  # fmt: skip
    assert rows[0].raw == '{"body": "cut'
    assert rows[1].extra == {}


@pytest.mark.parametrize("last", ["d,plain", 'd,"plain"'])
def test_a_stray_quote_swallows_nothing(read, last):
    rows = read(f'title,body\na,"never closed\nb,fine\nc,one,too many\n{last}\nshort\n')
    assert [(row.line, row.values.get("body")) for row in rows] == [
        (2, None),
        (3, "fine"),
        (4, None),
        (5, "plain"),
        (6, None),
    ]
    assert [row.problem for row in rows if row.problem] == [
        "a quotation mark is never closed",
        "3 cells where the table has 2 columns",
        "1 cells where the table has 2 columns",
    ]


def test_unquoted_tsv_keeps_its_quotation_marks(read):
    bodies = ['"Da", a spus el.', '"Fără capăt', "La mijloc", 'Și gata"']
    assert [row.values["body"] for row in read("title\tbody\n" + "".join(f"t\t{b}\n" for b in bodies))] == bodies


def test_one_column_may_hold_unquoted_commas(read):
    assert [row.values["body"] for row in read('text\nunu, doi\n"trei\npatru"\n')] == ["unu, doi", "trei\npatru"]


def test_a_file_without_a_header_loses_no_row(read):
    content = as_csv([{"url": row["url"], "body": row["body"], "kind": "article"} for row in ARTICLES]).split("\n", 1)[
        1
    ]
    assert [row.values for row in read(content)] == [{"url": row["url"], "body": row["body"]} for row in ARTICLES]
    assert [row.values["body"] for row in read("a,b\nc,d\n", mapping={"body": "2"})] == ["b", "d"]


def test_several_candidate_columns(read):
    assert read("text,body\nsummary,story\n")[0].values == {"body": "story"}
    assert read("article,content\n17,story\n")[0].extra == {"article": "17"}
    assert [row.values["body"] for row in read("text,content\na,\n,b\nc,c\n")] == ["a", "b", "c"]
    with pytest.raises(CorpusmillError, match=r"both 'text' and 'content' could be the body.*mapping="):
        read("text,content\nsummary,story\n")
    assert read("text,content\nsummary,story\n", mapping={"body": "Content"})[0].extra == {"text": "summary"}


def test_comments_inside_a_record_are_not_rows(read):
    rows = read(json.dumps({"comments": [{"text": "Bravo"}], "body": "story"}))
    assert [(row.values, row.extra) for row in rows] == [({"body": "story"}, {"comments": '[{"text": "Bravo"}]'})]


def test_keyed_records(read):
    assert read('{"article": {"title": "a", "body": "b"}}')[0].values == {"title": "a", "body": "b"}
    assert [row.values for row in read('{"1": {"title": "a"}, "2": {"body": "b"}}')] == [{"body": "b"}, {"title": "a"}]


def test_parquet_tells_unmarked_text_from_embedded_files(read):
    [row] = read(as_parquet([{"body": "țară".encode(), "url": {"bytes": b"\xff\xd8", "path": "a.jpg"}}]))
    assert (row.values, row.files) == ({"body": "țară"}, {"url": b"\xff\xd8"})


def test_a_long_cell_is_read_and_a_row_over_the_limit_is_refused(read):
    assert len(read(as_csv([{"body": "ab\n" * 100_000 + "c"}]))[0].values["body"]) == 300_001
    with pytest.raises(CorpusmillError, match="over the limit"):
        read(as_json_lines([{"body": "a"}, {"body": "a" * MAX_ROW_CHARACTERS}]))


def test_another_encoding_is_an_option_and_never_a_guess(read):
    with pytest.raises(CorpusmillError, match=r"not UTF-8.*encoding="):
        read("body\nţară\n".encode("cp1250"))
    assert read("body\nţară\n".encode("cp1250"), encoding="cp1250")[0].values == {"body": "ţară"}
    assert len(read(as_csv(ARTICLES, delimiter="\t").encode("utf-16"), encoding="utf-16")) == 3
    with pytest.raises(CorpusmillError, match="no text encoding"):
        read(CSV, encoding="klingon")


UNREADABLE = {
    "empty": ("", "is empty"),
    "no body in CSV": ("title;story_text\na;b\n", "no column holds the body.*'title', 'story_text'"),
    "no body in JSON": ('{"rows": [{"story_text": "a"}]}', "no column holds the body.*'story_text'"),
    "plain prose": ("\n".join(body.replace("\n", " ") for body in BODIES), "not a header"),
    "a stray byte far down": (LINES.encode() * 99 + b'{"body": "\xfe"}', "not UTF-8"),
    "cut gzip": (gzip.compress(LINES.encode())[:-20], "cut short or damaged"),
    "cut xz": (lzma.compress(CSV.encode())[:-20], "cut short or damaged"),
    "cut Parquet": (as_parquet(ARTICLES)[:-20], "cut short or damaged"),
    "cut xlsx": (FORMS["xlsx"][:-200], "cut short or damaged"),
    "cut array": (FORMS["array"][:-2], "line 22: the file is cut short"),
    "broken array": (FORMS["array"].replace('"Handbal"', "Handbal"), "not valid JSON at line 10"),
    "uneven columns": ('{"title": ["a"], "body": ["a", "b"]}', "differ in length"),
    "deep array": ("[" * 5000, "nested"),
    "a sheet of texts with no body": (as_xlsx(One=GRID, Two=[["x", "y"], *([b, b] for b in BODIES)]), "sheet 'Two'"),
    "two files in a zip": (zipped(a=CSV, b=CSV), "holds 2 files"),
    "a page": ("<!DOCTYPE html><p>Not found", "HTML"),
    "ever new columns": (as_json_lines({"body": "a", f"c{n}": 1} for n in range(2_001)), "2,000 different columns"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_file_names_its_problem(read, case):
    content, message = UNREADABLE[case]
    with pytest.raises(CorpusmillError, match=rf"file\.json.*{message}"):
        read(content)


def test_zstd_is_read_whole_or_not_at_all(read, tmp_path):
    with xopen(tmp_path / "packed.zst", "wb", threads=0) as stream:
        stream.write(LINES.encode())
    packed = (tmp_path / "packed.zst").read_bytes()
    assert len(read(packed)) == 3
    for damaged in (packed[:-9], packed[:8] + bytes(40) + packed[48:]):
        with pytest.raises(CorpusmillError, match="cut short or damaged"):
            read(damaged)


def test_written_formulas_stay_text_and_numbers_stay_numbers():
    stream = io.StringIO()
    write_csv([["=1+1", -2, "a;=2"], {"text": " @x", "number": 1.5}], ["text", "number", "=note"], stream)
    assert stream.getvalue() == '\ufeff"text","number","\'=note"\r\n"\'=1+1",-2,"a;=2"\r\n"\' @x",1.5,""\r\n'


CELLS = st.text("aă=+-@'\",;|\t\n {", min_size=1, max_size=12).map(str.strip).filter(bool)


@given(rows=st.lists(st.fixed_dictionaries({"title": CELLS, "body": CELLS}), max_size=6))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_csv(rows, ["title", "body"], stream)
    assert [row.values for row in read_table(path, COLUMNS, required=["body"])] == rows


@given(cells=st.lists(st.text('a",\n', max_size=6), min_size=1, max_size=8))
def test_no_text_vanishes_from_a_csv_however_it_is_quoted(tmp_path_factory, cells):
    content = "title,body\nfirst,row\n" + "".join(f"t,{cell}\n" for cell in cells)
    rows = read_table(save(tmp_path_factory.getbasetemp() / "quotes.csv", content), COLUMNS, required=["body"])
    kept = "".join(row.raw + "".join((row.values | row.extra).values()) for row in rows)
    assert kept.count("a") == content.count("a")


@pytest.mark.parametrize("value", [None, "stray"])
def test_a_far_cell_counts_only_if_it_is_filled(read, value):
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(Sheet=as_grid(ARTICLES))))
    book.active["Z1000000"] = value
    book.active["Z1000000"].number_format = "0.00"
    book.save(file := io.BytesIO())
    with pytest.raises(CorpusmillError, match="stray value") if value else nullcontext():
        assert len(read(file.getvalue())) == 3


def test_json_that_never_completes_a_row_is_refused_before_it_fills_memory(read, monkeypatch):
    monkeypatch.setattr(json_document, "MAX_HELD_BYTES", 20_000)
    assert len(read(json.dumps(ARTICLES * 200))) == 600
    with pytest.raises(CorpusmillError, match="JSON Lines"):
        read(json.dumps({"body": ["text"] * 100_000}))


def test_a_caller_that_needs_every_row_is_told_of_a_bad_one(read):
    assert len(list(whole_rows("file.json", read(LINES)))) == len(ARTICLES)
    with pytest.raises(CorpusmillError, match=r"file\.json: line 1 cannot be read \(not valid JSON"):
        list(whole_rows("file.json", read("// Exported today\n" + LINES)))
