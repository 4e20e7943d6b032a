"""`curate` and `extract`, alone and inside other tools."""

import gzip
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusmill
from tests.api.samples import STORIES, romanian_site, write_stories

TEXTS = [*(story.text for story in STORIES), "Un text."]


@corpusmill.step(columns={"commas": int})
def commas(article):
    return corpusmill.Reject("advert") if "PUBLICITATE" in article.body else {"commas": article.body.count(",")}


@pytest.fixture(scope="module")
def pages():
    site = romanian_site()
    site.server_close()
    return [(site.pages[story.path][1], f"https://ziar.example{story.path}") for story in STORIES]


@pytest.fixture(autouse=True)
def no_folder_is_made(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("empty"))
    monkeypatch.delenv("CORPUSMILL_HOME", raising=False)
    yield
    assert not list(folder.iterdir())


def test_curate_gives_what_an_import_stores(tmp_path):
    corpus = corpusmill.open(tmp_path / "data")
    corpus.import_files(write_stories(tmp_path / "a.jsonl", STORIES), language="ro")
    stored = {row["title"]: row for row in corpus.sql("FROM articles").to_dicts()}
    for story in STORIES:
        curated = corpusmill.curate(
            story.text, "ro", title=story.title, date=story.published, url=f"https://ziar.example{story.path}"
        )
        assert curated.reason is None
        for column in ("body", "words", "category", "dateline", "published_at", "language"):
            assert curated[column] == stored[story.title][column]


def test_curate_finds_the_language_and_names_an_unknown_one():
    assert corpusmill.curate(TEXTS[0]).language == "ro"
    assert corpusmill.curate(TEXTS[0], "fil").reason == "language"
    with pytest.raises(corpusmill.CorpusmillError, match="is `fil`"):
        corpusmill.curate("Isang teksto.", "tl")
    with pytest.raises(corpusmill.CorpusmillError, match="one call for each"):
        corpusmill.curate(TEXTS, "ro")


def test_curate_runs_the_users_step(monkeypatch):
    settings = {"curation": {"steps": [f"{__name__}:commas"]}}
    assert corpusmill.curate(TEXTS[0], "ro", settings=settings).commas == TEXTS[0].count(",")
    assert corpusmill.curate(TEXTS[0].replace(" ", " PUBLICITATE ", 1), "ro", settings=settings).reason == "advert"
    monkeypatch.setitem(globals(), "commas", corpusmill.step(columns={"commas": int})(lambda _: {"commas": -1}))
    assert corpusmill.curate(TEXTS[0], "ro", settings=settings).commas == -1


@given(st.one_of(st.none(), st.just(float("nan")), st.text(st.characters())))
def test_any_cell_is_curated_to_the_same_fields(text):
    curated = corpusmill.curate(text, "ro")
    assert curated.keys() == corpusmill.curate(TEXTS[0], "ro").keys()
    assert pickle.loads(pickle.dumps(curated)) == curated


@given(st.one_of(st.none(), st.binary(), st.text(st.characters())), st.one_of(st.none(), st.text()))
def test_any_page_is_extracted(html, url):
    assert isinstance(corpusmill.extract(html, url).body, str)


def test_extract_reads_text_and_bytes_in_any_declared_encoding():
    html = "<meta charset='windows-1250'><title>Ţara</title><article><p>În ţară plouă de trei zile.</p></article>"
    bodies = {corpusmill.extract(page, "https://ziar.example/a").body for page in (html, html.encode("cp1250"))}
    undeclared = html.partition(">")[2].encode("iso-8859-2")
    bodies.add(corpusmill.extract(undeclared, content_type="text/html; charset=iso-8859-2").body)
    assert bodies == {"În ţară plouă de trei zile."}


def read(row):
    curated = corpusmill.curate(corpusmill.extract(row["html"], row["url"]).body, "ro")
    return {"body": curated.body, "kept": curated.reason is None}


@pytest.mark.parametrize("processes", [None, 2])
def test_they_work_in_datasets_map(pages, processes):
    from datasets import Dataset

    data = Dataset.from_list([{"html": html, "url": url} for html, url in pages]).map(read, num_proc=processes)
    assert list(data["body"]) == [text.strip() for text in TEXTS[:-1]] and all(data["kept"])
    texts = Dataset.from_dict({"text": TEXTS}).map(corpusmill.curate, input_columns="text", num_proc=processes)
    assert list(texts["language"])[:-1] == ["ro"] * len(STORIES) and texts[-1]["reason"]


def test_they_work_in_a_datatrove_pipeline(pages, tmp_path):
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    def clean(documents, rank, world_size):
        for document in documents:
            curated = corpusmill.curate(corpusmill.extract(document.text, document.id).body, "ro")
            if not curated.reason:
                document.text, document.metadata["words"] = curated.body, curated.words
                yield document

    (tmp_path / "in").mkdir()
    for number, (html, url) in enumerate([*pages, (b"<p>Un text.", "https://ziar.example/scurt")]):
        (tmp_path / f"in/{number}.jsonl").write_text(json.dumps({"text": html.decode(), "id": url}))
    steps = [JsonlReader(str(tmp_path / "in")), clean, JsonlWriter(str(tmp_path / "out"))]
    LocalPipelineExecutor(steps, tasks=2, workers=2, logging_dir=str(tmp_path / "logs")).run()
    lines = [line for path in tmp_path.glob("out/*") for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert sorted(json.loads(line)["text"] for line in lines) == sorted(text.strip() for text in TEXTS[:-1])
