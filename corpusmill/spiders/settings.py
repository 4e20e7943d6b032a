"""The `[crawl]` section of the settings."""

from importlib.metadata import version
from typing import Annotated

from msgspec import Meta, Struct

from corpusmill.transforms.robots import ROBOT_NAME

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]


class CrawlSettings(Struct, frozen=True, forbid_unknown_fields=True):
    delay: Annotated[float, Meta(ge=0, le=86_400)] = 1.0  # Seconds between requests to one host.
    minutes: Positive = 30  # For each outlet, in a run with neither --limit nor --since.
    contact: Annotated[str, Meta(pattern=r"\A[ -~]*\Z")] = ""  # For the user agent: where a publisher can reach you.
    timeout: Positive = 30
    tries: Count = 4  # Of one page in one run.
    runs_to_retry: Count = 5  # Runs in a row that try a failing page. After them it is tried ever more rarely.
    max_wait: Positive = 300  # A site that asks for a longer pause, in seconds, is left for a later run.
    max_megabytes: Positive = 16  # For a page or a photo, after decompression.
    photos: bool = True
    chromium: str | None = None
    allow_hosts: tuple[str, ...] = ()  # Further private hosts, as HOST or HOST:PORT, that links may lead to.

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
