"""Labelled pages, their sites, and the score of what an extractor found in them."""

import hashlib
import json
import lzma
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

_SECOND_LEVELS = ("co", "com", "org", "net", "gov", "ac", "or", "ne", "go")


def load_pages(paths: Iterable[Path]) -> list[dict]:
    """Rows of `url`, `html` and `body`, and optionally `optional`, `title` and `date`, from .jsonl.xz files."""
    pages = []
    for path in paths:
        with lzma.open(path, "rb") as lines:
            pages += [json.loads(line) | {"set": path.name.split(".")[0]} for line in lines]
    return pages


def site_number(url: str) -> int:
    """From the name alone, so that news.example.co.uk and example.com count as one site."""
    labels = (urlsplit(url).hostname or "").split(".")
    name = labels[-3] if len(labels) > 2 and labels[-2] in _SECOND_LEVELS and len(labels[-1]) == 2 else labels[-2]
    return hashlib.sha256(name.encode()).digest()[1]


def words_of(text: str | None) -> list[str]:
    return re.findall(r"\w+", (text or "").replace("\N{SOFT HYPHEN}", ""))


def _four_grams(text: str | None) -> Counter:
    words = words_of(text)
    return Counter(
        zip(words, words[1:], words[2:], words[3:], strict=False) if len(words) > 3 else [tuple(words)] * bool(words)
    )


def _body_marks(page: dict, body: str | None) -> tuple[float, float]:
    """Precision, which an empty body has none of, and recall."""
    wanted, found = _four_grams(page["body"]), _four_grams(body)
    surplus = found - wanted
    hits = found.total() - surplus.total()
    judged = hits + (surplus - _four_grams(page.get("optional"))).total()
    return hits / judged if judged else np.nan, hits / wanted.total()


def _calendar_days(stamp: str | None) -> set[date]:
    with suppress(ValueError):
        moment = datetime.fromisoformat(stamp or "")
        return {moment.date(), (moment.astimezone(UTC) if moment.tzinfo else moment).date()}
    return set()


def score(pages: list[dict], rows: list[dict]) -> dict[str, dict[str, float]]:
    """For each set: F1 of the bodies' word 4-grams, and the shares of right titles and days. A row for each page."""
    table = {}
    for name in dict.fromkeys(page["set"] for page in pages):
        pairs = [(page, row) for page, row in zip(pages, rows, strict=True) if page["set"] == name]
        precision, recall = np.nanmean([_body_marks(page, row.get("body")) for page, row in pairs], axis=0)
        marks = {
            "f1": [2 * precision * recall / (precision + recall)],
            "precision": [precision],
            "recall": [recall],
            "title": [
                words_of(page["title"].lower()) == words_of((row["title"] or "").lower())
                for page, row in pairs
                if page.get("title") and "title" in row
            ],
            "date": [
                not days.isdisjoint(_calendar_days(row["published_at"]))
                for page, row in pairs
                if (days := _calendar_days(page.get("date"))) and "published_at" in row
            ],
        }
        table[name] = {measure: round(float(np.mean(values)), 4) for measure, values in marks.items() if values}
    return table
