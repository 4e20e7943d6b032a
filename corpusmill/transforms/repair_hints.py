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
    QUOTE,
    SEMICOLON,
    SPACE,
    STOP,
    UPPER,
    VOWEL,
    Texts,
)
from corpusmill.transforms.normalise import USUAL

GLUED_SENTENCE, ODD_COMMA, ODD_SPACE, SPLIT_HYPHEN, LONE_LETTER, GLUED_WORD, UNTIDY = (1 << bit for bit in range(7))
UNUSUAL_LETTER = 1 << 7  # This one comes from `find_unusual`.
ANYTHING = (1 << 8) - 1
_BEFORE_JOINT = 30


def find_unusual(texts: Texts) -> list[bool]:
    """Whether each text has a character beyond those of plain Latin-script news."""
    units = texts.units
    controls = ((units < 32) & (units != 10) & (units != 13) | (units == 127)).nonzero()[0]
    others = texts.beyond_ascii[_is_unusual().take(texts.units_beyond_ascii)]
    return (texts.have(controls) | texts.have(others)).tolist()


def find_signs(texts: Texts) -> list[int]:
    classes = texts.classes
    marks = (classes[1:] - np.uint8(STOP) <= HYPHEN - STOP).nonzero()[0]
    before, mark, after = (classes[shift:].take(marks) for shift in range(3))
    found = _signs_by_neighbours().take((before * np.uint8(CLASSES) + mark).astype(np.intp) * CLASSES + after)
    signs, signed = np.zeros(len(texts), np.uint8), found.nonzero()[0]
    np.bitwise_or.at(signs, texts.owners(marks[signed] + 1), found[signed])

    space, small = classes == SPACE, classes - np.uint8(VOWEL) <= LOWER - VOWEL
    after_word = (classes[2:] < DIGIT) & (classes[2:] != HYPHEN)
    odd_break = (classes == NEWLINE) & (texts.units != ord("\n"))
    # A name such as "MarketWatch" has a capital before its small letters too.
    joints = (small[:-4] & small[1:-3] & small[2:-2] & small[3:-1] & (classes[4:] == UPPER)).nonzero()[0]
    before = classes.take(joints[:, None] - np.arange(_BEFORE_JOINT))
    first = before[np.arange(len(joints)), (before - np.uint8(VOWEL) > LOWER - VOWEL).argmax(axis=1)]
    for sign, places in (
        (UNTIDY, (space[1:] & space[:-1] | odd_break[:-1]).nonzero()[0]),
        (LONE_LETTER, (space[:-2] & (classes[1:-1] == LOWER) & after_word).nonzero()[0]),
        (GLUED_WORD, joints[first == SPACE]),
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
    table, anything, letters = np.zeros((CLASSES,) * 3, np.uint8), range(CLASSES), [UPPER, VOWEL, LOWER, LETTER]
    for sign, *around in (
        (GLUED_SENTENCE, anything, [STOP], [UPPER]),
        (GLUED_SENTENCE, [STOP, QUOTE], [QUOTE], [UPPER]),
        (ODD_COMMA, [NEWLINE, SPACE, STOP, COMMA], [COMMA], anything),
        (ODD_COMMA, anything, [COMMA], [STOP, QUOTE, *letters]),
        (ODD_SPACE, [SPACE], [STOP, SEMICOLON], anything),
        (ODD_SPACE, anything, [SEMICOLON], letters),
        (SPLIT_HYPHEN, letters, [HYPHEN], [SPACE]),
    ):
        table[np.ix_(*around)] |= sign
    return table
