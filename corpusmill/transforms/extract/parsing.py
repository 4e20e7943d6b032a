"""From bytes to a tree, refusing the pages that would keep the parser busy for minutes."""

import re
from collections import Counter

import numpy as np
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

MOST_BYTES = 16 << 20
MOST_TAGS = 400_000
DEEPEST = 2_000
_MOST_REOPENED = 2_000_000

_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/<>]*)([^<>]*)", re.I | re.S)
_NEED_NO_END = re.compile(r"br|hr|img|input|meta|link|source|wbr|area|col|embed|param|p|li|d[dt]|t[dhr]|option")
_FORMATTING = re.compile(r"[bisu]|em|strong|font|big|small|code|tt|strike")


class TooLarge(Exception):
    """The page is past a limit of size or nesting."""


def parse_html(
    body: bytes, content_type: str | None = "text/html; charset=utf-8", url: str | None = None
) -> LexborHTMLParser:
    """Raises `TooLarge`."""
    if len(body) > MOST_BYTES:
        raise TooLarge
    _, html = html_to_unicode(content_type, body, url=url)
    tags = int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("<")))
    # Following the tags in Python is slow, so it is kept for the few pages that have enough to do harm.
    if tags > 12_000 or (tags > 3_000 and tags - 2 * body.count(b"</") > 1_000):
        _check_nesting(html, tags)
    return LexborHTMLParser(html, scripting=True)


def _check_nesting(html: str, tags: int) -> None:
    """HTML parsers search all open elements at each tag, and reopen unclosed formatting in each paragraph."""
    if tags > MOST_TAGS:
        raise TooLarge
    unclosed: Counter[str] = Counter()
    formats = set()
    depth = 0
    for _, closes, name, attributes in _TAG.findall(html):
        name = name.lower()
        if closes:
            if unclosed[name]:
                unclosed[name] -= 1
                depth -= 1
        elif name and not _NEED_NO_END.fullmatch(name) and (name == "div" or not attributes.endswith("/")):
            unclosed[name] += 1
            depth += 1
            if depth > DEEPEST:
                raise TooLarge
            if unclosed[name] > 8 and _FORMATTING.fullmatch(name):
                formats.add((name, attributes))
    if len(formats) * tags > _MOST_REOPENED:
        raise TooLarge
