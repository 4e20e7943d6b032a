"""Why a page could not be had."""

from typing import Literal

Kind = Literal[
    "gone",  # The site says that there is no such page.
    "blocked",  # The site refuses crawlers, or this one.
    "failed",  # A fault that may pass.
    "disallowed",  # By robots.txt.
    "refused",  # By us, for good: a private address, or too large.
    "unavailable",  # Nothing can be asked of this host for now, so the page itself was not tried.
]


class FetchError(Exception):
    def __init__(self, kind: Kind, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.kind = kind
        self.passing = passing  # Worth another try in this run.

    def at(self, url: str) -> "FetchError":
        """The same error, naming its page, unless it concerns the whole host."""
        return self if self.kind == "unavailable" else FetchError(self.kind, f"{url}: {self}")
