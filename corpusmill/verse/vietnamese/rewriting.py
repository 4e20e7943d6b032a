"""Prose, or a foreign poem, made ready to be rewritten in verse."""

import re

from corpusmill.errors import CorpusmillError
from corpusmill.training.llm import Llm
from corpusmill.transforms.vietnamese.lines import is_vietnamese, one_line, words_in
from corpusmill.verse.vietnamese import asking

MOST_CHARACTERS = 20_000
_WORDS_A_PASSAGE = 100  # About what the paraphrase of one training passage has.
_SENTENCE_END = re.compile(r"(?<=[.!?…;])\s|\n")


def needs_translation(text: str) -> bool:
    if len(text) > MOST_CHARACTERS:
        raise CorpusmillError(f"The text is over the limit of {MOST_CHARACTERS:,} characters. Rewrite it in parts.")
    if not (words := words_in(text)):
        raise CorpusmillError("There are no words to rewrite.")
    return not is_vietnamese(words)


def translated(text: str, llm: Llm) -> str:
    return llm.ask([asking.translate(text)], stage="Translating")[0]


def prose_passages(prose: str) -> list[str]:
    """Whole sentences where it can, in parts that one poem can hold."""
    parts: list[list[str]] = [[]]
    for sentence in _SENTENCE_END.split(prose):
        words = sentence.split()
        for piece in (words[start : start + _WORDS_A_PASSAGE] for start in range(0, len(words), _WORDS_A_PASSAGE)):
            if len(parts[-1]) + len(piece) > _WORDS_A_PASSAGE:
                parts.append([])
            parts[-1] += piece
    return [one_line(" ".join(part)) for part in parts if part]
