"""Spreading work over the cores, as far as this process's share of the machine allows."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import chain, islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeVar

from corpusmill.errors import CorpusmillError

Item = TypeVar("Item")
Result = TypeVar("Result")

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


def worker_count() -> int:
    limits = chain(_cgroup_limits("", "memory.max"), _cgroup_limits("memory", "memory.limit_in_bytes"))
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = min([int(installed * _MEMORY_SHARE), *(limit for (limit,) in limits)])
    return max(1, min(core_count(), (memory - _PARENT_BYTES) // _WORKER_BYTES))


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, read_first: bool = False
) -> Generator[Result, None, None]:
    """Like `map`, in worker processes. It reads only a little ahead, so memory does not grow with `items`.

    With `read_first`, the workers start at once, but nothing is yielded until `items` has been read to its end.
    """
    pending = iter(items)
    first = list(islice(pending, 2))
    if len(first) < 2 or (workers := worker_count()) < 2:
        yield from map(function, [*first, *pending] if read_first else chain(first, pending))
        return
    if not read_first:
        first += islice(pending, workers - 2)
        workers = len(first)
    # Airflow runs tasks in daemon processes, which may not have children for fear of orphans; ours leave by themselves.
    multiprocessing.current_process().daemon = False
    # A fork starts at once and shares the modules already loaded.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    stopped, stop = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(stopped,))
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(first, pending):
            running.append(pool.submit(_work, function, item))
            if len(running) > workers + 1 and not read_first:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool as error:
        raise CorpusmillError("A worker process was killed, most likely for lack of memory. Run it again.") from error
    finally:
        if running:  # Nobody wants their results, and one item can take minutes.
            stop.send_bytes(b"")
        pool.shutdown(cancel_futures=True)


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
