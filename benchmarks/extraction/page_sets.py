"""Labelled pages, and the split by site that keeps a third of them out of training."""

import hashlib
import json
import lzma
import runpy
from pathlib import Path
from urllib.parse import urlsplit

_SECOND_LEVELS = ("co", "com", "org", "net", "gov", "ac", "or", "ne", "go")


def site_of(url: str) -> str:
    """The name alone, so that news.example.co.uk and example.com count as one site."""
    labels = (urlsplit(url).hostname or "").split(".")
    return labels[-3] if len(labels) > 2 and labels[-2] in _SECOND_LEVELS and len(labels[-1]) == 2 else labels[-2]


def site_number(url: str, byte: int) -> int:
    return hashlib.sha256(site_of(url).encode()).digest()[byte]


def load_pages(path: Path, *, held_out: bool) -> list[dict]:
    """Rows of `url`, `html` and `body`, and optionally `optional`, `title` and `date`, from a .jsonl.xz file."""
    with lzma.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        pages = [json.loads(line) | {"set": path.name.split(".")[0]} for line in lines]
    return [page for page in pages if (site_number(page["url"], 0) % 3 == 0) == held_out]


def load_scoring(path: Path) -> dict:
    """The functions of score_pages.py, which comes with the page sets."""
    return runpy.run_path(str(path))
