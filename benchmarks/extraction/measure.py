"""Accuracy and speed of `corpusmill extract` beside trafilatura, on the sites that training never saw.

    uv run python benchmarks/extraction/measure.py PEER_PYTHON score_pages.py SET.jsonl.xz...

PEER_PYTHON is the interpreter of an environment with trafilatura and without py3langid, which slows it.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from page_sets import load_pages, load_scoring

TARGETS = {
    "zyte": {"f1": 0.975},
    "publishers": {"f1": 0.975, "title": 0.92},
    "newsrooms": {"f1": 0.95, "title": 0.9},
}
PEER = """
import json, sys, trafilatura
for line in open(sys.argv[1]):
    page = json.loads(line)
    found = trafilatura.bare_extraction(page["html"], url=page["url"], with_metadata=True, include_comments=False)
    fields = {"title": found.title, "body": found.text, "published_at": found.date} if found else {}
    print(json.dumps({"url": page["url"], **fields}))
"""


def run(command: list) -> tuple[list[dict], float]:
    """The rows that a command prints, and the CPU seconds of all its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return list(map(json.loads, output.splitlines())), sum(after[:2]) - sum(before[:2])


def run_both(pages: list[dict], peer: str, scoring: dict) -> dict[str, tuple[list[dict], float]]:
    with tempfile.TemporaryDirectory() as folder:
        warc, lines = Path(folder, "pages.warc.gz"), Path(folder, "pages.jsonl")
        scoring["write_warc"](pages, warc)
        lines.write_text("".join(json.dumps({"url": page["url"], "html": page["html"]}) + "\n" for page in pages))
        return {
            "corpusmill": run([sys.executable, "-m", "corpusmill", "extract", "--no-selectors", warc]),
            "trafilatura": run([peer, "-W", "ignore", "-c", PEER, lines]),
        }


def share_with_zone(pages: list[dict], rows: list[dict]) -> float:
    urls = {page["url"] for page in pages}
    stamps = [row["published_at"] for row in rows if row["url"] in urls and row.get("published_at")]
    return round(sum(datetime.fromisoformat(stamp).tzinfo is not None for stamp in stamps) / len(pages), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer")
    parser.add_argument("scoring", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--all-sites", action="store_true", help="add the training sites, for a longer timing")
    arguments = parser.parse_args()
    scoring = load_scoring(arguments.scoring)
    parts = (True, False) if arguments.all_sites else (True,)
    pages = [page for path in arguments.sets for held_out in parts for page in load_pages(path, held_out=held_out)]

    results, start_ups = run_both(pages, arguments.peer, scoring), run_both(pages[:1], arguments.peer, scoring)
    for name in dict.fromkeys(page["set"] for page in pages):
        own = [page for page in pages if page["set"] == name]
        print(f"{name}, target {TARGETS.get(name)}")
        for tool, (rows, _) in results.items():
            print(f"  {tool:12}", scoring["score"](own, rows) | {"with zone": share_with_zone(own, rows)})
    print("pages per CPU-second, target 5 times trafilatura's")
    for tool, (_, seconds) in results.items():
        running = (len(pages) - 1) / (seconds - start_ups[tool][1])
        print(f"  {tool:12} {len(pages) / seconds:.0f} with start-up, {running:.0f} without")
    print("handed to trafilatura:", sum(row["extractor"] == "trafilatura" for row in results["corpusmill"][0]))


if __name__ == "__main__":
    main()
