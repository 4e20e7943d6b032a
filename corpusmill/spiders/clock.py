"""When a host may next be asked for something. The clock is a file, so every crawl of a data folder shares it."""

import asyncio
import fcntl
import os
import random
import struct
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct, structs

from corpusmill.spiders.failures import FetchError

_LAYOUT = struct.Struct("<4d")
_LONGEST_PAUSE = 24 * 3600
_LEASE = 3  # Seconds for which other processes wait for an answer. One that is killed holds them up no longer.


class _Times(Struct):
    last_request: float = 0
    crawl_delay: float = 0
    paused_until: float = 0
    busy_until: float = 0


class HostClock:
    def __init__(self, folder: Path, host: str, delay: float, max_wait: float) -> None:
        self._file = folder / quote(host, safe="")[:200]
        self._host, self._delay, self._max_wait = host, delay, max_wait
        self._queue = asyncio.Lock()
        self._crawl_delay = 0.0
        self._gap = delay  # The one that applied to the last turn.

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until a request is due. Unless there is no delay at all, requests go one at a time."""
        async with AsyncExitStack() as queue:
            await queue.enter_async_context(self._queue)
            while (wait := self.claim()) is not None:
                await asyncio.sleep(wait)
            if not self._gap:
                await queue.aclose()
            try:
                yield
            finally:
                self._release()

    @contextmanager
    def blocking_turn(self) -> Iterator[None]:
        """`turn`, for a caller that makes one request at a time."""
        while (wait := self.claim()) is not None:
            time.sleep(wait)
        try:
            yield
        finally:
            self._release()

    def set_crawl_delay(self, seconds: float) -> None:
        """The longest counts, since a host's `www.` and `http:` forms may each have a robots.txt."""
        self._crawl_delay = max(self._crawl_delay, min(seconds, _LONGEST_PAUSE))
        with self._times() as times:
            if self._crawl_delay and not self._gap:  # Nothing noted when the answer with these rules came.
                times.last_request = time.time()
            times.crawl_delay = self._crawl_delay

    def pause(self, seconds: float) -> None:
        with self._times() as times:
            times.paused_until = max(times.paused_until, time.time() + min(seconds, _LONGEST_PAUSE))

    def claim(self) -> float | None:
        """Take the next turn if it is due, and otherwise give the seconds to wait."""
        with self._times() as times:
            now = time.time()
            times.last_request = min(times.last_request, now)  # Another machine's clock may be ahead.
            asked = max(times.last_request + times.crawl_delay, times.paused_until)
            due = max(asked, times.last_request + self._delay)
            gap = self._gap = max(self._delay, times.crawl_delay)
            if gap and now < times.busy_until <= now + _LEASE:
                due = max(due, now + gap)
            if due <= now:
                times.last_request, times.busy_until = now, now + _LEASE if gap else 0
                return None
        if asked - now > self._max_wait:
            until = datetime.fromtimestamp(asked, UTC)
            raise FetchError(
                "unavailable",
                f"{self._host} asks crawlers to wait until {until:%Y-%m-%d %H:%M} UTC, "
                "which is longer than `max_wait` under [crawl]",
            )
        # The scatter gives every waiting process the same chance of the next turn.
        return due - now + random.uniform(0, min(0.02, gap / 10))

    def _release(self) -> None:
        # Counting from the answer keeps the gap that the site sees, however late the request left.
        if self._gap or self._crawl_delay:
            with self._times() as times:
                times.last_request, times.busy_until = time.time(), 0

    @contextmanager
    def _times(self) -> Iterator[_Times]:
        descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            saved = os.pread(descriptor, _LAYOUT.size, 0)
            times = _Times(*_LAYOUT.unpack(saved)) if len(saved) == _LAYOUT.size else _Times()
            yield times
            os.pwrite(descriptor, _LAYOUT.pack(*structs.astuple(times)), 0)
        finally:
            os.close(descriptor)
