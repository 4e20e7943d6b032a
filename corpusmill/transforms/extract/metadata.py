"""When the article was first published, by whom, and in which section."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta

from selectolax.lexbor import LexborHTMLParser

from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.cues import CUES
from corpusmill.transforms.extract.declared import Declared, tidy
from corpusmill.transforms.urls import article_key

_PUBLISHED = (
    "ld:datePublished", "article:published_time", "og:article:published_time", "og:published_time", "article:published",
    "publish-date", "publish_date", "publishdate", "pubdate", "og:pubdate", "published_time", "published-date",
    "publication_date", "article.published", "article_date_original", "parsely-pub-date", "sailthru.date",
    "cxenseparse:recs:publishtime", "cxenseparse:publishtime", "citation_publication_date", "dc.date.issued",
    "dcterms.issued", "dcterms.created", "ld:dateCreated",
)  # fmt: skip
_VAGUE = ("dc.date", "dcterms.date", "date", "ld:uploadDate")
_MODIFIED = ("ld:dateModified", "article:modified_time", "og:updated_time", "lastmod")

_PUBLISHED_LABEL = re.compile(r"publi(?:shed|c[aă]r|cat)|posted|postat|inilathala|nailathala", re.IGNORECASE)
_UPDATED_LABEL = re.compile(r"updat|modifi|actualiz|aktualis|mis à jour|binago", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"/((?:19|20)\d\d)[-/](\d\d?|[a-z]{3})[-/](\d\d?)(?=[-/]|$)")
_DAY_FIRST = re.compile(r"(?<!\d)(\d\d?)[-/](\d\d?)[-/](?=\d{4})")
_MONTH_FIRST_LANGUAGES = ("", "en", "fil", "tl", "ceb")


def find_date(
    url: str, fetched_at: datetime, tree: LexborHTMLParser, declared: Declared, article: Article | None
) -> str | None:
    """The best-founded date, in its most exact spelling: pages often give one day with and without a time or zone."""
    best: tuple[str, datetime] | None = None
    for text in _candidates(url, fetched_at, tree, declared, article):
        moment = parse_date(text, "UTC")
        if moment is None or moment.timestamp() // 86400 in (-1, 0):  # A date never set shows as 1 January 1970.
            continue
        if best is None or (moment.date() == best[1].date() and _exactness(text) > _exactness(best[0])):
            best = text, moment
        if _exactness(best[0]) == (True, True):
            # The same instant with the outlet's own offset keeps the day that the outlet printed.
            spellings = ((text, parse_date(text)) for text in declared.values(*_PUBLISHED, "datepublished", *_VAGUE))
            return next((text for text, same in spellings if same and same == best[1] and same.utcoffset()), best[0])
    # An unread date may be in a language that only the caller knows.
    return best[0] if best else declared.first(*_MODIFIED, *_PUBLISHED)


def declares_article(declared: Declared) -> bool:
    """Many sites give every page the Open Graph type "article", their notices too, so that alone is not enough."""
    return bool(declared.has_own_article or len(declared.articles) == 1 or declared.first(*_PUBLISHED, "datepublished"))


def _exactness(text: str) -> tuple[bool, bool]:
    moment = parse_date(text)
    assert moment
    return moment.time() != time(), moment.tzinfo is not None


def _candidates(
    url: str, fetched_at: datetime, tree: LexborHTMLParser, declared: Declared, article: Article | None
) -> Iterator[str]:
    yield from declared.values(*_PUBLISHED)
    marked = tree.css('[itemprop~="datePublished"]')
    values = {
        node.attrs.get("content") or node.attrs.get("datetime") or node.text()[:100].strip() for node in marked[:20]
    }
    if len(values) == 1:  # Several would be those of a list of stories.
        yield from values
    match = _IN_ADDRESS.search(url)
    filed = parse_date(f"{match[1]}/{match[2]}/{match[3]}", "UTC") if match else None
    for text in _printed(article, _puts_day_first(url, tree)) if article else ():
        moment = parse_date(text, "UTC")
        if moment and abs(moment - (filed or moment)) < timedelta(days=3) and moment.year <= fetched_at.year + 1:
            yield text
    yield from declared.values(*_VAGUE)
    if filed:
        yield filed.date().isoformat()


def _puts_day_first(url: str, tree: LexborHTMLParser) -> bool:
    language = (tree.root.attrs.get("lang") if tree.root else None) or ""
    return language.lower().split("-")[0] not in _MONTH_FIRST_LANGUAGES or bool(re.search(r"\.(?:ro|md)/", url))


def _printed(article: Article, day_first: bool) -> Iterator[str]:
    """Dates shown around the story, leaving out those labelled as updates."""
    for place in article.credit_places:
        text = article.blocks.texts[place]
        if len(text) > 250 or article.blocks.cues[place] & CUES["caption"]:
            continue
        published, updated = _PUBLISHED_LABEL.search(text), _UPDATED_LABEL.search(text)
        start = published.end() if published else 0
        end = updated.start() if updated and updated.start() >= start else len(text)
        own = text[start:end]
        for node in article.layout.times.get(place, ()):
            attributes = node.attributes
            is_update = _UPDATED_LABEL.search(str(attributes)) and "publish" not in str(attributes).lower()
            shown = " ".join(node.text().split())
            if not is_update and (shown in own or (published and _PUBLISHED_LABEL.search(shown))):
                yield attributes.get("datetime") or ""
            elif is_update and shown:
                own = own.replace(shown, "", 1)
        if not (updated is None and place and _is_update_label(article.blocks.texts[place - 1])):
            yield (_DAY_FIRST.sub(r"\1.\2.", own) if day_first else own).strip(" :")


def _is_update_label(text: str) -> bool:
    return len(text) < 20 and not any(map(str.isdigit, text)) and bool(_UPDATED_LABEL.search(text))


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
