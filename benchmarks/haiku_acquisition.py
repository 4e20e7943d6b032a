"""Time acquisition on a synthetic table of haiku.

    python benchmarks/haiku_acquisition.py HOME [ROWS]

It makes the table in HOME if it is not there (100 million rows by default, about 10 GB), and otherwise only searches.
The rows are random words, written straight into the real schema in segments of the size that an import makes. They
have no archive behind them, so never run `rebuild` or `import` on that folder.
"""

import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measure import measure

from corpusmill.config.home import Home
from corpusmill.kinds.haiku.keyword_search import search_keywords
from corpusmill.warehouse.storage.segments import Segments

SEGMENT_ROWS = 80_000
PHRASES = 1_000_000
# The share of haiku that hold each. The paper had some 300,000 for a common word, and a few thousand for a rare one.
KEYWORDS = {
    "道": 2e-2, "車": 3e-3, "涼し": 3e-3, "家族": 1e-3, "夕日": 1e-3,
    "旅路": 2e-4, "速度": 3e-5, "エンジン": 3e-5, "ハンドル": 3e-5, "カーナビ": 1e-6,
}  # fmt: skip
# The worst case: nothing is found, so every text is read for each word. Half begin with a common kana.
ABSENT = [
    "のりもの酔い",
    "しんごう",
    "かそく",
    "はんどる",
    "たびじ",
    "駐車場",
    "高速道路",
    "助手席",
    "ワイパー",
    "給油所",
]
COLD = "Ten keywords, with none of the copy in the page cache"
KANA = "のやにしかるりなもてをたくけはとらきつうがすまれいさみばふこあ"


def phrases(random: np.random.Generator, morae: int) -> tuple[pa.Array, pa.Array]:
    """Texts and readings. A text averages 12.6 characters in all, as real haiku do."""

    def draw(alphabet: list[str], length: int) -> np.ndarray:
        weights = 1 / np.arange(3, len(alphabet) + 3)
        return random.choice(np.array(alphabet), (PHRASES, length), p=weights / weights.sum())

    length = morae - 1 - morae // 7
    kanji = [chr(code) for code in range(0x5000, 0x5C00)]
    letters = np.where(random.random((PHRASES, length)) < 0.45, draw(kanji, length), draw(list(KANA), length))
    letters[random.random(PHRASES) < 0.13, -1] = ""
    texts = letters.view(f"U{length}").ravel().tolist()
    for word, share in KEYWORDS.items() if morae == 7 else ():
        for place in random.integers(PHRASES, size=round(share * PHRASES)):
            texts[place] = word + texts[place][len(word) :]
    return pa.array(texts), pa.array(draw(list(KANA), morae).view(f"U{morae}").ravel().tolist())


def make(home: Home, rows: int) -> None:
    from corpusmill.warehouse.storage.rows import table_schema
    from corpusmill.warehouse.storage.setup import prepare_home

    prepare_home(home)
    segments = Segments(home.tables / "haiku")
    segments.create(schema := table_schema("haiku"))
    random = np.random.default_rng(0)
    pools = [phrases(random, morae) for morae in (5, 7, 5)]
    same = {"outlet": "synthetic", "language": "ja", "fetched_at": datetime.now(UTC), "split": "train", "batch": 0}
    same |= {"guessed": True, "morae": 17, "is_575": True, "kigo": "春", "season": "spring", "model": "synthetic"}
    blank = {field.name: pa.repeat(pa.scalar(same.get(field.name), field.type), SEGMENT_ROWS) for field in schema}
    for done in range(0, rows, SEGMENT_ROWS):
        picks = [(pool, random.integers(PHRASES, size=SEGMENT_ROWS)) for pool in pools]
        own = {
            "id": pa.array(np.frombuffer(random.bytes(8 * SEGMENT_ROWS).hex().encode(), "S16")).cast(pa.string()),
            "body": pc.binary_join_element_wise(*(pool[0].take(pick) for pool, pick in picks), ""),
            "reading": pc.binary_join_element_wise(*(pool[1].take(pick) for pool, pick in picks), " "),
            "score": pa.array(random.normal(-3, 0.5, SEGMENT_ROWS).round(4), pa.float32()),
        }
        segments.append(pa.table(blank | own, schema).slice(0, rows - done))


def search(home: Home, keywords: list[str]) -> None:
    found = search_keywords(home, keywords, 200)
    distinct = {haiku.id for some in found.values() for haiku in some}
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(f"{len(distinct):,} haiku; peak resident {peak:,.0f} MB")


def leave_page_cache(home: Home) -> None:
    for path in home.tables.glob("haiku/.texts/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    home = Home.find(sys.argv[1])
    if sys.argv[2:3] == ["--search"]:
        return search(home, sys.argv[3:])
    cases = {"Ten keywords": KEYWORDS, "Ten absent keywords": ABSENT}
    if not home.exists:
        start = time.process_time()
        make(home, int(sys.argv[2]) if sys.argv[2:] else 100_000_000)
        print(f"Made the table in {time.process_time() - start:.0f} CPU-s", flush=True)
        cases = {"The first search, which also copies the texts": KEYWORDS} | cases
    for name, keywords in (cases | {COLD: KEYWORDS}).items():
        if name == COLD:
            leave_page_cache(home)
        run = measure(sys.executable, Path(__file__), home.root, "--search", *keywords)
        print(f"{name}: {run.wall:.2f} s, {run.cpu:.2f} CPU-s; {run.output} (target: 5 s, 2,000 MB)", flush=True)


if __name__ == "__main__":
    main()
