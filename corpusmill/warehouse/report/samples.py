"""A few articles and rejects to read."""

import base64
import io
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from corpusmill.config.home import Home
from corpusmill.warehouse.report.pages import shortened, web_link
from corpusmill.warehouse.storage.catalog import scan

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from corpusmill.warehouse.report.summary import Summary

_ARTICLES = 12
_REJECTS_A_REASON = 3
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
    reason: str | None
    photo: str | None  # A data: address.


def choose_articles(rows: str, each: str = "NULL") -> str:
    """The newest, those with photos first, taking turns among the outlets and then the classes.

    A summary chooses among `each` file's rows, and then among those that were chosen.
    """
    best = "image_path IS NULL, published_at DESC, id"
    return f"""
        WITH of_class AS (
            SELECT _file, id, batch, outlet, category, image_path, published_at,
                row_number() OVER (PARTITION BY {each}, outlet, category ORDER BY {best}) AS place
            FROM {rows} QUALIFY place <= {_ARTICLES}
        ), of_outlet AS (
            SELECT * EXCLUDE (place),
                row_number() OVER (PARTITION BY {each}, outlet ORDER BY image_path IS NULL, place, {best}) AS turn
            FROM of_class
        )
        SELECT * EXCLUDE (turn) FROM of_outlet
        QUALIFY row_number() OVER (PARTITION BY {each} ORDER BY image_path IS NULL, turn, {best}) <= {_ARTICLES}
        ORDER BY image_path IS NULL, turn, {best}"""


def choose_rejects(rows: str, each: str = "NULL") -> str:
    """The latest for each reason, from different outlets where there are several."""
    return f"""
        SELECT * EXCLUDE (turn) FROM (
            SELECT _file, id, batch, outlet, reason,
                row_number() OVER (PARTITION BY {each}, reason, outlet ORDER BY batch DESC, id) AS turn
            FROM {rows}
        ) QUALIFY row_number() OVER (PARTITION BY {each}, reason ORDER BY turn, batch DESC, id) <= {_REJECTS_A_REASON}
        ORDER BY turn, batch DESC, id"""


def read_samples(
    home: Home, sql: "DuckDBPyConnection", summary: "Summary"
) -> tuple[list[Sample], dict[str, list[Sample]]]:
    """Some articles, and some rejects for each reason."""
    queries = (choose_articles("sample_articles"), choose_rejects("sample_rejects"))
    batches = {(file, row_id): batch for query in queries for file, row_id, batch, *_ in sql.execute(query).fetchall()}
    if unread := [key for key in batches if key not in summary.samples]:
        # Naming the batches spares reading every body.
        for file, row_id, outlet, language, url, day, category, words, reason, image_path, *texts in sql.execute(
            f"""SELECT _file, id, outlet, language, url, published_on, category, words, reason, image_path,
                left(title, 1000), left(body, 1000), left(detail, 1000)
            FROM {scan(summary.files, (file for file, _ in unread))}
            WHERE batch IN ({", ".join(str(batches[key]) for key in unread)}) AND id IN ?::VARCHAR[]""",
            [[row_id for _, row_id in unread]],
        ).fetchall():
            title, body, detail = map(shortened, texts)
            photo = thumbnail(home.root / image_path) if image_path and not reason else None
            summary.samples[file, row_id] = Sample(
                row_id, outlet, language, title, body, web_link(url), day, category, words, detail, reason, photo
            )
    articles, rejects = [], defaultdict(list)
    for sample in map(summary.samples.__getitem__, batches):
        if not sample.reason:
            articles.append(sample)
        elif sample.reason == "superseded" or sample.id in summary.withheld:  # The publisher no longer offers it.
            rejects[sample.reason].append(replace(sample, title="Text withheld", excerpt="", detail=""))
        else:
            rejects[sample.reason].append(sample)
    return articles, dict(rejects)


@lru_cache(2 * _ARTICLES)  # A photo's file is named after its contents.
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
