"""The poem scorer against its targets.

Usage: python benchmarks/poems.py DATA

DATA holds vi_logged_generations.jsonl.gz, vi_poems.jsonl.gz and truyen_kieu.txt.
"""

import gzip
import json
import random
import sys
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import fmean

from measure import measure

from corpusmill.kinds.poems.prosody.forms import FORMS, FREE_VERSE
from corpusmill.kinds.poems.prosody.lines import lines_of, plain_text, read_stanzas
from corpusmill.kinds.poems.prosody.scoring import score_poem


def rows_of(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def agreement(rows):
    runs = defaultdict(list)
    for row in rows:
        runs[row["run"]].append(score_poem(row["poem"], row["genre"], "paper").score - row["score"])
    close = sum(abs(error) <= 0.01 for errors in runs.values() for error in errors)
    print(f"Paper rules within 0.01 of the authors' scorer: {close} of {len(rows)} (target 95%)")
    print(f"Largest error in a run's mean: {max(abs(fmean(errors)) for errors in runs.values()):.4f} (target 0.01)")


def kieu(text):
    lines, chance = text.strip().splitlines(), random.Random(0)
    shorts, longs = (chance.sample(half, len(half)) for half in (lines[::2], lines[1::2]))
    cleaned = score_poem(plain_text(read_stanzas(text)), "luc bat", "paper").score
    print(f"Truyện Kiều: {score_poem(text).score:.3f} (target 0.95); cleaned, under the paper's rules: {cleaned:.3f}")
    for name, shuffled in {
        "lines shuffled": chance.sample(lines, len(lines)),
        "shuffled, but still 6 and 8 in turn": [line for pair in zip(shorts, longs, strict=True) for line in pair],
    }.items():
        print(f"  {name}: {score_poem(chr(10).join(shuffled), 'luc bat').score:.3f}")


def share_in_form(row):
    lines = lines_of(read_stanzas(row["text"]))
    return fmean(len(line) == length for line, length in zip(lines, cycle(FORMS[row["genre"]].lengths)))


def genres(rows):
    labelled = [row for row in rows if row["genre_source"] == "source"]
    fixed = [row for row in labelled if row["genre"] in FORMS]
    for name, chosen in {
        "at least half of the lines in form (target 99.7%)": [row for row in fixed if share_in_form(row) >= 0.5],
        "at least 80% of the lines in form (target 99.7%)": [row for row in fixed if share_in_form(row) >= 0.8],
        "all with one of the five labels": fixed,
        "labelled as any other form, wanting free verse": [row for row in labelled if row["genre"] not in FORMS],
    }.items():
        right = fmean(
            score_poem(row["text"]).genre == (row["genre"] if row["genre"] in FORMS else FREE_VERSE) for row in chosen
        )
        print(f"Genre, {name}: {right:.2%} of {len(chosen):,}")


def speed(rows, path):
    lines = fmean(len(lines_of(read_stanzas(row["text"]))) for row in rows)
    for rules in ("standard", "paper"):
        started = time.process_time()
        for row in rows:
            score_poem(row["text"], row["genre"], rules)
        rate = len(rows) / (time.process_time() - started)
        print(f"{rules} rules: {rate:,.0f} poems a CPU second, of {lines:.1f} lines each (target 7,500)")
    command = [sys.executable, "-m", "corpusmill", "poem", "score", path, "--format", "jsonl"]
    quickest = min(measure(*command).cpu for _ in range(3))
    print(f"The whole command, with start-up and reading, at best of three: {len(rows) / quickest:,.0f} (target 7,500)")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    agreement(rows_of(data / "vi_logged_generations.jsonl.gz"))
    kieu((data / "truyen_kieu.txt").read_text("utf-8"))
    poems = rows_of(data / "vi_poems.jsonl.gz")
    genres(poems)
    speed(poems, data / "vi_poems.jsonl.gz")
