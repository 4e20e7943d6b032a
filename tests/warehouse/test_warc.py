import gzip

import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.storage import warc
from tests.warehouse.documents import response


def record(block, url="https://site.example/a"):
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2024-05-01T10:00:00Z\r\nWARC-Target-URI: <{url}>\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def bodies(tmp_path, data):
    (tmp_path / "pages.warc").write_bytes(data)
    return [page.body for page in warc.read_responses(tmp_path / "pages.warc")]


def test_only_html_answered_with_200_is_read_and_it_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(warc, "MAX_RECORD_BYTES", 300)
    html, packed = b"HTTP/1.1 200 OK\r\nContent-Type: Text/HTML\r\n", gzip.compress(b"<p>one")
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
    blocks = [
        html + b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks,
        b"HTTP/1.1 404 Not Found\r\nContent-Type: text/html\r\n\r\n<p>gone",
        b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n" + bytes(5000),
        html + b"Content-Encoding: gzip\r\n\r\nnot gzip at all",
        html + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(bytes(100_000)),
        html + b"Content-Encoding: utf-8\r\n\r\n<p>odd",
        html + b"\r\n<p>two",
    ]
    assert bodies(tmp_path, b"".join(map(record, blocks))) == [
        b"<p>one",
        b"not gzip at all",
        bytes(300),
        b"<p>odd",
        b"<p>two",
    ]


@pytest.mark.parametrize("compressed", [True, False])
def test_a_file_cut_anywhere_in_a_record_is_refused(tmp_path, compressed):
    first, second = (warc.encode_response(response(n), str(n)) for n in (1, 2))
    if not compressed:
        first, second = gzip.decompress(first), gzip.decompress(second)
    for cut in range(3, len(second) - 4, 7):
        with pytest.raises(CorpusmillError, match=r"pages\.warc is damaged"):
            bodies(tmp_path, first + second[:cut])
