"""Topic classification on MasakhaNEWS (Adelani et al.), through import, release, train, evaluate and label.

    python benchmarks/classifier.py FOLDER [validation|test] [LANGUAGE...]

FOLDER holds its tables as ibo-train.tsv, ibo-dev.tsv, ibo-test.tsv and so on.
"""

import csv
import json
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from measure import corpusmill

from corpusmill.training.evaluation.classification import calibration_error

TOPICS = ("business", "entertainment", "health", "politics", "religion", "sports", "technology")
CODES = {"ibo": "ig", "lin": "ln", "pcm": "pcm", "sna": "sn"}
ANSWER = "predicted_confidence, (predicted_category = category)::INT"
SHOWN = ("documents", "weighted_f1", "macro_f1", "baseline_weighted_f1", "calibration_error")


def main(folder: Path, split: str, languages: list[str]) -> None:
    f1, answers = [], []
    for language in languages:
        with TemporaryDirectory() as scratch:
            home, model, code = Path(scratch, "data"), Path(scratch, "model"), CODES.get(language, language)
            home.mkdir()
            classes = "".join(f'{topic} = ["{topic}"]\n' for topic in TOPICS)
            (home / "corpusmill.toml").write_text(f"[languages.{code}.categories]\n{classes}")
            files = sorted(folder.glob(f"{language}-*.tsv"))
            imported = corpusmill(home, "import", *files, "--language", code, "--keep-splits")
            corpusmill(home, "release", "news", "--language", code)
            trained = corpusmill(home, "train", "classifier", "--release", "news", "--out", model)
            scores = json.loads(corpusmill(home, "evaluate", model, "--split", split, "--format", "json").output)
            labelled = corpusmill(home, "label", model)
            query = f"SELECT {ANSWER} FROM articles WHERE split = '{split}' AND category IS NOT NULL"
            answers += list(csv.reader(corpusmill(home, "sql", query, "--format", "csv").output.splitlines()))[1:]
        f1.append(scores["weighted_f1"])
        print(language, imported.output, sep="\n")
        print(*(f"{name} {scores[name]:.4g}" for name in SHOWN), sep=", ")
        print(f"train: {trained}; label: {labelled}\n", flush=True)
    confidence, right = np.array(answers, float).T
    print(f"Mean weighted F1 {mean(f1):.4f}; pooled calibration error {calibration_error(confidence, right):.3f}")
    for low, high in ((0, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1.01)):
        among = (confidence >= low) & (confidence < high)
        print(f"From {low}: {among.sum()} rows, said {confidence[among].mean():.3f}, right {right[among].mean():.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "test", sys.argv[3:] or list(CODES))
