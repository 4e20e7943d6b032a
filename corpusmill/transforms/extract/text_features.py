"""Features of a block's text alone."""

import re

import numpy as np
from numpy.typing import NDArray

from corpusmill.transforms.extract.cues import VOCABULARIES

Floats = NDArray[np.floating]
Indexes = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LETTER, _UPPER, _DIGIT, _SPACE, _COMMA, _STOP, _QUOTE, _COLON, _ELLIPSIS, _BRACKET, _SYMBOL, WIDE = range(12)
_CHARACTERS = np.full(0x10000, _LETTER, np.uint8)
_CHARACTERS[0x2190:0x2C00] = _CHARACTERS[0xD800:] = _SYMBOL
_CHARACTERS[0x3040:0xD800] = WIDE
_CHARACTERS[[point for point in range(0x530) if chr(point).isupper()]] = _UPPER
for _class, _members in {
    _DIGIT: "0123456789",
    _SPACE: " \n",
    _COMMA: ",;，、،",
    _STOP: ".!?。！？।؟",
    _QUOTE: "\"'“”„‘’«»「」",
    _COLON: ":：",
    _ELLIPSIS: "…",
    _BRACKET: "()[]（）【】",
    _SYMBOL: "|/©@#*•·>›_=+$€£",
}.items():
    _CHARACTERS[list(map(ord, _members))] = _class

_TELLING = frozenset().union(*VOCABULARIES)
_TOKEN = re.compile(r"[\w©-]+")
WORD_FEATURES = len(VOCABULARIES) + 5


def character_features(texts: list[str], lengths: Indexes) -> Floats:
    """The share of each class of character in each block, then the classes of its first and last."""
    points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    classes = _CHARACTERS.take(points, mode="clip")
    ends = lengths.cumsum()
    cells = np.repeat(np.arange(0, 12 * len(texts), 12), lengths) + classes
    shares = np.bincount(cells, minlength=12 * len(texts)).reshape(-1, 12).T / lengths
    first, last, last_but_one = classes[ends - lengths], classes[ends - 1], classes[np.maximum(ends - 2, 0)]
    trails_off = (last == _ELLIPSIS) | (last_but_one == _ELLIPSIS) | ((last == _STOP) & (last_but_one == _STOP))
    closes = (last == _STOP) | (last == _QUOTE)
    opens = first == np.array([[_LETTER], [_DIGIT], [_QUOTE], [_BRACKET], [_SYMBOL]])
    stops = last == np.array([[_COLON], [_BRACKET], [_SYMBOL]])
    return np.vstack((shares, opens, stops, closes, trails_off, shares[_STOP] * lengths, shares[_COMMA] * lengths))


def title_blocks(titles: list[str], texts: list[str]) -> Flags:
    known = "\n".join(titles[:4])[:1000].lower()
    shortest, longest = min(map(len, titles), default=0) * 0.4, min(max(map(len, titles), default=0) * 1.3, 400)
    return np.array([shortest < len(text) < longest and text[:50].lower() in known for text in texts])


def topic_words(titles: list[str], texts: list[str]) -> Floats:
    """How many of the title's longest words each paragraph has."""
    stems = [word[1:6] for word in sorted(titles[0][:300].split(), key=len)[-6:] if len(word) > 4] if titles else []
    return np.array([len([stem for stem in stems if stem in text]) if len(text) > 80 else 0 for text in texts])


def found_in(source: str, texts: list[str]) -> Floats:
    """1 for a block that `source` quotes, 0 for one that it does not, and -1 where there is no telling."""
    if len(source) < 40 or len(source) * len(texts) > 50_000_000:
        return np.full(len(texts), -1.0)
    return np.array([text[:24] in source or text[-24:] in source if len(text) > 25 else -1 for text in texts], float)


def word_features(text: str, credits: list[str]) -> tuple[float, ...]:
    words = _TOKEN.findall(text[:240].lower())
    known = _TELLING.intersection(words)
    hits = [len(known & vocabulary) for vocabulary in VOCABULARIES] if known else [0] * len(VOCABULARIES)
    furniture = sum(hits[:-1])
    opens_with = furniture > 0 and words[0] in known - VOCABULARIES[-1]
    has_address = "@" in text or "http" in text or "www." in text
    named = [text.find(name) for name in credits]
    return (*hits, furniture / (len(words) + 3), opens_with, has_address, 0 in named, max(named, default=0) > 0)
