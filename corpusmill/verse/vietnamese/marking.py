"""A poem as it is shown in a terminal, with each fault marked and explained."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from corpusmill.transforms.vietnamese.forms import FORMS, FREE_VERSE
from corpusmill.transforms.vietnamese.lines import WORD, read_line
from corpusmill.transforms.vietnamese.scoring import PoemScore
from corpusmill.transforms.vietnamese.standard import Fault

_COLOURS = {"length": "magenta", "tone": "yellow", "rhyme": "red", "repetition": "cyan"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MARGIN = " " * 6


def summary(scored: PoemScore) -> str:
    form = FORMS[scored.scored_as].vietnamese
    genre = f"free verse, scored as {form}" if scored.genre == FREE_VERSE else form
    parts = f"length {scored.length:.2f}, tone {scored.tone:.2f}, rhyme {scored.rhyme:.2f}"
    return f"{genre}: {scored.score:.3f} ({parts})"


def marked(poem: str, faults: Sequence[Fault]) -> Text:
    by_line = defaultdict(list)
    for fault in faults:
        by_line[fault.line].append(fault)
    shown: list[Text] = []
    number = 0
    for line in poem.strip().splitlines():
        if read_line(line):
            number += 1
            shown += _marked_line(number, _printable(line), by_line[number])
        else:
            shown.append(Text(f"{_MARGIN}{_printable(line)}".rstrip()))
    return Text("\n").join(shown)


def _printable(line: str) -> str:
    """Each word stays one word, so that the faults' numbers still count them."""
    return _CONTROLS.sub(" ", line).strip()


def _marked_line(number: int, line: str, faults: list[Fault]) -> Iterator[Text]:
    spans = [word.span() for word in WORD.finditer(line)]
    text, notes = Text(line), []
    for fault in sorted(faults, key=lambda fault: fault.word or 0):
        start, end = spans[min(fault.word, len(spans)) - 1] if fault.word else (0, len(line))
        colour = _COLOURS[fault.rule]
        text.stylize(f"bold {colour}", start, end)
        carets = " " * cell_len(line[:start]) + "^" * cell_len(line[start:end])
        notes.append(Text(f"{_MARGIN}{carets} {fault.rule}: {fault.message}", colour))
    yield Text.assemble((f"{number:>4}  ", "dim"), text)
    yield from notes
