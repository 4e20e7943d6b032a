"""The steps of haiku, which give each its form."""

from contextlib import suppress

import pyarrow as pa

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.prosody.dictionary import require_dictionary
from corpusmill.kinds.haiku.prosody.form import READING_NAMES, check, exact_phrases, fault_of
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS, one_line
from corpusmill.records import Document, ImportedRow, Reject
from corpusmill.registry import step
from corpusmill.transforms.steps import Context

_LARGEST_SCORE = 1e30
_FORM = {
    "reading": str,
    "guessed": bool,  # The reading is our guess, and so are the morae.
    "morae": pa.int32(),
    "is_575": bool,
    "kigo": str,
    "season": str,
    "kireji": list[str],
}


def check_rows(rows: list[ImportedRow]) -> None:
    """Stop an import that could not be finished, before any of it is accepted."""
    if any(row.language != "ja" for row in rows):
        raise CorpusmillError('The kind `haiku` is for Japanese haiku. Give `language="ja"`.')
    try:
        require_dictionary("")
    except CorpusmillError:
        for row in rows:
            if not (row.problem or fault_of(row.body) or exact_phrases(row.body, _take_reading(dict(row.extra)))):
                require_dictionary(row.body)


@step(measures=True)
def check_text(haiku: Document) -> Reject | None:
    reason = fault_of(haiku.body)
    if reason == "too_long":
        haiku.body = haiku.body[:MAX_CHARACTERS]
    return Reject(reason) if reason else None


@step(columns=_FORM, measures=True)
def read_form(haiku: Document, context: Context) -> None:
    form = check(haiku.body, _take_reading(haiku.extra), context.data)
    vars(haiku).update({name: getattr(form, name) for name in _FORM}, body=one_line(haiku.body))


@step(columns={"score": pa.float32(), "model": str})
def keep_origin(haiku: Document) -> None:
    """A higher score is better: the model's own, or the imported file's. A haiku that a person wrote has no model."""
    haiku.model = haiku.extra.pop("model", None)
    with suppress(KeyError, ValueError):
        if abs(float(haiku.extra["score"])) < _LARGEST_SCORE:
            haiku.score = float(haiku.extra.pop("score"))


def _take_reading(extra: dict[str, str]) -> str | None:
    """A release that comes back brings our own guesses, which are no more exact for that."""
    guessed = extra.pop("guessed", "").lower() == "true"
    reading = next((extra.pop(name) for name in READING_NAMES if name in extra), None)
    return None if guessed else reading


STEPS = [check_text, read_form, keep_origin]
