"""Deciding when two addresses name one article."""

import re
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from corpusmill.config.outlets import site_name

_TRACKING = re.compile(
    r"utm_.*|fbclid|gclid|dclid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl|ocid|cmpid|ref|ref_src|just_in|amp|outputtype",
    re.IGNORECASE,
)
_AMP_PATH = re.compile(r"^/amp(?:html)?(?=/.)|(?<=.)/amp$")


def url_key(url: str) -> str:
    """One spelling for all the addresses of a page: no scheme, tracking parameters, AMP marker or final slash."""
    url = url.strip()
    site = site_name(url)
    if not site:
        return url
    parts = urlsplit(url if "//" in url else f"//{url}")
    path = _AMP_PATH.sub("", unquote(parts.path).rstrip("/"))
    if not (parts.query or parts.fragment):
        return site + path
    pairs = sorted(pair for pair in parse_qsl(parts.query, keep_blank_values=True) if not _TRACKING.fullmatch(pair[0]))
    # A fragment that starts like a path is how script-driven sites address their pages.
    route = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
    return site + path + (f"?{urlencode(pairs)}" if pairs else "") + route


def article_key(url: str | None) -> str | None:
    """`url_key`, or None for what cannot identify one article: a front page, or a word such as "N/A"."""
    key = url_key(url or "")
    site = re.split(r"[/?#]", key, maxsplit=1)[0]
    return key if key != site and ("." in site or "://" in (url or "")) else None
