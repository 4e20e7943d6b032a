"""What is known in advance of the languages that the detector confuses: `relatives.toml`."""

from functools import cache
from importlib.resources import files

from msgspec import Struct, structs, toml

from corpusmill.config import cldr
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.settings import Settings

_OTHER_NAMES = {"Ilocano": "ilo", "Kapampangan": "pam"}  # CLDR calls them Iloko and Pampanga.


class Relatives(Struct, frozen=True, forbid_unknown_fields=True):
    mistaken_for: dict[str, tuple[str, ...]]
    dialects: dict[str, tuple[str, ...]]
    letters: dict[str, str]
    groups: list[dict[str, str]]


@cache
def load_relatives() -> Relatives:
    relatives = toml.decode((files(__package__) / "relatives.toml").read_bytes(), type=Relatives)
    filipino = load_languages(Settings())["fil"]
    neighbours = {
        _OTHER_NAMES.get(name) or cldr.code_of(name) or name: words for name, words in filipino.neighbours.items()
    }
    relatives.groups.append({"fil": filipino.markers} | neighbours)
    return relatives


def with_relatives(language: Language) -> Language:
    """The profile with what it does not say of its relatives filled in."""
    if (language.markers and not language.vocabulary) or not (tag := language.tag):
        return language
    relatives = load_relatives()
    group = next((dict(group) for group in relatives.groups if tag.language in group), {})
    markers = group.pop(tag.language, "")
    known = {cldr.names().get(code, code): words for code, words in group.items()}
    return structs.replace(
        language,
        markers=f"{markers} {language.markers}".strip(),
        neighbours=known | {name: f"{known.get(name, '')} {words}" for name, words in language.neighbours.items()},
        mistaken_for=language.mistaken_for or relatives.mistaken_for.get(tag.language, ()),
    )
