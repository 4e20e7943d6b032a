"""Language profiles: `profiles/CODE.toml`, and the user's `[languages.CODE]` tables."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, toml

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Phrase = Annotated[str, Meta(pattern=r"^\s*[^\W_]")]


class BoilerplatePhrases(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How the text around a story begins. `transforms.boilerplate.Phrases` explains `|` and `*`."""

    read_also: tuple[Phrase, ...] = ()  # Labels before one headline, or above a list of them.
    adverts: tuple[Phrase, ...] = ()  # Labels that run straight into a headline.
    credits: tuple[Phrase, ...] = ()  # Labels before a colon and names.
    buttons: tuple[Phrase, ...] = ()  # Whole lines.
    notices: tuple[Phrase, ...] = ()  # Sentences in which the site speaks to its reader.
    paywalls: tuple[Phrase, ...] = ()  # The same, where it asks for payment.
    reader_words: str = ""  # "You", "we" and the like, which show that a notice goes on.


class Language(BoilerplatePhrases, frozen=True, forbid_unknown_fields=True):
    code: str
    name: str
    zone: str = "UTC"
    months: tuple[str, ...] = ()  # January first. Spellings of one month are separated by spaces.
    splits: tuple[Weight, Weight, Weight] = (0.8, 0.1, 0.1)

    min_words: Annotated[int, Meta(ge=1)] = 15
    max_non_latin: Share = 0.25
    max_html: Share = 0.10

    detected_as: str | None = None  # The detectors' code for the language, where it is not `code`.
    markers: str = ""  # Common small words that its neighbours lack.
    shared_words: str = ""  # Those that it has in common with them.
    neighbours: dict[str, str] = {}  # Markers of each language that is mistaken for this one.

    respell: dict[Annotated[str, Meta(min_length=1)], str] = {}
    places: tuple[str, ...] = ()  # What a dateline may end with.
    capitals_are_datelines: bool = True  # Whether any name in capitals before a dash is one.

    categories: dict[Literal["News", "Sports", "Entertainment", "Crime", "Other"], tuple[str, ...]] = {}
    url_brands: tuple[str, ...] = ()  # Parts of an address that name the paper; its section comes after them.

    def __post_init__(self) -> None:
        check_zone(self.zone)
        if len(self.months) not in (0, 12):
            raise ValueError(f"`months` must have 12 entries, January first, not {len(self.months)}")
        if not sum(self.splits):
            raise ValueError("`splits` are the shares of train, validation and test, and cannot all be 0")


def check_zone(zone: str) -> None:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`zone` must be a name such as Asia/Manila, not {zone!r}") from None


@cache
def load_shared_phrases() -> BoilerplatePhrases:
    """The English that site software adds in any language."""
    return toml.decode((files(__package__) / "boilerplate.toml").read_bytes(), type=BoilerplatePhrases)


def load_languages(settings: Settings) -> dict[str, Language]:
    profiles = sorted((files(__package__) / "profiles").iterdir(), key=lambda file: file.name)
    built_in = {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in profiles}
    return settings.registry("languages", built_in, Language, key="code")


def find_language(code: str, languages: Mapping[str, Language]) -> Language:
    if code not in languages:
        for known in languages.values():
            if code.lower() in (known.code.lower(), known.name.lower(), known.detected_as):
                raise CorpusmillError(f"There is no language `{code}`. The code of {known.name} is `{known.code}`.")
        raise CorpusmillError(
            f"There is no language `{code}`. Choose from {', '.join(languages)}, "
            f"or add [languages.{code}] to the corpusmill.toml in the data folder."
        )
    return languages[code]
