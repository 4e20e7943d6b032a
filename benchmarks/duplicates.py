"""Copies found and distinct stories merged, against exact Jaccard. Usage: python benchmarks/duplicates.py DATA"""

import gzip
import json
import random
import re
import sys
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

from measure import corpusmill

SAMPLE = 3000
LEADS = {
    "ro": "Noi amănunte au ieșit la iveală în cursul acestei dimineți.",
    "fil": "May bagong detalyeng lumabas tungkol dito ngayong umaga.",
}
CREDITS = {
    "ro": "Materialul a fost preluat cu acordul redacției, în 12 martie 2024.",
    "fil": "Muling inilathala ang ulat na ito nang may pahintulot noong Marso 12, 2024.",
}


def without_diacritics(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def jaccard(one: str, other: str) -> float:
    texts = (re.findall(r"\w+", without_diacritics(text).lower()) for text in (one, other))
    first, second = ({tuple(words[i : i + 5]) for i in range(max(1, len(words) - 4))} for words in texts)
    return len(first & second) / len(first | second)


def edits(body: str, language: str) -> dict[str, str]:
    rest = re.split(r"(?<=[.!?])\s+", body, maxsplit=1)[-1]
    return {
        "changed lead": f"{LEADS[language]} {rest}",
        "added credit": f"{body}\n{CREDITS[language]}",
        "other diacritics": without_diacritics(body),
    }


def run(data: Path, language: str, home: Path) -> None:
    def sql(query: str) -> list[dict]:
        lines = corpusmill(home, "sql", query, "--format", "jsonl").output.split("\n")
        return [json.loads(line) for line in lines if line]

    corpusmill(home, "import", data / f"news/{language}.jsonl.gz", "--language", language)
    kept = [row["body"] for row in sql("SELECT body FROM articles")]
    merged = sql("SELECT r.body AS copy, a.body, r.detail FROM rejects r JOIN articles a ON a.id = r.duplicate_of")
    unlike = Counter(row["detail"].split(" 0")[0] for row in merged if jaccard(row["copy"], row["body"]) < 0.7)
    share = unlike.total() / (len(kept) + unlike.total())
    print(f"{language}: {len(kept):,} kept, {len(merged):,} merged; merged below Jaccard 0.7: {dict(unlike)}")
    print(f"  distinct stories merged: {share:.3%} (target: under 0.1%)")

    file = home / "copies.jsonl.gz"
    with gzip.open(file, "wt", 1, encoding="utf-8") as lines:
        for body in random.Random(1).sample(kept, SAMPLE):
            for edit, copy in edits(body, language).items():
                if copy != body and jaccard(body, copy) >= 0.8:
                    print(json.dumps({"body": copy, "edit": edit}), file=lines)
    corpusmill(home, "import", file, "--language", language)
    outcomes = "SELECT edit, duplicate_of FROM rejects UNION ALL SELECT edit, NULL FROM articles"
    for row in sql(f"SELECT edit, count(*) AS n, count(duplicate_of) AS found FROM ({outcomes}) GROUP BY 1 ORDER BY 1"):
        if row["edit"]:
            print(f"  {row['edit']}: {row['found'] / row['n']:.2%} of {row['n']:,} found (target: 98%)")


if __name__ == "__main__":
    for code in LEADS:
        with tempfile.TemporaryDirectory() as folder:
            run(Path(sys.argv[1]), code, Path(folder))
