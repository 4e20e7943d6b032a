"""The rules behind Table 1 of Huynh and Le Bao's "Vietnamese Poem Generation", for comparing figures with it.

Their scorer reads text as it stands, so capitals, commas and NFD lose marks; misses the tone of nguyễn and tuyết; and
knows no near-rhymes. All that is kept. Where it would fail, a rhyme simply counts as missed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from corpusmill.kinds.poems.prosody.forms import AABB, ABAB, ABBA, LUC_BAT, Form
from corpusmill.kinds.poems.prosody.syllables import (
    EVEN,
    FALLING,
    RIMES,
    TONE_NAMES,
    UNEVEN,
    VOWEL_LETTERS,
    Rime,
    marked_letter,
    takes_tone,
    with_tone,
    without_tone,
)

Parts = tuple[float, float, float]

_TONE_OF_VOWEL = {with_tone(vowel, 0, tone): tone for vowel in VOWEL_LETTERS for tone in TONE_NAMES}
_STANZA_BREAK = re.compile("\n\n+")
_ONSET = re.compile(f"(?:gi+|qu+|[^{''.join(_TONE_OF_VOWEL)}])*+")
# The i of gi and the u of qu are cut off with the onset, which leaves these for giêng, quỳnh and the like.
_CUT_RIMES = {"êng": "iêng", "êc": "iêc", "ych": "ich", "ynh": "inh", "yp": "ip", "yt": "it", "yu": "iu"}
# For the same reason giếm, giết, giễu and quốc have drawn every word that is cut like them into their own class.
_MISFILED = {"ếm": "iêm", "ết": "iêt", "ễu": "iêu", "ốc": "uôc", "ợi": "ơt"}


@dataclass(frozen=True, slots=True)
class Word:
    tone_class: str
    is_falling: bool
    seeks: Rime | None  # The class that a later word must be in, to rhyme with this one.
    classes: frozenset[Rime]


Verse = list[list[Word]]


@lru_cache(maxsize=1 << 16)
def read_word(text: str) -> Word:
    spelling = text[_ONSET.match(text).end() :] or text  # type: ignore[union-attr]
    tone = next(filter(None, map(_TONE_OF_VOWEL.get, spelling[:2])), "")
    own = _known_rime(spelling)
    seeks = RIMES[_MISFILED[spelling]] if spelling in _MISFILED else own
    classes = frozenset(filter(None, (own, seeks)))
    return Word(UNEVEN if tone and tone != FALLING else EVEN, tone == FALLING, seeks, classes)


def _known_rime(spelling: str) -> Rime | None:
    """Only one place is known for each tone mark: hòa, but hoè and thuý."""
    bare, tone = without_tone(spelling[:8])
    rime = RIMES.get(_CUT_RIMES.get(bare, bare))
    if not rime or not takes_tone(rime, tone):
        return None
    letter = 0 if bare in _CUT_RIMES else 1 if bare in ("oe", "uy") else marked_letter(bare)
    return rime if spelling == with_tone(bare, letter, tone) else None


def _rhyme(first: Word, second: Word) -> bool:
    return first.seeks in second.classes


def _stanzas(text: str) -> list[Verse]:
    stanzas = _STANZA_BREAK.split(text.removeprefix("\n").removesuffix("\n").replace(".", ""))
    return [[list(map(read_word, filter(None, line.split(" ")))) for line in one.split("\n")] for one in stanzas]


def paper_parts(text: str, form: Form) -> Parts:
    """Length, tone and rhyme: the plain means over the units that the poem is cut into."""
    if not text.strip():
        return 0.0, 0.0, 0.0
    stanzas = _stanzas(text)
    if form is LUC_BAT:
        return _mean([(_length(one, form), _luc_bat_tone(one), _luc_bat_rhyme(one)) for one in stanzas])
    if form.lengths[0] == 8:
        return _mean([(_length(one, form), _eight_tone(one), _eight_rhyme(one)) for one in stanzas])
    if form.lengths[0] == 7:
        return _mean([_seven(stanza, form) for stanza in stanzas])
    return _mean([_quatrain(run, form, _short_tone) for stanza in stanzas for run in _fours(stanza)])


def _mean(units: list[Parts]) -> Parts:
    length, tone, rhyme = (sum(part) / len(units) for part in zip(*units, strict=True))
    return length, tone, rhyme


def _fours(stanza: Verse) -> list[Verse]:
    return [stanza[start : start + 4] for start in range(0, len(stanza), 4)]


def _length(lines: Verse, form: Form) -> float:
    right = sum([len(line) == form.lengths[number % 2] for number, line in enumerate(lines)])
    return right / (len(lines) + len(lines) % 2)


def _tone_at(line: Sequence[Word], word: int) -> str | None:
    return line[word - 1].tone_class if len(line) >= word else None


def _other(tone_class: str) -> str:
    return UNEVEN if tone_class == EVEN else EVEN


def _alternating(line: Sequence[Word], second: str) -> int:
    """How many of words 2, 4 and 6 keep to an alternation that starts with `second`."""
    count = len(line)
    return (
        (count > 1 and line[1].tone_class == second)
        + (count > 3 and line[3].tone_class != second)
        + (count > 5 and line[5].tone_class == second)
    )


def _luc_bat_tone(lines: Verse) -> float:
    total = sum([_alternating(line, EVEN) / 3 for line in lines[::2]])
    for line in lines[1::2]:
        ending = (line[7].tone_class == EVEN) + (line[5].is_falling != line[7].is_falling) if len(line) >= 8 else 0
        total += (_alternating(line, EVEN) + ending) / 5
    return total / len(lines)


def _largest_group(words: Sequence[Word]) -> int:
    largest = 0
    for place, word in enumerate(words):
        if largest >= len(words) - place:
            break
        largest = max(largest, 1 + sum([word.seeks in later.classes for later in words[place + 1 :]]))
    return largest


def _luc_bat_rhyme(lines: Verse) -> float:
    if len(lines) < 2:
        return 0.0
    total = 0.0
    for short in range(0, len(lines), 2):
        before = lines[short - 1][7:8] if short else []
        words = before + lines[short][5:6] + (lines[short + 1][5:6] if short + 1 < len(lines) else [])
        if not before or before[0].seeks:
            group = _largest_group(words) if len(words) < 2 or words[-2].seeks else 1
            total += group / (3 if short else 2)
    return total / -(-len(lines) // 2)


def _quatrain(lines: Verse, form: Form, tone: Callable[[Verse], float]) -> Parts:
    return _length(lines, form), tone(lines), _quatrain_rhyme(lines, form.lengths[0])


def _short_tone(lines: Verse) -> float:
    return sum([len(line) >= 4 and line[1].tone_class != line[3].tone_class for line in lines]) / len(lines)


def _quatrain_rhyme(lines: Verse, length: int) -> float:
    words = [line[length - 1] for line in lines if len(line) >= length]
    if len(lines) < 2 or not all(word.seeks for word in words[:-1]):
        return 0.0
    complete = {4: (AABB, ABAB, ABBA, ((0, 1), (0, 3))), 3: (((0, 2),),)}.get(len(words), ())
    group = _largest_group(words)
    if len(words) == len(lines):
        made = any(all(_rhyme(words[one], words[other]) for one, other in scheme) for scheme in complete)
    else:
        made = group == 3
    return 1.0 if made else group / len(lines)


def _seven(stanza: Verse, form: Form) -> Parts:
    runs = _fours(stanza)
    opening = max((EVEN, UNEVEN), key=lambda second: _seven_alternation(runs[0], second))

    def tone(lines: Verse) -> float:
        return (_seven_alternation(lines, opening) + _seven_endings(lines)) / len(lines)

    return _mean([_quatrain(run, form, tone) for run in runs])


def _seven_alternation(lines: Verse, opening: str) -> float:
    seconds = (opening, _other(opening), _other(opening), opening)
    return sum(map(_alternating, lines, seconds)) / 4


def _seven_endings(lines: Verse) -> float:
    endings = [_tone_at(line, 7) for line in lines]
    if len(endings) < 3:
        return 0.5 if endings in ([EVEN] * 2, [UNEVEN] * 2) else 0.0
    aside = endings.pop(-2)
    differing = endings.count(_other(aside)) if aside else 0
    return (max(endings.count(EVEN), endings.count(UNEVEN)) + differing) / 2 / len(endings)


def _eight_tone(lines: Verse) -> float:
    def thirds(line: Sequence[Word], ending: str) -> int:
        against = _other(ending) in (_tone_at(line, 5), _tone_at(line, 6))
        return (_tone_at(line, 3) == ending) + against + (_tone_at(line, 8) == ending)

    by_place = [{one: sum([thirds(line, one) for line in lines[place::4]]) for one in "BT"} for place in range(4)]
    patterns = ("BBTT", "BTBT", "BTTB", "TTBB", "TBTB", "TBBT")
    return max(sum(map(dict.__getitem__, by_place, pattern)) for pattern in patterns) / 3 / len(lines)


def _eight_rhyme(lines: Verse) -> float:
    def rhymed(pairs: list[tuple[int, int]]) -> int:
        whole = [(lines[one], lines[other]) for one, other in pairs if other < len(lines)]
        return sum([len(one) >= 8 and len(other) >= 8 and _rhyme(one[7], other[7]) for one, other in whole])

    starts = range(0, len(lines), 4)
    repeating = [[(start + one, start + other) for start in starts for one, other in s] for s in (AABB, ABAB, ABBA)]
    chained = [(line, line + 1) for line in range(1, len(lines) - 1, 2)]
    return max(2 * max(map(rhymed, repeating)) / len(lines), rhymed(chained) / max(len(chained), 1))
