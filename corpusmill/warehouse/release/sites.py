"""What the publishers' sites allow now."""

import re
from collections.abc import Iterable

import duckdb
import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.warehouse.storage.site_rules import load_rules


class Sites:
    """What the sites want now, by the rules that their latest crawls recorded."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._rules = load_rules(home)
        self._reserving = {site: rules for site, rules in self._rules.items() if rules.reserves_any}
        self._outlets = load_outlets(settings) if self._rules else {}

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
