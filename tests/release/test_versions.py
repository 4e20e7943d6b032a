"""Versions, folders, and looking after them."""

import json
import signal
import subprocess
import sys

import msgspec
import pytest

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.release import Selection, last_release, list_releases, releases_holding_removed
from corpusmill.warehouse.release.maintenance import prune, verify
from corpusmill.warehouse.release.shards import Sizes
from tests.release.corpus import files_of, model_folder, release, row, store, take_down
from tests.release.test_formats import with_photo


def tamper(file, content=b"damaged"):
    file.chmod(0o644)
    file.write_bytes(content)


def test_the_same_rows_give_the_same_bytes(home, tmp_path, monkeypatch):
    store(home, range(20))
    first = files_of(release(home, out=tmp_path / "a").folder)
    assert files_of(release(home, out=tmp_path / "b [1]").folder) == first

    other = Home.find(tmp_path / "other [2]")
    store(other, range(7))
    store(other, range(7, 20))
    monkeypatch.setattr("corpusmill.warehouse.release.drafts._SQL_THREADS", 1)
    assert files_of(release(other).folder) == first
    renamed = files_of(release(other, "iba").folder)
    assert {path for path in first if renamed[path] != first[path]} == {"manifest.json", "README.md"}


def test_a_version_is_made_only_for_a_change(home):
    store(home, range(10))
    assert last_release(home, "news") is None
    first = release(home)
    store(home, [row(10, body="Maikli.")])
    again = release(home)
    assert (again.folder, again.version, again.is_new, first.is_new) == (home.releases / "news" / "v1", 1, False, True)

    before = files_of(first.folder)
    store(home, range(11, 14))
    take_down(home, 0)
    changes = release(home).manifest.changes
    assert (changes.since_version, changes.added, changes.removed, changes.changed) == (1, 3, 1, 0)
    assert changes.unchanged_shards == 1 and files_of(first.folder) == before
    last = last_release(home, "news")
    assert (last.label, last.rows) == ("news@v2", 12) and last.created_at > list_releases(home)[0].created_at


def test_growth_shares_earlier_shards_on_disk(home, monkeypatch):
    monkeypatch.setattr("corpusmill.warehouse.release.shards.TEXT", Sizes(2000, 4000, 2000, 100))
    store(home, range(40))
    first = release(home)
    store(home, range(40, 45))
    second = release(home)
    *closed, _ = sorted(first.folder.glob("data/train-*"))
    assert closed and all(shard.samefile(second.folder / "data" / shard.name) for shard in closed)
    assert prune(home).deleted == ["news@v1"] and not first.folder.exists()
    assert verify(second.folder) == []


def test_no_file_of_the_users_own_folder_is_shared(home, tmp_path):
    store(home, [with_photo(0, tmp_path), *range(1, 10)])
    made = [
        release(home, name, out=out and tmp_path / out, balitanlp=True)
        for name, out in [("news", "a"), ("news", None), ("news", "b"), ("iba", "c")]
    ]
    assert {file.stat().st_nlink for one in made for file in one.folder.rglob("*") if file.is_file()} == {1}

    shard = "data/train-00000.parquet"
    (tmp_path / "a" / shard).unlink()
    (tmp_path / "a" / shard).hardlink_to(made[1].folder / shard)  # As version 0.1.0 left it.
    release(home, "bago")
    tamper(tmp_path / "a" / shard)
    assert [bool(verify(one.folder)) for one in made] == [True, False, False, False]


def test_a_manifest_keeps_the_fields_of_an_older_one_unless_it_has_more_to_say(home):
    store(home, range(10))
    assert list(json.loads(release(home).manifest.encode()))[-3:] == ["export", "boilerplate", "crossing"]
    older = msgspec.structs.replace(release(home).manifest, words=0, filled={})
    assert json.loads(older.encode()).keys().isdisjoint({"words", "filled"})


def test_damage_is_found_never_shared_and_mended(home):
    store(home, range(10))
    first = release(home)
    whole = files_of(first.folder)
    tamper(first.folder / "data/train-00000.parquet")
    (first.folder / "data/test-00000.parquet").rename(first.folder / "data/test-9.parquet")
    assert verify(first.folder) == [
        "data/test-9.parquet is not in the manifest",
        "data/train-00000.parquet has changed",
        "data/test-00000.parquet is missing",
    ]
    (first.folder / "data/test-9.parquet").unlink()
    assert verify(release(home, "iba").folder) == []
    assert files_of(release(home).folder) == whole


def test_out_is_never_overwritten(home, tmp_path):
    store(home, range(10))
    (mine := tmp_path / "mine").mkdir()
    (mine / "thesis.txt").write_text("akin")
    (empty := tmp_path / "empty").mkdir()
    before = files_of(release(home, out=empty).folder)
    assert not release(home, out=empty).is_new
    store(home, [10])
    for out in (mine, mine / "thesis.txt", empty):
        with pytest.raises(CorpusmillError, match="already holds something else"):
            release(home, out=out)
    assert files_of(mine) == {"thesis.txt": b"akin"} and files_of(empty) == before
    assert len(list_releases(home)) == 1 and not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize("name", ["../x", "a/b", "", ".hidden", "a@v1", "a*"])
def test_a_name_is_one_plain_word(home, name):
    store(home, range(5))
    with pytest.raises(CorpusmillError, match="cannot name a release"):
        release(home, name)


@pytest.mark.parametrize("step", ["unshare", "put_in_place"])
def test_a_killed_release_leaves_no_half(home, tmp_path, step):
    store(home, range(10))
    script = (
        "import os; from corpusmill.cli.main import main; from corpusmill.warehouse.release import folders\n"
        f"folders.{step} = lambda *_: os.kill(os.getpid(), 9)\nmain()"
    )
    out = tmp_path / "sets" / "news"
    command = [sys.executable, "-c", script, "release", "news", "--language", "fil", "--home", home.root, "--out", out]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert not out.exists() and last_release(home, "news") is None
    made = release(home, out=out)
    assert (made.version, made.is_new, verify(out), list(out.parent.iterdir())) == (1, True, [], [out])


def test_releases_that_hold_removed_text_are_named_wherever_they_are(home, tmp_path):
    store(home, [*range(10), row(10, outlet="iba")])
    release(home)
    release(home, "elsewhere", out=tmp_path / "out")
    release(home, "clean", Selection("fil", where="line > 2 AND outlet = 'tala'"))
    release(home, "gone").folder.rename(tmp_path / "who-knows-where")
    assert releases_holding_removed(home) == []
    for target in ("iba", 0):
        take_down(home, target)
        assert [record.label for record in releases_holding_removed(home)] == ["elsewhere@v1", "gone@v1", "news@v1"]
    moved = Home.find(home.root.rename(tmp_path / "moved"))
    assert [record.folder for record in releases_holding_removed(moved)] == [
        tmp_path / "out",
        None,
        moved.releases / "news/v1",
    ]


def test_prune_keeps_what_models_use_and_what_is_not_its_own(home, tmp_path):
    made = []
    for number in range(5):
        store(home, range(5 * number, 5 * number + 5))
        made.append(release(home, out=tmp_path / "out" if number == 2 else None))
    model_folder(home.models / "variants" / "one", made[0], finished=False)
    model_folder(tmp_path / "others" / "two", made[1])
    (made[3].folder / "notes.txt").write_text("akin")
    planned = prune(home, models=[tmp_path / "others"], dry_run=True)
    assert planned.deleted == ["news@v4"] and planned.freed_bytes and verify(made[3].folder) == []
    assert prune(home, models=[tmp_path / "others"]) == planned
    assert list(planned.kept) == ["news@v1", "news@v2", "news@v3"]
    assert files_of(made[3].folder) == {"notes.txt": b"akin"}
    assert prune(home, keep=3).deleted == []


def test_the_commands(home, corpusmill):
    store(home, range(15))
    made = corpusmill("release", "news", "--language", "fil", "--since", "2024-01-06", "--outlet", "tala")
    assert made.stdout == f"{home.releases / 'news' / 'v1'}\n"
    assert made.stderr == "news@v1: 6 train, 2 validation, 2 test.\n"
    second = release(home)
    assert second.hash in corpusmill("releases", "verify", "news").stdout
    assert "Deleted news@v1" in corpusmill("releases", "prune").stdout
    take_down(home, 0)
    listing = corpusmill("releases", "list").stdout
    assert "pruned" in listing and "holds removed text" in listing
    tamper(second.folder / "data/test-00000.parquet")
    assert "test-00000.parquet has changed" in corpusmill("releases", "verify", second.folder, ok=False).stdout
