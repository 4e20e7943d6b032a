"""Language profiles: `profiles/CODE.toml`, the user's `[languages.CODE]` tables, and any language that CLDR names."""

import difflib
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, structs, toml

from corpusmill.config import cldr
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Phrase = Annotated[str, Meta(pattern=r"^\s*[^\W_]")]
ClassName = Annotated[str, Meta(pattern=r"^\S(.*\S)?\Z", max_length=100)]

_USUAL_CLASSES = ("News", "Sports", "Entertainment", "Crime", "Other")


class BoilerplatePhrases(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How the text around a story begins. `transforms.boilerplate.Phrases` explains `|` and `*`."""

    # Labels such as "Read also", which come before a link's headline or a list of headlines.
    read_also: tuple[Phrase, ...] = ()
    # Verbs such as "watch". A last line that starts with one, and is not a sentence, is cut.
    pointers: tuple[Phrase, ...] = ()
    adverts: tuple[Phrase, ...] = ()  # Labels such as "Advertisement", which are followed directly by a headline.
    credits: tuple[Phrase, ...] = ()  # Labels such as "Photo" or "Source", which are followed by a colon and names.
    buttons: tuple[Phrase, ...] = ()  # The texts of buttons, such as "Share". A line that has nothing else is cut.
    notices: tuple[Phrase, ...] = ()  # Phrases of cookie banners and other messages from the site to its readers.
    paywalls: tuple[Phrase, ...] = ()  # Phrases of messages that ask the reader to pay or subscribe.
    reader_words: str = ""  # Words such as "you" and "we". They show that the next sentence is still part of a notice.


class Language(BoilerplatePhrases, frozen=True, forbid_unknown_fields=True):
    code: str  # The name of its table.
    name: str  # The language's English name. It is needed only if CLDR does not know the language.
    zone: str = "UTC"  # The time zone of dates without an offset. The default is that of its main country.
    # The twelve month names, January first. Separate the spellings of one month with spaces.
    months: tuple[str, ...] = ()
    # The order in a date such as 03/04/2024, such as "dmy". The default comes from CLDR.
    date_order: cldr.DateOrder | None = None
    scripts: tuple[str, ...] = ()  # The language's scripts, such as "Ethiopic". The default comes from CLDR.
    splits: tuple[Weight, Weight, Weight] = (0.8, 0.1, 0.1)  # The shares of train, validation and test.

    min_words: Annotated[int, Meta(ge=1)] = 15  # A text with fewer words is rejected.
    # A text is rejected if more than this share of its characters are neither Latin nor in its own script.
    max_non_latin: Share = 0.25
    max_html: Share = 0.10  # A text is rejected if it has more than this many HTML tags and entities for each word.

    detected_as: str | None = None  # The code that the language detector gives this language, if it differs from yours.
    markers: str = ""  # Common short words that related languages do not have.
    shared_words: str = ""  # Common short words that related languages also have.
    neighbours: dict[str, str] = {}  # For each related language, the common words that identify it.
    mistaken_for: tuple[str, ...] = ()  # The codes that the detector wrongly gives to texts in this language.
    vocabulary: str = ""  # The language's commonest words. `languages learn` writes them.
    min_vocabulary: Share = 0.0  # At least this share of a text's words must be in `vocabulary`.

    respell: dict[Annotated[str, Meta(min_length=1)], str] = {}  # Old letters and their replacements, such as ş and ș.
    # Letters that come from a wrong encoding, and their replacements, such as ã and ă.
    lookalikes: dict[Annotated[str, Meta(min_length=1)], str] = {}
    # Letters that are never a word alone. They are joined to their word again, as in "Pia ț a".
    split_letters: str = ""
    word_pieces: str = ""  # Words, `prefixes-` and `-middles` that show which word a split letter belongs to.
    # The language's words of one letter. If you list them, split words and words glued to a name are repaired.
    one_letter_words: str = ""
    hyphenated_prefixes: str = ""  # Prefixes that take a hyphen. A space beside it is removed, as in "mag- aral".
    # Words such as "however". A text that begins with one has probably lost its start.
    continuations: tuple[Phrase, ...] = ()
    places: tuple[str, ...] = ()  # Place names that can end a dateline.
    # If this is true, any name in capitals before a dash at the start is a dateline.
    capitals_are_datelines: bool = True

    # Each class, with its sections. If you name a class besides the usual five, only your classes are used.
    categories: dict[ClassName, tuple[str, ...]] = {}
    url_brands: tuple[str, ...] = ()  # Parts of a URL's path that name the newspaper and not a section.

    def __post_init__(self) -> None:
        check_zone(self.zone)
        if len(self.months) not in (0, 12):
            raise ValueError(f"`months` must have 12 entries, January first, not {len(self.months)}")
        if not sum(self.splits):
            raise ValueError("`splits` are the shares of train, validation and test, and cannot all be 0")
        for script in self.scripts:
            if not cldr.is_script(script):
                raise ValueError(f"`scripts` are Unicode's names or codes, such as Ethiopic or Ethi, not {script!r}")
        for name in [name for name, sections in self.categories.items() if not sections and name not in _USUAL_CLASSES]:
            if close := difflib.get_close_matches(name, _USUAL_CLASSES, 1, 0.85):
                raise ValueError(f"the class `{name}` in `categories` has no sections. Did you mean `{close[0]}`?")

    @property
    def tag(self) -> cldr.Tag | None:
        """The language in CLDR, if it is there. Asking loads CLDR's tables."""
        return cldr.find_tag(self.code, self.name)

    def own_scripts(self) -> tuple[str, ...]:
        return self.scripts or (cldr.scripts(tag) if (tag := self.tag) else ())


class Languages(dict[str, Language]):
    """The profiles. Any other language that CLDR names can be looked up too, but is not listed."""

    def __missing__(self, code: str) -> Language:
        tag = cldr.read_tag(code) if isinstance(code, str) and code else None
        if not tag or tag.language not in cldr.names():
            raise KeyError(code)
        if same := next((known for known in self.values() if known.tag == tag), None):
            if same.code in _built_in():  # `tl` or `ron` would start a second corpus beside that of `fil` or `ro`.
                raise KeyError(code)
            return structs.replace(same, code=code)
        return Language(code=code, name=cldr.names()[tag.language], zone=tag.zone)

    def __contains__(self, code: Any) -> bool:
        return self.get(code) is not None

    def get(self, code: str, default: Any = None) -> Any:
        try:
            return self[code]
        except KeyError:
            return default


def check_zone(zone: str) -> None:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`zone` must be a name such as Asia/Manila, not {zone!r}") from None


@cache
def load_shared_phrases() -> BoilerplatePhrases:
    """The English that site software adds in any language."""
    return toml.decode((files(__package__) / "boilerplate.toml").read_bytes(), type=BoilerplatePhrases)


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    profiles = sorted((files(__package__) / "profiles").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in profiles}


def load_languages(settings: Settings) -> dict[str, Language]:
    defaults = dict(_built_in())
    for code, table in settings.section("languages", dict[str, dict[str, Any]]).items():
        if code not in defaults and (tag := cldr.find_tag(code, str(table.get("name", "")))):
            name = cldr.names().get(tag.language)
            defaults[code] = {"zone": tag.zone} | ({"name": name} if name else {})
    return Languages(settings.registry("languages", defaults, Language, key="code"))


def find_language(code: str, languages: Mapping[str, Language]) -> Language:
    if language := languages.get(code):
        return language
    tag = cldr.read_tag(code.lower())
    for known in languages.values():
        if code.lower() in (known.code.lower(), known.name.lower(), known.detected_as) or (tag and tag == known.tag):
            raise CorpusmillError(f"There is no language `{code}`. The code of {known.name} is `{known.code}`.")
    names = cldr.names()
    close = difflib.get_close_matches(code.title(), names.values(), 1, 0.8)
    meant = tag.language if tag and tag.language in names else cldr.code_of(close[0]) if close else None
    if meant:
        raise CorpusmillError(f"There is no language `{code}`. The code of {names[meant]} is `{meant}`.")
    raise CorpusmillError(
        f"There is no language `{code}`. Choose from {', '.join(languages)}, give an ISO 639 code such as am or amh, "
        f"or add [languages.{code}] with its `name` to the corpusmill.toml in the data folder."
    )
