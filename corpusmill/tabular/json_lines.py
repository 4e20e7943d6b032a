"""JSON Lines, and what it shares with whole JSON documents."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO

import msgspec

from corpusmill.tabular.cells import as_text
from corpusmill.tabular.source import Record, numbered_lines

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


def json_lines_records(text: IO[str]) -> Iterator[Record]:
    decode = msgspec.json.Decoder().decode
    for number, line in numbered_lines(text):
        if line.isspace():
            continue
        try:
            try:
                record = json_record(number, decode(line))
            except ValueError:
                record = json_record(number, LENIENT.decode(line.strip("\ufeff,\n ")))
        except (ValueError, RecursionError) as error:
            reason = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
            record = Record(number, {}, None, f"not valid JSON: {reason}", line)
        yield record
