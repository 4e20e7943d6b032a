"""Rows of haiku, each with its form."""

from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.prosody.dictionary import require_dictionary
from corpusmill.kinds.haiku.prosody.form import READING_NAMES, check, exact_phrases, fault_of
from corpusmill.kinds.haiku.prosody.seasons import SeasonWord, SeasonWords
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS, one_line
from corpusmill.kinds.haiku.season_words import season_words, store_season_words
from corpusmill.warehouse.storage.batches import Entry, RowEntry
from corpusmill.warehouse.storage.rows import Rules, date_columns, imported_columns
from corpusmill.warehouse.storage.schemas import document_schema

SCHEMA = document_schema(
    pa.field("reading", pa.string()),
    pa.field("guessed", pa.bool_()),  # The reading is our guess, and so are the morae.
    pa.field("morae", pa.int32()),
    pa.field("is_575", pa.bool_()),
    pa.field("kigo", pa.string()),
    pa.field("season", pa.string()),
    pa.field("kireji", pa.list_(pa.string())),
    pa.field("score", pa.float32()),  # Higher is better: the model's own, or a `score` column of the imported file.
    pa.field("model", pa.string()),  # Null for a haiku that a person wrote.
)
_LARGEST_SCORE = 1e30


def check_entries(entries: list[Entry]) -> None:
    """Stop an import that could not be finished, before any of it is accepted."""
    for entry in entries:
        if not isinstance(entry, RowEntry) or entry.row.language != "ja":
            raise CorpusmillError("Haiku are imported from tables, not WARC files, and with --language ja.")
    try:
        require_dictionary("")
    except CorpusmillError:
        for row in (entry.row for entry in entries if isinstance(entry, RowEntry)):
            if not (row.problem or fault_of(row.body) or exact_phrases(row.body, _take_reading(dict(row.extra)))):
                require_dictionary(row.body)


def make_rows(entries: list[Entry], rules: Rules) -> list[dict[str, Any]]:
    make_row = partial(_make_row, rules, season_words(rules.home))
    return [make_row(entry) for entry in entries if isinstance(entry, RowEntry)]


def _make_row(rules: Rules, words: SeasonWords, entry: RowEntry) -> dict[str, Any]:
    given, row = entry.row, imported_columns(entry)
    row |= date_columns([given.date_text], given.outlet, given.language, rules)
    if reason := row["reason"] or fault_of(given.body):
        return row | {"reason": reason} | ({"body": given.body[:MAX_CHARACTERS]} if reason == "too_long" else {})
    extra = dict(given.extra)
    form = check(given.body, _take_reading(extra), words)
    own = {"body": one_line(given.body), "score": _take_score(extra), "model": extra.pop("model", None), "extra": extra}
    return row | structs.asdict(form) | own


def _take_reading(extra: dict[str, str]) -> str | None:
    """A release that comes back brings our own guesses, which are no more exact for that."""
    guessed = extra.pop("guessed", "").lower() == "true"
    reading = next((extra.pop(name) for name in READING_NAMES if name in extra), None)
    return None if guessed else reading


def _take_score(extra: dict[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        if abs(float(extra["score"])) < _LARGEST_SCORE:
            return float(extra.pop("score"))
    return None


def import_season_words(home: Home, settings: Settings, words: list[SeasonWord]) -> int:
    """Replace the user's list, and look at the stored haiku again. Gives their number."""
    from corpusmill.warehouse.storage.rebuild import rebuild
    from corpusmill.warehouse.storage.setup import prepare_home

    prepare_home(home)
    store_season_words(home, words)
    return sum(tally.kept for tally in rebuild(home, settings, only=["haiku"]).values())
