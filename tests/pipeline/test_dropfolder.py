import csv
import gzip
import io
import json
import os
import random
import tarfile
import time
import zipfile
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusmill.api.corpus import Corpus
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration import dropfolder
from corpusmill.orchestration.dropfolder import Outcome, complete_deliveries, drop_folder, import_deliveries
from corpusmill.warehouse import imports
from tests.pipeline.samples import write_stories
from tests.sites import photo, story


@pytest.fixture
def drop(home):
    (drop_folder(home) / "news/ro").mkdir(parents=True)
    return drop_folder(home)


def ready(drop, quiet_seconds=0):
    return [one.path.name for one in complete_deliveries(drop, quiet_seconds)]


def test_a_file_waits_until_it_is_quiet_and_closed(drop):
    file = write_stories(drop / "news/ro/a.jsonl", range(3))
    os.utime(file, (0, 0))  # As `cp -p` or `rsync -t` leave it.
    assert ready(drop, 60) == []
    with file.open("a"):
        assert ready(drop) == []
    with file.open():
        assert ready(drop) == ["a.jsonl"]


def test_an_empty_table_in_a_wrapping_does_not_hold_up_other_files(home, drop, wait):
    gzip.GzipFile(drop / f"news/ro/{'articole-' * 12}.csv.gz", "wb").close()  # Its header holds the long name.
    write_stories(drop / "news/ro/b.jsonl", range(3))
    wait(20)
    assert import_deliveries(home, Settings(), 15) == Outcome(files=1, kept=3, bad_files=1)


def test_downloads_in_progress_and_hidden_files_are_left_alone(drop):
    (drop / "news/ro/folder").mkdir()
    (drop / "news/ro/empty").mkdir()
    names = ("a.csv", "a.csv.part", "b.csv.crdownload", ".c.csv.Xy12", "~$d.xlsx", "folder/e.csv", "folder/f.csv.part")
    for name in names:
        (drop / "news/ro" / name).touch()
    assert ready(drop) == []


def test_the_same_file_twice_doubles_nothing_and_both_are_kept(home, drop):
    write_stories(drop / "news/ro/a.jsonl", range(5))
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=5)
    write_stories(drop / "news/ro/a.jsonl", range(5))
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1)
    assert sorted(file.name for file in (drop / "imported/news/ro").iterdir()) == ["2-a.jsonl", "a.jsonl"]
    assert import_deliveries(home, Settings(), 0) == Outcome()


@pytest.mark.parametrize("folder", ["news/ro", "news/ro/batch"])
def test_photos_beside_a_file_come_with_it(home, corpusmill, drop, folder):
    (drop / folder / "images").mkdir(parents=True)
    (drop / folder / "images/one.jpg").write_bytes(photo(1))
    text = " ".join(story(1, "ro").paragraphs)
    (drop / folder / "a.csv").write_text(f'body,img_path\n"{text}",one.jpg\n', "utf-8")
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=1)
    assert corpusmill.sql("SELECT count(image_path) AS photos FROM articles") == [{"photos": 1}]


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        ("a.jsonl", "drop/KIND/LANGUAGE/"),
        ("ro/a.jsonl", "drop/KIND/LANGUAGE/"),
        ("novel/ro/a.jsonl", "The kinds are news"),
        ("news/xx/a.jsonl", "no language `xx`"),
    ],
)
def test_a_misplaced_file_is_moved_aside_with_the_reason(home, drop, place, reason):
    content = write_stories(drop / place, range(2)).read_bytes()
    write_stories(drop / "news/ro/good.jsonl", range(2))
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=2, bad_files=1)
    assert (drop / "rejected" / place).read_bytes() == content
    assert reason in (drop / "rejected" / f"{place}.reason.txt").read_text()


def test_a_file_with_every_row_rejected_is_a_bad_file_each_time(home, drop):
    for name in ("a.jsonl", "renamed.jsonl"):
        write_stories(drop / "news/ro" / name, range(4), "fil")
        assert import_deliveries(home, Settings(), 0).bad_files == 1
        assert "Every row was rejected (4 language)" in (drop / f"rejected/news/ro/{name}.reason.txt").read_text()
    assert not (drop / "imported").exists()


def test_a_file_whose_texts_are_already_stored_is_fine(home, drop):
    for name, outlet in (("a", "own"), ("b", "own"), ("c", "other"), ("c", "other")):
        write_stories(drop / f"news/ro/{name}.jsonl", range(4), outlet=outlet)
        assert import_deliveries(home, Settings(), 0).files == 1


def test_a_file_without_rows_is_a_bad_file(home, drop):
    (drop / "news/ro/a.csv").write_text("title,body\n")
    assert import_deliveries(home, Settings(), 0) == Outcome(bad_files=1)


def test_a_pipe_and_a_broken_link_hold_nothing_up(home, drop):
    os.mkfifo(drop / "news/ro/a.csv")
    (drop / "news/ro/b.csv").symlink_to("nowhere")
    assert import_deliveries(home, Settings(), 0) == Outcome(bad_files=2)


def test_bad_settings_are_not_blamed_on_the_files(home, drop):
    write_stories(drop / "news/ro/a.jsonl", range(2))
    with pytest.raises(CorpusmillError, match="curation"):
        import_deliveries(home, Settings({"curation": {"nonsense": 1}}), 0)
    assert ready(drop) == ["a.jsonl"]


def test_a_file_that_grows_during_its_import_is_imported_again(home, drop, monkeypatch):
    file, import_files = write_stories(drop / "news/ro/a.jsonl", range(2)), imports.import_files

    def import_and_grow(*arguments, **options):
        result = import_files(*arguments, **options)
        write_stories(file, range(5))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(imports, "import_files", import_and_grow)
        assert import_deliveries(home, Settings(), 0) == Outcome(kept=2)
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=3)


ROWS = [{"title": one.title, "body": "\n".join(one.paragraphs)} for one in (story(n, "ro") for n in range(6))]


def content(name):
    text, binary = io.StringIO(), io.BytesIO()
    csv.writer(text).writerows([ROWS[0].keys(), *(row.values() for row in ROWS)])
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(ROWS), binary)
    elif name.endswith(".zip"):
        with zipfile.ZipFile(binary, "w") as archive:
            archive.writestr("a.csv", text.getvalue())
    elif name.endswith(".tar"):
        with tarfile.open(fileobj=binary, mode="w") as archive:
            (member := tarfile.TarInfo("a.csv")).size = len(data := text.getvalue().encode())
            archive.addfile(member, io.BytesIO(data))
    forms = {
        "a.csv": text.getvalue().encode(),
        "a.csv.gz": gzip.compress(text.getvalue().encode()),
        "a.tsv": "\n".join(["title\tbody", *("\t".join(row.values()).replace("\n", " ") for row in ROWS), ""]).encode(),
        "a.json": json.dumps(ROWS, indent=1).encode(),
        "a.jsonl": "\n".join(map(json.dumps, ROWS)).encode(),
        "a.html": f"<!DOCTYPE html>\n<HTML><body><p>{ROWS[0]['body']}</p></body></HTML>\n<!-- cached -->".encode(),
        "a.txt": ROWS[0]["body"].encode(),
    }
    return binary.getvalue() or forms[name]


@pytest.fixture
def wait(monkeypatch):
    """Sets the drop folder's clock ahead."""
    return lambda seconds: monkeypatch.setattr(dropfolder, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def bodies(home):
    return {body for (body,) in Corpus(home).sql("SELECT body FROM articles").fetchall()}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.json", "a.jsonl", "a.parquet", "a.zip"])
def test_an_upload_that_stalls_inside_a_row_is_waited_for(drop, wait, monkeypatch, name):
    monkeypatch.setattr(dropfolder, "_open_for_writing", lambda _: [])
    whole, file = content(name), drop / "news/ro" / name
    wait(300)
    for size in random.Random(0).sample(range(200, len(whole)), 30):
        if whole[size - 1] not in b"}\r\n":
            (folder := drop / "news/ro" / str(size)).mkdir()
            (folder / name).write_bytes(whole[:size])
    file.write_bytes(whole)
    assert ready(drop, 15) == [name]


@pytest.mark.parametrize("name", ["a.html", "a.txt", "a.tar"])
def test_a_page_a_text_or_an_archive_is_waited_for_only_if_it_is_cut(drop, wait, monkeypatch, name):
    monkeypatch.setattr(dropfolder, "_open_for_writing", lambda _: [])
    (drop / "news/ro" / name).write_bytes(content(name))
    (drop / "news/ro" / f"cut-{name}").write_bytes(content(name)[:700].rstrip(b". \n"))
    wait(300)
    assert ready(drop, 15) == [name]


def test_a_table_that_stays_cut_gives_no_row_until_the_rest_arrives(home, drop, wait, monkeypatch):
    monkeypatch.setattr(dropfolder, "_open_for_writing", lambda _: [])  # The writer is on another machine.
    whole = content("a.csv")
    with (drop / "news/ro/a.csv").open("wb", buffering=0) as upload:
        upload.write(whole[:-40])
        wait(601)
        assert "ends in the middle of a row" in import_deliveries(home, Settings(), 15).reasons[0]
        assert ready(drop) == []
        upload.write(whole[-40:])
    assert import_deliveries(home, Settings(), 15) == Outcome(files=1, kept=6)
    assert bodies(home) == {row["body"] for row in ROWS}
    assert list((drop / "rejected/news/ro").iterdir()) == [] and ready(drop) == []


def test_rows_that_arrive_after_the_import_are_not_lost(home, drop, monkeypatch):
    monkeypatch.setattr(dropfolder, "_open_for_writing", lambda _: [])
    lines = content("a.jsonl").splitlines(keepends=True)
    with (drop / "news/ro/a.jsonl").open("wb", buffering=0) as upload:
        upload.writelines(lines[:2])
        assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=2)
        upload.writelines(lines[2:])
    assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=4)
    assert [file.name for file in (drop / "imported/news/ro").iterdir()] == ["a.jsonl"] and ready(drop) == []


def test_rows_appended_after_the_move_get_the_header_of_their_file(home, drop):
    (drop / "news/ro/images").mkdir()
    (drop / "news/ro/images/one.jpg").write_bytes(photo(1))
    rows = [["title", "body", "image_path", "desk"], *([*row.values(), "one.jpg", "local"] for row in ROWS)]
    for some in (rows[:3], rows[3:5], rows[5:]):
        with (drop / "news/ro/a.csv").open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(some)
        assert import_deliveries(home, Settings(), 0) == Outcome(files=1, kept=2)
    found = Corpus(home).sql("SELECT title, body, desk, source FROM articles WHERE image_path IS NOT NULL").fetchall()
    assert sorted(found) == sorted((*row.values(), "local", "a.csv") for row in ROWS)
    assert [path.name for path in (drop / "news/ro").iterdir()] == ["images"]
    assert Corpus(home).undo_import(drop / "imported/news/ro/3-a.csv").documents == 2


@pytest.mark.parametrize("name", ["a.jsonl", "batch/a.jsonl"])
@pytest.mark.parametrize(("prefix", "left"), [("", 4), ("2-", 3)])
def test_each_drop_of_one_name_is_undone_apart(home, drop, name, prefix, left):
    for numbers in (range(3), range(2, 6)):
        write_stories(drop / "news/ro" / name, numbers)
        import_deliveries(home, Settings(), 0)
    for unclear in ("a.jsonl", drop / "news/ro" / name):
        with pytest.raises(CorpusmillError, match="imported/news/ro/2-"):
            Corpus(home).undo_import(unclear)
    Corpus(home).undo_import(drop / "imported/news/ro" / f"{prefix}{name}")
    assert len(bodies(home)) == left
