"""Who wrote the article, and the section that the outlet filed it under."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser

from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.declared import Declared, tidy
from corpusmill.transforms.urls import article_key

_BY = re.compile(
    r"(?:(?:(?:posted|written|story) )?by|(?:ulat |isinulat )?ni(?:na)?|(?:scris |(?:un )?articol )?de|auth?or)\b:? ?",
    re.IGNORECASE,
)
_AFTER_NAME = re.compile(
    r"[|•·(]| [-–—/] |,? (?:on|la|noong|published|updated|publicat)\b|, \w+\.?,? \d| \w+\.? \d\d?, \d{4}|,? \d", re.I
)
_NOT_A_NAME = re.compile(r"https?:|www\.|^/|@|^\W*$|^\d+$|^admin$", re.IGNORECASE)
_BYLINE = '[rel~="author"], [itemprop~="author"], [class*="author"], [class*="autor"], [class*="byline"]'
_NO_SECTION = re.compile(
    r"home(?: ?page)?|acas[aă]|prima pagin[aă]|start(?:seite)?|articles?|post|tags|\W*", re.IGNORECASE
)
_ALL_NEWS = re.compile(r"[sșş]tiri|(?:all |latest |recent )?news|articole|featured|uncategorized", re.IGNORECASE)


def find_author(tree: LexborHTMLParser, declared: Declared, article: Article | None) -> str | None:
    name = _declared_author(declared)
    is_the_site = name and name.lower() in map(str.lower, declared.values("og:site_name", "ld:publisher"))
    if article and (is_the_site or not name):
        return next(_printed_authors(tree, article), name)
    return name


def _declared_author(declared: Declared) -> str | None:
    for source in ("ld:author", "author", "article:author", "parsely-author", "dc.creator", "sailthru.author", "byl"):
        names = [_without_by(name) for name in declared.values(source) if not _NOT_A_NAME.search(name)]
        if names := [name for name in names if 1 < len(name) < 150]:
            return ", ".join(list(dict.fromkeys(names))[:20])
    return None


def _without_by(text: str) -> str:
    label = _BY.match(text)
    # "De Leon" is a name, and "de Ion Pop" a byline.
    return text[label.end() :] if label and (label[0] != "De " or text.count(" ") > 1) else text


def _printed_authors(tree: LexborHTMLParser, article: Article) -> Iterator[str]:
    lines = [line for place in article.credit_places if len(line := article.blocks.texts[place]) < 200]
    marked = [tidy(node.text()[:400]) for node in tree.css(_BYLINE)[:20]]
    # The innermost mark is the name alone.
    in_lines = [text for line in lines for text in sorted(marked, key=len) if text and text in line]
    for text in (*filter(_BY.match, lines), *in_lines):
        name = _AFTER_NAME.split(_without_by(text))[0].strip(" ,:")
        capitals = [word[0].isupper() for word in name.split()]
        if 2 < len(name) < 80 and capitals[0] and sum(capitals) * 2 >= len(capitals) and not _NOT_A_NAME.search(name):
            yield name


def find_category(tree: LexborHTMLParser, declared: Declared, title: str | None) -> str | None:
    not_sections = (title, declared.first("og:site_name"))
    for names in _section_lists(tree, declared):
        names = [
            name for name in names if len(name) < 60 and name not in not_sections and not _NO_SECTION.fullmatch(name)
        ]
        if names:
            return next((name for name in names if not _ALL_NEWS.fullmatch(name)), names[0])
    return None


def _section_lists(tree: LexborHTMLParser, declared: Declared) -> Iterator[list[str]]:
    for source in ("article:section", "ld:articleSection", "parsely-section", "section", "category"):
        yield [name.strip() for value in declared.values(source) for name in value.split(",")]
    yield _below_front_page(declared.breadcrumbs())
    trails = tree.css('[class*="breadcrumb"], [id*="crumb"], [aria-label*="readcrumb"], a[rel~="category"]')
    links = list(dict.fromkeys(link for trail in trails[:8] for link in trail.css("a")[:8]))
    yield _below_front_page((link.text()[:400], link.attrs.get("href") or "") for link in links[:8])


def _below_front_page(trail: Iterable[tuple[str, str]]) -> list[str]:
    return [tidy(name) for name, address in trail if address != "/" and ("//" not in address or article_key(address))]
