"""The paper's questionnaire as a blind sheet, and its tally: Tables 6 to 8."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from corpusmill.config.cache import digest
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing, write_atomically
from corpusmill.kinds.haiku.files import whole_rows
from corpusmill.kinds.haiku.prosody.text import identity, tidy
from corpusmill.tabular import read_table, write_csv
from corpusmill.training.evaluation.rating import read_lines
from corpusmill.training.evaluation.scores import Score, ratio


class Question(NamedTuple):
    asks: str
    options: tuple[str, ...]  # Best first. An answer is an option, or its number from 1.

    @property
    def heading(self) -> str:
        return f"{self.asks} ({' / '.join(f'{number} {text}' for number, text in enumerate(self.options, 1))})"


QUESTIONS = {
    "relevance": Question("お題に合っていますか", ("とてもそう思う", "ややそう思う", "あまり思わない", "全く思わない")),
    "selection": Question("句会で採りますか", ("特選", "並選", "並選の候補", "採らない")),
    "grammar": Question("文法は正しいですか", ("正しい", "正しくない")),
    "meaning": Question("意味は通りますか", ("通る", "通らない")),
    "connection": Question("上五・中七・下五はつながっていますか", ("つながる", "つながらない")),
}
# Each column of Table 8 is the share of the answers to one question that are this option or a better one.
MEASURES = {
    "relevance": ("relevance", 2),
    "candidate": ("selection", 3),
    "selected": ("selection", 2),
    "grammar": ("grammar", 1),
    "meaning": ("meaning", 1),
    "connection": ("connection", 1),
}


class Item(Struct):
    item: str
    text: str
    sources: list[str]


class Tally(Struct):
    source: str
    haiku: int  # With at least one answer.
    shares: dict[str, Score | None]


def write_sheet(sources: Mapping[str, Sequence[str]], theme: str, out: Path, seed: int = 0) -> tuple[int, Path]:
    """Gives the number of rows, and the key's path. A haiku that several sources have is asked about once."""
    items: dict[str, Item] = {}
    for source, texts in sources.items():
        for text in dict.fromkeys(map(identity, texts)):  # Spacing would give away a source that uses it.
            items.setdefault(text, Item(f"item-{digest(theme, text, seed)[:10]}", text, [])).sources.append(source)
    shuffled = random.Random(seed).sample(list(items.values()), len(items))
    key, key_lines = out.with_suffix(".key.jsonl"), msgspec.json.Encoder().encode_lines(shuffled)
    if out.suffix.lower() != ".csv":
        raise CorpusmillError("The sheet is written as CSV. Give --out a name that ends in .csv.")
    if out.exists() or (key.exists() and key.read_bytes() != key_lines):
        raise CorpusmillError(f"{out} or its key exists, and answers may depend on it. Give --out a new name.")
    write_atomically(key, key_lines)
    columns = ["item", "お題", "俳句", *(question.heading for question in QUESTIONS.values())]
    with replacing(out) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        write_csv(({"item": one.item, "お題": theme, "俳句": one.text} for one in shuffled), columns, stream)
    return len(shuffled), key


def tally(key: Path, sheets: Iterable[Path], encoding: str = "utf-8") -> list[Tally]:
    """Blank answers are left out. Intervals resample the haiku, since the answers about one are not independent."""
    items = {one.item: one for one in read_lines(key, Item, "the key to a haiku questionnaire")}
    answers: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for sheet in dict.fromkeys(map(Path.resolve, sheets)):
        for item, question, option in _answers(sheet, items, encoding):
            answers[item][question].append(option)
    if not answers:
        raise CorpusmillError("No row has an answer. Fill in the sheet with the numbers that its headings give.")
    tallies = []
    for source in sorted({source for item in items.values() for source in item.sources}):
        own = [answers[name] for name, item in items.items() if source in item.sources and name in answers]
        shares = {name: _share([one[question] for one in own], worst) for name, (question, worst) in MEASURES.items()}
        tallies.append(Tally(source, len(own), shares))
    return tallies


def _answers(sheet: Path, items: Mapping[str, Item], encoding: str) -> Iterator[tuple[str, str, int]]:
    columns = {"item": ()} | {name: (question.heading, question.asks) for name, question in QUESTIONS.items()}
    for row in whole_rows(sheet, read_table(sheet, columns, required=list(columns), encoding=encoding)):
        place, item = f"{sheet}, line {row.line}", row.values.pop("item", "").strip()
        if row.values and item not in items:
            raise CorpusmillError(f"{place}: the key has no {item[:40]!r}. Give the key that was made with this sheet.")
        for name, answer in row.values.items():
            yield item, name, _option(QUESTIONS[name], answer, place)


def _option(question: Question, answer: str, place: str) -> int:
    plain = tidy(answer)
    with suppress(ValueError):
        plain = f"{float(plain.replace(',', '.')):g}"
    for number, text in enumerate(question.options, 1):
        if plain in (str(number), text, f"{number} {text}"):
            return number
    raise CorpusmillError(f"{place}: {answer[:40]!r} is not an answer to {question.heading}. Write one of the numbers.")


def _share(by_haiku: list[list[int]], worst: int) -> Score | None:
    answered = [options for options in by_haiku if options]
    good = [sum(option <= worst for option in options) for options in answered]
    return ratio(good, list(map(len, answered))) if answered else None
