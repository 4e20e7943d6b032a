"""Making a table of data format 1 into one of format 2. The archive is the same in both.

Stored texts and the filters' verdicts stay, whatever the settings have become. Duplicates are decided again, which
brings back the articles that format 1 took for copies because they had the same address.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpusmill.errors import CorpusmillError
from corpusmill.parallel import parallel_map
from corpusmill.transforms.sketches import text_key
from corpusmill.transforms.urls import without_session
from corpusmill.warehouse.storage.archive import Archive, Decisions, batch_number
from corpusmill.warehouse.storage.batches import PAGES, read_batch
from corpusmill.warehouse.storage.prepare import Prepared, undecided, with_changes, with_columns, with_schema
from corpusmill.warehouse.storage.rows import Rules, addresses, make_rows
from corpusmill.warehouse.storage.segments import read_segment

_FROM_THE_PAGE = ("url", "addresses", "requested_url", "evidence")


def is_format_1(schema: pa.Schema) -> bool:
    return "capture" not in schema.names


def upgraded_rows(segments: list[Path], archive: Archive, rules: Rules) -> Iterator[Prepared]:
    _keep_ids(segments, archive)
    pages = {batch_number(batch): batch for batch in archive.batches() if batch.name.endswith(PAGES)}
    return parallel_map(partial(_upgraded, pages, rules), segments)


def _keep_ids(segments: list[Path], archive: Archive) -> None:
    """A row that comes back may have the text of a later article. It then takes that article's id and split."""
    lost: dict[int, dict[str, Any]] = {}
    for segment in segments:
        for row in read_segment(segment, ["id", "batch", "body", "split", "reason", "detail"]).to_pylist():
            key = text_key(row.pop("body"))
            if row["detail"] == "same address":
                lost.setdefault(key, row)
            elif not row["reason"] and (first := lost.pop(key, None)):
                archive.remember(first["batch"], Decisions({first["id"]: row["split"]}, {first["id"]: row["id"]}))


def _upgraded(pages: dict[int, Path], rules: Rules, segment: Path) -> Prepared:
    rows = with_schema(read_segment(segment), rules.schema)
    urls = [url and without_session(url) for url in rows["url"].to_pylist()]
    is_page = [number in pages for number in rows["batch"].to_pylist()]
    rows = with_columns(
        rows,
        capture=rows["id"],
        url=urls,
        addresses=list(map(addresses, urls)),
        requested_url=[url if page else None for url, page in zip(urls, is_page, strict=True)],
        evidence=["declared" if page else None for page in is_page],
    )
    places = {capture: row for row, capture in enumerate(rows["id"].to_pylist())}
    changes: dict[int, dict[str, Any]] = {}
    for number in pages.keys() & set(rows["batch"].to_pylist()):
        with suppress(CorpusmillError):  # A damaged archive file must not lock the user out of the table.
            read = make_rows(read_batch(pages[number]), rules)[0].select(["capture", *_FROM_THE_PAGE]).to_pylist()
            changes |= {places[page["capture"]]: page for page in read if page["capture"] in places}
    return Prepared.of(undecided(with_changes(rows, changes)))
