"""Constrained decoding: at each step, only the tokens that go on to spell an allowed syllable.

A syllable is spelt, with the space or line break before it, exactly as the tokenizer itself would spell it. So no
knowledge of bytes, merges or word markers is needed, and the model sees only sequences like those it was trained on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from corpusmill.kinds.poems.drafting import Draft
from corpusmill.kinds.poems.prosody.syllables import Syllable
from corpusmill.kinds.poems.recipe import continuing_tokens
from corpusmill.training.pretrained import decode_tokens
from corpusmill.training.sampling import Written

_SEPARATORS = (" ", "\n", "\n\n")
_DONE = -1


class Spellings:
    """`syllables` are those that the tokenizer can write and read back. `tables` has a row of tokens for each."""

    def __init__(self, tokenizer: Any, syllables: Iterable[Syllable]) -> None:
        offered = sorted(syllables)
        spelt = {gap: continuing_tokens(tokenizer, [gap + word for word in offered]) for gap in _SEPARATORS}
        read = [[decode_tokens(tokenizer, one) for one in tokens] for tokens in spelt.values()]
        kept = [number for number, word in enumerate(offered) if all(one[number].strip() == word for one in read)]
        self.syllables = [offered[number] for number in kept]
        self.longest = max((len(tokens[number]) for tokens in spelt.values() for number in kept), default=0)
        self.tables = {gap: self._padded([tokens[number] for number in kept]) for gap, tokens in spelt.items()}

    def _padded(self, rows: list[list[int]]) -> NDArray[np.int64]:
        return np.array([row + [_DONE] * (self.longest + 1 - len(row)) for row in rows], np.int64)


class _Word:
    """The next word of a draft, partly spelt. `th` + `a` may be all of it, or the start of `thanh`."""

    def __init__(self, draft: Draft, spellings: Spellings, left: NDArray[np.intp] | None = None, depth: int = 0):
        self.draft, self._spellings, self._depth = draft, spellings, depth
        self._left = np.flatnonzero(draft.allowed()) if left is None else left
        self._next_tokens = spellings.tables[draft.separator][self._left, depth]

    @cached_property
    def following(self) -> "_Word | None":
        """The word after this one, if the tokens so far spell an allowed syllable."""
        whole = self._left[self._next_tokens == _DONE]
        return _Word(self.draft.then(int(whole[0])), self._spellings) if len(whole) else None

    def tokens(self) -> NDArray[np.int64]:
        own = self._next_tokens[self._next_tokens != _DONE]
        return np.concatenate([own, self.following.tokens()]) if self.following else own

    def at_rest(self) -> "_Word":
        """The same, without the lists of what may follow, which take up to half a megabyte."""
        return _Word(replace(self.draft), self._spellings, self._left, self._depth)

    def after(self, token: int) -> "_Word":
        left = self._left[self._next_tokens == token]
        if len(left):
            return _Word(self.draft, self._spellings, left, self._depth + 1)
        assert self.following
        return self.following.after(token)


class Steering:
    """A `steer` for `sample_texts`, with a draft for each prompt."""

    def __init__(self, drafts: Sequence[Draft], spellings: Spellings, end_token: int) -> None:
        self._drafts, self._spellings, self._end_token = drafts, spellings, end_token
        self._words: dict[int, _Word] = {}
        self._read = [0] * len(drafts)
        self._batch: set[int] = set()

    def __call__(self, written: Sequence[Written], logits: Tensor) -> None:
        before, self._batch = self._batch, {text.number for text in written}
        for number in before - self._batch:
            self._words[number] = self._words[number].at_rest()
        barred = np.ones(logits.shape, bool)
        for row, text in enumerate(written):
            word = self._catch_up(text)
            barred[row, word.tokens()] = False
            barred[row, self._end_token] = not (word.following and word.following.draft.may_end)
        logits.masked_fill_(torch.from_numpy(barred).to(logits.device), -torch.inf)

    def poem(self, written: Written) -> str:
        """From the syllables and not the tokens, since some tokenizers have no line break."""
        word = self._catch_up(written).at_rest()
        return (word.following or word).draft.text

    def _catch_up(self, text: Written) -> _Word:
        word = self._words.get(text.number) or _Word(self._drafts[text.number], self._spellings)
        for token in text.tokens[self._read[text.number] :]:
            word = word.after(token)
        self._words[text.number], self._read[text.number] = word, len(text.tokens)
        return word
