import json
import random
import resource
import shutil
import traceback
from collections import Counter
from functools import partial

import pytest

from corpusmill import parallel
from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.records import Lead
from corpusmill.warehouse.imports import staging
from corpusmill.warehouse.release.takedown import remove
from corpusmill.warehouse.storage import admission, directory, index, relearn, segments
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.warehouse.documents import crawl, every_row, query, response, row, store, text


def lottery(day):
    chance = random.Random(day)

    def draw():
        return ", ".join(str(chance.randint(1, 49)) for _ in range(6))

    body = (
        f"Loteria a organizat pe {day} mai noi trageri, iar numerele câștigătoare la jocul principal sunt {draw()}.\n"
        f"La jocul suplimentar au ieșit numerele {draw()}, iar reportul e de {chance.randint(2, 900)} mii de lei.\n"
        "Biletele se pot cumpăra din toate agențiile până în seara dinaintea următoarei trageri."
    )
    return row(1000 + day, body=body)


def pointers(home):
    return query(
        home, "SELECT r.line, r.reason, a.line FROM rejects r JOIN articles a ON a.id = duplicate_of ORDER BY 1"
    )


@pytest.mark.parametrize("together", [True, False])
def test_the_first_one_stays_and_the_others_point_to_it(home, together):
    rows = [
        row(1),
        row(2, body=text(1), outlet="altul"),
        row(3, url="http://www.ziar.example/stiri/1/?utm_medium=social", body=text(1)),
        row(4, body=text(1) + "\nTextul a fost preluat și de alte publicații."),
        row(5, body=text(1).translate(str.maketrans("ăâîșțÎ", "aaistI"))),
        row(6, body=text(1).translate(str.maketrans("șț", "şţ"))),
        row(7),
    ]
    for batch in [rows] if together else [[one] for one in rows]:
        store(home, batch)
    assert query(home, "SELECT line FROM articles") == [(1,), (7,)]
    reasons = ["duplicate", "duplicate", "near_duplicate", "near_duplicate", "duplicate"]
    assert pointers(home) == [(line, reason, 1) for line, reason in enumerate(reasons, 2)]


def test_results_that_differ_only_in_numbers_are_all_kept_in_one_split(home):
    store(home, map(lottery, range(1, 15)))
    store(home, map(lottery, range(15, 30)))
    assert query(home, "SELECT count(*), count(DISTINCT split), count(similar_to) FROM articles") == [(29, 1, 28)]
    assert store(home, [row(1, body=lottery(27).body + " Succes!")]).reasons == {"near_duplicate": 1}


def test_the_better_of_two_copies_stays_under_the_first_ones_id(home):
    store(home, [row(1, body=text(1).replace(".\n", ".").replace(". ", "."))])
    [(first, split)] = query(home, "SELECT id, split FROM articles")
    assert store(home, [row(2, body=text(1))]).updated == 1
    assert query(home, "SELECT id, split, body FROM articles") == [(first, split, text(1))]
    assert store(home, [row(3, body=text(1).replace("\n", " "))]).kept == 0


def test_a_cleaner_copy_that_lacks_the_lead_does_not_replace_the_whole_story(home):
    rest = "\n".join(map(text, (1, 2, 3)))
    lead = "Podul peste Olt se redeschide luni, după un an de lucrări care au ocolit centrul orașului."
    store(home, [row(1, body=f"{lead}\n{rest}".replace(".\n", ".").replace(". ", "."))])
    assert store(home, [row(2, body=rest)]).reasons == {"near_duplicate": 1}
    assert query(home, "SELECT line FROM articles") == [(1,)]


def test_a_rejected_row_is_no_original(home):
    store(home, [row(1, body="Prea scurt."), row(2, url=row(1).url)])
    assert query(home, "SELECT line FROM articles") == [(2,)]


def test_a_front_page_in_the_address_column_merges_nothing(home):
    assert store(home, [row(number, url="https://ziar.example/") for number in range(3)]).kept == 3


def test_the_same_rows_again_change_nothing_and_a_repeated_row_is_a_duplicate(home):
    rows = [row(1), row(2), row(1)]
    assert store(home, rows).reasons == {"duplicate": 1}
    before = every_row(home), sorted(home.archive.rglob("*"))
    assert store(home, rows).known == 3
    assert (every_row(home), sorted(home.archive.rglob("*"))) == before
    grown = store(home, [*rows, row(3)])
    assert (grown.known, grown.kept) == (3, 1)


def test_a_crawl_knows_imported_articles_and_every_address_of_its_own(home):
    store(home, [row(1), row(2, body="Prea scurt.")])
    with CrawlIntake(home, Settings()) as intake:
        intake.finish(intake.read(response(3), Lead("site", "ro", requested_url="https://site.example/rd-3")))
        urls = [row(1).url, row(2).url, "https://site.example/rd-3", f"{response(3).url}/amp"]
        assert set(urls) - intake.lookup(urls).keys() == {row(2).url}
    with CrawlIntake(home, Settings()) as intake:
        assert set(urls) - intake.lookup(urls).keys() == {row(2).url}
    assert crawl(home, [1]).reasons == {"duplicate": 1}


def test_splits_follow_the_language_and_outlast_growth_and_new_settings(home):
    store(home, map(row, range(600)))
    before = query(home, "SELECT id, split FROM articles")
    shares = Counter(split for _, split in before)
    assert [shares[split] / 600 for split in ("train", "validation", "test")] == pytest.approx(
        [0.6, 0.2, 0.2], abs=0.06
    )
    all_test = {"languages": {"ro": {"splits": [0, 0, 1]}}}
    store(home, map(row, range(600, 610)), **all_test)
    shutil.rmtree(home.tables)
    rebuild(home, Settings(all_test))
    after = query(home, "SELECT id, split FROM articles")
    assert after[:600] == before
    assert {split for _, split in after[600:]} == {"test"}


def test_the_paper_setting_keeps_copies_and_notes_those_that_cross_given_splits(home):
    rows = [row(1, split="train"), row(2, body=text(1), split="test"), row(3, body=text(1))]
    store(home, rows, curation={"filters": "paper"})
    assert query(home, "SELECT split, len(crosses) FROM articles") == [("train", 0), ("test", 1), ("train", 1)]


def test_old_texts_are_not_read_again_and_a_lost_index_is_made_anew(home, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 20_000)
    for start in range(0, 60, 15):
        store(home, map(row, range(start, start + 15)))
    assert len(list(home.tables.glob("news/*.parquet"))) > 2
    with monkeypatch.context() as patch:
        patch.setattr(index.Index, "_derive", lambda *_: pytest.fail("read an old text"))
        assert store(home, [row(100, body=text(2) + " Atât.")]).reasons == {"near_duplicate": 1}
    shutil.rmtree(home.tables / "news/.index")
    assert store(home, [row(101, body=text(3) + " Atât.")]).reasons == {"near_duplicate": 1}


def test_copies_and_versions_are_found_among_many_files_with_few_open(home, monkeypatch, corpusmill):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1)
    monkeypatch.setattr(staging, "BATCH_DOCUMENTS", 1)
    monkeypatch.setattr(directory, "_FAN", 3)
    monkeypatch.setattr(directory, "_KEYS_AT_ONCE", 50)
    monkeypatch.setattr(index, "_OPEN_PARTS", 2)
    monkeypatch.setattr(relearn, "_FEWEST", 1000)
    store(home, map(row, range(31)))
    assert {path.name for path in home.tables.glob("news/.index/keys-*")} == {"keys-0-27", "keys-27-3"}
    numbers = (0, 13, 28, 30)
    assert store(home, [row(n, body=f"{text(n)} Așa s-a anunțat.", source="b.csv") for n in numbers]).updated == 4
    remove(home, Settings(), [row(5).url])
    (home.tables / "news/.index/keys-27-3").write_bytes(b"damaged")
    copies = store(home, [row(100 + n, body=text(n)) for n in range(31)])
    assert (copies.reasons, copies.removed) == ({"duplicate": 30}, 1)

    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (48, 48))
    counted = corpusmill("sql", "SELECT count(*) AS n FROM articles", "--format", "jsonl", preexec_fn=few_files)
    assert json.loads(counted.stdout) == {"n": 30}


def test_stories_from_one_template_are_compared_before_the_lock_is_taken(home, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "BATCH_DOCUMENTS", 20)
    monkeypatch.setattr(relearn, "_FEWEST", 1000)
    monkeypatch.setattr(parallel, "worker_count", lambda: 1)
    rows = [row(n, body=text(1).replace(". ", f" cu {n % 50 + 10} de lei. ")) for n in range(60)]
    other = Home(tmp_path / "other")
    with monkeypatch.context() as patch:
        patch.setattr(admission, "_MANY_SHARED", 1)
        assert store(other, rows).reasons == {"duplicate": 10}

    callers, compare = set(), admission.compare
    monkeypatch.setattr(admission, "compare", lambda *a, **k: callers.add(_is_committing()) or compare(*a, **k))
    store(home, rows)
    assert callers == {False}
    assert every_row(home, "fetched_at") == every_row(other, "fetched_at")


def _is_committing():
    return any(frame.f_code.co_name == "apply" for frame, _ in traceback.walk_stack(None))
