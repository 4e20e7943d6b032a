"""From rows to the documents that the warehouse is offered."""

import json
import unicodedata
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.languages import load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.transforms.dates import parse_date
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.imports.dates import DateColumn
from corpusmill.warehouse.imports.naming import OutletNames
from corpusmill.warehouse.imports.rows import Findings, TableImport
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.imports.samples import as_csv, as_json_lines, as_xlsx, save
from tests.warehouse.documents import query, text

ROMANIAN = load_languages(Settings())["ro"]
NAMES = OutletNames(load_outlets(Settings()))


@pytest.fixture
def documents(tmp_path):
    def documents(content, name="rows.csv", **options):
        content = as_json_lines({"body": "text"} | row for row in content) if isinstance(content, list) else content
        path = save(tmp_path / name, content)
        return list(TableImport(path, ImportOptions("ro", **options), ROMANIAN, NAMES, Findings(), tmp_path))

    return documents


@pytest.mark.parametrize(
    ("column", "order", "first"),
    [
        (["01/02/2024", "31/01/2024"], None, "2024-02-01 00:00"),
        (["1/2/24 3:04 PM", "1/31/24"], None, "2024-01-02 15:04"),
        (["01/02/2024"], "mdy", "2024-01-02 00:00"),
        (["Joi, 01.02.2024, 10:30", "1/31/2024"], None, "2024-02-01 10:30"),
        (["5 mai 2024, 10.30.15"], None, "2024-05-05 10:30"),
        ([45322.5], None, "2024-01-31 12:00"),
        ([20240131], None, "2024-01-31 00:00"),
        ([1706702400000000000], None, "2024-01-31 14:00"),
        (["Jul 8, 2019"], None, "2019-07-08 00:00"),
    ],
)
def test_dates(documents, column, order, first):
    text = documents([{"date": value} for value in column], date_order=order)[0].date_text
    assert f"{parse_date(text, ROMANIAN.zone):%Y-%m-%d %H:%M}" == first


@pytest.mark.parametrize("others", [[], ["31/01/2024", "01/31/2024"]])
def test_a_date_that_could_go_either_way_stops_the_import(documents, others):
    with pytest.raises(CorpusmillError, match=r"line 2: the date 01/02/2024 .*`date_order="):
        documents([{"date": value} for value in ["2024-01-01", "01/02/2024", *others]])


@given(
    days=st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), max_size=5),
    form=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%y", "%m/%d/%y", "%d.%m.%Y", "%m.%d.%Y"]),
)
def test_one_telling_date_settles_the_whole_column(days, form):
    days = [*days, date(2024, 1, 31)]
    texts = list(enumerate(day.strftime(form) for day in days))
    column = DateColumn("file", ROMANIAN, None, lambda: texts)
    assert [date.fromisoformat(column.plain(text, line)) for line, text in texts] == days


def test_what_is_not_a_publication_date_is_carried(documents):
    rows = documents(
        [{"date": "ieri"}, {"Date Scraped": "12/3/20"}, {"date": "2024-01-31", "dump": "a"}, {"date": "NaT"}]
    )
    assert [row.date_text for row in rows] == [None] * 4
    assert [row.extra for row in rows] == [
        {"unread_date": "ieri"}, {"date_scraped": "12/3/20"}, {"crawl_date": "2024-01-31", "dump": "a"}, {},
    ]  # fmt: skip


def test_a_spreadsheets_own_dates_and_values(documents):
    grid = [["text", "date", "fake", "votes"], ["unu_x000D_\ndoi", datetime(2024, 1, 2, 3, 4), True, 12.0]]
    [row] = documents(as_xlsx(Sheet=grid))
    assert (row.body, row.date_text, row.extra) == ("unu\ndoi", "2024-01-02T03:04:00", {"fake": "true", "votes": "12"})


@pytest.mark.parametrize(
    ("row", "outlet", "url"),
    [
        ({"website": "Abante TNT"}, "abante-tnt", None),
        ({"source": "Ziarul Meu", "url": "https://a.example/1"}, "Ziarul Meu", "https://a.example/1"),
        ({"source": "https://www.a.example/1"}, "a.example", "https://www.a.example/1"),
        ({"source": {"name": "www.abante.com.ph"}}, "abante", None),
        (
            {"outlet": "www.gmanetwork.com", "link": "https://www.gmanetwork.com/news/balitambayan/1"},
            "balitambayan",
            "https://www.gmanetwork.com/news/balitambayan/1",
        ),
        ({"url": "N/A"}, "imported", None),
    ],
)
def test_outlets(documents, row, outlet, url):
    [document] = documents([row])
    assert (document.outlet, document.url, document.extra) == (outlet, url, {})


def test_columns_that_the_options_leave_unused_are_carried(documents):
    [row] = documents([{"id": 7, "split": "test", "website": "x", "authors": ["Ana", "Ion"]}], outlet="mine")
    assert (row.outlet, row.split, row.author) == ("mine", None, "Ana, Ion")
    assert row.extra == {"id": "7", "split": "test", "outlet": "x"}


def test_verse_has_its_own_names(documents):
    [row] = documents(as_csv([{"Poem": "một\nhai", "text": "prompt", "genre": "luc bat"}]), kind="poem")
    assert (row.body, row.extra) == ("một\nhai", {"text": "prompt", "genre": "luc bat"})


def test_mapping(documents):
    [row] = documents("a,b\nstory,2024-01-31\n", mapping={"text": "a", "date": "b"})
    assert (row.body, row.date_text) == ("story", "2024-01-31")
    with pytest.raises(CorpusmillError, match="no column is named `c`"):
        documents("body,b\nstory,x\n", mapping={"title": "c"})
    with pytest.raises(CorpusmillError, match="`a` is not a field"):
        documents("a\nstory\n", mapping={"a": "body"})


def test_kept_splits(documents):
    def splits(*args):
        return [row.split for row in documents(*args, keep_splits=True)]

    assert splits([{"split": "DEV"}, {}], "news_train.json") == ["validation", "train"]
    assert splits([{}], "test/part-1.json") == ["test"]
    assert splits(json.dumps({"train": [{"text": "a"}], "valid": [{"text": "b"}]})) == ["train", "validation"]
    for content, name, message in [([{}], "latest.json", "finds no split"), ([{"split": "x"}], "train.json", "'x'")]:
        with pytest.raises(CorpusmillError, match=message):
            splits(content, name)


def test_photos_come_only_from_the_images_folder(documents, tmp_path):
    photo, nested = save(tmp_path / "images/a.jpg", "x"), save(tmp_path / "images/2019/a.jpg", "x")
    outside = save(tmp_path / "private.jpg", "x")
    (tmp_path / "images/link.jpg").symlink_to(outside)
    names = {
        "a.jpg": photo, "images/a.jpg": photo, "C:\\scrape\\2019\\a.jpg": nested,
        "../private.jpg": None, str(outside): None, "link.jpg": None, "/": None, "x" * 5000: None,
    }  # fmt: skip
    found = [row.image_file for row in documents([{"img_path": name} for name in names])]
    assert found == [path and str(path) for path in names.values()]


@pytest.mark.timeout(60)
def test_a_pile_of_accents_takes_linear_time(home, tmp_path):
    pile = "a" + "\u0301\u0323" * 500_000
    file = tmp_path / "pile.jsonl"
    file.write_text(json.dumps({"body": pile, "title": pile, "note": pile, "outlet": pile, pile: 1}))
    assert import_files(home, Settings(), [file], ImportOptions("ro")).tally.rejected == 1


def test_an_outlet_in_several_spellings_is_named_and_an_alias_joins_them(home, tmp_path):
    labels = ["Gazeta Țării", unicodedata.normalize("NFD", "Gazeta Țării"), "GAZETA ȚĂRII", "a-b.example", "ab.example"]
    rows = [{"body": text(number), "source": label} for number, label in enumerate(labels)]
    done = import_files(home, Settings(), [save(tmp_path / "rows.jsonl", as_json_lines(rows))], ImportOptions("ro"))
    [warning] = done.warnings
    assert "different outlets: 'GAZETA ȚĂRII', 'Gazeta Țării'. " in warning
    rebuild(home, Settings({"outlets": {"gazeta": {"url": "https://gazeta.example/", "aliases": ["Gazeta Țării"]}}}))
    assert query(home, "SELECT count(*) FROM articles WHERE outlet = 'gazeta'") == [(3,)]


def test_printed_bytes_a_database_null_and_an_authors_id_are_not_taken_as_they_stand(documents):
    [row] = documents(as_csv([{"body": repr("Știri\nde azi".encode()), "title": "\\N", "author": "7"}]))
    assert (row.body, row.title, row.author, row.extra) == ("Știri\nde azi", None, None, {"author": "7"})


def test_joined_tables_with_their_columns_in_another_order_are_refused(documents):
    with pytest.raises(CorpusmillError, match="line 3 is a second header"):
        documents("title,author,body\nPodul,Ana,text\nauthor,title,body\nIon,Gara,text\n")
