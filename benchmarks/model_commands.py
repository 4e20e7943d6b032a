"""The commands for models, on a release of news and on ten times it, and the paired test's error rates.

The larger release has ten times the articles, and the commands score and write ten times as many. The model is `tiny`,
and the cache starts empty. The commands run in this process, so the import of torch is timed apart, as start-up.
Each calls the Python API's function of the same name.
`--set articles=N` is the size of the smaller release, and 0 leaves the commands out.

The paired test is tried on made-up losses, where the truth is known. Its peer is the rule of version 0.1.0, by which
any lower score wins. `--set trials=N` is the number of comparisons of each kind.

`--set thread_steps=N` trains for N steps on all cores, with our setting for waiting threads and with OpenMP's own:
first alone, so run it on an idle machine, and then beside a busy process for each core.
"""

import csv
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from typer.testing import CliRunner

from benchmarks.harness import Bench, Figure
from benchmarks.support.articles import synthetic_articles, write
from benchmarks.support.measure import corpusmill
from corpusmill.cli.main import app
from corpusmill.config.model_record import ModelRecord
from corpusmill.parallel import core_count
from corpusmill.training.evaluation.comparison import SIGNIFICANCE, paired_test
from corpusmill.training.evaluation.scores import Sample


def run(bench: Bench) -> Iterator[Figure]:
    yield from error_rates(bench.count("trials", 400, 2))
    if steps := bench.count("thread_steps", 0, 0):
        yield from threads(bench, steps)
    if articles := bench.count("articles", 1000, 20):
        for times in bench.size((1, 10), (1,)):
            work = bench.work / f"{times}x"
            with patch.dict(os.environ, CORPUSMILL_CACHE=str(work / "cache"), CORPUSMILL_HOME=str(work / "home")):
                release = write_release(bench, work / "release", articles * times)
                for name, command in commands(bench, release, work, articles, times):
                    yield Figure(f"{name}, on {articles * times:,} articles", seconds(command), "CPU-s")
        if not bench.toy:
            start = corpusmill(work / "home", "generate", work / "model", "--max-tokens", 1)
            yield Figure("Start-up and one token", start.cpu, "CPU-s")


def error_rates(trials: int, documents: int = 100) -> Iterator[Figure]:
    """Documents differ by 0.2 bits a byte and widely in length. Two models differ on each by 0.02, beside the gain."""
    random = np.random.default_rng(0)
    for gain, what in (
        (0, "An equal model is promoted"),
        (0.01, "A model that is 0.01 bits a byte better is promoted"),
    ):
        found = []
        for _ in range(trials):
            sizes, rates = random.lognormal(7, 0.7, documents), random.normal(1.5, 0.2, documents)
            samples = (
                Sample(
                    np.column_stack([bits * sizes, sizes]), lambda totals: totals[0] / totals[1], np.arange(documents)
                )
                for bits in (rates, rates + random.normal(-gain, 0.02, documents))
            )
            found.append(paired_test(*samples))
        promoted = np.mean([one.value < 0 and one.p_value < SIGNIFICANCE for one in found])
        lower = np.mean([one.value < 0 for one in found])
        yield Figure(what, promoted, "%", lower, "any lower score", at_most=None if gain else SIGNIFICANCE)


def threads(bench: Bench, steps: int) -> Iterator[Figure]:
    release = write_release(bench, bench.work / "threads", 200)
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}

    def training_seconds(out: Path, **env: str) -> float:
        with patch.dict(os.environ, plain | env, clear=True, CORPUSMILL_CACHE=str(bench.work / "cache")):
            flags = ["--release", release, "--base", "tiny", "--max-steps", steps, "--out", out]
            corpusmill(bench.work / "home", "train", "romanian-scratch", *flags)
        return ModelRecord.find(out).outcome.seconds

    for machine, rivals in (("an idle", 0), ("a busy", core_count())):
        with ExitStack() as stack:
            for _ in range(rivals):
                stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
            ours = training_seconds(bench.work / f"ours-{rivals}")
            theirs = training_seconds(bench.work / f"theirs-{rivals}", GOMP_SPINCOUNT="300000")
        yield Figure(f"{steps} steps on {machine} machine", ours, "s", theirs, "OpenMP's default")


def write_release(bench: Bench, folder: Path, count: int) -> Path:
    (folder / "data").mkdir(parents=True)
    articles = synthetic_articles(bench)
    for split, share in {"train": 0.8, "validation": 0.1, "test": 0.1}.items():
        rows = [
            {"title": one["title"], "body": one["body"], "category": number % 5, "language": "ro"}
            for number, one in enumerate(islice(articles, round(share * count)))
        ]
        pq.write_table(pa.Table.from_pylist(rows), folder / "data" / f"{split}-00000.parquet")
    return folder


def commands(bench: Bench, release: Path, work: Path, articles: int, times: int) -> Iterator[tuple[str, list]]:
    model, saved, sheet = work / "model", work / "scores", work / "sheet.csv"
    count, tokens = bench.size(10, 2) * times, ["--max-tokens", bench.size(200, 4)]
    limit = ["--limit", count]
    one_step = ["--release", release, "--base", "tiny", "--max-steps", 1, "--set", "validation_examples=1"]
    yield "train, one step", ["train", "filipino-psa", *one_step, "--out", model]
    yield "evaluate", ["evaluate", model, *limit, *tokens, "--out", saved]
    yield "evaluate, two models", ["evaluate", model, model, *limit, "--metrics", "perplexity,fertility"]
    yield "generate", ["generate", model, "--count", 4 * count, *tokens]
    yield "rating sheet", ["rating", "sheet", saved, "--articles", count, "--out", sheet]
    yield "rating tally", ["rating", "tally", fill_in(sheet), "--key", work / "sheet.key.jsonl"]
    variant = ["--variants", "pretrained-category", "--out", work / "variants"]
    yield "reproduce filipino, one variant", ["reproduce", "filipino", *one_step, *variant, *limit]
    metrics = ["--metrics", bench.size("perplexity,bleu,rouge1", "perplexity")]
    yield "reproduce romanian", ["reproduce", "romanian", model, "--against", model, *limit, *metrics]

    text, pairs = write_test_files(release, work, 10 * count)
    yield "evaluate --text", ["evaluate", model, "--text", text]
    yield "evaluate --pairs", ["evaluate", model, "--pairs", pairs]
    short = ["--release", release, "--max-steps", bench.size(5, 1)]
    yield (
        "train romanian-scratch, a trial",
        ["train", "romanian-scratch", *short, "--base", "tiny", "--out", work / "ro"],
    )
    yield "train pretrain, a trial", ["train", "pretrain", *short, "--out", work / "new"]
    extended = ["--base", work / "ro", "--set", "extend_vocabulary=true", "--out", work / "adapted"]
    yield "train adapt with new tokens, a trial", ["train", "adapt", *short, *extended]
    yield "train classifier", ["train", "classifier", "--release", release, "--out", work / "topics"]
    yield "evaluate a classifier", ["evaluate", work / "topics"]
    if not bench.toy:
        stored = write(synthetic_articles(bench), articles * times, work / "articles.jsonl")
        corpusmill(work / "home", "import", stored, "--language", "ro")
        yield "label", ["label", work / "topics"]


def write_test_files(release: Path, work: Path, count: int) -> tuple[Path, Path]:
    """Lines of text, and pairs in which the bad sentence has its words in reverse."""
    bodies = pq.read_table(release / "data" / "test-00000.parquet")["body"].to_pylist()
    lines = [line for body in bodies for line in body.split("\n") if len(line[:100].split()) > 3][:count]
    (text := work / "text.txt").write_text("\n".join(lines), "utf-8")
    pairs = ({"good": line[:100], "bad": " ".join(line[:100].split()[::-1])} for line in lines)
    return text, write(pairs, count, work / "pairs.jsonl")


def seconds(command: list) -> float:
    import corpusmill.training.evaluation.evaluate  # noqa: F401

    start = sum(os.times()[:4])  # With its workers.
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return sum(os.times()[:4]) - start


def fill_in(sheet: Path) -> Path:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"rating": 1 + number % 5} for number, row in enumerate(csv.DictReader(file))]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    return sheet
