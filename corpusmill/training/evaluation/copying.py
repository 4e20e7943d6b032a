"""Which texts repeat a long run of tokens from the training text."""

from collections.abc import Sequence

import numpy as np

COPIED_TOKENS = 50
_TOKENS_A_SCAN = 2**21
_BASE = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2**64.


def copies(texts: Sequence[Sequence[int]], corpus: np.ndarray, run: int = COPIED_TOKENS) -> np.ndarray:
    """For each text, whether `run` consecutive tokens of it occur in the corpus. One pass, in bounded memory."""
    copied = np.zeros(len(texts), bool)
    windows = [_hashes(np.asarray(text), run) for text in texts]
    hashes = np.concatenate(windows)
    if not len(hashes):
        return copied
    distinct = np.unique(hashes)
    found = np.zeros(len(distinct), bool)
    for start in range(0, len(corpus), _TOKENS_A_SCAN):
        scanned = np.sort(_hashes(corpus[start : start + _TOKENS_A_SCAN + run - 1], run))
        places = np.searchsorted(distinct, scanned).clip(max=len(distinct) - 1)
        found[places[distinct[places] == scanned]] = True
    owners = np.repeat(np.arange(len(texts)), list(map(len, windows)))
    copied[owners[found[np.searchsorted(distinct, hashes)]]] = True
    return copied


def _hashes(tokens: np.ndarray, run: int) -> np.ndarray:
    """A 64-bit polynomial hash of every window of `run` tokens, from running sums that wrap round."""
    count = len(tokens) - run + 1
    if count <= 0:
        return np.empty(0, np.uint64)
    powers = np.full(len(tokens), _BASE, np.uint64).cumprod()
    sums = np.concatenate([np.zeros(1, np.uint64), (tokens.astype(np.uint64) * powers).cumsum()])
    return (sums[run:] - sums[:count]) * np.full(count, pow(_BASE, -1, 2**64), np.uint64).cumprod()
