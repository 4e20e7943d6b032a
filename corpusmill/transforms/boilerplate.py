"""Cutting what a site puts around a story: read-also lines, adverts, credits, and cookie and paywall notices.

A phrase alone never decides, since "Citește și scrie de la patru ani." is a sentence. Its shape must fit as well.
"""

import re
from typing import NamedTuple

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.characters import fold
from corpusmill.transforms.credits import is_credit, without_sign_off
from corpusmill.transforms.phrases import Phrases, words_of

_LONGEST_HEADLINE = 260
_LONGEST_NOTICE = 450
_BULLETS = " *•►▶>»→-–—([♦➡👉📰\ufe0f"
_QUOTES = ("„", "“", "”", '"', "«", "‘", "'")
_CLOSERS = "”“\"»’')"
_LABEL_END = re.compile(r" ?(?:[:|»►>]|[–—-] )[ :>]*")
_FIRST_WORD = re.compile(r"[^\W_]*")
_SENTENCE_GAP = re.compile(r"([.!?…][”\"]? )")
_REPORTED = re.compile(r"[”\"“»], |,[”\"] ")


class Story(NamedTuple):
    paragraphs: list[str]
    paywalled: bool


class _Head(NamedTuple):
    """The start of a line or sentence, ready for matching."""

    text: str
    opening: str
    folded: str

    def after(self, phrases: Phrases) -> str | None:
        """What follows the phrase that this starts with, or None if it starts with none."""
        match = phrases.match(self.opening, self.folded)
        return self.text[match.end() :] if match else None


class Boilerplate:
    def __init__(self, language: Language) -> None:
        shared = load_shared_phrases()
        self._read_also = Phrases(language.read_also + shared.read_also)
        self._adverts = Phrases(language.adverts + shared.adverts)
        self._credits = Phrases(language.credits + shared.credits)
        self._buttons = Phrases(language.buttons + shared.buttons)
        self._notices = Phrases(language.notices + shared.notices)
        self._paywalls = Phrases(language.paywalls + shared.paywalls)
        self._reader_words = set(words_of(f"{language.reader_words} {shared.reader_words}"))
        kinds = (self._read_also, self._adverts, self._credits, self._buttons, self._notices, self._paywalls)
        self._openings = {opening for phrases in kinds for opening in phrases.openings}
        self._initials = {opening[:3] for opening in self._openings}

    def cut(self, paragraphs: list[str]) -> Story:
        kept: list[str] = []
        paywalled = False
        resume = 0
        for index, line in enumerate(paragraphs):
            if index < resume:
                continue
            head = self._head(line)
            if head and self._is_list_label(head):
                resume = _end_of_headlines(paragraphs, index + 1)
                continue
            if head and self._is_furniture(head):
                continue
            # Looking into every sentence is slow. Notices open a line or close a text, and labels have a colon.
            if head or index == len(paragraphs) - 1 or ":" in line or "ookie" in line:
                line, met_paywall = self._cut_sentences(line)
                paywalled |= met_paywall
            if line:
                kept.append(line)
        if kept:
            last = without_sign_off(kept.pop(), kept[-1] if kept else "")
            kept += [last] if last else []
        return Story(kept, paywalled)

    def _head(self, text: str) -> _Head | None:
        """None for the usual text, whose first word opens no phrase."""
        text = text.lstrip(_BULLETS)
        if fold(text[:3]) not in self._initials and text[:3].isalpha():
            return None
        opening = fold(_FIRST_WORD.findall(text[:24])[0])
        return _Head(text, opening, fold(text[:200])) if opening in self._openings else None

    def _is_list_label(self, head: _Head) -> bool:
        rest = head.after(self._read_also)
        return rest is not None and not rest.strip(" :.…>»)]")

    def _is_furniture(self, head: _Head) -> bool:
        if (rest := head.after(self._buttons)) is not None and not any(map(str.isalpha, rest)):
            return True
        return self._is_labelled(head) or _is_bare_headline(head.after(self._adverts))

    def _is_labelled(self, head: _Head) -> bool:
        """Whether this is a read-also label and a headline, or a credit's label and names."""
        if (rest := head.after(self._read_also)) is not None:
            label = head.text.removesuffix(rest)
            if _LABEL_END.match(rest):
                return _is_one_headline(rest)
            return (" " in label or label.isupper()) and _is_bare_headline(rest) and (label.isupper() or len(label) > 9)
        if (rest := head.after(self._credits)) is not None and (colon := _LABEL_END.match(rest)):
            return is_credit(rest[colon.end() :])
        return False

    def _cut_sentences(self, line: str) -> tuple[str, bool]:
        pieces = _SENTENCE_GAP.split(line)
        sentences = [start + end for start, end in zip(pieces[::2], [*pieces[1::2], ""], strict=True)]
        notices: set[int] = set()
        paywalled = False
        for index, sentence in enumerate(sentences):
            if head := self._head(sentence):
                if index and len(sentences) - index <= 3:
                    rest = "".join(sentences[index:]).lstrip(_BULLETS)
                    if not _ends_sentence(rest) and self._is_labelled(head._replace(text=rest)):
                        notices.update(range(index, len(sentences)))
                        break
                if _is_site_speaking(sentences, index):
                    is_paywall = head.after(self._paywalls) is not None
                    paywalled |= is_paywall
                    if is_paywall or head.after(self._notices) is not None:
                        notices.add(index)
            if "ookie" in sentence and _is_site_speaking(sentences, index) and self._reader_count(sentence) >= 2:
                notices.add(index)
        if not notices:
            return line, False
        # A notice runs on for as long as its neighbours speak to the reader too.
        for step, order in ((1, range(len(sentences))), (-1, reversed(range(len(sentences))))):
            for index in order:
                if index - step in notices and self._continues_notice(sentences[index]):
                    notices.add(index)
        return "".join(text for index, text in enumerate(sentences) if index not in notices).strip(), paywalled

    def _continues_notice(self, sentence: str) -> bool:
        if not any(map(str.isalnum, sentence)):
            return True
        return _could_be_notice(sentence) and ("ookie" in sentence or self._reader_count(sentence) > 0)

    def _reader_count(self, sentence: str) -> int:
        return len(self._reader_words.intersection(words_of(sentence)))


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
    return len(text) <= _LONGEST_HEADLINE and not (_ends_sentence(text) and (len(text) > 130 or ". " in text))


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
