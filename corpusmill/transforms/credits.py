"""Telling a credit, such as "—FRJ, GMA News" or "Editor: A.P.", from a sentence."""

import re

from corpusmill.transforms.characters import DOUBLE_QUOTES

PLATFORM = "(?i:Facebook|Instagram|YouTube|Twitter|TikTok|Reddit|LinkedIn|WhatsApp|Pinterest|Telegram)"
PICTURE_AGENCY = "(?i:Getty Images|Shutterstock|Profimedia|Alamy|Dreamstime|Pixabay|Unsplash|iStock|Inquam(?: Photos)?)"

_LONGEST_SIGN_OFF = 170
_DASHES = ("-", "—", "–")
_DOUBLE_QUOTES = tuple(DOUBLE_QUOTES)
_DASH_AFTER_STOP = re.compile(r"""[.!?][”"’']{0,2}[ ,]{0,2}[—–―-]""")
_INITIALS_AND_DESK = re.compile(r"(?<=\w) ?(?:[—–]|--) ?[A-Z]{2,4}(?:/ ?[A-Z]{2,4})*, [A-Z]+(?: [A-Z]\w+){0,2} News$")
_ONE_NAME = re.compile(r"[A-Z][\w.]+(?: [\w.]+){0,2}")
_SIGN_OFF = re.compile(
    r"""(?:(?:(?<=[.!?])|(?<=[.!?][”"’'])|(?<=[.!?]''))[ ,]{0,2}|^)(?:
        (?:[—–―]+|-+)\ ?(?P<dashed>[^—–()“”"!?]*)
      | [(\[](?P<bracketed>[^\W\d][^()\[\]“”"!?\d]+)[)\]]
      | (?P<agency>[A-Z]{4,12}\ ?/\ ?\([^()]+\))\.?
    )$""",
    re.VERBOSE,
)
_REPORTED_BY = re.compile(
    r"(?:(?:may |with |mula sa )?(?:mga |dagdag na |a )?(?:ulat|reports?) (?:ni|nina|ng|si|sina|mula|from|by)"
    r"|isinulat ni|articol de|(?:additional )?(?:reporting|writing|editing) by) ",
    re.I,
)
_ROLE = re.compile(r"\b(?:auth?or|editor|redactor)(?: online| web)?: ", re.I)
_NAME_WORD = re.compile(r"[^\W\d_][\w.’'-]*")
NAME_PARTICLES = {"de", "del", "dela", "delos", "la", "las", "los", "ng", "of", "van", "von"}
_PARTICLES = NAME_PARTICLES | {"and", "at", "intern", "și", "si", "with"}  # With what joins the names in a credit.
_OF_A_REPORT = {"may", "mga", "ulat", "mula", "ni", "nina", "kay", "sa", "report", "reports", "from"}
_SENTENCE_END = re.compile(r"[a-zăâîșțñ]{3}\.$")


def is_name(text: str, most_words: int) -> bool:
    """Whether these are a few words with capitals, as the name of a person, a section or a site is."""
    words = text.split()
    if not 0 < len(words) <= most_words or not (text[0].isupper() and all(map(_NAME_WORD.fullmatch, words))):
        return False
    return all(word[0].isupper() or word in _PARTICLES for word in words)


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
    if tail.endswith(" News") and (desk := _INITIALS_AND_DESK.search(tail)):  # Also where the last stop is missing.
        return paragraph.removesuffix(desk[0])
    has_dash = "—" in tail or "–" in tail or "―" in tail or "-" in tail
    is_dashed = has_dash and (paragraph[0] in "—–―-" or _DASH_AFTER_STOP.search(tail))
    if not (is_dashed or tail.endswith((")", "]", ")."))):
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
            is_pair = 0 < len(story.split()) < 4 and story[-1] == "." and story.istitle()  # "Leeds Utd. - Hull"
            is_text = is_list_item or is_speaker or is_pair or _ends_in_initials(story)
            signed = not is_text and _names_only(match["dashed"])
        if signed:
            return story
        position = match.start() + 1
    return paragraph


def _ends_in_initials(text: str) -> bool:
    """As before the dash in "S.A. - Sucursala Cluj"."""
    word = text.rpartition(" ")[2]
    is_initials = word.isupper() and word.replace(".", "").isalpha()
    return is_initials and word.endswith(".") and (len(word) == 2 or "." in word[:-1])


def _names_only(text: str) -> bool:
    text = _ROLE.sub("", text)
    if _REPORTED_BY.match(text):
        return not _SENTENCE_END.search(text) or len(text.split()) <= 10
    words = _NAME_WORD.findall(text)
    if _SENTENCE_END.search(text) or re.search(r"\b\d", text):
        return False
    plain = {word for word in words if not word[0].isupper()} - _PARTICLES
    return len(words) <= 14 and (not plain or (plain <= _OF_A_REPORT and not plain.isdisjoint(("ulat", "report"))))
