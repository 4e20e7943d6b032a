"""A quick test of whether a web page may be in a language, for archives in which nearly every page is not.

It does not parse the page. Where a profile lists the language's small words, CLD2 reads only the passages that have
the most of them. Otherwise it reads a sample of the text. `<html lang>` is often wrong, so it only earns a page that
sample too. A wrong yes costs one extraction, and a wrong no loses an article, so a little of the language is enough.
"""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator

import numpy as np
import pycld2
from numpy.typing import NDArray
from w3lib.encoding import html_encoding, to_unicode

from corpusmill.config.languages import Language
from corpusmill.records import Response
from corpusmill.transforms.language import UNREADABLE, LanguageTest

_ENOUGH_PERCENT = 30
_ENOUGH_BYTES = 80  # Of the language, in what CLD2 reads: about one sentence.

_LEAST_LISTED = 15  # Small words in plain letters, which look the same in every encoding.
_PASSAGES, _PASSAGE_BYTES, _PASSAGE_WORDS = 4, 400, 10
_WORDS_TO_LOOK, _WORDS_TO_PASS = 2, 4  # Different small words in one passage.
_FIRST_BYTES = np.array([256**length - 1 for length in range(9)], np.uint64)
_MIXER, _HASH_BITS = np.uint64(0x9E3779B97F4A7C15), 14

_SHORTEST_RUN = 24  # Bytes between two tags. Menus and buttons have fewer.
_SAMPLE_BYTES = 10_000
_DECLARED_BODY = b'"articleBody"'
_JSON_ESCAPE = re.compile(rb"\\u([0-9a-fA-F]{4})")


class LanguageScreen:
    def __init__(self, language: Language) -> None:
        test = LanguageTest(language)
        self._is_detected = test.cld2_knows
        self._codes = {test.code, *test.language.mistaken_for}
        codes = "|".join(map(re.escape, (language.code, test.code)))
        self._claim = re.compile(rf"""lang=["']?(?:{codes})\b""".encode(), re.IGNORECASE)
        words = f"{language.markers} {language.shared_words}".lower().split()
        is_listed = not language.vocabulary and sum(map(str.isascii, words)) >= _LEAST_LISTED
        self._small_words = _SmallWords(words) if is_listed else None

    def passes(self, response: Response) -> bool:
        page = response.body
        if page[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):
            page = page.decode("utf-16", "replace").encode()
        if not self._small_words:
            return not self._is_detected or self._has_enough(*_detect(_sample(page), response))
        for count, passage in self._small_words.passages(page):
            size, percents = _detect(passage, response)
            # CLD2 takes a language that is mixed with English for English, and one that it lacks for a neighbour.
            is_unsure = next(iter(percents)) in ("en", "un") or not self._is_detected
            if self._has_enough(size, percents) or (is_unsure and count >= _WORDS_TO_PASS):
                return True
        return bool(self._claim.search(page, 0, 2000)) and self._has_enough(*_detect(_sample(page), response))

    def _has_enough(self, size: int, percents: dict[str, int]) -> bool:
        percent = sum(percents.get(code, 0) for code in self._codes)
        return percent >= _ENOUGH_PERCENT or percent * size >= 100 * _ENOUGH_BYTES


def _detect(html: bytes, response: Response) -> tuple[int, dict[str, int]]:
    """The bytes of text in a part of the response, and each language's percentage of them, the largest first."""
    html = _JSON_ESCAPE.sub(rb"&#x\1;", html)
    try:
        _, size, found = pycld2.detect(html, bestEffort=True)
    except pycld2.error:  # Another encoding, a character that was cut in two, or a control character.
        encoding = html_encoding(response.headers.get("content-type"), response.body, url=response.url)
        text = to_unicode(html, "utf-8" if encoding.startswith("utf-16") else encoding)
        _, size, found = pycld2.detect(UNREADABLE.sub(" ", text), bestEffort=True)
    return size, {code: percent for _, code, percent, _ in found}


class _SmallWords:
    """Finds them between spaces, anywhere in a page. A word is known by its first eight bytes, read as a number."""

    def __init__(self, words: list[str]) -> None:
        self._keys, self._bits = np.zeros((2, 1 << _HASH_BITS), np.uint64)
        keys = np.array([int.from_bytes(word.encode()[:8], "little") for word in words], np.uint64)
        self._keys[_slots(keys)] = keys
        self._bits[_slots(keys)] = np.uint64(1) << np.arange(len(keys), dtype=np.uint64) % np.uint64(64)

    def passages(self, page: bytes) -> Iterator[tuple[int, bytes]]:
        """Those with the most different small words, and that number."""
        if len(page) < 16:
            return
        is_space = np.frombuffer(page, np.uint8, len(page) - 8) <= 32
        edges = (is_space[1:] != is_space[:-1]).nonzero()[0][int(not is_space[0]) :] + 1
        ends = edges[1::2]
        starts = edges[: 2 * len(ends) : 2]
        eights = np.ndarray(len(page) - 7, "<u8", page, strides=(1,))
        keys = eights[starts] & _FIRST_BYTES.take(ends - starts, mode="clip")
        slots = _slots(keys)
        found = (self._keys[slots] == keys).nonzero()[0]
        if len(found) < _WORDS_TO_LOOK:
            return
        places, bits = starts[found], self._bits[slots[found]]
        following = np.minimum(np.arange(len(found))[:, None] + np.arange(_PASSAGE_WORDS), len(found) - 1)
        is_near = places[following] - places[:, None] < _PASSAGE_BYTES
        counts = np.bitwise_count(np.bitwise_or.reduce(bits[following] * is_near, axis=1))
        for _ in range(_PASSAGES):
            if counts[best := counts.argmax()] < _WORDS_TO_LOOK:
                return
            first, last = int(places[best]), int(places[following[best]][is_near[best]][-1])
            # The rest of the first and last sentences, without the markup around them.
            before = page[max(first - 100, 0) : first].rpartition(b">")[2].partition(b" ")[2]
            after = page[last : last + 100].partition(b"<")[0].rpartition(b" ")[0]
            yield int(counts[best]), before + page[first:last] + after
            counts[abs(places - first) < _PASSAGE_BYTES] = 0


def _slots(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    return ((keys * _MIXER) >> np.uint64(64 - _HASH_BITS)).view(np.int64)


def _sample(page: bytes) -> bytes:
    """The longer runs of text outside scripts and styles, and the start of a story that is only in JSON-LD."""
    octets = np.frombuffer(page, np.uint8)
    marks = ((octets | 2) == ord(">")).nonzero()[0]  # Both `<` and `>`.
    is_opening = octets[marks] == ord("<")
    runs = (~is_opening[:-1] & (marks[1:] - marks[:-1] > _SHORTEST_RUN)).nonzero()[0]
    starts, ends = marks[runs] + 1, marks[runs + 1]
    is_text = ~_is_in_code(octets, marks[is_opening], starts)
    # Most other runs are only indentation.
    is_text &= (octets[(starts + ends) // 2] > 32) | (octets[(starts + ends) // 2 + 1] > 32) | (ends - starts > 200)
    starts, ends = starts[is_text], ends[is_text]
    if (ends - starts).sum() > _SAMPLE_BYTES:
        # Paragraphs come before headlines and links, and no one text may fill the sample.
        ends = np.minimum(ends, starts + _SAMPLE_BYTES // 25)
        longest = np.argsort(starts - ends, kind="stable")
        kept = np.sort(longest[np.cumsum((ends - starts)[longest]) <= _SAMPLE_BYTES])
        starts, ends = starts[kept], ends[kept]
    texts = [page[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    if (declared := page.find(_DECLARED_BODY)) >= 0:
        texts.append(page[declared : declared + _SAMPLE_BYTES // 10])
    return b" ".join(texts)


def _is_in_code(octets: NDArray[np.uint8], tags: NDArray[np.intp], places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether, of the tags that open or close a script or a style, the last before each place opens one."""
    closes = octets.take(tags + 1, mode="clip") == ord("/")
    names = tags + 1 + closes
    with_s = (octets.take(names, mode="clip") | 32) == ord("s")
    names, closes = names[with_s], closes[with_s]
    letters = (octets.take(names[:, None] + np.arange(4), mode="clip") | 32).view("S4")[:, 0]
    is_code = (letters == b"scri") | (letters == b"styl")
    is_open = np.concatenate([[False], ~closes[is_code]])
    return is_open[names[is_code].searchsorted(places)]
