"""What one crawl of an outlet leaves for the next. Losing it costs requests, never articles."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import msgspec
from filelock import AsyncFileLock, Timeout
from msgspec import Struct, field

from corpusmill.files import write_atomically
from corpusmill.spiders.discovery.entries import Entry, Route

logger = logging.getLogger(__name__)


class Failure(Struct, omit_defaults=True):
    """An address to request again."""

    entry: Entry
    runs: int  # That tried it in vain.
    reason: str
    kind: str = "failed"  # That of its `FetchError`, or `doubtful`, `no_article`, `hub` or `unfinished`.
    tried: int = 0  # The number of the last run that did.
    tried_at: float = 0
    is_isolated: bool = False  # It failed while the site served other articles, so the cause was no outage.
    callback: str | None = None  # Of a user's spider. Empty if the request cannot be made from it alone.


class Settled(Struct):
    """A feed or sitemap, as it was when every article in it had been stored."""

    etag: str | None
    last_modified: str | None
    stamp: float | None  # The date that its index gave it, if that was long past.
    middle: float | None = field(name="oldest")  # The median of its dates.
    route: Route
    asked_at: float = 0
    asked_in: int = 0  # The number of that run.


class Stretch(Struct):
    """Of a run of pages, the part that is done: from the links that then headed it, to `resume` or its end."""

    head: set[int]
    resume: str | None
    resume_number: int


class CrawlState(Struct):
    """Articles go by the hash of their key."""

    runs: int = 0
    began: float = 0  # When the last one did.
    dead_link_in: int = 0  # The last run that met a new dead link,
    dead_link_at: float = 0  # and when.
    callback: str | None = None  # The method of a user's spider that last yielded an item.
    leads_on: set[int] = set()  # Articles in which a user's spider found further requests, so it reads them again.
    failures: dict[int, Failure] = {}
    passed: set[int] = set()  # Addresses that led to an article known by another, or to something that is no page.
    hubs: set[int] = set()  # Stored as not being articles, so worth reading for their links.
    dates: dict[int, float] = {}  # Of pages that were fetched only to prove outside --since or --until.
    settled: dict[str, Settled] = {}
    stretches: dict[str, Stretch] = {}
    stamps: bytes = b""  # The date that each source last gave each story; see `discovery.updates`.
    reviews: dict[str, tuple[str, str]] = {}  # Where the search of a paged feed for edits begins, and where it stands.


@asynccontextmanager
async def open_state(folder: Path, outlet: str, undone_at: float) -> AsyncIterator[CrawlState]:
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
        if not state.runs:  # Version 0.1.0 counted none, and took some addresses for done that were not.
            failures = {key: Failure(one.entry, 0, one.reason, is_isolated=True) for key, one in state.failures.items()}
            state = CrawlState(failures=failures)
        if state.began <= undone_at:  # Sources that were done may list what an undone import had brought.
            state.settled, state.stretches, state.passed = {}, {}, set()
        state.runs, state.began = state.runs + 1, time.time()
        try:
            yield state
        finally:
            write_atomically(file, msgspec.msgpack.encode(state))
    finally:
        await lock.release()
