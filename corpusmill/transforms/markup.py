"""HTML, and other scars of scraping, left in a text that should be plain."""

import re

from corpusmill.transforms.normalise import ENTITY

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
_JOIN = re.compile(r'(?<!\bSt)(?<!\bAve)(?<!\bBlvd)(?<!\bRd)([.!?][”"’]?)(?: ?,)+(?=[A-Z“"‘]|$)|^[ ,]++$', re.M)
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


def split_joined_paragraphs(text: str) -> str:
    if _SURE_JOIN.search(text):
        return _JOIN.sub("\\1\n", text)
    if "., " in text and len(_LIKELY_SPACED_JOIN.findall(text)) > 1:
        return _SPACED_JOIN.sub("\\1\n", text)
    return text


def _gap(tag: re.Match[str]) -> str:
    return "\n" if tag[1] else " " if tag[0].lower().startswith(("<td", "<th")) else ""
