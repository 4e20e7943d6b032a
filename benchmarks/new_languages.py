"""Languages with no profile, by their code alone and after learning: `python benchmarks/new_languages.py FOLDER`.

FOLDER holds news/langid.jsonl.gz, languages/thai.jsonl.gz and languages/masakhanews.tar.xz (its dev and test files
are read). The rules were tuned on the first half of each language's texts, and the figures are of the second half.
"""

import csv
import io
import re
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

from language import LANGUAGES, paragraphs, read
from msgspec import structs

from corpusmill.config.languages import Language
from corpusmill.records import Document
from corpusmill.registry import find_kind
from corpusmill.transforms.curate import CurationSettings, Pipeline
from corpusmill.transforms.likeness import Shingled, compare
from corpusmill.transforms.sketches import COPY_BANDS, sketch
from corpusmill.transforms.vocabulary import learn

SAMPLES, MOST_OTHERS = 50, 150
NEIGHBOURS = {
    "amh": "", "ibo": "pcm", "lin": "fra", "run": "lin sna", "sna": "run lin", "pcm": "ibo", "tha": "",
    "ceb": "tgl war ilo", "war": "tgl ceb", "ilo": "tgl ceb pag", "pag": "tgl ilo", "ind": "msa", "msa": "ind",
    "ita": "spa por", "spa": "por ita", "por": "spa", "fra": "ita", "hun": "ron", "rus": "ukr", "ukr": "rus",
    "eng": "pcm",
}  # fmt: skip


def load(folder: Path) -> dict[str, list[str]]:
    texts = defaultdict(list, paragraphs(read(folder / "news/langid.jsonl.gz")))
    texts["tha"] = [row["body"] for row in read(folder / "languages/thai.jsonl.gz")]
    csv.field_size_limit(1 << 30)
    with tarfile.open(folder / "languages/masakhanews.tar.xz") as archive:
        files = {Path(one.name).name: file.read() for one in archive if (file := archive.extractfile(one))}
    for name in sorted(name for name in files if "train" not in name):
        texts[name[:3]] += [row["text"] for row in csv.DictReader(io.StringIO(files[name].decode()), delimiter="\t")]
    return texts


def kept(texts: list[str], language: Language) -> float:
    """Texts that are rejected for their length or as boilerplate are left out."""
    documents = [Document(body=text, language=language.code) for text in texts]
    Pipeline(find_kind("news"), {language.code: language}, CurationSettings()).run(documents)
    reasons = [one.reason for one in documents if one.reason in (None, "language", "non_latin", "error")]
    return reasons.count(None) / len(reasons)


def copies_found(texts: list[str]) -> float:
    """Each copy lacks the last twentieth of its text, and the spaces between Thai letters."""
    both = sketch(texts + [re.sub("(?<=[ก-๎]) +(?=[ก-๎])", "", text[: len(text) * 19 // 20]) for text in texts])
    found = 0
    for row in range(len(texts)):
        pair = (row, row + len(texts))
        first, second = (Shingled(words := both.words_of(one), words < 0) for one in pair)
        found += (both.bands[pair[0]] == both.bands[pair[1]])[:COPY_BANDS].any() and compare(first, second).is_copy
    return found / len(texts)


def main(folder: Path) -> None:
    texts = load(folder)
    second = {code: own[len(own) // 2 + 2 :] for code, own in texts.items()}  # Runs of sentences overlap.
    for code, neighbours in NEIGHBOURS.items():
        named = LANGUAGES[code]
        learnt = structs.replace(named, **learn(named, texts[code][:SAMPLES], {}))
        others = [other for other in ("eng", *neighbours.split()) if other != code]
        for how, language in (("code", named), ("learnt", learnt)):
            leaks = (f"{other} {kept(second[other][:MOST_OTHERS], language):.1%}" for other in others)
            print(f"{code} {how:7}{len(second[code]):4}{kept(second[code], language):8.1%}   {', '.join(leaks)}")
    print(f"Rundi kept as Kinyarwanda: {kept(second['run'], LANGUAGES['rw']):.1%}")
    print(f"Thai copies found: {copies_found(second['tha']):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
