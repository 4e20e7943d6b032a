"""One score for a poem: 0.1 for length, 0.3 for tone and 0.6 for rhyme."""

from typing import Any, Literal

from msgspec import Struct, structs

from corpusmill.kinds.poems.prosody.forms import FREE_VERSE, form_named, nearest_form
from corpusmill.kinds.poems.prosody.lines import lines_of, read_stanzas
from corpusmill.kinds.poems.prosody.paper import paper_parts
from corpusmill.kinds.poems.prosody.standard import Fault, standard_parts

RuleSet = Literal["standard", "paper"]
_DIGITS = 6  # So that a score of nine tenths is not a hair under 0.9.


class PoemScore(Struct):
    score: float
    length: float
    tone: float
    rhyme: float
    genre: str
    scored_as: str  # The genre; for free verse, the nearest of the five.

    def fields(self) -> dict[str, Any]:
        return structs.asdict(self)


def score_poem(
    text: str, genre: str | None = None, rules: RuleSet = "standard", faults: list[Fault] | None = None
) -> PoemScore:
    """Unless `genre` names one of the five forms, the line lengths decide. The standard rules fill `faults`."""
    form, in_form = form_named(genre) if genre else None, True
    stanzas = read_stanzas(text) if rules == "standard" or not form else []
    if not form:
        form, in_form = nearest_form(list(map(len, lines_of(stanzas))))
    length, tone, rhyme = standard_parts(stanzas, form, faults) if rules == "standard" else paper_parts(text, form)
    return PoemScore(
        round(0.1 * length + 0.3 * tone + 0.6 * rhyme, _DIGITS),
        round(length, _DIGITS),
        round(tone, _DIGITS),
        round(rhyme, _DIGITS),
        form.name if in_form else FREE_VERSE,
        form.name,
    )
