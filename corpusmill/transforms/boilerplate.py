"""Cutting what a site puts around a story: read-also lines, adverts, credits, and cookie and paywall notices.

A phrase alone never decides, since "Citește și scrie de la patru ani." is a sentence. Its shape must fit as well.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.characters import ends_in_full_stop, fold, has_open_quote
from corpusmill.transforms.credits import is_credit

_LONGEST_HEADLINE = 260
_WEAK = 8  # The most that a sign of a sentence's start scores, where it could also be a name.
_HEAD = 4
_FLAT = 1200  # A longer line is several paragraphs that have lost their breaks.
_LONGEST_NOTICE = 450
_LONGEST_KEPT = 3000  # In the cache.
_BULLETS = " *•►▶>»→-–—([♦➡👉📰\ufe0f"
_BEFORE_SENTENCE = _BULLETS + "”\"’'"
_QUOTES = ("„", "“", "”", '"', "«", "‘", "'")
_CLOSERS = "”“\"»’')"
_LABEL_END = re.compile(r" ?(?:[:|»►>]|[–—-] )[ :>]*")
_SENTENCE_END = re.compile(r"[.!?…][”\"’']? (?![a-z]|(?<=\b[Nn][or]\. )\d|(?<=\b[Aa]rt\. )\d)")  # Not in "nr. 8".
_VIDEO_LEAD_IN = re.compile(r"[^:]{0,40}\bvideo\b[^:]{0,150}: ")
_SIGNED_OFF = re.compile(r"[a-z]\. ?(?:[—–]|--)")  # A sentence is over, and the writer's name follows.
_ABBREVIATED = re.compile(r" [A-Z][a-z]{0,2}\.$")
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
        self._pointers = Phrases(language.pointers + shared.pointers)
        self._any = Phrases(chain.from_iterable(kinds))
        self._small_words = set(f"{language.markers} {language.shared_words}".split())
        self._small_words.update(word for phrase in language.continuations for word in phrase.split()[0].split("|"))
        self._reader_words = set(words_of(f"{language.reader_words} {shared.reader_words}"))
        self._cut_known = lru_cache(maxsize=512)(self._cut_sentences)  # A site's notices come again and again.

    def cut(self, paragraphs: list[str]) -> Story:
        kept: list[str] = []
        paywalled = False
        resume, last, opened_by = 0, len(paragraphs) - 1, self._any.opened_by
        for index, line in enumerate(paragraphs):
            if index < resume:
                continue
            text = line.lstrip(_BULLETS) if line[0] in _BULLETS else line
            opens_with_phrase = (phrases := opened_by(text[:_HEAD])) and _any_of(phrases).match(text)
            if opens_with_phrase and self._is_list_label(text):
                resume = _end_of_headlines(paragraphs, index + 1)
                continue
            if opens_with_phrase and (self._is_button(line) or self._is_link(text)):
                continue
            # Looking into every sentence is slow. Notices open a line or close a text; labels have a colon.
            is_open = line.endswith("..") if line[-1] == "." else ":" in line or _may_end_in_link(line)
            is_suspect = is_open or index == last or ("k" in line and "ookie" in line)
            if opens_with_phrase or len(line) > _FLAT or (is_suspect and self._has_later_phrase(line)):
                line, met_paywall = (self._cut_sentences if len(line) > _LONGEST_KEPT else self._cut_known)(line)
                paywalled |= met_paywall
            if line:
                kept.append(line)
        while len(kept) > 1 and kept[-1][-1] not in '.”"' and self._points_elsewhere(kept[-1], kept[-2]):
            kept.pop()
        return Story(kept, paywalled)

    def _points_elsewhere(self, line: str, previous: str) -> bool:
        is_item = previous[-1] in ":;," or line[0] in _BULLETS
        return len(line) < 150 and not is_item and line[0].isupper() and self._pointers.after(line) is not None

    def _has_later_phrase(self, line: str) -> bool:
        """Whether a sentence after the first may open with a phrase."""
        for stop in ".!?…":
            start = 0
            while 0 < (start := line.find(stop, start) + 1) < len(line):
                if self._any.opened_by(line[start : start + 20].lstrip(_BEFORE_SENTENCE)[:_HEAD]):
                    return True
        return False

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
            return is_credit(names := rest[colon.end() :]) or _are_tags(names)
        return False

    def _cut_sentences(self, line: str) -> tuple[str, bool]:
        """The line without its notices and closing label, and whether one of them was a paywall's."""
        sentences = _sentences(line)
        cut: set[int] = set()
        paywalled = False
        for index, sentence in enumerate(sentences):
            text = sentence.lstrip(_BULLETS)
            if self._any.after(text) is None:
                if len(line) > _FLAT and ": " in sentence:
                    sentences[index] = self._without_link_inside(sentence)
                continue
            if index and len(sentences) - index <= 3:
                rest = " ".join(sentences[index:]).lstrip(_BULLETS)
                if not (_ends_sentence(rest) or _SIGNED_OFF.search(rest)) and self._is_labelled(rest):
                    del sentences[index:]
                    break
            may_go_on = len(text) <= _LONGEST_HEADLINE and index + 1 < len(sentences) and _ABBREVIATED.search(text[-6:])
            if may_go_on and self._read_also.after(text):
                sentences[index + 1] = f"{sentence} {sentences[index + 1]}"  # The headline goes on.
                sentences[index] = ""
                continue
            for _ in range(3):  # Links may follow each other.
                if (story := self._after_link(text)) is not None:
                    sentences[index] = text = story
            if not text:
                cut.add(index)
                continue
            if not _is_site_speaking(sentences, index):
                continue
            if (lead_in := _VIDEO_LEAD_IN.match(text)) and self._notices.after(lead_in[0]) is not None:
                sentences[index] = text[lead_in.end() :]  # The video is gone, and the story has run on.
            elif self._paywalls.after(text) is not None:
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
        rest = " ".join(text for index, text in enumerate(sentences) if text and index not in cut)
        is_links_label = cut and line[-1].isalpha() and len(line) <= _LONGEST_HEADLINE and rest.count(" ") < 3
        return "" if is_links_label else rest, paywalled

    def _without_link_inside(self, sentence: str) -> str:
        """After the words that bring in an embed, which is gone."""
        lead_in, _, text = sentence.partition(": ")
        story = "" if self._notices.after(text) == "?" else self._after_link(text)
        return sentence if story is None else f"{lead_in}: {story}".rstrip()

    def _after_link(self, text: str) -> str | None:
        """The story's sentence, where a lost line break has put a read-also label and its headline before it."""
        if (rest := self._read_also.after(text)) is None or text.rstrip(_CLOSERS)[-1:] not in ".!?:":
            return None
        colon = _LABEL_END.match(rest)
        if not (colon or (" " in text.removesuffix(rest) and rest[1:2].isalnum() and not rest[1].islower())):
            return None
        words = rest[colon.end() if colon else 1 :].split(" ")
        starts = {place: self._opens_sentence(words, place) for place in range(4, min(30, len(words) - 1))}
        best = max(starts, key=starts.__getitem__, default=None)
        if best and starts[best] > (_WEAK if colon else 0):
            return " ".join(words[best:])
        return "" if len(words) <= 25 and text.rstrip(_CLOSERS)[-1] in "!?" else None

    def _opens_sentence(self, words: list[str], place: int) -> int:
        """How likely it is that a headline is over before this word; 0 is not at all."""
        previous, word, following = words[place - 1 : place + 2]
        bare = word.lstrip("".join(_QUOTES)).rstrip(",")
        if not bare[:1].isupper() or (bare.isupper() and word[0] not in _QUOTES) or previous[-1:] in ":;,":
            return 0
        if has_open_quote("".join(words[:place])):
            return 0
        is_link = self._any.after(" ".join(words[place : place + 8])) is not None
        if bare.lower() in self._small_words or is_link or (word[0] in _QUOTES and previous[-1] in _CLOSERS):
            return _WEAK + 2
        if previous in self._small_words or not (following.islower() or word.endswith(",")):
            return 0
        if previous[-1] in _CLOSERS or (previous.islower() and len(previous) > 3):
            return _WEAK + 1
        return min(_WEAK, len(bare))  # After a name, a long word is more likely a verb than another name.

    def _continues_notice(self, sentence: str, runs_on: bool) -> bool:
        words = words_of(sentence)
        if not words or (runs_on and words[0].isdigit() and words[0].startswith("0")):  # A telephone number.
            return True
        return runs_on and _could_be_notice(sentence) and not self._reader_words.isdisjoint(words)


def _sentences(line: str) -> list[str]:
    sentences, start = [], 0
    for match in _SENTENCE_END.finditer(line):
        sentences.append(line[start : match.end() - 1])
        start = match.end()
    return [*sentences, line[start:]]


def _may_end_in_link(line: str) -> bool:
    return len(line) < 130 and line[-1].isalpha() and ". " in line


def _are_tags(text: str) -> bool:
    return "," in text and text[-1].isalnum() and text.islower() and all(tag.count(" ") < 7 for tag in text.split(","))


def _names_cookies(text: str) -> bool:
    return "k" in text and "ookie" in text  # Looking for one character first is far faster.


def _is_site_speaking(sentences: list[str], index: int) -> bool:
    """Not so inside a quotation, where a story may repeat a notice word for word."""
    before = "".join(sentences[max(0, index - 8) : index])
    return _could_be_notice(sentences[index]) and not has_open_quote(before)


def _could_be_notice(sentence: str) -> bool:
    return len(sentence) <= _LONGEST_NOTICE and not sentence.startswith(_QUOTES) and not _REPORTED.search(sentence)


def _ends_sentence(text: str) -> bool:
    text = text.rstrip(_CLOSERS)
    return ends_in_full_stop(text) and not text.endswith("..") and not text[-2:-1].isupper()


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
    end, nearby = start, paragraphs[max(0, start - 10) : start + 10]
    has_stops = any(ends_in_full_stop(line.rstrip(_CLOSERS)) for line in nearby)
    for index, line in enumerate(paragraphs[start : start + 10], start):
        text = line.rstrip(_CLOSERS)
        is_prose = ends_in_full_stop(text) or text.endswith((":", ",")) or line.startswith(_QUOTES)
        if is_prose or len(line) > _LONGEST_HEADLINE:
            break
        if index > start and not has_stops:  # In Thai, paragraphs look the same as headlines.
            break
        # A question or exclamation may be the story's own, unless the label or another headline vouches for it.
        if index == start or not text.endswith(("?", "!", "…")):
            end = index + 1
    return end


# Matching the phrases of a language profile at the start of a text, in any case, with or without diacritics.

_WORD = re.compile(r"[^\W_]+")
_GAP = r"[\W_]{1,4}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Phrases:
    """In a phrase, `a|b` is either word and `*` is up to 80 characters. Punctuation between words is ignored."""

    def __init__(self, phrases: Iterable[str]) -> None:
        by_head: dict[str, dict[str, None]] = {}
        for phrase in sorted(phrases, key=lambda phrase: -len(phrase.split())):
            for choice in filter(_head, phrase.split()[0].split("|")):
                by_head.setdefault(_head(choice), {})[phrase] = None
        self._by_head = {head: tuple(found) for head, found in by_head.items()}
        # A text's first few characters recur so often that the answer is nearly always cached.
        self.opened_by = lru_cache(maxsize=1 << 15)(self._opened_by)

    def _opened_by(self, start: str) -> tuple[str, ...]:
        return self._by_head.get(_head(start), ())

    def after(self, text: str) -> str | None:
        """What follows the phrase that the text starts with, or None if it starts with none."""
        match = (phrases := self.opened_by(text[:_HEAD])) and _any_of(phrases).match(text)
        return text[match.end() :] if match else None


def _head(text: str) -> str:
    word = _WORD.match(fold(text[:_HEAD]))
    return word[0] if word else ""


@lru_cache(maxsize=4096)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    """Compiled when first needed: most phrases never are, and start-up counts."""
    return re.compile(rf"(?:{'|'.join(map(_pattern, phrases))})(?![^\W_])", re.IGNORECASE)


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
