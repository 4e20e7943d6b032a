"""Which releases hold removed or withheld text. A new import can change an id, so addresses and texts count too."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpusmill.config.home import Home
from corpusmill.config.shards import shard_paths
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.files import replacing
from corpusmill.records import SPLITS
from corpusmill.transforms.masking import mask
from corpusmill.transforms.sketches import text_key
from corpusmill.transforms.urls import article_key
from corpusmill.warehouse.release.ledger import Record, list_releases, read_rows, rows_file
from corpusmill.warehouse.release.manifest import WITHHELD
from corpusmill.warehouse.release.rows import masked, text_hashes
from corpusmill.warehouse.release.sites import count_withheld
from corpusmill.warehouse.storage.removals import Removals, load_removals

_LONG_TEXT = 100  # Bytes. A shorter value in another column is not taken for an article's text.


def row_keys(rows: pa.RecordBatch, addresses: pa.ListArray) -> pa.ListArray:
    """For each row, the hashes by which `Removals` would know it.

    A file that was imported with the wrong mapping has its address or its text in another column, so those count too.
    """
    found = [(addresses.flatten(), pc.list_parent_indices(addresses))]
    lacks_address = pc.equal(pc.list_value_length(addresses).fill_null(0), 0)
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if name == "body":
            found.append((column, np.arange(len(rows))))
        elif column.type == pa.string():
            long = pc.indices_nonzero(pc.greater_equal(pc.binary_length(column), _LONG_TEXT))
            texts = pc.utf8_trim_whitespace(column.take(long))
            found.append((pc.replace_substring_regex(texts, r"\s*\n\s*", "\n"), long))
            links = pc.indices_nonzero(pc.and_(lacks_address, pc.starts_with(column, "http")))
            urls = [article_key(url) or url for url in column.take(links).to_pylist()]
            found.append((pa.array(urls, pa.string()), links))
    owners = np.concatenate([np.asarray(positions, np.int64) for _, positions in found])
    keys = np.concatenate([text_hashes(texts) for texts, _ in found])[owners.argsort(kind="stable")]
    ends = np.bincount(owners, minlength=len(rows)).cumsum()
    return pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), keys)


class RemovedRows:
    """The one test of what is removed, so that no new release holds what `publish` would refuse."""

    def __init__(self, removals: Removals) -> None:
        self._ids, self._outlets = (pa.array(names, pa.string()) for names in (removals.ids, removals.outlets))
        self._keys = pa.array(removals.addresses | removals.texts, pa.uint64())

    def among(self, listed: pa.RecordBatch) -> np.ndarray:
        """A mask over rows as the ledger lists them."""
        tests = {"stored_id": self._ids, "stored_outlet": self._outlets, "text": self._keys}
        is_removed = np.zeros(len(listed), bool)
        for name in tests.keys() & set(listed.column_names):
            is_removed |= pc.is_in(listed[name], tests[name]).to_numpy(zero_copy_only=False)
        if "keys" in listed.column_names:
            keys = listed["keys"]
            is_removed[pc.list_parent_indices(keys).filter(pc.is_in(keys.flatten(), self._keys)).to_numpy()] = True
        return is_removed

    def any_in(self, batches: Iterable[pa.RecordBatch]) -> bool:
        return any(self.among(batch).any() for batch in batches)


def releases_holding_removed(home: Home) -> list[Record]:
    """The releases, on disk, on the Hub or moved elsewhere, with a row that has since been taken down."""
    if not (removals := load_removals(home)):
        return []
    removed = RemovedRows(removals)
    return [record for record in _still_held(home) if removed.any_in(_listed_rows(home, record, record.folders))]


def _still_held(home: Home) -> list[Record]:
    return [record for record in list_releases(home) if record.exists or record.is_lost]


def count_removed(home: Home, folder: Path | None, record: Record | None, splits: Sequence[str] = SPLITS) -> int:
    """How many rows of a release, in these splits, have been taken down. One of `folder` and `record` is enough."""
    if not (removals := load_removals(home)):
        return 0
    removed, folders = RemovedRows(removals), [folder] if folder else []
    batches = _listed_rows(home, record, folders) if record else chain.from_iterable(map(_rows_in, folders))
    return sum(split in splits for rows in batches for split in rows["split"].filter(removed.among(rows)).to_pylist())


def count_barred(
    home: Home, folder: Path | None, record: Record | None, splits: Sequence[str] = SPLITS
) -> Counter[str]:
    """The rows that may no longer be released, by reason: `removed`, `gone` or `opt_out`."""
    removed = Counter(removed=count_removed(home, folder, record, splits))
    return removed + Counter(count_withheld(home, folder, record, splits))


def barred_releases(home: Home) -> dict[str, Counter[str]]:
    """By label, the releases that are still held anywhere and have such rows."""
    counts = {record.label: count_barred(home, record.folder, record) for record in _still_held(home)}
    return {label: barred for label, barred in counts.items() if barred}


def in_words(barred: Counter[str]) -> str:
    return ", ".join(f"{count:,} {WITHHELD.get(reason, reason)}" for reason, count in barred.items())


def _listed_rows(home: Home, record: Record, folders: list[Path]) -> Iterator[pa.RecordBatch]:
    listed = read_rows(home, record.manifest)
    for folder in folders:
        if "keys" not in listed.column_names:
            listed = _with_keys(listed, folder, rows_file(home, record.manifest))
    yield from listed.to_batches()


def _with_keys(listed: pa.Table, folder: Path, path: Path) -> pa.Table:
    """Version 0.1.0 listed no keys. They are read from the shards once, and kept."""
    batches = list(_rows_in(folder))
    if not batches:
        return listed
    found = pa.Table.from_batches(batches)
    keys = found["keys"].take(pc.index_in(listed["id"], found["stored_id"].combine_chunks()))
    listed = listed.append_column("keys", keys)
    if not keys.null_count:  # Or a shard is damaged, and may yet be mended.
        with suppress(WriteError), replacing(path) as scratch:
            pq.write_table(listed, scratch, compression="zstd")
    return listed


def _rows_in(folder: Path) -> Iterator[pa.RecordBatch]:
    """As far as the shards tell: their text is masked, and has no boilerplate."""
    for path in shard_paths(folder):
        with suppress(pa.ArrowInvalid, OSError), pq.ParquetFile(folder / path) as shard:
            for rows in shard.iter_batches(2048) if path.startswith("data/") else ():
                urls = rows["url"].to_pylist() if "url" in rows.column_names else [None] * len(rows)
                addresses = pa.array([[key] if key else [] for key in map(article_key, urls)], pa.list_(pa.string()))
                if "body" in rows.column_names:  # Masking may have learnt more since.
                    rows = rows.drop_columns("body").append_column("body", masked(rows["body"]))
                listed = {"stored_id": rows["id"], "stored_outlet": rows["outlet"], "split": rows["split"]}
                yield pa.record_batch(listed | {"keys": row_keys(rows, addresses)})


def released_text_keys(home: Home, bodies: Iterable[str]) -> set[int]:
    """The hashes that these stored texts would have in any release so far, masked and without boilerplate.

    A removal keeps them, since the ledger of version 0.1.0 knows a text by nothing else.
    """
    dropped: set[frozenset[int]] = {frozenset()}
    for record in list_releases(home):
        by_outlet: dict[str, set[int]] = defaultdict(set)
        for line in record.manifest.boilerplate:
            by_outlet[line.outlet] |= {int(line.hash, 16), *([text_key(mask(line.text))] if line.text else [])}
        dropped.update(map(frozenset, by_outlet.values()))
    keys = set()
    for body in bodies:
        pairs = [(line, mask(line)) for line in body.split("\n")]
        hashes = [set(map(text_key, pair)) for pair in pairs]
        for boilerplate in dropped:
            if kept := list(compress(pairs, map(boilerplate.isdisjoint, hashes))):
                keys |= {text_key("\n".join(text)) for text in zip(*kept, strict=True)}
    return keys - {text_key("")}


def former_ids(home: Home, sql: duckdb.DuckDBPyConnection, outlets: set[str]) -> set[str]:
    """The ids under which releases hold these outlets' stories, from before they were imported under these names.

    `sql` has the view `documents`, with the rows of every kind.
    """
    if not outlets:
        return set()
    stored = sql.sql("SELECT id FROM documents").to_arrow_table()["id"].combine_chunks()
    former = []
    for record in _still_held(home):
        with suppress(CorpusmillError):  # A damaged ledger must not stop a takedown. It is named afterwards.
            listed = pa.Table.from_batches(_listed_rows(home, record, record.folders))
            former += listed.filter(pc.invert(pc.is_in(listed["stored_id"], stored))).to_batches()
    if not any(map(len, former)):
        return set()
    query = "SELECT body, addresses FROM documents WHERE reason IS NULL AND outlet IN ?::VARCHAR[]"
    keys = set()
    for rows in sql.sql(query, params=[sorted(outlets)]).to_arrow_reader(2048):
        for texts in (rows["body"], masked(rows["body"]), rows["addresses"].flatten()):
            keys.update(text_hashes(texts).tolist())
    theirs = RemovedRows(Removals(texts=keys))
    return {found for rows in former for found in rows["stored_id"].filter(theirs.among(rows)).to_pylist()}
