"""What the targets of a removal stand for: whole outlets, or articles with all their versions and copies."""

from collections.abc import Sequence
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.config.outlets import Aliases, load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.text import composed
from corpusmill.transforms.signatures import signature
from corpusmill.transforms.sketches import sketch, text_key
from corpusmill.transforms.urls import article_key, names_a_story
from corpusmill.warehouse.release.removed import former_ids, released_text_keys
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.fingerprints import keys_about
from corpusmill.warehouse.storage.removals import Removals
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.store import Store
from corpusmill.warehouse.storage.views import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DOCUMENT_COLUMNS = "id, url, title, outlet, addresses, body, similar_to, crosses, split, capture, reason"
_ID_COLUMNS = ("id", "capture", "duplicate_of", "similar_to")
_MOST_AT_ONE_ADDRESS = 3
_HOPS = 3  # From a target to its article, then to the copies, then to whatever shares an address or resembles one.


class LookAlike(NamedTuple):
    id: str
    url: str | None
    title: str | None


def add_targets(
    removals: Removals, home: Home, settings: Settings, stores: list[Store], targets: Sequence[str]
) -> list[LookAlike]:
    """With each article go the texts and addresses under which it could come back. The caller holds the locks."""
    ids, addresses, named = [], [], set[str]()
    aliases = Aliases(listed := load_outlets(settings))
    is_listed = any(aliases.resolve(target) in listed.keys() | removals.outlets for target in targets)
    files = {store: store.table.segments.paths() for store in stores} if is_listed else _related_files(stores, targets)
    with connect(home, with_views=False) as sql:
        views = (
            f"SELECT {_DOCUMENT_COLUMNS}, coalesce(duplicate_of, id) AS article FROM read_parquet("
            f"[{', '.join(sql_text(escape(str(path))) for path in paths)}], hive_partitioning = false)"
            for paths in files.values()
        )
        is_story = "reason IS NULL OR article <> id OR (reason IN ('gone', 'opt_out') AND split IS NOT NULL)"
        sql.execute(f"CREATE VIEW documents AS SELECT *, {is_story} AS is_story FROM ({' UNION ALL '.join(views)})")
        outlets = {name for (name,) in sql.execute("SELECT DISTINCT outlet FROM documents").fetchall()}
        outlets |= removals.outlets | listed.keys()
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
                    f"`{target}` is not an outlet, a stored id or an article's URL. Nothing was removed.{hint}"
                )
        _refuse_shared(sql, addresses)
        spellings = set(map(composed, named))  # Version 0.1.0 may have stored the same name with decomposed accents.
        named |= {name for name in outlets if composed(name) in spellings}
        removals.outlets |= named
        removals.ids |= former_ids(home, sql, named)
        sql.execute(
            """CREATE TABLE family AS FROM documents WHERE article IN (
                SELECT article FROM documents WHERE id IN ?::VARCHAR[] OR list_has_any(addresses, ?::VARCHAR[]))""",
            [ids, addresses],
        )
        family = sql.execute("SELECT id, capture, outlet, body, is_story FROM family ORDER BY id").fetchall()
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
    # A reject's text may be a notice that other pages share.
    texts = {body: outlet for *_, outlet, body, is_story in family if is_story}
    sketches = sketch(list(texts))
    signatures = (signature(sketches, row, text_key(outlet)) for row, outlet in enumerate(texts.values()))
    removals.signatures = list(dict.fromkeys([*removals.signatures, *signatures]))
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
                f"{count:,} different articles have the URL {address}, so nothing was removed. Give their ids: "
                "the columns `id` and `url` of `articles` show them."
            )


def _related_files(stores: list[Store], targets: Sequence[str]) -> dict[Store, list[Path]]:
    """The files that can bear on these articles, by the index. Any other target needs them all."""
    ids, addresses = set(targets), {address for address in map(article_key, targets) if address}
    for target in targets:
        is_outlet = any(store.table.index.rows_holding(keys_about(hashes=[text_key(target)])) for store in stores)
        is_id = any(store.table.index.rows_holding(keys_about([target])) for store in stores)
        if is_outlet or not (is_id or article_key(target)):
            return {store: store.table.segments.paths() for store in stores}
    for hop in range(1, _HOPS + 1):
        keys = keys_about(ids, map(text_key, addresses))
        found = {store: store.table.index.rows_holding(keys) for store in stores}
        for segment, places in (pair for own in found.values() for pair in own.items()) if hop < _HOPS else ():
            rows = read_segment(segment, [*_ID_COLUMNS, "crosses", "addresses"]).take(places)
            for column in (*(rows[name] for name in _ID_COLUMNS), _items(rows["crosses"])):
                ids.update(column.drop_null().to_pylist())
            addresses.update(_items(rows["addresses"]).to_pylist())
    return {store: list(own) or [store.table.segments.last()] for store, own in found.items()}


def _items(lists: pa.ChunkedArray) -> pa.Array:
    return lists.combine_chunks().flatten()
