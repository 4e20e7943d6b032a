"""The elements around a page's blocks, as arrays. Each holds a run of blocks, so running sums cover the tree."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from corpusmill.transforms.extract.layout import Layout

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


class Outline:
    def __init__(self, layout: Layout) -> None:
        self.count = len(layout.texts)
        columns = np.fromiter(chain.from_iterable(layout.elements), np.intp).reshape(len(layout.elements), -1)
        self.parents, self.firsts, self.ends, self.cues, self.tags, self.classes = columns.T.copy()
        self.spans = self.ends - self.firsts
        # A wrapper that adds no block to its child's comes right before that child.
        self.is_outermost = self.spans[self.parents] > self.spans
        self.larger = self.parents[np.maximum.accumulate(self.is_outermost * np.arange(len(self.spans)))]

    def totals(self, values: Floats) -> Floats:
        """For each element, the sums of its blocks' `values`."""
        sums = running_sums(values)
        return sums.take(self.ends, -1) - sums.take(self.firsts, -1)

    def inherited(self, values: Integers) -> Integers:
        """For each block, the sums of the `values` of all the elements around it."""
        places, by_end = np.arange(self.count), self.ends.argsort()
        opened = running_sums(values).take(self.firsts.searchsorted(places, "right"), -1)
        return opened - running_sums(values.take(by_end, -1)).take(self.ends[by_end].searchsorted(places, "right"), -1)


def running_sums(values: NDArray) -> NDArray:
    """Sums such that `sums[..., end] - sums[..., first]` is that of a run."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1), values.dtype)
    np.add.accumulate(values, -1, out=sums[..., 1:])
    return sums


def as_shares(mass: Floats) -> Floats:
    return mass / (mass.sum() + 1e-9)
