"""Recognising a file's columns by their names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from corpusmill.errors import CorpusmillError
from corpusmill.tabular.source import MissingColumn, Unreadable
from corpusmill.text import composed

_ACCENTS = re.compile(r"[\u0300-\u036f]")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_NAMES_SHOWN = 12
FALLBACK = "?"  # Before a name that gives its role only to a table with no better name for it.
_FALLBACK_RANK = 1_000


def snake_case(name: str) -> str:
    """` Date Scraped`, `dateScraped` and `DATE-SCRAPED` are all `date_scraped`."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", composed(name))))
    return "_".join(word for word in _WORD_BREAK.split(plain) if word).lower()


@lru_cache(maxsize=4096)
def _spelling(name: str) -> str:
    return snake_case(name).replace("_", "") or name.strip()


class Columns:
    """The roles that a caller looks for, and the names that each goes by."""

    def __init__(
        self, aliases: Mapping[str, Sequence[str]], required: Iterable[str], mapping: Mapping[str, str] | None
    ) -> None:
        self._has_map_option = mapping is not None
        mapping = mapping or {}
        for role in mapping:
            if role not in aliases:
                raise CorpusmillError(f"Cannot map a column to `{role}`. Choose from {', '.join(aliases)}.")
        self.mapping = {role: f"column_{name}" if name.isdecimal() else name for role, name in mapping.items()}
        self.by_position = any(name.isdecimal() for name in mapping.values())
        self.required = tuple(required)
        self._aliases = {role: tuple(dict.fromkeys((role, *names))) for role, names in aliases.items()}
        self._roles: dict[str, tuple[str, int]] = {}
        for role, name in self.mapping.items():
            self._roles.setdefault(_spelling(name), (role, 0))
        for role in aliases:
            if role not in mapping:
                self._roles.setdefault(_spelling(role), (role, 0))
        for role, names in aliases.items():
            if role not in mapping:
                for rank, name in enumerate(names):
                    if not name.startswith(FALLBACK):
                        self._roles.setdefault(_spelling(name), (role, rank))
        for role, names in aliases.items():
            for rank, name in enumerate(names, _FALLBACK_RANK):
                if role not in mapping and name.startswith(FALLBACK):
                    self._roles.setdefault(_spelling(name), (role, rank))

    def role(self, name: str) -> tuple[str, int] | None:
        """The role of a column and its rank among that role's names, of which 0 is the best."""
        return self._roles.get(_spelling(name))

    def is_fallback(self, name: str) -> bool:
        return (self.role(name) or ("", 0))[1] >= _FALLBACK_RANK

    def roles(self, names: Iterable[str]) -> set[str]:
        return {match[0] for name in names if (match := self.role(name))}

    def missing(self, names: Iterable[str]) -> list[str]:
        """The required and mapped roles that none of `names` fills."""
        found = self.roles(names)
        return [role for role in dict.fromkeys((*self.required, *self.mapping)) if role not in found]

    def complaint(self, names: Sequence[str]) -> Unreadable:
        shown = ", ".join(repr(name.strip()[:40]) for name in names[:_NAMES_SHOWN]) or "none"
        shown += f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        role = next(iter(self.missing(names) or self._aliases))
        if role in self.mapping:
            return MissingColumn(f"no column is named `{self.mapping[role]}`. Its columns are: {shown}.")
        return MissingColumn(
            f"no column holds the {role} (looked for {', '.join(self._aliases[role][:5])}). "
            f"Its columns are: {shown}. {self.remedy(role)}"
        )

    def remedy(self, role: str) -> str:
        return (
            f'Choose one with `mapping={{"{role}": "COLUMN"}}`.'
            if self._has_map_option
            else f"Name the right one `{role}`."
        )

    def header_remedy(self) -> str:
        role = next(iter(self.required or self._aliases))
        by_number = f', or give the columns by number, as in `mapping={{"{role}": 2}}`' if self._has_map_option else ""
        return f"Add one with a column `{role}`{by_number}."
