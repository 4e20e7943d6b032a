"""The `[crawl]` section of the settings."""

from importlib.metadata import version
from typing import Annotated

from msgspec import Meta, Struct

from corpusmill.transforms.robots import ROBOT_NAME

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]


class CrawlSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # The crawler waits this many seconds between requests to one host.
    delay: Annotated[float, Meta(ge=0, le=86_400)] = 1.0
    minutes: Positive = 30  # Each outlet is crawled for this many minutes, unless you give `--limit` or `--since`.
    # This e-mail address or URL is added to the user agent, so that publishers can reach you.
    contact: Annotated[str, Meta(pattern=r"\A[ -~]*\Z")] = ""
    timeout: Positive = 30  # A page must arrive within this many seconds, and a feed or sitemap gets more time.
    tries: Count = 4  # A page with a temporary error is requested up to this many times in one run.
    runs_to_retry: Count = 5  # A failing page is tried in this many runs in a row, and then less and less often.
    max_wait: Positive = 300  # If a site asks for a pause of more than this many seconds, it is left for a later run.
    max_megabytes: Positive = 16  # A page or photo is skipped if it is larger than this after decompression.
    photos: bool = True  # If this is false, no photos are downloaded.
    chromium: str | None = None  # This is the path of the Chromium program, which by default is looked for on `PATH`.
    allow_hosts: tuple[str, ...] = ()  # Links may lead to these private hosts: `HOST` (ports 80, 443) or `HOST:PORT`.

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 2**20)

    @property
    def at_once(self) -> int:
        """How many of an outlet's pages are under way together. With a delay, they take turns at the host's clock."""
        return 3 if self.delay else 8

    @property
    def user_agent(self) -> str:
        contact = f"; {self.contact}" if self.contact else ""
        return f"{ROBOT_NAME}/{version('corpusmill')} (news corpus crawler{contact})"
