"""What is kept of a removed text: enough to know a later copy of it, and too little to read it.

The verdicts follow those of `likeness.compare`, which needs the words themselves.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from corpusmill.transforms.likeness import COPY_SIMILARITY
from corpusmill.transforms.sketches import (
    COPY_BANDS,
    SHINGLE_WORDS,
    Sketches,
    Words,
    are_numbers,
    shingles,
    without_numbers,
)

_SAMPLE = 512  # 5-grams, of a longer text.
_HALF = 1 << 16


class Signature(Struct, frozen=True):
    outlet: int
    bands: bytes  # MinHash's, to find candidates.
    below: int  # The sample has the 5-grams whose hash starts below this.
    sample: bytes  # The ends of those hashes. Whole ones could be chained into the text.
    numbers: bytes  # Each with the words on one side of it, as `_slots` gives them.
    names: bytes


def signature(sketches: Sketches, row: int, outlet: int, below: int | None = None) -> Signature:
    span = slice(*sketches.offsets[row : row + 2])
    words, capitals = sketches.words[span], sketches.capitals[span]
    hashes = np.unique(shingles(words))
    below = below or max(min(_HALF, _HALF * _SAMPLE // len(hashes)), 1)
    sample = np.unique(hashes[hashes >> 16 < below].astype("<u2"))
    bands = sketches.bands[row, :COPY_BANDS].astype("<u8")
    capitals = capitals & ~np.logical_and.accumulate(capitals[::-1])[::-1]  # Names at the very end are a credit.
    # The words before a capital tell less: where a sentence was dropped, the next one's capital follows them.
    is_last = np.arange(len(words)) >= len(words) - SHINGLE_WORDS
    numbers = are_numbers(words)
    slots = _slots(words, numbers, numbers), _slots(words, capitals & is_last, capitals)
    return Signature(outlet, bands.tobytes(), below, sample.tobytes(), *slots)


def are_copies(sketches: Sketches, outlets: list[int], signatures: list[Signature]) -> NDArray[np.bool_]:
    """For each text, whether it is a copy of one that was signed."""
    found, bands = np.zeros(len(outlets), bool), sketches.bands[:, :COPY_BANDS]
    signed = np.frombuffer(b"".join(one.bands for one in signatures), "<u8").reshape(-1, COPY_BANDS)
    for row in np.flatnonzero(np.isin(bands, signed).any(axis=1)).tolist():
        candidates = (signatures[place] for place in np.flatnonzero((signed == bands[row]).any(axis=1)))
        found[row] = any(_is_copy(signature(sketches, row, outlets[row], old.below), old) for old in candidates)
    return found


def _is_copy(new: Signature, old: Signature) -> bool:
    ours, theirs = (set(np.frombuffer(one.sample, "<u2").tolist()) for one in (new, old))
    if not ours or len(ours & theirs) < COPY_SIMILARITY * len(ours | theirs):
        return False
    return not (_differ(new.numbers, old.numbers) or (new.outlet == old.outlet and _differ(new.names, old.names)))


def _slots(words: Words, before: NDArray[np.bool_], after: NDArray[np.bool_]) -> bytes:
    """A hash of the words `before` some words and of those `after` some, each with a byte of the word itself."""
    around, slots = shingles(without_numbers(words)).astype(np.uint64) << 8, []
    for side, (wanted, offset) in enumerate(((before, -SHINGLE_WORDS), (after, 1))):
        starts = (places := np.flatnonzero(wanted)) + offset
        fits = (starts >= 0) & (starts < len(around))
        slots.append(around[starts[fits]] | (words[places[fits]] & 0xFF) | side << 40)
    return np.unique(np.concatenate(slots)).astype("<u8").tobytes()


def _differ(one: bytes, other: bytes) -> bool:
    """Whether the same words stand beside another number or name, as in a new day's rates."""
    ours, theirs = np.frombuffer(one, "<u8"), np.frombuffer(other, "<u8")
    return bool(len(np.intersect1d(np.setdiff1d(ours, theirs) >> 8, np.setdiff1d(theirs, ours) >> 8)))
