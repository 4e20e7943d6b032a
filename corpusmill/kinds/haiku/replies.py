"""Reading the model's replies. Each complaint is in Japanese, since the model is shown it and asked again."""

import re
import unicodedata
from typing import NamedTuple

from corpusmill.kinds.haiku.prosody.text import tidy
from corpusmill.training.llm import MalformedReply

SCENARIOS = KEYWORDS = 10

_LONGEST_KEYWORD = 12
_LONGEST_LINE = 3000  # Normalising a pile of accents takes quadratic time.
_SCENARIO = re.compile(r"[-#\s]*場面\s*(\d{1,2})\s*[:.]([^|]+)\|(.+)")
_SCORES = re.compile(r"評価:意味[=:]([1-4])[,、]?共感[=:]([1-4])[,、]?心情[=:]([1-4])。?")
_NUMBERS = re.compile(r"[\d\s,、番\[\]]+[.。]?", re.ASCII)


class Scenario(NamedTuple):
    name: str
    description: str


class Scores(NamedTuple):
    """From 1, the best, to 4."""

    meaning: int
    empathy: int
    feeling: int

    def __str__(self) -> str:
        return f"意味={self.meaning} 共感={self.empathy} 心情={self.feeling}"


def parse_scenarios(reply: str) -> list[Scenario]:
    matches = filter(None, map(_SCENARIO.fullmatch, _lines(reply)))
    by_number = {int(match[1]): Scenario(match[2].strip(), match[3].strip()) for match in matches}
    if sorted(by_number) != list(range(1, SCENARIOS + 1)):
        raise MalformedReply(f"「場面1: 名前 | 説明」の形の行が、場面1から場面{SCENARIOS}まで必要です")
    return [by_number[number] for number in sorted(by_number)]


def parse_keywords(reply: str) -> list[str]:
    words = [tidy(word).strip("「」\"'。 ") for word in re.split("[,、\n]", "\n".join(_lines(reply)))]
    words = list(dict.fromkeys(filter(None, words)))
    if len(words) != KEYWORDS or not all(word.isalnum() and len(word) <= _LONGEST_KEYWORD for word in words):
        raise MalformedReply(f"互いに異なる短い語をちょうど{KEYWORDS}個、「、」で区切って書いてください")
    return words


def parse_scores(reply: str) -> Scores:
    """Only the last line counts, so that scores quoted from a candidate are never taken for the model's own."""
    match = _SCORES.fullmatch("".join((_lines(reply) or [""])[-1].split()))
    if not match:
        raise MalformedReply("最後の行は「評価: 意味=点 共感=点 心情=点」とし、点は1から4の整数にしてください")
    return Scores(*map(int, match.groups()))


def parse_choice(reply: str, *, count: int, among: int) -> list[int]:
    """Places in the group, from 0. A reply with any words in it is refused, since its numbers could mean anything."""
    text = " ".join(_lines(reply))
    numbers = [int(digits[:9]) for digits in re.findall("[0-9]+", text)] if _NUMBERS.fullmatch(text) else []
    if len(numbers) != count or len(set(numbers)) != count or not all(1 <= one <= among for one in numbers):
        raise MalformedReply(f"1から{among}までの異なる番号をちょうど{count}個、数字だけで書いてください")
    return [number - 1 for number in numbers]


def _lines(reply: str) -> list[str]:
    """In plain widths, and without the Markdown that chat models add."""
    if any(len(line) > _LONGEST_LINE for line in reply.splitlines()):
        raise MalformedReply("行が長すぎます")
    lines = unicodedata.normalize("NFKC", reply).splitlines()
    plain = (re.sub("[*`]", "", line).strip() for line in lines if not re.fullmatch("```[a-z]*", line.strip()))
    return list(filter(None, plain))
