"""What a poem model is tested on: the user's prompts and prose, or a release's test split."""

from pathlib import Path
from typing import NamedTuple

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.corpus import poem_rows
from corpusmill.kinds.poems.lexicon import Lexicon
from corpusmill.kinds.poems.pairs import Prompts
from corpusmill.kinds.poems.prompts import asking_for, form_asked_for
from corpusmill.kinds.poems.prosody.forms import FORMS, GENRE_COLUMNS, LUC_BAT, Form, form_named
from corpusmill.kinds.poems.prosody.lines import MAX_CHARACTERS
from corpusmill.kinds.poems.rewriting import prose_passages
from corpusmill.tabular import Row, read_table
from corpusmill.training.release import Release

BLIND, POEM_TO_POEM = "blind", "poem-to-poem"
TESTS = (LUC_BAT.name, BLIND, *list(FORMS)[1:], POEM_TO_POEM)


class Case(NamedTuple):
    test: str
    text: str  # A prompt; for poem-to-poem, the prose.
    form: Form | None
    reference: str | None = None  # The poem that the prompt was made from.


def read_cases(prompts: Path | None, prose: Path | None, encoding: str = "utf-8") -> list[Case]:
    """`prompts` has `prompt`, and `genre` unless the prompt names it. `prose` has `input`, in Vietnamese."""
    cases = []
    for row in _rows(prompts, {"prompt": ("prompt",), "poem": ("poem", "completion")}, encoding):
        prompt = row.values["prompt"]
        if not (form := form_named(row.values.get("genre", "")) or form_asked_for(prompt)):
            raise CorpusmillError(f"{prompts}, line {row.line}: neither `genre` nor the prompt names one of the forms.")
        cases.append(Case(form.name, asking_for(form, prompt), form, row.values.get("poem")))
    for row in _rows(prose, {"prose": ("prose", "input", "text")}, encoding):
        form = form_named(row.values.get("genre", "")) or LUC_BAT
        cases += [Case(POEM_TO_POEM, passage, form) for passage in prose_passages(row.values["prose"])[:1]]
    return cases


def release_cases(release: Release, lexicon: Lexicon) -> list[Case]:
    """The test split, with prompts made offline."""
    pairs = (pair for row in poem_rows(release, "test") for pair in Prompts().pairs(row, lexicon))
    return [Case(one.genre, asking_for(FORMS[one.genre], one.prompt), FORMS[one.genre], one.poem) for one in pairs]


def _rows(path: Path | None, columns: dict[str, tuple[str, ...]], encoding: str) -> list[Row]:
    if not path:
        return []
    needed = next(iter(columns))
    rows = list(read_table(path, {**columns, "genre": GENRE_COLUMNS}, required=[needed], encoding=encoding))
    for row in rows:
        if needed not in row.values:
            raise CorpusmillError(f"{path}, line {row.line}: {row.problem or f'no {needed}'}.")
        if max(map(len, row.values.values())) > MAX_CHARACTERS:
            raise CorpusmillError(f"{path}, line {row.line}: over the limit of {MAX_CHARACTERS:,} characters.")
    if not rows:
        raise CorpusmillError(f"{path} has no rows.")
    return rows
