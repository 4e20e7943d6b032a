"""Users' files of haiku and of season words."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from corpusmill.batching import batches
from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.prosody.form import READING_NAMES, Form, check
from corpusmill.kinds.haiku.prosody.seasons import MAX_WORD_CHARACTERS, SeasonWord
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS, is_japanese, kana_parts, tidy, to_hiragana
from corpusmill.kinds.haiku.season_words import season_words
from corpusmill.parallel import parallel_map
from corpusmill.tabular import Row, read_table, whole_rows
from corpusmill.tabular.source import explaining, numbered_lines, open_text

TEXT_NAMES = ("text", "haiku", "body", "俳句", "句", "作品", "verse", "poem")

_PLAIN_TEXT = re.compile(r"\.(?:txt|text)(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_STARTS_JSON = re.compile(r"\{|\[\s*(?:[{\"]|$)")
_LINES_ABOVE_A_HEADER = 5
_SEASON_COLUMNS = {"kigo": ("word", "season_word", "季語", "季題"), "season": ("季節", "季"), "reading": READING_NAMES}
_SEASONS = {  # New Year comes first, since 新春 is not spring.
    "new_year": "new.?year|新年|新春|正月",
    "spring": "spring|春",
    "summer": "summer|夏",
    "autumn": "autumn|fall|秋",
    "winter": "winter|冬|暮",
    "none": "none|無季|雑",
}


def read_haiku(
    path: Path,
    encoding: str = "utf-8",
    columns: Mapping[str, Sequence[str]] | None = None,
    required: Sequence[str] = (),
) -> Iterator[Row]:
    """Rows with `text`, and perhaps `reading` and the caller's `columns`. A .txt file has one haiku a line."""
    if not required and _PLAIN_TEXT.search(path.name) and not _starts_a_table(path, encoding):
        return _plain_rows(path, encoding)
    wanted = {"text": TEXT_NAMES, "reading": READING_NAMES, **(columns or {})}
    return read_table(path, wanted, required=["text", *required], encoding=encoding)


def _starts_a_table(path: Path, encoding: str) -> bool:
    """Excel saves a table with tabs as .txt."""
    start = [row.values["text"] for row in islice(_plain_rows(path, encoding), _LINES_ABOVE_A_HEADER)]
    cells = [re.split("[\t,;]", line) for line in start]
    headers = (row for number, row in enumerate(cells) if not number or len(row) > 1)
    is_header = any(cell.strip('" ').lower() in TEXT_NAMES for row in headers for cell in row)
    return is_header or any(_STARTS_JSON.match(line) or "\0" in line for line in start[:1])


def _plain_rows(path: Path, encoding: str) -> Iterator[Row]:
    with explaining(path), open_text(path, encoding) as stream:
        yield from (Row(number, {"text": text}) for number, line in numbered_lines(stream) if (text := line.strip()))


def read_season_words(path: Path, encoding: str = "utf-8") -> list[SeasonWord]:
    words = []
    for row in whole_rows(path, read_table(path, _SEASON_COLUMNS, required=["kigo", "season"], encoding=encoding)):
        word, label = tidy(row.values.get("kigo", "")), row.values.get("season", "")
        plain_label = unicodedata.normalize("NFKC", label[:100]).lower()
        season = next((name for name, pattern in _SEASONS.items() if re.search(pattern, plain_label)), None)
        if not season:
            raise CorpusmillError(
                f"{path}, line {row.line}: {label[:40]!r} is not a season. Write spring, summer, autumn, winter or "
                "new_year, or 春, 夏, 秋, 冬 or 新年."
            )
        if not is_japanese(word) or len(word) > MAX_WORD_CHARACTERS:
            raise CorpusmillError(
                f"{path}, line {row.line}: {word[:40]!r} is not a Japanese word of up to {MAX_WORD_CHARACTERS} "
                "characters. Give one season word a row."
            )
        if season != "none":
            readings = kana_parts(row.values.get("reading", "")[:MAX_WORD_CHARACTERS]) or [""]
            words.append(SeasonWord(word, season, to_hiragana(readings[0])))
    if not words:
        raise CorpusmillError(f"{path} has no season words.")
    return words


_BATCH = 2000  # Each worker has a dictionary to warm up, which fewer would not repay.


def check_file(home: Home, path: Path, encoding: str = "utf-8") -> Iterator[tuple[Row, Form | None]]:
    """The form of each haiku, in order, worked out on every core. A row without a form has a `problem`."""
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
