"""Rows of Vietnamese poems, each with its genre and its scores under the standard rules."""

from typing import Any

import pyarrow as pa

from corpusmill.config.languages import Language
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.prosody.forms import GENRE_COLUMNS
from corpusmill.kinds.poems.prosody.lines import MAX_CHARACTERS, Line, is_vietnamese, lines_of, read_stanzas
from corpusmill.kinds.poems.prosody.scoring import score_poem
from corpusmill.transforms.filters import Rejection
from corpusmill.transforms.markup import count_tags, strip_tags
from corpusmill.transforms.normalise import normalise
from corpusmill.warehouse.storage.batches import Entry, RowEntry
from corpusmill.warehouse.storage.rows import Rules, date_columns, imported_columns
from corpusmill.warehouse.storage.schemas import document_schema

LANGUAGE = "vi"
_FEWEST_WORDS = 8
_QUOTED_CHARACTERS = 1000  # Of a text that is too long. The archive has all of it.

SCHEMA = document_schema(
    pa.field("genre_raw", pa.string()),
    pa.field("genre", pa.string()),
    pa.field("score", pa.float64()),
    pa.field("length", pa.float64()),
    pa.field("tone", pa.float64()),
    pa.field("rhyme", pa.float64()),
    pa.field("lines", pa.int32()),
    pa.field("words", pa.int32()),
)


def check_entries(entries: list[Entry]) -> None:
    if not all(isinstance(entry, RowEntry) for entry in entries):
        raise CorpusmillError("Poems are imported from tables, and not from web pages.")
    if any(entry.row.language != LANGUAGE for entry in entries if isinstance(entry, RowEntry)):
        raise CorpusmillError(f"`--kind poem` is for Vietnamese poems. Give --language {LANGUAGE}.")


def make_rows(entries: list[Entry], rules: Rules) -> list[dict[str, Any]]:
    return [_poem(entry, rules) for entry in entries if isinstance(entry, RowEntry)]


def _poem(entry: RowEntry, rules: Rules) -> dict[str, Any]:
    row, language = entry.row, rules.languages[LANGUAGE]
    columns = imported_columns(entry) | date_columns([row.date_text], row.outlet, row.language, rules)
    if row.problem:
        return columns
    if len(row.body) > MAX_CHARACTERS:
        size = f"{len(row.body):,} characters; the most is {MAX_CHARACTERS:,}"
        return columns | {"body": row.body[:_QUOTED_CHARACTERS], "reason": "too_long", "detail": size}
    genre_column = next(filter(row.extra.__contains__, GENRE_COLUMNS), "")
    body, genre_raw = _clean(row.body, language), row.extra.get(genre_column)
    lines, scored = lines_of(read_stanzas(body)), score_poem(body, genre_raw)
    reason, detail = _rejection(lines) or (None, None)
    return columns | {
        "title": _one_line(row.title, language),
        "author": _one_line(row.author, language),
        "body": body,
        "extra": {name: value for name, value in row.extra.items() if name != genre_column},
        "genre_raw": genre_raw,
        **{name: getattr(scored, name) for name in ("genre", "score", "length", "tone", "rhyme")},
        "lines": len(lines),
        "words": sum(map(len, lines)),
        "reason": reason,
        "detail": detail,
    }


def _clean(text: str, language: Language) -> str:
    text = normalise(text, language)
    # A line break in HTML is usually followed by one in the source, and together they are not a stanza break.
    return normalise(strip_tags(text.replace(">\n", ">")), language) if count_tags(text) else text


def _one_line(text: str | None, language: Language) -> str | None:
    return " ".join(_clean(text or "", language).split()) or None


def _rejection(lines: list[Line]) -> Rejection | None:
    words = [word for line in lines for word in line]
    if len(lines) < 2 or len(words) < _FEWEST_WORDS:
        return Rejection("too_short", f"{len(words)} words on {len(lines)} lines; the least is {_FEWEST_WORDS} on 2")
    return None if is_vietnamese(words) else Rejection("language", "not Vietnamese, or written without its marks")
