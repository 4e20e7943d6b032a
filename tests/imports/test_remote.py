"""Imports from addresses, and in parts. Every server is on loopback."""

import gzip
import io
import json
import random
from base64 import b64encode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusmill
from corpusmill import CorpusmillError
from corpusmill.tabular import delimited, json_lines, parquet, reader
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.source import Record
from corpusmill.warehouse.imports import remote, staging
from corpusmill.warehouse.imports.remote import Remote
from tests.imports.s3 import KEY, SECRET, s3_server
from tests.sites import Reply, Site, photo, story
from tests.spiders.archives import after_faults, cut, record

ROWS = "SELECT * EXCLUDE (fetched_at) FROM (FROM articles UNION ALL BY NAME FROM rejects) ORDER BY capture"


def row(number, **more):
    one = story(number, "ro")
    return {"title": one.title, "body": "\n".join(one.paragraphs), "url": f"https://ziar.example{one.path}"} | more


def lines(rows):
    return "".join(json.dumps(one) + "\n" for one in rows).encode()


def holds(folder, secret):
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.fixture
def corpus(home):
    return corpusmill.open(home.root)


def test_an_address_gives_the_rows_of_its_copy_and_keeps_no_credentials(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0))
    (file := tmp_path / "dev.jsonl.gz").write_bytes(gzip.compress(lines([row(1), row(2), row(1)]) + b"{oops\n"))
    local = corpusmill.open(tmp_path / "local")
    local.import_files(file, language="ro", keep_splits=True)

    def whole(hit):
        is_let_in = hit.headers["Authorization"] == f"Basic {b64encode(b'ana:hunter@2').decode()}"
        return Reply(file.read_bytes()) if is_let_in and hit.path.endswith("?sig=hunter%2F3") else Reply(status=403)

    with Site({"/dev.jsonl.gz": after_faults(whole, Reply(status=503), cut(whole))}) as site:
        shown = f"{site.url}/dev.jsonl.gz"
        address = f"http://ana:hunter%402@{site.name}/dev.jsonl.gz?sig=hunter%2F3"
        done = corpus.import_files(address, language="ro", keep_splits=True)
        for wrong, cause in ((address + "4", "refused"), (address.replace("dev.", "no."), "nothing at")):
            with pytest.raises(CorpusmillError, match=cause) as caught:
                corpus.import_files(wrong, language="ro")
            assert "hunter" not in str(caught.value) and not caught.value.__cause__
    assert done.files == [shown] and f"First: {shown}, line 4" in done.warnings[0] and "hunter" not in repr(done)
    assert corpus.sql(ROWS).fetchall() == local.sql(ROWS).fetchall()
    assert not holds(corpus.path, "hunter")
    assert corpus.undo_import(address).documents == 4


def test_folders_and_patterns_in_s3(corpus, monkeypatch):
    with s3_server(monkeypatch) as put:
        put("scrape/a.jsonl", lines([row(1), row(2)]))
        put("scrape/deep/b.warc.gz", record("https://ziar.example/a-b-c-3", story(3, "ro").html()))
        put("scrape/counts.csv", b"outlet,n\nziar,3\n")
        put("scrape/.hidden/c.jsonl", lines([row(4)]))
        put("mixed/rows.jsonl", lines([row(5, image="p.jpg"), row(6)]))
        put("mixed/images/p.jpg", photo(1))
        put("mixed/../../sport/one.txt", row(7)["body"].encode())
        done = corpus.import_files("s3://news/scrape/", language="ro")
        assert done.files == ["s3://news/scrape/a.jsonl", "s3://news/scrape/deep/b.warc.gz"] and done.kept == 3
        assert "s3://news/scrape/counts.csv" in done.warnings[0]
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        assert corpus.import_files("s3://news/scrape/a.jsonl", language="ro").known == 2  # It is public.
        assert corpus.import_files(f"s3://{KEY}:{SECRET}@news/scrape/*.jsonl", language="ro").known == 2
        assert corpus.import_files(f"s3://{KEY}:{SECRET}@news/mixed", language="ro").kept == 3
        with pytest.raises(CorpusmillError, match=r"nothing at s3://news/\*\.csv"):
            corpus.import_files(f"s3://{KEY}:{SECRET}@news/*.csv", language="ro")
    assert corpus.sql("SELECT count(image_path) FROM articles").fetchall() == [(1,)]
    assert not holds(corpus.path, SECRET)
    assert corpus.undo_import("s3://news/scrape").documents == 3


def test_a_dataset_on_the_hub(corpus, monkeypatch):
    content = lines([row(1), row(2)])
    entry = {"type": "file", "path": "train.jsonl", "size": len(content), "oid": "0" * 40}
    pages = {
        "/api/datasets/ana/stiri": Reply('{"id": "ana/stiri"}'),
        "/api/datasets/ana/stiri/tree/main": Reply(json.dumps([entry])),
        "/datasets/ana/stiri/resolve/main/train.jsonl": Reply(content),
    }
    with Site(pages) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        done = corpus.import_files("hf://datasets/ana/stiri", language="ro")
    assert (done.kept, done.files) == (2, ["hf://datasets/ana/stiri/train.jsonl"])
    assert {hit.headers["Authorization"] for hit in hub.log} == {"Bearer hf_test"}


@given(st.sampled_from(["https", "s3"]), st.text("abc/+=:%", min_size=1), st.sampled_from(["host", "host:8080"]))
def test_no_password_is_shown(scheme, password, host):
    parsed = Remote.parse(f"{scheme}://ana:S3CRET{password}@{host}/a@b/c.csv?token=S3CRET")
    assert str(parsed) == f"{scheme}://{host}/a@b/c.csv" and "S3CRET" not in repr(parsed)


def test_other_schemes_and_clusters_are_refused_by_name(corpus):
    with pytest.raises(CorpusmillError, match=r"^ftp:// URLs"):
        corpus.import_files("ftp://ana:secret@127.0.0.1/a.csv", language="ro")
    with pytest.raises(CorpusmillError, match="HOST:PORT"):
        corpus.rebuild(cluster="big")


@pytest.mark.parametrize("form", ["jsonl", "json", "parquet"])
def test_a_table_read_in_parts_gives_the_same_rows(tmp_path, monkeypatch, form):
    """Later parts have a copy of an early row, dates that only the last row explains, a bad row and a photo."""
    rows = [row(n, date="01/02/2024" if n > 8 else "2024-03-04") for n in range(24)]
    rows += [rows[0], 5, row(30, image="p.jpg"), row(31), row(32, date="01/31/2024")]
    (tmp_path / "images").mkdir()
    (tmp_path / "images/p.jpg").write_bytes(photo(1))
    (file := tmp_path / f"a.{form}").write_bytes(lines(rows) if form == "jsonl" else json.dumps(rows).encode())
    if form == "parquet":
        rows = [dict.fromkeys(("date", "image")) | one for one in rows if one != 5]
        pq.write_table(pa.Table.from_pylist(rows), file)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 2)
    monkeypatch.setattr(staging, "BATCH_DOCUMENTS", 12)
    whole, parted = corpusmill.open(tmp_path / "whole"), corpusmill.open(tmp_path / "parted")
    expected = whole.import_files(file, language="ro")
    for module in (reader, json_lines, parquet):
        monkeypatch.setattr(module, "HEAD_RECORDS", 3)
        monkeypatch.setattr(module, "PART_BYTES", 2500)
    assert parted.import_files(file, language="ro") == expected
    assert parted.sql(ROWS).fetchall() == whole.sql(ROWS).fetchall()
    assert parted.import_files(file, language="ro").known == len(rows)
    assert not list(parted.path.glob("archive/news/incoming/*"))


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_csv_cut_into_blocks_gives_the_same_records(monkeypatch, separator):
    monkeypatch.setattr(delimited, "HEAD_ROWS", 3)
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 10)
    usual = ["un text", "", ' "da, ""nu"""', '"un\nrând"', f'"a{separator}\nb{separator}"', 'de 5" lung']
    cells, blocks = usual * 12 + ['"deschis', '"a" b', '"', "\n"], 0

    def records(text, head):
        monkeypatch.setattr(delimited, "HEAD_RECORDS", head)
        return list(delimited.delimited_records(io.StringIO(text), Columns({"body": ()}, ["body"], None)))

    for seed in range(300):
        chance = random.Random(seed)
        rows = [["body", "n"], *[["un text", "1"]] * 3, *(chance.choices(cells, k=2) for _ in range(25))]
        text = "\n".join(map(separator.join, rows)) + chance.choice(["", "\n"])
        monkeypatch.setattr(delimited, "PART_BYTES", chance.randint(5, 120))
        found = records(text, chance.randint(1, 8))
        blocks += sum(not isinstance(one, Record) for one in found)
        assert [one for part in found for one in ([part] if isinstance(part, Record) else part)] == records(text, 999)
    assert blocks > 100
