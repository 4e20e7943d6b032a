"""What the index holds of each row."""

from datetime import date
from typing import Any

import msgspec
import tantivy

from corpusmill.warehouse.search.folding import Folding

VERSION = 1  # Raise it when this file or the folding changes, and every index is made again.
FACETS = (
    "language", "outlet", "category", "split", "reason", "run", "source",
    "year", "month", "day", "collected", "quality", "photo",
)  # fmt: skip
WITHHELD = ("gone", "opt_out")  # The text of these rejects is neither indexed nor shown.


class Hit(msgspec.Struct, array_like=True):
    """A row, as the index stores it: a page of hits from the table would take a whole row group for each."""

    id: str
    capture: str | None = None
    url: str | None = None
    title: str | None = None
    body: str | None = None
    outlet: str | None = None
    language: str | None = None
    category: str | None = None
    split: str | None = None
    reason: str | None = None
    detail: str | None = None
    duplicate_of: str | None = None
    published_on: date | None = None
    words: int | None = None
    quality: float | None = None
    run: str | None = None
    source: str | None = None
    batch: int | None = None
    image_path: str | None = None
    fetched_at: date | None = None  # Its day, in UTC.


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="whitespace")
    builder.add_bytes_field("hit", stored=True)
    builder.add_integer_field("row", indexed=True)
    for name in FACETS:
        builder.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
    for name in ("day_number", "newest", "oldest", "random", "words"):
        builder.add_integer_field(name, fast=True)
    builder.add_float_field("exact_quality", fast=True)
    return builder.build()


SCHEMA = _schema()
decode_hit = msgspec.msgpack.Decoder(Hit).decode


def document(hit: Hit, encoded: bytes, row: int, digest: int, folding: Folding) -> tantivy.Document:
    """`digest` is a signed hash of what identifies the row. It gives the random order, and breaks ties of dates."""
    made = tantivy.Document()
    title = folding.fold(hit.title or "")
    for text in (title, title, folding.fold(hit.body or "")):  # A word of the title counts twice in the ranking.
        made.add_text("text", text)
    made.add_bytes("hit", encoded)
    made.add_integer("row", row)
    day = str(hit.published_on or "")
    quality = round(hit.quality, 6) if hit.quality is not None and 0 <= hit.quality <= 1 else None
    tenth = None if quality is None else f"{min(int(quality * 10 + 1e-6), 9) / 10}"
    derived: dict[str, Any] = {"year": day[:4], "month": day[:7], "day": day, "quality": tenth}
    derived |= {"collected": str(hit.fetched_at or ""), "photo": hit.image_path and "yes"}
    for name in FACETS:
        made.add_text(name, (derived[name] if name in derived else getattr(hit, name)) or "")
    number = hit.published_on.toordinal() if hit.published_on else 0
    if number:
        made.add_integer("day_number", number)
    # Hits come in falling order of these, so undated rows are last either way.
    made.add_integer("newest", number << 32 | digest & 0xFFFFFFFF)
    made.add_integer("oldest", (number and date.max.toordinal() + 1 - number) << 32 | digest & 0xFFFFFFFF)
    made.add_integer("random", digest)
    made.add_integer("words", hit.words or 0)
    if quality is not None:
        made.add_float("exact_quality", quality)
    return made
