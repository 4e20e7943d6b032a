"""Rows of news, by one path for crawled pages and imported rows."""

from typing import Any

from msgspec import structs

from corpusmill.config.outlets import outlet_for_url, site_name
from corpusmill.records import Capture, Draft, Page
from corpusmill.transforms.curate import curate
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.batches import Entry, PageEntry, RowEntry
from corpusmill.warehouse.storage.rows import Rules, addresses, captured_columns, date_columns, imported_columns

SCHEMA = schemas.NEWS


def read_page(capture: Capture, rules: Rules) -> Page:
    from corpusmill.transforms.extract import extract_page  # An import of rows has no need of an HTML parser.

    lead = capture.lead
    return extract_page(capture.response, selector=rules.selector(lead.outlet), site_images=lead.site_images)


def make_rows(entries: list[Entry], rules: Rules) -> list[dict[str, Any]]:
    rows = [_from_row(entry) if isinstance(entry, RowEntry) else _from_page(entry, rules) for entry in entries]
    drafts = [
        Draft(row["body"], row["language"], row["title"], row["url"], row["author"], row["category_raw"])
        for row in rows
    ]
    for row, curated in zip(rows, curate(drafts, rules.languages, rules.curation), strict=True):
        columns = structs.asdict(curated)
        if row["reason"]:  # What was wrong on arrival explains more than what a filter then makes of it.
            columns |= {name: row[name] for name in ("reason", "detail", "body")}
        row |= columns
        row["language_confirmed"] = curated.reason is None
        row |= date_columns(row["date_texts"], row["outlet"], row["language"], rules)
        if row["reason"] == "opt_out":
            row["body"] = ""
    return rows


def _from_row(entry: RowEntry) -> dict[str, Any]:
    row = entry.row
    return imported_columns(entry) | {
        "category_raw": row.category_raw,
        "image_url": row.image_url,
        "image_path": row.image_path,
        "date_texts": [row.date_text],
    }


def _as_registered(entry: PageEntry, rules: Rules) -> PageEntry:
    """A site that was crawled by its address, and has become an outlet since, takes the outlet's name and language."""
    response, lead = entry.capture.response, entry.capture.lead
    if entry.page or lead.source or lead.outlet in rules.outlets or lead.outlet != site_name(response.url):
        return entry
    if outlet := outlet_for_url(response.url, rules.outlets):
        lead = structs.replace(lead, outlet=outlet.name, language=outlet.language or lead.language)
    return PageEntry(entry.id, Capture(response, lead))


def _from_page(entry: PageEntry, rules: Rules) -> dict[str, Any]:
    entry = _as_registered(entry, rules)
    response, lead = entry.capture.response, entry.capture.lead
    page = entry.page or read_page(entry.capture, rules)
    return captured_columns(entry) | {
        "url": page.canonical_url or response.url,
        "title": page.title or lead.title,
        "body": page.body,
        "author": page.author or lead.author,
        "date_texts": [page.date_text, lead.date_text],
        "category_raw": page.category_raw or lead.category_raw,
        "image_url": page.image_url,
        "image_path": lead.image_path,
        "extractor": page.extractor,
        "selector_missed": bool(rules.selector(lead.outlet)) and page.extractor != "selector",
        "addresses": addresses(page.canonical_url, response.url, lead.requested_url),
        "reason": "opt_out" if lead.opted_out else page.problem,
        "detail": None,
    }
