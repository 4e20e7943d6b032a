"""The form of each haiku in a file, worked out on every core."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from corpusmill.batching import batches
from corpusmill.config.home import Home
from corpusmill.kinds.haiku.files import read_haiku
from corpusmill.kinds.haiku.prosody.form import Form, check
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS
from corpusmill.kinds.haiku.season_words import season_words
from corpusmill.parallel import parallel_map
from corpusmill.tabular import Row

_BATCH = 2000  # Each worker has a dictionary to warm up, which fewer would not repay.


def check_file(home: Home, path: Path, encoding: str = "utf-8") -> Iterator[tuple[Row, Form | None]]:
    """In order. A row without a form has a `problem`."""
    rows = batches(read_haiku(path, encoding), _BATCH)
    return chain.from_iterable(parallel_map(partial(_check_rows, home), rows))


def _check_rows(home: Home, rows: list[Row]) -> list[tuple[Row, Form | None]]:
    words = season_words(home)
    for row in rows:
        if len(row.values.get("text", "")) > MAX_CHARACTERS:
            row.problem = f"over the limit of {MAX_CHARACTERS} characters"
    return [
        (row, None if row.problem else check(row.values.get("text", ""), row.values.get("reading"), words))
        for row in rows
    ]
