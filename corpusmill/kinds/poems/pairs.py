"""Training pairs: a request, and the passage of a released poem that answers it."""

import codecs
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.lexicon import Lexicon
from corpusmill.kinds.poems.prompts import one_line, writing_prompt
from corpusmill.kinds.poems.prosody.forms import LUC_BAT, Form, form_named, nearest_form
from corpusmill.kinds.poems.prosody.lines import (
    Line,
    Stanza,
    lines_of,
    plain_text,
    read_stanzas,
    runs,
    words_in,
)

Task = Literal["text-to-poem", "poem-to-poem"]
MOST_PASSAGE_LINES = 16
COLUMNS = ("id", "body", "title", "genre")
OFFLINE = "keywords"
_ONE_PROMPT_BLIND_IN = 10
_MOST_TITLE_WORDS = 8


class Pair(Struct):
    id: str  # The poem's.
    part: int
    task: Task
    genre: str
    prompt: str
    poem: str
    prompt_by: str  # A model's name, or `keywords`.
    split: str = ""


@dataclass(frozen=True)
class Passage:
    """A poem, or a part of a long one, so that what the prompt names is in the lines that follow it."""

    id: str
    part: int
    form: Form
    title: str
    stanzas: list[Stanza]

    @property
    def lines(self) -> list[Line]:
        return lines_of(self.stanzas)

    @property
    def text(self) -> str:
        return plain_text(self.stanzas)

    @property
    def lot(self) -> int:
        """A number for the choices that should vary between passages and not between runs."""
        return zlib.crc32(self.text.encode())

    def pair(self, task: Task, prompt: str, prompt_by: str) -> Pair:
        return Pair(self.id, self.part, task, self.form.name, prompt, self.text, prompt_by)

    def asked_for(self, topic: str, keywords: Sequence[str], prompt_by: str) -> Pair:
        wording, blind = divmod(self.lot, _ONE_PROMPT_BLIND_IN)
        return self.pair(
            "text-to-poem", writing_prompt(self.form if blind else None, topic, keywords, wording), prompt_by
        )

    def asked_for_offline(self, lexicon: Lexicon) -> Pair:
        """The topic is the title, or else the strongest keyword."""
        count, title = (0, 1, 2, 2, 3, 3, 3)[self.lot % 7], [word for word in words_in(self.title) if word.rime]
        keywords = lexicon.keywords(self.lines, count + 1)
        if 0 < len(title) <= _MOST_TITLE_WORDS:
            return self.asked_for(" ".join(title), keywords[:count], OFFLINE)
        return self.asked_for("".join(keywords[:1]), keywords[1:], OFFLINE)


def passages(row: Mapping[str, Any]) -> list[Passage]:
    """A row of a release, cut evenly between couplets or quatrains. Free verse gives none."""
    stanzas = read_stanzas(row["body"] or "")
    form = form_named(row["genre"] or "")
    if not form:
        form, in_form = nearest_form(list(map(len, lines_of(stanzas))))
        if not in_form:
            return []
    size = len(form.lengths)
    units = [(number, unit) for number, stanza in enumerate(stanzas) for unit in runs(stanza, size)]
    count = -(-len(units) * size // MOST_PASSAGE_LINES)
    parts: list[dict[int, Stanza]] = [defaultdict(list) for _ in range(count)]
    for place, (stanza, unit) in enumerate(units):
        # Every quatrain stands apart, as the decoder writes them.
        parts[place * count // len(units)][stanza if form is LUC_BAT else place] += unit
    return [
        Passage(str(row["id"]), number, form, row["title"] or "", list(part.values()))
        for number, part in enumerate(parts)
    ]


class Prompts:
    """Those in a file from `poem pairs`. The poems come from the release, so one that it has dropped stays out."""

    def __init__(self, file: Path | str | None = None) -> None:
        self._by_passage: defaultdict[tuple[str, int], list[Pair]] = defaultdict(list)
        self._file, self.hash = file, ""
        if not file:
            return
        try:
            content = Path(file).expanduser().read_bytes()
            for pair in msgspec.json.Decoder(Pair).decode_lines(content.removeprefix(codecs.BOM_UTF8)):
                self._by_passage[pair.id, pair.part].append(pair)
        except OSError as error:
            raise CorpusmillError(f"Cannot read the pairs in {file}: {error.strerror}.") from error
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise CorpusmillError(f"{file} is not a file from `corpusmill poem pairs`: {error}.") from error
        self.hash = hashlib.sha256(content).hexdigest()

    def tasks_for(self, ids: Iterable[str]) -> set[Task]:
        """It is an error for a file to have nothing for these poems."""
        wanted = set(ids)
        tasks = {pair.task for pairs in self._by_passage.values() for pair in pairs if pair.id in wanted}
        if self._file and not tasks:
            raise CorpusmillError(f"{self._file} has no prompt for any training poem of this release.")
        return tasks

    def pairs(self, row: Mapping[str, Any], lexicon: Lexicon) -> list[Pair]:
        """Each passage has one text-to-poem pair at least, made offline if the file has none."""
        pairs = []
        for passage in passages(row):
            given = self._by_passage.get((passage.id, passage.part), [])
            if not any(pair.task == "text-to-poem" for pair in given):
                pairs.append(passage.asked_for_offline(lexicon))
            pairs += [passage.pair(pair.task, one_line(pair.prompt), pair.prompt_by) for pair in given]
        return pairs
