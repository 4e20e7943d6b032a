"""What passes between the stages: a response or an imported row becomes a document, which steps make a table row."""

from dataclasses import dataclass, field
from datetime import date, datetime
from types import SimpleNamespace
from typing import Literal

from msgspec import Struct

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
Problem = Literal["not_article", "paywalled", "opt_out", "challenge", "shell", "too_large", "truncated", "gone"]
CATEGORIES = ("News", "Sports", "Entertainment", "Crime", "Other")  # Unless a language has its own.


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
    scraped: dict[str, str] = {}  # Fields of `Page` that a user's spider gave. They overrule extraction.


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


@dataclass(kw_only=True, repr=False, eq=False)
class Document(SimpleNamespace):
    """One document on its way through the steps. Each step's columns become further attributes."""

    body: str = ""
    title: str | None = None
    author: str | None = None
    url: str | None = None
    outlet: str = ""
    language: str | None = None  # None leaves the choice among the profiles to the text.
    published_at: datetime | None = None
    published_on: date | None = None
    extra: dict[str, str] = field(default_factory=dict)  # The imported file's further columns.
    reason: str | None = None  # Why it is rejected.
    detail: str | None = None
    steps: list[str] | None = None  # The user's own steps that it went through.

    # What the warehouse knows of its arrival.
    id: str | None = None
    capture: str | None = None
    fetched_at: datetime | None = None
    split: Split | None = None
    source: str | None = None
    line: int | None = None
    run: str | None = None
    requested_url: str | None = None
    addresses: list[str] = field(default_factory=list)
    evidence: str | None = None

    # These are stored only where one of the kind's steps declares them as columns.
    date_texts: tuple[str | None, ...] = ()  # As found, the most trusted first.
    language_guess: str | None = None  # The detector's, for a text that fits no profile.
    category_raw: str | None = None
    image_url: str | None = None
    image_path: str | None = None
    extractor: str | None = None
    selector_missed: bool | None = None


class Reject(Struct, frozen=True):
    """What a step returns to send its document to the rejects."""

    reason: str
    detail: str | None = None
