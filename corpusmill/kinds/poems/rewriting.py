"""Prose, or a foreign poem, made ready to be rewritten in verse."""

import re
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems import asking
from corpusmill.kinds.poems.prompts import one_line
from corpusmill.kinds.poems.prosody.lines import is_vietnamese, words_in
from corpusmill.tabular.source import explaining, open_text
from corpusmill.training.llm import Llm
from corpusmill.transforms.normalise import clean_characters

MOST_CHARACTERS = 20_000
_WORDS_A_PASSAGE = 100  # About what the paraphrase of one training passage has.
_SENTENCE_END = re.compile(r"(?<=[.!?…;])\s|\n")


def read_prose(path: Path, encoding: str) -> str:
    """No more of it than shows that it is over the limit."""
    with explaining(path), open_text(path, encoding) as stream:
        return stream.read(MOST_CHARACTERS + 1)


def checked(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise CorpusmillError(f"The text is over the limit of {MOST_CHARACTERS:,} characters. Rewrite it in parts.")
    if not words_in(text := clean_characters(text, None)):
        raise CorpusmillError("There are no words to rewrite.")
    return text


def is_foreign(text: str) -> bool:
    return not is_vietnamese(words_in(text))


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
