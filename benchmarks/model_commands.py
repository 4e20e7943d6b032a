"""Time the commands for models on a release of news, and on ten times it.

    OMP_NUM_THREADS=1 python benchmarks/model_commands.py RELEASE SCRATCH_FOLDER

The larger release repeats each article with its words shuffled. The model is `tiny`, and the cache starts empty.
"""

import argparse
import csv
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measure import corpusmill

from corpusmill.records import SPLITS

ARTICLES, TEXTS = 25, 100  # To evaluate, and to write, at the usual size.


def enlarge(release: Path, folder: Path, times: int) -> Path:
    chance = random.Random(0)
    (folder / "data").mkdir(parents=True)
    for split in SPLITS:
        rows = pq.read_table(sorted(release.glob(f"data/{split}-*.parquet")), columns=["title", "body", "category"])
        words = [body.split(" ") for body in rows["body"].to_pylist()]
        for copy in range(times):
            bodies = pa.array(" ".join(chance.sample(one, len(one)) if copy else one) for one in words)
            pq.write_table(rows.set_column(1, "body", bodies), folder / "data" / f"{split}-{copy:05}.parquet")
    return folder


def time_commands(release: Path, work: Path, times: int) -> None:
    os.environ["CORPUSMILL_CACHE"] = str(work / "cache")
    model, saved, limit = work / "model", work / "scores", ["--limit", ARTICLES * times]
    one_step = ["--release", release, "--base", "tiny", "--max-steps", 1, "--set", "validation_examples=1"]
    variant = ["--variants", "pretrained-category", "--out", work / "variants"]
    measures = ["--metrics", "perplexity,bleu,rouge1", "--out", work / "comparison"]
    commands = {
        "train, one step": ["train", "filipino-psa", *one_step, "--out", model],
        "evaluate": ["evaluate", model, *limit, "--max-tokens", 200, "--out", saved],
        "generate": ["generate", model, "--count", TEXTS * times, "--max-tokens", 100],
        "rating sheet": ["rating", "sheet", saved, "--articles", ARTICLES * times, "--out", work / "sheet.csv"],
        "reproduce filipino, one variant": ["reproduce", "filipino", *one_step, *variant, *limit],
        "reproduce romanian": ["reproduce", "romanian", model, "--against", model, *limit, *measures],
    }
    for name, command in commands.items():
        print(f"{times}x {name}: {corpusmill(work / 'home', *command)}", flush=True)
    tally = ["rating", "tally", fill_in(work / "sheet.csv"), "--key", work / "sheet.key.jsonl"]
    print(f"{times}x rating tally: {corpusmill(work / 'home', *tally)}")


def fill_in(sheet: Path) -> Path:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"rating": 1 + number % 5} for number, row in enumerate(csv.DictReader(file))]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    args = parser.parse_args()
    for times in args.times:
        work = args.folder / f"{times}x"
        time_commands(enlarge(args.release, work / "release", times), work, times)
