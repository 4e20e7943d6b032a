"""Opening the search index for a page. A long build goes on in a thread, so that the page can show its progress."""

import threading
from concurrent.futures import Future, wait

from corpusmill.config.home import Home
from corpusmill.warehouse.search import Folding, SearchIndex, open_index

_FILES_WAITED_FOR = 8  # Each takes about a second.


class StillIndexing(Exception):
    def __init__(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class _Opening(Future[SearchIndex]):
    done_files = total_files = 0

    def run(self, home: Home, folding: Folding) -> None:
        try:
            self.set_result(open_index(home, folding=folding, progress=self._note))
        except Exception as error:
            self.set_exception(error)

    def _note(self, stage: str, done: int, total: int, detail: str = "") -> None:
        self.done_files, self.total_files = done, total


class Indexes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._running: dict[Folding, _Opening] = {}
        self._lock = threading.Lock()

    def open(self, folding: Folding) -> SearchIndex:
        """The index of the table as it is now, unless that is many files away."""
        with self._lock:
            if is_new := folding not in self._running:
                self._running[folding] = _Opening()
                threading.Thread(target=self._running[folding].run, args=(self._home, folding), daemon=True).start()
            opening = self._running[folding]
        while wait([opening], 0.1).not_done:
            if opening.total_files - opening.done_files > _FILES_WAITED_FOR:
                raise StillIndexing(opening.done_files, opening.total_files)
        with self._lock:
            if self._running.get(folding) is opening:
                del self._running[folding]
        index = opening.result()
        # One that began earlier may have missed a commit.
        return index if is_new else open_index(self._home, folding=folding)
