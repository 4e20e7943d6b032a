"""Cutting what a site puts around a story: read-also lines, adverts, credits, and cookie and paywall notices.

A phrase alone never decides, since "Citește și scrie de la patru ani." is a sentence. Its shape must fit as well.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.characters import fold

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


# Telling a credit, such as "—FRJ, GMA News" or "Editor: A.P.", from a sentence.

_LONGEST_SIGN_OFF = 170
_DASHES = ("-", "—", "–")
_DOUBLE_QUOTES = ("„", "“", "”", '"', "«", "»")
_ONE_NAME = re.compile(r"[A-Z][\w.]+(?: [\w.]+){0,2}")
_SIGN_OFF = re.compile(
    r"""(?:(?:(?<=[.!?])|(?<=[.!?][”"’']))[ ,]{0,2}|^)(?:
        (?:[—–―]+|-+)\ ?(?P<dashed>[^—–()“”"!?]*)
      | [(\[](?P<bracketed>[^\W\d][^()\[\]“”"!?\d]+)[)\]]
      | (?P<agency>[A-Z]{4,12}\ ?/\ ?\([^()]+\))\.?
    )$""",
    re.VERBOSE,
)
_REPORTED_BY = re.compile(
    r"(?:(?:may |with )?(?:mga |dagdag na |a )?(?:ulat|reports?) (?:ni|nina|mula|from|by)|isinulat ni|articol de) ",
    re.I,
)
_NAME_WORD = re.compile(r"[^\W\d_][\w.’'-]*")
_PARTICLES = {"and", "at", "de", "del", "dela", "delos", "intern", "ng", "și", "si", "van", "von", "with"}
_SENTENCE_END = re.compile(r"[a-zăâîșțñ]{3}\.$")


def is_credit(text: str) -> bool:
    """Whether what follows a label such as "Foto:" names people or sources, and says nothing."""
    if len(text) > 120 or text.startswith(_DOUBLE_QUOTES) or text.endswith(("?", "!")):
        return False
    words = _NAME_WORD.findall(text)
    plain = sum(word.islower() and word not in _PARTICLES and "." not in word[:-1] for word in words)
    if _SENTENCE_END.search(text):
        return plain == 0
    return len(words) <= 3 or plain * 3 <= len(words)


def without_sign_off(paragraph: str, previous: str) -> str:
    """The last paragraph without the names that follow its last sentence, or nothing if it holds only those."""
    tail = paragraph[-_LONGEST_SIGN_OFF:]
    if not (tail.endswith((")", "]", ").")) or "—" in tail or "–" in tail or "-" in tail):
        return paragraph
    position = max(0, len(paragraph) - _LONGEST_SIGN_OFF)
    while match := _SIGN_OFF.search(paragraph, position):
        story = paragraph[: match.start()]
        if match["dashed"] is None:
            signed = bool(match["agency"]) or _names_only(match["bracketed"])
        else:
            is_list_item = (
                paragraph.startswith(_DASHES) if story else previous.startswith(_DASHES) or previous.endswith(":")
            )
            is_speaker = (
                story.startswith(_DOUBLE_QUOTES)
                and story.endswith(_DOUBLE_QUOTES)
                and _ONE_NAME.fullmatch(match["dashed"])
            )
            signed = not (is_list_item or is_speaker or _ends_in_initials(story)) and _names_only(match["dashed"])
        if signed:
            return story
        position = match.start() + 1
    return paragraph


def _ends_in_initials(text: str) -> bool:
    """As before the dash in "S.A. - Sucursala Cluj"."""
    word = text.rpartition(" ")[2]
    return word.endswith(".") and word.isupper() and (len(word) == 2 or "." in word[:-1])


def _names_only(text: str) -> bool:
    if _REPORTED_BY.match(text):
        return not _SENTENCE_END.search(text) or len(text.split()) <= 10
    words = _NAME_WORD.findall(text)
    if _SENTENCE_END.search(text) or re.search(r"\b\d", text):
        return False
    return len(words) <= 14 and all(word[0].isupper() or word in _PARTICLES for word in words)


# Matching the phrases of a language profile at the start of a text, in any case, with or without diacritics.

_WORD = re.compile(r"[^\W_]+")
_GAP = r"[\W_]{1,4}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Phrases:
    """In a phrase, `a|b` is either word and `*` is up to 80 characters. Punctuation between words is ignored."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_opening: dict[str, list[str]] = {}
        for phrase in sorted(phrases, key=lambda phrase: -len(phrase.split())):
            for choice in phrase.split()[0].split("|"):
                self._by_opening.setdefault(_first_word(choice), []).append(phrase)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def after(self, text: str) -> str | None:
        """What follows the phrase that the text starts with, or None if it starts with none."""
        opening = _first_word(text[:24].partition(" ")[0])
        if opening not in self._by_opening:
            return None
        # Compiled when first needed: most phrases never are, and start-up counts.
        if opening not in self._patterns:
            choices = "|".join(map(_pattern, self._by_opening[opening]))
            self._patterns[opening] = re.compile(rf"(?:{choices})(?![^\W_])", re.IGNORECASE)
        match = self._patterns[opening].match(text)
        return text[match.end() :] if match else None


@lru_cache(maxsize=1 << 15)
def _first_word(token: str) -> str:
    return next(iter(words_of(token)), "")


@lru_cache(maxsize=1024)
def _pattern(phrase: str) -> str:
    pattern = ""
    for token in phrase.split():
        if token == "*":
            pattern += r"(?:\W.{0,80}?)??"
        else:
            choices = "|".join(_GAP.join(map(_spellings, _WORD.findall(choice))) for choice in token.split("|"))
            pattern += f"{_GAP if pattern else ''}(?:{choices})"
    return pattern


def _spellings(word: str) -> str:
    return "".join(letter if letter == fold(letter) else f"[{letter}{fold(letter)}]" for letter in word.lower())
