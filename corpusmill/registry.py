"""What packages add to corpusmill through entry points. The built-in kinds and recipes register in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from corpusmill.errors import CorpusmillError

DEFAULT_KIND = "news"  # Where the user names none. Crawls fill its table.


@dataclass(frozen=True)
class Layout:
    """What is particular to the releases of one kind."""

    noun: str  # Plural, for the card and for messages.
    columns: tuple[str, ...]  # Released beside the columns that every kind has.
    condition: str = "true"  # SQL over the kind's view: the rows that a release holds by default.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Columns stored as ClassLabels.
    link_columns: tuple[str, ...] = ()  # The text columns of `columns` that a links-only release may hold.
    photos: bool = False  # The view has `image_path`.
    boilerplate: bool = False  # A line that many documents share is the outlet's, not the author's. Needs `words`.
    limits: tuple[str, ...] = ()  # For the card.


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of document. Code is named as `module:name`, so that declaring a kind imports none of it."""

    name: str
    view: str
    rejects_view: str
    rows: str  # The module with `SCHEMA` and `make_rows`.
    release: Layout
    fields: Mapping[str, str] = field(default_factory=dict)  # Further names of a field in users' files, best first.
    pages: bool = False  # Its documents are web pages, with titles, addresses and dates.
    purge: str | None = None  # Called with the data folder and the removed texts, to delete what quotes them.
    commands: Mapping[str, str] = field(default_factory=dict)  # A command's name, and its Typer app.


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """The entry points of `corpusmill.GROUP`, by name."""
    return {point.name: point for point in entry_points(group=f"corpusmill.{group}")}


@cache
def kinds() -> dict[str, Kind]:
    points = sorted(registered("kinds").values(), key=lambda point: point.name != DEFAULT_KIND)
    return {point.name: point.load() for point in points}


def find_kind(name: str) -> Kind:
    if name not in kinds():
        raise CorpusmillError(f"There is no kind `{name}`. Choose from {', '.join(kinds())}.")
    return kinds()[name]
