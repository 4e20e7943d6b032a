import gzip
import io
import json

import pytest
from PIL import Image
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.storage.catalog import connect
from tests.imports.samples import ARTICLES, BODIES, as_csv, as_grid, as_json_lines, as_parquet, as_xlsx, save

ENGLISH = (
    "The harbour will stay closed until Friday while divers inspect the pier that a ferry struck last week. Officials "
    "said that nobody was hurt and that people with tickets can travel by bus instead or ask for their money back. "
) * 3


def photo():
    data = io.BytesIO()
    Image.effect_noise((400, 300), 60).convert("RGB").save(data, "JPEG")
    return data.getvalue()


def as_warc(pages):
    data = io.BytesIO()
    writer = WARCWriter(data, gzip=True)
    for url, body in pages.items():
        paragraphs = "".join(f"<p>{line}</p>" for line in body.split("\n"))
        html = f"<html><title>Titlu</title><body><article><h1>Titlu</h1>{paragraphs}</article></body></html>"
        headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=utf-8")], protocol="HTTP/1.1")
        payload = html.encode()
        record = writer.create_warc_record(url, "response", io.BytesIO(payload), len(payload), http_headers=headers)
        writer.write_record(record)
    return data.getvalue()


@pytest.fixture
def run(home):
    return lambda *paths, **options: import_files(home, Settings(), paths, ImportOptions("ro", **options))


def test_a_data_set_in_balitanlps_form_loads_with_its_photos_and_splits(corpusmill, tmp_path):
    rows = [
        {"body": body.split("\n"), "title": f"Titlu {n}", "website": "Digi24", "category": "Sport",
         "date": "Jul 8, 2019", "author": "Ana Pop", "url": f"https://a.example/{n}", "img_url": f"https://a.example/{n}.jpg",
         "img_path": f"{n}.jpg", "Polarity": n}
        for n, body in enumerate(BODIES)
    ]  # fmt: skip
    save(tmp_path / "set/train.json", json.dumps(rows[:2]))
    save(tmp_path / "set/valid.json", as_json_lines(rows[2:]) + '{"body": broken\n')
    save(tmp_path / "set/README.md", "About")
    save(tmp_path / "set/images/0.jpg", photo())

    result = corpusmill("import", tmp_path / "set", "--language", "ro", "--keep-splits")

    assert result.stdout == "Kept 3, rejected 1 (bad_row 1).\n"
    assert "valid.json, line 2: not valid JSON" in result.stderr
    assert "Photos that were not found (--images names their folder): 2" in result.stderr
    assert corpusmill.sql(
        "SELECT body, outlet, published_on::TEXT AS day, split, image_path NOTNULL AS photo, polarity::INT AS polarity "
        "FROM articles ORDER BY title"
    ) == [
        {"body": BODIES[n], "outlet": "digi24", "day": "2019-07-08", "split": split, "photo": n == 0, "polarity": n}
        for n, split in enumerate(["train", "train", "validation"])
    ]
    assert corpusmill.sql("SELECT source, line, body FROM rejects") == [
        {"source": "valid.json", "line": 2, "body": '{"body": broken'}
    ]


def test_the_same_rows_in_any_format_are_imported_once(run, tmp_path):
    assert run(save(tmp_path / "a.jsonl", as_json_lines(ARTICLES))).tally.kept == 3
    forms = [as_csv(ARTICLES, delimiter=";"), as_parquet(ARTICLES), as_xlsx(Sheet=as_grid(ARTICLES))]
    for number, content in enumerate(forms):
        tally = run(save(tmp_path / f"copy{number}", content)).tally
        assert (tally.known, tally.kept, tally.rejected) == (3, 0, 0)


def test_a_release_imports_back(corpusmill, home, tmp_path):
    save(tmp_path / "images/a.jpg", photo())
    splits = ["train", "validation", "test"]
    rows = [
        row | {"split": split, "img_path": "a.jpg" * (split == "test")}
        for row, split in zip(ARTICLES, splits, strict=True)
    ]
    options = ImportOptions("ro", keep_splits=True)
    first, second = home, Home.find(tmp_path / "second")
    import_files(first, Settings(), [save(tmp_path / "a.csv", as_csv(rows))], options)
    corpusmill("release", "news", "--language", "ro", "--out", tmp_path / "release")
    import_files(second, Settings(), [tmp_path / "release"], options)

    query = "SELECT url, body, published_on, category_raw, split, image_path, fake_label FROM articles ORDER BY url"
    with connect(first) as before, connect(second) as after:
        assert after.sql(query).fetchall() == before.sql(query).fetchall()
        assert after.sql("SELECT count(image_path), max(cardinality(extra)) FROM articles").fetchall() == [(1, 1)]


def test_one_unreadable_file_changes_nothing(corpusmill, run, tmp_path):
    good = save(tmp_path / "good.csv", as_csv(ARTICLES))
    cut = save(tmp_path / "cut.jsonl.gz", gzip.compress(as_json_lines(ARTICLES * 200).encode())[:-30])
    assert "cut.jsonl.gz is cut short" in corpusmill("import", good, cut, "--language", "ro", ok=False).stderr
    assert run(good).tally.kept == 3


def test_mistakes_are_named(run, tmp_path):
    with pytest.raises(CorpusmillError, match=r"Cannot read .*absent\.csv: No such file"):
        run(tmp_path / "absent.csv")
    (tmp_path / "empty").mkdir()
    with pytest.raises(CorpusmillError, match="holds no JSON"):
        run(tmp_path / "empty")
    with pytest.raises(CorpusmillError, match="None of the 20 photos was found"):
        run(save(tmp_path / "a.csv", "body,img_path\n" + "text,a.jpg\n" * 20), images=tmp_path / "empty")


@pytest.fixture
def cc_news(tmp_path):
    pages = {
        "https://www.digi24.ro/stiri/bugetul-aprobat-1": BODIES[0],
        "https://www.alt.example/sport/handbal-victorie-2": BODIES[1],
        "https://news.example/world/harbour-closed-3": ENGLISH,
    }
    return save(tmp_path / "CC-NEWS.warc.gz", as_warc(pages))


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({}, (2, 1, 0, 0)),
        ({"only_language": True}, (2, 0, 1, 0)),
        ({"only_outlets": ("digi24", "alt.example")}, (2, 0, 0, 1)),
        ({"outlet": "digi24"}, (1, 0, 0, 2)),
        ({"outlet": "mine"}, (2, 1, 0, 0)),
    ],
)
def test_a_warc_is_narrowed(run, cc_news, options, counts):
    result = run(cc_news, **options)
    assert (result.tally.kept, result.tally.rejected, result.tally.skipped, result.other_outlets) == counts


def test_a_warc_and_a_table_go_in_together(run, cc_news, tmp_path):
    assert run(save(tmp_path / "a.csv", as_csv(ARTICLES[2:])), cc_news).tally.kept == 3
