"""JSON Lines, and what it shares with whole JSON documents."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import msgspec

from corpusmill.tabular.cells import as_text
from corpusmill.tabular.source import Record, is_utf8, numbered_lines, open_bytes, open_text

# Unlike msgspec it takes NaN, lone surrogates and raw tabs, all of which real scrapes hold.
LENIENT = json.JSONDecoder(strict=False)
_OPENS_OBJECT = re.compile(r'\{\s*"')


def is_json_lines(first_lines: Sequence[str]) -> bool:
    whole = [bool(_OPENS_OBJECT.match(line)) and line.rstrip().endswith("}") for line in first_lines]
    if len(whole) < 2:
        return False
    if first_lines[0].lstrip().startswith("["):  # In an array of one row a line, only the last has no comma.
        return sum(whole) > 1
    return whole[0] or 2 * sum(whole) >= len(whole)


def json_record(line: int, value: object, section: str | None = None) -> Record:
    if isinstance(value, dict):
        return Record(line, value, section)
    return Record(line, {}, section, "not a JSON object", as_text(value) or json.dumps(value))


def json_lines_records(path: Path, encoding: str) -> Iterator[Record]:
    decode = msgspec.json.Decoder().decode
    # msgspec reads UTF-8 itself, so making text of it first would be work done twice.
    opened: AbstractContextManager[IO[Any]] = open_bytes(path) if is_utf8(encoding) else open_text(path, encoding)
    with opened as stream:
        for number, line in numbered_lines(stream):
            try:
                record = json_record(number, decode(line))
            except (ValueError, RecursionError):
                text = line.decode() if isinstance(line, bytes) else line
                yield from (_lenient_record(number, part) for part in _parts(text))
            else:
                yield record


def _parts(line: str) -> list[str]:
    """What a line holds besides white space. Old Mac line ends put many rows into one line."""
    return [text for part in re.split(r"\r(?=\{)", line) if (text := part.strip("\ufeff").strip())]


def _lenient_record(number: int, text: str) -> Record:
    try:
        return json_record(number, LENIENT.decode(text.rstrip(",")))
    except (ValueError, RecursionError) as error:
        reason = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", str(error))
        return Record(number, {}, None, f"not valid JSON: {reason.removesuffix(' at')}", text)
