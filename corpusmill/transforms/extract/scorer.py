"""The learned scorer: one small network judges every block, and a second judges the likely ones in that light."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from corpusmill.transforms.extract.features import Blocks
from corpusmill.transforms.extract.text_features import Flags, Floats, Indexes

WEIGHTS = files(__package__) / "scorer.npz"


class Network(NamedTuple):
    """One hidden layer of rectified units."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def chances(self, features: Floats) -> Floats:
        # einsum keeps to one thread, where BLAS would spin up one a core for so small a product.
        units = np.einsum("fh,fb->hb", self.hidden, squash(features)) + self.hidden_bias[:, None]
        return logistic(np.einsum("h,hb->b", self.output, np.maximum(units, 0)) + self.output_bias)


def squash(features: Floats) -> Floats:
    """Counts matter by their order of magnitude, and not at all past a point."""
    return np.copysign(np.log1p(np.minimum(np.abs(features), 30)), features)


def logistic(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(scores, -30)))


class Scorer(NamedTuple):
    first: Network
    second: Network

    def chances(self, blocks: Blocks, within: Flags | bool = True) -> Floats:
        """How likely each block is to be part of the story, given that the story is `within` these blocks."""
        chances = self.first.chances(blocks.first_pass(within)) * within * blocks.eligible
        places = worth_a_second_look(chances)
        revised = self.second.chances(blocks.second_pass(chances, places))
        return np.bincount(places, revised, blocks.count) * blocks.eligible


def worth_a_second_look(chances: Floats) -> Indexes:
    return np.flatnonzero(chances >= 0.01 * chances.max())


@cache
def trained_scorer() -> Scorer:
    with WEIGHTS.open("rb") as file, np.load(file) as arrays:
        return Scorer(*(Network(*(arrays[f"{stage}.{part}"] for part in Network._fields)) for stage in Scorer._fields))
