"""What other tools make of a release."""

import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.config.home import Home
from corpusmill.records import CATEGORIES
from corpusmill.training.release import Release
from corpusmill.warehouse.release.rows import PHOTO
from corpusmill.warehouse.release.shards import IMAGES, ShardWriter, Sizes
from corpusmill.warehouse.storage.images import MAX_PHOTO_BYTES
from tests.release.corpus import all_text, by_number, files_of, release, row, rows_of, store
from tests.sites import photo


def with_photo(number, folder):
    (file := folder / f"my-own-{number}.jpg").write_bytes(photo(number))
    return row(number, image_file=str(file))


def test_datasets_loads_text_labels_and_photos(home, tmp_path, load):
    store(home, [with_photo(n, tmp_path) if n in (0, 1, 2, 4, 5) else n for n in range(10)])
    for number, damage in ((2, b"broken"), (5, None)):
        stored = next(home.root.glob(f"images/*/{hashlib.sha256(photo(number)).hexdigest()}.jpg"))
        stored.write_bytes(damage) if damage else stored.unlink()
    made = release(home, balitanlp=True)
    text, images = load(made.folder), load(made.folder, "images")
    assert text.num_rows == {"train": 6, "validation": 2, "test": 2}
    assert text["train"].features["category"].names == list(CATEGORIES[:3])
    assert images.num_rows == {"train": 2, "test": 1}
    assert images["test"][0]["image"].size == (320, 240)
    assert images["train"].remove_columns("image")[1] == text["train"][1]
    assert by_number(made.folder, "images/*.parquet")[4]["image"]["bytes"] == photo(4)
    assert "my-own" not in all_text(made.folder)
    assert Release(made.folder).hash == made.hash


def test_one_schema_though_the_first_shard_has_no_authors_and_a_fresh_card(home, load, monkeypatch):
    monkeypatch.setattr("corpusmill.warehouse.release.shards.TEXT", Sizes(2000, 4000, 2000, 100))
    store(home, [*range(30), row(30, author="Ana Reyes")])
    first = release(home)
    shards = sorted(first.folder.glob("data/*.parquet"))
    assert len(shards) > 3 and len({pq.read_schema(shard) for shard in shards}) == 1
    assert list(load(first.folder)["train"]["author"])[::18] == [None, "Ana Reyes"]

    store(home, [row(31, extra={"label": "peke"})])
    second = release(home)
    assert load(second.folder)["train"][-1]["label"] == "peke"
    assert "New columns: label." in (second.folder / "README.md").read_text()
    assert "label" not in load(first.folder)["train"].features


def test_datasets_does_not_mistake_one_release_for_another(home, tmp_path, load):
    """Its cache goes by a folder's name, and every first version is `v1`."""
    other = Home.find(tmp_path / "other")
    store(home, range(10))
    store(other, range(10, 20))
    for folder in (release(home).folder, release(other).folder):
        assert list(load(folder)["test"]["id"]) == [one["id"] for one in rows_of(folder, "data/test-*")]


def test_a_thousand_large_photos_make_row_groups_under_100_mb(tmp_path):
    schema = pa.schema([("id", pa.string()), ("image", PHOTO)])
    with ThreadPoolExecutor(1) as disk:
        writer = ShardWriter(tmp_path, "images", "train", schema, IMAGES, disk)
        for number in range(1000):  # Zeros, since the limit is on the size once unpacked.
            image = {"bytes": bytes(MAX_PHOTO_BYTES if number in (20, 21, 22) else 1_100_000), "path": "x.jpg"}
            writer.add(pa.RecordBatch.from_pylist([{"id": str(number), "image": image}], schema))
        writer.finish()
    footers = [pq.read_metadata(tmp_path / path) for path in writer.shards]
    groups = [footer.row_group(number) for footer in footers for number in range(footer.num_row_groups)]
    assert sum(group.num_rows for group in groups) == 1000
    assert 30e6 < max(group.total_byte_size for group in groups) < 100e6


def write_shards(folder, rows, step):
    table = pa.Table.from_pylist(rows)
    with ThreadPoolExecutor(1) as disk:
        writer = ShardWriter(folder, "data", "train", table.schema, Sizes(1000, 4000, 1500, 9), disk)
        for batch in table.to_batches(step):
            writer.add(batch)
        writer.finish()
    assert rows_of(folder) == rows
    return [shard.sha256 for shard in writer.shards.values()]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 50), st.integers(1, 300))
def test_shards_ignore_batching_and_survive_growth(tmp_path_factory, seed, step, count):
    chance = random.Random(seed)
    rows = [{"id": chance.randbytes(8).hex(), "body": "a" * chance.randrange(200)} for _ in range(300)]
    whole = write_shards(tmp_path_factory.mktemp("whole"), rows, 300)
    assert write_shards(tmp_path_factory.mktemp("steps"), rows, step) == whole
    closed = write_shards(tmp_path_factory.mktemp("part"), rows[:count], step)[:-1]
    assert closed == whole[: len(closed)]


def test_a_removed_row_changes_only_its_own_shard(tmp_path_factory):
    rows = [{"id": f"row-{number}", "body": "a" * 100} for number in range(1000)]
    before = write_shards(tmp_path_factory.mktemp("before"), rows, 64)
    after = write_shards(tmp_path_factory.mktemp("after"), rows[:100] + rows[101:], 64)
    assert len(before) > 10 and len(set(after) - set(before)) == 1


def test_the_balitanlp_export(home, tmp_path):
    store(home, [with_photo(0, tmp_path), *range(1, 10)])
    folder = release(home, balitanlp=True).folder / "balitanlp"
    first, second, *rest = json.loads((folder / "train.json").read_text())
    assert first == {
        "body": row(0).body.split("\n"),
        "title": row(0).title,
        "website": "tala",
        "category": "balita",
        "date": "Jan 1, 2024",
        "author": None,
        "url": row(0).url,
        "img_url": None,
        "img_path": f"{hashlib.sha256(photo(0)).hexdigest()}.jpg",
    }
    assert files_of(folder / "images") == {first["img_path"]: photo(0)}
    assert second["img_path"] is None and len(rest) == 4
    assert len(json.loads((folder / "test.json").read_text())) == 2


def test_links_only_holds_no_text(home, tmp_path, load):
    footer = "Hatid ng panaderya ni Aling Nena."
    store(
        home,
        [with_photo(0, tmp_path), *(row(n, footer, author="Ben Cruz", extra={"lead": "Buod"}) for n in range(1, 15))],
    )
    full, links = release(home), release(home, "links", links_only=True)
    text = all_text(links.folder)
    for words in (row(1).title, row(1).body[:30], "panaderya", "Ben Cruz", "Buod"):
        assert words not in text
    assert not (links.folder / "images").exists()
    for link, whole in zip(rows_of(links.folder), rows_of(full.folder), strict=True):
        assert link.pop("body_sha256") == hashlib.sha256(whole["body"].encode()).hexdigest()
        assert link.items() <= whole.items() and {"url", "category", "split"} < link.keys()
    assert load(links.folder).num_rows == full.counts
