"""Test sets that users bring as files: any text, and minimal pairs."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from corpusmill.config.shards import file_hash
from corpusmill.errors import CorpusmillError
from corpusmill.tabular import Row, first_bytes, read_table, snake_case, whole_rows
from corpusmill.tabular.cells import as_text
from corpusmill.tabular.columns import Columns
from corpusmill.tabular.source import ZIP_MAGIC, MissingColumn, Unreadable, explaining, numbered_lines, open_text
from corpusmill.transforms.normalise import clean_characters

_TEXT_COLUMNS = {
    "text": ("body", "content", "sentence", "article", "paragraph", "document"),
    "title": ("headline",),
}
_GOOD = ("good", "grammatical", "correct", "acceptable", "right")
_BAD = ("bad", "ungrammatical", "incorrect", "unacceptable", "wrong")


def _spellings(words: tuple[str, ...]) -> list[str]:
    return [form.format(word) for form in ("sentence_{}", "{}_sentence", "{}_sent", "{}_text", "{}") for word in words]


# BLiMP has `sentence_good` and `linguistics_term`, and MultiBLiMP has `sen` and `wrong_sen`.
_PAIR_COLUMNS = {
    "good": (*_spellings(_GOOD), "?sen", "?sentence"),
    "bad": (*_spellings(_BAD), "wrong_sen"),
    "phenomenon": ("linguistics_term", "category", "type", "group", "paradigm"),
}
_CSV_SUFFIXES = {".csv", ".tsv"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_BINARY_TABLES = (b"PAR1", ZIP_MAGIC, b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*[{"])')
_NUMBERED = re.compile(r"\d+\t")
_ENDS_A_SENTENCE = re.compile(r"""[.!?…。！？।።؟]["'”’»)]*$""")
_STARRED = re.compile(r"\*\s*([^*]*)")
_LONGEST_WRAPPED_LINE = 120
_MOST_LINES_A_PARAGRAPH = 30


class Pair(NamedTuple):
    good: str
    bad: str
    phenomenon: str | None = None


@dataclass
class _File:
    path: Path
    hash: str
    notes: list[str] = field(default_factory=list)  # How the file was understood, where that was a choice.


@dataclass
class TextFile(_File):
    rows: list[dict[str, str | None]] = field(default_factory=list)  # With `id`, `title` and `body`, as in a release.


@dataclass
class PairsFile(_File):
    pairs: list[Pair] = field(default_factory=list)


def read_text(path: Path, encoding: str = "utf-8") -> TextFile:
    """A document for each line of plain text, or for each row of a table."""
    notes = []
    if _is_table(path, encoding):
        rows = whole_rows(path, read_table(path, _TEXT_COLUMNS, required=["text"], encoding=encoding))
        documents = [(row.values.get("title"), row.values["text"]) for row in rows if "text" in row.values]
    else:
        lines = _lines(path, encoding)
        if all(_NUMBERED.match(line) for line in lines if line):  # As the Leipzig corpora have it.
            lines = [line.partition("\t")[2].strip() for line in lines]
        if paragraphs := _wrapped_paragraphs(lines):
            notes.append(f"The lines of {path.name} break inside sentences, so each paragraph is a document.")
        documents = [(None, text) for text in paragraphs or lines if text]
    documents = [(title and _cleaned(title), body) for title, text in documents if (body := _cleaned(text))]
    if not documents:
        raise CorpusmillError(f"{path} has no text. Give a file with a sentence or a paragraph on each line.")
    numbered = enumerate(documents, start=1)
    found = [{"id": f"{path.name}:{number}", "title": title, "body": body} for number, (title, body) in numbered]
    return TextFile(path.resolve(), file_hash(path), notes, found)


def _cleaned(text: str) -> str:
    """As in a release. Decomposed accents or no-break spaces would give the same text another score."""
    return clean_characters(text, None).strip()


def _is_table(path: Path, encoding: str) -> bool:
    suffixes = set(map(str.lower, path.suffixes[-2:]))
    if suffixes & _JSON_SUFFIXES or first_bytes(path, 4).startswith(_BINARY_TABLES):
        return True
    with explaining(path), open_text(path, encoding) as text:
        opening = text.read(4096)
    is_binary = opening.count("\0") > len(opening) / 4  # The table reader says what is wrong with it.
    if is_binary or _JSON.match(opening):
        return True
    lines = [line.strip() for line in opening.split("\n") if line.strip()] or [""]
    if suffixes & _CSV_SUFFIXES:
        is_bare_column = _ENDS_A_SENTENCE.search(lines[0]) and not re.search(r'(?m)^"|[,;]\S|\t', opening)
        return not is_bare_column
    names = re.split(r"[,;\t|]", lines[0])
    is_header = len(names) > 1 and all(len(name.split()) < 3 for name in names)
    return is_header and not Columns(_TEXT_COLUMNS, ["text"], None).missing(names)


def _lines(path: Path, encoding: str) -> list[str]:
    with explaining(path), open_text(path, encoding) as text:
        return [as_text(line) for _, line in numbered_lines(text)]


def _wrapped_paragraphs(lines: list[str]) -> list[str]:
    """The paragraphs of a text that was broken at a fixed width, as a book or an email is. Otherwise none."""
    paragraphs = [" ".join(block.split()) for block in "\n".join(lines).split("\n\n") if block.strip()]
    breaks = [first for first, second in pairwise(lines) if first and second]
    widest = max(map(len, lines), default=0)
    is_wrapped = (
        widest <= _LONGEST_WRAPPED_LINE
        and len(paragraphs) > max(1, len(breaks) / _MOST_LINES_A_PARAGRAPH)
        and sum(len(line) > 0.75 * widest and not _ENDS_A_SENTENCE.search(line) for line in breaks) > len(breaks) / 2
    )
    return paragraphs if is_wrapped else []


def read_pairs(path: Path, encoding: str = "utf-8") -> PairsFile:
    """A table with a good and a bad sentence in each row, or plain text in which a star marks the bad one."""
    notes = []
    try:
        rows = list(whole_rows(path, read_table(path, _PAIR_COLUMNS, required=["good", "bad"], encoding=encoding)))
    except CorpusmillError as error:
        if not isinstance(error.__cause__, Unreadable):
            raise
        rows = _starred_lines(path, encoding) or _two_columns(path, encoding)
        if not rows and (isinstance(error.__cause__, MissingColumn) or "not a header" in str(error)):
            raise CorpusmillError(
                f"{path}: it is not clear which sentences are the good ones. "
                "Give the file a first row that names the columns `good` and `bad`."
            ) from error
        if not rows:
            raise
        if not any(text.startswith("*") for row in rows for text in row.values.values()):
            notes.append(f"{path.name} has no header, so the first sentence of each row is taken as the good one.")
    pairs = [_pair(path, row) for row in rows if row.values.keys() & {"good", "bad"}]
    different = [pair for pair in pairs if pair.good != pair.bad]
    if not different:
        raise CorpusmillError(f"{path} has no pair of different sentences. Add a row with a good and a bad one.")
    if same := len(pairs) - len(different):
        notes.append(f"In {same:,} of the pairs in {path.name}, both sentences are the same. Those are left out.")
    return PairsFile(path.resolve(), file_hash(path), notes, different)


def _pair(path: Path, row: Row) -> Pair:
    """Linguists put a star before a bad sentence. Left in, it would give the answer away."""
    texts = [_cleaned(row.values.get(role, "")) for role in ("good", "bad")]
    stars = [_STARRED.fullmatch(text) for text in texts]
    good, bad = (star[1] if star else text for star, text in zip(stars, texts, strict=True))
    if not (good and bad):
        lacking = "bad" if good else "good"
        raise CorpusmillError(f"{path}: line {row.line} has no {lacking} sentence. Add one, or delete the line.")
    if stars[0] and not stars[1]:
        raise CorpusmillError(f"{path}: at line {row.line}, a star marks the good sentence as bad. Swap the two.")
    return Pair(good, bad, snake_case(row.values.get("phenomenon", "")) or None)


def _starred_lines(path: Path, encoding: str) -> list[Row]:
    if first_bytes(path, 4).startswith(_BINARY_TABLES):
        return []
    lines = [(number, line) for number, line in enumerate(_lines(path, encoding), start=1) if line]
    rows = [_unnamed(number, one, other) for (number, one), (_, other) in zip(lines[::2], lines[1::2], strict=False)]
    is_starred = all(_STARRED.fullmatch(row.values["bad"]) and "*" not in row.values["good"] for row in rows)
    return rows if is_starred and len(lines) % 2 == 0 else []


def _two_columns(path: Path, encoding: str) -> list[Row]:
    """The rows of a table without a header. None if its first row may be a header in words that we do not know."""
    try:
        rows = list(read_table(path, _PAIR_COLUMNS, mapping={"good": "1", "bad": "2"}, encoding=encoding))
    except CorpusmillError:
        return []
    if not rows or any(row.extra for row in rows):
        return []
    first, second = rows[0].values.get("good", ""), rows[0].values.get("bad", "")
    ends = [bool(_ENDS_A_SENTENCE.search(row.values.get("good", ""))) for row in rows]
    is_sentence = ends[0] or (len(first.split()) > 2 and sum(ends) < len(ends) / 2)
    if not is_sentence or SequenceMatcher(None, first, second, autojunk=False).ratio() < 0.5:
        return []
    whole = whole_rows(path, rows)
    return [_unnamed(row.line, row.values.get("good", ""), row.values.get("bad", "")) for row in whole]


def _unnamed(line: int, first: str, second: str) -> Row:
    good, bad = sorted([first, second], key=lambda text: text.startswith("*"))
    return Row(line, {"good": good, "bad": bad})
