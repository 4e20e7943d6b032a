"""Why a page could not be had."""

from typing import Literal

from scrapy.exceptions import IgnoreRequest

from corpusmill.records import Response

Kind = Literal[
    "gone",  # The site says that there is no such page.
    "blocked",  # The site refuses crawlers, or this one.
    "failed",  # A fault that may pass.
    "notice",  # Something else stood in its place, as at other addresses.
    "disallowed",  # By robots.txt.
    "reserved",  # From AI training, by robots.txt or tdmrep.json.
    "refused",  # By us: a private address, or too large.
    "unavailable",  # Nothing can be asked of this host for now, so the page itself was not tried.
]


class FetchError(IgnoreRequest):
    def __init__(self, kind: Kind, message: str, *, passing: bool = False, response: Response | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.passing = passing  # Worth another try in this run.
        self.response = response  # The answer, if its status was the fault.

    def at(self, url: str) -> "FetchError":
        """The same error, naming its page, unless it concerns the whole host."""
        return self if self.kind == "unavailable" else FetchError(self.kind, f"{url}: {self}")


def too_large(limit: int) -> FetchError:
    return FetchError("refused", f"larger than the limit of {limit / 2**20:g} MB")


def reserved() -> FetchError:
    return FetchError("reserved", "the site opts out of AI training, in robots.txt or tdmrep.json")
