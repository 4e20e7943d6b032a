"""Season words: our own small list, and finding one in a haiku."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from corpusmill.kinds.haiku.prosody.text import KANJI, is_kana, own_list, sound_of, spelt_out

MAX_WORD_CHARACTERS = 30

# Shorter runs of kana turn up by chance inside other words.
_SHORTEST_HIRAGANA, _SHORTEST_READING = 3, 4
_KANJI = re.compile(f"[{KANJI}]")
_SEASON_NAMES = ("春", "夏", "秋", "冬")
_NOT_THE_MOON = re.compile("(?<=[一二三四五六七八九十年歳ヶ])月|月(?=曜)")


class SeasonWord(NamedTuple):
    word: str
    season: str
    reading: str = ""


@cache
def built_in_words() -> tuple[SeasonWord, ...]:
    words, season = [], ""
    for entry in own_list("season_words.txt"):
        if len(entry) == 1:
            (season,) = entry
        else:
            words.append(SeasonWord(entry[0], season, entry[1]))
    return tuple(words)


class SeasonWords:
    """The user's words before the built-in ones. Where a word is listed twice, the first entry counts."""

    def __init__(self, imported: Iterable[SeasonWord] = ()) -> None:
        self._written: dict[str, SeasonWord] = {}
        self._spoken: dict[str, SeasonWord] = {}
        for entry in (*imported, *built_in_words()):
            written = "".join(spelt_out(entry.word, use_ruby=False))
            if len(written) >= _SHORTEST_HIRAGANA or not re.fullmatch("[ぁ-ゖ]*", written):
                self._written.setdefault(written, entry)
        for entry in (*built_in_words(), *imported):  # Of two words that sound alike, ours is the common one.
            if len(entry.reading) >= _SHORTEST_HIRAGANA:
                self._spoken.setdefault(sound_of(entry.reading), entry)
        self._longest = max(map(len, (*self._written, *self._spoken)))
        self._common = {entry.word for entry in built_in_words()}

    def find(self, text: str) -> SeasonWord | None:
        """The fullest word in the text; failing that, the longest that the text spells in kana."""
        written = "".join(spelt_out(text, use_ruby=False))
        months = {match.start() for match in _NOT_THE_MOON.finditer(written)}
        found = [
            (self._weight(run, written[start:]), start, self._written[run])
            for start, run in self._runs(written)
            if run in self._written and not (run == "月" and start in months)
        ]
        sounds = sound_of(written)
        found += [
            (len(run) - 2.5, start, self._spoken[run])
            for start, run in self._runs(sounds)
            if run in self._spoken
            and (len(run) >= _SHORTEST_READING or is_kana(written) or self._spoken[run].word in self._common)
        ]
        return max(found)[2] if found else None

    def _runs(self, text: str) -> Iterator[tuple[int, str]]:
        for start in range(len(text)):
            for end in range(start + 1, min(start + self._longest, len(text)) + 1):
                yield start, text[start:end]

    def _weight(self, word: str, onward: str) -> float:
        """A kanji says as much as two kana. 月 and 花 are in every season, and 秋の蝶 is of autumn whatever 蝶 is."""
        weight = len(word) + len(_KANJI.findall(word)) + 0.5 * (self._written[word].word in self._common)
        return weight - (word in ("月", "花")) + 2.25 * (word in _SEASON_NAMES and onward[1:2] == "の")
