"""Verifying a pair that MinHash proposed: a copy, a look-alike, or neither."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.transforms.sketches import Words, shingles, without_numbers

# Below the 0.8 that must be found, since other ways of cutting words give slightly other similarities.
COPY_SIMILARITY = 0.75
ALIKE_SIMILARITY = 0.5


class Likeness(NamedTuple):
    is_copy: bool
    similarity: float  # Jaccard, of word 5-grams, with all numbers taken as equal.

    @property
    def is_alike(self) -> bool:
        return self.is_copy or self.similarity >= ALIKE_SIMILARITY


class Shingled:
    """A text's distinct 5-grams, as written and with its numbers blanked."""

    def __init__(self, words: Words) -> None:
        blanked = shingles(without_numbers(words))
        self.exact, first = np.unique(shingles(words), return_index=True)
        self.blanked_of_exact = blanked[first]
        self.blanked = np.unique(blanked, return_index=True)[0]


def compare(one: Shingled, other: Shingled) -> Likeness:
    similarity = _jaccard(_found(one.blanked, other.blanked), len(other.blanked))
    shared = _found(one.exact, other.exact)
    if _jaccard(shared, len(other.exact)) < COPY_SIMILARITY:
        return Likeness(False, similarity)
    # The same words around another number state another fact: a new day's rates, not a copy of the old day's.
    only_one = one.blanked_of_exact[~shared]
    only_other = other.blanked_of_exact[~_found(other.exact, one.exact)]
    return Likeness(set(only_one.tolist()).isdisjoint(only_other.tolist()), similarity)


def _found(wanted: NDArray[np.uint32], ordered: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted


def _jaccard(shared: NDArray[np.bool_], other_size: int) -> float:
    both = int(np.count_nonzero(shared))
    return both / (len(shared) + other_size - both)
