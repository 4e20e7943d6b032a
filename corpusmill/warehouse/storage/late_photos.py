"""Giving photos to articles that were stored without them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusmill.files import discard_scratch, write_atomically
from corpusmill.warehouse.storage.archive import batch_number
from corpusmill.warehouse.storage.batches import RowEntry, encode, read_batch, write_batch
from corpusmill.warehouse.storage.fingerprints import id_key
from corpusmill.warehouse.storage.images import photo_path, write_photo
from corpusmill.warehouse.storage.prepare import with_changes
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store


def add_photos(store: Store, photos: Mapping[str, bytes]) -> set[str]:
    """`photos` are by capture. Gives those that were stored: not one that is unreadable, or whose row has gone."""
    readable = {capture: path for capture, data in photos.items() if (path := photo_path(data))}
    with store.writing():
        finish_photos(store)
        due = (capture for _, places in _lacking_photos(store, readable) for capture in places)
        if paths := {capture: readable[capture] for capture in due}:
            # The plan first, so that a kill leaves no photo of which nothing says whose it is.
            write_atomically(_plan(store), msgspec.json.encode(paths))
            for capture, path in paths.items():
                write_photo(store.home.root / path, photos[capture])
            finish_photos(store)
    return set(paths)


def finish_photos(store: Store) -> None:
    """Give the planned photos that were written to their rows. The caller holds the table's lock."""
    root, plan = store.home.root, _plan(store)
    discard_scratch(plan.parent)
    if not plan.exists():
        return
    planned = msgspec.json.decode(plan.read_bytes(), type=dict[str, str])
    paths = {capture: path for capture, path in planned.items() if (root / path).exists()}
    for file in (root / path for capture, path in planned.items() if capture not in paths):
        for scratch in file.parent.glob(f".{file.name}.*.tmp"):
            scratch.unlink(missing_ok=True)
    for segment, places in list(_lacking_photos(store, paths)):
        rows, by_batch = read_segment(segment), defaultdict[int, dict[str, str]](dict)
        for capture, place in places.items():
            by_batch[rows["batch"][place].as_py()][capture] = paths[capture]
        # The archive first. After a crash between the two, the row still lacks its photo, and is due again.
        for batch in store.archive.batches(after=min(by_batch) - 1):
            if batch_number(batch) in by_batch:
                _note(batch, by_batch[batch_number(batch)])
        changes = {place: {"image_path": paths[capture]} for capture, place in places.items()}
        store.table.rewrite(segment, with_changes(rows, changes))
    plan.unlink()


def _plan(store: Store) -> Path:
    return store.archive.folder / "late-photos" / "plan.json"


def _lacking_photos(store: Store, captures: Collection[str]) -> Iterator[tuple[Path, dict[str, int]]]:
    """Each table file in which some of the captures have no photo, with their places."""
    for segment in store.table.index.rows_holding(np.array(list(map(id_key, captures)), np.uint64)):
        rows = read_segment(segment, ["capture", "image_path"])
        is_due = pc.and_(pc.is_in(rows["capture"], pa.array(list(captures), pa.string())), rows["image_path"].is_null())
        if places := {rows["capture"][place].as_py(): place for place in np.flatnonzero(is_due).tolist()}:
            yield segment, places


def _note(batch: Path, paths: dict[str, str]) -> None:
    entries = read_batch(batch)
    for entry in entries:
        if entry.id in paths:
            (entry.row if isinstance(entry, RowEntry) else entry.capture.lead).image_path = paths[entry.id]
    write_batch(batch, map(encode, entries))
