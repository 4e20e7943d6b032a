"""Scoring files, the warehouse, releases and pairs: all that needs no model."""

import csv
import io
import json
import subprocess
import unicodedata

import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.inputs import prose_passages
from corpusmill.kinds.poems.lexicon import Lexicon
from corpusmill.kinds.poems.pairs import passages
from corpusmill.kinds.poems.prompts import asking_for, form_asked_for, keywords_asked_for, without_genre
from corpusmill.kinds.poems.prosody.forms import FORMS
from corpusmill.kinds.poems.prosody.lines import words_in
from corpusmill.training.release import Release
from tests.llm_server import LlmServer
from tests.poems.samples import FREE_VERSE, LUC_BAT, POEMS, random_rows


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(text):
    return list(map(json.loads, text.splitlines()))


def test_score_gives_a_row_for_each_row(corpusmill, tmp_path):
    rows = [{"poem": LUC_BAT}, {"poem": POEMS["5 chu"], "genre": "7 chữ"}, {"poem": ""}, {"poem": FREE_VERSE}]
    output = corpusmill("poem", "score", write_rows(tmp_path / "poems.jsonl", rows), "--format", "jsonl").stdout
    scored = read_rows(output)
    assert [row["genre"] for row in scored] == ["luc bat", "7 chu", "free verse", "free verse"]
    assert [row["score"] for row in scored[:3]] == [1, 0, 0]
    assert {"length", "tone", "rhyme"} <= scored[0].keys()


def test_score_marks_and_explains_faults_in_text_from_standard_input(corpusmill):
    process = corpusmill.start("poem", "score", "-", stdin=subprocess.PIPE)
    lines = process.communicate(f"{LUC_BAT.replace('thổi', 'bay')}\n\n---\n{POEMS['4 chu']}\n")[0].split("\n")
    assert lines[0] == "Line 1 · lục bát: 0.975 (length 1.00, tone 0.92, rhyme 1.00)"
    assert lines[2].index("^^^ tone: “bay” is ngang; this place wants an uneven tone") == lines[1].index("bay")
    assert "Line 7 · 4 chữ: 1.000 (length 1.00, tone 1.00, rhyme 1.00)" in lines


def test_score_reads_a_spreadsheets_text_file_and_writes_csv(run, tmp_path):
    file = tmp_path / "poems.txt"
    file.write_text(f'Title\tText\r\n=1+1\t"{LUC_BAT}"\r\n', "utf-16")
    with pytest.raises(CorpusmillError, match="encoding="):
        run("poem", "score", file)
    [row] = csv.DictReader(io.StringIO(run("poem", "score", file, "--encoding", "utf-16", "--format", "csv").out))
    assert (row["title"], row["score"]) == ("'=1+1", "1.0")


def test_score_names_what_it_cannot_read(run, tmp_path, capsys):
    file = tmp_path / "poems.jsonl"
    file.write_text(f'{json.dumps({"text": LUC_BAT})}\n{{"text": \n{json.dumps({"text": LUC_BAT})}\n')
    with pytest.raises(CorpusmillError, match="1 of the 3 rows"):
        run("poem", "score", file, "--format", "jsonl")
    output = capsys.readouterr()
    assert [row["line"] for row in read_rows(output.out)] == [1, 3]
    assert "line 2" in output.err
    with pytest.raises(CorpusmillError, match="not a genre"):
        run("poem", "score", file, "--genre", "sonnet")


def test_poems_go_through_the_warehouse_into_a_release(run, tmp_path):
    good = [{"text": row["body"]} for row in random_rows(60)]
    others = [
        {"text": LUC_BAT.replace("mùa đông", "bên song").replace("\n", "<br>\n"), "genre": "Lục bát", "title": "Chiều"},
        {"text": unicodedata.normalize("NFD", good[0]["text"].upper())},
        {"text": FREE_VERSE, "genre": "tu do"},
        {"text": POEMS["7 chu"].replace("bãi xa", "bãi sông")},
        {"text": "the cat sat on the mat\nand then it ran away from me"},
        {"text": "một dòng"},
    ]
    file = write_rows(tmp_path / "poems.jsonl", good + others)
    with pytest.raises(CorpusmillError, match='language="vi"'):
        run("import", file, "--kind", "poem", "--language", "ro")
    run("import", file, "--kind", "poem", "--language", "vi")

    def sql(query):
        return [list(row.values()) for row in read_rows(run("sql", query, "--format", "jsonl").out)]

    assert sql("SELECT genre_raw, genre, score, lines FROM poems WHERE title = 'Chiều'") == [
        ["Lục bát", "luc bat", 1, 4]
    ]
    assert sql("SELECT reason FROM poem_rejects ORDER BY line") == [["near_duplicate"], ["language"], ["too_short"]]
    assert sql("SELECT genre FROM poems WHERE score < 0.9 ORDER BY line") == [["free verse"], ["7 chu"]]
    run("release", "tho", "--kind", "poem", "--language", "vi", "--out", tmp_path / "tho")
    release = Release(tmp_path / "tho")
    assert [score for split in ("train", "validation", "test") for score in release.column(split, "score")] == [1] * 61


def test_prompts_are_read_back():
    prompt = 'Viết bài thơ bảy chữ về "năm chữ". (Có chứa từ khoá "mùa thu" và “Hoà bình”)'
    assert form_asked_for(prompt).name == "7 chu"
    assert keywords_asked_for(prompt) == [["mùa", "thu"], ["hòa", "bình"]]
    assert without_genre(prompt).startswith("Viết bài thơ về")
    assert asking_for(FORMS["luc bat"], prompt).startswith("Viết bài thơ lục bát về")
    assert asking_for(FORMS["4 chu"], "tuổi thơ") == "Viết bài thơ 4 chữ về tuổi thơ."


def test_keywords_are_the_pairs_that_a_corpus_uses_as_words():
    others = [f"{before} quê hương {after}" for before, after in [("nhớ", "xa"), ("yêu", "cũ"), ("thăm", "nghèo")]]
    lexicon = Lexicon.learn([*others, *POEMS.values()])
    assert lexicon.keywords([words_in("tôi đã nhìn thấy nắng trải quê hương")], 2) == ["quê hương", "nắng trải"]


def test_long_poems_and_long_prose_are_cut_evenly_and_lose_nothing():
    parts = passages({"id": "a", "title": None, "genre": "luc bat", "body": "\n".join([LUC_BAT] * 5)})
    assert [len(part.lines) for part in parts] == [10, 10]
    assert passages({"id": "b", "title": None, "genre": "free verse", "body": FREE_VERSE}) == []
    prose = "Trời hôm nay rất đẹp và nhiều nắng. " * 20 + "xa " * 150
    assert [len(part.split()) for part in prose_passages(prose)] == [96, 64, 100, 50]


def test_offline_pairs_ask_for_what_the_poem_has(run, release, tmp_path):
    run("poem", "pairs", "--release", release, "--out", tmp_path / "pairs.jsonl")
    pairs = read_rows((tmp_path / "pairs.jsonl").read_text())
    assert len(pairs) == 50
    assert {form_asked_for(pair["prompt"]) for pair in pairs} == {None, *FORMS.values()}
    asked = [(" ".join(words), pair["poem"]) for pair in pairs for words in keywords_asked_for(pair["prompt"])]
    assert len(asked) > 50
    assert all(keyword in poem for keyword, poem in asked)


def test_an_llm_writes_prompts_and_paraphrases_once(run, release, tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUSMILL_CACHE", str(tmp_path / "cache"))
    refused = Release(release).column("train", "body")[0]

    def answer(messages):
        words = messages[1]["content"].split()
        if messages[1]["content"] == refused:
            return "I cannot."
        if "JSON" not in messages[0]["content"]:
            return " ".join(reversed(words))
        return f"```json\n{json.dumps({'topic': 'Về mùa thu', 'keywords': [words[0], 'không có']})}\n```"

    file = tmp_path / "pairs.jsonl"
    with LlmServer(answer) as server:
        command = ["poem", "pairs", "--release", release, "--out", file, "--paraphrase", *server.options]
        assert "About 100 calls" in run(*command, "--dry-run").out
        assert not server.requests
        assert "50 text-to-poem, 49 poem-to-poem" in run(*command).out
        assert "6 calls (6 malformed), 98 from the cache" in run(*command).err
        server.answer = lambda messages: "I cannot."
        with pytest.raises(CorpusmillError, match="Use a model that knows Vietnamese"):
            run(*["another" if word == "test-model" else word for word in command])
    offline, described, *_ = read_rows(file.read_text())
    assert (offline["prompt_by"], described["prompt_by"]) == ("keywords", "test-model")
    assert " về mùa thu" in described["prompt"]
    assert keywords_asked_for(described["prompt"]) == [described["poem"].split()[:1]]

    run("poem", "export", "--release", release, "--pairs", file, "--out", tmp_path / "hosted")
    chats = read_rows((tmp_path / "hosted/train.jsonl").read_text())
    assert len(chats) == 79
    user, assistant = (
        {"role": "user", "content": described["prompt"]},
        {"role": "assistant", "content": described["poem"]},
    )
    assert chats[1] == {"messages": [user, assistant]}


def test_a_removed_poem_leaves_the_cache_of_replies(run, tmp_path, monkeypatch):
    def retellings():
        return [file.read_text("utf-8") for file in (tmp_path / "cache").rglob("*.json")]

    def answer(messages):
        words = messages[1]["content"].split()
        described = json.dumps({"topic": "mùa thu", "keywords": words[:1]})
        return described if "JSON" in messages[0]["content"] else " ".join(reversed(words))

    monkeypatch.setenv("CORPUSMILL_CACHE", str(tmp_path / "cache"))
    rows = [{"text": LUC_BAT.upper(), "title": "Chiều"}, *({"text": row["body"]} for row in random_rows(40))]
    run("import", write_rows(tmp_path / "poems.jsonl", rows), "--kind", "poem", "--language", "vi")
    run("release", "tho", "--kind", "poem", "--language", "vi")
    with LlmServer(answer) as server:
        run("poem", "pairs", "--release", "tho", "--out", tmp_path / "pairs.jsonl", "--paraphrase", *server.options)
    before, quotation = retellings(), " ".join(reversed(words_in(LUC_BAT)))
    assert quotation in "".join(before)
    [poem] = read_rows(run("sql", "SELECT id FROM poems WHERE title = 'Chiều'", "--format", "jsonl").out)
    run("remove", poem["id"], "--yes")
    assert quotation not in "".join(retellings())
    assert len(retellings()) == len(before) - 2
