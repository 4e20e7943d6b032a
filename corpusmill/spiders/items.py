"""What a spider yields."""

from dataclasses import KW_ONLY, dataclass
from datetime import date as Date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy.http import Response


@dataclass
class ArticleItem:
    """A page to store as an article. Fields that the spider gives are archived with it; the extractor reads the rest.

    `response` is by default the one that the callback was given. With another page's `url`, that page is fetched.
    """

    response: "Response | None" = None
    _: KW_ONLY
    url: str | None = None
    title: str | None = None
    body: str | list[str] | None = None  # A list holds paragraphs.
    author: str | list[str] | None = None
    date: str | Date | None = None
    category: str | None = None
    image_url: str | None = None
