"""The place that opens a story, as in "MANILA, Philippines —". It gives the class away, so it gets its own column."""

import re

from corpusmill.config.languages import Language
from corpusmill.transforms.characters import fold
from corpusmill.transforms.credits import NAME_PARTICLES

_DATELINE = re.compile(
    r"(?P<places>[^\W\d_][\w.’' ,-]{1,80}?) ?(?P<note>\([^()]{2,40}\)|/\w{2,20}/)?[ ,]{0,3}"
    r"(?:[—–―]+|--+|(?<=[ )/])-|-(?= )|(?<=Philippines)-) ?(?=\S|$)"
)
_HYPHEN_AS_DASH = re.compile(r"-(?:[ -]|(?<=[ )/]-)|(?<=Philippines-))")
_DAY = re.compile(r"\d{1,2} \w+\.?(?: \d{4})?|\w+\.? \d{1,2}|\d{4}")
_AGENCIES = {"afp", "agerpres", "ap", "dpa", "efe", "mediafax", "pia", "pna", "rador", "reuters", "xinhua"}
_LABELS = {
    "alert", "analysis", "breaking", "editorial", "editoryal", "exclusive", "interview", "live", "news", "opinion",
    "update", "updated", "video",
}  # fmt: skip
_SCORE = re.compile(r"(?:[^\W\d_a-z][\w.]* ){1,3}\(?\d\d?\d? ?[-–:] ?\d")  # After the second of two teams.


class Datelines:
    def __init__(self, language: Language) -> None:
        self._places = {fold(place) for place in language.places}
        self._any_capitals = language.capitals_are_datelines

    def split(self, paragraph: str) -> tuple[str | None, str]:
        """The dateline, if the paragraph opens with one, and the rest."""
        head = paragraph[:130]
        match = ("—" in head or "–" in head or "―" in head or _HYPHEN_AS_DASH.search(head)) and _DATELINE.match(head)
        if not match:
            return None, paragraph
        rest = paragraph[match.end() :].lstrip(", ")
        # After an aside between dashes the sentence goes on in lower case.
        if rest[:1].islower() or _SCORE.match(rest) or not self._is_dateline(match["places"], match["note"] or ""):
            return None, paragraph
        return match[0].rstrip(" ,—–―-"), rest

    def _is_dateline(self, places: str, note: str) -> bool:
        parts = [part for part in map(str.strip, places.split(",")) if part and not _DAY.fullmatch(part)]
        words = " ".join(parts).split()
        if not 0 < len(words) <= 10 or not all(word[0].isupper() or word in NAME_PARTICLES for word in words):
            return False
        if fold(note.strip("()/")) in _AGENCIES:
            return True
        in_capitals = all(word.isupper() or word in NAME_PARTICLES or word == "City" for word in parts[0].split())
        ends_in_place = self._any_capitals and len(parts) > 1 and fold(words[-1]) in self._places
        if ends_in_place or fold(parts[-1]) in self._places:
            return in_capitals or len(parts) > 1 or self._any_capitals
        is_name = len(parts[0]) > 3 and not any(map(str.isdigit, parts[0])) and _LABELS.isdisjoint(fold(places).split())
        return self._any_capitals and in_capitals and is_name
