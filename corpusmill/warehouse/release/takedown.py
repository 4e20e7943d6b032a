"""Taking documents out, for good or only to undo an import: from the tables, the photos and the archive."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.parallel import parallel_map
from corpusmill.registry import DEFAULT_KIND, find_kind, kinds, load
from corpusmill.transforms.sketches import Keys, text_key
from corpusmill.warehouse.release.reports import delete_reports
from corpusmill.warehouse.release.targets import LookAlike, add_targets
from corpusmill.warehouse.search import purge_index
from corpusmill.warehouse.storage.batches import Origin
from corpusmill.warehouse.storage.fingerprints import id_key, id_text, keys_about
from corpusmill.warehouse.storage.import_log import ImportLog, find_imports
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.late_photos import finish_photos
from corpusmill.warehouse.storage.prepare import Prepared, undecided, with_changes
from corpusmill.warehouse.storage.relearn import forget_repeats
from corpusmill.warehouse.storage.removals import Removals, is_removed, load_removals, save_removals
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store

_PURGE_COLUMNS = ("id", "capture", "outlet", "addresses", "reason", "source", "batch", "image_path")


@dataclass
class Takedown:
    documents: int = 0
    photos: int = 0
    look_alikes: list[LookAlike] = field(default_factory=list)  # Articles that resemble a removed one, and stay.
    reports: list[Path] = field(default_factory=list)  # Those outside the data folder that quoted one, and are deleted.
    stuck_reports: list[Path] = field(default_factory=list)  # Those that could not be deleted.


def remove(home: Home, settings: Settings, targets: Sequence[str], *, dry_run: bool = False) -> Takedown:
    """Each target is an article's address, an id or an outlet. An article goes with all its versions and copies."""
    stores = _open_stores(home, settings)
    with writing_to(home.root), FileLock(home.state / "removals.lock"):
        removals = deepcopy(load_removals(home))
        with ExitStack() as locks:
            for store in stores:
                locks.enter_context(store.writing())
            result = Takedown(look_alikes=add_targets(removals, home, settings, stores, targets))
        hashes = [*removals.texts, *map(text_key, removals.outlets)]
        keys = keys_about(removals.ids, removals.addresses, hashes)
        if not dry_run:
            save_removals(home, removals)
        for store in stores:
            with store.writing():
                finish_photos(store)
                purge = find_kind(store.kind).purge
                search = partial(_removed_rows, removals, _purge_columns(store), bool(purge))
                gone = pa.concat_tables(parallel_map(search, _files_with(store, keys)))
                result.documents += len(gone)
                if len(gone) and not dry_run:
                    deleted, stuck = delete_reports(home, gone["id"].to_pylist())
                    result.reports += deleted
                    result.stuck_reports += stuck
                    forget_repeats(home, store.kind, removals.outlets)
                    if purge:
                        load(purge, f"The purge of the kind `{store.kind}`")(home, gone["body"].drop_null().to_pylist())
                    result.photos += _delete(store, gone, {})
                if not dry_run:  # Even if nothing matched: an earlier try may have been killed just here.
                    purge_index(home, store.kind)
    return result


def undo_imports(home: Home, settings: Settings, files: Sequence[str], *, dry_run: bool = False) -> Takedown:
    """Delete the rows that only these files gave. Unlike removed ones, they can be imported again."""
    stores = _open_stores(home, settings)
    imported = {path for store in stores for path in _imported_paths(store)}
    paths, result = {path for file in files for path in find_imports(file, imported)}, Takedown()
    for store in stores:
        with store.writing():
            finish_photos(store)
            gone, moved = _undone_rows(store, paths)
            result.documents += len(gone)
            if not dry_run:
                if len(gone) or moved:
                    ImportLog(store.archive.folder).note_undo()
                    result.photos += _delete(store, gone, moved)
                purge_index(home, store.kind)
                ImportLog(store.archive.folder).forget(paths)
    return result


def _open_stores(home: Home, settings: Settings) -> list[Store]:
    home.require()
    for archive in home.archive.glob("*/00000"):
        if archive.parent.name not in kinds():
            raise CorpusmillError(
                f"{archive.parent} holds a kind that is not installed, so its documents could not be searched. "
                "Install the package that adds it. Nothing was removed."
            )
    stores = [Store(home, settings, kind) for kind in kinds() if kind == DEFAULT_KIND or (home.archive / kind).exists()]
    for store in stores:
        recover_inboxes(store)
    return stores


def _purge_columns(store: Store) -> list[str]:
    return [name for name in store.rules.schema.names if name in _PURGE_COLUMNS]


def _files_with(store: Store, keys: Keys) -> list[Path]:
    """At least one, which gives the columns."""
    return list(store.table.index.rows_holding(keys)) or [store.table.segments.last()]


def _removed_rows(removals: Removals, columns: list[str], with_text: bool, segment: Path) -> pa.Table:
    rows = read_segment(segment, [*columns, "body"])
    rows = rows.filter(is_removed(rows, removals))
    return rows if with_text else rows.drop_columns("body")


def _imported_paths(store: Store) -> set[str]:
    """Format 1 kept no log, so its files are known by the names in the table."""
    logged = {file.path: file.name for file in ImportLog(store.archive.folder).files()}
    segments = store.table.segments.paths()
    names = {name for path in segments for name in read_segment(path, ["source"])["source"].unique().to_pylist()}
    return logged.keys() | (names - {None, *logged.values()})


def _undone_rows(store: Store, paths: set[str]) -> tuple[pa.Table, dict[str, Origin]]:
    """The rows to delete, and for those that another file holds too, their place in that file."""
    log, names = ImportLog(store.archive.folder), pa.array({Path(path).name for path in paths}, pa.string())
    segments = (read_segment(path, _purge_columns(store)) for path in store.table.segments.paths())
    rows = pa.concat_tables(rows.filter(pc.is_in(rows["source"], names)) for rows in segments)
    sources = dict(zip(map(id_key, rows["capture"].to_pylist()), rows["source"].to_pylist(), strict=True))
    undone = {capture for capture, source in sources.items() if source in paths}
    others: dict[int, Origin] = {}
    for file in log.files():
        for capture, line in file.rows():
            if capture in sources and file.path in paths:
                undone.add(capture)
            elif capture in sources:
                others.setdefault(capture, Origin(file.name, line))
    gone = pa.array(map(id_text, undone - others.keys()), pa.string())
    moved = {id_text(capture): others[capture] for capture in undone & others.keys()}
    return rows.filter(pc.is_in(rows["capture"], gone)), moved


def _delete(store: Store, gone: pa.Table, moved: dict[str, Origin]) -> int:
    """Gives the number of photos that went too."""
    store.home.report.unlink(missing_ok=True)  # It quotes articles and shows their photos.
    store.archive.discard_scratch()  # A killed writer may have left a copy of a batch.
    photos = store.erase(gone, moved)
    # The table goes last, so that after a crash the same command still finds what is left to do.
    segments, ids = store.table.segments.paths(), frozenset(gone["id"].to_pylist())
    lifts_opt_out = "opt_out" in gone.filter(gone["source"].is_valid())["reason"].to_pylist()
    related = segments if lifts_opt_out else _files_with(store, keys_about([*ids, *moved]))
    touched, first_to_decide = _affected(related, gone, moved, lifts_opt_out)
    if not first_to_decide:
        store.table.rewrite_all((segment, _survivors(ids, moved, segment)) for segment in sorted(touched))
        return photos
    # What later rows did to earlier ones is done again too.
    decided_again = list(dropwhile(lambda path: path != first_to_decide and not _has_revised_rows(path), segments))
    with (
        store.replacement(store.table.segments.schema(), keep_extra_columns=True) as table,
        closing(parallel_map(partial(_undecided_survivors, ids, moved), decided_again)) as prepared,
    ):
        table.adopt_directories(store.table)
        for segment in segments:
            if segment in decided_again:
                table.apply(next(prepared))
            elif segment in touched:
                table.copy(_survivors(ids, moved, segment))
            else:
                table.adopt(segment)
    return photos


def _affected(
    segments: list[Path], gone: pa.Table, moved: dict[str, Origin], lifts_opt_out: bool
) -> tuple[set[Path], Path | None]:
    """The files that hold or name a row that goes, up to the first whose rows must be admitted again."""
    ids, captures = gone["id"].combine_chunks(), pa.array(moved, pa.string())
    touched = set[Path]()
    for segment in segments:
        rows = read_segment(segment, ["id", "capture", "reason", "duplicate_of", "similar_to", "crosses"])
        is_gone = pc.is_in(rows["id"], ids)
        rows = rows.filter(pc.invert(is_gone))
        is_lifted = lifts_opt_out and "opt_out" in rows["reason"].unique().to_pylist()
        if is_lifted or pc.any(pc.is_in(rows["duplicate_of"], ids)).as_py():
            # A copy or an earlier version takes the article's place, and any later row may match it.
            return touched, segment
        named = (pc.is_in(column, ids) for column in (rows["similar_to"], pc.list_flatten(rows["crosses"])))
        if any(pc.any(found).as_py() for found in (is_gone, pc.is_in(rows["capture"], captures), *named)):
            touched.add(segment)
    return touched, None


def _has_revised_rows(segment: Path) -> bool:
    return not {"superseded", "gone", "opt_out"}.isdisjoint(read_segment(segment, ["reason"])[0].unique().to_pylist())


def _survivors(removed: frozenset[str], moved: dict[str, Origin], segment: Path) -> pa.Table:
    rows = read_segment(segment)
    rows = rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(removed, pa.string()))))
    changes: dict[int, dict[str, object]] = {}
    columns = (rows[name].to_pylist() for name in ("capture", "similar_to", "crosses", "line"))
    for row, (capture, similar, crosses, line) in enumerate(zip(*columns, strict=True)):
        if similar in removed or not removed.isdisjoint(crosses or ()):
            others = [other for other in crosses if other not in removed]
            changes[row] = {"similar_to": None if similar in removed else similar, "crosses": others}
        if origin := moved.get(capture):
            changes.setdefault(row, {}).update(source=origin.source, line=line and origin.line)
    return with_changes(rows, changes)


def _undecided_survivors(removed: frozenset[str], moved: dict[str, Origin], segment: Path) -> Prepared:
    return Prepared.of(undecided(_survivors(removed, moved, segment)))
