"""Cutting lines that are no part of the story around them: teasers, bylines, credits and posts without a label.

No single sign decides. Such a line is not closed as a sentence, though its neighbours are. It also has the shape of a
credit, or it shares few words with the story, whereas a subheading announces the words that follow it.
"""

import re

from corpusmill.transforms.characters import CLOSERS, CLOSING, DOUBLE_QUOTES, ELLIPSES, STOPS, has_open_quote
from corpusmill.transforms.credits import PICTURE_AGENCY, PLATFORM, is_name

_LONGEST = 240
_LONGEST_HEADLINE = 170
_SUBHEADING = 80  # Few are longer.
_PARAGRAPH = 60
_LEAST_STORY = 400  # A shorter story has too few words to compare a line with.
_REACH, _LONGEST_STORY = 100, 50_000  # In lines and characters. Comparing with all of a book would take quadratic time.
_OPENS_SPEECH_OR_ITEM = "„“”\"«‘'-–—•♦*("
_STEM = re.compile(r"\b[^\W\d_]([^\W\d_]{4})")  # Without the first letter, whose case varies, and the ending.
_TWO_PARTS = re.compile(r"[^\W\d_]{3}[”“\"]?[.?!:] [„“\"]?[^\W\d_a-z]|\b(?:VIDEO|FOTO|PHOTOS?)\b")
_OF_A_GALLERY = (" FOTO", " VIDEO", " PHOTOS", " Foto")
_POINTS_TO_GALLERY = re.compile(r"(?:[.|–-]|(?i:galerie)) [A-Z]+$")
_GALLERY = re.compile(r"(?i:galeri[ea] (?:foto|video)|photo gallery)$")
_BIOGRAPHY = re.compile(
    r"(?:[A-ZÀ-ÞȘȚ][^\W\d_]+[ -]){1,2}([A-ZÀ-ÞȘȚ][^\W\d_]+) (?:este|is|ay|est|es|ist) [^\d.:„“”\"]{15,110}"
)
_OF_A_POST = re.compile(r"(?:^| )[#@][^\W\d]\w\w")
_SOURCE = re.compile(rf"/ ?(?:{PLATFORM}|{PICTURE_AGENCY})(?: [\w.]+)?$")
_ENDS_IN_PLATFORM = re.compile(rf" {PLATFORM} ?$")
_SITE = re.compile(r"[\w-]{4,40}\.[a-z]{2,3}")
_ROLE = re.compile(r", | [–—-] ")
_TEAM = re.compile(r"(?i:report|redact|edit|a[uú]t[h]?or|corespond|operator)\w{0,6}: (.+)")


def without_unrelated_lines(lines: list[str]) -> list[str]:
    unclosed = [index for index, line in enumerate(lines) if line[-1] != "." and len(line) <= _LONGEST]
    if len(lines) > 1 and lines[-1].endswith("..") and len(lines[-1]) <= _LONGEST:
        unclosed.append(len(lines) - 1)
    if not unclosed or len(lines) < 2:
        return lines
    is_prose = len(unclosed) * 2 <= len(lines)  # Not a list, a table or a poem.
    cut = {index for index in unclosed if _is_credit(lines, index) or (is_prose and _is_unrelated(lines, index))}
    return [line for index, line in enumerate(lines) if index not in cut] if cut else lines


def _is_credit(lines: list[str], index: int) -> bool:
    line = lines[index]
    if index and lines[index - 1][-1] == ":":
        return False
    if " " not in line:
        return bool(_SITE.fullmatch(line)) and all(
            len(other) > _PARAGRAPH for other in lines[index - 1 : index + 2 : 2]
        )
    if line[-1] in "oOyY" and _GALLERY.search(line, len(line) - 14):  # A link to one, or the caption that opens it.
        return index > 0 and line[0] not in _OPENS_SPEECH_OR_ITEM
    if not index and len(lines[1]) > 2 * _PARAGRAPH and line[-1].isalpha() and _is_signature(line, previous=line):
        return True  # The writer, or who is in the first picture.
    if len(line) < 130 and "/" in line and (source := _SOURCE.search(line)):
        return not _ENDS_IN_PLATFORM.search(line, 0, source.start())  # "It spread on Facebook/Instagram"
    team = _TEAM.fullmatch(line) if index == len(lines) - 1 else None
    return team is not None and all(is_name(name.strip(), 5) for name in team[1].split(","))


def _is_unrelated(lines: list[str], index: int) -> bool:
    line, is_last = lines[index], index == len(lines) - 1
    if not index or (len(line) < _PARAGRAPH and not is_last) or line[-1] in ":;," or line[0] in _OPENS_SPEECH_OR_ITEM:
        return False
    previous = lines[index - 1]
    if previous[-1] == ":":
        return False
    if ("#" in line or "@" in line) and line[-1] not in CLOSERS and _OF_A_POST.search(line):
        return _shares_at_most(lines, index, 0.4)
    if previous[-1] not in CLOSING or len(previous) < _PARAGRAPH or not line[0].isupper():
        return False
    if is_last and _is_biography(lines):
        return True
    if line.rstrip(CLOSERS).endswith((".", "!", "?", "…")) and not (is_last and line.endswith(ELLIPSES)):
        return False
    if line[-1] == ")" or (line[-1] in STOPS and not line.endswith(ELLIPSES)):
        return False
    if is_last and _is_signature(line, previous):
        return True
    if len(line) <= _LONGEST_HEADLINE and line.endswith(_OF_A_GALLERY[:3]) and _POINTS_TO_GALLERY.search(line):
        return _shares_at_most(lines, index, 0.85)
    if len(line) > _LONGEST_HEADLINE or not _TWO_PARTS.search(line):  # It may be a sentence that has lost its stop.
        return False
    if line.endswith(_OF_A_GALLERY):
        return _shares_at_most(lines, index, 0.7)
    if is_last:
        is_cut_speech = has_open_quote(line) and not line.endswith(ELLIPSES)
        return not is_cut_speech and _shares_at_most(lines, index, 0.5)
    if len(line) < _SUBHEADING or "%" in line or any(mark in line for mark in DOUBLE_QUOTES):
        return False
    following = lines[index + 1]
    runs_on = following[0].islower() or following[0].isdigit()
    return len(following) >= _PARAGRAPH and not runs_on and _shares_at_most(lines, index, 0.3)


def _is_biography(lines: list[str]) -> bool:
    """The last line says who someone is, whom the story never names."""
    found = _BIOGRAPHY.fullmatch(lines[-1]) if len(lines) > 3 and lines[-1][-1] not in STOPS else None
    return found is not None and not any(found[1] in line for line in lines[:-1])


def _is_signature(line: str, previous: str) -> bool:
    """A name and a role. After a quotation, it says who spoke."""
    if len(line) > 90 or previous.rstrip(".")[-1:] in CLOSERS or not (gap := _ROLE.search(line)):
        return False
    name, role = line[: gap.start()], line[gap.end() :].split()
    is_role = not any(map(str.isdigit, line)) and sum(word.islower() and len(word) > 3 for word in role) <= 2
    return " " in name and is_name(name, 3) and is_role and not role[-1].islower()


def _shares_at_most(lines: list[str], index: int, share: float) -> bool:
    """Whether no more than this share of the line's longer words is in the other lines."""
    stems = set(_STEM.findall(lines[index].lower()))
    if len(stems) < 5 or lines[index].isupper():
        return False
    story = " ".join(lines[index + 1 : index + _REACH] + lines[max(0, index - _REACH) : index])[:_LONGEST_STORY]
    spare = share * len(stems)
    for stem in stems:
        spare -= stem in story
        if spare < 0:
            return False
    return len(story) >= _LEAST_STORY
