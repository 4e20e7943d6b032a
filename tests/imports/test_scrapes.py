"""Scrapes in the layouts in which people publish them."""

import io
import json
import tarfile
import textwrap
import zipfile

import pytest

import corpusmill
from corpusmill.errors import CorpusmillError
from corpusmill.tabular import read_table
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.text_file import is_table, text_row
from corpusmill.warehouse.imports.options import fields_of
from tests.imports.samples import ARTICLES, BODIES, as_csv, as_json_lines, save

FIELDS = fields_of("news")
COLUMNS = Columns(FIELDS, ["body"], {})
BODY, TITLE = BODIES[0], "Bugetul orașului: consilierii l-au aprobat"
CLUTTER = {
    "README.txt": BODIES[2],
    "LICENSE.txt": "Free to use.",
    "__MACOSX/._a.txt": "\0\5",
    "__MACOSX/a.txt": "\0\5",
    ".DS_Store": "\0",
    "scrape.py": "print()",
    "counts.csv": "site,pages\na,2\n",
    "empty.json": "[]",
}


def page(title, body, head=""):
    paragraphs = "".join(f"<p>{line}</p>" for line in body.split("\n"))
    return f"<html><head><meta charset=utf-8>{head}</head><body><article><h1>{title}</h1>{paragraphs}</article></html>"


def publish(tmp_path, files, form):
    if form == "folder":
        for name, content in files.items():
            save(tmp_path / "scrape" / name, content)
        return tmp_path / "scrape"
    if form == "zip":
        with zipfile.ZipFile(tmp_path / "scrape.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(f"scrape-2024/{name}", content)
        return tmp_path / "scrape.zip"
    with tarfile.open(tmp_path / "scrape.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return tmp_path / "scrape.tar.gz"


@pytest.fixture
def corpus(home):
    return corpusmill.open(home.root)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (BODY, {}),
        (f"{TITLE}\n{BODY}", {"title": TITLE}),
        (f"\n# {TITLE}\n=====\n\n{BODY}\n", {"title": TITLE}),
        (f"https://a.example/1\n{TITLE}\n12 martie 2024\n\n{BODY}",
         {"title": TITLE, "url": "https://a.example/1", "published_at": "12 martie 2024"}),
        (f"Titlu: {TITLE}\nID: 7\nAutor: Ana Pop\nConținut: {BODY}", {"title": TITLE, "author": "Ana Pop"}),
        (f'---\ntitle: "{TITLE}"\ndate: 2024-03-12\n---\n{BODY}', {"title": TITLE, "published_at": "2024-03-12"}),
        ("\n\n".join(textwrap.fill(line, 72) for line in BODY.split("\n")), {}),
    ],
)  # fmt: skip
def test_a_text_gives_its_fields_and_its_whole_body(text, values):
    assert not is_table(text, COLUMNS)
    found = text_row(text, COLUMNS, is_prose=True).values
    assert found.pop("body").replace("\n\n", "\n") == BODY
    assert found == values


def test_the_first_line_of_a_verse_or_of_a_story_is_no_title():
    for text, is_prose in (("古池や\n蛙飛び込む\n水の音", False), (f"Primarul a spus: mergem.\n\n{BODY}", True)):
        assert text_row(text, COLUMNS, is_prose=is_prose).values == {"body": text}


def test_a_table_that_is_named_as_a_text_is_still_a_table():
    assert all(is_table(text, COLUMNS) for text in (as_csv(ARTICLES), as_json_lines(ARTICLES), f"text\n{BODY}"))


@pytest.mark.parametrize("form", ["folder", "zip", "tar"])
def test_texts_take_their_folders_and_their_list_and_can_be_undone(corpus, tmp_path, form):
    files = {
        "train/politică/1.txt": f"{TITLE}\n\n{BODIES[0]}",
        "test/sport/1.txt": BODIES[1],
        "metadata.csv": "file,data,url,rating,descriere\nsport/1.txt,31/01/2024,https://a.example/handbal-1,5,Meci\n",
        "train/politică/1.json": '{"rating": 3}',
    }
    scrape = publish(tmp_path, files | CLUTTER, form)
    result = corpus.import_files(scrape, language="ro", keep_splits=True)
    assert (result.kept, result.rejected) == (2, 0)
    assert f"{scrape}/" in next(warning for warning in result.warnings if "LICENSE.txt" in warning)
    assert corpus.sql(
        "SELECT title, body, category_raw, split, published_on::TEXT, outlet, rating FROM articles ORDER BY 3"
    ).fetchall() == [
        (TITLE, BODIES[0], "politică", "train", None, "imported", "3"),
        (None, BODIES[1], "sport", "test", "2024-01-31", "a.example", "5"),
    ]
    assert corpus.import_files(scrape, language="ro", keep_splits=True).known == 2
    assert corpus.undo_import(scrape).documents == 2


def test_saved_pages_keep_their_own_addresses_and_never_a_local_one(corpus, tmp_path):
    files = {
        "html_files/Buget.html": page("Buget", BODIES[0], '<link rel=canonical href="https://a.example/buget-12345">'),
        "html_files/Buget_files/frame.html": page("Reclamă", BODIES[2]),
        "html_files/Handbal.htm": "<!-- saved from url=(0025)https://b.example/meci-123 -->" + page("Meci", BODIES[1]),
    }
    alone = save(tmp_path / "ninsori", page("Ninsori", BODIES[2]))
    assert corpus.import_files([publish(tmp_path, files, "zip"), alone], language="ro").rejected == 0
    query = "SELECT title, body, url, outlet FROM articles ORDER BY title"
    expected = [
        ("Buget", BODIES[0], "https://a.example/buget-12345", "a.example"),
        ("Meci", BODIES[1], "https://b.example/meci-123", "b.example"),
        ("Ninsori", BODIES[2], None, "imported"),
    ]
    assert corpus.sql(query).fetchall() == expected
    corpus.rebuild()
    assert corpus.sql(query).fetchall() == expected


def test_a_zip_of_tables_goes_in_whole_or_not_at_all(corpus, tmp_path):
    files = {"a/one.csv": as_csv(ARTICLES[:1]), "../../two.json": json.dumps(ARTICLES[1:])} | CLUTTER
    with pytest.raises(CorpusmillError, match=r"scrape\.zip/scrape-2024/x\.csv: no column holds the body"):
        corpus.import_files(publish(tmp_path, files | {"x.csv": as_csv([{"n": 1, "x": BODY}])}, "zip"), language="ro")
    assert corpus.import_files(publish(tmp_path, files, "zip"), language="ro").kept == 3


@pytest.mark.parametrize(
    "names",
    [
        ("Titlu", "descriere", "imagine"),
        ("pamagat", "Balita", "larawan"),
        ("Tiêu đề", "Nội dung", "Hình ảnh"),
        ("Заголовок", "Текст", "Фото"),
        ("标题", "正文", "图片"),
    ],
)
def test_columns_are_known_in_other_languages(tmp_path, names):
    rows = [dict(zip(names, (TITLE, BODY, "a.jpg"), strict=True))]
    for content in (as_csv(rows), json.dumps(rows), json.dumps(rows[0]), json.dumps({"description": "x", "a": rows})):
        (row,) = read_table(save(tmp_path / "a", content), FIELDS, required=["body"])
        assert row.values == {"title": TITLE, "body": BODY, "image_path": "a.jpg"}


def test_a_summary_is_never_taken_for_the_body(tmp_path):
    def read(*rows):
        return list(read_table(save(tmp_path / "a", as_csv(rows)), FIELDS, required=["body"], mapping={}))

    rows = read({"descriere": "Pe scurt.", "continut": BODY}, {"descriere": "Pe scurt.", "continut": ""})
    assert [(row.values.get("body"), row.extra) for row in rows] == [
        (body, {"descriere": "Pe scurt."}) for body in (BODY, None)
    ]
    with pytest.raises(CorpusmillError, match="both 'descriere' and the longer 'tot'"):
        read({"descriere": "Pe scurt.", "tot": BODY})
