"""The standard rules: those of the schoolbooks, with the freedoms that poets take.

A line of the wrong length, a repeated line and a line of a few words over and over earn nothing for tone or rhyme.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from corpusmill.transforms.vietnamese.forms import (
    BALANCED_SIX,
    EARLY_RHYME_WORD,
    EARLY_RHYMED_EIGHT,
    EIGHT,
    LUC_BAT,
    RHYME_WORD,
    SIX,
    Form,
    LineTones,
    Scheme,
)
from corpusmill.transforms.vietnamese.lines import Stanza, lines_of
from corpusmill.transforms.vietnamese.syllables import EVEN, NO_TONE, TONE_NAMES, UNEVEN, Syllable, rhyme

Rule = Literal["length", "tone", "rhyme", "repetition"]
LINES_BEFORE_A_RHYME_RETURNS = 8
_TONE_CLASSES = {EVEN: "an even tone (bằng: ngang or huyền)", UNEVEN: "an uneven tone (trắc: sắc, hỏi, ngã or nặng)"}
# For the one, two or three lines that end a stanza, any one rhyme will do.
_LEFT_OVER_SCHEMES: dict[int, tuple[Scheme, ...]] = {
    1: (((-1, 0),), ((-2, 0),), ((0, 1),)),
    2: (((0, 1),), ((-1, 1),), ((-1, 0),)),
    3: (((1, 2),), ((0, 2),), ((0, 1),)),
}


class Fault(NamedTuple):
    line: int  # From 1, among the lines that hold words.
    word: int | None  # From 1. None for a fault of the whole line.
    rule: Rule
    message: str


def standard_parts(stanzas: Sequence[Stanza], form: Form, faults: list[Fault] | None) -> tuple[float, float, float]:
    """Length, tone and rhyme, each from 0 to 1. What loses marks is added to `faults`, if that is a list."""
    if not stanzas:
        return 0.0, 0.0, 0.0
    reading = _Reading(stanzas, faults)
    return reading.luc_bat() if form is LUC_BAT else reading.quatrains(form)


@lru_cache(maxsize=4096)
def _misses(tones: str, patterns: LineTones) -> tuple[tuple[int, str], ...]:
    """The words that break the nearest pattern, with the tone class that each should have."""
    by_pattern = (
        tuple((word, wanted) for word, wanted in enumerate(pattern) if wanted not in (".", tones[word]))
        for pattern in patterns
    )
    return min(by_pattern, key=len)


@lru_cache(maxsize=8192)
def _miss_counts(form: Form, place: int, tones: str) -> int:
    """A byte for each of the form's patterns, so that one addition sums a line's misses under all of them."""
    return int.from_bytes(bytes(len(_misses(tones, pattern[place])) for pattern in form.all_tones), "little")


class _Reading:
    def __init__(self, stanzas: Sequence[Stanza], faults: list[Fault] | None) -> None:
        self.stanzas, self.lines, self.faults = stanzas, lines_of(stanzas), faults
        self.tones = ["".join([word.tone_class for word in line]) for line in self.lines]
        self.ends = [line[-1] for line in self.lines]
        self.right_lengths = 0
        self.earns: list[bool] = []  # For each line.
        self.said: dict[tuple[str, ...], int] = {}
        self.rhymed: dict[tuple[str, str], int] = {}  # Each pair of words, with the line that last rhymed them.

    def luc_bat(self) -> tuple[float, float, float]:
        """Each short line's last word rhymes with word 6 of the long line, whose last sets the next rhyme."""
        lines, tone, rhymes, links = self.lines, 0.0, 0, 0
        number, was_short = -1, False
        for stanza in self.stanzas:
            for place, line in enumerate(stanza):
                number += 1
                # A line of the other length takes that part, so that one lost line does not spoil all after it.
                short = len(line) == 6 or (len(line) != 8 and not was_short)
                out_of_step = number > 0 and len(lines[number - 1]) not in LUC_BAT.lengths
                earns = self._admit(number, 6 if (short if out_of_step else not was_short) else 8)
                word = RHYME_WORD
                if earns and short:
                    tone += self._tone(number, (SIX, BALANCED_SIX), LUC_BAT.tone_checks)
                elif earns:
                    early = self.tones[number][EARLY_RHYME_WORD] == EVEN and self.tones[number][word] == UNEVEN
                    word = EARLY_RHYME_WORD if early else word
                    tone += self._long_line_tone(number, EARLY_RHYMED_EIGHT if early else EIGHT, word)
                # A new stanza may start a new chain.
                if number and (place or not short):
                    links += 1
                    rhymes += self._link(number - 1, number, word)
                was_short = short
        if was_short:
            self._fault(number, None, "length", "The couplet lacks its line of 8 words.")
        return self.right_lengths / (len(lines) + was_short), tone / len(lines), rhymes / max(links, 1)

    def quatrains(self, form: Form) -> tuple[float, float, float]:
        count, tone, rhymes, start = len(self.lines), 0.0, 0.0, 0
        for number in range(count):
            self._admit(number, form.lengths[0])
        for stanza in self.stanzas:
            end = start + len(stanza)
            for first in range(start, end, 4):
                size = min(4, end - first)
                tone += self._quatrain_tone(form, first, size)
                schemes = form.all_schemes if size == 4 else _LEFT_OVER_SCHEMES[size]
                rhymes += size * self._quatrain_rhyme(schemes, first)
            start = end
        if count % 2:
            self._fault(count - 1, None, "length", "The poem ends on an odd line.")
        return self.right_lengths / (count + count % 2), tone / count, rhymes / count

    def _admit(self, number: int, length: int) -> bool:
        """Whether the line may earn marks for tone and rhyme."""
        line, earns = self.lines[number], False
        if len(line) != length:
            self._fault(number, None, "length", f"{length} words are wanted here, and the line has {len(line)}.")
        else:
            self.right_lengths += 1
            # Changing the last word alone does not make a new line, unless that is a quarter of it.
            said = tuple(line[:-1] if length > 4 else line)
            if (earlier := self.said.setdefault(said, number)) != number:
                self._fault(number, None, "repetition", f"This repeats line {earlier + 1}.")
            elif len({word.bare for word in line}) <= (length // 2 if length > 4 else 1):
                self._fault(number, None, "repetition", "The line is the same few words over and over.")
            else:
                earns = True
        self.earns.append(earns)
        return earns

    def _tone(self, number: int, patterns: LineTones, checks: int) -> float:
        misses = _misses(self.tones[number], patterns)
        if not misses:
            return 1.0
        if self.faults is not None:
            for word, wanted in misses:
                self._fault(number, word, "tone", _tone_message(self.lines[number][word], wanted))
        return max(0.0, 1 - len(misses) / checks)

    def _long_line_tone(self, number: int, pattern: str, rhyme_word: int) -> float:
        """Four tones, and a fifth check: of the two rhyme words, one is high (ngang) and one low (huyền)."""
        credit, line = self._tone(number, (pattern,), 5), self.lines[number]
        inner, last = line[rhyme_word], line[-1]
        if inner.tone_class == last.tone_class == EVEN and inner.tone != last.tone:
            return credit
        if inner.tone_class == last.tone_class == EVEN:
            both = f"“{inner}” and “{last}” are both {TONE_NAMES[last.tone]}"
            self._fault(number, len(line) - 1, "tone", f"{both}; one should be ngang and the other huyền.")
        return credit - 1 / 5

    def _quatrain_tone(self, form: Form, first: int, size: int) -> float:
        numbers = [number for number in range(first, first + size) if self.earns[number]]
        if not numbers:
            return 0.0
        by_line = [_miss_counts(form, number - first, self.tones[number]) for number in numbers]
        totals = sum(by_line).to_bytes(len(form.all_tones), "little")
        if 0 in totals:
            return len(numbers)
        pattern = form.all_tones[totals.index(min(totals))]
        return sum([self._tone(number, pattern[number - first], form.tone_checks) for number in numbers])

    def _quatrain_rhyme(self, schemes: Sequence[Scheme], first: int) -> float:
        """The share of rhymes made, in the scheme that fits best."""
        ends, earns = self.ends, self.earns
        best = -1.0
        chosen: Scheme = ()
        for scheme in schemes:
            if first + scheme[0][0] < 0 or first + scheme[-1][1] >= len(ends):
                continue
            made = 0
            for one, other in scheme:
                early, late = ends[first + one], ends[first + other]
                if late.sound in early.near_sounds and earns[first + other]:
                    made += self._is_fresh(early, late, first + other)
            if made > best * len(scheme):
                best, chosen = made / len(scheme), scheme
                if best == 1:
                    break
        for one, other in chosen:
            self._link(first + one, first + other, len(self.lines[first + other]) - 1)
        return max(best, 0.0)

    def _is_fresh(self, first: Syllable, second: Syllable, number: int) -> bool:
        """Two different words, which have not just been rhymed with each other."""
        last_rhymed = self.rhymed.get((first, second), number)
        return first != second and not 0 < number - last_rhymed < LINES_BEFORE_A_RHYME_RETURNS

    def _link(self, earlier: int, number: int, word: int) -> bool:
        """Record whether a word of line `number` rhymes with the end of an earlier line, as it should."""
        if not self.earns[number]:
            return False
        first, second = self.ends[earlier], self.lines[number][word]
        if second.sound in first.near_sounds and self._is_fresh(first, second, number):
            self.rhymed[first, second] = self.rhymed[second, first] = number
            return True
        if self.faults is not None:
            self._fault(number, word, "rhyme", _rhyme_message(first, earlier, second))
        return False

    def _fault(self, number: int, word: int | None, rule: Rule, message: str) -> None:
        if self.faults is not None:
            self.faults.append(Fault(number + 1, None if word is None else word + 1, rule, message))


def _tone_message(word: Syllable, wanted: str) -> str:
    found = "not a Vietnamese syllable" if word.tone_class == NO_TONE else TONE_NAMES[word.tone]
    return f"“{word}” is {found}; this place wants {_TONE_CLASSES[wanted]}."


def _rhyme_message(earlier: Syllable, number: int, word: Syllable) -> str:
    partner = f"“{earlier}” in line {number + 1}"
    if word == earlier:
        return f"“{word}” only repeats the last word of line {number + 1}; a rhyme needs another word."
    if rhyme(earlier, word):
        return f"“{word}” has just been rhymed with “{earlier}”; this rhyme needs another word."
    if word.rime and earlier.rime and word.rime in earlier.rime.neighbours:
        return f"“{word}” cannot rhyme with {partner}, since one is even and the other uneven."
    return f"“{word}” does not rhyme with {partner}."
