"""The language test's accuracy, and the speed of curation: `python benchmarks/language.py FOLDER`.

FOLDER holds fil.jsonl.gz and ro.jsonl.gz (`body`, `url`, ...) and langid.jsonl.gz (`lang`, `text`).
Each figure is given for each half of the rows. The second half of langid.jsonl.gz played no part in writing the rules.
"""

import gzip
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.records import Document
from corpusmill.registry import find_kind
from corpusmill.transforms.characters import fold
from corpusmill.transforms.curate import CurationSettings, Pipeline

LANGUAGES = load_languages(Settings())
SENTENCES = 5


def read(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def paragraphs(rows: list[dict[str, str]]) -> dict[str, list[str]]:
    """SIB-200's rows are single sentences, so each five in a row are joined. The other sources' rows stay whole."""
    texts: dict[str, list[str]] = defaultdict(list)
    sentences: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        (sentences if "sib-200" in row["source_repo"] else texts)[row["lang"]].append(row["text"])
    for code, own in sentences.items():
        texts[code] += [" ".join(own[start : start + SENTENCES]) for start in range(len(own) - SENTENCES + 1)]
    return texts


def report(name: str, texts: list[str], code: str, target: str) -> None:
    results = [Document(body=text, language=code) for text in texts]
    Pipeline(find_kind("news"), LANGUAGES, CurationSettings()).run(results)
    kept = [result.reason is None for result in results if result.reason in (None, "language", "non_latin")]
    halves = (kept[: len(kept) // 2], kept[len(kept) // 2 :])
    figures = "".join(f"{sum(half) / len(half):8.1%}" for half in halves)
    print(f"{name + ' kept as ' + code:48}{len(kept):6}{figures}   {target}")


def main(folder: Path) -> None:
    filipino, romanian = read(folder / "fil.jsonl.gz"), read(folder / "ro.jsonl.gz")
    labelled = paragraphs(read(folder / "langid.jsonl.gz"))

    drafts = [
        Document(
            body=row["body"] or "",
            language="ro",
            title=row["title"],
            url=row["url"],
            author=row["author"],
            category_raw=row["category"],
        )
        for row in romanian
    ]
    start = time.process_time()
    for first in range(0, len(drafts), 4000):
        Pipeline(find_kind("news"), LANGUAGES, CurationSettings()).run(drafts[first : first + 4000])
    print(f"Curation: {(time.process_time() - start) / len(drafts) * 1e6:.0f} CPU µs for a Romanian article\n")

    print(f"{'':48}{'texts':>6}{'first':>8}{'second':>8}   target")
    for outlet in ("pilipino-star-ngayon", "balitambayan"):
        report(outlet, [row["body"] or "" for row in filipino if outlet in (row["url"] or "")], "fil", ">= 98.5%")
    report("all Filipino news", [row["body"] or "" for row in filipino], "fil", "")
    report("Romanian news", [draft.body for draft in drafts], "ro", ">= 99%")
    report("Romanian news, diacritics removed,", [fold(draft.body) for draft in drafts], "ro", ">= 99%")
    for code, texts in sorted(labelled.items()):
        report(code, texts, "fil", "<= 2%" if code in ("ceb", "ilo", "war", "pag", "eng", "ind") else "")
    for code, texts in sorted(labelled.items()):
        report(code, texts, "ro", ">= 99%" if code.startswith("ron") else "")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
