"""The Arrow schemas: the columns that every kind of document has, and the tables of history."""

import pyarrow as pa

from corpusmill.transforms.columns import MOMENT

_HEAD = [
    pa.field("id", pa.string()),
    pa.field("url", pa.string()),
    pa.field("outlet", pa.string()),
    pa.field("language", pa.string()),
    pa.field("title", pa.string()),
    pa.field("body", pa.string()),
    pa.field("author", pa.string()),
    pa.field("published_at", MOMENT),
    pa.field("published_on", pa.date32()),  # The calendar day in the outlet's zone.
    pa.field("fetched_at", MOMENT),
]
_TAIL = [
    pa.field("split", pa.string()),
    pa.field("reason", pa.string()),  # Null for a row that is kept.
    pa.field("detail", pa.string()),
    pa.field("duplicate_of", pa.string()),
    pa.field("similar_to", pa.string()),  # The closest earlier look-alike, whose split this row took.
    pa.field("crosses", pa.list_(pa.string())),  # Earlier look-alikes that sit in another split all the same.
    pa.field("run", pa.string()),
    pa.field("source", pa.string()),
    pa.field("line", pa.int64()),
    pa.field("batch", pa.int32()),
    pa.field("addresses", pa.list_(pa.string())),  # `article_key` of the canonical, final and requested addresses.
    pa.field("capture", pa.string()),  # Its entry in the archive. An article keeps the `id` of its first.
    pa.field("requested_url", pa.string()),  # Null for a row of a table.
    pa.field("evidence", pa.string()),  # That a page is the story which was asked for: see `transforms.notices`.
    pa.field("steps", pa.list_(pa.string())),  # The user's own steps that this row went through.
    pa.field("extra", pa.map_(pa.string(), pa.string())),
]


def document_schema(*own_columns: pa.Field) -> pa.Schema:
    """The columns that every kind of document has, around those of one kind."""
    return pa.schema([*_HEAD, *own_columns, *_TAIL])


RUNS = pa.schema(
    [
        pa.field("run", pa.string()),
        pa.field("outlet", pa.string()),
        pa.field("language", pa.string()),
        pa.field("started_at", MOMENT),
        pa.field("finished_at", MOMENT),
        pa.field("status", pa.string()),
        pa.field("found", pa.int32()),
        pa.field("fetched", pa.int32()),
        pa.field("kept", pa.int32()),
        pa.field("rejected", pa.int32()),
        pa.field("failed", pa.int32()),
        pa.field("blocked", pa.int32()),
        pa.field("routes", pa.list_(pa.string())),
        pa.field("error", pa.string()),
    ]
)

EVALUATIONS = pa.schema(
    [
        pa.field("evaluated_at", MOMENT),
        pa.field("model", pa.string()),
        pa.field("recipe", pa.string()),
        pa.field("release", pa.string()),
        pa.field("release_hash", pa.string()),
        pa.field("split", pa.string()),
        pa.field("metric", pa.string()),
        pa.field("value", pa.float64()),
        pa.field("low", pa.float64()),
        pa.field("high", pa.float64()),
        pa.field("documents", pa.int32()),
    ]
)
