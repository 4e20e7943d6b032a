import gzip
import io
import json

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from tests.extraction.pages import (
    BYLINE,
    LINKS,
    PHOTO,
    STORY,
    TITLE,
    URL,
    article,
    meta,
    page,
)


def write_warc(path, pages):
    with path.open("wb") as file:
        writer = WARCWriter(file)
        for url, html in pages:
            headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=utf-8")], "HTTP/1.1")
            body = html.encode()
            writer.write_record(
                writer.create_warc_record(url, "response", io.BytesIO(body), len(body), http_headers=headers)
            )
    return path


def rows(result):
    return [json.loads(line) for line in result.stdout.split("\n") if line]


def test_html_and_warc_in_order_with_a_known_outlets_zone_and_selector(corpusmill, home, tmp_path):
    home.root.mkdir(parents=True, exist_ok=True)
    home.settings_file.write_text(
        '[outlets.vale]\nurl = "https://ziar.example"\nlanguage = "ro"\nbody = ".entry-content"'
    )
    head = f'<link rel="canonical" href="{URL}">' + meta("article:section", "Local")
    saved = tmp_path / "știre salvată.html"
    saved.write_text(article(head=head, top=BYLINE + PHOTO), "utf-16")
    zipped = tmp_path / "other.html.gz"
    zipped.write_bytes(gzip.compress(article(top=BYLINE).encode()))
    warc = write_warc(tmp_path / "pages.warc.gz", [(URL, page(LINKS))])

    known, unknown, listing = rows(corpusmill("extract", saved, zipped, warc))

    assert known == {
        "url": URL,
        "title": TITLE,
        "body": "\n".join(STORY),
        "author": "Ioana Marin",
        "published_at": "2024-03-04T00:00:00+02:00",
        "category_raw": "Local",
        "image_url": "https://ziar.example/pod.jpg",
        "extractor": "selector",
        "problem": None,
    }
    assert (unknown["url"], unknown["published_at"]) == (zipped.as_uri(), "2024-03-04T00:00:00")
    assert listing["problem"] == "not_article"
    assert rows(corpusmill("extract", "--no-selectors", saved)) == [known | {"extractor": "generic"}]
    assert list(home.root.iterdir()) == [home.settings_file]


def test_a_large_warc_that_is_cut_short_costs_only_its_last_pages(corpusmill, tmp_path):
    urls = [f"{URL}{number}" for number in range(800)]
    warc = write_warc(tmp_path / "pages.warc.gz", [(url, f"<p>{url}</p>") for url in urls])
    warc.write_bytes(warc.read_bytes()[:-100])

    whole = write_warc(tmp_path / "next.warc.gz", [(URL, article())])

    result = corpusmill("extract", warc, whole, ok=False)

    *found, last = [(row["url"], row["body"]) for row in rows(result)]
    assert last == (URL, "\n".join(STORY))
    assert len(found) > 720
    assert found == [(url, url) for url in urls[: len(found)]]
    assert "cut short" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.html", None, "not a file"),
        ("rows.json", b'{"body": "<p>"}', "corpusmill import"),
        ("a.gz", b"\x1f\x8b!", "read"),
    ],
)
def test_unusable_file(corpusmill, tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    result = corpusmill("extract", tmp_path / name, ok=False)
    assert name in result.stderr
    assert message in result.stderr


def test_an_address_is_sent_to_crawl(corpusmill):
    assert "corpusmill crawl" in corpusmill("extract", URL, ok=False).stderr
