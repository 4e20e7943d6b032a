"""Features of a block's text alone."""

import numpy as np

from corpusmill.transforms.extract.cues import VOCABULARIES
from corpusmill.transforms.extract.outline import Flags, Floats, Integers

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

_OPENERS = np.array([[_LETTER], [_DIGIT], [_QUOTE], [_BRACKET], [_SYMBOL]], np.uint8)
_CLOSERS = np.array([[_STOP], [_QUOTE], [_COLON], [_BRACKET], [_SYMBOL]], np.uint8)
_TELLING = frozenset().union(*VOCABULARIES)
_NO_HITS = (0,) * len(VOCABULARIES)


def squash(counts: Floats | Integers) -> Floats:
    """A difference matters less the larger the count. The result is between -1 and 1."""
    return counts / (np.abs(counts) + 4)


def character_features(texts: list[str], lengths: Integers) -> Floats:
    """The share of each class of character in each block, the classes of its first and last, and its clauses."""
    points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    classes = _CHARACTERS.take(points, mode="clip")
    ends = lengths.cumsum()
    cells = np.arange(0, 12 * len(texts), 12).repeat(lengths) + classes
    counts = np.bincount(cells, minlength=12 * len(texts)).reshape(-1, 12).T
    first, last, last_but_one = classes[ends - lengths], classes[ends - 1], classes[ends - 2]
    trails_off = (last == _ELLIPSIS) | (last_but_one == _ELLIPSIS) | ((last == _STOP) & (last_but_one == _STOP))
    clauses = squash(counts[_COMMA : _STOP + 1])
    return np.concatenate((counts / lengths, first == _OPENERS, last == _CLOSERS, trails_off[None], clauses))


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


def word_features(texts: list[str], wanted: Flags, credits: list[str]) -> Floats:
    """For the `wanted` blocks: their words of each kind of furniture, and whether they name the writer or the site."""
    rows = np.zeros((len(texts), len(VOCABULARIES) + 5), np.float32)
    if read := [_read(texts[place], credits) for place in wanted.nonzero()[0].tolist()]:
        rows[wanted] = read
    return squash(4 * rows.T)


def _read(text: str, credits: list[str]) -> tuple[float, ...]:
    plain = text[:240]
    for mark in ".,:/()!":
        plain = plain.replace(mark, " ")
    words = plain.lower().split()
    known = _TELLING.intersection(words)
    hits = [len(known & vocabulary) for vocabulary in VOCABULARIES] if known else _NO_HITS
    furniture = sum(hits[:-1])
    opens_with = furniture > 0 and words[0] in known - VOCABULARIES[-1]
    has_address = "@" in text or "http" in text or "www." in text
    named = [text.find(name) for name in credits]
    return (*hits, furniture / (len(words) + 3), opens_with, has_address, 0 in named, max(named, default=0) > 0)
