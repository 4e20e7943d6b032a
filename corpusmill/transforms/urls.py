"""What an address says of its page, and when two addresses name one article.

In doubt, two addresses stay two: a needless fetch is found as a duplicate, but a merged address loses an article.
"""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from corpusmill.config.outlets import site_name

_TRACKING = re.compile(r"utm_.*|fbclid|gclid|dclid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl", re.I)
_MAYBE_TRACKING = re.compile(r"ocid|cmpid|ref|ref_src|just_in|amp|outputtype", re.I)
_FLAG = re.compile(r"amp=(?:1|true|amp)?|outputtype=amp|just_in=", re.I)
_ID_VALUE = re.compile(r"^[a-z]{0,3}[-_]?\d|\d{3}|\d[a-z]+\d", re.I)
_PLAIN = re.compile(r"https?://[\w.:-]+(/[\w/.,-]*)")
_AMP_PATH = re.compile(r"^/amp(?:html)?(?=/.)|(?<=.)/amp$")

_SESSION_IN_PATH = re.compile(r";(?:j|php)?sess(?:ion)?_?id=[^/;]*|/\((?:[A-Z]\([\w-]+\))+\)(?=/|$)", re.I)
_SESSION = re.compile(
    r"(?:phpsess(?:ion)?id|jsessionid|aspsessionid\w*|asp\.net_sessionid|cfid|cftoken|oscsid|zenid|\w+_session)=.*"
    r"|\w*sess(?:ion)?[-_]?(?:id|key|token)=(?:(?=.*\d)(?=.*[a-z])[\w.,%-]{8,}|[\w.,%-]{16,})",
    re.I,
)
# These names also stand for "story id" or a parliament's session.
_MAYBE_SESSION = re.compile(r"(?:sid|s|sess|session)=(?=.*\d)(?:[a-z\d]{16,}|[a-f\d-]{36})", re.I)

_EXTENSION = re.compile(r"(?:/(?:index|default))?\.(?:s?html?|php\d?|aspx?|jsp|cfm|cms|ece)$")
_DATE = re.compile(r"/((?:19|20)\d\d(?:[/-]\d\d?(?!\d)){0,2})(?=/|$)")
_LISTING = re.compile(
    r"/(?:category|categori[ae]|tags?|etichet[ae]|topics?|authors?|autori?|search|sections?|sectiunea?|rubrica)/[^/]*$"
)
_LATER_PAGE = re.compile(r"/(?:page|pagina|pag|pahina)[/-]?\d{1,4}$")
_WORD = re.compile(r"[^\W_]+")
_SECTION_WORDS = {"stiri", "stirile", "știri", "noutati", "articole", "arhiva", "news", "stories", "balita", "balitang"}
_STORY_WORD = r"(?:art(?:icle|icol)?|story|stirea?|news|post|item|node|balita|doc)"
_ID_IN_PATH = re.compile(
    rf"/\d+(?=/|$)|(?<!\d)(?!(?:19|20)\d\d(?!\d))\d{{3}}|/(?:{_STORY_WORD}[-_]?|[a-z])\d+$|/(?=\w{{6,}}$)\w*\d[a-z]+\d"
)
_ID_NAME = re.compile(rf"p|n|nr|no|ref|slug|\w*id|id_?\w+|{_STORY_WORD}(?:_?n[or])?")
_NEVER_ID_NAME = re.compile(
    r"(?:id_?)?(?:c|cat\w*|sec\w*|rubric\w*|tag|topic|author|autor|user|lang\w*|menu|site|sess\w*|edit\w+)(?:_?id)?"
    r"|itemid|paged?|pagina|pag|pg|start|offset|limit|year|month|day|date|m|v|t|ts|_"
)


class Marks(NamedTuple):
    """The parts of an address that can tell one story from another."""

    slug: tuple[str, ...]  # The words of the last part that reads like a headline.
    ids: frozenset[str]  # Every number but the date, and the values of parameters that hold an id.
    date: str
    names_a_story: bool


@lru_cache(maxsize=256)
def url_key(url: str) -> str:
    """One spelling for all the addresses of a page: no scheme, session id, tracking, AMP marker or final slash."""
    url = url.strip()
    site = site_name(url)
    if not site:
        return url
    if plain := _PLAIN.fullmatch(url):  # Most addresses, which this reads several times faster.
        return site + _AMP_PATH.sub("", plain[1].rstrip("/"))
    parts = urlsplit(without_session(url if "//" in url else f"//{url}"))
    path = _AMP_PATH.sub("", unquote(parts.path, errors="backslashreplace").rstrip("/"))
    if not (parts.query or parts.fragment):
        return site + path
    every = parse_qsl(parts.query, keep_blank_values=True, errors="backslashreplace")
    pairs = sorted(pair for pair in every if not (_TRACKING.fullmatch(pair[0]) or _FLAG.fullmatch("=".join(pair))))
    sure = [pair for pair in pairs if not _MAYBE_TRACKING.fullmatch(pair[0])]
    if len(sure) < len(pairs) and _marks(path, sure).names_a_story:
        pairs = [pair for pair in pairs if not _MAYBE_TRACKING.fullmatch(pair[0]) or _ID_VALUE.search(pair[1])]
    # A fragment that starts like a path is how script-driven sites address their pages.
    route = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
    return site + path + (f"?{urlencode(pairs)}" if pairs else "") + route


def article_key(url: str | None) -> str | None:
    """`url_key`, or None for what cannot identify one article: a front page, or a word such as "N/A"."""
    key = url_key(url or "")
    site = re.split(r"[/?#]", key, maxsplit=1)[0]
    return key if key != site and ("." in site or "://" in (url or "")) else None


def without_session(url: str) -> str:
    """The address less its session id, and otherwise spelled as it was."""
    if "=" not in url and "(" not in url:
        return url
    address, hash_mark, fragment = url.partition("#")
    path, mark, query = address.partition("?")
    path = _SESSION_IN_PATH.sub("", path)
    fields = [field for field in _SESSION_IN_PATH.sub("", query).split("&") if not _SESSION.fullmatch(field)]
    sure = [field for field in fields if not _MAYBE_SESSION.fullmatch(field)]
    if len(sure) < len(fields) and names_a_story(f"{path}?{'&'.join(sure)}"):
        fields = sure
    return path + (mark + "&".join(fields) if fields else "") + hash_mark + fragment


def names_a_story(url: str) -> bool:
    """Whether the address, or its key, has a story's slug or id. That of a section or a bare script has neither."""
    return story_marks(url).names_a_story


def story_marks(url: str) -> Marks:
    key = url_key(url).replace("#!", "/").replace("#/", "/")
    address, _, query = key.partition("?")
    return _marks(address[address.find("/") :] if "/" in address else "", parse_qsl(query))


def is_listing_address(url: str) -> bool:
    """A front page, or the page of a section, tag or author."""
    key = article_key(url)
    return key is None or bool(_LISTING.search(key) or re.search(r"/page/[^/]*$|^[^/]*/index\.\w+$", key))


def _marks(path: str, pairs: list[tuple[str, str]]) -> Marks:
    path = _LATER_PAGE.sub("", _EXTENSION.sub("", path.lower()[:2000]))
    date = _DATE.search(path)
    if date and date[1].isdigit() and date.end() == len(path) and re.search(rf"/{_STORY_WORD}/\d+$", path):
        date = None  # The story whose number looks like a year.
    rest = path.replace(date[0], "", 1) if date else path
    named = [(name.lower(), value.lower()) for name, value in pairs if value]
    given = [value for name, value in named if _holds_id(name, value, rest)]
    slugs = [words for part in (*rest.split("/"), *given) if _is_slug(words := tuple(_WORD.findall(part)))]
    ids = {*re.findall(r"\d+", rest), *(value for value in given if not _is_slug(tuple(_WORD.findall(value))))}
    under_a_month = bool(date and len(date[1]) > 4 and date.end() < len(path))
    in_path = bool(slugs or under_a_month or _ID_IN_PATH.search(rest)) and not _LISTING.search(path)
    return Marks(slugs[-1] if slugs else (), frozenset(ids), date[1] if date else "", in_path or bool(given))


def _holds_id(name: str, value: str, path: str) -> bool:
    if _NEVER_ID_NAME.fullmatch(name):
        return False
    if name == "ref" and not _ID_VALUE.search(value):
        return bool(re.search(rf"/{_STORY_WORD}$", path))
    return bool(_ID_NAME.fullmatch(name)) or (value.isdecimal() and len(value) > 4)


def _is_slug(words: tuple[str, ...]) -> bool:
    if len(words) < 5 and not _SECTION_WORDS.isdisjoint(words):
        return False
    unspaced = sum(len(word) for word in words if word[0] >= "\u0e00" and not "\u1e00" <= word[0] < "\u2000")
    return len(words) > 3 or sum(len(word) > 2 for word in words) == 3 or unspaced > 7
