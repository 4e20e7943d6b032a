"""The columns that every kind of document fills in the same way."""

from typing import Any
from zoneinfo import ZoneInfo

from corpusmill.transforms.dates import parse_date
from corpusmill.transforms.urls import article_key
from corpusmill.warehouse.batches import Entry, PageEntry, RowEntry
from corpusmill.warehouse.rules import Rules


def imported_columns(entry: RowEntry) -> dict[str, Any]:
    row = entry.row
    return {
        "id": entry.id,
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
        "url": response.url,
        "outlet": lead.outlet,
        "language": lead.language,
        "body": "",
        "fetched_at": response.fetched_at.replace(microsecond=0),  # As the archive records it.
        "run": lead.run,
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
