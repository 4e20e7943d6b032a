"""How much text crosses a release's splits: `python benchmarks/excerpts.py SCRATCH_DATA_FOLDER LANGUAGE [BENCHMARK]`.

The folder holds real articles, and is changed: 150 excerpts are imported into it, each a run of 10% to 60% of a story's
words from any place. A held-out row lies mostly inside a training row if that has over half of its runs of 8 words.
This count is exact, and shares no code with the release. With a benchmark, the rows that overlap it are counted too.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.dataset as ds

import corpusmill
from corpusmill.config.settings import Settings

PLANTED, RUN = 150, 8


def runs(text: str) -> set[int]:
    words = re.findall(r"\w+", text.lower())
    return set(map(hash, zip(*(words[start:] for start in range(RUN)), strict=False)))


def mostly_inside(rows: list[dict]) -> set[str]:
    held = {row["id"]: runs(row["body"]) for row in rows if row["split"] != "train"}
    wanted, holders = set().union(*held.values()), defaultdict(list)
    for row in rows:
        for run in runs(row["body"]) & wanted if row["split"] == "train" else ():
            holders[run].append(row["id"])
    shared = {key: Counter(one for run in own & holders.keys() for one in holders[run]) for key, own in held.items()}
    return {key for key, counts in shared.items() if max(counts.values(), default=0) > len(held[key]) / 2}


def plant(corpus: corpusmill.Corpus, language: str) -> None:
    chance, file = random.Random(0), corpus.path / f"excerpts-{language}.jsonl"
    query = "SELECT id, body FROM articles WHERE language = ? AND words >= 200 AND outlet <> 'planted' ORDER BY id"
    with file.open("w", encoding="utf-8") as stream:
        for story, body in chance.sample(corpus.sql(query, [language]).fetchall(), PLANTED):
            words = body.split(" ")
            length = int(len(words) * chance.uniform(0.1, 0.6))
            start = chance.randint(0, len(words) - length)
            print(json.dumps({"body": " ".join(words[start : start + length]), "planted_from": story}), file=stream)
    corpus.import_files([file], language=language, outlet="planted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("language")
    parser.add_argument("benchmark", type=Path, nargs="?")
    options = parser.parse_args()
    corpus, language = corpusmill.open(options.folder), options.language
    plant(corpus, language)
    unchecked = corpusmill.Corpus(options.folder, settings=Settings({"release": {"drop_crossing": False}}))
    for name, maker in (("unchecked", unchecked), ("checked", corpus)):
        made = maker.release(f"{name}-{language}", language=language)
        rows = ds.dataset(made.folder / "data").to_table(["id", "split", "body", "planted_from"]).to_pylist()
        splits = {row["id"]: row["split"] for row in rows}
        planted = [row for row in rows if row["planted_from"]]
        crossing = sum(splits.get(row["planted_from"], row["split"]) != row["split"] for row in planted)
        inside = mostly_inside([row for row in rows if not row["planted_from"]])
        print(f"{name}: {made.rows:,} rows, {len(planted)} planted, of which {crossing} cross splits;", end=" ")
        print(f"{len(inside)} real held-out rows lie mostly inside a training row; {made.manifest.funnel.left_out}")
    if options.benchmark:
        made = corpus.release(f"overlap-{language}", language=language, exclude_overlap=options.benchmark)
        print(made.manifest.benchmarks)


if __name__ == "__main__":
    main()
