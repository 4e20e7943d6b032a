"""The options of an import, and the names under which data sets keep each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from corpusmill.errors import CorpusmillError
from corpusmill.registry import DEFAULT_KIND, find_kind
from corpusmill.tabular import snake_case

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ImportOptions:
    """The options of `corpusmill import`, under the same names."""

    language: str
    kind: str = DEFAULT_KIND
    outlet: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)  # From a field, such as `body`, to the file's column.
    keep_splits: bool = False
    images: Path | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8"
    only_outlets: tuple[str, ...] = ()
    only_language: bool = False


# Best name first. `timestamp`, `created_at` and `date_scraped` are absent on purpose: they tell when a row was saved.
_ANY_KIND = {
    "body": "body text article article_text content article_body article_content body_text full_text maintext "
    "plain_text story paragraphs news_text content_rendered continut articol nilalaman artikulo",
    "title": "title headline article_title news_title heading title_rendered titlu pamagat",
    "url": "url link article_url article_link canonical_url source_url permalink web_url page_url urls links",
    "author": "author authors byline author_name article_author writer poet autor may_akda",
    "published_at": "published_at date_published published_date publish_date publication_date date_publish pub_date "
    "published_time article_date date_posted posted_at post_date date datetime published published_on "
    "data_publicarii data petsa",
    "outlet": "outlet website site site_name publisher publication newspaper source_name source_domain domain",
    "source": "source sursa",  # An outlet in some data sets, and an address in others.
    "split": "split data_split partition",
}


def fields_of(kind: str) -> dict[str, list[str]]:
    own = find_kind(kind).fields
    return {field: f"{own.get(field, '')} {_ANY_KIND.get(field, '')}".split() for field in (*_ANY_KIND, *own)}


def checked_mapping(mapping: Mapping[str, str], fields: dict[str, list[str]]) -> dict[str, str]:
    """Let a mapping call a field by any of its names, as in `date=when`."""
    by_name = {name: field for field, names in fields.items() for name in names}
    checked = {}
    for name, column in mapping.items():
        if (field := by_name.get(snake_case(name))) is None:
            raise CorpusmillError(
                f"`mapping=` pairs a field with a column, and `{name}` is not a field. "
                f"The fields are {', '.join(fields)}."
            )
        checked[field] = column
    return checked
