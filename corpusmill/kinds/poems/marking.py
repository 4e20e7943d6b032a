"""A poem as it is shown in a terminal, with each fault marked and explained."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len
from rich.style import Style

from corpusmill.kinds.poems.prosody.forms import FORMS, FREE_VERSE
from corpusmill.kinds.poems.prosody.lines import WORD, read_line
from corpusmill.kinds.poems.prosody.scoring import PoemScore
from corpusmill.kinds.poems.prosody.standard import Fault

_COLOURS = {"length": "magenta", "tone": "yellow", "rhyme": "red", "repetition": "cyan"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MARGIN = " " * 6


def summary(scored: PoemScore) -> str:
    form = FORMS[scored.scored_as].vietnamese
    genre = f"free verse, scored as {form}" if scored.genre == FREE_VERSE else form
    parts = f"length {scored.length:.2f}, tone {scored.tone:.2f}, rhyme {scored.rhyme:.2f}"
    return f"{genre}: {scored.score:.3f} ({parts})"


def marked(poem: str, faults: Sequence[Fault], *, colour: bool = False) -> str:
    by_line = defaultdict(list)
    for fault in faults:
        by_line[fault.line].append(fault)
    shown: list[str] = []
    number, paint = 0, _in_colour if colour else _unpainted
    for line in poem.strip().splitlines():
        printable = _CONTROLS.sub(" ", line).strip()  # Each word stays one word, since the faults count them.
        if read_line(line):
            number += 1
            shown.append(f"{paint(f'{number:>4}', 'dim')}  {printable}")
            shown += _notes(printable, by_line[number], paint) if number in by_line else ()
        else:
            shown.append(f"{_MARGIN}{printable}".rstrip())
    return "\n".join(shown)


def _notes(line: str, faults: list[Fault], paint: Callable[[str, str], str]) -> Iterator[str]:
    spans = [word.span() for word in WORD.finditer(line)]
    for fault in sorted(faults, key=lambda fault: fault.word or 0):
        start, end = spans[min(fault.word, len(spans)) - 1] if fault.word else (0, len(line))
        carets = " " * cell_len(line[:start]) + "^" * cell_len(line[start:end])
        yield paint(f"{_MARGIN}{carets} {fault.rule}: {fault.message}", _COLOURS[fault.rule])


def _in_colour(text: str, style: str) -> str:
    return Style.parse(style).render(text)


def _unpainted(text: str, style: str) -> str:
    return text
