"""A blind sheet on which people rate generations beside the real articles, and its tally."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from corpusmill.config.cache import digest
from corpusmill.errors import CorpusmillError
from corpusmill.training.evaluation.scores import Continuation, Score, ratio

ORIGINAL = "the real article"
RATINGS = range(1, 6)
_GOOD_FROM = 4


class Item(Struct):
    item: str
    source: str
    article: str
    opening: str
    text: str


class Rating(Struct):
    item: str
    value: str
    place: str  # Its file and line.


class Tally(Struct):
    source: str
    ratings: int
    mean: Score
    good_share: Score


def read_lines(path: Path, shape: type[Struct], expected: str) -> list:
    try:
        return msgspec.json.Decoder(shape).decode_lines(path.read_bytes())
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{path} is not {expected}: {error}.") from error


def blind_items(continuations: Sequence[Continuation], articles: int, seed: int) -> list[Item]:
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


def tally(items: Sequence[Item], ratings: Iterable[Rating]) -> list[Tally]:
    """Intervals resample the articles, since several people's ratings of one text are not independent."""
    by_name = {item.item: item for item in items}
    given: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for rating in ratings:
        if not (item := by_name.get(rating.item.strip())):
            raise CorpusmillError(f"{rating.place}: the key has no `{rating.item}`. Give the key made with this sheet.")
        given[item.source][item.article].append(_number(rating))
    if not given:
        raise CorpusmillError("No row has a rating. Fill in the `rating` column with whole numbers from 1 to 5.")
    tallies = []
    for source, by_article in sorted(given.items()):
        values = [np.array(by_article[article]) for article in sorted(by_article)]
        counts = list(map(len, values))
        good = [(one >= _GOOD_FROM).sum() for one in values]
        tallies.append(Tally(source, sum(counts), ratio(list(map(sum, values)), counts), ratio(good, counts)))
    return tallies


def _number(rating: Rating) -> int:
    with suppress(ValueError):
        if (number := float(rating.value.replace(",", "."))) in RATINGS:
            return int(number)
    raise CorpusmillError(f"{rating.place}: the rating is `{rating.value}`. Write a whole number from 1 to 5.")


def _one_paragraph(text: str) -> str:
    """Paragraph breaks would give away a model that never writes them."""
    return " ".join(text.split())
