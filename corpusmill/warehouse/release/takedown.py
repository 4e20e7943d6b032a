"""Taking documents out, for good or only to undo an import: from the tables, the photos and the archive."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from corpusmill.config.home import Home
from corpusmill.config.outlets import Aliases, load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.parallel import parallel_map
from corpusmill.registry import find_kind, kinds, load
from corpusmill.transforms.sketches import text_key
from corpusmill.transforms.urls import article_key, names_a_story
from corpusmill.warehouse.release.removed import former_ids, released_text_keys
from corpusmill.warehouse.search import purge_index
from corpusmill.warehouse.storage.batches import Origin
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.fingerprints import id_key, id_text
from corpusmill.warehouse.storage.import_log import ImportLog, find_imports
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.prepare import Prepared, undecided, with_changes
from corpusmill.warehouse.storage.relearn import forget_repeats
from corpusmill.warehouse.storage.removals import Removals, is_removed, load_removals, save_removals
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PURGE_COLUMNS = ("id", "capture", "outlet", "addresses", "reason", "source", "batch", "image_path")
_DOCUMENT_COLUMNS = "id, url, title, outlet, addresses, body, similar_to, crosses, split"
_MOST_AT_ONE_ADDRESS = 3


class LookAlike(NamedTuple):
    id: str
    url: str | None
    title: str | None


@dataclass
class Takedown:
    documents: int = 0
    photos: int = 0
    look_alikes: list[LookAlike] = field(default_factory=list)  # Articles that resemble a removed one, and stay.


def remove(home: Home, settings: Settings, targets: Sequence[str], *, dry_run: bool = False) -> Takedown:
    """Each target is an article's address, an id or an outlet. An article goes with all its versions and copies."""
    stores = _open_stores(home, settings)
    with writing_to(home.root), FileLock(home.state / "removals.lock"):
        removals = load_removals(home)
        result = Takedown(look_alikes=_add_targets(removals, home, settings, targets))
        if not dry_run:
            save_removals(home, removals)
        for store in stores:
            with store.writing():
                purge = find_kind(store.kind).purge
                search = partial(_removed_rows, removals, _purge_columns(store), bool(purge))
                gone = pa.concat_tables(parallel_map(search, store.table.segments.paths()))
                result.documents += len(gone)
                if len(gone) and not dry_run:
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
    stores = [Store(home, settings, kind) for kind in kinds() if (home.archive / kind).exists()]
    for store in stores:
        recover_inboxes(store)
    return stores


def _add_targets(removals: Removals, home: Home, settings: Settings, targets: Sequence[str]) -> list[LookAlike]:
    """With each article go the texts and addresses under which it could come back."""
    ids, addresses, named = [], [], set[str]()
    aliases = Aliases(load_outlets(settings))
    with connect(home) as sql:
        views = (
            f"SELECT {_DOCUMENT_COLUMNS}, capture, NULL AS reason, id AS article FROM {kind.view} UNION ALL "
            f"SELECT {_DOCUMENT_COLUMNS}, capture, reason, coalesce(duplicate_of, id) FROM {kind.rejects_view}"
            for kind in kinds().values()
        )
        is_story = "reason IS NULL OR article <> id OR (reason IN ('gone', 'opt_out') AND split IS NOT NULL)"
        sql.execute(f"CREATE VIEW documents AS SELECT *, {is_story} AS is_story FROM ({' UNION ALL '.join(views)})")
        outlets = {name for (name,) in sql.execute("SELECT DISTINCT outlet FROM documents").fetchall()}
        outlets |= removals.outlets | load_outlets(settings).keys()
        for target in targets:
            if target in outlets or aliases.resolve(target) in outlets:
                named |= aliases.all_names(target, outlets)
            elif address := article_key(target):
                addresses.append(address)
            elif target in removals.ids or sql.execute("FROM documents WHERE id = ? LIMIT 1", [target]).fetchone():
                ids.append(target)
            else:
                hint = f" To remove the whole site, give `{site_name(target)}`." if site_name(target) in outlets else ""
                raise CorpusmillError(
                    f"`{target}` is not an outlet, a stored id or an article's address. Nothing was removed.{hint}"
                )
        _refuse_shared(sql, addresses)
        removals.outlets |= named
        removals.ids |= former_ids(home, sql, named)
        sql.execute(
            """CREATE TABLE family AS FROM documents WHERE article IN (
                SELECT article FROM documents WHERE id IN ?::VARCHAR[] OR list_has_any(addresses, ?::VARCHAR[]))""",
            [ids, addresses],
        )
        family = sql.execute("SELECT id, capture, body, is_story FROM family").fetchall()
        # A notice may have been at an address of the whole site, and a section's address has other articles.
        own_addresses = sql.execute(
            """SELECT unnest(addresses) FROM family WHERE reason IS DISTINCT FROM 'notice'
            EXCEPT SELECT unnest(addresses) FROM documents WHERE is_story AND id NOT IN (SELECT id FROM family)"""
        ).fetchall()
        look_alikes = sql.execute(
            """WITH near AS (SELECT unnest([id, similar_to] || coalesce(crosses, [])) AS id FROM family)
            SELECT id, url, title FROM documents
            WHERE reason IS NULL AND id NOT IN (SELECT id FROM family) AND outlet NOT IN ?::VARCHAR[]
                AND (id IN (FROM near) OR similar_to IN (FROM near)
                    OR list_has_any(crosses, (SELECT list(id) FROM family)))
            ORDER BY id""",
            [sorted(removals.outlets)],
        ).fetchall()
    removals.addresses.update(map(text_key, [*addresses, *(address for (address,) in own_addresses)]))
    removals.ids.update(name for document, capture, *_ in family for name in (document, capture))
    texts = [body for *_, body, is_story in family if is_story]  # A reject's may be a notice that other pages share.
    removals.texts |= {*map(text_key, texts), *released_text_keys(home, texts)}
    return [LookAlike(*row) for row in look_alikes]


def _refuse_shared(sql: "DuckDBPyConnection", addresses: list[str]) -> None:
    found = sql.execute(
        """SELECT address, count(DISTINCT article) FROM (SELECT unnest(addresses) AS address, article FROM documents
        WHERE is_story) WHERE address IN ?::VARCHAR[] GROUP BY address""",
        [addresses],
    )
    for address, count in found.fetchall():
        if count > (_MOST_AT_ONE_ADDRESS if names_a_story(address) else 1):
            raise CorpusmillError(
                f"{count:,} different articles have the address {address}, so nothing was removed. Give their ids: "
                "the columns `id` and `url` of `articles` show them."
            )


def _purge_columns(store: Store) -> list[str]:
    return [name for name in store.rules.schema.names if name in _PURGE_COLUMNS]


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
    photos = store.erase(gone, moved)
    # The table goes last, so that after a crash the same command still finds what is left to do.
    segments, ids = store.table.segments.paths(), frozenset(gone["id"].to_pylist())
    touched, decided_again = _affected(segments, gone, moved)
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


def _affected(segments: list[Path], gone: pa.Table, moved: dict[str, Origin]) -> tuple[set[Path], list[Path]]:
    """The files that hold or name a row that goes, and those whose rows are admitted again as a rebuild would."""
    ids, captures = gone["id"].combine_chunks(), pa.array(moved, pa.string())
    touched, first_revised = set[Path](), len(segments)
    lifts_opt_out = "opt_out" in gone.filter(gone["source"].is_valid())["reason"].to_pylist()
    for position, segment in enumerate(segments):
        rows = read_segment(segment, ["id", "capture", "reason", "duplicate_of", "similar_to", "crosses"])
        is_gone = pc.is_in(rows["id"], ids)
        rows = rows.filter(pc.invert(is_gone))
        reasons = set(rows["reason"].unique().to_pylist())
        if reasons & {"superseded", "gone", "opt_out"}:  # What later rows did to these is done again too.
            first_revised = min(first_revised, position)
        if pc.any(pc.is_in(rows["duplicate_of"], ids)).as_py() or (lifts_opt_out and "opt_out" in reasons):
            # A copy or an earlier version takes the article's place, and any later row may match it.
            return touched, segments[min(first_revised, position) :]
        named = (pc.is_in(column, ids) for column in (rows["similar_to"], pc.list_flatten(rows["crosses"])))
        if any(pc.any(found).as_py() for found in (is_gone, pc.is_in(rows["capture"], captures), *named)):
            touched.add(segment)
    return touched, []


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
