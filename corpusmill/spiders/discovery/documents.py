"""Telling a feed from a sitemap or an API's answer, by content: sites label them all wrongly."""

import gzip
import io
import zlib

from msgspec import structs

from corpusmill.records import Response
from corpusmill.spiders.discovery.apis import read_json
from corpusmill.spiders.discovery.entries import Document
from corpusmill.spiders.discovery.feeds import read_text_sitemap, read_xml
from corpusmill.spiders.download import too_large
from corpusmill.spiders.failures import FetchError

MAX_BYTES = 50 * 2**20  # The sitemap protocol's own limit.


def read_document(response: Response, site: str) -> Document | None:
    """None for an HTML page, or anything else that lists nothing. `site` is the outlet's address."""
    content = _unzipped(response.body)
    if content[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[", b"{")):
        return read_json(structs.replace(response, body=content), site)
    return read_text_sitemap(content, response.url) or read_xml(content, response.url)


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise FetchError("failed", "its compression is broken") from error
    if len(content) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    return content
