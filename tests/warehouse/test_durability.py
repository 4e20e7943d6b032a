import itertools
import multiprocessing
import os
import shutil
import signal

import duckdb
import pytest
from warcio.archiveiterator import ArchiveIterator

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Lead
from corpusmill.transforms import steps
from corpusmill.warehouse.imports import staging as importing
from corpusmill.warehouse.release.takedown import remove
from corpusmill.warehouse.storage import intake as intake_module
from corpusmill.warehouse.storage import segments
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.rebuild import rebuild
from corpusmill.warehouse.storage.warc import read_responses
from tests.warehouse.documents import FORK, crawl, every_row, killed_at, query, response, row, store, text

JOBS = {
    "import": lambda home: store(home, [row(4), row(5, body=text(1)), row(6), row(7)]),
    "crawl": lambda home: crawl(home, [1, 8, 9]),
    "correction": lambda home: store(home, [row(1, source="later.csv", body=f"{text(1)} Așa s-a anunțat."), row(8)]),
    "rebuild": lambda home: rebuild(home, Settings()),
    "remove": lambda home: remove(home, Settings(), [response(3).url]),
}


def copy_of(home, name):
    return Home(shutil.copytree(home.root, home.root.with_name(name)))


@pytest.mark.parametrize("name", JOBS)
def test_a_kill_at_any_commit_point_loses_and_doubles_nothing(home, name, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_DOCUMENTS", 3)
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 3000)
    store(home, [row(1), row(2)])
    crawl(home, [3, 10])
    undisturbed = copy_of(home, "undisturbed")
    JOBS[name](undisturbed)
    expected = every_row(undisturbed, without="fetched_at, batch")
    for rename in itertools.count():
        attempt = copy_of(home, f"attempt-{rename}")
        if not killed_at(rename, JOBS[name], attempt):
            break
        assert query(attempt, "SELECT count(*) FROM articles WHERE url LIKE '%ziar.example/stiri/1'") == [(1,)]
        JOBS[name](attempt)
        assert every_row(attempt, without="fetched_at, batch") == expected, rename
        assert len(list(attempt.root.glob("images/*/[!.]*"))) == len(list(undisturbed.root.glob("images/*/*")))
    assert rename > 4


def test_a_killed_crawl_keeps_its_finished_pages_and_forgets_the_rest(home):
    def run():
        with CrawlIntake(home, Settings()) as intake:
            intake.read(response(1), Lead("site", "ro"))
            intake.finish(intake.read(response(2), Lead("site", "ro")))
            intake.finish(intake.read(response(3), Lead("site", "ro")))
            os.kill(os.getpid(), signal.SIGKILL)

    process = FORK.Process(target=run)
    process.start()
    process.join()
    [journal] = home.archive.glob("news/incoming/*/journal.warc.gz")
    journal.write_bytes(journal.read_bytes()[:-60])
    urls = [response(number).url for number in (1, 2, 3)]
    with CrawlIntake(home, Settings()) as intake:
        assert list(intake.lookup(urls)) == [urls[1]]
    assert query(home, "SELECT url FROM articles") == [(urls[1],)]
    assert not list(home.archive.glob("news/incoming/*"))


@pytest.fixture
def small_batches_in_a_worker(monkeypatch):
    for name in ("_FIRST_BATCH_PAGES", "_CRAWL_BATCH_PAGES", "_WORKER_PAGES"):
        monkeypatch.setattr(intake_module, name, 3)
    monkeypatch.setattr(intake_module, "worker_count", lambda: 2)


def test_a_crawl_knows_its_pages_while_a_worker_curates_them(home, small_batches_in_a_worker):
    urls = [response(number).url for number in range(10)]
    with CrawlIntake(home, Settings()) as intake:
        for number in range(10):
            intake.finish(intake.read(response(number), Lead("site", "ro")))
            assert list(intake.lookup(urls)) == urls[: number + 1]
        [worker] = multiprocessing.active_children()
    assert (intake.tallies["site"].kept, worker.is_alive()) == (10, False)
    assert query(home, "SELECT url FROM articles ORDER BY batch, url") == [(url,) for url in urls]
    crawled = every_row(home)
    rebuild(home, Settings())
    assert every_row(home) == crawled


def test_a_crawl_whose_worker_is_killed_says_so_and_keeps_its_pages(home, small_batches_in_a_worker):
    finished = 0
    with pytest.raises(CorpusmillError, match="worker process was killed"), CrawlIntake(home, Settings()) as intake:
        for finished in range(1, 20):
            intake.finish(intake.read(response(finished), Lead("site", "ro")))
            for worker in multiprocessing.active_children():
                worker.kill()
    store(home, [])
    assert query(home, "SELECT count(*) FROM articles") == [(finished,)]


def test_a_file_that_fails_half_way_changes_nothing(home, monkeypatch):
    def rows():
        yield from map(row, range(5))
        raise CorpusmillError("cut short")

    monkeypatch.setattr(importing, "BATCH_DOCUMENTS", 2)
    with pytest.raises(CorpusmillError):
        store(home, rows())
    store(home, [])
    assert not every_row(home)
    assert not [path for path in home.archive.rglob("*") if path.is_file()]


def test_four_writers_and_two_readers_at_once(home):
    def write(writer):
        for turn in range(5):  # Neighbours overlap, so that they race for the same stories.
            store(
                home, [row(n, outlet=f"w{writer}") for n in range(writer * 10 + turn * 4, writer * 10 + turn * 4 + 4)]
            )

    store(home, [])
    writers = [FORK.Process(target=write, args=(number,)) for number in range(4)]
    for writer in writers:
        writer.start()
    counts = []
    check = "SELECT count(*), count(DISTINCT body) FROM articles"
    with duckdb.connect(home.root / "catalog.duckdb") as shell:
        while any(writer.is_alive() for writer in writers):
            counts += [*query(home, check), shell.execute(check).fetchone()]
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert counts == sorted(counts)
    assert all(rows == distinct for rows, distinct in counts)
    assert query(home, "SELECT (SELECT count(*) FROM articles), count(*) FROM rejects") == [(50, 30)]


def test_a_rebuild_gives_the_same_rows(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 9000)
    crawl(home, range(5))
    store(home, [row(3), row(20, extra={"label": "true"}, date_text="16 apr. 2024"), row(21, problem="no body")])
    crawl(home, [20, 22])
    before = every_row(home)
    assert rebuild(home, Settings())["news"].kept == 7
    assert every_row(home) == before


def test_many_small_commits_leave_few_files_and_no_stale_rows(home):
    with CrawlIntake(home, Settings()) as intake:
        for number in range(40):
            intake.finish(intake.read(response(number), Lead("site", "ro")))
            intake.flush()
    [segment] = home.tables.glob("news/*.parquet")
    assert duckdb.execute("SELECT count(*), count(DISTINCT id) FROM read_parquet(?)", [str(segment)]).fetchone() == (
        40,
        40,
    )
    assert duckdb.execute("SELECT num_row_groups FROM parquet_file_metadata(?)", [str(segment)]).fetchone()[0] < 10


def test_an_independent_reader_opens_the_archive(home):
    crawl(home, [1, 2])
    [batch] = home.archive.rglob("*.warc.gz")
    with batch.open("rb") as stream:
        records = [
            (r.rec_type, r.rec_headers["WARC-Target-URI"], r.content_stream().read()) for r in ArchiveIterator(stream)
        ]
    assert [kind for kind, *_ in records] == ["warcinfo", "response", "metadata", "response", "metadata"]
    assert records[1][1:] == (response(1).url, response(1).body)
    assert [page.body for page in read_responses(batch)] == [response(1).body, response(2).body]


@pytest.mark.parametrize("pattern", ["*.warc.gz", "*.jsonl.zst"])
def test_a_damaged_archive_file_is_named_and_the_table_is_left_alone(home, pattern):
    crawl(home, [1, 2])
    store(home, [row(3)])
    [batch] = home.archive.rglob(pattern)
    batch.write_bytes(batch.read_bytes()[:-40])
    with pytest.raises(CorpusmillError, match=batch.name):
        rebuild(home, Settings())
    assert len(every_row(home)) == 3


def test_a_damaged_table_is_named_and_a_rebuild_restores_it(home):
    store(home, [row(1)])
    before = every_row(home)
    segment = home.tables / "news/000001.parquet"
    segment.write_bytes(segment.read_bytes()[:500])
    for action in (lambda: every_row(home), lambda: store(home, [row(2)])):
        with pytest.raises(CorpusmillError, match=r"000001\.parquet.*rebuild"):
            action()
    rebuild(home, Settings())
    assert every_row(home) == before


def test_a_later_data_format_is_refused(home):
    home.create()
    (home.root / "FORMAT").write_text("3\n")
    with pytest.raises(CorpusmillError, match="format 3"):
        Home.find(home.root)


def test_a_document_that_trips_a_bug_is_a_reject_until_the_bug_is_mended(home, monkeypatch):
    def buggy(lines, title):
        return 1 / 0 if "\n".join(lines) == text(2) else lines

    with monkeypatch.context() as patch:
        patch.setattr(steps, "without_furniture", buggy)
        assert store(home, map(row, range(5))).kept == 4
    assert query(home, "SELECT line, reason, detail[:17] FROM rejects") == [(2, "error", "ZeroDivisionError")]
    assert rebuild(home, Settings())["news"].kept == 5
