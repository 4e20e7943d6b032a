"""Blind sheets for people to fill in, and the one on which they rate generations beside the real articles."""

import random
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from corpusmill.config.cache import digest
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing, write_atomically
from corpusmill.tabular import read_table, whole_rows, write_csv
from corpusmill.training.evaluation.scores import GENERATIONS_FILE, Continuation, Score, ratio

ORIGINAL = "the real article"
_RATING, _BEST, _GOOD_FROM = "rating (1 to 5)", 5, 4

T = TypeVar("T")


class Answer(NamedTuple):
    item: str
    question: str
    text: str
    place: str  # Its file and line.


class Item(Struct):
    item: str
    source: str
    article: str
    opening: str
    text: str


class Tally(Struct):
    source: str
    ratings: int
    mean: Score
    good_share: Score


def write_sheet(out: Path, key: Sequence[Struct], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Writes the key, which says where each item came from, beside the sheet. Gives the key's path."""
    if out.suffix.lower() != ".csv":
        raise CorpusmillError(f"The sheet is CSV. Give `out=` a name such as {out.stem}.csv.")
    path, lines = out.with_suffix(".key.jsonl"), msgspec.json.Encoder().encode_lines(key)
    if out.exists() or (path.exists() and path.read_bytes() != lines):
        raise CorpusmillError(
            f"{out} or its key exists, and answers may depend on it. Give `out=` another name: "
            "each sheet needs a new name."
        )
    write_atomically(path, lines)
    with replacing(out) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        write_csv(([*row, *[None] * (len(columns) - len(row))] for row in rows), columns, stream)
    return path


def read_answers(
    sheets: Iterable[Path], items: Container[str], questions: Mapping[str, Sequence[str]], encoding: str = "utf-8"
) -> Iterator[Answer]:
    """The cells that are filled in. `questions` has each one's headings. A sheet that is named twice counts once."""
    columns = {"item": (), **questions}
    for sheet in dict.fromkeys(map(Path.resolve, sheets)):
        for row in whole_rows(sheet, read_table(sheet, columns, required=list(columns), encoding=encoding)):
            place, item = f"{sheet}, line {row.line}", row.values.pop("item", "").strip()
            if row.values and item not in items:
                raise CorpusmillError(f"{place}: the key has no {item[:40]!r}. Give the key made with this sheet.")
            yield from (Answer(item, question, text, place) for question, text in row.values.items())


def option_number(text: str, options: int) -> int | None:
    """From 1 to `options`, or None. A spreadsheet may write 4 as 4.0, or with a decimal comma."""
    with suppress(ValueError):
        if (number := float(text.replace(",", "."))) in range(1, options + 1):
            return int(number)
    return None


def read_lines(path: Path, shape: type[T], expected: str) -> list[T]:
    try:
        return msgspec.json.Decoder(shape).decode_lines(path.read_bytes())
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{path} is not {expected}: {error}.") from error


def write_rating_sheet(generations: Path, out: Path, articles: int = 10, seed: int = 0) -> tuple[int, Path]:
    """`generations` is an evaluation's folder, or its file of them. Gives the number of rows, and the key's path."""
    file = generations / GENERATIONS_FILE if generations.is_dir() else generations
    if not file.exists():
        raise CorpusmillError(f"{generations} has no generations. Evaluate with `out=` and a metric such as bleu.")
    items = _blind_items(read_lines(file, Continuation, "an evaluation's file of generations"), articles, seed)
    rows = ([item.item, item.opening, item.text] for item in items)
    return len(items), write_sheet(out, items, ["item", "opening", "continuation", _RATING, "comment"], rows)


def _blind_items(continuations: Sequence[Continuation], articles: int, seed: int) -> list[Item]:
    """The real text and every model's, for articles that all the models continued, in random order."""
    models = {one.model for one in continuations}
    by_article: dict[tuple[str, str], dict[str, Continuation]] = defaultdict(dict)
    for one in continuations:
        by_article[one.id, one.prompt][one.model] = one
    complete = [list(written.values()) for written in by_article.values() if written.keys() == models]
    if not complete:
        raise CorpusmillError("No article was continued by every model. Evaluate the models in one command.")
    chance, items = random.Random(seed), []
    for written in chance.sample(complete, min(articles, len(complete))):
        first = written[0]
        for source, text in [(ORIGINAL, first.reference), *((one.model, one.text) for one in written)]:
            # The name depends on the text, so that no other sheet's key fits. The letters keep it text in Excel.
            name = f"item-{digest(first.id, source, text, chance.random())[:10]}"
            items.append(Item(name, source, first.id, _one_paragraph(first.prompt), _one_paragraph(text)))
    chance.shuffle(items)
    return items


def tally_ratings(key: Path, sheets: Iterable[Path], encoding: str = "utf-8") -> list[Tally]:
    """Intervals resample the articles, since several people's ratings of one text are not independent."""
    items = {item.item: item for item in read_lines(key, Item, "the key to a rating sheet")}
    given: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for name, _, text, place in read_answers(sheets, items, {"rating": (_RATING,)}, encoding):
        if not (rating := option_number(text, _BEST)):
            raise CorpusmillError(f"{place}: the rating is `{text[:40]}`. Write a whole number from 1 to 5.")
        given[items[name].source][items[name].article].append(rating)
    if not given:
        raise CorpusmillError("No row has a rating. Fill in the `rating` column with whole numbers from 1 to 5.")
    tallies = []
    for source, by_article in sorted(given.items()):
        values = [np.array(by_article[article]) for article in sorted(by_article)]
        counts = list(map(len, values))
        good = [(one >= _GOOD_FROM).sum() for one in values]
        tallies.append(Tally(source, sum(counts), ratio(list(map(sum, values)), counts), ratio(good, counts)))
    return tallies


def _one_paragraph(text: str) -> str:
    """Paragraph breaks would give away a model that never writes them."""
    return " ".join(text.split())
