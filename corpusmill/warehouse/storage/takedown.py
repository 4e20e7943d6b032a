"""Taking documents down: from the tables, the photos and the archive, and for the future."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.parallel import parallel_map
from corpusmill.registry import find_kind, kinds
from corpusmill.transforms.sketches import text_key
from corpusmill.transforms.urls import article_key
from corpusmill.warehouse.storage.catalog import connect, extra_columns, note_extra_columns
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.prepare import Prepared, with_columns
from corpusmill.warehouse.storage.removals import Removals, load_removals, save_removals
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store, is_removed

_PURGE_COLUMNS = ("id", "outlet", "addresses", "body", "source", "batch", "image_path")
_DOCUMENTS = " UNION ALL BY NAME ".join(
    f"FROM {view}" for names in kinds().values() for view in (names.view, names.rejects_view)
)
RowTest = Callable[[pa.Table], Any]  # Gives a mask.


@dataclass
class Takedown:
    documents: int = 0
    photos: int = 0


def remove(home: Home, settings: Settings, targets: Sequence[str], *, dry_run: bool = False) -> Takedown:
    """Each target is an article's address, an id or an outlet. An article goes with all its copies."""
    stores = _open_stores(home, settings)
    with writing_to(home.root), FileLock(home.state / "removals.lock"):
        removals = _widened(load_removals(home), home, settings, targets)
        if not dry_run:
            save_removals(home, removals)
        return _purge(stores, partial(is_removed, removals=removals), dry_run, for_good=True)


def undo_imports(home: Home, settings: Settings, files: Sequence[str], *, dry_run: bool = False) -> Takedown:
    """Delete the rows that came from files of these names. Unlike removed ones, they can be imported again."""
    stores, names = _open_stores(home, settings), [Path(file).name for file in files]
    with connect(home) as sql:
        imported = [name for (name,) in sql.execute(f"SELECT DISTINCT source FROM ({_DOCUMENTS})").fetchall() if name]
    if unknown := [name for name in names if name not in imported]:
        known = ", ".join(sorted(imported)[:10]) + (" and more" if len(imported) > 10 else "")
        raise CorpusmillError(f"No stored row is from a file named `{unknown[0]}`. The files are: {known or 'none'}.")
    return _purge(stores, partial(_is_from, names), dry_run, for_good=False)


def _open_stores(home: Home, settings: Settings) -> list[Store]:
    home.require()
    stores = [Store(home, settings, kind) for kind in kinds() if (home.archive / kind).exists()]
    for store in stores:
        recover_inboxes(store)
    return stores


def _is_from(files: list[str], rows: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(rows["source"], pa.array(files))


def _widened(removals: Removals, home: Home, settings: Settings, targets: Sequence[str]) -> Removals:
    """Add the targets, and with each article the texts and addresses under which it could come back."""
    ids, addresses = [], []
    with connect(home) as sql:
        sql.execute(f"CREATE VIEW documents AS {_DOCUMENTS}")
        outlets = {name for (name,) in sql.execute("SELECT DISTINCT outlet FROM documents").fetchall()}
        outlets |= removals.outlets | load_outlets(settings).keys()
        for target in targets:
            if target in outlets:
                removals.outlets.add(target)
            elif address := article_key(target):
                addresses.append(address)
            elif target in removals.ids or sql.execute("FROM documents WHERE id = ? LIMIT 1", [target]).fetchone():
                ids.append(target)
            else:
                hint = f" To remove the whole site, give `{site_name(target)}`." if site_name(target) in outlets else ""
                raise CorpusmillError(
                    f"`{target}` is not an outlet, a stored id or an article's address. Nothing was removed.{hint}"
                )
        family = sql.execute(
            """SELECT id, addresses, body, reason IS NULL OR duplicate_of IS NOT NULL FROM documents
            WHERE coalesce(duplicate_of, id) IN (
                SELECT coalesce(duplicate_of, id) FROM documents
                WHERE id IN ?::VARCHAR[] OR list_has_any(addresses, ?::VARCHAR[]))""",
            [ids, addresses],
        ).fetchall()
    removals.addresses.update(map(text_key, addresses))
    for document_id, own_addresses, body, is_a_story in family:
        removals.ids.add(document_id)
        removals.addresses.update(map(text_key, own_addresses))
        if is_a_story:  # A rejected page's text may be a notice that other pages share.
            removals.texts.add(text_key(body))
    return removals


def _purge(stores: list[Store], test: RowTest, dry_run: bool, for_good: bool) -> Takedown:
    result = Takedown()
    for store in stores:
        with store.writing():
            purge = find_kind(store.kind).purge
            is_quoted = for_good and bool(purge)
            columns = [name for name in table_schema(store.kind).names if name in _PURGE_COLUMNS]
            search = partial(_matching_rows, test, columns, is_quoted)
            gone = pa.concat_tables(parallel_map(search, store.table.segments.paths()))
            result.documents += len(gone)
            if len(gone) and not dry_run:
                if purge and for_good:
                    resolve_name(purge)(store.home, gone["body"].drop_null().to_pylist())
                store.home.report.unlink(missing_ok=True)  # It quotes articles and shows their photos.
                result.photos += store.erase(gone)
                # The table goes last, so that after a crash the same command still finds what is left to do.
                _drop_from_table(store, frozenset(gone["id"].to_pylist()))
    return result


def _drop_from_table(store: Store, ids: frozenset[str]) -> None:
    segments, columns = store.table.segments.paths(), table_schema(store.kind).names
    affected = _affected(segments, ids)
    with store.replacement() as table:
        note_extra_columns(table.segments.folder, list(extra_columns(segments[0].parent)), columns)
        with closing(parallel_map(partial(_survivors, ids), affected)) as survivors:
            for segment in segments:
                if segment in affected:
                    table.apply(next(survivors))
                else:
                    table.adopt(segment)


def _matching_rows(test: RowTest, columns: list[str], with_text: bool, segment: Path) -> pa.Table:
    rows = read_segment(segment, columns)
    rows = rows.filter(test(rows))
    return rows if with_text else rows.drop_columns("body")


def _affected(segments: list[Path], removed: frozenset[str]) -> list[Path]:
    """The files whose rows are admitted again, as a rebuild would admit them: those that hold or name a removed row."""
    affected: list[Path] = []
    ids = pa.array(removed, pa.string())
    for position, segment in enumerate(segments):
        rows = read_segment(segment, ["id", "duplicate_of", "similar_to", "crosses"])
        is_gone = pc.is_in(rows["id"], ids)
        rows = rows.filter(pc.invert(is_gone))
        if pc.any(pc.is_in(rows["duplicate_of"], ids)).as_py():
            return affected + segments[position:]  # A copy takes its original's place, and any later row may match it.
        named = (pc.is_in(column, ids) for column in (rows["similar_to"], pc.list_flatten(rows["crosses"])))
        if any(pc.any(found).as_py() for found in (is_gone, *named)):
            affected.append(segment)
    return affected


def _survivors(removed: frozenset[str], segment: Path) -> Prepared:
    rows = read_segment(segment)
    rows = rows.filter(np.array([document not in removed for document in rows["id"].to_pylist()], bool))
    was_duplicate = rows["duplicate_of"].is_valid()
    undecided = {name: pc.if_else(was_duplicate, None, rows[name]).to_pylist() for name in ("reason", "detail")}
    return Prepared.of(with_columns(rows, **undecided))
