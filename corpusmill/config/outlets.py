"""The outlet registry: `outlets.toml`, and the user's `[outlets.NAME]` tables."""

import tomllib
from importlib.resources import files

from msgspec import Struct

from corpusmill.config.settings import Settings


class Outlet(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    url: str
    language: str | None = None
    zone: str | None = None  # The language's zone unless given.
    body: str | None = None  # A CSS selector, tried before the generic extractor.


def load_outlets(settings: Settings) -> dict[str, Outlet]:
    built_in = tomllib.loads((files(__package__) / "outlets.toml").read_text("utf-8"))
    return settings.registry("outlets", built_in, Outlet, key="name")


def outlet_for_url(url: str, outlets: dict[str, Outlet]) -> Outlet | None:
    """The outlet that an article's address belongs to."""
    return next((outlet for outlet in outlets.values() if url.startswith(outlet.url)), None)
