"""Releases for experiments: excerpts, benchmarks, several languages, a cap on outlets, quality and JSON Lines."""

import csv
import gzip
import json
import random
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.training.release import Release
from corpusmill.transforms.signals import STRICT_QUALITY
from corpusmill.warehouse.release import Selection
from corpusmill.warehouse.release.excerpts import Excerpts
from corpusmill.warehouse.release.manifest import read_manifest
from corpusmill.warehouse.release.ngrams import Letters
from corpusmill.warehouse.release.overlap import Overlap
from corpusmill.warehouse.release.restore import Links, restore_text
from corpusmill.warehouse.release.selection import most_rows
from corpusmill.warehouse.storage.catalog import connect
from tests.release.corpus import all_text, by_number, release, row, rows_of, store

LONG = "Primăria a hotărât, după trei ședințe, că podul vechi de peste Olt se închide până la toamnă."
SHORT = "Țara are nevoie de ploaie."
ALPHABETS = [
    "aăbcdefghiîlmnoprsștțu",
    "абвгдежзиклмнопрст",
    "กขคงจฉชซญดตถทนบปผ",
    "的一是在不了有和人这中大为上个国我以",
]


def letters(*texts):
    return Letters.of(pa.array(texts, pa.string()))


def words(chance, alphabet, count):
    return ["".join(chance.choices(alphabet, k=chance.randint(3, 8))) for _ in range(count)]


def card(made):
    return (made.folder / "README.md").read_text()


def test_letters_ignore_case_accents_and_punctuation():
    same = ["Ţara, ÎN   ploaie!", unicodedata.normalize("NFD", "țara în plo\u00adaie"), "„tara”-in\nploaie 🙂"]
    found = letters(*same, None, "Ёж 𝐀", "еж a", "한국", unicodedata.normalize("NFD", "한국"))
    texts = [found.data[start:end] for start, end in zip(found.starts, found.ends, strict=True)]
    assert texts[:4] == [b"tarainploaie"] * 3 + [b""] and texts[4] == texts[5] and texts[6] == texts[7]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_an_excerpt_from_anywhere_is_found_and_nothing_else(alphabet, tmp_path, monkeypatch):
    monkeypatch.setattr("corpusmill.warehouse.release.excerpts._HELD", 500)
    chance, texts, expected = random.Random(alphabet), [], {}
    for number in range(0, 300, 3):
        story, length = words(chance, alphabet, 300), chance.randint(16, 150)
        start = chance.randint(0, 300 - length)
        quoting = words(chance, alphabet, 200) + story[:20]
        first = chance.random() < 0.5
        texts += [*[story, story[start : start + length]][:: 1 if first else -1], quoting]
        expected[number + first] = number + (not first)
    ranks = np.array([rank for _ in range(100) for rank in chance.sample(range(3), 3)], np.int8)
    excerpts = Excerpts(ranks, tmp_path)
    for start in range(0, 300, 50):
        excerpts.add(np.arange(start, start + 50), letters(*map(" ".join, texts[start : start + 50])))
    assert excerpts.crossing(np.zeros(300, bool)) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("story", "excerpt"), [("train", "test"), ("test", "train"), ("test", "test")])
def test_an_excerpt_leaves_unless_it_is_in_its_storys_split(home, order, story, excerpt):
    whole = row(50, row(60).body, split=story)
    part = row(51, body="\n".join(whole.body.split("\n")[3:5]), split=excerpt)
    store(home, [*range(10), *[whole, part][::order]])
    made = release(home)
    released = by_number(made.folder)
    assert released.keys() == {*range(10), 50, *[51] * (story == excerpt)} and released[50]["split"] == story
    assert [one.inside for one in made.manifest.excerpts] == [released[50]["id"]] * (story != excerpt)
    assert ("| Left out: excerpt | −1 |" in card(made)) == (story != excerpt)
    assert release(home, settings={"release": {"drop_crossing": False}}).rows == 12


def as_csv(path, separator, header=()):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=separator).writerows(
            [*header, (1, LONG, "Statele Unite ale Americii"), (2, SHORT, "")]
        )


FORMS = {
    "plain.txt": lambda path: path.write_text(f"{LONG}\r\n\r\n{SHORT}"),
    "ron.devtest.gz": lambda path: path.write_bytes(gzip.compress(f"{LONG}\n{SHORT}\n".encode())),
    "header.csv": lambda path: as_csv(path, ",", [("id", "întrebare", "răspuns")]),
    "bare": lambda path: as_csv(path, ";"),
    "bare.tsv": lambda path: as_csv(path, "\t"),
    "nested.json": lambda path: path.write_text(json.dumps({"data": [{"context": LONG, "qas": [{"q": SHORT}]}]})),
    "tokens.jsonl": lambda path: path.write_text(f"{json.dumps({'tokens': LONG.split()})}\n{json.dumps(SHORT)}"),
    "a.parquet": lambda path: pq.write_table(pa.table({"premise": [LONG], "choices": [["Da", SHORT]]}), path),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_benchmark_is_read_in_any_form(tmp_path, name):
    FORMS[name](tmp_path / name)
    texts = letters(
        "Se știe că DUPA TREI SEDINTE ca podul vechi de peste Olt se inchide pana la toamna",
        "Podul vechi de peste Olt se închide azi, după trei ședințe. Statele Unite ale Americii nu au răspuns.",
        "Fermierii spun: „ţara are nevoie de ploaie”, și repede",
        "Țara are nevoie de",
        "ploaie.",
    )
    assert Overlap(tmp_path / name).among(texts).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"", "no sentence"),
        (LONG.encode("utf-16"), "UTF-8"),
        (b'{"a": "b"}\n{"a": ', "line 2"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64, "LFS pointer"),
    ],
)
def test_a_benchmark_that_cannot_be_used_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "b").write_bytes(content)
    with pytest.raises(CorpusmillError, match=message):
        Overlap(tmp_path / "b")


def test_overlap_is_left_out_and_counted_by_file(home, tmp_path):
    question = "Sino ang nagbukas ng lumang tulay kagabi?"
    store(home, [*range(10), row(10, question), row(11, title=question)])
    (first := tmp_path / "tanong.txt").write_text(question.upper())
    (second := tmp_path / "other.txt").write_text(LONG)
    made = release(home, exclude_overlap=[first, second, first])
    assert sorted(by_number(made.folder)) == [*range(10)] and made.manifest.funnel.left_out == {"benchmark_overlap": 2}
    assert "| tanong.txt | 1 | 2 |" in card(made) and "| other.txt | 1 | 0 |" in card(made)
    assert str(tmp_path) not in all_text(made.folder) and release(home, exclude_overlap=[first]).is_new


def test_several_languages_load_train_and_restore(home, tmp_path, load):
    rows = [*range(10), *(row(n, language="ro") for n in range(10, 15))]
    tables = {"languages": {"ro": {"min_words": 16}}}
    store(home, rows, **tables)
    made = release(home, selection=Selection(("ro", "fil")), settings=tables)
    assert not release(home, selection=Selection(("fil", "ro", "fil")), settings=tables).is_new
    assert Counter(load(made.folder)["train"]["language"]) == {"fil": 6, "ro": 3}
    assert Release(made.folder).size("train") == 9 and read_manifest(made.folder).languages == ("fil", "ro")
    assert all(part in card(made) for part in ("- fil\n- ro\n", "15 Filipino and Romanian", "| ro | 3 | 1 | 1 |"))
    links = Links.read(release(home, "links", Selection(("fil", "ro")), tables, links_only=True).folder)
    store(reader := Home.find(tmp_path / "reader"), rows)
    with pytest.raises(CorpusmillError, match="another `min_words` for `ro`"):
        links.languages(Settings())
    restored = restore_text(reader, Settings(tables), links, {}, "restored", None)
    assert restored.outcomes == {"same": 15} and restored.release.manifest.language_counts["ro"]["test"] == 1
    with pytest.raises(CorpusmillError, match="no articles in `vi`"):
        release(home, selection=Selection(("fil", "vi")))


def test_the_cap_keeps_as_many_rows_as_it_can():
    chance = random.Random(1)
    for _ in range(200):
        counts, share = [chance.randint(1, 40) for _ in range(chance.randint(1, 6))], chance.randint(1, 20) / 20
        fitting = [most for most in range(1, max(counts) + 1) if most / sum(min(n, most) for n in counts) <= share]
        assert most_rows(counts, share) == max(fitting, default=0)


def test_a_capped_outlet_keeps_its_rows_from_version_to_version(home):
    capped = Selection("fil", max_outlet_share=0.5)
    store(home, [*range(15), *(row(n, outlet="iba") for n in range(15, 20))])
    first = release(home, selection=capped)
    assert Counter(one["outlet"] for one in rows_of(first.folder)) == {"tala": 5, "iba": 5}
    assert release(home, "again", capped).hash == first.hash and "outlet_cap | −10 |" in card(first)
    store(home, [*range(20, 50), row(50, outlet="iba")])
    second = release(home, selection=capped)
    assert (second.rows, second.manifest.changes.removed) == (12, 0)
    for share, message in ((0.4, "2 outlets.*max_outlet_share=0.5"), (30, "at most 1")):
        with pytest.raises(CorpusmillError, match=message):
            release(home, selection=Selection("fil", max_outlet_share=share))


def test_strict_quality_selects_on_the_score_and_needs_it(home):
    store(home, range(10))
    strict, segment = Selection("fil", quality="strict"), home.tables / "news" / "000001.parquet"
    table = pq.read_table(segment).drop_columns("quality")

    def scored(scores):
        pq.write_table(table.append_column("quality", pa.array(scores, pa.float32())) if scores else table, segment)

    scored([STRICT_QUALITY] * 8 + [STRICT_QUALITY - 0.01] * 2)
    assert sorted(by_number(release(home, selection=strict).folder)) == [*range(8)]
    for scores in ([1] * 9 + [None], None):
        scored(scores)
        with pytest.raises(CorpusmillError, match="corpusmill rebuild"):
            release(home, selection=strict)
        assert release(home).rows == 10


def test_json_lines_are_the_masked_rows_with_a_text_column(home):
    store(home, [*range(9), row(9, "Sumulat kay ana@tala.example ang kapitan ng barangay.", extra={"text": "iba"})])
    made = release(home, exports=["jsonl"])
    lines = [json.loads(line) for line in (made.folder / "jsonl" / "test.jsonl").read_text().splitlines()]
    assert [(one["id"], one["text"]) for one in lines] == [
        (one["id"], one["body"]) for one in rows_of(made.folder, "data/test-*")
    ]
    assert "[EMAIL]" in lines[1]["text"] and lines[1]["extra_text"] == "iba" and len(made.manifest.export) == 3
    with connect(home) as sql:
        assert (lines[1]["category"],) == sql.execute("SELECT category FROM articles WHERE line = 11").fetchone()
