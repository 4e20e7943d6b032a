"""The article's headline, without the site's name."""

import re
import unicodedata
from difflib import SequenceMatcher

from corpusmill.config.outlets import site_name
from corpusmill.transforms.extract.declared import Declared

_SEPARATOR = re.compile(r"( (?:[-–—·•»«/~]|::|//) | ?[|｜ㅣ] ?)")
_NOT_LETTERS = re.compile(r"[\W_]+")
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

    if titles and headline and not only_tab:
        return _better(_without_site(titles[0], site), headline, site)
    for text in filter(None, (headline, *printed)):
        if any(_is_main_part(text, title) for title in titles) and _key(text) not in site:
            return _without_site(text, site)
    if headline:
        return headline
    if not titles:
        return None
    title = _without_site(titles[0], site)
    return max(_SEPARATOR.split(title), key=len) if only_tab and title == titles[0] else title


def _better(title: str, headline: str, site: set[str]) -> str:
    """Choose between the declared title and the h1."""
    shown, key = _key(headline), _key(title)
    if key in shown:
        # The h1 may open with a label, such as "Video", and a declared title may have been cut short.
        return title if shown != key and shown.endswith(key) else headline
    if _is_main_part(headline, title) or _CUT_OR_GARBLED.search(title):
        return _without_site(headline, site)
    # One headline in two wordings is cleaner as declared. An unlike one was written for search engines.
    alike = SequenceMatcher(None, title.lower().split(), headline.lower().split()).ratio() > 0.3
    return title if alike else _without_site(headline, site)


def _key(text: str) -> str:
    """Letters without their accents, which some sites leave out of their metadata."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text.lower()))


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
