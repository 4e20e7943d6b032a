"""Deciding which rows a release holds, and which columns they fill."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import duckdb
import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from corpusmill.config.home import Home
from corpusmill.config.languages import Language
from corpusmill.config.outlets import Aliases
from corpusmill.errors import CorpusmillError
from corpusmill.files import writing_to
from corpusmill.progress import Progress, counter
from corpusmill.registry import Layout, find_kind
from corpusmill.text import counted
from corpusmill.transforms.signals import STRICT_QUALITY
from corpusmill.transforms.spacing import BROKEN_WORDS
from corpusmill.warehouse.health.outlets import OutletHealth, release_condition
from corpusmill.warehouse.release.excerpts import Excerpts
from corpusmill.warehouse.release.manifest import WITHHELD, Crossing, Excerpt, Funnel, Selection
from corpusmill.warehouse.release.ngrams import Letters
from corpusmill.warehouse.release.overlap import Overlap
from corpusmill.warehouse.release.rows import Found, added_columns, step_of
from corpusmill.warehouse.release.sites import Sites
from corpusmill.warehouse.storage.removals import Removals
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.views import sql_name, sql_text

_BATCH_ROWS = 2048
_CACHED_ROWS = 128  # Their n-grams fit in the processor's cache.
_KEEPS_FIRST = ("train", "test", "validation")


def find_columns(
    home: Home, sql: duckdb.DuckDBPyConnection, kind: str, rows: str, languages: Iterable[Language]
) -> Found:
    """What `rows`, a FROM clause, can fill. A table that was stored before a column existed may lack it."""
    layout, present = find_kind(kind).release, sql.sql(f"FROM {rows}").columns

    def values(name: str) -> set[str]:
        return {one for (one,) in sql.execute(f"SELECT DISTINCT {sql_name(name)} FROM {rows}").fetchall()} - {None}

    def is_filled(name: str) -> bool:
        return sql.execute(f"SELECT count({sql_name(name)}) > 0 FROM {rows}").fetchall()[0][0]

    own = [name for name in layout.columns if name in present and (name not in layout.predicted or is_filled(name))]
    configured = [name for language in languages for name in language.categories]
    classes = {name: layout.class_names(name, values(name), configured) for name in layout.classes}
    return Found(own, _used_columns(home, sql, kind, rows), classes)


def _used_columns(home: Home, sql: duckdb.DuckDBPyConnection, kind: str, rows: str) -> list[pa.Field]:
    """The added columns that belong to `rows`, a FROM clause: those with a value, and those of their steps."""
    present = sql.sql(f"FROM {rows}").columns
    if not (added := [field for field in added_columns(home, kind) if field.name in present]):
        return []
    tests = [
        f"bool_or({sql_name(field.name)} IS NOT NULL OR list_contains(steps, {sql_text(step_of(field))}))"
        for field in added
    ]
    return list(compress(added, sql.execute(f"SELECT {', '.join(tests)} FROM {rows}").fetchall()[0]))


def most_rows(counts: Sequence[int], share: float) -> int:
    """The most rows that each outlet may keep, such that none has more than `share` of all that are kept."""
    low, high = 0, max(counts)
    while low < high:
        middle = (low + high + 1) // 2
        fits = middle / sum(min(count, middle) for count in counts) <= share
        low, high = (middle, high) if fits else (low, middle - 1)
    return low


@dataclass
class Chooser:
    """Each step narrows the table `chosen`, and counts what it left out."""

    sql: duckdb.DuckDBPyConnection
    selection: Selection
    layout: Layout
    aliases: Aliases

    def __post_init__(self) -> None:
        self.funnel = Funnel()
        self.held_back: list[tuple[OutletHealth, int]] = []  # Each unhealthy outlet, with the rows that it lost.
        self._outlets = self._stored_outlets()
        self.sql.execute(f"CREATE VIEW candidates AS FROM {find_kind(self.selection.kind).view} WHERE {self._scope()}")
        self.sql.execute("CREATE TABLE chosen AS SELECT id, outlet, split, crosses FROM candidates")

    def choose(self, removals: Removals, sites: Sites, misread: Sequence[OutletHealth], hold_out: str | None) -> None:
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
        self._hold_back_misread(misread)
        self._keep("held_out", hold_out)
        if self.selection.quality:
            self._require_quality()
            self._keep("low_quality", f"quality >= {STRICT_QUALITY}::FLOAT")

    def any_crawled(self) -> bool:
        return bool(self._all("SELECT 1 FROM candidates WHERE run IS NOT NULL LIMIT 1"))

    def count(self) -> int:
        return self._all("SELECT count(*) FROM chosen")[0][0]

    def collected(self) -> dict[str, int]:
        """The chosen rows by how they came. The name of an imported file is the maker's own business."""
        return dict(
            self._all(
                """SELECT CASE WHEN source IS NULL THEN 'crawl'
                    WHEN regexp_full_match(source, 'wayback|wordpress|(ccnews|commoncrawl):.*')
                    THEN split_part(source, ':', 1) ELSE 'import' END, count(*) n
                FROM candidates SEMI JOIN chosen USING (id) GROUP BY 1 ORDER BY n DESC, 1"""
            )
        )

    def leave_out_damaged(self) -> None:
        """Rows that were stored before the column existed stay."""
        if "damage" in table_schema(self.selection.kind).names and "damage" in self.sql.sql("FROM candidates").columns:
            self._keep("damaged", f"damage IS NULL OR damage NOT IN {BROKEN_WORDS}")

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

    def leave_out_shared_text(
        self, overlaps: Sequence[Overlap], drops_excerpts: bool, progress: Progress
    ) -> list[Excerpt]:
        """One reading of the text finds what overlaps a benchmark, and what lies inside a row of another split."""
        listed = self.sql.sql(
            """SELECT id, split FROM (SELECT id, split, row_number() OVER () AS position FROM candidates)
            SEMI JOIN chosen USING (id) ORDER BY position"""
        ).to_arrow_table()
        ids, splits = listed["id"].combine_chunks(), listed["split"].to_pylist()
        ranks = np.array([_KEEPS_FIRST.index(split) if split in _KEEPS_FIRST else 0 for split in splits], np.int8)
        overlapping = np.zeros((len(overlaps), len(ids)), bool)
        start, advance = 0, counter(progress, "Comparing texts", len(ids))
        with writing_to(gettempdir()), TemporaryDirectory(prefix="corpusmill-") as scratch:
            excerpts = Excerpts(ranks, Path(scratch))
            for batch in self.batches("body, title" if overlaps else "body"):
                for offset in range(0, len(batch), _CACHED_ROWS):
                    texts = [Letters.of(column) for column in batch.slice(offset, _CACHED_ROWS).columns]
                    rows = start + offset + np.arange(len(texts[0].ends))
                    if drops_excerpts:
                        excerpts.add(rows, texts[0])
                    for overlap, found in zip(overlaps, overlapping, strict=True):
                        found[rows[np.concatenate([overlap.among(column) for column in texts])]] = True
                start += len(batch)
                advance(len(batch))
            inside = excerpts.crossing(overlaps_any := np.logical_or.reduce(overlapping))
        for overlap, found in zip(overlaps, overlapping, strict=True):
            overlap.benchmark.rows = int(found.sum())
        self._leave_out_ids("benchmark_overlap", ids.filter(overlaps_any).to_pylist())
        left_out = [Excerpt(ids[row].as_py(), splits[row], ids[story].as_py()) for row, story in inside.items()]
        self._leave_out_ids("excerpt", [excerpt.id for excerpt in left_out])
        return sorted(left_out, key=lambda excerpt: excerpt.id)

    def cap_outlets(self, share: float, released: set[str]) -> None:
        """A large outlet keeps the rows that were `released` before, and then those whose ids have the least hash."""
        by_outlet: dict[str, list[str]] = {}
        for outlet, ids in self._all("SELECT outlet, list(id) FROM chosen GROUP BY outlet"):
            by_outlet.setdefault(self.aliases.resolve(outlet), []).extend(ids)
        if not by_outlet:
            return
        if not (most := most_rows([len(ids) for ids in by_outlet.values()], share)):
            least = math.ceil(1000 / len(by_outlet)) / 1000
            raise CorpusmillError(
                f"The rows come from {counted(len(by_outlet), 'outlet')}, so one must have more than {share:g} of "
                f"them. Give `max_outlet_share={least:g}` or more, or select more outlets."
            )

        def rank(row_id: str) -> tuple[bool, int]:
            return row_id not in released, xxh3_64_intdigest(row_id.encode(), seed=1)

        self._leave_out_ids("outlet_cap", [one for ids in by_outlet.values() for one in sorted(ids, key=rank)[most:]])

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
        conditions = [f"language IN ({', '.join(map(sql_text, chosen.languages))})"]
        if chosen.outlets:
            conditions.append(f"outlet IN ({', '.join(map(sql_text, sorted(self._outlets)))})")
        if chosen.since:
            conditions.append(f"published_on >= DATE '{chosen.since}'")
        if chosen.until:
            conditions.append(f"published_on <= DATE '{chosen.until}'")
        return " AND ".join(conditions)

    def _stored_outlets(self) -> set[str]:
        """The selected outlets, under every name that they are stored by."""
        kind, languages = find_kind(self.selection.kind), self.selection.languages
        query = f"""SELECT language, outlet FROM (SELECT language, outlet FROM {kind.view}
            UNION SELECT language, outlet FROM {kind.rejects_view} WHERE reason IN $2::VARCHAR[])
            WHERE language IN $1::VARCHAR[]"""
        found = self._all(query, [list(languages), list(WITHHELD)])
        if empty := sorted(set(languages) - {language for language, _ in found}):
            raise CorpusmillError(f"There are no {self.layout.noun} in `{empty[0]}` to release. Crawl or import first.")
        stored = {outlet for _, outlet in found}
        names = {name: self.aliases.all_names(name, stored) for name in self.selection.outlets}
        if unknown := sorted(name for name in names if not names[name] & stored):
            raise CorpusmillError(
                f"There are no {self.layout.noun} in `{'` or `'.join(languages)}` from {', '.join(unknown)}. "
                f"The outlets are {', '.join(sorted(stored)[:40])}."
            )
        return set().union(*names.values())

    def _hold_back_misread(self, misread: Sequence[OutletHealth]) -> None:
        sizes = "SELECT outlet, count(*) FROM chosen GROUP BY outlet"
        before = Counter(dict(self._all(sizes)))
        self._keep("held_out", release_condition(misread))
        lost = before - Counter(dict(self._all(sizes)))
        self.held_back = [(health, lost[health.outlet]) for health in misread if health.outlet in lost]

    def _require_quality(self) -> None:
        noun = self.layout.noun
        if "quality" not in table_schema(self.selection.kind).names:
            raise CorpusmillError(f'There is no `quality` score for {noun}. Leave out `quality="strict"`.')
        scores = "count(quality)" if "quality" in self.sql.sql("FROM candidates").columns else "0"
        if unscored := self._all(f"SELECT count(*) - {scores} FROM candidates SEMI JOIN chosen USING (id)")[0][0]:
            raise CorpusmillError(
                f"{unscored:,} of these {noun} were stored without a `quality` score. "
                "Run `corpusmill rebuild` to score them, and release again."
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

    def _leave_out_ids(self, reason: str, ids: Sequence[str]) -> None:
        self.sql.register("unwanted", pa.table({"id": pa.array(ids, pa.string())}))
        self._leave_out(reason, "id IN (FROM unwanted)")

    def _leave_out(self, reason: str, condition: str, parameters: list[object] | None = None) -> None:
        if count := self._all(f"DELETE FROM chosen WHERE {condition}", parameters)[0][0]:
            self.funnel.left_out[reason] = self.funnel.left_out.get(reason, 0) + count

    def _all(self, query: str, parameters: list[object] | None = None) -> list[tuple]:
        return self.sql.execute(query, parameters).fetchall()
