"""Mending what scrapers and old fonts do to words: glued sentences, letters set apart, letters of a wrong code page.

Each repair gives the text and the number of places that it mended, so that a damaged copy is still known as one.
"""

import json
import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from corpusmill.config.languages import Language
from corpusmill.transforms import repair_hints, spacing
from corpusmill.transforms.arrays import VOWELS
from corpusmill.transforms.characters import DOUBLE_QUOTES, fold, has_open_quote, utf8
from corpusmill.transforms.normalise import is_usual
from corpusmill.transforms.small_words import ENGLISH

_GLUE = r"""([”"“»’)]{0,2}?)([„“"«‘¿¡]?)(?=([^\W\d_a-z])([^\W\d_]{0,30})(.?))"""
_GLUED = {stop: re.compile(rf"\{stop}(?![ \n\d]){_GLUE}") for stop in ".?!"}
_ADDRESS = re.compile(r"://|www\.|@|\w\.(?:com|net|org|gov|ro|ph)\b(?:/|\.[a-z])|[\\_=]", re.IGNORECASE)
_CODE = re.compile(r"[{}]| =>? |\(\)|\);")
_DOMAINS = {"com", "net", "org", "gov", "edu", "info", "ro", "ph", "io", "js", "tv", "eu", "pdf", "jpg", "exe"}
_WORDS_AS_DOMAINS = {"app", "club", "live", "media", "news", "online", "press", "shop", "tech", "today"}
_ESCAPES = re.compile(r"(?:\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})+")
_IN_PAIR = re.compile(r"""[()„“”"](?=\w)(?<=[^\W\d_]{2}.|\w,.)""")
_ASIDE = re.compile(r"\((?:[A-Z]{3,8}|[^()\n]{1,40} [^()\n]{1,200}|[\d.,]+%)\)")  # Not an ending, as in "elev(ă)".
_LETTERS = re.compile(r"[^\W\d_]*")


class Mended(NamedTuple):
    text: str
    repairs: int
    damage: str | None  # What was found and could not be repaired.


class Repairs:
    def __init__(self, language: Language) -> None:
        self._spacing = spacing.Spacing(language)
        self._spacings = (
            (repair_hints.ODD_COMMA | repair_hints.ODD_SPACE, self._spacing.tidy_marks),
            (repair_hints.SPLIT_HYPHEN, self._spacing.join_hyphens),
            (repair_hints.GLUED_WORD, self._spacing.part_words),
            (repair_hints.GLUED_NUMBER, self._spacing.part_numbers),
            (repair_hints.GLUED_PAIR, self.part_pairs),
        )
        self._small_words = set(f"{language.markers} {language.shared_words}".split())
        self._knows_letters = bool(language.one_letter_words)
        self._lookalikes = language.lookalikes
        self._misread = {letter for wrong, right in self._lookalikes.items() for letter in set(wrong) - set(right)}
        # The signs that a profile's letters would not give.
        self._always = 0 if set(VOWELS).isdisjoint(language.split_letters) else repair_hints.LONE_LETTER
        self._always |= repair_hints.UNUSUAL_LETTER if any(map(is_usual, self._misread)) else 0
        self._alphabet = set("".join(self._lookalikes.values()).lower() + language.markers) | self._misread
        self._lookalike = re.compile("|".join(map(re.escape, sorted(self._lookalikes, key=len, reverse=True))))
        self._split_letters = set(language.split_letters + language.split_letters.upper())
        # A pattern that opens with one rare character is searched fastest.
        self._lone = [re.compile(rf"{letter}(?<= .)(?![\w-])") for letter in map(re.escape, language.split_letters)]
        pieces = language.word_pieces.split()
        self._starts = tuple(piece[:-1] for piece in pieces if piece.endswith("-"))
        self._middles = tuple(piece[1:] for piece in pieces if piece.startswith("-"))
        self._words = self._small_words | {piece for piece in pieces if piece == piece.strip("-")}

    def mend_all(self, text: str, signs: int = repair_hints.ANYTHING) -> Mended:
        """Only the repairs that `signs` call for are tried."""
        text, count = self.mend(text, signs)
        mends, damage = self._spacing, None
        if signs & repair_hints.ODD_COMMA and spacing.has_lost_words(text):
            damage = spacing.LOST_WORDS
        if signs & repair_hints.LONE_LETTER:
            text, bullets = mends.restore_bullets(text)
            text, joined, is_split = mends.join_letters(text)
            count, damage = count + bullets + joined, spacing.SPLIT_WORDS if is_split else damage
        for wanted, repair in self._spacings if signs else ():
            if signs & wanted:
                text, mended = repair(text)
                count += mended
        return Mended(text, count, spacing.LOST_LETTERS if mends.has_lost_letters(text) else damage)

    def mend(self, text: str, signs: int = repair_hints.ANYTHING) -> tuple[str, int]:
        """The repairs of letters and sentences."""
        count = restored = joined = parted = 0
        if "\\" in text:
            text, count = _ESCAPES.subn(lambda escape: json.loads(f'"{escape[0]}"'), text)
            text = text.replace('\\"', '"')
        if (signs := signs | self._always) & repair_hints.UNUSUAL_LETTER:
            text, restored = self.restore_letters(text)
        if signs & repair_hints.LONE_LETTER or restored:
            text, joined = self.join_letters(text)
        if signs & repair_hints.GLUED_SENTENCE or restored:
            text, parted = self.part_sentences(text)
        return text, count + restored + joined + parted

    def part_sentences(self, text: str) -> tuple[str, int]:
        """The word before the stop may be an abbreviation. A doubtful place counts only beside a sure one."""
        places: list[tuple[int, bool]] = []
        for stop, pattern in _GLUED.items():
            for match in pattern.finditer(text) if stop in text else ():
                if match[3].isupper() and (is_sure := self._is_glued(text, match)) is not None:
                    places.append((_gap(text, match), is_sure))
        if not (places and any(is_sure for _, is_sure in places)):
            return text, 0
        return spacing.with_spaces_at(text, sorted(place for place, _ in places)), len(places)

    def _is_glued(self, text: str, match: re.Match[str]) -> bool | None:
        """True if a sentence surely ends here, False if it may, and None if it does not."""
        stop, (closer, opener, initial, rest, after) = match.start(), match.groups()
        head = text[max(0, stop - 80) : stop].rpartition(" ")[2].rpartition("\n")[2]
        tail = text[stop : stop + 80].partition(" ")[0].partition("\n")[0]
        before = _word_at_start(head[::-1])[::-1]
        word = (initial + rest).lower()
        if not head or head[-1] == "." or _ADDRESS.search(head + tail):
            return None
        if _CODE.search(text[max(0, stop - 60) : stop].rpartition("\n")[2] + text[stop : stop + 60].partition("\n")[0]):
            return None
        if closer or opener:
            return True if before or head[-1].isalnum() or head[-1] in ")%" else None
        goes_on = after == "." and (len(word) < 5 or tail[len(word) + 2 :][:1].isalpha())
        if word in _DOMAINS or goes_on or after in ("/", "(") or len(before) == 1:
            return None
        is_capitalised = rest.islower() or (not rest and after in " -")
        if is_capitalised and rest and (word in self._small_words or utf8(word) in ENGLISH):
            return True
        if not before:
            return bool(rest) and head[-1] in ')%”"’' if is_capitalised else None
        if not is_capitalised:
            return False if before.islower() and len(before) > 2 else None
        if len(before) >= (4 if before.islower() else 5) and before[1:].islower() and word not in _WORDS_AS_DOMAINS:
            return True
        if rest and before.istitle() and before.isascii() and set(VOWELS).isdisjoint(before.lower()):  # As "Sgt." is.
            return True
        return False if rest else None

    def part_pairs(self, text: str) -> tuple[str, int]:
        """A space outside a bracket or quotation mark. Some languages put endings there, so it needs a profile."""
        gaps = (self._gap_at_pair(text, found.start()) for found in _IN_PAIR.finditer(text) if self._knows_letters)
        places = list(filter(None, gaps))
        return spacing.with_spaces_at(text, places), len(places)

    def _gap_at_pair(self, text: str, place: int) -> int | None:
        head, tail = text[max(0, place - 60) : place], text[place + 1 : place + 61]
        mark, word = text[place], _word_at_start(tail)
        if _ADDRESS.search(head.rpartition(" ")[2]) or _CODE.search(f"{head}{mark}{tail}"):
            return None
        if mark == "(":
            return place if _ASIDE.match(text, place) else None
        if mark == ")":
            return place + 1 if len(word) > 1 and _ASIDE.fullmatch(head[head.rfind("(") :] + mark) else None
        if not _is_open(text, place):
            return place if word.istitle() or head[-1] == "," else None
        is_ending = word == word.lower() and (word not in self._small_words or len(word) < 3)  # “tulay”ng
        return None if is_ending and head[-1] != "," else place + 1

    def restore_letters(self, text: str) -> tuple[str, int]:
        """A name may be foreign. It shows damage only by a letter in its middle, in a text that lacks the right one."""
        if not any(map(text.__contains__, self._misread)):
            return text, 0
        changes = {}
        for word in set(re.findall(r"[^\W_]+", text)):
            if self._misread.isdisjoint(word) or not word.isalpha() or len(word) < 2:
                continue
            is_own = all(letter.isascii() or letter in self._alphabet for letter in word.lower())
            if is_own and (right := self._lookalike.sub(lambda found: self._lookalikes[found[0]], word)) != word:
                changes[word] = right
        pairs = (zip(word[1:-1], right[1:], strict=False) for word, right in changes.items())
        inner = {new for letters in pairs for old, new in letters if old != new}
        if not any(word[0].islower() for word in changes) and all(letter in text for letter in inner):
            return text, 0
        return re.sub(r"[^\W_]+", lambda word: changes.get(word[0], word[0]), text), len(changes)

    def join_letters(self, text: str) -> tuple[str, int]:
        if not self._has_lone_letter(text):
            return text, 0
        known = self._words | set(re.findall(r"[^\W\d_]{4,}", text.lower()))
        mended = "\n".join(
            self._joined(line.split(" "), known) if self._has_lone_letter(line) else line for line in text.split("\n")
        )
        return mended, len(text) - len(mended)

    def _has_lone_letter(self, text: str) -> bool:
        return any(pattern.search(text) for pattern in self._lone)

    def _joined(self, tokens: list[str], known: set[str]) -> str:
        words = tokens[:1]
        for index, token in enumerate(tokens[1:], 1):
            if (
                token[:2].isalpha()
                and len(token) > 1
                and len(tokens[index - 1]) > 1
                and tokens[index - 1][-2].isalpha()
            ):
                words.append(token)
                continue
            left, right = _word_at_start(words[-1][:-41:-1])[::-1].lower(), _word_at_start(token)
            after_letter = _word_at_start(tokens[index - 1][::-1]) in self._split_letters
            if left and right.islower() and (after_letter or right in self._split_letters):
                # A capital starts a new word.
                pieces = list(takewhile(lambda piece: not piece[:1].isupper(), tokens[index : index + 5]))
                ahead = [_word_at_start("".join(pieces[:end])).lower() for end in range(1, 6)]
                if self._belong_together(left, ahead, known):
                    words[-1] += token
                    continue
            words.append(token)
        return " ".join(words)

    def _belong_together(self, left: str, ahead: list[str], known: set[str]) -> bool:
        """`ahead` has the next token, then that with one more joined on, and so on."""
        right, joined = ahead[0], left + ahead[-1]
        is_lone = right in self._split_letters
        if any(joined.startswith(start) and len(start) > len(left) for start in self._starts):
            return True
        if any(left + text in known for text in (ahead if is_lone else ahead[:3]) if len(left + text) > 3 or is_lone):
            return True
        if is_lone:
            if _is_vowel(right):
                return left not in self._words or len(left) < 4
            opens_word = ahead[-1].startswith(self._starts) or not known.isdisjoint(ahead[1:])
            return not opens_word and left not in self._words and ahead[1] != right
        if left + right in self._words:
            return True
        if _is_vowel(left[-1]):
            return right not in known and left not in self._words and (left[-1] + ahead[-1]).startswith(self._middles)
        return left not in self._words and (len(left) > 1 or (_is_vowel(right[0]) and right not in self._words))


def _word_at_start(text: str) -> str:
    match = _LETTERS.match(text)
    return match[0] if match else ""


@lru_cache(maxsize=256)
def _is_vowel(letter: str) -> bool:
    return fold(letter) in VOWELS


def _gap(text: str, match: re.Match[str]) -> int:
    """Where the space goes. A quotation mark that may open or close does whichever is due."""
    if match[1] or not match[2]:
        is_opening = match[1] == "”" and not match[2] and not _is_open(text, match.start())
        return match.start(1) if is_opening else match.end(1)
    return match.end(2) if match[2] in '"“' and _is_open(text, match.start()) else match.start(2)


def _is_open(text: str, position: int) -> bool:
    """By the last mark before it: one that opens has no letter or punctuation before it, or a word straight after."""
    start = max(0, position - 2000)
    last = max(text.rfind(mark, start, position) for mark in DOUBLE_QUOTES)
    if last < 0 or text[last] == "»":
        return False
    before, after = text[last - 1 : last], text[last + 1]
    if text[last] in "„«" or before in " \n(":
        return True
    if not after.isalnum():
        return False
    return has_open_quote(text[start:position])  # That mark is glued too.
