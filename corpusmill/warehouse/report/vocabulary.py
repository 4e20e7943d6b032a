"""Words and unique words in each split, as in the Romanian paper's Table 1."""

from dataclasses import dataclass
from math import log2
from typing import TYPE_CHECKING

from corpusmill.records import SPLITS
from corpusmill.warehouse.catalog import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_WORDS_READ = 16_000_000  # In a larger corpus, the large splits are sampled.
_SMALL_SPLIT_WORDS = 1_000_000  # So much of each split is always read.

# Only distinct tokens are cleaned: a WHERE on `word` would be pushed down to every token, at four times the cost.
_UNIQUE_WORDS = r"""
WITH drawn AS (
    SELECT body, CASE {parts} END::USMALLINT AS part, hash(id) / 2 ** 64 / (?::DOUBLE[])[part] AS draw FROM articles
), tokens AS (
    SELECT part, token, bool_or(in_half) AS in_half
    FROM (
        SELECT part, draw < 0.5 AS in_half, unnest(string_split(replace(body, chr(10), ' '), ' ')) AS token
        FROM drawn WHERE draw <= 1
    ) GROUP BY part, token
), words AS (
    SELECT part, lower(regexp_extract(token, '\pL(?:.*[\pL\pM])?')) AS word, bool_or(in_half) AS in_half
    FROM tokens GROUP BY part, word
)
SELECT part, count_if(word <> ''), count_if(word <> '' AND in_half) FROM words GROUP BY part
"""


@dataclass
class SplitSize:
    language: str
    split: str
    articles: int
    words: int
    share_read: float = 1
    unique_words: int = 0


def split_sizes(sql: "DuckDBPyConnection", *, exact: bool = False) -> list[SplitSize]:
    rows = sql.execute(
        """SELECT language, split, count(*), sum(words) FROM articles
        GROUP BY language, split ORDER BY language, list_position(?, split)""",
        [list(SPLITS)],
    ).fetchall()
    sizes = [SplitSize(*row) for row in rows]
    if not sizes:
        return []
    share = _WORDS_READ / max(sum(size.words for size in sizes), 1)
    for size in sizes:
        size.share_read = 1 if exact else min(1, max(share, _SMALL_SPLIT_WORDS / max(size.words, 1)))

    parts = " ".join(
        f"WHEN language = {sql_text(size.language)} AND split = {sql_text(size.split)} THEN {part}"
        for part, size in enumerate(sizes, 1)
    )
    counts = sql.execute(_UNIQUE_WORDS.format(parts=parts), [[size.share_read for size in sizes]]).fetchall()
    for part, in_sample, in_half in counts:
        size = sizes[part - 1]
        # Heaps' law: each doubling of the text multiplies the vocabulary as the last doubling did.
        size.unique_words = round(in_sample * min(in_sample / max(in_half, 1), 2) ** -log2(size.share_read))
    return sizes
