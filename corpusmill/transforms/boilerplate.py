"""Cutting what a site puts around a story: read-also lines, adverts, credits, and cookie and paywall notices.

A phrase alone never decides, since "Citește și scrie de la patru ani." is a sentence. Its shape must fit as well.
"""

import re
from itertools import chain
from typing import NamedTuple

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.credits import is_credit, without_sign_off
from corpusmill.transforms.phrases import Phrases, words_of

_LONGEST_HEADLINE = 260
_LONGEST_NOTICE = 450
_BULLETS = " *•►▶>»→-–—([♦➡👉📰\ufe0f"
_QUOTES = ("„", "“", "”", '"', "«", "‘", "'")
_CLOSERS = "”“\"»’')"
_LABEL_END = re.compile(r" ?(?:[:|»►>]|[–—-] )[ :>]*")
_SENTENCE_GAP = re.compile(r" (?:(?<=[.!?…] )|(?<=[.!?…][”\"] ))(?![a-z])")
_REPORTED = re.compile(r"[”\"“»], |,[”\"] |, (?:a (?:spus|declarat|explicat|scris)|scrie|potrivit|ayon|ani|sabi|said) ")


class Story(NamedTuple):
    paragraphs: list[str]
    paywalled: bool


class Boilerplate:
    def __init__(self, language: Language) -> None:
        shared = load_shared_phrases()
        kinds = [
            language.read_also + shared.read_also,
            language.adverts + shared.adverts,
            language.credits + shared.credits,
            language.buttons + shared.buttons,
            language.notices + shared.notices,
            language.paywalls + shared.paywalls,
        ]
        self._read_also, self._adverts, self._credits, self._buttons, self._notices, self._paywalls = map(
            Phrases, kinds
        )
        self._any = Phrases(chain.from_iterable(kinds))
        self._reader_words = set(words_of(f"{language.reader_words} {shared.reader_words}"))

    def cut(self, paragraphs: list[str]) -> Story:
        kept: list[str] = []
        paywalled = False
        resume, last = 0, len(paragraphs) - 1
        for index, line in enumerate(paragraphs):
            if index < resume:
                continue
            text = line.lstrip(_BULLETS)
            opens_with_phrase = self._any.after(text) is not None
            if opens_with_phrase and self._is_list_label(text):
                resume = _end_of_headlines(paragraphs, index + 1)
                continue
            if opens_with_phrase and (self._is_button(line) or self._is_link(text)):
                continue
            # Looking into every sentence is slow. Notices open a line or close a text; labels have a colon.
            if opens_with_phrase or index == last or (line[-1] != "." and ":" in line) or _names_cookies(line):
                line, met_paywall = self._cut_sentences(line)
                paywalled |= met_paywall
            if line:
                kept.append(line)
        if kept and (closing := without_sign_off(kept.pop(), kept[-1] if kept else "")):
            kept.append(closing)
        return Story(kept, paywalled)

    def _is_list_label(self, text: str) -> bool:
        rest = self._read_also.after(text)
        return rest is not None and not rest.strip(" :.…>»)]")

    def _is_button(self, line: str) -> bool:
        rest = self._buttons.after(line)
        return rest is not None and not any(map(str.isalpha, rest))

    def _is_link(self, text: str) -> bool:
        return self._is_labelled(text) or _is_bare_headline(self._adverts.after(text))

    def _is_labelled(self, text: str) -> bool:
        """Whether this is a read-also label and a headline, or a credit's label and names."""
        if (rest := self._read_also.after(text)) is not None:
            if colon := _LABEL_END.match(rest):
                return _is_one_headline(rest[colon.end() :])
            return " " in text.removesuffix(rest) and _is_bare_headline(rest)
        if (rest := self._credits.after(text)) is not None and (colon := _LABEL_END.match(rest)):
            return is_credit(rest[colon.end() :])
        return False

    def _cut_sentences(self, line: str) -> tuple[str, bool]:
        """The line without its notices and closing label, and whether one of them was a paywall's."""
        sentences = _SENTENCE_GAP.split(line)
        cut: set[int] = set()
        paywalled = False
        for index, sentence in enumerate(sentences):
            text = sentence.lstrip(_BULLETS)
            if self._any.after(text) is None:
                continue
            if index and len(sentences) - index <= 3:
                rest = " ".join(sentences[index:]).lstrip(_BULLETS)
                if not _ends_sentence(rest) and self._is_labelled(rest):
                    del sentences[index:]
                    break
            if not _is_site_speaking(sentences, index):
                continue
            if self._paywalls.after(text) is not None:
                paywalled = True
                cut.add(index)
            elif self._notices.after(text) is not None:
                cut.add(index)
        # A consent or paywall notice runs on for as long as its neighbours speak to the reader too.
        runs_on = paywalled or _names_cookies(line)
        for step in (1, -1) if cut else ():
            for index in range(len(sentences))[::step]:
                if index - step in cut and self._continues_notice(sentences[index], runs_on):
                    cut.add(index)
        return " ".join(text for index, text in enumerate(sentences) if index not in cut), paywalled

    def _continues_notice(self, sentence: str, runs_on: bool) -> bool:
        words = words_of(sentence)
        return not words or (runs_on and _could_be_notice(sentence) and not self._reader_words.isdisjoint(words))


def _names_cookies(text: str) -> bool:
    return "k" in text and "ookie" in text  # Looking for one character first is far faster.


def _is_site_speaking(sentences: list[str], index: int) -> bool:
    """Not so inside a quotation, where a story may repeat a notice word for word."""
    before = "".join(sentences[max(0, index - 8) : index])
    return _could_be_notice(sentences[index]) and sum(map(before.count, '„“”"«»')) % 2 == 0


def _could_be_notice(sentence: str) -> bool:
    return len(sentence) <= _LONGEST_NOTICE and not sentence.startswith(_QUOTES) and not _REPORTED.search(sentence)


def _ends_sentence(text: str) -> bool:
    text = text.rstrip(_CLOSERS)
    return text.endswith(".") and not text.endswith("..") and not text[-2:-1].isupper()


def _is_one_headline(text: str) -> bool:
    """Not so where lost line breaks have let the story run on after it."""
    if _ends_sentence(text):
        return len(text) <= 110 and text[0].isupper() and ". " not in text
    return len(text) <= _LONGEST_HEADLINE


def _is_bare_headline(text: str | None) -> bool:
    """Whether a label with no colon is followed by a headline, and not by the rest of its own sentence."""
    if not text or text[0] != " " or len(text) > _LONGEST_HEADLINE:
        return False
    return (text[1:2].isupper() or text[1:2].isdigit() or text[1:2] in _QUOTES) and not _ends_sentence(text)


def _end_of_headlines(paragraphs: list[str], start: int) -> int:
    """Where the story resumes after a label on a line of its own. Headlines are short and have no full stop."""
    end = start
    for index, line in enumerate(paragraphs[start : start + 10], start):
        if len(line) > _LONGEST_HEADLINE or line.rstrip(_CLOSERS).endswith((".", ":", ",")) or line.startswith(_QUOTES):
            break
        # A question or exclamation may be the story's own, unless the label or another headline vouches for it.
        if index == start or not line.rstrip(_CLOSERS).endswith(("?", "!", "…")):
            end = index + 1
    return end
