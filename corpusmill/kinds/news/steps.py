"""The steps of news, the same for crawled pages and imported rows."""

import re
from urllib.parse import unquote

from corpusmill.config.languages import Language
from corpusmill.records import CATEGORIES, Document
from corpusmill.registry import step
from corpusmill.transforms import steps
from corpusmill.transforms.characters import fold
from corpusmill.transforms.steps import Context

_PATH = re.compile(r"(?:[^/?#]*//)?[^/?#]*([^?#]*)")
_SECTION = re.compile(r"[^\W\d_]{2,20}(?:[-_][^\W_]{1,20}){0,2}")
_NOT_SECTIONS = {"amp", "amphtml", "article", "articles", "articol", "category", "categorie", "post", "posts", "story"}
_SEPARATORS = re.compile(r"[\W_]+")


class Classifier:
    """The five classes, from an outlet's own category or the section in an article's address."""

    def __init__(self, language: Language) -> None:
        self._brands = {*language.url_brands, language.code}  # An edition's folder, as in /ro/, is no section either.
        self._classes = {_key(name): name for name in CATEGORIES if name != "Other"}
        self._classes |= {_key(raw): name for name, raws in language.categories.items() for raw in raws}

    def classify(self, category_raw: str | None, url: str | None) -> tuple[str | None, str]:
        """The outlet's own name for the category, and its class."""
        names = [category_raw] if category_raw else self._sections(url or "")
        # The narrowest section says most: /stiri/sport/ is sport.
        for name in reversed(names):
            if found := self._classes.get(_key(name)):
                return name, found
        return names[0] if names else None, "Other"

    def _sections(self, url: str) -> list[str]:
        path = _PATH.match(url.strip())
        segments = [part for part in unquote(path[1] if path else "").split("/") if part]
        segments = [part for part in segments if part.lower() not in _NOT_SECTIONS]
        # The last segment is the story's own name, unless that came before it: /2026/09/25/a-long-story-name/news/.
        if len(segments) < 2 or _SECTION.fullmatch(segments[-2]) or segments[-2].count("-") < 2:
            segments = segments[:-1]
        sections: list[str] = []
        for segment in filter(_SECTION.fullmatch, segments):
            sections = [] if segment.lower() in self._brands else [*sections[-4:], segment]
        return sections


def _key(name: str) -> str:
    return _SEPARATORS.sub("", fold(name[:200]))


@step(columns={"category_raw": str, "category": str}, sees_rejects=True)
def classify(document: Document, context: Context) -> None:
    given = document.category_raw if context.as_found else steps.clean_line(document.category_raw, context.language)
    document.category_raw, document.category = context.tool(Classifier).classify(given, document.url)


@step(columns={"image_url": str, "image_path": str})
def keep_photo(document: Document) -> None:
    """The document arrives with both, and declaring them stores them. The path is relative to the data folder."""


@step(columns={"extractor": str, "selector_missed": bool})
def keep_extractor(document: Document) -> None:
    """How the body was found, and whether the outlet's selector gave no plausible one. A page arrives with both."""


STEPS = [
    steps.clean_text,
    classify,
    keep_photo,
    steps.cut_boilerplate,
    steps.check_length,
    steps.check_script,
    steps.check_markup,
    steps.check_language,
    steps.measure_signals,
    keep_extractor,
]
