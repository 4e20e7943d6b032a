"""The learned scorer: one small network judges every block, and a second judges the likely ones in that light."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpusmill.transforms.extract.blocks import Blocks
from corpusmill.transforms.extract.features import first_features, own_features, second_features
from corpusmill.transforms.extract.outline import Flags, Floats

WEIGHTS = Path(__file__).with_name("scorer.npz")


class Network(NamedTuple):
    """One hidden layer of rectified units."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def chances(self, rows: Floats) -> Floats:
        # A product for each row keeps BLAS to one thread, where it would spin up one a core for the whole matrix.
        units = np.maximum(np.vecmat(rows, self.hidden) + self.hidden_bias, 0)
        return logistic(np.vecdot(units, self.output) + self.output_bias)


def logistic(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(scores, -30)))


class Scorer(NamedTuple):
    first: Network
    second: Network

    def chances(self, blocks: Blocks, within: Flags | bool = True) -> Floats:
        """How likely each block is to be part of the story, given that the story is `within` these blocks."""
        own = own_features(blocks)
        chances = self.first.chances(first_rows(blocks, own, within)) * within * blocks.eligible
        likely, rows = second_rows(blocks, own, chances)
        return combined(chances, likely, self.second.chances(rows))


def first_rows(blocks: Blocks, own: Floats, within: Flags | bool = True) -> Floats:
    return np.concatenate((own, first_features(blocks, within))).T.copy()


def second_rows(blocks: Blocks, own: Floats, chances: Floats) -> tuple[Flags, Floats]:
    """The blocks that are worth a second look, and a row of features for each."""
    likely = chances > 0.01 * chances.max()
    return likely, np.concatenate((own, second_features(blocks, chances, likely))).T[likely]


def combined(first: Floats, likely: Flags, second: Floats) -> Floats:
    """The two networks err differently, so the first keeps a say."""
    chances = np.zeros(len(first))
    chances[likely] = first[likely] ** 0.25 * second**0.75
    return chances


@cache
def trained_scorer() -> Scorer:
    with np.load(WEIGHTS) as arrays:
        return Scorer(*(Network(*(arrays[f"{stage}.{part}"] for part in Network._fields)) for stage in Scorer._fields))
