"""Language profiles: `profiles/CODE.toml`, and the user's `[languages.CODE]` tables."""

import tomllib
from importlib.resources import files

from msgspec import Struct

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    name: str
    zone: str = "UTC"
    months: tuple[str, ...] = ()  # January first. Spellings of one month are separated by spaces.
    splits: tuple[float, float, float] = (0.8, 0.1, 0.1)
    respell: dict[str, str] = {}


def load_languages(settings: Settings) -> dict[str, Language]:
    profiles = sorted((files(__package__) / "profiles").iterdir(), key=lambda file: file.name)
    built_in = {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in profiles}
    return settings.registry("languages", built_in, Language, key="code")


def find_language(code: str, languages: dict[str, Language]) -> Language:
    if code not in languages:
        raise CorpusmillError(
            f"There is no language `{code}`. Choose from {', '.join(languages)}, "
            f"or add [languages.{code}] to corpusmill.toml."
        )
    return languages[code]
