"""Copies that are found and distinct stories that are merged, against exact Jaccard similarity of 5-word runs."""

import random
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import corpusmill
from benchmarks.harness import Bench, Figure
from benchmarks.support.articles import real_articles, write
from corpusmill.transforms.characters import fold

LEADS = {
    "ro": "Noi amănunte au ieșit la iveală în cursul acestei dimineți.",
    "fil": "May bagong detalyeng lumabas tungkol dito ngayong umaga.",
}
CREDITS = {
    "ro": "Materialul a fost preluat cu acordul redacției, în 12 martie 2024.",
    "fil": "Muling inilathala ang ulat na ito nang may pahintulot noong Marso 12, 2024.",
}
# The better of two copies is kept, so a copy is also found if it has taken its original's place.
OUTCOMES = """SELECT edit, count(*), count(*) FILTER (is_found) FROM (
        SELECT edit, duplicate_of IS NOT NULL AS is_found FROM rejects
        UNION ALL SELECT edit, id IN (SELECT duplicate_of FROM rejects WHERE edit IS NULL) FROM articles
    ) WHERE edit IS NOT NULL GROUP BY 1 ORDER BY 1"""
MERGED = "SELECT r.body, a.body, r.reason FROM rejects r JOIN articles a ON a.id = r.duplicate_of"


def run(bench: Bench) -> Iterator[Figure]:
    for language in bench.size(("ro", "fil"), ("ro",)):
        corpus = corpusmill.open(bench.work / language)
        add(corpus, real_articles(bench, language), bench.work / f"{language}.jsonl", language)
        kept = [body for (body,) in corpus.sql("SELECT body FROM articles ORDER BY id").fetchall()]
        unlike = sum(is_distinct(*row) for row in corpus.sql(MERGED).fetchall())
        yield Figure(f"{language}: distinct stories merged", unlike / (len(kept) + unlike), "%", at_most=0.001)

        copies = [
            {"body": copy, "edit": edit}
            for body in random.Random(1).sample(kept, bench.count("sample", 3000, 20))
            for edit, copy in edits(body, language).items()
            if copy != body and jaccard(body, copy) >= 0.8
        ]
        add(corpus, copies, bench.work / f"copies-{language}.jsonl", language)
        for edit, count, found in corpus.sql(OUTCOMES).fetchall():
            yield Figure(f"{language}: found, of {count:,} copies with {edit}", found / count, "%", at_least=0.98)


def add(corpus: corpusmill.Corpus, rows: list[dict], file: Path, language: str) -> None:
    corpus.import_files(write(rows, len(rows), file), language=language)


def is_distinct(rejected: str, kept: str, reason: str) -> bool:
    """A superseded version may be much shorter, if its text is in the fuller one."""
    if reason == "superseded" and len((own := five_grams(rejected)) & five_grams(kept)) >= 0.7 * len(own):
        return False
    return jaccard(rejected, kept) < 0.7


def jaccard(one: str, other: str) -> float:
    first, second = five_grams(one), five_grams(other)
    return len(first & second) / len(first | second)


def five_grams(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", fold(text))
    return {tuple(words[i : i + 5]) for i in range(max(1, len(words) - 4))}


def edits(body: str, language: str) -> dict[str, str]:
    rest = re.split(r"(?<=[.!?])\s+", body, maxsplit=1)[-1]
    return {
        "a changed lead": f"{LEADS[language]} {rest}",
        "an added credit": f"{body}\n{CREDITS[language]}",
        "no diacritics": re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", body)),
    }
