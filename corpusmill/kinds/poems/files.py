"""Poems from a user's file: any table, or plain text."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from corpusmill.kinds.poems.prosody.forms import GENRE_COLUMNS
from corpusmill.tabular import Row, read_table, snake_case
from corpusmill.tabular.source import MAX_ROW_CHARACTERS, explaining, numbered_lines, open_text, too_long

_COLUMNS = {
    "poem": ("poem", "text", "body", "content", "poem_text", "verse", "bai_tho", "noi_dung"),
    "genre": GENRE_COLUMNS,
    "title": ("title", "tieu_de"),
    "id": ("id",),
}
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_BETWEEN_POEMS = re.compile(r"\s*(?:-{3,}|={3,})\s*")


def read_poems(path: Path, encoding: str = "utf-8") -> Iterator[Row]:
    """Rows with `poem`, and perhaps `genre`, `title` and `id`. In plain text, a line of `---` parts the poems."""
    suffix = next((one.lower() for one in reversed(path.suffixes) if one not in _COMPRESSED_SUFFIXES), "")
    if suffix in _TEXT_SUFFIXES and not _starts_a_table(path, encoding):
        return _plain_poems(path, encoding)
    return read_table(path, _COLUMNS, required=["poem"], encoding=encoding)


def _starts_a_table(path: Path, encoding: str) -> bool:
    with explaining(path), open_text(path, encoding) as text:
        start = text.read(4096).lstrip()
    cells = (snake_case(cell) for line in islice(start.splitlines(), 5) for cell in re.split(r"[,;\t|]", line))
    is_binary = start.count("\0") > len(start) / 4  # The table reader says what is wrong with it.
    return is_binary or bool(re.match(r'\{\s*"|\[\s*\{', start)) or not {"poem", "text"}.isdisjoint(cells)


def _plain_poems(path: Path, encoding: str) -> Iterator[Row]:
    with explaining(path), open_text(path, encoding) as text:
        lines: list[str] = []
        first = size = 0
        for number, line in numbered_lines(text):
            if _BETWEEN_POEMS.fullmatch(line):
                yield from _poem(first, lines)
                lines, size = [], 0
            elif lines or line.strip():
                first = first if lines else number
                lines.append(line)
                if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                    raise too_long(first)
        yield from _poem(first, lines)


def _poem(first: int, lines: list[str]) -> list[Row]:
    return [Row(first, {"poem": "".join(lines).rstrip()})] if lines else []
