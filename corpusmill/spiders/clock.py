"""When a host may next be asked for something. The clock is a file, so every crawl of a data folder shares it."""

import asyncio
import fcntl
import os
import random
import struct
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from corpusmill.spiders.failures import FetchError

_LAYOUT = struct.Struct("<3d")
_LONGEST_PAUSE = 24 * 3600


@dataclass(slots=True)
class _Times:
    last_request: float = 0
    crawl_delay: float = 0
    paused_until: float = 0


class HostClock:
    def __init__(self, folder: Path, host: str, delay: float, max_wait: float) -> None:
        self._file = folder / quote(host, safe="")[:200]
        self._host, self._delay, self._max_wait = host, delay, max_wait
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until a request is due. Unless there is no delay at all, requests go one at a time."""
        async with self._queue:
            if await self._claim():
                try:
                    yield
                finally:
                    # Counting from the answer keeps the gap that the site sees, however late the request left.
                    with self._times() as times:
                        times.last_request = time.time()
                return
        yield

    def set_crawl_delay(self, seconds: float) -> None:
        with self._times() as times:
            times.crawl_delay = min(seconds, _LONGEST_PAUSE)

    def pause(self, seconds: float) -> None:
        with self._times() as times:
            times.paused_until = max(times.paused_until, time.time() + min(seconds, _LONGEST_PAUSE))

    async def _claim(self) -> float:
        while True:
            with self._times() as times:
                now = time.time()
                times.last_request = min(times.last_request, now)  # Another machine's clock may be ahead.
                asked = max(times.last_request + times.crawl_delay, times.paused_until)
                due = max(asked, times.last_request + self._delay)
                if due <= now:
                    times.last_request = now
                    return max(self._delay, times.crawl_delay)
            if asked - now > self._max_wait:
                until = datetime.fromtimestamp(asked, UTC)
                raise FetchError(
                    "unavailable",
                    f"{self._host} asks crawlers to wait until {until:%Y-%m-%d %H:%M} UTC, "
                    "which is longer than `max_wait` under [crawl]",
                )
            # The scatter gives every waiting process the same chance of the next turn.
            await asyncio.sleep(due - now + random.uniform(0, min(0.02, self._delay / 10)))

    @contextmanager
    def _times(self) -> Iterator[_Times]:
        descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            saved = os.pread(descriptor, _LAYOUT.size, 0)
            times = _Times(*_LAYOUT.unpack(saved)) if len(saved) == _LAYOUT.size else _Times()
            yield times
            os.pwrite(descriptor, _LAYOUT.pack(times.last_request, times.crawl_delay, times.paused_until), 0)
        finally:
            os.close(descriptor)
