"""Curation and extraction of one text, with no data folder. What they load is kept, so a call for each row is quick."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from corpusmill.api import results
from corpusmill.api.arguments import Day, single
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.outlets import Outlet, load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Document, Response
from corpusmill.registry import DEFAULT_KIND, find_kind, find_step

if TYPE_CHECKING:
    from corpusmill.transforms.curate import Pipeline
    from corpusmill.transforms.steps import CurationSettings

_OF_EVERY_KIND = ("body", "reason", "detail", "title", "author", "url", "language", "published_at", "published_on")
_OF_A_STORED_PAGE = ("image_url", "image_path", "extractor", "selector_missed")


def curate(
    text: str | None,
    language: str | None = None,
    *,
    title: str | None = None,
    author: str | None = None,
    url: str | None = None,
    category: str | None = None,
    date: Day | None = None,
    kind: str = DEFAULT_KIND,
    settings: Settings | Mapping[str, Any] | None = None,
) -> results.Curated:
    """Clean, measure and judge one text, as an import would. Duplicates are not looked for: that takes a corpus.

    Without `language`, the text chooses among the profiles. `settings` are `corpus.settings`, or the tables of a
    corpusmill.toml, as in `{"curation": {"steps": ["my_module:commas"]}}`.
    """
    texts = {"text": text, "title": title, "author": author, "url": url, "category": category}
    body, title, author, url, category = (_text(value, name) for name, value in texts.items())
    tables = _encoded(settings)
    if language is not None:
        language = find_language(single(language, "language"), _languages(tables)).code
    document = Document(
        body=body or "",
        language=language,
        title=title,
        author=author,
        url=url,
        category_raw=category,
        date_texts=(date if isinstance(date, str | None) else date.isoformat(),),
    )
    # A notebook may define a step again under the same name.
    pipeline = _pipeline(kind, tables, tuple(find_step(name).function for name in _curation(tables).steps))
    pipeline.run([document])
    columns = (field.name for field in pipeline.fields if field.name not in _OF_A_STORED_PAGE)
    return results.Curated({name: getattr(document, name, None) for name in (*_OF_EVERY_KIND, *columns)})


def extract(
    html: str | bytes | None,
    url: str | None = None,
    *,
    content_type: str | None = None,
    selectors: bool = True,
    settings: Settings | Mapping[str, Any] | None = None,
) -> results.Extracted:
    """Read the article in one page, unfiltered. Bytes are decoded by `content_type`, or by what the page declares.

    `url` resolves the page's links, and picks a known outlet's selector and time zone.
    """
    from corpusmill.warehouse.imports.saved_pages import page_row

    if isinstance(html, str):  # It is decoded already, whatever its <meta> says.
        html, content_type = html.encode(errors="replace"), "text/html; charset=utf-8"
    elif not isinstance(html, bytes | bytearray | memoryview | None):
        raise CorpusmillError(f"`html=` takes text or bytes, not {type(html).__name__}.")
    headers = {"content-type": content_type} if content_type else {}
    response = Response(_text(url, "url") or "file:", bytes(html or b""), headers, datetime.now(UTC))
    tables = _encoded(settings)
    row = page_row(_outlets(tables), _languages(tables), selectors, response)
    return results.Extracted(row, url=None if row["url"] == "file:" else row["url"])


def _text(value: object, name: str) -> str | None:
    """pandas gives NaN for an empty cell."""
    if value is None or (isinstance(value, float) and value != value):
        return None
    if not isinstance(value, str):
        raise CorpusmillError(f"`{name}=` takes one text, not {type(value).__name__}. Make one call for each text.")
    return value.encode(errors="replace").decode()


def _encoded(settings: Settings | Mapping[str, Any] | None) -> bytes:
    """The settings as the key of a cache."""
    try:
        return msgspec.json.encode(settings.tables if isinstance(settings, Settings) else dict(settings or {}))
    except (TypeError, ValueError):
        raise CorpusmillError(
            "`settings=` takes `corpus.settings`, or a dict of what a corpusmill.toml can hold. "
            'Name a step as text, such as "my_module:commas".'
        ) from None


@lru_cache(16)
def _settings(tables: bytes) -> Settings:
    return Settings.checked(msgspec.json.decode(tables))


@lru_cache(16)
def _languages(tables: bytes) -> dict[str, Language]:
    return load_languages(_settings(tables))


@lru_cache(16)
def _outlets(tables: bytes) -> dict[str, Outlet]:
    return load_outlets(_settings(tables))


@lru_cache(16)
def _curation(tables: bytes) -> "CurationSettings":
    from corpusmill.transforms.steps import CurationSettings

    return _settings(tables).section("curation", CurationSettings)


@lru_cache(16)
def _pipeline(kind: str, tables: bytes, _step_functions: tuple[object, ...]) -> "Pipeline":
    from corpusmill.transforms.curate import Pipeline

    pipeline = Pipeline(find_kind(kind), _languages(tables), _curation(tables))
    pipeline.load_data(None)
    return pipeline
