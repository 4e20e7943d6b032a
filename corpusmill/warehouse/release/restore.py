"""From a links-only release to a full one, with the text that this warehouse has for its addresses."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import dataset

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.registry import find_kind
from corpusmill.tabular import write_csv
from corpusmill.transforms import masking
from corpusmill.transforms.sketches import text_key
from corpusmill.transforms.steps import too_short
from corpusmill.transforms.urls import article_key
from corpusmill.transforms.words import count_words
from corpusmill.warehouse.release.drafts import ReleaseResult, drafting, refuse_empty_splits
from corpusmill.warehouse.release.maintenance import require_intact
from corpusmill.warehouse.release.manifest import Funnel, Manifest, RepeatedLine, read_manifest
from corpusmill.warehouse.release.rows import Columns, body_hashes, step_of
from corpusmill.warehouse.release.selection import find_columns
from corpusmill.warehouse.release.shards import write_contents
from corpusmill.warehouse.release.sites import Sites
from corpusmill.warehouse.storage.views import sql_name, sql_text

_KEPT_AS_LISTED = ("id", "url", "outlet", "language", "split", "published_at", "published_on", "category_raw")
_NOT_ABOUT_TEXT = ("name", "splits")
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Links:
    manifest: Manifest
    rows: pa.Table

    @classmethod
    def read(cls, folder: Path) -> "Links":
        manifest = read_manifest(folder)
        if not manifest.links_only:
            raise CorpusmillError(f"{folder} has its text already. Only a links-only release needs restoring.")
        if "url" not in manifest.columns:
            raise CorpusmillError(f"{folder} was made without the `url` column, so its text cannot be fetched.")
        require_intact(folder)
        return cls(manifest, dataset.dataset([folder / path for path in manifest.files]).to_table())

    def languages(self, settings: Settings) -> dict[str, Language]:
        """Under other settings than its maker's, the pages would give other text."""
        for code, profile in self.manifest.own_profiles.items():
            own = settings.tables.get("languages", {}).get(code, {})
            if differing := [key for key in profile if key not in _NOT_ABOUT_TEXT and own.get(key) != profile[key]]:
                raise CorpusmillError(
                    f"{self.manifest.label} was made with another `{differing[0]}` for `{code}`. "
                    f"Copy the [languages.{code}] table from its README.md into corpusmill.toml."
                )
        known = load_languages(settings)
        return {code: find_language(code, known) for code in self.manifest.languages}


@dataclass(frozen=True)
class Restored:
    release: ReleaseResult
    outcomes: dict[str, int]  # Rows by `same`, `changed`, `gone`, `failed`, `no_address` or a reject's reason.
    report: Path  # A CSV file of all but the `same` ones.


def restore_text(
    home: Home, settings: Settings, links: Links, fetched: Mapping[str, str], name: str, out: Path | None
) -> Restored:
    """Ids, splits and labels stay as listed. The text is masked as the original was."""
    original = links.manifest
    fields = ("kind", "language", "language_name", "description", "selection", "settings", "profile", "boilerplate")
    manifest = Manifest(name=name, restored_from=original.hash, **{field: getattr(original, field) for field in fields})
    manifest.profiles = original.profiles
    languages, report = links.languages(settings), home.releases / f"{name}.restored.csv"
    with drafting(home, settings, name, out) as draft:
        _match(draft.sql, draft.sites, links, fetched)
        matched = "documents SEMI JOIN matches ON id = stored"
        found = find_columns(home, draft.sql, original.kind, matched, languages.values())
        listed = {name: tuple(original.classes.get(name, ())) for name in found.classes if name in original.columns}
        found = replace(found, added=list(filter(step_of, found.added)), classes={**found.classes, **listed})
        columns = Columns(original.kind, found, omit=(), links_only=False)
        mask, batches = original.masked is not None, _batches(draft.sql, links, columns)
        if original.boilerplate:
            batches = _without_lines(batches, original.boilerplate, mask, languages)
        damaged_photos = write_contents(home, draft.staged, manifest, columns, batches, mask=mask)
        outcomes = _report(draft.sql, draft.staged, manifest, report)
        lost = {outcome: count for outcome, count in outcomes.items() if outcome not in ("same", "changed")}
        manifest.funnel = Funnel(stored=original.rows, left_out=lost)
        remedy = f"{report} gives the result for each URL, and `corpusmill status` gives the cause."
        refuse_empty_splits(manifest, remedy + " A private host needs `allow_hosts=`." * ("failed" in lost))
        return Restored(draft.commit(manifest, damaged_photos), outcomes, report)


def _match(sql: duckdb.DuckDBPyConnection, sites: Sites, links: Links, fetched: Mapping[str, str]) -> None:
    """The table `matches`: each link with its stored page, or with why it has none that can be used."""
    urls = links.rows["url"].to_pylist()
    listed = {
        "position": range(len(urls)),
        "link": links.rows.to_struct_array(),
        "address": pa.array(map(article_key, urls), pa.string()),
        "fetch_outcome": pa.array([fetched.get(url, "no_address") for url in urls], pa.string()),
    }
    sql.register("links", pa.table(listed))
    views = find_kind(links.manifest.kind)
    sql.execute(
        f"""CREATE VIEW documents AS FROM {views.view}
        UNION ALL BY NAME FROM {views.rejects_view} WHERE reason <> 'superseded'"""
    )
    sql.register("reserved", sites.reserved(sql, "documents"))
    sql.execute(
        f"""CREATE TABLE matches AS WITH pages AS (
            SELECT id AS stored, unnest(addresses) AS address FROM documents
            UNION SELECT duplicate_of, unnest(addresses) FROM {views.rejects_view} WHERE reason = 'superseded'
        ), shared AS (SELECT address FROM links GROUP BY address HAVING count(DISTINCT link.body_sha256) > 1)
        SELECT position, link, stored, CASE
            WHEN stored IS NULL THEN replace(fetch_outcome, 'stored', 'failed')
            WHEN reason = 'notice' THEN 'failed'
            WHEN reason IN ('gone', 'opt_out') THEN reason
            WHEN stored IN (FROM reserved) THEN 'opt_out'
            -- A section's address, say. Its page is none of the stories that were listed under it.
            WHEN address IN (FROM shared) AND (stored <> link.id OR line IS NULL) THEN 'no_address'
            WHEN duplicate_of IS NULL THEN reason END AS problem  -- A copy of another stored article has its own text.
        FROM links LEFT JOIN pages USING (address)
        LEFT JOIN (SELECT id AS stored, url, line, reason, duplicate_of FROM documents) USING (stored)
        QUALIFY row_number() OVER (PARTITION BY position ORDER BY stored <> link.id,
            reason IS NOT NULL,
            reason NOT IN ('gone', 'opt_out'), duplicate_of IS NULL, url IS DISTINCT FROM link.url, stored) = 1"""
    )


def _batches(sql: duckdb.DuckDBPyConnection, links: Links, columns: Columns) -> Iterator[pa.RecordBatch]:
    listed = {name: f"matched.link.{name}" for name in _KEPT_AS_LISTED if name in links.manifest.columns}
    for name in columns.layout.classes.keys() & links.manifest.columns.keys():
        names = ", ".join(map(sql_text, links.manifest.classes.get(name, ())))
        listed[name] = f"[{names}][matched.link.{sql_name(name)} + 1]" if names else "NULL::VARCHAR"
    query = f"""SELECT {columns.select(**listed)}
        FROM documents JOIN (SELECT position, link, stored FROM matches WHERE problem IS NULL) matched
        ON documents.id = matched.stored ORDER BY matched.position"""
    yield from sql.sql(query).to_arrow_reader(_BATCH_ROWS)


def _without_lines(
    batches: Iterator[pa.RecordBatch], lines: list[RepeatedLine], mask: bool, languages: Mapping[str, Language]
) -> Iterator[pa.RecordBatch]:
    """Version 0.1.0 hashed each body without the lines that its manifest lists."""
    listed, hide = {(line.outlet, int(line.hash, 16)) for line in lines}, masking.mask if mask else str
    for batch in batches:
        kept = []
        for row in batch.to_pylist():
            outlet = hide(row["outlet"])
            body = "\n".join(line for line in row["body"].split("\n") if (outlet, text_key(hide(line))) not in listed)
            row |= {"words": row["words"] + count_words(body) - count_words(row["body"]), "body": body}
            if not too_short(row["words"], languages[row["language"]]):
                kept.append(row)
        yield pa.RecordBatch.from_pylist(kept, batch.schema)


def _report(sql: duckdb.DuckDBPyConnection, staged: Path, manifest: Manifest, report: Path) -> dict[str, int]:
    hashes: dict[str, str] = {}
    for path in manifest.files:
        with pq.ParquetFile(staged / path) as shard:
            for rows in shard.iter_batches(_BATCH_ROWS, columns=["id", "body"]) if path.startswith("data/") else ():
                hashes.update(zip(rows["id"].to_pylist(), body_hashes(rows["body"]), strict=True))
    listed = "SELECT link.id, link.url, link.split, link.body_sha256, problem FROM matches ORDER BY position"
    outcomes: Counter[str] = Counter()
    differences = []
    for row_id, url, split, expected, problem in sql.execute(listed).fetchall():
        found = hashes.get(row_id)
        outcome = problem or ("too_short" if not found else "same" if found == expected else "changed")
        outcomes[outcome] += 1
        if outcome != "same":
            differences.append((row_id, url, split, outcome))
    with replacing(report) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        write_csv(differences, ["id", "url", "split", "outcome"], stream)
    return dict(outcomes.most_common())
