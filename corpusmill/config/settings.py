"""`corpusmill.toml`. Each part of the program declares the type of its own section."""

import tomllib
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError

SECTIONS = ("airflow", "crawl", "curation", "languages", "llm", "outlets", "release")

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    tables: dict[str, Any] = field(default_factory=dict)
    origin: str = "the settings"

    @classmethod
    def load(cls, home: Home) -> "Settings":
        path = home.settings_file
        try:
            tables = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise CorpusmillError(f"{path} is not valid TOML: {error}.") from error
        for name, table in tables.items():
            if name not in SECTIONS or not isinstance(table, dict):
                raise CorpusmillError(f"{path}: `{name}` is not a section. The sections are {', '.join(SECTIONS)}.")
        return cls(tables, str(path))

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
            raise CorpusmillError(f"{self.origin}, [{place}]: {error}.") from error
