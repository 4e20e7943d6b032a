"""Which repairs each of many texts may need. Most need none, and one look at all of them is cheaper than each search.

A sign may be given in vain, but is never missing where its repair would change the text.
"""

from functools import cache

import numpy as np

from corpusmill.transforms.arrays import (
    CLASSES,
    COMMA,
    DIGIT,
    HYPHEN,
    LETTER,
    LOWER,
    NEWLINE,
    OTHER,
    QUOTE,
    SEMICOLON,
    SPACE,
    STOP,
    UPPER,
    VOWEL,
    Texts,
)
from corpusmill.transforms.characters import DOUBLE_QUOTES
from corpusmill.transforms.normalise import USUAL

GLUED_SENTENCE, ODD_COMMA, ODD_SPACE, SPLIT_HYPHEN, LONE_LETTER, GLUED_WORD, UNTIDY = (1 << bit for bit in range(7))
GLUED_PAIR, GLUED_NUMBER = 1 << 7, 1 << 8
UNUSUAL_LETTER = 1 << 9  # This one comes from `find_unusual`.
ANYTHING = (1 << 10) - 1
_PAIRED = np.array(list(map(ord, f"(){DOUBLE_QUOTES}")), np.uint16)
_BEFORE_JOINT = 30


def find_unusual(texts: Texts) -> list[bool]:
    """Whether each text has a character beyond those of plain Latin-script news."""
    units = texts.units
    controls = ((units < 32) & (units != 10) & (units != 13) | (units == 127)).nonzero()[0]
    others = texts.beyond_ascii[_is_unusual().take(texts.units_beyond_ascii)]
    return (texts.have(controls) | texts.have(others)).tolist()


def find_signs(texts: Texts) -> list[int]:
    classes = texts.classes
    marks = (classes[1:] - np.uint8(STOP) <= OTHER - STOP).nonzero()[0]
    before, mark, after = (classes[shift:].take(marks) for shift in range(3))
    found = _signs_by_neighbours().take((before * np.uint8(CLASSES) + mark).astype(np.intp) * CLASSES + after)
    signs, signed = np.zeros(len(texts), np.uint16), found.nonzero()[0]
    # Apostrophes and slashes are in the classes of quotation marks and brackets, and belong inside words.
    is_paired = (texts.units.take(marks[signed] + 1)[:, None] == _PAIRED).any(axis=1)
    found[signed[~is_paired]] &= ANYTHING - GLUED_PAIR
    np.bitwise_or.at(signs, texts.owners(marks[signed] + 1), found[signed])

    space, small = classes == SPACE, classes - np.uint8(VOWEL) <= LOWER - VOWEL
    after_word = (classes[2:] < DIGIT) & (classes[2:] != HYPHEN)
    odd_break = (classes == NEWLINE) & (texts.units != ord("\n"))
    # A name such as "MarketWatch" has a capital before its small letters too.
    two_small, digit = small[:-1] & small[1:], classes == DIGIT
    four_small = two_small[:-2] & two_small[2:]
    joints = (four_small[:-1] & (classes[4:] == UPPER)).nonzero()[0]
    before = classes.take(joints[:, None] - np.arange(_BEFORE_JOINT))
    first = before[np.arange(len(joints)), (before - np.uint8(VOWEL) > LOWER - VOWEL).argmax(axis=1)]
    for sign, places in (
        (UNTIDY, (space[1:] & space[:-1] | odd_break[:-1]).nonzero()[0]),
        (LONE_LETTER, (space[:-2] & (classes[1:-1] == LOWER) & after_word).nonzero()[0]),
        (GLUED_WORD, joints[first == SPACE]),
        (GLUED_NUMBER, (two_small[:-3] & digit[2:-2] | digit[:-4] & four_small[1:]).nonzero()[0]),
    ):
        signs[texts.have(places)] |= sign
    return signs.tolist()


@cache
def _is_unusual() -> np.ndarray:
    table = np.ones(1 << 16, bool)
    table[list(map(ord, USUAL))] = False
    return table


@cache
def _signs_by_neighbours() -> np.ndarray:
    """By the classes of a mark and of the characters on each side of it."""
    table, anything, letters = np.zeros((CLASSES,) * 3, np.uint16), range(CLASSES), [UPPER, VOWEL, LOWER, LETTER]
    for sign, *around in (
        (GLUED_SENTENCE, anything, [STOP], [UPPER]),
        (GLUED_SENTENCE, [STOP, QUOTE], [QUOTE], [UPPER]),
        (ODD_COMMA, [NEWLINE, SPACE, STOP, COMMA], [COMMA], anything),
        (ODD_COMMA, anything, [COMMA], [STOP, *letters]),
        (ODD_COMMA, [QUOTE], [COMMA], [QUOTE]),
        (ODD_SPACE, [NEWLINE, SPACE], [STOP, SEMICOLON], anything),
        (ODD_SPACE, anything, [SEMICOLON], letters),
        (SPLIT_HYPHEN, letters, [HYPHEN], [SPACE]),
        (SPLIT_HYPHEN, [SPACE], [HYPHEN], letters),
        (GLUED_PAIR, [COMMA, *letters], [QUOTE, OTHER], [DIGIT, *letters]),
    ):
        table[np.ix_(*around)] |= sign
    return table
