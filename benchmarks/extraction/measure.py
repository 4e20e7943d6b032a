"""Accuracy and speed of `corpusmill extract` beside trafilatura.

    uv run python -m benchmarks.extraction.measure SET.jsonl.xz...

The shipped scorer was fitted to the public sets, so its bodies' scores on them flatter it.
tools/extraction/train.py gives them for unseen sites.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from corpusmill.records import Response
from corpusmill.warehouse.storage.warc import encode_response
from tools.extraction.page_sets import load_pages, score

PEER = """
import json, sys
sys.modules["py3langid"] = None  # trafilatura is slower where this is installed.
import trafilatura
for line in open(sys.argv[1]):
    page = json.loads(line)
    found = trafilatura.bare_extraction(page["html"], url=page["url"], with_metadata=True, include_comments=False)
    fields = (found.title, found.text, found.date) if found else (None, None, None)
    print(json.dumps(dict(zip(("title", "body", "published_at"), fields))))
"""


def run(command: list) -> tuple[list[dict], float]:
    """The rows that a command prints, and the CPU seconds of all its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return list(map(json.loads, output.splitlines())), sum(after[:2]) - sum(before[:2])


def run_both(pages: list[dict]) -> dict[str, tuple[list[dict], float]]:
    headers = {"content-type": "text/html; charset=utf-8"}
    responses = (Response(page["url"], page["html"].encode(), headers, datetime.now(UTC)) for page in pages)
    with tempfile.TemporaryDirectory() as folder:
        warc, lines = Path(folder, "pages.warc.gz"), Path(folder, "pages.jsonl")
        warc.write_bytes(b"".join(encode_response(response, response.url) for response in responses))
        lines.write_text("".join(json.dumps({"url": page["url"], "html": page["html"]}) + "\n" for page in pages))
        return {
            "corpusmill": run([sys.executable, "-m", "corpusmill", "extract", "--no-selectors", warc]),
            "trafilatura": run([sys.executable, "-W", "ignore", "-c", PEER, lines]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    pages = load_pages(parser.parse_args().sets)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Both get one core.
    results, start_ups = run_both(pages), run_both(pages[:1])
    for tool, (rows, seconds) in results.items():
        running = (len(pages) - 1) / (seconds - start_ups[tool][1])
        print(f"{tool}: {len(pages) / seconds:.1f} pages per CPU-second, and {running:.1f} without start-up")
        for name, figures in score(pages, rows).items():
            print(f"  {name:12}", figures)


if __name__ == "__main__":
    main()
