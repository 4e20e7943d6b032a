"""A few articles and rejects to read."""

import base64
import io
import warnings
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageOps

from corpusmill.config.home import Home
from corpusmill.warehouse.release.manifest import WITHHELD
from corpusmill.warehouse.report.pages import shortened, web_link

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ARTICLES = 12
_REJECTS_A_REASON = 3
_WITHHELD = (*WITHHELD, "superseded")  # The publisher no longer offers these texts.
_THUMBNAIL = (480, 270)


@dataclass
class Sample:
    id: str
    outlet: str
    language: str | None
    title: str
    excerpt: str
    link: str | None
    published_on: date | None
    category: str | None
    words: int
    detail: str
    photo: str | None = None  # A data: address.


def articles(home: Home, sql: "DuckDBPyConnection") -> list[Sample]:
    """The newest, those with photos first, taking turns among the outlets and then the classes."""
    best = "image_path IS NULL, published_at DESC, id"
    chosen = f"""
        WITH best AS (
            SELECT id, batch, outlet, category, image_path, published_at FROM articles
            QUALIFY row_number() OVER (PARTITION BY outlet, category ORDER BY {best}) <= {_ARTICLES}
        ), of_class AS (
            SELECT *, row_number() OVER (PARTITION BY outlet, category ORDER BY {best}) AS place FROM best
        ), of_outlet AS (
            SELECT *, row_number() OVER (PARTITION BY outlet ORDER BY image_path IS NULL, place, {best}) AS turn
            FROM of_class
        )
        SELECT id, batch FROM of_outlet ORDER BY image_path IS NULL, turn, {best} LIMIT {_ARTICLES}"""
    samples = []
    for image_path, sample in _read(sql, chosen, "(SELECT *, NULL AS detail FROM articles)", "image_path"):
        sample.photo = thumbnail(home.root / image_path) if image_path else None
        samples.append(sample)
    return samples


def rejects(sql: "DuckDBPyConnection") -> dict[str, list[Sample]]:
    """The latest for each reason, from different outlets where there are several."""
    chosen = f"""
        SELECT id, batch FROM (
            SELECT id, batch, reason, row_number() OVER (PARTITION BY reason, outlet ORDER BY batch DESC, id) AS turn
            FROM rejects
        ) QUALIFY row_number() OVER (PARTITION BY reason ORDER BY turn, batch DESC, id) <= {_REJECTS_A_REASON}
        ORDER BY turn, batch DESC, id"""
    copies = "SELECT id FROM rejects WHERE duplicate_of IN (SELECT id FROM rejects WHERE reason IN ?::VARCHAR[])"
    of_withheld = {found for (found,) in sql.execute(copies, [list(WITHHELD)]).fetchall()}
    by_reason = defaultdict(list)
    for reason, sample in _read(sql, chosen, "rejects", "reason"):
        if reason in _WITHHELD or sample.id in of_withheld:
            sample.title, sample.excerpt, sample.detail = "Text withheld", "", ""
        by_reason[reason].append(sample)
    return dict(by_reason)


def _read(sql: "DuckDBPyConnection", chosen: str, view: str, column: str) -> list[tuple[Any, Sample]]:
    """Choosing first, and naming the batch, spares reading every body."""
    batches = dict(sql.execute(chosen).fetchall())
    if not batches:
        return []
    rows = sql.execute(
        f"""SELECT id, {column}, outlet, language, left(title, 1000), left(body, 1000), url,
            published_on, category, words, left(detail, 1000)
        FROM {view} WHERE batch IN ({", ".join(map(str, set(batches.values())))}) AND id IN ?::VARCHAR[]""",
        [list(batches)],
    ).fetchall()
    found = {}
    for document, value, outlet, language, title, body, url, day, category, words, detail in rows:
        title, body, detail = map(shortened, (title, body, detail))
        sample = Sample(document, outlet, language, title, body, web_link(url), day, category, words, detail)
        found[document] = value, sample
    return [found[document] for document in batches]


def thumbnail(path: Path, size: tuple[int, int] = _THUMBNAIL, *, crop: bool = True) -> str | None:
    """As a data: address. It is encoded anew, so no stored byte reaches a browser."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            image.draft("RGB", size)
            small = (ImageOps.fit if crop else ImageOps.contain)(ImageOps.exif_transpose(image).convert("RGB"), size)
    except (OSError, SyntaxError, ValueError):  # Deleted or damaged since it was stored.
        return None
    file = io.BytesIO()
    small.save(file, "WEBP", quality=70, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
