"""Constrained decoding: the syllables that may come next in a poem, and the tokens that go on to spell them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from corpusmill.kinds.poems.prosody.forms import LUC_BAT, RHYME_WORD, Form, Scheme, require_lines
from corpusmill.kinds.poems.prosody.paper import read_word
from corpusmill.kinds.poems.prosody.syllables import EVEN, FALLING, UNEVEN, Syllable
from corpusmill.kinds.poems.recipe import continuing_tokens
from corpusmill.training.pretrained import decode_tokens
from corpusmill.training.sampling import Written

Mask = NDArray[np.bool_]
_SMALLEST_RHYME_FAMILY = 4  # A rhyme is used three times at most, so whatever sets one can be answered.


class Slot(NamedTuple):
    """What one word must be. Other words are named by how far back they stand."""

    tone_class: str = "."
    in_a_rhyme: bool = False
    rhymes_with: int = 0
    other_pitch_than: int = 0
    ends_a_line: bool = False


Plan = tuple[Slot, ...]  # One way to write a couplet or a quatrain.


@cache
def plans_of(form: Form) -> tuple[Plan, ...]:
    patterns = ["".join(lines) for tones in form.tones for lines in product(*tones)]
    if form is LUC_BAT:
        return tuple(map(_couplet, patterns))
    plans = (_quatrain(pattern, scheme) for pattern in patterns for scheme in form.schemes)
    return tuple(filter(None, plans))


def _couplet(pattern: str) -> Plan:
    short, long = LUC_BAT.lengths
    slots = list(map(Slot, pattern))
    for place in (RHYME_WORD, short + RHYME_WORD):  # Each answers the end of the line before.
        slots[place] = Slot(pattern[place], True, rhymes_with=RHYME_WORD + 1)
    slots[-1] = Slot(pattern[-1], True, other_pitch_than=long - 1 - RHYME_WORD)
    return tuple(slots)


def _quatrain(pattern: str, scheme: Scheme) -> Plan | None:
    """None where the scheme would rhyme an even tone with an uneven one."""
    slots, length = list(map(Slot, pattern)), len(pattern) // 4
    for last in range(length - 1, len(pattern), length):
        slots[last] = Slot(pattern[last], ends_a_line=True)
    for lines in scheme:
        one, other = ((line + 1) * length - 1 for line in lines)
        if pattern[one] != pattern[other]:
            return None
        slots[one] = slots[one]._replace(in_a_rhyme=True)
        slots[other] = Slot(pattern[other], True, rhymes_with=other - one)
    return tuple(slots)


class Vocabulary:
    """The syllables that a poem may use, as masks. Without `near_rhymes`, the paper's scorer must agree as well."""

    def __init__(self, syllables: Iterable[Syllable], near_rhymes: bool = False) -> None:
        self.syllables, self.near_rhymes = list(syllables), near_rhymes
        self.sounds = np.array([word.sound for word in self.syllables])
        self.bare = _numbered(word.bare for word in self.syllables)
        self.falling = self._mask(word.tone == FALLING for word in self.syllables)
        readings = [(word, read_word(word)) for word in self.syllables]
        agreed = self._mask(
            near_rhymes or (paper.tone_class, paper.is_falling) == (word.tone_class, word.tone == FALLING)
            for word, paper in readings
        )
        even = self._mask(word.tone_class == EVEN for word in self.syllables)
        self.of_class = {EVEN: even & agreed, UNEVEN: ~even & agreed, ".": np.ones_like(even)}
        self.families = _numbered((word.sound, None if near_rhymes else paper.seeks) for word, paper in readings)
        # A line's last word that the paper's scorer does not know costs the quatrain its rhymes, even if it is in none.
        self.can_end = agreed & self._mask(near_rhymes or len(paper.classes) == 1 for _, paper in readings)
        sizes = np.bincount(self.families, self.can_end)
        self.can_rhyme = self.can_end & (sizes[self.families] >= _SMALLEST_RHYME_FAMILY)

    @cached_property
    def rhyme_count(self) -> int:
        """How many different rhymes there are for the worst served of ngang, huyền and the uneven tones."""
        even, uneven = self.of_class[EVEN], self.of_class[UNEVEN]
        kinds = even & self.falling, even & ~self.falling, uneven
        return min(len(set(self.families[kind & self.can_rhyme])) for kind in kinds)

    def rhyming_with(self, word: int) -> Mask:
        if self.near_rhymes:
            mask = np.isin(self.sounds, list(self.syllables[word].near_sounds))
        else:
            mask = self.families == self.families[word]
        mask[word] = False
        return mask

    @staticmethod
    def _mask(values: Iterable[bool]) -> Mask:
        return np.fromiter(values, bool)


def _numbered(keys: Iterable[object]) -> NDArray[np.int64]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


@dataclass(frozen=True)
class Draft:
    """A poem under way. Every plan still open can be finished, so there is always a word to go on with."""

    form: Form
    vocabulary: Vocabulary
    least_lines: int
    most_lines: int
    plans: tuple[Plan, ...]
    words: tuple[int, ...] = ()
    rhyme_words: tuple[int, ...] = ()

    @classmethod
    def blank(cls, form: Form, vocabulary: Vocabulary, least_lines: int, most_lines: int) -> "Draft":
        require_lines(form, most_lines)
        return cls(form, vocabulary, least_lines, most_lines, plans_of(form))

    @property
    def may_end(self) -> bool:
        return not self._place and self._whole_lines >= max(self.least_lines, 1)

    @property
    def separator(self) -> str:
        """What stands before the next word."""
        return self._separator_before(len(self.words))

    @property
    def text(self) -> str:
        syllables = self.vocabulary.syllables
        return "".join(self._separator_before(place) + syllables[word] for place, word in enumerate(self.words)).strip()

    def allowed(self) -> Mask:
        """The words that keep to the form, less the repetitive ones as long as any other is left."""
        if not self._place and self._whole_lines >= self.most_lines:
            return np.zeros(len(self.vocabulary.syllables), bool)
        allowed = np.logical_or.reduce(list(self._fitting.values()))
        for unwanted in self._repetitive():
            narrower = allowed.copy()
            narrower[unwanted] = False
            allowed = narrower if narrower.any() else allowed
        return allowed

    def then(self, word: int) -> "Draft":
        place = self._place
        met = {slot for slot, fitting in self._fitting.items() if fitting[word]}
        plans = tuple(plan for plan in self.plans if plan[place] in met)
        return replace(
            self,
            plans=plans if place + 1 < self._unit_words else plans_of(self.form),
            words=(*self.words, word),
            rhyme_words=(*self.rhyme_words, word) if any(slot.in_a_rhyme for slot in met) else self.rhyme_words,
        )

    @cached_property
    def _fitting(self) -> dict[Slot, Mask]:
        return {slot: self._fits(slot) for slot in {plan[self._place] for plan in self.plans}}

    def _fits(self, slot: Slot) -> Mask:
        vocabulary = self.vocabulary
        mask = vocabulary.of_class[slot.tone_class]
        if slot.in_a_rhyme:
            mask = mask & vocabulary.can_rhyme
        elif slot.ends_a_line:
            mask = mask & vocabulary.can_end
        if 0 < slot.rhymes_with <= len(self.words):
            mask = mask & vocabulary.rhyming_with(self.words[-slot.rhymes_with])
        if slot.other_pitch_than:
            mask = mask & (vocabulary.falling != vocabulary.falling[self.words[-slot.other_pitch_than]])
        return mask

    def _repetitive(self) -> Iterable[list[int] | Mask]:
        """A rhyme word used before; the third of three words already said in a row; a line's second echo."""
        words, bare = self.words, self.vocabulary.bare
        if any(slot.in_a_rhyme for slot in self._fitting):
            yield list(self.rhyme_words)
        yield [words[place] for place in range(2, len(words)) if words[place - 2 : place] == words[-2:]]
        line_start = max(start for start in self.form.line_starts if start <= self._place)
        line = Counter(bare[list(words[len(words) - self._place + line_start :])])
        if line.total() > len(line):
            yield np.isin(bare, list(line))

    def _separator_before(self, place: int) -> str:
        within = place % self._unit_words
        if not within:
            return "\n\n" if place and self.form is not LUC_BAT else "\n"
        return "\n" if within in self.form.line_starts else " "

    @property
    def _unit_words(self) -> int:
        return sum(self.form.lengths)

    @property
    def _place(self) -> int:
        return len(self.words) % self._unit_words

    @property
    def _whole_lines(self) -> int:
        return len(self.words) // self._unit_words * len(self.form.lengths)


_SEPARATORS = (" ", "\n", "\n\n")
_DONE = -1


class Spellings:
    """`syllables` are those that the tokenizer can write and read back. `tables` has a row of tokens for each.

    A syllable is spelt, with the space or line break before it, exactly as the tokenizer itself would spell it. So no
    knowledge of bytes, merges or word markers is needed, and the model sees only sequences like those of its training.
    """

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


class Constraint:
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
