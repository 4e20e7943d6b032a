"""Spreading work over the cores, as far as this process's share of the machine allows."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from itertools import chain, islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self, TypeVar

from corpusmill.errors import CorpusmillError

Item = TypeVar("Item")
Result = TypeVar("Result")
Shared = TypeVar("Shared")

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEMORY_SHARE = 0.5  # Of the machine, for one command.
_PARENT_BYTES = 500 << 20
_WORKER_BYTES = 190 << 20  # In a removal, which takes a whole table file at a time. An import needs half.
_between_items = threading.Lock()  # A worker that left while sending a result would have the pool wait for ever.


def core_count() -> int:
    """The cores that this process may run on, or fewer where a container has a quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = chain(_cgroup_limits("", "cpu.max"), _cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_limit(share: float = 1) -> int:
    """In bytes: this share of the machine's memory, or less where a container has a limit."""
    limits = chain(_cgroup_limits("", "memory.max"), _cgroup_limits("memory", "memory.limit_in_bytes"))
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([int(installed * share), *(limit for (limit,) in limits)])


def worker_count() -> int:
    return max(1, min(core_count(), (memory_limit(_MEMORY_SHARE) - _PARENT_BYTES) // _WORKER_BYTES))


class Executor(ABC):
    """Where a job's tasks run: in `Processes`, or on a cluster. A task may run twice, so it must be safe to repeat.

    A cluster's workers share no disk with this process. Files of the archive that an item names are sent with it, and
    the files that a task writes there are brought back.
    """

    shares_disk: bool

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @abstractmethod
    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> Generator[Result, None, None]:
        """Like `map`. It reads only a little ahead, so memory does not grow with `items`."""

    @abstractmethod
    def share(self, target: Shared) -> Shared:
        """What tasks should be given, so that their calls of `target`'s methods act on this machine."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def in_order(waits: Iterable[Callable[[], Result]], at_once: int) -> Generator[Result, None, None]:
    """The results of tasks that start as `waits` is read."""
    running: deque[Callable[[], Result]] = deque()
    for wait_for in waits:
        running.append(wait_for)
        if len(running) >= at_once:
            yield running.popleft()()
    while running:
        yield running.popleft()()


class Processes(Executor):
    """Workers on this machine. They start when there are two items to share."""

    shares_disk = True

    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers or worker_count()
        self._pool: ProcessPoolExecutor | None = None
        self._running: set[Future[Any]] = set()

    @property
    def workers(self) -> int:
        return self._workers

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> Generator[Result, None, None]:
        pending = iter(items)
        first = [] if self._pool else list(islice(pending, 2))
        if not self._pool and min(len(first), self._workers) < 2:
            yield from map(function, chain(first, pending))
            return
        with explaining_lost_workers():
            waits = (self.submit(function, item).result for item in chain(first, pending))
            yield from in_order(waits, min(self._workers + 2, at_once or sys.maxsize))

    def share(self, target: Shared) -> Shared:
        return target

    def close(self) -> None:
        if self._pool:
            if not all(future.done() for future in self._running.copy()):
                self._stop.send_bytes(b"")  # Nobody wants their results, and one item can take minutes.
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        if not self._pool:
            # Airflow runs tasks in daemon processes, which may not have children. Ours leave by themselves.
            multiprocessing.current_process().daemon = False
            # A fork starts at once and shares the modules already loaded.
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            stopped, self._stop = context.Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(self._workers, context, initializer=_start_worker, initargs=(stopped,))
        self._running.add(future := self._pool.submit(_work, function, item))
        future.add_done_callback(self._running.discard)
        return future


@contextmanager
def explaining_lost_workers() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool as error:
        raise CorpusmillError("A worker process was killed, most likely for lack of memory. Run it again.") from error


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """`Processes.map`, with no more workers than items, which end with it."""
    pending = iter(items)
    first = list(islice(pending, 2))
    workers = worker_count() if len(first) == 2 else 1
    first += islice(pending, max(workers - 2, 0))
    with Processes(min(len(first), workers) or 1) as processes:
        yield from processes.map(function, chain(first, pending))


def _work(function: Callable[[Item], Result], item: Item) -> Result:
    _between_items.release()
    try:
        return function(item)
    finally:
        _between_items.acquire()


def _start_worker(stopped: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit when the parent says so or ends, however it does."""
    gc.freeze()  # A collection would write to every inherited object, and so copy the pages that are shared.
    gc.set_threshold(50_000)  # A batch makes many objects at once, and few cycles.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    _between_items.acquire(blocking=False)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        wait([parent.sentinel, stopped])
        while parent.is_alive() and not _between_items.acquire(timeout=0.05):
            pass
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _cgroup_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for our control group and those above it. Version 2 has the controller of no name."""
    lines = _OWN_CGROUPS.read_text(errors="replace").splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # No such file, or the word `max`.
                    texts = [(_CGROUPS / controller / group / name).read_text() for name in files]
                    numbers = [int(word) for word in " ".join(texts).split()]
                    if numbers[0] > 0:
                        yield numbers
