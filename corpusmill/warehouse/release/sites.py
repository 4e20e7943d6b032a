"""What the publishers' sites allow now, and what an earlier release holds against that."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.config.shards import shard_paths
from corpusmill.records import SPLITS
from corpusmill.registry import kinds
from corpusmill.warehouse.release.ledger import Record, read_rows
from corpusmill.warehouse.release.manifest import WITHHELD, read_manifest
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.site_rules import load_rules
from corpusmill.warehouse.storage.views import sql_text

_OWN_IDS = "SELECT id, id AS stored_id, split FROM shards"
# A story that its site has put back is kept again, perhaps under another id.
_REJECTED_SINCE = """
WITH dropped AS (FROM released ANTI JOIN {kept} USING (id)),
    withheld AS (SELECT id, url, reason FROM {rejects} WHERE reason IN ?::VARCHAR[])
SELECT id, reason FROM dropped JOIN withheld USING (id)
UNION SELECT dropped.id, reason FROM dropped JOIN withheld USING (url)
    ANTI JOIN {kept} AS kept ON kept.url = dropped.url
"""


class Sites:
    """What the sites want now, by the rules that their latest crawls recorded."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._rules = load_rules(home)
        self._reserving = {site: rules for site, rules in self._rules.items() if rules.reserves_any}
        self._outlets = load_outlets(settings) if self._rules else {}

    @property
    def reserves_any(self) -> bool:
        return bool(self._reserving)

    def reserved(self, sql: duckdb.DuckDBPyConnection, view: str) -> pa.Table:
        """The ids of the rows that may not be used for training. Only rows of sites that reserve anything are read."""
        ids = []
        if self._reserving:
            whole = {site for site, rules in self._reserving.items() if rules.reserves_site}
            # An imported row may have no address, or one on a host that its outlet has left.
            outlets = {*whole, *(name for name, outlet in self._outlets.items() if site_name(outlet.url) in whole)}
            hosts = "|".join(re.escape(site.partition(":")[0]) for site in self._reserving)
            query = f"""SELECT id, outlet, url, requested_url FROM {view}
                WHERE outlet IN ?::VARCHAR[] OR regexp_matches(concat(url, ' ', requested_url), ?, 'i')"""
            for row_id, outlet, *urls in sql.execute(query, [list(outlets), hosts]).fetchall():
                if outlet in outlets or any(self._reserves(url.strip()) for url in set(urls) if url):
                    ids.append(row_id)
        return pa.table({"id": pa.array(ids, pa.string())})

    def _reserves(self, url: str) -> bool:
        rules = self._reserving.get(site_name(url))
        return bool(rules and (rules.reserves_site or rules.reserves(url if "//" in url else f"http://{url}")))

    def barred_ai_crawlers(self, outlets: Iterable[str]) -> dict[str, list[str]]:
        sites = {name: site_name(self._outlets[name].url) if name in self._outlets else name for name in outlets}
        barred = {name: self._rules[site].barred_ai_crawlers for name, site in sites.items() if site in self._rules}
        return {name: crawlers for name, crawlers in sorted(barred.items()) if crawlers}


def count_withheld(
    home: Home, folder: Path | None, record: Record | None, splits: Sequence[str] = SPLITS
) -> dict[str, int]:
    """How many rows of a release, in these splits, their publishers have since deleted or reserved, by reason.

    The shards' own addresses count too, since the release may come from elsewhere, or its import may be undone.
    One of `folder` and `record` is enough.
    """
    if not home.exists:
        return {}
    manifest = record.manifest if record else folder and read_manifest(folder)
    sites, kind = Sites(home, Settings.load(home)), kinds().get(manifest.kind) if manifest else None
    with connect(home) as sql:
        any_withheld = f"FROM {kind and kind.rejects_view} WHERE reason IN ?::VARCHAR[] LIMIT 1"
        if not (sites.reserves_any or (kind and sql.execute(f"SELECT 1 {any_withheld}", [list(WITHHELD)]).fetchall())):
            return {}
        sql.register("shards", _addresses_in(folder))
        ids = read_rows(home, record.manifest, ["id", "stored_id", "split"]) if record else sql.sql(_OWN_IDS)
        sql.register("listed", ids)
        sql.sql(
            f"""SELECT stored_id AS id, outlet, url, NULL::TEXT AS requested_url FROM listed LEFT JOIN shards USING (id)
            WHERE listed.split IN ({", ".join(map(sql_text, splits))})"""
        ).create_view("released")
        reserved, reasons = [sites.reserved(sql, "released")], {}
        if kind:
            sql.sql(f"FROM {kind.view} SEMI JOIN released USING (id)").create_view("still_kept")
            reserved.append(sites.reserved(sql, "still_kept"))
            query = _REJECTED_SINCE.format(kept=kind.view, rejects=kind.rejects_view)
            reasons = dict(sql.execute(query, [list(WITHHELD)]).fetchall())
    reasons |= dict.fromkeys(pa.concat_tables(reserved)["id"].to_pylist(), "opt_out")
    return dict(sorted(Counter(reasons.values()).items()))


def _addresses_in(folder: Path | None) -> pa.Table:
    schema = pa.schema(dict.fromkeys(("id", "outlet", "url", "split"), pa.string()))
    tables = [schema.empty_table()]
    for shard in [folder / path for path in shard_paths(folder) if path.startswith("data/")] if folder else ():
        with suppress(pa.ArrowInvalid, OSError):  # A damaged release must still be withdrawn.
            tables.append(pq.read_table(shard, schema=schema))
    return pa.concat_tables(tables)
