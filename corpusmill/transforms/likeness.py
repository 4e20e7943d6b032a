"""Verifying a pair that MinHash proposed: a copy, a look-alike, or neither."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.transforms.sketches import SHINGLE_WORDS, Words, are_numbers, shingles, without_numbers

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

    def __init__(self, words: Words, capitals: NDArray[np.bool_]) -> None:
        self.words, self.capitals = words, capitals
        self.in_order = shingles(words)
        blanked = shingles(without_numbers(words))
        self.exact, first = np.unique(self.in_order, return_index=True)
        self.blanked_of_exact = blanked[first]
        self.blanked = np.unique(blanked, return_index=True)[0]


def compare(one: Shingled, other: Shingled, *, names: bool = False) -> Likeness:
    similarity = _jaccard(_found(one.blanked, other.blanked), len(other.blanked))
    is_close = _jaccard(_found(one.exact, other.exact), len(other.exact)) >= COPY_SIMILARITY
    return Likeness(is_close and not states_other_facts(one, other, names=names), similarity)


def containment(one: Shingled, other: Shingled) -> float:
    """The share of the shorter text that the longer one has too."""
    return int(np.count_nonzero(_found(one.exact, other.exact))) / min(len(one.exact), len(other.exact))


def opening_length(one: Shingled, other: Shingled) -> int:
    """How many words `one` has before the first that it shares with `other`."""
    return int(_found(one.in_order, other.exact).argmax())


def states_other_facts(one: Shingled, other: Shingled, *, names: bool) -> bool:
    """The same words around another number are a new day's rates, not a copy of the old day's.

    With `names`, another county in a weather warning counts too. Between outlets it does not: they swap credits.
    """
    only_one = one.blanked_of_exact[~_found(one.exact, other.exact)]
    only_other = other.blanked_of_exact[~_found(other.exact, one.exact)]
    if not (len(only_one) and len(only_other)):
        return False
    if not set(only_one.tolist()).isdisjoint(only_other.tolist()):
        return True
    ours, theirs = _own_passages(one, other), _own_passages(other, one)
    swaps = [
        (_facts(one, ours[place], other.words[theirs[place]]), _facts(other, theirs[place], one.words[ours[place]]))
        for place in ours.keys() & theirs.keys()
    ]
    if any(first == second == "number" for first, second in swaps):
        return True
    return names and bool(swaps) and 2 * sum(all(swap) for swap in swaps) >= len(swaps)


def _own_passages(text: Shingled, other: Shingled) -> dict[int, slice]:
    """The runs of words that are in no 5-gram of `other`, each under the 5-gram before it, or under -1 at the start."""
    is_shared = np.convolve(_found(text.in_order, other.exact), np.ones(SHINGLE_WORDS, bool))
    edges = np.flatnonzero(np.diff(~is_shared, prepend=False, append=False)).reshape(-1, 2).tolist()
    return {int(text.in_order[start - SHINGLE_WORDS]) if start else -1: slice(start, stop) for start, stop in edges}


def _facts(text: Shingled, passage: slice, replaced: Words) -> Literal["number", "name", None]:
    """What the passage's own words are, if half of them are numbers or names. Names at the very end are a credit."""
    is_own = ~np.isin(text.words[passage], replaced)
    numbers, names = are_numbers(text.words[passage])[is_own], text.capitals[passage][is_own]
    if not len(numbers) or (numbers | names).mean() < 0.5:
        return None
    return "number" if numbers.any() else "name" if passage.stop < len(text.words) else None


def _found(wanted: NDArray[np.uint32], ordered: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted


def _jaccard(shared: NDArray[np.bool_], other_size: int) -> float:
    both = int(np.count_nonzero(shared))
    return both / (len(shared) + other_size - both)
