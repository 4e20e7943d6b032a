import gzip
import json
import os
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.records import Lead
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.release.takedown import remove, undo_imports
from corpusmill.warehouse.search import open_index
from corpusmill.warehouse.storage import catalog, segments
from corpusmill.warehouse.storage.fingerprints import id_key, keys_about
from corpusmill.warehouse.storage.index import Index
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.rebuild import rebuild
from corpusmill.warehouse.storage.removals import Removals, load_removals, save_removals
from corpusmill.warehouse.storage.store import Store
from tests.sites import photo, story
from tests.warehouse.documents import crawl, every_row, query, response, row, store, text

DECOMPOSED = unicodedata.normalize("NFD", "Gazeta Țării")  # Version 0.1.0 stored an outlet's name as it came.


def stored_bytes(home):
    """All that the folder holds, decompressed."""
    readers = {
        ".gz": lambda path: gzip.decompress(path.read_bytes()),
        ".zst": lambda path: pa.input_stream(str(path), "zstd").read(),
        ".parquet": lambda path: str(pq.read_table(path).to_pylist()).encode(),
    }
    files = (path for path in home.root.rglob("*") if path.is_file())
    return b"".join(readers.get(path.suffix, type(path).read_bytes)(path) for path in files)


@pytest.fixture
def corpus(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 5000)
    store(home, [row(10), row(11, extra={"label": "true"})])
    crawl(home, [1, 2, 3])
    store(home, [row(4, body=text(2) + " Atât."), row(5)])
    return home


@pytest.mark.parametrize("by", ["url", "id"])
def test_an_article_goes_with_its_copies_and_stays_gone(corpus, by):
    marker, url = story(2, "ro").paragraphs[1].encode(), response(2).url
    assert marker in stored_bytes(corpus)
    [(target,)] = query(corpus, f"SELECT {by} FROM articles WHERE url = '{url}'")
    takedown = remove(corpus, Settings(), [target])
    assert (takedown.documents, takedown.photos) == (2, 1)
    after = every_row(corpus)
    assert len(after) == 5

    with CrawlIntake(corpus, Settings()) as intake:
        assert [known.status for known in intake.lookup([f"{url}?utm_source=feed"]).values()] == ["removed"]
    assert crawl(corpus, [2]).removed == 1
    assert store(corpus, [row(99, body=text(2))]).removed == 1
    rebuild(corpus, Settings())
    assert every_row(corpus) == after
    assert marker not in stored_bytes(corpus)
    assert url.encode() not in stored_bytes(corpus)
    assert len(list(corpus.root.glob("images/*/*"))) == 2


def test_an_edited_copy_that_arrives_later_stays_out_and_another_days_figures_do_not(home):
    def rates(euro):
        return f"{text(1)}\nBanca a anunțat că un euro costă azi {euro} lei la toate ghișeele din țară.\n{text(2)}"

    store(home, [row(1, body=rates("4,97"))])
    remove(home, Settings(), [row(1).url])
    edited = "Preluăm știrea de mai jos.\n" + rates("4,97").replace(" și ", " precum și ", 1).upper()
    assert store(home, [row(2, outlet="altul", body=edited)]).removed == 1
    assert text(1)[:40].upper().encode() not in stored_bytes(home)
    assert store(home, [row(3, body=rates("5,08"))]).kept == 1
    rebuild(home, Settings())
    assert query(home, "SELECT line FROM articles") == [(3,)]


def test_the_outlet_cannot_bring_a_removed_article_back_by_dropping_a_sentence(home):
    first, last = text(1), f"{text(2)}\n{text(3)}"
    store(home, [row(1, body=f"{first}\nPrimarul nu a răspuns la telefon.\n{last}")])
    remove(home, Settings(), [row(1).url])
    assert store(home, [row(2, body=f"{first}\n{last}")]).removed == 1


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_outlet_goes_whether_its_accents_are_composed_or_not(home, form):
    store(home, [row(1, outlet=DECOMPOSED), row(2, outlet=unicodedata.normalize("NFC", DECOMPOSED))])
    assert remove(home, Settings(), [unicodedata.normalize(form, DECOMPOSED)]).documents == 2


def test_an_outlet_that_was_removed_under_decomposed_accents_stays_out(home, tmp_path):
    home.create()
    save_removals(home, Removals({DECOMPOSED}))
    (file := tmp_path / "rows.jsonl").write_text(json.dumps({"body": text(1), "outlet": DECOMPOSED}))
    assert import_files(home, Settings(), [file], ImportOptions("ro")).tally.removed == 1


def test_the_removals_are_read_again_only_when_they_have_changed(corpus):
    with CrawlIntake(corpus, Settings()) as intake:
        for url in (response(1).url, response(2).url):
            remove(corpus, Settings(), [url], dry_run=True)
            assert intake.lookup([url])[url].status != "removed"
            remove(corpus, Settings(), [url])
            assert intake.lookup([url])[url].status == "removed"
            assert load_removals(corpus) is load_removals(corpus)


def test_a_new_photo_on_an_unchanged_page_is_not_left_behind(home):
    for number in (1, 2):
        with CrawlIntake(home, Settings()) as intake:
            intake.finish(intake.read(response(1), Lead("site", "ro")), photo(number))
    assert remove(home, Settings(), [response(1).url]).photos == 2
    assert not list(home.root.glob("**/images/*/*"))


def test_an_outlet_goes_and_the_copy_of_another_takes_its_place_and_split(corpus):
    [(split,)] = query(corpus, f"SELECT split FROM articles WHERE url = '{response(2).url}'")
    assert remove(corpus, Settings(), ["site"]).documents == 3
    assert query(corpus, "SELECT line FROM articles") == [(10,), (11,), (4,), (5,)]
    assert query(corpus, "SELECT split FROM articles WHERE line = 4") == [(split,)]
    after = every_row(corpus)
    assert crawl(corpus, [7]).removed == 1
    rebuild(corpus, Settings())
    assert every_row(corpus) == after


def test_a_mistyped_target_removes_nothing(corpus):
    before = every_row(corpus)
    with pytest.raises(CorpusmillError, match="`siet` is not an outlet"):
        remove(corpus, Settings(), ["ziar", "siet"])
    rebuild(corpus, Settings())
    assert every_row(corpus) == before


def test_nothing_is_removed_while_a_stored_kind_is_not_installed(corpus):
    (corpus.archive / "proverb/00000").mkdir(parents=True)
    with pytest.raises(CorpusmillError, match="proverb holds a kind that is not installed"):
        remove(corpus, Settings(), ["site"])
    assert len(every_row(corpus)) == 7


def test_the_commands(corpus, corpusmill):
    assert "Removed 1 " in corpusmill("remove", row(5).url, "--yes").stdout
    assert corpusmill("rebuild").stdout.split()[-3:] == ["news", "5", "1"]


def test_a_rebuild_finishes_a_removal_that_was_only_recorded(corpus):
    save_removals(corpus, Removals(outlets={"site"}))
    rebuild(corpus, Settings())
    assert story(1, "ro").paragraphs[1].encode() not in stored_bytes(corpus)
    assert not list(corpus.root.glob("images/*/*"))


def test_only_the_files_that_a_removal_touches_are_written_again(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1000)
    look_alike = "\n".join([*text(2).split("\n")[:3], text(9).split("\n")[0]])
    for rows in ([row(1)], [row(2), row(3)], [row(4)], [row(5, body=look_alike)], [row(6, body=text(4))]):
        store(home, rows)
    assert query(home, "SELECT line FROM articles WHERE similar_to IS NOT NULL") == [(5,)]
    before = [path.stat().st_ino for path in sorted(home.tables.glob("news/*.parquet"))]
    assert remove(home, Settings(), [row(2).url], dry_run=True).documents == 1
    assert remove(home, Settings(), [row(2).url]).documents == 1
    after = [path.stat().st_ino for path in sorted(home.tables.glob("news/*.parquet"))]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, True, False, True]
    assert store(home, [row(7, body=text(4))]).reasons == {"duplicate": 1}
    rows = every_row(home)
    rebuild(home, Settings())
    assert every_row(home) == rows


def test_an_import_is_undone_and_can_be_made_again(corpus):
    before = every_row(corpus, without="fetched_at, batch")
    store(corpus, [row(20, source="wrong.csv"), row(21, source="wrong.csv", language="fil")])
    with pytest.raises(CorpusmillError, match=r"`worng\.csv`.*scrape\.csv, wrong\.csv"):
        undo_imports(corpus, Settings(), ["worng.csv"])
    assert undo_imports(corpus, Settings(), ["some/folder/wrong.csv"]).documents == 2
    assert every_row(corpus, without="fetched_at, batch") == before
    assert store(corpus, [row(20, title="Un titlu")]).kept == 1
    assert rebuild(corpus, Settings())["news"].kept == 7


def test_a_terminal_is_asked_first(corpus, corpusmill):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    assert "Remove 3 documents permanently?" in corpusmill("remove", "site", stdin=terminal, ok=False).stderr
    assert len(every_row(corpus)) == 7


def test_an_article_is_found_by_the_index_in_every_form_and_other_files_stay_unread(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    for number in range(5):
        store(home, [row(number)])
    store(home, [row(1, body="Prea scurt.", source="b.csv")])  # A reject at the same address.
    store(home, [row(7, body=text(1), language="fil")])  # The same text, rejected for its language.
    before = {path: path.stat().st_ino for path in home.tables.glob("news/*.parquet")}
    read, real = set(), segments.opened
    with monkeypatch.context() as patch:
        patch.setattr(segments, "opened", lambda path: read.add(path.stem) or real(path))
        assert remove(home, Settings(), [row(1).url]).documents == 3
    changed = {path.stem for path in before if path.stat().st_ino != before[path]}
    assert read == changed == {"000002", "000006", "000007"}
    # The last files are empty now, and the table still knows how far it has come.
    assert store(home, [row(8), row(9, body=text(4))]).reasons == {"duplicate": 1}
    after = every_row(home)
    rebuild(home, Settings())
    assert (len(after), every_row(home)) == (6, after)


def test_removing_and_searching_work_with_more_files_than_may_be_open(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    monkeypatch.setattr(catalog, "_SHARE_OF_FILES", 1 << 20)
    for number in range(4):
        store(home, [row(number)])
    open_index(home)
    assert remove(home, Settings(), [row(2).url]).documents == 1
    assert len(list(home.state.glob("search/news/*/*"))) == 3


def test_a_removal_deletes_what_a_killed_writer_left_of_a_batch(corpus):
    batch = next(corpus.archive.glob("news/00000/*.zst"))
    scratch = batch.with_name(f".{batch.name}.0badf00d.tmp")
    scratch.write_bytes(batch.read_bytes())
    assert remove(corpus, Settings(), [row(10).url]).documents == 1
    assert not scratch.exists()


def test_the_index_follows_a_labelling_that_closes_the_gap_of_a_removal(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    for number in range(4):
        store(home, [row(number)])
    remove(home, Settings(), [row(1).url])
    [(last,)] = query(home, "SELECT id FROM articles WHERE line = 3")
    write_atomically(home.archive / "news/classifiers/unfinished", b"")  # `label` was killed.
    with (writer := Store(home, Settings(), "news")).writing():
        assert [path.stem for path in writer.table.index.rows_holding(keys_about([last]))] == ["000003"]


def test_a_look_up_during_another_writers_commit_leaves_no_stale_index(home, monkeypatch):
    store(home, [row(0)])
    with (reader := Store(home, Settings(), "news")).writing():
        reader.table.index._open.clear()  # As after a look-up in many other files.
    add = Index.add
    with monkeypatch.context() as patch:
        patch.setattr(Index, "add", lambda *arguments: reader.table.index.contains([1]) and add(*arguments))
        store(home, [row(1)])
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    store(home, [row(2)])
    ids = [id_key(one) for (one,) in query(home, "SELECT id FROM articles")]
    with reader.writing():
        assert reader.table.index.contains(ids) == [True] * 3
