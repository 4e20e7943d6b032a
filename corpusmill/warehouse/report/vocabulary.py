"""Words and unique words in each split, as in the Romanian paper's Table 1."""

from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING

from corpusmill.records import SPLITS
from corpusmill.warehouse.storage.catalog import sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_WORDS_READ = 16_000_000  # In a larger corpus, the large splits are sampled.
_SMALL_SPLIT_WORDS = 1_000_000  # So much of each split is always read.

# Only distinct tokens are cleaned: a WHERE on `word` would be pushed down to every token, at four times the cost.
_COUNTS = r"""
WITH sampled AS NOT MATERIALIZED (
    SELECT body, words, CASE {parts} END::USMALLINT AS part, hash(id) / 2 ** 64 / ($1::DOUBLE[])[part] AS draw
    FROM articles WHERE draw <= 1
), tokens AS (
    SELECT part, token, bool_or(in_half) AS in_half
    FROM (
        SELECT part, draw < 0.5 AS in_half, unnest(string_split(replace(body, chr(10), ' '), ' ')) AS token
        FROM sampled
    ) GROUP BY part, token
), cleaned AS (
    SELECT part, lower(regexp_extract(token, '\pL(?:.*[\pL\pM])?')) AS word, bool_or(in_half) AS in_half
    FROM tokens GROUP BY part, word
)
FROM (SELECT part, count_if(word <> ''), count_if(word <> '' AND in_half) FROM cleaned GROUP BY part)
JOIN (SELECT part, sum(words), sum(words * (draw < 0.5)::INT) FROM sampled GROUP BY part) USING (part)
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
    counts = sql.execute(_COUNTS.format(parts=parts), [[size.share_read for size in sizes]]).fetchall()
    for part, unique, unique_in_half, words, words_in_half in counts:
        size = sizes[part - 1]
        size.unique_words = unique
        if unique_in_half and 0 < words_in_half < words:
            # Heaps' law: the vocabulary grows as a power of the text, here the power seen from half the sample to all.
            power = min(log(unique / unique_in_half, words / words_in_half), 1)
            size.unique_words = round(unique * (size.words / words) ** power)
    return sizes
