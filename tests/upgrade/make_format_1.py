"""How format-1.tar.xz was made. Copy this folder into a checkout of commit 5615512, and there run
`python -m tests.upgrade.make_format_1 FILE`. All texts are model-written.
"""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.sites import story
from tests.upgrade.site import ORIGIN, PATHS, serving

FOLDER = Path("/tmp/corpusmill-format-1")
POEM = "Chiều về gió nhẹ qua sông\nCon đò lặng lẽ xuôi dòng nước xanh"


def corpusmill(*args):
    subprocess.run([sys.executable, "-m", "corpusmill", *map(str, args), "--home", FOLDER / "data"], check=True)


def imported(name, rows, *options):
    (FOLDER / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    corpusmill("import", FOLDER / name, *options)


def article(number, url):
    return {"body": "\n".join(story(number, "ro").paragraphs), "url": url, "label": str(number)}


FOLDER.mkdir()
with serving(is_well=False):
    corpusmill("crawl", f"{ORIGIN}/feed", "--language", "ro", "--delay", "0")
imported("section.jsonl", [article(n, "https://ziar.example/stiri") for n in range(100, 105)], "--language", "ro")
imported("later.jsonl", [article(n, f"https://ziar.example/a-{n}") for n in range(104, 140)], "--language", "ro")
imported("poems.jsonl", [{"poem": POEM}], "--language", "vi", "--kind", "poem")
corpusmill("remove", ORIGIN + PATHS[3])
corpusmill("release", "stiri", "--language", "ro")
(FOLDER / "data/catalog.duckdb").unlink()
with tarfile.open(sys.argv[1], "w:xz") as archive:
    archive.add(FOLDER / "data", "data")
