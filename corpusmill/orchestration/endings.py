"""Whether a file ends as a whole one does. An upload that has stalled looks finished in every other way."""

import csv
import io
import re
import zipfile
from collections import deque
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Literal

from corpusmill.errors import CorpusmillError
from corpusmill.tabular.source import MAX_ROW_CHARACTERS, ZIP_MAGIC, explaining, open_bytes

Ending = Literal["whole", "doubtful", "cut"]

_SMALLEST = 100  # Bytes. Less holds no article, so nothing is gained by waiting.
_EDGE = 2048
_NAME = re.compile(r"\.(\w+?)(?:\.(?:gz|bz2|xz|zst))?\Z")
# By extension: how such a file starts, and how it ends.
_SHAPES = {
    "json|jsonl|ndjson": (rb"(?:\xef\xbb\xbf)?\s*[\[{]", rb"[\]}]\s*|\n"),
    "parquet": (b"PAR1", b"PAR1"),
    "warc": (b"WARC/", b"\r\n\r\n"),
    "tar|tgz": (rb"(?s).{257}ustar", rb"\x00{1024}"),
    "[sx]?html?": (rb"(?is).*<html", rb"(?is:</html>.*)"),
    "txt": (b"", '(?:[\n.!?")]|…|”|»|。|።|।) *'.encode()),
}


@lru_cache(1024)
def ending_of(file: Path, changed_at: float) -> Ending:
    """`changed_at` only tells the cache. A `cut` file would give a row with part of its text."""
    named = _NAME.search(file.name.lower())
    extension = named[1] if named else ""
    if not file.is_file() or file.stat().st_size < _SMALLEST:
        return "whole"
    try:
        with explaining(file):
            with file.open("rb") as stream:
                if stream.read(len(ZIP_MAGIC)) == ZIP_MAGIC:
                    return "whole" if zipfile.is_zipfile(stream) else "doubtful"
            start, end = _edges(file)
            if extension in ("csv", "tsv"):
                return _ending_of_rows(file, start, end)
    except CorpusmillError as error:  # The import explains what else is wrong with it.
        return "doubtful" if isinstance(error.__cause__, EOFError) else "whole"
    for extensions, (opening, closing) in _SHAPES.items():
        if re.fullmatch(extensions, extension) and re.match(opening, start):
            return "whole" if re.search(b"(?:%s)\\Z" % closing, end) else "doubtful"
    return "whole"


def _edges(file: Path) -> tuple[bytes, bytes]:
    """Reading a compressed file to its end also shows that it has one."""
    with open_bytes(file) as stream:
        start = end = stream.read(_EDGE)
        while more := stream.read(1 << 20):
            end = (end + more[-_EDGE:])[-_EDGE:]
    return start, end


def _ending_of_rows(file: Path, start: bytes, end: bytes) -> Ending:
    if not start or b"\0" in start:
        return "whole"
    header, after_end = start.partition(b"\n")[0].decode("latin-1"), "\x01"
    csv.field_size_limit(MAX_ROW_CHARACTERS + 1)
    with open_bytes(file) as stream:
        lines = chain(io.TextIOWrapper(stream, "latin-1"), [after_end])
        rows = csv.reader(lines, delimiter=max(",;\t|", key=header.count), skipinitialspace=True)
        try:
            *last, final = deque(rows, 3)
        except csv.Error:
            return "whole"
    is_in_quotes = final != [after_end]
    if end.endswith((b"\n", b"\r")):
        return "doubtful" if is_in_quotes else "whole"
    if is_in_quotes or len(last[-1]) < len(last[0]):
        return "cut"
    return "doubtful" if len(last) > 1 else "whole"
