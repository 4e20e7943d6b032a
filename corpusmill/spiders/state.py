"""What one crawl of an outlet leaves for the next. Losing it costs requests, never articles."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import msgspec
from filelock import AsyncFileLock, Timeout
from msgspec import Struct

from corpusmill.files import write_atomically
from corpusmill.spiders.discovery.entries import Entry, Route

logger = logging.getLogger(__name__)


class Failure(Struct):
    entry: Entry
    runs: int
    reason: str
    is_final: bool = False  # Once given up, it stays so, even when the site recovers.


class Settled(Struct):
    """A feed or sitemap, as it was when every article in it had been stored."""

    etag: str | None
    last_modified: str | None
    stamp: float | None  # The date that its index gave it, if that was long past.
    oldest: float | None
    route: Route
    asked_at: float = 0


class Stretch(Struct):
    """Of a run of pages, the part that is done: from the links that then headed it, to `resume` or its end."""

    head: set[int]
    resume: str | None
    resume_number: int


class CrawlState(Struct):
    """Articles go by the hash of their key."""

    failures: dict[int, Failure] = {}
    passed: set[int] = set()  # Addresses that led to an article known by another, or to something that is no page.
    hubs: set[int] = set()  # Stored as not being articles, so worth reading for their links.
    dates: dict[int, float] = {}  # Of pages that were fetched only to prove outside --since or --until.
    settled: dict[str, Settled] = {}
    stretches: dict[str, Stretch] = {}
    stamps: bytes | None = None  # The date that each source last gave each story; see `discovery.updates`.
    reviews: dict[str, tuple[str, str]] = {}  # Where the search of a paged feed for edits begins, and where it stands.


@asynccontextmanager
async def open_state(folder: Path, outlet: str) -> AsyncIterator[CrawlState]:
    """One crawl of an outlet at a time: a second would only request the same pages, so it waits."""
    file = folder / "outlets" / f"{quote(outlet, safe='')[:200]}.msgpack"
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = AsyncFileLock(file.with_suffix(".lock"), run_in_executor=False)
    try:
        await lock.acquire(blocking=False)
    except Timeout:
        logger.warning("%s: waiting for another crawl of it to end.", outlet)
        await lock.acquire(poll_interval=0.2)
    try:
        state = CrawlState()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            state = msgspec.msgpack.decode(file.read_bytes(), type=CrawlState)
        try:
            yield state
        finally:
            write_atomically(file, msgspec.msgpack.encode(state))
    finally:
        await lock.release()
