"""The article's headline, without the site's name."""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import lru_cache

from corpusmill.config.outlets import site_name
from corpusmill.text import composed
from corpusmill.transforms.extract.declared import Declared

_SEPARATOR = re.compile(r"( (?:[-–—·•»«/~]|::|//) | ?[|｜ㅣ] ?)")
_NOT_LETTERS = re.compile(r"[\W_]+")
_WORD = re.compile(r"\w+")
_CUT_OR_GARBLED = re.compile(r"(?:\.\.\.|…|:)$|\\|&#?\w+;|[ÃÄÅÈâ][\x80-\xbf€™›ƒŸ]|\ufffd|\w\?\w")
_LONGEST = 500


def declared_titles(declared: Declared) -> list[str]:
    titles = declared.values("ld:headline", "og:title", "twitter:title", "<title>")
    return list(dict.fromkeys(title[:_LONGEST] for title in titles))[:5]


def find_title(declared: Declared, url: str, printed: list[str], headline: str | None) -> str | None:
    """`printed` are the blocks that resemble a declared title, and `headline` is the h1 nearest the story."""
    labels = site_name(url).split(".")
    names = [*declared.values("og:site_name", "application-name", "ld:publisher"), *labels[:-1], "".join(labels[-2:])]
    site = {key for name in names if len(key := _key(name)) > 2}
    only_tab = not declared.first("ld:headline", "og:title", "twitter:title")
    titles = [title for title in declared_titles(declared) if _key(title) not in site]
    if headline and (_key(headline) in site or len(headline) > _LONGEST):
        headline = None

    shown = [text for text in (headline, *printed) if text and _key(text) not in site]
    borne_out = next((text for text in shown if any(_is_main_part(text, title) for title in titles)), None)
    if titles and headline and not only_tab and borne_out in (None, headline):
        return _better(titles[0], headline, site, borne_out=bool(borne_out))
    if best := borne_out or headline:
        return _without_site(best, site)
    if not titles:
        return None
    title = _without_site(titles[0], site)
    return max(_SEPARATOR.split(title), key=len) if only_tab and title == titles[0] else title


def _better(declared_title: str, headline: str, site: set[str], *, borne_out: bool) -> str:
    """Choose between the first declared title and the h1, which another declared title may have borne out."""
    title = _without_site(declared_title, site)
    shown, key = _key(headline), _key(title)
    if key == shown:  # A label that only a style sets apart runs into the h1's first word.
        return title if len(_WORD.findall(title)) > len(_WORD.findall(headline)) else headline
    if key in shown:  # The h1 may open with a label, such as "Video", and a declared title may have been cut short.
        return title if shown.endswith(key) else headline
    opens_title = _key(_SEPARATOR.split(title)[0]) == shown and len(shown) > 15
    if opens_title or _is_main_part(headline, title) or _CUT_OR_GARBLED.search(title):
        return _without_site(headline, site)
    if not borne_out and (headline.count(" ") < 2 or any(name in shown for name in site if len(name) > 5)):
        return title  # The h1 names a section, or is the site's motto.
    # One headline in two wordings is cleaner as declared. An unlike one was written for search engines.
    likeness = SequenceMatcher(None, title.lower().split(), headline.lower().split()).ratio()
    return title if likeness > (0.7 if borne_out else 0.3) else _without_site(headline, site)


@lru_cache(maxsize=64)
def _key(text: str) -> str:
    """Letters without their accents, which some sites leave out of their metadata."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", composed(text.lower())))


def _is_main_part(text: str, title: str) -> bool:
    """Whether `title` is `text`, perhaps with the names of a section or the site before or after it."""
    key, parts = _key(text), list(map(_key, _SEPARATOR.split(title)[::2]))[:8]
    runs = ("".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end))
    return key in runs and (len(key) > 24 or len(key) >= max(map(len, parts)))


def _without_site(title: str, site: set[str]) -> str:
    parts = _SEPARATOR.split(title)

    def names_site(part: str) -> bool:
        key = _key(part)
        return any(
            (name in key and len(key) < len(name) + 8) or (len(key) > 3 and name.startswith(key)) for name in site
        )

    for place in range(2, len(parts), 2):
        if names_site(parts[place]):
            parts = parts[: place - 1]
            # A section's name often comes before the site's.
            while len(parts) > 1 and "|" in parts[-2] and len(parts[-1]) < min(20, len(parts[0])):
                del parts[-2:]
            break
    return "".join(parts[2:] if len(parts) > 1 and names_site(parts[0]) else parts)
