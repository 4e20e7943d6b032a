"""The tournament: who plays whom, and who goes on. It knows candidates only by number, and the judge as a function.

A round of one heat is the paper's. To find the best K, the first rounds have several heats, each in new groups, and
those with the best ratings go on; the paper's rounds then put the K in order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]
# Given the round, the groups and how many to choose from each, it gives each group's chosen members.
Judge = Callable[[int, list[list[int]], int], list[list[int]]]

_LAST_ROUND = 20
_SHORTLIST = 10  # Times the number wanted.
_OPENING_HEATS, _OPENING_SHARE = 2, 0.3
_NARROWING = 0.88  # Each heat of the play-off has this share of the one before.
_PRIOR_VARIANCE = 6.0
_FITTING_STEPS = 30


def group_size(count: int) -> int:
    """The paper's g(N)."""
    return 50 if count > 100 else 20 if count > 50 else 10 if count > 20 else 5


def winners_a_group(count: int) -> int:
    """The paper's h(N)."""
    return 10 if count > 100 else 5 if count > 50 else 2 if count > 20 else 1


def group_count(count: int) -> int:
    """Rounded up, with the groups evened out. The paper rounds down, and never shows the rest to the model."""
    return math.ceil(count / group_size(count))


def survivors(count: int) -> int:
    return group_count(count) * winners_a_group(count)


@dataclass(frozen=True)
class Round:
    size: int
    heats: tuple[int, ...]  # How many play in each.
    keep: int

    @property
    def calls(self) -> int:
        return sum(map(group_count, self.heats))


def plan(count: int, top: int | None = None) -> list[Round]:
    """Without `top`, the paper's rounds, which leave one to four winners. With it, they go on until one is left."""
    rounds: list[Round] = []
    if top is not None and 1 < top < count:
        while not rounds or count > _SHORTLIST * top:
            keep = min(count, max(_SHORTLIST * top, math.ceil(_OPENING_SHARE * count)))
            rounds.append(Round(count, (count,) * _OPENING_HEATS, keep))
            count = keep
        rounds.append(Round(count, _play_off(count, top), top))
        count = top
    while count > 1:
        rounds.append(Round(count, (count,), survivors(count)))
        if top is None and count <= _LAST_ROUND:
            break
        count = survivors(count)
    return rounds


def _play_off(count: int, top: int) -> tuple[int, ...]:
    heats = []
    while count >= max(2, top // 4):
        heats.append(count)
        count = int(count * _NARROWING)
    return tuple(heats)


@dataclass(frozen=True)
class Standing:
    candidate: int
    round: int  # The last that it reached.
    votes: int  # The heats in which it was chosen,
    heats: int  # of those that it played in.


def play(count: int, rounds: list[Round], judge: Judge, seed: int) -> list[Standing]:
    """Every candidate, best first: by the round that it reached, and then by its rating."""
    random, ratings = np.random.default_rng(seed), _Ratings(count)
    field, reached = random.permutation(count), np.ones(count, np.intp)
    lots = np.argsort(field)  # Ties are settled by lot, and not by the order of the file.
    for number, round_ in enumerate(rounds, 1):
        for size in round_.heats:
            players = random.permutation(ratings.most_in_doubt(field, round_.keep)[:size])
            groups = [group.tolist() for group in np.array_split(players, group_count(size))]
            chosen = judge(number, groups, winners_a_group(size))
            ratings.add(groups, chosen)
        field = np.concatenate(chosen) if len(round_.heats) == 1 else ratings.best_first(field)[: round_.keep]
        reached[field] = number + 1
    order = np.lexsort((lots, -ratings.strength, -reached)).tolist()
    reached = reached.clip(max=max(len(rounds), 1))
    return [Standing(one, int(reached[one]), int(ratings.votes[one]), int(ratings.heats[one])) for one in order]


class _Ratings:
    """A Rasch model: a candidate's log-odds of being chosen are its strength less the bar that its group sets."""

    def __init__(self, count: int) -> None:
        self.strength, self._certainty = np.zeros(count), np.ones(count)
        self.votes, self.heats = np.zeros((2, count), np.intp)
        self._bars = np.zeros(0)
        self._player, self._group, self._won = np.zeros((3, 0), np.intp)

    def add(self, groups: list[list[int]], chosen: list[list[int]]) -> None:
        players, winners = np.concatenate(groups), np.concatenate(chosen)
        self.heats[players] += 1
        self.votes[winners] += 1
        numbers = len(self._bars) + np.arange(len(groups))
        self._player = np.append(self._player, players)
        self._group = np.append(self._group, np.repeat(numbers, list(map(len, groups))))
        self._won = np.append(self._won, np.isin(players, winners))
        self._bars = np.append(self._bars, [self.strength[group].mean() + 1.5 for group in groups])
        for _ in range(_FITTING_STEPS):
            surprise, information = self._residuals(self._player, len(self.strength))
            self._certainty = information + 1 / _PRIOR_VARIANCE
            self.strength += ((surprise - self.strength / _PRIOR_VARIANCE) / self._certainty).clip(-1, 1)
            surprise, information = self._residuals(self._group, len(self._bars))
            self._bars -= (surprise / information).clip(-1, 1)

    def _residuals(self, owner: Numbers, count: int) -> tuple[np.ndarray, np.ndarray]:
        chance = 1 / (1 + np.exp(self._bars[self._group] - self.strength[self._player]))
        return np.bincount(owner, self._won - chance, count), np.bincount(owner, chance * (1 - chance), count)

    def best_first(self, field: Numbers) -> Numbers:
        return field[np.argsort(-self.strength[field].round(6), kind="stable")]

    def most_in_doubt(self, field: Numbers, keep: int) -> Numbers:
        """First those who are fewest standard errors from the line between going on and going out."""
        line = self.strength[self.best_first(field)[keep - 1 : keep + 1]].mean()
        distance = np.abs(self.strength[field] - line) * np.sqrt(self._certainty[field])
        return field[np.argsort(distance.round(6), kind="stable")]
