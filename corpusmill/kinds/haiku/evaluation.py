"""Measuring selection as the paper does: against a contest's results, and by a blind questionnaire for poets."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from corpusmill.config.cache import digest
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.inputs import read_haiku
from corpusmill.kinds.haiku.judge import Judge
from corpusmill.kinds.haiku.prosody.text import identity, tidy
from corpusmill.kinds.haiku.replies import Scores
from corpusmill.kinds.haiku.selection import METHODS, Candidate, Placing, Selection, from_rows, select
from corpusmill.tabular import Row, whole_rows
from corpusmill.training.evaluation.rating import Answer, option_number, read_answers, read_lines, write_sheet
from corpusmill.training.evaluation.scores import Score, ratio

# The prizes are cumulative: a grand prize also counts as excellence, and as a prize.
TIERS = ("on_theme", "prize", "excellence", "grand")

_COLUMNS = {"theme": ("on_theme", "テーマ", "お題", "題"), "prize": ("award", "賞", "受賞")}
_YES, _NO = re.compile(r"true|yes|y|1|on|○|〇|はい"), re.compile(r"false|no|n|0|off|×|いいえ|")
_PRIZES = {
    "none|no|false|0|-|なし|選外|": (),
    "honou?rable(?: mention)?|mention|prize|入選|入賞|佳作": ("prize",),
    "excellen(?:ce|t)(?: award)?|優秀賞?": ("prize", "excellence"),
    "grand(?: prize)?|大賞|最優秀賞?|グランプリ": ("prize", "excellence", "grand"),
}


@dataclass(frozen=True)
class Contest:
    candidates: list[Candidate]
    tiers: dict[str, set[str]]  # The identities of the haiku in each.


class Shares(Struct):
    """By tier. A recall is None where the tier is empty."""

    selected: int
    precision: dict[str, float]
    recall: dict[str, float | None]


class MeanScores(Struct):
    haiku: int
    meaning: float
    empathy: float
    feeling: float


class Evaluation(Struct):
    tier_sizes: dict[str, int]
    chance: dict[str, Shares]
    methods: dict[str, Shares] = {}
    mean_scores: dict[str, dict[str, MeanScores]] = {}


def evaluate_methods(
    judge: Judge, contest: Contest, methods: Sequence[str], top: int, seed: int = 0, out: Path | None = None
) -> Evaluation:
    """Against the contest's own results: the paper's Tables 4 and 5. `out` is a folder for each method's winners."""
    if unknown := set(methods) - set(METHODS):
        raise CorpusmillError(f"There is no method `{min(unknown)}`. Choose from {', '.join(METHODS)}.")
    pools = {
        "chance, any entry": {identity(candidate.text) for candidate in contest.candidates},
        "chance, on theme": contest.tiers["on_theme"],
    }
    result = Evaluation(
        {tier: len(members) for tier, members in contest.tiers.items()},
        {name: _shares(contest, pool, min(top, len(pool))) for name, pool in pools.items()},
    )
    for method in (method for method in METHODS if method in methods):
        selection = select(judge, contest.candidates, method, top, seed)
        winners = {identity(placing.candidate.text) for placing in selection.winners}
        result.methods[method] = _shares(contest, winners, len(winners))
        if means := _mean_scores(selection):
            result.mean_scores[method] = means
        if out and not judge.dry_run:
            selection.save(out / f"{method}.csv")
    return result


def read_contest(path: Path, theme: str, encoding: str = "utf-8") -> Contest:
    rows = list(whole_rows(path, read_haiku(path, encoding, _COLUMNS, required=list(_COLUMNS))))
    candidates, _ = from_rows(path, rows)
    tiers: dict[str, set[str]] = {tier: set() for tier in TIERS}
    labels = {_label(row, "theme") for row in rows}
    are_flags = all(_YES.fullmatch(label) or _NO.fullmatch(label) for label in labels)
    for row in rows:
        label = _label(row, "theme")
        on_theme = _YES.fullmatch(label) if are_flags else label == _plain(theme)
        if haiku := identity(row.values.get("text", "")):
            for tier in (*_prizes(path, row), *["on_theme"] * bool(on_theme)):
                tiers[tier].add(haiku)
    if not tiers["on_theme"]:
        raise CorpusmillError(
            f"{path}: no entry is on the theme. Its `theme` column must hold only true and false, "
            f"or else each entry's theme, spelt as in `theme=`. It holds {', '.join(map(repr, sorted(labels)[:5]))}."
        )
    return Contest(candidates, tiers)


def _label(row: Row, column: str) -> str:
    return _plain(row.values.get(column, ""))


def _plain(label: str) -> str:
    return tidy(label).lower().replace("_", " ")


def _prizes(path: Path, row: Row) -> tuple[str, ...]:
    for pattern, tiers in _PRIZES.items():
        if re.fullmatch(pattern, _label(row, "prize")):
            return tiers
    raise CorpusmillError(
        f"{path}, line {row.line}: {row.values['prize'][:40]!r} is not a prize. "
        "Write grand, excellence or honorable (大賞, 優秀賞 or 入選), or leave it empty."
    )


def _shares(contest: Contest, pool: set[str], drawn: int) -> Shares:
    """What so many haiku drawn by lot from the pool would give on average; exact, if they are all of it."""
    hits = {tier: drawn * len(pool & members) / len(pool) for tier, members in contest.tiers.items()}
    recall = {tier: hits[tier] / len(members) if members else None for tier, members in contest.tiers.items()}
    return Shares(drawn, {tier: hits[tier] / drawn for tier in TIERS}, recall)


def _mean_scores(selection: Selection) -> dict[str, MeanScores]:
    """Of those that were scored. Empty for a method without scores."""
    sides = {"selected": _scores(selection.winners), "not selected": _scores(selection.others)}
    return {side: MeanScores(len(some), *map(fmean, zip(*some, strict=True))) for side, some in sides.items() if some}


def _scores(placings: Sequence[Placing]) -> list[Scores]:
    return [placing.scores for placing in placings if placing.scores]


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


def write_questionnaire(sources: Mapping[str, Sequence[str]], theme: str, out: Path, seed: int = 0) -> tuple[int, Path]:
    """Gives the number of rows, and the key's path. A haiku that several sources have is asked about once."""
    items: dict[str, Item] = {}
    for source, texts in sources.items():
        for text in dict.fromkeys(map(identity, texts)):  # Spacing would give away a source that uses it.
            items.setdefault(text, Item(f"item-{digest(theme, text, seed)[:10]}", text, [])).sources.append(source)
    shuffled = random.Random(seed).sample(list(items.values()), len(items))
    columns = ["item", "お題", "俳句", *(question.heading for question in QUESTIONS.values())]
    return len(shuffled), write_sheet(out, shuffled, columns, ([one.item, theme, one.text] for one in shuffled))


def tally_questionnaire(key: Path, sheets: Iterable[Path], encoding: str = "utf-8") -> list[Tally]:
    """Blank answers are left out. Intervals resample the haiku, since the answers about one are not independent."""
    items = {one.item: one for one in read_lines(key, Item, "the key to a haiku questionnaire")}
    answers: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    headings = {name: (question.heading, question.asks) for name, question in QUESTIONS.items()}
    for answer in read_answers(sheets, items, headings, encoding):
        answers[answer.item][answer.question].append(_option(answer))
    if not answers:
        raise CorpusmillError("No row has an answer. Fill in the sheet with the numbers that its headings give.")
    tallies = []
    for source in sorted({source for item in items.values() for source in item.sources}):
        own = [answers[name] for name, item in items.items() if source in item.sources and name in answers]
        shares = {
            name: _good_share([one[question] for one in own], worst) for name, (question, worst) in MEASURES.items()
        }
        tallies.append(Tally(source, len(own), shares))
    return tallies


def _option(answer: Answer) -> int:
    question, plain = QUESTIONS[answer.question], tidy(answer.text)
    named = (number for number, text in enumerate(question.options, 1) if plain in (text, f"{number} {text}"))
    if option := option_number(plain, len(question.options)) or next(named, None):
        return option
    raise CorpusmillError(
        f"{answer.place}: {answer.text[:40]!r} is not an answer to {question.heading}. Write one of the numbers."
    )


def _good_share(by_haiku: list[list[int]], worst: int) -> Score | None:
    answered = [options for options in by_haiku if options]
    good = [sum(option <= worst for option in options) for options in answered]
    return ratio(good, list(map(len, answered))) if answered else None
