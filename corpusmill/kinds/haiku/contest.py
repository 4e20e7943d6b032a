"""Measuring a selection against a contest's own results: the paper's Tables 4 and 5."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from msgspec import Struct

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.files import read_haiku, whole_rows
from corpusmill.kinds.haiku.judge import Judge
from corpusmill.kinds.haiku.prosody.text import identity, tidy
from corpusmill.kinds.haiku.replies import Scores
from corpusmill.kinds.haiku.selection import METHODS, Candidate, Placing, Selection, from_rows, select
from corpusmill.tabular import Row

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


def evaluate(
    judge: Judge, contest: Contest, methods: Sequence[str], top: int, seed: int = 0, out: Path | None = None
) -> Evaluation:
    """`out` is a folder for each method's winners."""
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
            f"or else each entry's theme, spelt as in --theme. It holds {', '.join(map(repr, sorted(labels)[:5]))}."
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
