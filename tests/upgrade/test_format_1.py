import itertools
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest

import corpusmill
from corpusmill.config.home import Home
from tests.upgrade.site import BACK_SOON, ORIGIN, PATHS, serving
from tests.warehouse.documents import every_row, killed_at, query, row, store, text


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return Home.find(tmp_path / "data")


def kept(home, kind="news"):
    """As any tool reads them, with no upgrade."""
    files = str(home.tables / kind / "*.parquet")
    return set(duckdb.execute("SELECT id, split, body FROM read_parquet(?) WHERE reason IS NULL", [files]).fetchall())


def other_files(home):
    files = (path for name in ("releases", "images", "tables/runs") for path in (home.root / name).rglob("*"))
    return {path: path.read_bytes() for path in files if path.is_file()}


def test_it_opens_whole_whatever_the_settings_have_become(old):
    articles, poems, files = kept(old), kept(old, "poem"), other_files(old)
    notices = {one for one in articles if one[2] == BACK_SOON}
    assert (old.format, len(notices), len(poems)) == (1, 1, 1)
    old.settings_file.write_text("[languages.ro]\nmin_words = 5000\nsplits = [0, 0, 1]\n")
    corpus = corpusmill.open(old.root)
    assert corpus.sql("SELECT count(*) FROM runs").fetchall() == [(1,)]
    assert (old.format, kept(old, "poem"), other_files(old)) == (2, poems, files)
    assert articles - kept(old) == notices
    assert {body for *_, body in kept(old) - articles} == set(map(text, [11, 12, 13, 101, 102, 103]))

    old.settings_file.unlink()
    upgraded = kept(old)
    corpus.rebuild()
    assert kept(old) == upgraded
    assert corpus.remove("https://ziar.example/a-110").releases == ["stiri@v1"]
    assert corpus.undo_import("section.jsonl").documents == 5
    assert corpus.release("stiri", language="ro").folder.name == "v2"


def test_the_next_crawl_brings_back_what_was_lost_but_not_what_was_removed(old):
    with serving(is_well=True):
        corpusmill.open(old.root).crawl(f"{ORIGIN}/feed", language="ro", delay=0)
    expected = {(ORIGIN + path, text(number)) for number, path in PATHS.items() if number != 3}
    assert set(query(old, "SELECT url, body FROM articles WHERE source IS NULL")) == expected


def test_a_writer_upgrades_it_too(old):
    assert store(old, [row(500)]).kept == 1
    assert query(old, "SELECT count(capture) FROM poems") == [(1,)]
    assert not (old.root / "UPGRADING").exists()


def test_a_kill_at_any_moment_of_the_upgrade_loses_nothing(old):
    def copy(name):
        return Home(shutil.copytree(old.root, old.root.with_name(name)))

    expected = every_row(copy("undisturbed"))
    for rename in itertools.count():
        attempt = copy(f"attempt-{rename}")
        if not killed_at(rename, every_row, attempt):
            break
        assert every_row(attempt) == expected, rename
    assert rename > 8
