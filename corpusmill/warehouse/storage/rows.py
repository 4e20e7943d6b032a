"""From archived entries to rows, each made without looking at any other."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast
from zoneinfo import ZoneInfo

import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.outlets import Outlet, load_outlets
from corpusmill.config.settings import Settings
from corpusmill.registry import find_kind
from corpusmill.transforms.curate import CurationSettings
from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.urls import article_key
from corpusmill.warehouse.storage.batches import Entry, PageEntry, RowEntry


@dataclass(frozen=True)
class Rules:
    """All the settings that decide what row a document becomes."""

    languages: dict[str, Language]
    outlets: dict[str, Outlet]
    curation: CurationSettings
    home: Home  # For what a kind keeps in the archive beside its documents.

    @classmethod
    def load(cls, home: Home, settings: Settings) -> "Rules":
        return cls(
            load_languages(settings), load_outlets(settings), settings.section("curation", CurationSettings), home
        )

    def selector(self, outlet: str) -> str | None:
        return self.outlets[outlet].body if outlet in self.outlets else None


class KindModule(Protocol):
    SCHEMA: pa.Schema

    def make_rows(self, entries: list[Entry], rules: Rules) -> list[dict[str, Any]]: ...


def load_kind(kind: str) -> KindModule:
    return cast(KindModule, import_module(find_kind(kind).rows))


def table_schema(kind: str) -> pa.Schema:
    """The columns of a kind's table, without those of the user's own steps."""
    return load_kind(kind).SCHEMA


def imported_columns(entry: RowEntry) -> dict[str, Any]:
    row = entry.row
    return {
        "id": entry.id,
        "capture": entry.id,
        "url": row.url,
        "outlet": row.outlet,
        "language": row.language,
        "title": row.title,
        "body": row.body,
        "author": row.author,
        "fetched_at": entry.imported_at,
        "split": row.split,
        "source": row.source,
        "line": row.line,
        "addresses": addresses(row.url),
        "extra": row.extra,
        "reason": "bad_row" if row.problem else None,
        "detail": row.problem,
    }


def captured_columns(entry: PageEntry) -> dict[str, Any]:
    response, lead = entry.capture.response, entry.capture.lead
    return {
        "id": entry.id,
        "capture": entry.id,
        "url": response.url,
        "outlet": lead.outlet,
        "language": lead.language,
        "body": "",
        "fetched_at": response.fetched_at.replace(microsecond=0),  # As the archive records it.
        "run": lead.run,
        "requested_url": lead.requested_url or response.url,
        "source": lead.source,
        "addresses": addresses(response.url, lead.requested_url),
        "extra": {},
    }


def error_columns(entry: Entry, error: Exception) -> dict[str, Any]:
    columns = imported_columns(entry) if isinstance(entry, RowEntry) else captured_columns(entry)
    return columns | {"reason": "error", "detail": ascii(error)[:300]}


def date_columns(texts: list[str | None], outlet: str, language: str | None, rules: Rules) -> dict[str, Any]:
    """From the first text that is a date, read in the outlet's zone or else the language's."""
    profile = rules.languages.get(language or "")
    own_zone = rules.outlets[outlet].zone if outlet in rules.outlets else None
    zone = own_zone or (profile.zone if profile else "UTC")
    for text in filter(None, texts):
        if moment := parse_date(text, zone, profile.months if profile else ()):
            return {"published_at": moment, "published_on": moment.astimezone(ZoneInfo(zone)).date()}
    return {}


def addresses(*urls: str | None) -> list[str]:
    return list(dict.fromkeys(key for url in urls if url and (key := article_key(url))))
