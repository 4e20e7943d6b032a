"""One spelling for one text, so that copies match and a tokeniser sees no debris: characters, mojibake, markup."""

import html.entities
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from corpusmill.config.languages import Language
from corpusmill.text import composed
from corpusmill.transforms.characters import is_non_latin, special_characters, utf8

# The semicolon is required, or `?a=1&copy=2` would become `?a=1©=2`.
ENTITY = re.compile(r"&(?:amp;){0,8}(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,30};|nbsp\b)")

_INVISIBLE = [
    *range(0x09), *range(0x0E, 0x1C), 0x1F, *range(0x7F, 0x85), *range(0x86, 0xA0), 0xAD, 0x34F, 0x200B, 0x200E,
    0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x2070), *range(0xD800, 0xE000), 0xFEFF, 0xFFFC, 0xFFFE, 0xFFFF,
]  # fmt: skip
_SPACES = [0x09, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F]  # Not U+3000: it parts a haiku's phrases.
_REPLACEMENTS = (
    dict.fromkeys(map(chr, _INVISIBLE), "")
    | dict.fromkeys(map(chr, _SPACES), " ")
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
_COMMON_DEBRIS = "\xad\xa0\t"
# Most Latin-script news has only these beyond ASCII. They are composed, and no mojibake is made of them alone.
USUAL = "ăâîșțşţĂÎȘȚŞŢñÑáéíóúàèüöç„“”‘’«»–—…•♦►°€₱"
_UNUSUAL = re.compile(f"[^{USUAL}\r{_COMMON_DEBRIS}]")
_NOT_PLAIN = re.compile(f"[^ -%'-;=-~{USUAL}]")
# Joiners carry meaning in emoji and in Persian and Indic scripts, and none after Latin letters or punctuation.
_IDLE_JOINERS = re.compile("(?<![\u0600-\u0dff\u2190-\U0010ffff\u200c\u200d])[\u200c\u200d]+")
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]")
_SPACE_RUN = re.compile("  +")


def normalise(text: str, language: Language | None) -> str:
    """`clean_characters` with tidy spaces. Lines stay, and so does one blank line between stanzas."""
    lines = tidy_lines(clean_characters(text, language))
    return re.sub("\n\n\n+", "\n\n", "\n".join(lines)).strip("\n")


def clean_characters(text: str, language: Language | None) -> str:
    """The text in NFC and the language's spelling, without entities, mojibake or invisible characters."""
    return mend_characters(text, language)[0]


def mend_characters(text: str, language: Language | None) -> tuple[str, int]:
    """`clean_characters`, and about how many characters were mojibake."""
    if "\x1b" in text:
        text = _TERMINAL_ESCAPE.sub("", text)
    found, unusual = text, _unusual_characters(text)
    text = repair_mojibake(text) if unusual else text
    misread = max(0, len(found) - len(text))
    if (decoded := _without_entities(text)) != text:
        text = repair_mojibake(decoded) if not is_usual(decoded) else decoded
    if text != found:
        unusual = _unusual_characters(text)
    text = _replaced(text, _REPLACEMENTS.keys() & unusual | set(_COMMON_DEBRIS))
    if "\u200c" in text or "\u200d" in text:
        text = _IDLE_JOINERS.sub("", text)
    return respelled(composed(text) if unusual else text, language.respell if language else {}), misread


def mend_usual_characters(text: str) -> str:
    """All that `clean_characters` does before respelling, provided that the result has only usual characters."""
    return _replaced(_without_entities(text), _COMMON_DEBRIS)


def respelled(text: str, spellings: Mapping[str, str]) -> str:
    for old in spellings:
        if old in text:
            text = text.replace(old, spellings[old])
    return text


def _without_entities(text: str) -> str:
    return ENTITY.sub(lambda entity: _character(entity[1]), text) if "&" in text else text


def _replaced(text: str, characters: Iterable[str]) -> str:
    for character in characters:
        if character in text:
            text = text.replace(character, _REPLACEMENTS[character])
    return text


def tidy_lines(text: str) -> list[str]:
    return [_SPACE_RUN.sub(" ", line) if "  " in line else line for line in map(str.strip, text.splitlines())]


def is_plain_line(text: str) -> bool:
    """Whether only its spelling and the spaces at its ends could need cleaning."""
    return not _NOT_PLAIN.search(text) and "  " not in text and ".," not in text and ",," not in text


def is_usual(text: str) -> bool:
    return not _unusual_characters(text)


def _unusual_characters(text: str) -> list[str]:
    return _UNUSUAL.findall(special_characters(utf8(text)))


@lru_cache(maxsize=1024)
def _character(name: str) -> str:
    return html.unescape(f"&{name}") if name.startswith("#") else html.entities.html5.get(name, f"&{name}")


# Repairing UTF-8 that was read in a one-byte encoding. ftfy knows the Western ones. Scrapers that guess also land on
# Central European, Baltic, Cyrillic and Arabic ones, which are known here by what they make of a few common characters.

_ENCODINGS = (
    *("cp1252", "latin-1", "mac-roman", "cp1250", "iso8859-2", "mac-latin2", "cp1254", "cp1257", "cp1258"),
    *("iso8859-4", "iso8859-10", "iso8859-13", "iso8859-15", "iso8859-16", "cp437", "cp850", "cp852", "cp775"),
    *("cp1251", "ptcp154", "mac-cyrillic", "mac-greek", "mac-iceland", "cp1256", "iso8859-5", "hp-roman8"),
)
_COMMON = "ăâîșțşţÎȘñéáạếộđư„“”‘’–—…の"
_RUN = re.compile("[^\x00-\x7f][^\x00-\x7f]+")  # Searched faster than with {2,}.
# Rarer characters; or a byte lost on the way, or text that was misread twice, which take ftfy to mend.
_WESTERN_TRACE = re.compile("Ã[ \x80-\xbfƒ‚]|(?<![A-ZĂÎȘȚŞŢ])Â[\x80-\xbf]|â€|ðŸ|ï»¿|[ÐÑ][\x80-\xbf][ÐÑ]|¬[≠†]")
_WESTERN_LEADS = "ÃÂ€ðïÐ¬"


def repair_mojibake(text: str) -> str:
    votes: Counter[str] = Counter()
    misreadings = _misreadings()
    starts = Counter(run[:2] if run[:2] in misreadings else run[:3] for run in set(_RUN.findall(text)))
    for start in starts.keys() & misreadings.keys():
        if not _may_be_word(start, text):
            votes.update(dict.fromkeys(misreadings[start], starts[start]))
    if votes:
        encoding = max(_ENCODINGS, key=votes.__getitem__)
        text = _RUN.sub(lambda run: _reread(run[0], encoding), text)
    if _has_western_trace(text):
        import ftfy  # Slow to import, and seldom needed.

        text = ftfy.fix_encoding(text)
    return text


def _may_be_word(start: str, text: str) -> bool:
    """ "УБ" is a misread "ñ" only beside Latin letters."""
    return all(map(is_non_latin, start)) and start.isalpha() and not _beside_latin(start).search(text)


@cache
def _beside_latin(letters: str) -> re.Pattern[str]:
    return re.compile(f"{letters}(?:[a-z]|(?<=[a-z]{letters}))")


def _has_western_trace(text: str) -> bool:
    return any(lead in text for lead in _WESTERN_LEADS) and bool(_WESTERN_TRACE.search(text))


@lru_cache(maxsize=1024)
def _reread(run: str, encoding: str) -> str:
    """Real text is almost never valid UTF-8 as well, so a run that is not stays as it is."""
    try:
        return bytes(map(_alphabet(encoding).index, run)).decode()
    except ValueError:
        return run


@cache
def _alphabet(encoding: str) -> str:
    """The character of each byte. As in browsers, a byte that the encoding lacks stands for itself."""
    characters = bytes(range(256)).decode(encoding, "replace")
    return "".join(chr(byte) if character == "\ufffd" else character for byte, character in enumerate(characters))


@cache
def _misreadings() -> dict[str, list[str]]:
    encodings = defaultdict(list)
    for encoding in _ENCODINGS:
        for character in _COMMON:
            encodings["".join(_alphabet(encoding)[byte] for byte in character.encode())].append(encoding)
    return dict(encodings)


# HTML, and other scars of scraping, left in a text that should be plain.

_BLOCKS = (
    "address|article|aside|blockquote|body|br|center|dd|div|dl|dt|figcaption|figure|footer|form|h[1-6]|head|header|hr"
    "|html|li|main|nav|ol|p|pre|section|table|tbody|tfoot|thead|title|tr|ul"
)
_INLINE = (
    "a|abbr|audio|b|big|button|caption|cite|code|del|em|embed|font|i|iframe|img|input|ins|label|link|mark|meta|noscript"
    "|o:p|object|option|path|picture|q|s|script|select|small|source|span|strike|strong|style|sub|sup|svg|td|th|time|u"
    "|video|wbr"
)
# Known names only, and attributes must look the part: Romanian writers quote <like this>, even <a spus el>.
_ATTRIBUTES = r"(?:\s(?=[^<>=]{0,80}=)[^<>]++|\s{0,3}/?)"
_OTHER_TAG = r"""/[a-z][\w:-]{0,40}|[a-z][\w:-]{0,40} [\w-]{1,40}=["'][^<>]++|!doctype[^<>]++"""
_TAG = re.compile(rf"<(?:/?(?:({_BLOCKS})|{_INLINE}){_ATTRIBUTES}>|(?:{_OTHER_TAG})>|!--)", re.IGNORECASE)
_HIDDEN = re.compile(
    r"<(script|style)\b[^<>]{0,500}>(?:[^<]|<(?!/?\1))*+</\1>|<!--(?:[^<-]|<(?!!--)|-(?!->))*+-->", re.I
)

# A list of paragraphs saved with ",".join: a comma straight after a sentence, and no space before the next.
_SURE_JOIN = re.compile(r',[A-Z“"](?:(?<=[a-z]{3}\...)|(?<=[a-z]{3}\.[ ”"]..))')
_JOIN = re.compile(
    r"(?=[.!?,]| ,|^ )(?:"  # Most places fail this at once.
    r'(?<!\bSt)(?<!\bAve)(?<!\bBlvd)(?<!\bRd)([.!?][”"’]?\]?)(?: ?,)++(?=[A-Z“"‘\[]|\r?$)'
    r'|(?<=[a-z\d”"’\]]),++(?=[A-Z][a-z]+ [a-z])'  # After a paragraph without a stop.
    r"|^[ ,]++$|^,(?=[A-Z][a-z])|(?:(?<=:)| ),(?=[A-Z][a-z]))",
    re.M,
)
# With ", ".join it takes two signs, since one "word., Next" may be an abbreviation.
_LIKELY_SPACED_JOIN = re.compile(r'\., (?:,|(?<=[a-z]{5}\., )[A-Z“"])')
_ABBREVIATION = r"(?<!\b[^\W\d])(?<!\b[A-Z][a-z])(?<!\b(?:Inc|Ave|Ltd|etc))(?<!\b(?:Corp|Blvd|Brgy))"
_SPACED_JOIN = re.compile(rf'{_ABBREVIATION}([.!?][”"’]?) ?, (?=[A-Z“"‘])|(?:^ *+,|, ++,)[ ,]*+')


def count_tags(text: str) -> int:
    return len(_TAG.findall(text)) if "<" in text else 0


def count_entities(text: str) -> int:
    return len(ENTITY.findall(text))


def strip_tags(text: str) -> str:
    """The text that a browser would show, with a line for each block."""
    return _TAG.sub(_gap, _HIDDEN.sub(" ", text))


def split_joined_paragraphs(text: str, has_odd_commas: bool = True) -> str:
    if text[-40:].rstrip().endswith(",") and (story := text.rstrip(", \r\n")).endswith(tuple('.!?”"')):
        text = story  # The list ended in empty paragraphs.
    if not has_odd_commas:
        return text
    if _SURE_JOIN.search(text):
        return _JOIN.sub("\\1\n", text)
    if len(_LIKELY_SPACED_JOIN.findall(text)) > 1:
        return _SPACED_JOIN.sub("\\1\n", text)
    return text


def _gap(tag: re.Match[str]) -> str:
    return "\n" if tag[1] else " " if tag[0].lower().startswith(("<td", "<th")) else ""
