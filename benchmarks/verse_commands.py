"""The time and memory of each command for poems and haiku, start-up included, with tiny models and a scripted judge.

`--set rows=N` changes the number of poems and of haiku, which is 2,000. `--set only=TEXT` times only the
commands with that text in their names. A toy run times only the two scorers.
"""

import os
from collections.abc import Iterator
from itertools import count
from operator import or_
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Bench, Figure
from benchmarks.support.articles import write
from benchmarks.support.measure import corpusmill
from benchmarks.support.verse import Rows, verse_rows
from tests.haiku.poet import Poet
from tests.llm_server import LlmServer
from tests.poems.samples import random_rows

Commands = dict[str, list[object]]
PROSE = "Chiều nay gió thổi qua làng, và mẹ tôi ngồi vá áo bên cửa sổ. "
TINY = ["--base", "tiny", "--max-steps", 5]


def run(bench: Bench) -> Iterator[Figure]:
    rows = bench.count("rows", 2000, 20)
    with LlmServer(Poet()) as llm, patch.dict(os.environ, CORPUSMILL_CACHE=str(bench.work / "cache")):
        commands = poem_commands(bench, rows) | haiku_commands(bench, rows, llm.url)
        for name in bench.size(
            [name for name in commands if bench.options.get("only", "") in name], ["poem score", "haiku check"]
        ):
            measured = corpusmill(bench.work / "home", *commands[name])
            yield Figure(name, measured.cpu, "CPU-s")
            yield Figure(f"{name}, peak memory", measured.peak_mb, "MB")


def sample(bench: Bench, name: str, made_up: Rows, size: int) -> Path:
    return write(verse_rows(bench, name, made_up, size), size, bench.work / f"{name}-{size}.jsonl")


def poem_commands(bench: Bench, rows: int) -> Commands:
    poems, work = sample(bench, "vi_poems", random_rows(5), rows), bench.work
    release, model = ["--release", work / "poems"], work / "poet"
    return {
        "poem score": ["poem", "score", poems, "--format", "jsonl"],
        "import --kind poem": ["import", poems, "--kind", "poem", "--language", "vi"],
        "release --kind poem": ["release", "poems", "--kind", "poem", "--language", "vi", "--out", release[1]],
        "poem pairs": ["poem", "pairs", *release, "--offline", "--out", work / "pairs.jsonl"],
        "poem export": ["poem", "export", *release, "--out", work / "hosted"],
        "train vietnamese-poems": ["train", "vietnamese-poems", *release, *TINY, "--out", model],
        "poem write": ["poem", "write", "mùa thu", "--lines", 8, "-n", rows // 20, "--model", model],
        "poem rewrite": ["poem", "rewrite", PROSE * min(rows // 66, 300), "--model", model],
        "poem evaluate": ["poem", "evaluate", model, "--limit", max(rows // 200, 1)],
    }


def haiku_commands(bench: Bench, rows: int, llm: str) -> Commands:
    made_up = [{"text": "古池や蛙飛び込む水の音"}]
    haiku, entries = (sample(bench, "ja_haiku", made_up, size) for size in (rows, rows // 10))
    release, model, judge = bench.work / "haiku", bench.work / "haijin", ["--llm", "judge", "--llm-url", llm]
    contest, theme = bench.work / "contest.jsonl", ["--theme", "車のある暮らし"]
    prizes = ({"theme": number % 2 == 0, "prize": "" if number % 10 else "honorable"} for number in count())
    write(map(or_, verse_rows(bench, "ja_haiku", made_up, rows // 10), prizes), rows, contest)
    return {
        "haiku kigo": ["haiku", "kigo", sample(bench, "kigo", [], rows * 2 // 5)],
        "haiku check": ["haiku", "check", haiku, "--format", "jsonl"],
        "import --kind haiku": ["import", haiku, "--kind", "haiku", "--language", "ja"],
        "release --kind haiku": ["release", "haiku", "--kind", "haiku", "--language", "ja", "--out", release],
        "haiku select": ["haiku", "select", entries, *theme, "--top", 30, *judge],
        "haiku select, from the warehouse": ["haiku", "select", *theme, *judge],
        "haiku evaluate": ["haiku", "evaluate", contest, *theme, *judge],
        "haiku questionnaire": ["haiku", "questionnaire", entries, *theme, "--out", bench.work / "sheet.csv"],
        "train haiku": ["train", "haiku", "--release", release, *TINY, "--out", model],
        "haiku generate": ["haiku", "generate", model, "--samples", rows // 10],
    }
