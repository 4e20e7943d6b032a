"""Who wrote the article, from its metadata and its byline."""

import re

from selectolax.lexbor import LexborNode

from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.cues import CUES
from corpusmill.transforms.extract.declared import Declared, tidy

_SOURCES = ("ld:author", "author", "article:author", "parsely-author", "dc.creator", "sailthru.author", "byl")
_BY = re.compile(
    r"(?:(?:(?:posted|written|story|words|text|reporting) )?by|(?:ulat |isinulat |sinulat )?ni(?:na|la)?|auth?or[si]?"
    r"|(?:scris |text |(?:un )?(?:articol|reportaj|material) (?:scris |realizat )?)?de|(?:von|par|por)(?= ))\b:? ?"
    r"|(?-i:By(?=[A-Z][a-z]))",
    re.IGNORECASE,
)
_AFTER_NAMES = re.compile(
    r"[|•·(]| [-–—] |,? (?:on|la|pe|noong|for|pentru|published|updated|publicat|actualizat)\b|, \w+\.?,? \d"
    r"| \w+\.? \d\d?, \d{4}|,? ?\d",
    re.IGNORECASE,
)
_BETWEEN_NAMES = re.compile(
    r"\s*(?:[,;]\s*)?(?:\b(?:and|with|și|şi|si|at|und|et)\s|[&+]\s)\s*|\s*[,;]\s*|\s/\s|\s(?:AND|[ȘŞS]I|AT)\s"
)
_SUFFIX = re.compile(r"(?:[JS]r|I{2,3}|Ph\.?D|M\.?D|Inc|Ltd|LLC|S\.?R\.?L|S\.?A)\.?")
_NOT_A_NAME = re.compile(r"https?:|www\.|^[/(]|@|^\W*$|^\d+$|^admin$", re.IGNORECASE)
_ROLE = re.compile(
    r"\b(?:reporters?|correspondents?|corespondent|editors?|writers?|redactor|jurnalist|columnist|contributor|foto|photo"
    r"|follow|share|comments?|comentarii|korrespondent|founder|officer|director|manager|head of|senior|view|more"
    r"|articles|updated|published|reviewed|researched|edited)\b",
    re.IGNORECASE,
)
_COMPANY = re.compile(
    r"\b(?:(?-i:S\.? ?R\.? ?L|S\.?A|AG)|inc|ltd|llc|plc|gmbh|corp|corporation|company|limited|holdings?|group"
    r"|grup(?:ul)?|trust(?:ul)?|media|multimedia|publishing|publications?|publishers?|press|pres[aă]|network"
    r"|broadcasting|news(?:room|papers?)?|communications|editura|redac[tțţ]ia|staff|team|desk|digital|online)\b"
    r"|\w\.(?:com|net|org|ro|ph|md)\b|©",
    re.IGNORECASE,
)
_MARKED = (
    '[rel~="author"], [itemprop~="author"], [class*="author"], [class*="autor"], [class*="byline"], '
    'a[href*="/author"], a[href*="/autor"]'
)
_BOX = re.compile("auth?or|byline")
_MOST_NAMES = 20


def find_author(declared: Declared, article: Article | None) -> str | None:
    """People come before the site or its owner, and a byline that adds co-authors before the metadata."""
    sources = {source: values for source in _SOURCES if (values := list(declared.values(source)))}
    firms = {name.lower() for name in declared.organisations()} if sources else set()

    def people(names: list[str]) -> list[str]:
        return [name for name in names if name.lower() not in firms and not _COMPANY.search(name)]

    lists = [
        names for values in dict.fromkeys(map(tuple, sources.values())) if (names := _declared_names(values, firms))
    ]
    credited = [names for names in map(people, lists) if names]
    names = max((other for other in credited if set(credited[0]) <= set(other)), key=len, default=[])
    # A meta tag is often the same on every page, but JSON-LD is written for the article.
    is_sure = bool(names) and any(names[0] in value for value in sources.get("ld:author", ()))
    byline = _byline(article, names, is_sure=is_sure) if article else []
    writers = [name for name in people(byline) if " " in name or name in names]
    if writers and (set(names) < set(writers) or not (is_sure or _share_a_word(names, writers))):
        names = writers
    return ", ".join(list(dict.fromkeys(names or byline or next(iter(lists), [])))[:_MOST_NAMES]) or None


def _share_a_word(names: list[str], others: list[str]) -> bool:
    return not set(" ".join(names).lower().split()).isdisjoint(" ".join(others).lower().split())


def _declared_names(values: tuple[str, ...], firms: set[str]) -> list[str]:
    texts = [_without_by(value) for value in values if 1 < len(value) < 300 and not _NOT_A_NAME.search(value)]
    return [name for text in texts for name in ([text] if text.lower() in firms else _separated(text)) if name]


def _without_by(text: str) -> str:
    label = _BY.match(text)
    # "De Leon" is a name, and "de Ion Pop" a byline.
    return text[label.end() :] if label and (label[0] not in ("De ", "Von ") or text.count(" ") > 1) else text


def _separated(text: str) -> list[str]:
    """The names in a list of them. "Marin, Ioana" and "Smith & Sons" are one each."""
    names: list[str] = []
    for part in filter(None, map(str.strip, _BETWEEN_NAMES.split(text))):
        if names and _SUFFIX.fullmatch(part):
            names[-1] += f" {part}"
        elif not (names and (_ROLE.search(part) or _NOT_A_NAME.search(part))):
            names.append(part)
    if len(names) > 1 and not all(map(_looks_like_name, names)) and "," not in text:
        return [text]
    if len(names) > 1 and " " not in names[-1]:
        is_one = all(" " not in name for name in names) or (_COMPANY.search(text) and "," not in text)
        return [text] if is_one else names
    return names


def _printed_names(text: str) -> list[str]:
    names = _separated(_AFTER_NAMES.split(_without_by(text))[0].strip(" ,:"))
    if not (names and _looks_like_name(names[0])) or (" " not in names[0] and parse_date(text)):
        return []
    return [name for name in names if _looks_like_name(name) and not _ROLE.search(name)]


def _looks_like_name(text: str) -> bool:
    capitals = [not word[0].islower() for word in text.split()]
    is_short = 2 < len(text) < 60 and len(capitals) < 7 and text[0].isalpha()
    return is_short and capitals[0] and sum(capitals) * 2 >= len(capitals) and not _NOT_A_NAME.search(text)


def _byline(article: Article, declared: list[str], *, is_sure: bool) -> list[str]:
    """The names in the first line that credits anybody, and in the lines like it that follow."""
    texts, styles = article.blocks.texts, article.blocks.styles
    places = [place for place in article.credit_places if len(texts[place]) < 200]
    if is_sure:
        own = [place for place in places if declared[0] in texts[place]][:1]
        places = [place for place in places if own and styles[place] == styles[own[0]] and abs(place - own[0]) < 9]
        if len(places) == 1 and len(texts[places[0]]) < len(", ".join(declared)) + 8:
            return []
    names: list[str] = []
    first = 0
    for place in sorted(places, key=lambda place: not (place <= article.span.start and _BY.match(texts[place]))):
        if not names:
            first, names = place, _credited(article, place, declared)
        elif first < place < first + 12 and styles[place] == styles[first]:
            names += _credited(article, place, None)
    return names


def _credited(article: Article, place: int, declared: list[str] | None) -> list[str]:
    """The names in one block. In the lines after the first, where `declared` is None, only markup tells a name."""
    blocks, cues = article.blocks, article.cues[place]
    text = blocks.texts[place]
    is_labelled = declared is not None and _BY.match(text)
    has_markup = cues & CUES["byline"] or blocks.links[place] or blocks.markup_shares[3, place]
    if cues & CUES["caption"] or not (is_labelled or has_markup or (declared and declared[0] in text)):
        return []
    printed = _printed_names(text)
    are_full_names = all(" " in name for name in printed)
    around = [part for part in article.layout.parts if part[0] <= place < part[1] < part[0] + 9]
    holders = [node for first, end, _, _, node in around if end - first == 1]
    holder = holders[-1] if holders else _smallest_around(article, place)
    if holder and (marked := _marked_names(holder, text)):
        return printed if set(marked) < set(printed) and are_full_names else marked
    in_box = any(_BOX.search(classes) for _, _, _, classes, _ in around) and are_full_names and not _ROLE.search(text)
    return printed if is_labelled or in_box or set(declared or ()) & set(printed) else []


def _smallest_around(article: Article, place: int) -> LexborNode | None:
    return next((node for first, end, _, _, node in article.layout.parts if first <= place < end < first + 60), None)


def _marked_names(holder: LexborNode, text: str) -> list[str]:
    """The innermost marks are the names alone."""
    marks = [mark for node in holder.css(_MARKED)[:30] if (mark := tidy(node.text()[:400])) and mark in text]
    inner = [mark for mark in dict.fromkeys(marks) if not any(other != mark and other in mark for other in marks)]
    return [name for mark in inner if "," in mark or not _ROLE.search(mark) for name in _printed_names(mark)]
