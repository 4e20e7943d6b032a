"""The whole of `import`.

python benchmarks/importing.py peer DATA PYTHON    beside datatrove, run by the Python of its own environment
python benchmarks/importing.py scale DATA [COUNT]  time and memory as the warehouse grows to 500,000 articles
"""

import gzip
import json
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from measure import corpusmill, measure

GROUP_BY = "SELECT outlet, category, count(*) FROM articles GROUP BY ALL"


def real_articles(data: Path, language: str = "ro") -> list[dict]:
    with gzip.open(data / f"news/{language}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def synthetic_articles(data: Path, language: str = "ro") -> Iterator[dict]:
    """Real sentences dealt out at random, 2,300 characters an article. One in twenty is an edited copy."""
    bodies = {article["body"] or "" for article in real_articles(data, language)}
    sentences = sorted(
        {found for body in bodies for found in re.split(r"(?<=[.!?])\s+", body) if 40 < len(found) < 400}
    )
    chance, previous = random.Random(1), ""
    for number in range(sys.maxsize):
        body = "\n".join(" ".join(chance.sample(sentences, 2)) for _ in range(chance.randint(3, 12)))
        yield {
            "title": chance.choice(sentences)[:70],
            "body": f"{previous} Atât se știe deocamdată." if number % 20 == 19 else body,
            "url": f"https://ziar{number % 26}.example/stiri/{number}",
            "category": chance.choice(["sport", "politica", "economie", "monden", "justitie"]),
            "date": f"{2015 + number % 10}-{1 + number % 12:02}-{1 + number % 28:02}T10:00:00+02:00",
        }
        previous = body


def write(articles: Iterator[dict], count: int, path: Path) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(article, ensure_ascii=False) + "\n" for article in islice(articles, count))
    return path


def beside_peer(work: Path, data: Path, python: str) -> None:
    file, count = data / "news/ro.jsonl.gz", len(real_articles(data))
    runs = [corpusmill(work / f"home{turn}", "import", file, "--language", "ro") for turn in range(3)]
    ours = sorted(runs, key=lambda run: run.cpu)[1]
    peer = float(measure(python, Path(__file__).with_name("datatrove_minhash.py"), file).output)
    print(f"corpusmill import, start-up included: {ours}; {count / ours.cpu:,.0f} articles a CPU-second")
    print(f"datatrove MinHash, start-up left out: {peer:.1f} CPU-s; {count / peer:,.0f} articles a CPU-second")
    print(f"{peer / ours.cpu:.1f}x (target: 12x), on {ours.cpu / ours.wall:.1f} cores")


def at_scale(work: Path, data: Path, count: str = "500000") -> None:
    articles, file = synthetic_articles(data), work / "articles.jsonl"
    for size in (int(count) // 10, int(count)):
        home = work / f"home{size}"
        run = corpusmill(home, "import", write(articles, size, file), "--language", "ro")
        print(
            f"{size:,} articles: {run}; {run.cpu / size * 1e6:.0f} µs each (target: linear, under 2 GB). {run.output}"
        )
    print(f"1,000 more: {corpusmill(home, 'import', write(articles, 1000, file), '--language', 'ro')}")
    print(f"GROUP BY outlet, category: {corpusmill(home, 'sql', GROUP_BY)} (target: under 1 s)")
    sizes = {
        name: sum(path.stat().st_size for path in (home / name).rglob("*")) >> 20 for name in ("archive", "tables")
    }
    print(f"MB on disk: {sizes}")


if __name__ == "__main__":
    modes = {"peer": beside_peer, "scale": at_scale}
    if len(sys.argv) < 3 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        modes[sys.argv[1]](Path(folder), Path(sys.argv[2]), *sys.argv[3:])
