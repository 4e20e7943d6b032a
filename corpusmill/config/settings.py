"""`corpusmill.toml`. Each part of the program declares the type of its own section."""

import difflib
import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError

SECTIONS = ("airflow", "archives", "crawl", "curation", "languages", "llm", "outlets", "release")
_TYPES = {
    "str": "text in quotation marks",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in brackets",
    "object": "a table",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    tables: dict[str, Any] = field(default_factory=dict)
    origin: str = "the settings"

    @classmethod
    def load(cls, home: Home) -> "Settings":
        path = home.settings_file
        try:
            text = path.read_text("utf-8-sig") if path.is_file() else ""
            tables = tomllib.loads(text)
        except UnicodeDecodeError as error:
            raise CorpusmillError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise CorpusmillError(f"{path} is not valid TOML: {error}.{_hint(text, str(error))}") from error
        return cls.checked(tables, str(path))

    @classmethod
    def checked(cls, tables: dict[str, Any], origin: str = "the settings") -> "Settings":
        for name, table in tables.items():
            if name not in SECTIONS or not isinstance(table, dict):
                raise CorpusmillError(f"{origin}: `{name}` is not a section. The sections are {', '.join(SECTIONS)}.")
        return cls(tables, origin)

    def section(self, name: str, shape: type[T]) -> T:
        return self._convert(self.tables.get(name, {}), shape, name)

    def registry(self, name: str, built_in: dict[str, dict[str, Any]], shape: type[T], key: str) -> dict[str, T]:
        """Built-in entries with the user's `[name.KEY]` tables laid over them, field by field."""
        own = self.section(name, dict[str, dict[str, Any]])
        return {
            entry: self._convert(
                {**built_in.get(entry, {}), **own.get(entry, {}), key: entry}, shape, f"{name}.{entry}"
            )
            for entry in built_in | own
        }

    def _convert(self, table: object, shape: type[T], place: str) -> T:
        try:
            return msgspec.convert(table, shape)
        except msgspec.ValidationError as error:
            raise CorpusmillError(f"{self.origin}, [{place}]: {_explained(str(error), shape)}.") from error


def _hint(text: str, complaint: str) -> str:
    """Text that is copied from a page has spaces and quotation marks that look right, and are not."""
    if not (place := re.search(r"at line (\d+), column (\d+)", complaint)):
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
    character = line[column - 1 : column]
    if not character.isascii() and unicodedata.category(character)[0] in "ZPSC":
        name = unicodedata.name(character, "special character").lower()
        return f" There is a {name} there. Type the line again, with plain spaces and straight quotation marks."
    if complaint.startswith("Invalid value") and character.isalpha():
        return " Put text in quotation marks, and write true and false in lower case."
    return ""


def _explained(complaint: str, shape: type) -> str:
    """msgspec's complaint in TOML's words, with the names that would have been right."""
    problem, _, where = complaint.partition(" - at ")
    path = where.rpartition("`$")[2].strip(".`")
    if wrong := re.fullmatch(r"Object contains unknown field `(.*)`|Invalid enum value '(.*)'", problem):
        name, known = wrong[1] or wrong[2], _names_at(msgspec.inspect.type_info(shape), re.findall(r"\w+", path))
        close = difflib.get_close_matches(name, known, 1)
        problem = f"`{name}` is unknown. " + (f"Did you mean `{close[0]}`? " if close else "")
        problem += f"Choose from {', '.join(known)}"
    elif types := re.fullmatch(r"Expected `([^`]*)`, got `(\w+)`", problem):
        wanted = " or ".join(_TYPES.get(name, name) for name in types[1].split(" | ") if name != "null")
        problem = f"write {wanted}, not {_TYPES.get(types[2], types[2])}"
    elif missing := re.fullmatch(r"Object missing required field (.*)", problem):
        problem = f"{missing[1]} is missing"
    return f"in `{path}`, {problem}" if path else problem


def _names_at(shape: Any, path: list[str]) -> list[str]:
    """The keys or values that may stand at this place in a section."""
    match shape:
        case msgspec.inspect.StructType(fields=fields):
            by_name = {field.encode_name: field.type for field in fields}
            return _names_at(by_name.get(path[0]), path[1:]) if path else list(by_name)
        case msgspec.inspect.LiteralType(values=values):
            return list(map(str, values))
        case msgspec.inspect.DictType(key_type=key, value_type=value):
            return _names_at(key, []) or _names_at(value, path)
        case msgspec.inspect.CollectionType(item_type=item):
            return _names_at(item, path[1:])
        case msgspec.inspect.UnionType(types=types):
            return [name for one in types for name in _names_at(one, path)]
    return []
