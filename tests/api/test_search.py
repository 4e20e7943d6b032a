import json
import os
import random
import re
import signal
import time
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusmill
from corpusmill.cli.main import app
from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.search import Filters, Query, building, open_index, parts
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.setup import prepare_home
from tests.imports.samples import ARTICLES, as_json_lines, save

TEXTS = {
    "ro": "Prim-ministrul vizitează o Țară vecină. Bugetul țării crește.",
    "ro-plain": "Tara camionului a crescut, spune primul ministru.",
    "vi": "Đường phố Hà Nội đông người.",
    "de": "Die Straße ist gesperrt.",
    "el": "Η οδός έκλεισε στην Αθήνα.",
    "ru": "Мой отец ещё дома.",
    "ar": "كَتَبَ الوَلَدُ الدَّرْسَ",
    "hi": "किताब मेज़ पर है",
    "th": "เขาไม่กินข้าว",
    "th-wood": "บ้านไม้หลังนี้",
    "ja": "東京でがっこうとiPhoneを見た。都に行く",
    "ko": "서울에서 만나요",
    "am": "የአዲስ አበባው ድልድይ ተከፈተ።",
}
QUERIES = {
    "tara": "ro ro-plain", "ŢARĂ": "ro ro-plain", "t\u0326ara\u0306": "ro ro-plain", "tar": "", "tar*": "ro ro-plain",
    "tara -camionului": "ro", 'tara -"primul ministru"': "ro", '"ministrul viziteaza"': "ro", "„o țară”": "ro",
    '"viziteaza ministrul"': "", "prim-ministrul": "ro", '"o ta*"': "ro", '"o ta"*': "ro", '"o tara': "ro",
    "strasse OR duong": "de vi", "tara strasse": "", "ΟΔΟΣ": "el", "еще": "ru", "мои": "", "كتب": "ar",
    "किताब": "hi", "कताब": "", "ไม่": "th", "ไม้": "th-wood", "ไม": "", "ข้าว": "th", "東京": "ja", "京東": "",
    "がっこう": "ja", "ｶﾞｯｺｳ": "", "かっこう": "", "iphone": "ja", "た都": "", "서울": "ko",
    "አዲስ": "", "*አዲስ": "am", "*አዲ": "", "*አዲ*": "am", '"*አዲስ አበባ*"': "am", "tara -*nului": "ro", "*京": "ja",
    f"*{'ድልይ' * 11}*": "", "*phone": "ja",
    "tara AND camionului": "ro-plain", "tara NOT camionului": "ro", 'tara AND NOT "primul ministru"': "ro",
    "tara AND": "", 'tara "AND" camionului': "", "tara AND -camionului": "ro",
    '"titlu prim"': "", "body:tara": "", "*": "", '"': "", "' OR 1=1 --": "",
}  # fmt: skip


def store(home, rows, file_bytes=None):
    prepare_home(home)
    Segments(home.tables / "news", file_bytes).append(pa.Table.from_pylist(rows, table_schema("news")))


def ids(found):
    return " ".join(sorted(one.id for one in found))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    home = Home.find(tmp_path_factory.mktemp("scripts"))
    store(home, [{"id": name, "title": "Titlu", "body": text} for name, text in TEXTS.items()])
    return corpusmill.open(home.root)


@pytest.fixture
def corpus(home, tmp_path):
    corpus = corpusmill.open(home.root)
    corpus.import_files(save(tmp_path / "a.jsonl", as_json_lines(ARTICLES[:2])), language="ro")
    return corpus


def test_the_index_the_matches_and_the_sql_agree_in_any_script(scripts):
    with scripts.connect() as sql:
        for query, expected in QUERIES.items():
            found = scripts.search(query)
            assert (ids(found), found.total) == (expected, len(expected.split())), query
            assert all(one.matches for one in found), query
            rows = sql.execute(f"SELECT id FROM articles WHERE {Query(query).sql()} ORDER BY id").fetchall()
            assert " ".join(name for (name,) in rows) == expected, query


def test_case_and_diacritics_count_when_asked(scripts):
    assert ids(scripts.search("ţară", match_diacritics=True)) == "ro"
    assert ids(scripts.search("tara", match_diacritics=True)) == "ro-plain"
    assert [ids(scripts.search(word, match_case=True)) for word in ("Tara", "tara")] == ["ro ro-plain", ""]


def test_a_match_is_the_text_as_written():
    assert Query("كتب tar*").spans("Ta\u0306ra\u0306, كَتَبَ!") == [(0, 6), (8, 14)]
    assert Query("tara").matches("O țară", "Aceasta este o\nȚARĂ mare și frumoasă", 9) == [
        ("title", "O ", "țară", ""),
        ("body", "este o ", "ȚARĂ", " mare și"),
    ]


@given(st.text(st.sampled_from('"*-OR ()[]{}\\:^~+_.|\0țaが่、\ud800') | st.characters(), max_size=30))
def test_no_query_is_an_error_and_any_text_is_found_by_its_own_words(scripts, text):
    assert scripts.search(text).total <= len(TEXTS)
    query = Query(" ".join(f'"{word}"' for word in Query("").folding.words(text) if word.isalnum()))
    assert bool(query.spans(text)) == bool(query.required)


def test_pages_filters_and_facets_agree_with_a_plain_count(home):
    chance, rows = random.Random(0), []
    for _ in range(10):
        batch = [
            {"id": str(len(rows) + n), "body": " ".join(chance.choices("abcdef", k=4)), "outlet": chance.choice("xyz"),
             "reason": chance.choice([None, None, "duplicate", "opt_out"])}
            for n in range(20)
        ]  # fmt: skip
        store(home, batch, file_bytes=1)
        rows += batch
    index, query = open_index(home), Query('"a b" OR c -d')
    for rejects, reason in ((False, None), (True, "duplicate")):  # What was opted out has no text to find.
        found = [r for r in rows if r["reason"] == reason and re.search("a b|c", r["body"]) and "d" not in r["body"]]
        filters = Filters({"outlet": ["x", "y"]}, rejects=rejects)
        for order in ("relevance", "newest", "random"):
            pages = [index.search(query, filters, limit=7, offset=start, order=order) for start in range(0, 70, 7)]
            assert sorted(hit.id for page in pages for hit in page.hits) == sorted(
                r["id"] for r in found if r["outlet"] != "z"
            )
        counts = {name: sum(row["outlet"] == name for row in found) for name in "xyz"}
        assert index.facets(query, Filters(rejects=rejects), ["outlet"]) == {"outlet": counts}


def test_only_new_and_changed_rows_are_indexed(corpus, tmp_path, monkeypatch):
    (old,) = corpus.search("handbal", since="2024-02-03", until="2024-02-03", language="ro")
    assert not corpus.search("handbal", until="2024-02-02")
    fuller = ARTICLES[1] | {"body": f"{ARTICLES[1]['body']}\n{' '.join(ARTICLES[0]['body'].split()[:35])} zimbru."}
    corpus.import_files(save(tmp_path / "b.jsonl", as_json_lines([ARTICLES[2], fuller])), language="ro")
    indexed, document = [], building.document
    monkeypatch.setattr(building, "document", lambda hit, *rest: indexed.append(hit.title) or document(hit, *rest))
    assert ids(corpus.search("handbal")) == ids(corpus.search("zimbru")) == old.id
    assert sorted(indexed) == ["Handbal", "Handbal", "Ninsori"]
    assert corpus.search("handbal", rejects=True)[0].reason == "superseded"


@pytest.mark.parametrize("undo", [False, True])
def test_no_removed_word_stays_on_disk(corpus, tmp_path, undo):
    file = save(tmp_path / "b.jsonl", as_json_lines([ARTICLES[2] | {"title": "qxzvw"}]))
    corpus.import_files(file, language="ro")

    def holders():
        return [path for path in (corpus.path / "state").rglob("*") if path.is_file() and b"xzvw" in path.read_bytes()]

    assert corpus.search("qxzvw") and corpus.search("qxzvw", match_case=True) and holders()
    corpus.undo_import(file) if undo else corpus.remove(ARTICLES[2]["url"])
    assert not holders()
    assert (corpus.search("qxzvw").total, corpus.search("handbal").total) == (0, 1)


def test_a_damaged_index_is_made_again(corpus):
    assert corpus.search("buget*")
    parts._open.clear()
    for file in (corpus.path / "state/search").rglob("*.term"):
        file.write_bytes(b"")
    assert corpus.search("buget*").total == 1


def test_a_folder_that_cannot_be_written_is_searched_and_left_alone(corpus, tmp_path, monkeypatch):
    assert corpus.search("handbal")
    for arrival in ([], ARTICLES[2:]):
        if arrival:
            corpus.import_files(save(tmp_path / "b.jsonl", as_json_lines(arrival)), language="ro")
        before = sorted(corpus.path.rglob("*"))
        parts._open.clear()
        with monkeypatch.context() as patch:  # Modes would not stop root.
            patch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(corpus.path))
            assert corpus.search("handbal OR ninsori").total == 1 + len(arrival)
        assert sorted(corpus.path.rglob("*")) == before


def test_commands_that_are_killed_or_run_at_once_leave_one_whole_index(corpusmill, home):
    for first in range(0, 6000, 2000):
        store(home, [{"id": str(n), "body": f"cuvânt {n} " * 30} for n in range(first, first + 2000)], file_bytes=1)
    folder, killed = home.state / "search/news/plain", corpusmill.start("search", "cuvant")
    while not any(folder.glob(".*")) and killed.poll() is None:
        time.sleep(0.005)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    both = [corpusmill.start("search", "cuvant", "--count") for _ in range(2)]
    assert [process.communicate()[0] for process in both] == ["6000\n"] * 2
    assert len(list(folder.iterdir())) == 3


def test_the_command(corpus, capsys):
    def run(*args):
        app(["search", *args, "--home", str(corpus.path)], standalone_mode=False)
        return capsys.readouterr()

    (row,) = map(json.loads, run("-handbal", "sedinta", "--language", "ro", "--format", "jsonl").out.splitlines())
    assert (row["url"], row["title"], row["matches"][0]["text"]) == (ARTICLES[0]["url"], "Buget", "ședință")
    assert "după o [ședință] de patru ore" in run("sedinta").out
    assert '"ședință"' in run("sedinta", "--format", "csv").out
    assert "No document has the language `rom`. Try one of these: ro." in run("sedinta", "--language", "rom").err
    with pytest.raises(CorpusmillError, match="whole number"):
        corpus.search("a", limit=-1)


def test_the_sql_recipes_find_romanian_words(scripts):
    page = (Path(__file__).parents[2] / "docs/sql.md").read_text()
    with_word = [query for query in re.findall(r"```sql\n(.*?)```", page, re.DOTALL) if re.search("oraș|oras", query)]
    with_word = [query.replace("oraș", "țară").replace("oras", "tara") for query in with_word]
    assert [len(scripts.sql(query).fetchall()) for query in with_word] == [2, 1]


@pytest.mark.parametrize("order", ["relevance", "newest", "random"])
def test_a_late_page_is_right_when_a_few_files_hold_the_best_rows(home, order):
    for file in range(6):
        rows = [
            {"id": f"{file}-{n}", "body": "pod " * (1 + n % 3) + "nou", "published_on": date(2020 + file, 1, 1 + n % 9)}
            for n in range(150)
        ]
        store(home, rows, file_bytes=1)
    index, query = open_index(home), Query("pod")
    every = [hit.id for hit in index.hits(query, Filters(), order=order)]
    assert len(set(every)) == 900
    for offset in (0, 30, 140, 440, 890):
        page = index.search(query, Filters(), offset=offset, order=order)
        assert (page.count, [hit.id for hit in page.hits]) == (900, every[offset : offset + 20])


@pytest.mark.parametrize("query", ["tara", '"o tara"', "tara OR pod"])
def test_a_word_weighs_the_same_in_a_file_where_it_is_rare(home, query):
    files = {"ro": ["o țară o țară", *["o țară mică azi"] * 20], "fil": ["o tara na po", *["kumain na po tayo"] * 20]}
    for language, bodies in files.items():
        store(home, [{"id": f"{language}-{n}", "body": body} for n, body in enumerate(bodies)], file_bytes=1)
    assert open_index(home).search(Query(query), Filters(), limit=1).hits[0].id == "ro-0"
