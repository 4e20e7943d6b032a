"""What passes between the stages: a response or an imported row becomes a draft, and a draft becomes a table row."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
Problem = Literal["not_article", "paywalled", "opt_out", "challenge", "shell", "too_large", "truncated", "gone"]
CATEGORIES = ("News", "Sports", "Entertainment", "Crime", "Other")


class Response(Struct):
    """An HTTP response. Header names are in lower case, and the body is already decompressed."""

    url: str
    body: bytes
    headers: dict[str, str]
    fetched_at: datetime
    status: int = 200


class Lead(Struct, omit_defaults=True):
    """What was known of a page apart from its response. It is archived beside it, so that a rebuild knows it too."""

    outlet: str
    language: str | None = None  # None leaves the choice among the profiles to the text.
    requested_url: str | None = None
    run: str | None = None
    source: str | None = None  # The name of the imported file, for a page that was not crawled.
    # From the feed, sitemap or listing; used where the page itself says nothing.
    title: str | None = None
    author: str | None = None
    date_text: str | None = None
    category_raw: str | None = None
    site_images: tuple[str, ...] = ()  # Images that stand for the whole site, such as the front page's og:image.
    opted_out: bool = False  # The site reserved this page outside it: in robots.txt or tdmrep.json.
    image_path: str | None = None


class Capture(Struct):
    response: Response
    lead: Lead
    further_pages: list[Response] = []  # Of a story that is spread over several, in order.


class Page(Struct):
    """What extraction read from one response."""

    canonical_url: str | None = None
    title: str | None = None
    body: str = ""
    author: str | None = None
    date_text: str | None = None  # As `transforms.dates.parse_date` reads it, once the zone is known.
    category_raw: str | None = None
    image_url: str | None = None
    extractor: Literal["selector", "generic", "trafilatura"] = "generic"
    problem: Problem | None = None
    declares_article: bool = False  # Its metadata calls it an article, or gives its time of publication.
    next_page: str | None = None  # Where this same story goes on.
    first_page: str | None = None  # Where the story begins, if this is a later page of it.
    refresh_url: str | None = None  # Where a page with nothing else on it sends the reader.


class ImportedRow(Struct, omit_defaults=True):
    """One row of a user's file, with its columns recognised and its text still as found."""

    source: str
    line: int
    outlet: str
    language: str
    body: str = ""
    title: str | None = None
    url: str | None = None
    author: str | None = None
    date_text: str | None = None
    category_raw: str | None = None
    image_url: str | None = None
    image_file: str | None = None  # The photo on the user's disk; the warehouse swaps it for `image_path`.
    image_path: str | None = None
    split: Split | None = None
    extra: dict[str, str] = {}
    problem: str | None = None  # Why the row could not be read; `body` then holds its raw text.


class Draft(Struct):
    """A document before curation, whether it was crawled or imported."""

    body: str
    language: str | None
    title: str | None = None
    url: str | None = None
    author: str | None = None
    category_raw: str | None = None


class Curated(Struct):
    """A draft after cleaning, with its signals, and the reason for rejecting it if there is one."""

    body: str
    language: str | None
    title: str | None = None
    author: str | None = None
    dateline: str | None = None
    category_raw: str | None = None
    category: str = "Other"
    words: int = 0
    language_score: float | None = None
    english_share: float | None = None
    diacritic_rate: float | None = None
    repetition: float | None = None
    reason: str | None = None
    detail: str | None = None
