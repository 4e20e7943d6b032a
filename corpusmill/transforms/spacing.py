"""Mending the spaces and commas that a scraper leaves where it joins a page's pieces, and telling what it has lost."""

import re
from collections import Counter
from itertools import islice

from corpusmill.config.languages import Language

SPLIT_WORDS, LOST_LETTERS, LOST_WORDS = "split_words", "lost_letters", "lost_words"
BROKEN_WORDS = (SPLIT_WORDS, LOST_LETTERS)  # A release leaves out the rows with this damage.

_SMALL, _LETTER = "a-zà-öø-ÿăąćčęěłńřśšșțůźżžа-яё", r"[^\W\d_]"
_WORD = re.compile(rf"{_LETTER}+")
_ADDRESS = re.compile(r"[/@#=\\_]|www\.|\.[a-z]{2}")
# Each pattern opens with its mark, which is searched for fastest.
_TWO_MARKS = re.compile(",[,.]")
_IDLE_MARKS = re.compile(r" ,(?<=[.!?] ,)\.(?= |$)|,(?<=\w,)(?: ,)+(?=\.)", re.MULTILINE)
_LOW_QUOTE = re.compile(rf",,(?<![^ \n(],,)(?={_LETTER})")
_COMMA_BEFORE_STOP = re.compile(r",(?<=[\w)”\"] ,),*(?=[.,](?: |$))|,(?<=[\w)],)(?=\.(?: |$))", re.MULTILINE)
_DOUBLE_COMMA = re.compile(r",(?<=[^\W\d_],),(?=[ A-Z])")
_NO_QUOTATION = rf"(?<=,)[{_SMALL}]{{2}}(?![^,.\n]{{1,60}}['‘’](?!\w))"  # A comma may stand for a low quotation mark.
_SPACED_MARKS = {
    mark: re.compile(rf"\{mark}(?<=[\w)%”\"’»] .)(?= (?![.,])|$|{_NO_QUOTATION})", re.MULTILINE) for mark in ",.;"
}
_STRAY_OPENER = re.compile(rf"[.,](?<![^\n].)(?: (?=[A-ZÀ-ÞĂȘȚ„“])|(?=[A-ZÀ-ÞĂȘȚ][{_SMALL}]{{3}}|(?<=,)[A-Z]))")
_GLUED_MARKS = [
    re.compile(rf"{mark}(?=[^\W\d_\u0e00-\uffff]{{2}})(?<=[\w)%”’]{mark})(?!(?<=TL;)DR|(?<=tl;)dr)") for mark in ",;"
]
_GAP = re.compile(r",(?<=[\w,.] ,)[.,](?= |$)", re.MULTILINE)
_SPLIT_HYPHEN = re.compile(rf"-(?:(?<={_LETTER}{{2}}-) |(?<={_LETTER}{{2}} -)(?={_LETTER}))([^\W_]+)")
_BESIDE_WORD = re.compile(rf"[0-9](?:(?<=[{_SMALL}]{{2}}.)|(?=[{_SMALL}]{{4}}))")
_GLUED_NUMBER = re.compile(  # Not "km2".
    rf"([{_SMALL}]{{2,20}}+)(?![23]\b)\d[\d.,]*+(?=[ %-])|\d[\d.,]*+(?<=\d)([{_SMALL}]{{4,20}}+)(?=[ ,]|\.(?!\w))"
)
_SYMBOL_BULLET = re.compile(r" l(?<=[^\s\d] l) (?=[A-ZÀ-ÞĂȘȚ\d])")  # In the font Wingdings, "l" is a dot.
_BEFORE_NAME = rf"(?=[A-ZĂÎȘȚ][{_SMALL}]{{2,}}+(?:[ ,]|\.(?!\w)|$))"
_LOST = re.compile(rf"\?(?:(?<=[ (]\?)(?=[{_SMALL}\d])|(?<={_LETTER}\?)([{_SMALL}]+))")
_REPLACED = re.compile(r"\ufffd(?:(?<=\w.)|(?=\w))")
_MOST_SEARCHES = 300  # Each reads the whole text, so more would take quadratic time.
_OPENERS, _BULLETS = '(„“"‘', "•♦●■►"
_UNITS = "ghlmtvx"  # And "v" and "x" between two names.


class Spacing:
    """Each repair gives the text and the number of places that it mended."""

    def __init__(self, language: Language) -> None:
        self._small_words = set(f"{language.markers} {language.shared_words}".split())
        others = "".join(sorted(set("bcdfghjklmnpqrstvwxzâî") - set(language.one_letter_words)))
        self._lone = re.compile(rf" ([{others}])(?=[ ,.])(?<=(?:{_LETTER}|,) .)(?= {_LETTER}|, |\.$)", re.MULTILINE)
        self._knows_letters = bool(language.one_letter_words)
        self._prefixes = set(language.hyphenated_prefixes.split())
        short = "".join(f"|{re.escape(word)}" for word in sorted(self._small_words) if len(word) == 4)
        self._glued_word = re.compile(rf" (?=[{_SMALL}]++[^ ])(?:[{_SMALL}]{{5,25}}+{short}){_BEFORE_NAME}")
        self._unspaced_marks = ",." if language.code.split("-")[0] in ("fr", "fra") else ",.;"

    def tidy_marks(self, text: str) -> tuple[str, int]:
        count = 0
        if _TWO_MARKS.search(text):
            text = _LOW_QUOTE.sub("„", _IDLE_MARKS.sub("", text))
            text, count = _COMMA_BEFORE_STOP.subn("", _DOUBLE_COMMA.sub(",", text))
        if text.startswith((".", ",")) or "\n." in text or "\n," in text:
            text, strays = _STRAY_OPENER.subn("", text)
            count += strays
        marks = (mark for mark in self._unspaced_marks if mark in text)
        places = [found.start() - 1 for mark in marks for found in _SPACED_MARKS[mark].finditer(text)]
        text = without_places(text, places)
        for pattern in _GLUED_MARKS:
            text, spaced = _with_spaces(text, pattern)
            count += spaced
        return text, count + len(places)

    def part_words(self, text: str) -> tuple[str, int]:
        """A word that runs into a name. Brands such as iPhone and easyJet have fewer small letters.

        Zulu, Shona and many others write prefixes so, as in "vemuHarare". The profile must know the spelling.
        """
        return _with_spaces(text, self._glued_word) if self._knows_letters else (text, 0)

    def part_numbers(self, text: str) -> tuple[str, int]:
        """A name may have digits, so the word must be a small one, or stand beside another number in the text."""
        if not self._knows_letters:  # Shona writes "ra2022".
            return text, 0
        places = []
        digits = (found.start() for found in islice(_BESIDE_WORD.finditer(text), _MOST_SEARCHES))
        starts = sorted({place - len(_token_before(text, place)) for place in digits})
        for found in filter(None, (_GLUED_NUMBER.match(text, start) for start in starts)):
            if found[1] and (found[1] in self._small_words or re.search(rf" {found[1]} \d", text)):
                places.append(found.end(1))
            elif found[2] and re.search(rf"\d {found[2]}\b", text):
                places.append(found.start(2))
        return with_spaces_at(text, places), len(places)

    def join_hyphens(self, text: str) -> tuple[str, int]:
        """A hyphen beside a space may be a dash, so the text must have the joined word too, or it follows a prefix."""
        places = []
        for found in islice(_SPLIT_HYPHEN.finditer(text), _MOST_SEARCHES):
            place, right = found.start(), found[1]
            space = place + 1 if text[place + 1] == " " else place - 1
            left = _token_before(text, min(place, space)).lstrip(_OPENERS)
            is_piece = right not in self._small_words
            is_known = f"{left}-{right}" in text and (left.isupper() or not right.isdigit())  # Not a table's figure.
            if is_known or (left.lower() == right and len(right) > 3):  # Not a stammer.
                places.append(space)
            elif space > place and is_piece and len(right) > 2 and right.islower() and f" {left}{right} " in text:
                places += (place, space)
            elif is_piece and left.lower() in self._prefixes:
                places.append(space)
        return without_places(text, places), len(places)

    def join_letters(self, text: str) -> tuple[str, int, bool]:
        """A lone consonant joins a neighbour if the text has that word. Also gives whether words are still split."""
        if not self._knows_letters or not (lone := list(self._lone.finditer(text))):
            return text, 0, False
        words = Counter(_WORD.findall(text.lower()))
        known, places, unexplained = self._small_words.union(words), [], set()
        for found in lone:
            left, letter = _token_before(text, found.start()).lower(), found[1]
            right = following[0] if (following := _WORD.match(text, found.end() + 1)) else ""
            joins_left = left + letter in known and left not in self._small_words
            is_piece = right.islower() and (words[right] == 1 or len(right) < 3) and right not in self._small_words
            if is_piece and letter + right in known and not joins_left:
                places.append(found.end())
            elif joins_left:
                places.append(found.start())
            elif is_piece and letter not in _UNITS and len(right) > 4:
                # A letter after a noun may be its name, as in "vitamina d ajută", unless it starts as words do.
                is_name = len(left) > 2 and left not in self._small_words and left[-1] != ","
                unexplained.add(letter + right[:2] if is_name else "")
        starts = ["", *(word[:3] for word in known)] if unexplained else []
        # Whatever split two words has split others, which show no lone letter.
        is_split = len(places) > 1 or not unexplained.isdisjoint(starts)
        return without_places(text, places), len(places), is_split

    def restore_bullets(self, text: str) -> tuple[str, int]:
        """After a name, the letter may be a Roman numeral, unless the line opens as a list does."""
        if not self._knows_letters or " l " not in text:
            return text, 0
        lines, count = text.split("\n"), 0
        for index, line in enumerate(lines):
            before = (_token_before(line, found.start()) for found in _SYMBOL_BULLET.finditer(line))
            if line.startswith(tuple(_BULLETS)) or any(len(word) > 3 and word.islower() for word in before):
                lines[index], restored = _SYMBOL_BULLET.subn(f" {line[0] if line[0] in _BULLETS else '•'} ", line)
                count += restored
        return "\n".join(lines), count

    def has_lost_letters(self, text: str) -> bool:
        """An encoding that lacks a character puts "?" or U+FFFD in its place."""
        if "\ufffd" in text and _REPLACED.search(text):
            return True
        doubtful = 0
        for found in _LOST.finditer(text) if "?" in text else ():
            if doubtful >= 3:
                break
            if not _ADDRESS.search(_token_before(text, found.start()) + text[found.end() : found.end() + 1]):
                rest = found[1] or ""
                is_word = rest in self._small_words or len(rest) > 4 or (len(rest) > 1 and f" {rest} " in text)
                doubtful += 1 if is_word else 3  # A question may have lost its space.
        return doubtful >= 3


def has_lost_words(text: str) -> bool:
    """Only commas are left where a scraper has dropped a link's words."""
    return bool(_GAP.search(text))


def without_places(text: str, places: list[int]) -> str:
    edges = sorted(set(places))
    return "".join(text[start + 1 : end] for start, end in zip([-1, *edges], [*edges, len(text)], strict=True))


def with_spaces_at(text: str, places: list[int]) -> str:
    return " ".join(map(text.__getitem__, map(slice, [0, *places], [*places, len(text)])))


def _with_spaces(text: str, pattern: re.Pattern[str]) -> tuple[str, int]:
    """A space after each match that is not in an address."""
    ends = [found.end() for found in pattern.finditer(text) if not _ADDRESS.search(_token_before(text, found.end()))]
    return with_spaces_at(text, ends), len(ends)


def _token_before(text: str, place: int) -> str:
    return text[max(0, place - 120) : place].rpartition(" ")[2].rpartition("\n")[2]
