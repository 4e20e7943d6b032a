"""Deciding, in SQL, which rows a release holds and which lines are boilerplate."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import duckdb
import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.registry import Layout, find_kind
from corpusmill.warehouse.release.manifest import WITHHELD, Crossing, Funnel, ReleaseSettings, Selection
from corpusmill.warehouse.release.rows import added_columns, step_of
from corpusmill.warehouse.storage.removals import Removals
from corpusmill.warehouse.storage.site_rules import load_rules
from corpusmill.warehouse.storage.views import sql_name, sql_text

_BATCH_ROWS = 2048
_MOST_LINES = 20_000
# A short line is as likely to be a label in a table or a recipe, unless much of what the outlet prints has it.
_LABEL_CHARACTERS = 20
_LABEL_SHARE = 0.1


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


def used_columns(home: Home, sql: duckdb.DuckDBPyConnection, kind: str, rows: str) -> list[pa.Field]:
    """The added columns that belong to `rows`, a FROM clause: those with a value, and those of their steps."""
    present = sql.sql(f"FROM {rows}").columns
    if not (added := [field for field in added_columns(home, kind) if field.name in present]):
        return []
    tests = [
        f"bool_or({sql_name(field.name)} IS NOT NULL OR list_contains(steps, {sql_text(step_of(field))}))"
        for field in added
    ]
    return list(compress(added, sql.execute(f"SELECT {', '.join(tests)} FROM {rows}").fetchall()[0]))


@dataclass
class Chooser:
    """Each step narrows the table `chosen`, and counts what it left out."""

    sql: duckdb.DuckDBPyConnection
    selection: Selection
    layout: Layout

    def __post_init__(self) -> None:
        self.funnel = Funnel()
        self.sql.execute(f"CREATE VIEW candidates AS FROM {find_kind(self.selection.kind).view} WHERE {self._scope()}")
        self.sql.execute("CREATE TABLE chosen AS SELECT id, outlet, split, crosses FROM candidates")

    def choose(self, removals: Removals, sites: Sites, hold_out: str | None) -> None:
        self._check_outlets()
        # A story that its site has withdrawn is two rejects: the story, which has a split, and the site's answer.
        self.funnel.rejected = dict(
            self._all(
                f"""WITH rejected AS NOT MATERIALIZED (FROM {find_kind(self.selection.kind).rejects_view}),
                withheld AS (SELECT id, split, unnest(addresses) address FROM rejected WHERE reason IN ?::VARCHAR[]),
                answers AS (SELECT id FROM withheld WHERE split IS NULL
                    AND address IN (SELECT address FROM withheld WHERE split IS NOT NULL))
                SELECT if(id IN (FROM answers), 'refusal', reason), count(*) n FROM rejected WHERE {self._scope()}
                GROUP BY 1 ORDER BY n DESC, 1""",
                [list(WITHHELD)],
            )
        )
        self.funnel.stored = self.count() + sum(self.funnel.rejected.values())
        if removals:  # They are still in the table while `remove` is at work, or if it was interrupted.
            removed = "id IN (SELECT unnest(?::VARCHAR[])) OR outlet IN ?::VARCHAR[]"
            self._leave_out("removed", removed, [list(removals.ids), list(removals.outlets)])
        self._keep("below_standard", self.layout.condition)
        self._keep("not_selected", self.selection.where)
        self.sql.register("reserved", sites.reserved(self.sql, "candidates"))
        self._leave_out("opt_out", "id IN (FROM reserved)")
        self._keep("held_out", hold_out)

    def count(self) -> int:
        return self._all("SELECT count(*) FROM chosen")[0][0]

    def repeated_lines(self, settings: ReleaseSettings) -> list[tuple[str, str, int]]:
        """Each outlet's boilerplate, with the number of articles that hold it. Only hashes are kept while counting."""
        self.sql.execute(
            """CREATE TABLE lines AS SELECT document, wording, xor(wording, hash(outlet)) AS line FROM (
                SELECT chosen.rowid AS document, chosen.outlet,
                    unnest(list_distinct([hash(text) FOR text IN string_split(body, chr(10)) IF text <> ''])) AS wording
                FROM candidates JOIN chosen USING (id))"""
        )
        self.sql.execute(
            """CREATE TABLE frequent AS SELECT line, articles, articles / total AS share, id AS example
            FROM (SELECT line, count(*) AS articles, min(document) AS document FROM lines GROUP BY line)
            JOIN chosen ON chosen.rowid = document AND articles > 1
            JOIN (SELECT outlet, count(*) AS total FROM chosen GROUP BY outlet) USING (outlet)
            WHERE articles >= greatest($least, $share * total) OR articles >= greatest($least / 2, total / 2)
            ORDER BY articles DESC, line LIMIT $most""",
            {"least": settings.boilerplate_articles, "share": settings.boilerplate_share, "most": _MOST_LINES},
        )
        if not self._all("FROM frequent LIMIT 1"):
            return []
        self.sql.execute(
            f"""CREATE TABLE repeated AS SELECT DISTINCT outlet, line, text, articles FROM (
                SELECT outlet, unnest(string_split(body, chr(10))) AS text FROM candidates
                WHERE id IN (SELECT example FROM frequent)
            ) JOIN frequent ON line = xor(hash(text), hash(outlet))
            WHERE length(text) > {_LABEL_CHARACTERS} OR share >= {_LABEL_SHARE}"""
        )
        self._note_new_copies()
        return self._all("SELECT outlet, text, articles FROM repeated ORDER BY outlet, articles DESC, text")

    def _note_new_copies(self) -> None:
        """Texts that differed only in their outlets' boilerplate are copies once it is dropped."""
        self.sql.execute(
            """CREATE TABLE texts AS SELECT id, split, text FROM chosen JOIN (
                SELECT document, sum(wording) AS text FROM lines ANTI JOIN repeated USING (line) GROUP BY document
            ) ON chosen.rowid = document;
            UPDATE chosen SET crosses = list_append(crosses, keeper) FROM texts JOIN (
                SELECT text, first(id ORDER BY split <> 'train', split, id) AS keeper FROM texts
                WHERE text IN (SELECT text FROM texts GROUP BY text HAVING min(split) <> max(split)) GROUP BY text
            ) USING (text) WHERE chosen.id = texts.id"""
        )

    def leave_out_crossing(self) -> list[Crossing]:
        """Of two near-copies in different splits, training keeps its own, and then test does."""
        self.sql.execute(
            """CREATE TABLE crossing AS WITH pairs AS (
                SELECT later.id, later.split, earlier.id AS other, earlier.split AS other_split
                FROM (SELECT id, split, unnest(crosses) AS crossed FROM chosen) later
                JOIN chosen earlier ON earlier.id = crossed AND earlier.split <> later.split)
            SELECT id, split, min(other) AS other
            FROM (FROM pairs UNION ALL SELECT other, other_split, id, split FROM pairs)
            WHERE split = 'validation' OR other_split = 'train' GROUP BY ALL"""
        )
        self._leave_out("crosses_splits", "id IN (SELECT id FROM crossing)")
        return [Crossing(*row) for row in self._all("FROM crossing ORDER BY id")]

    def batches(self, columns: str) -> Iterator[pa.RecordBatch]:
        """The chosen rows in order of arrival. A join would lose that order, and a sort would hold all the text."""
        is_chosen = self.sql.sql(
            """SELECT id IN (SELECT id FROM chosen) FROM (SELECT id, row_number() OVER () AS position FROM candidates)
            ORDER BY position"""
        ).to_arrow_table()[0]
        start = 0
        for batch in self.sql.sql(f"SELECT {columns} FROM candidates").to_arrow_reader(_BATCH_ROWS):
            yield batch.filter(is_chosen.slice(start, len(batch)).combine_chunks())
            start += len(batch)

    def _scope(self) -> str:
        chosen = self.selection
        conditions = [f"language = {sql_text(chosen.language)}"]
        if chosen.outlets:
            conditions.append(f"outlet IN ({', '.join(map(sql_text, chosen.outlets))})")
        if chosen.since:
            conditions.append(f"published_on >= DATE '{chosen.since}'")
        if chosen.until:
            conditions.append(f"published_on <= DATE '{chosen.until}'")
        return " AND ".join(conditions)

    def _check_outlets(self) -> None:
        kind, language = find_kind(self.selection.kind), self.selection.language
        query = f"""SELECT outlet FROM {kind.view} WHERE language = $1
            UNION SELECT outlet FROM {kind.rejects_view} WHERE language = $1 AND reason IN $2::VARCHAR[]"""
        stored = [name for (name,) in self._all(query, [language, list(WITHHELD)])]
        if not stored:
            raise CorpusmillError(f"There are no {self.layout.noun} in `{language}` to release. Crawl or import first.")
        if unknown := sorted(set(self.selection.outlets) - set(stored)):
            raise CorpusmillError(
                f"There are no {self.layout.noun} in `{language}` from {', '.join(unknown)}. "
                f"The outlets are {', '.join(sorted(stored)[:40])}."
            )

    def _keep(self, reason: str, condition: str | None) -> None:
        if condition is None or condition == "true":
            return
        view = find_kind(self.selection.kind).view
        try:
            duckdb.SQLExpression(condition)  # One expression, so that it cannot close the brackets below.
            self._leave_out(reason, f"id NOT IN (SELECT id FROM candidates AS {view} WHERE ({condition}\n))")
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            cause = " ".join(str(error).split("\n\n")[0].split())
            raise CorpusmillError(f"`{condition}` is not a SQL condition on `{view}`. {cause}") from error

    def _leave_out(self, reason: str, condition: str, parameters: list[object] | None = None) -> None:
        if count := self._all(f"DELETE FROM chosen WHERE {condition}", parameters)[0][0]:
            self.funnel.left_out[reason] = count

    def _all(self, query: str, parameters: list[object] | None = None) -> list[tuple]:
        return self.sql.execute(query, parameters).fetchall()
