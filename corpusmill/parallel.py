"""Spreading work over every core."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import TypeVar

from corpusmill.errors import CorpusmillError

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in worker processes. It reads only a little ahead, so memory does not grow with `items`."""
    pending = iter(items)
    first = list(islice(pending, core_count()))
    if len(first) < 2:
        yield from map(function, chain(first, pending))
        return
    # Airflow runs tasks in daemon processes, which may not have children for fear of orphans; ours leave by themselves.
    multiprocessing.current_process().daemon = False
    # A fork starts at once and shares the modules already loaded.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(len(first), context, initializer=_follow_parent)
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(first, pending):
            running.append(pool.submit(function, item))
            if len(running) > len(first) + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool as error:
        raise CorpusmillError("A worker process was killed, most likely for lack of memory. Run it again.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
