"""An import of 20,000 articles into a large warehouse. Usage: python benchmarks/scaling.py DATA [STORED...]

The stored articles are a stand-in. Each table file has one real row, and an index part with the random keys of 4,000.
"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from importing import synthetic_articles, write

import corpusmill
from corpusmill.config.settings import Settings
from corpusmill.warehouse.storage import index
from corpusmill.warehouse.storage.store import Store

ROWS_A_FILE, KEYS_A_ROW = 4000, 26


def stand_in(corpus: corpusmill.Corpus, one_row: Path, stored: int) -> None:
    corpus.import_files(one_row, language="ro")
    store, chance = Store(corpus.home, Settings(), "news"), np.random.default_rng(1)
    first = store.table.segments.last()
    part = index._MappedPart(first).part
    for number in range(2, stored // ROWS_A_FILE + 2):
        (segment := store.table.segments.path(number)).hardlink_to(first)
        keys = np.sort(chance.integers(0, 2**64, ROWS_A_FILE * KEYS_A_ROW, np.uint64))
        replace(part, keys=keys, key_rows=np.zeros(len(keys), np.int32)).save(index.part_path(segment))
    with store.writing():
        pass


def cpu(who: int) -> float:
    return sum(resource.getrusage(who)[:2])


def main(data: Path, sizes: list[int]) -> None:
    commit, locked = Store.commit, []

    def timed(*arguments, **options):
        start = time.process_time()
        commit(*arguments, **options)
        locked.append(time.process_time() - start)

    Store.commit = timed
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    articles, least = synthetic_articles(data), None
    with tempfile.TemporaryDirectory() as folder:
        one_row, file = write(articles, 1, Path(folder, "one.jsonl")), write(articles, 20_000, Path(folder, "a.jsonl"))
        for stored in sizes:
            with tempfile.TemporaryDirectory() as home:
                stand_in(corpus := corpusmill.open(home), one_row, stored)
                locked.clear()
                before = cpu(resource.RUSAGE_SELF), cpu(resource.RUSAGE_CHILDREN)
                corpus.import_files(file, language="ro")
                parent = cpu(resource.RUSAGE_SELF) - before[0]
                total = parent + cpu(resource.RUSAGE_CHILDREN) - before[1]
                least = least or total
                [(rows,)] = corpus.sql("SELECT count(*) FROM articles").fetchall()
                print(
                    f"{stored:,} stored: {total:.1f} CPU-s, {total / least:.2f}x the first; {sum(locked):.1f} s under "
                    f"the lock; the parent's share {parent / total:.0%}; a query counts {rows:,} rows"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(int, sys.argv[2:])) or [60_000, 1_000_000, 10_000_000])
