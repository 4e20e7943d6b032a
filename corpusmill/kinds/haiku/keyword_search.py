"""The best-scored haiku that hold each of some keywords.

Decompressing 100 million texts takes far longer than a search should, so each segment has a derived copy of its texts:
uncompressed, in UTF-16, and best first. A search reads each copy only down to the score that it has to beat.
"""

import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from operator import neg
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.warehouse.storage.segments import Segments, read_segment

_UTF16 = "utf-16-le"
_SAMPLE_CHARACTERS = 2000
_READ_AHEAD = 8  # Copies.
_ADVICE_BYTES = 1 << 19  # Linux reads only so much ahead for each call.
_UNSCORED = float(np.finfo(np.float32).min)


class Found(NamedTuple):
    id: str
    text: str
    score: float | None


def search_keywords(
    home: Home, keywords: Sequence[str], limit: int, on_segment: Callable[[int, int], None] | None = None
) -> dict[str, list[Found]]:
    """Up to `limit` haiku for each keyword, best first. Unscored ones come last, and ties go to the earlier row."""
    require_haiku(home)
    searches = {keyword: _Search(keyword, limit) for keyword in keywords}
    for texts in _texts_by_segment(home, on_segment):
        for search in searches.values():
            search.look_in(texts)
    return {keyword: search.results() for keyword, search in searches.items()}


def require_haiku(home: Home) -> None:
    home.require()
    paths = Segments(home.tables / "haiku").paths()
    if not any(read_segment(path, ["reason"])["reason"].null_count for path in paths):
        raise CorpusmillError(
            f'There are no haiku in {home.root}. Give a file of candidates, or import some with `kind="haiku"`.'
        )


class _Texts:
    """One segment's kept haiku, best first, each text ended by a line break."""

    def __init__(self, rows: pa.RecordBatch) -> None:
        self.ids, self.texts = rows["id"], rows["text"]
        self.scores: NDArray[np.float32] = rows["score"].to_numpy()
        _, starts, units = self.texts.buffers()
        self._byte_starts = np.frombuffer(starts, np.int32, len(rows) + 1)
        self._units = np.frombuffer(units, np.uint16)
        self._sample = self._units[:_SAMPLE_CHARACTERS]

    def holding(self, word: NDArray[np.uint16], score_to_beat: float) -> list[int]:
        rows = bisect_left(self.scores, -score_to_beat, key=neg)
        units = self._units[: self._byte_starts[rows] // 2]
        if len(units) < len(word):
            return []
        # Most of the time goes on listing the places of one character, so that is the word's rarest.
        rarest = int((self._sample == word[:, None]).sum(1).argmin())
        places = np.flatnonzero(units[rarest : rarest + len(units) - len(word) + 1] == word[rarest])
        for offset, unit in enumerate(word):
            if len(places) and offset != rarest:
                places = places[units[places + offset] == unit]
        starts = (2 * places).astype(np.int32)
        return list(dict.fromkeys((self._byte_starts.searchsorted(starts, "right") - 1).tolist()))


class _Search:
    def __init__(self, keyword: str, limit: int) -> None:
        self._word, self._limit = np.frombuffer(keyword.encode(_UTF16), np.uint16), limit
        self._best: list[tuple[float, int, bytes]] = []

    def look_in(self, texts: _Texts) -> None:
        score_to_beat = self._best[-1][0] if len(self._best) == self._limit else -np.inf
        rows = texts.holding(self._word, score_to_beat)[: self._limit]
        if rows:
            self._best += [(float(texts.scores[row]), texts.ids[row].as_py(), texts.texts[row].as_py()) for row in rows]
            self._best = sorted(self._best, key=lambda one: -one[0])[: self._limit]

    def results(self) -> list[Found]:
        return [
            Found(f"{row_id:016x}", text.decode(_UTF16)[:-1], None if score == _UNSCORED else float(f"{score:.7g}"))
            for score, row_id, text in self._best
        ]


def _texts_by_segment(home: Home, on_segment: Callable[[int, int], None] | None) -> Iterator[_Texts]:
    folder = home.tables / "haiku"
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only folder can still be searched.
            stack.enter_context(FileLock(home.state / "haiku.lock"))
        copies = {segment: _copy_path(segment) for segment in Segments(folder).paths()}
        with suppress(OSError):
            for outdated in set(folder.glob(".texts/*")) - set(copies.values()):
                outdated.unlink()
        ahead = list(copies.values())
        readers = stack.enter_context(ThreadPoolExecutor(1))
        for done, (segment, copy) in enumerate(copies.items(), 1):
            for later in ahead[done + _READ_AHEAD - 1 : done + _READ_AHEAD]:
                readers.submit(_read_ahead, later)
            if len(rows := _stored(copy) or _derived(segment, copy)):
                yield _Texts(rows)
            if on_segment:
                on_segment(done, len(copies))


def _copy_path(segment: Path) -> Path:
    status = segment.stat()
    return segment.parent / ".texts" / f"{segment.stem}-{status.st_size}-{status.st_mtime_ns}.arrow"


def _read_ahead(copy: Path) -> None:
    """Have the disk fetch a copy while earlier ones are searched. Page faults alone would leave it mostly idle."""
    if sys.platform == "linux":
        with suppress(OSError), copy.open("rb") as file:
            for start in range(0, copy.stat().st_size, _ADVICE_BYTES):
                os.posix_fadvise(file.fileno(), start, _ADVICE_BYTES, os.POSIX_FADV_WILLNEED)


def _stored(copy: Path) -> pa.RecordBatch | None:
    with suppress(OSError, pa.ArrowInvalid), pa.memory_map(str(copy)) as source:
        return pa.ipc.open_file(source).get_batch(0)
    return None


def _derived(segment: Path, copy: Path) -> pa.RecordBatch:
    table = read_segment(segment, ["id", "body", "score", "reason"])
    table = table.filter(table["reason"].is_null())
    scores = table["score"].fill_null(_UNSCORED).to_numpy()
    order = np.argsort(-scores, kind="stable")
    units = "\n".join([*table["body"].take(order).to_pylist(), ""]).encode(_UTF16)
    ends = 2 * np.flatnonzero(np.frombuffer(units, np.uint16) == ord("\n")) + 2
    starts = np.concatenate([[0], ends]).astype(np.int32)
    texts = pa.Array.from_buffers(pa.binary(), len(order), [None, pa.py_buffer(starts), pa.py_buffer(units)])
    ids = np.frombuffer(bytes.fromhex("".join(table["id"].to_pylist())), ">u8").astype(np.uint64)
    rows = pa.record_batch({"id": ids[order], "score": scores[order], "text": texts})
    with suppress(OSError), replacing(copy) as scratch, pa.ipc.new_file(str(scratch), rows.schema) as writer:
        writer.write_batch(rows)
    return rows
