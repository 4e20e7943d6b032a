"""What a release does to stored text: masking, dropping boilerplate, and the length filter once more."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from corpusmill.config.languages import Language
from corpusmill.transforms import masking
from corpusmill.transforms.filters import too_short
from corpusmill.transforms.normalise import count_words
from corpusmill.warehouse.release.manifest import RepeatedLine

_ADDRESSES = ("url", "image_url")  # Their digits are ids and dates.
_IDS = ("id", "stored_id", "stored_outlet", "image_path")


def repeated_lines(found: Iterable[tuple[str, str, int]], mask: bool) -> list[RepeatedLine]:
    """Lines are matched and listed as masked, so that neither the text nor its hash gives a number away."""
    articles: Counter[tuple[str, str]] = Counter()
    for outlet, text, count in found:
        articles[(masking.mask(outlet), masking.mask(text)) if mask else (outlet, text)] += count
    return [RepeatedLine(outlet, text, xxh3_64_hexdigest(text.encode()), n) for (outlet, text), n in articles.items()]


class Cleaner:
    def __init__(self, mask: bool, boilerplate: Iterable[RepeatedLine], language: Language) -> None:
        self.mask = mask
        self.too_short = 0
        self.masked = dict.fromkeys(masking.PLACEHOLDERS, 0)
        self._language = language
        self._boilerplate: dict[str, set[int]] = defaultdict(set)
        for line in boilerplate:
            self._boilerplate[line.outlet].add(int(line.hash, 16))

    def clean(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        bodies: dict[int, str] = {}
        if self.mask:
            for column in rows.schema:
                if column.type == pa.string() and column.name not in _IDS:
                    masked = _masked(rows[column.name], column.name in _ADDRESSES)
                    rows = _with_values(rows, column.name, masked)
                    if column.name == "body":
                        bodies = masked
                    else:
                        self._count(masked.values())
        masked_bodies = set(bodies)
        shortened = self._shortened(rows)
        rows = _with_values(rows, "body", shortened)
        bodies |= shortened
        words = {row: count_words(bodies[row]) for row in sorted(bodies)}
        if "words" in rows.column_names:
            rows = _with_values(rows, "words", words)
        short = {row for row in shortened if not words[row] or too_short(words[row], self._language)}
        self.too_short += len(short)
        self._count(bodies[row] for row in masked_bodies - short)
        return rows.filter([row not in short for row in range(len(rows))]) if short else rows

    def _shortened(self, rows: pa.RecordBatch) -> dict[int, str]:
        shortened = {}
        if self._boilerplate:
            bodies = rows["body"].cast(pa.binary()).to_pylist()
            for row, outlet in enumerate(rows["outlet"].to_pylist()):
                if unwanted := self._boilerplate.get(outlet):
                    lines = bodies[row].split(b"\n")
                    kept = [line for line in lines if xxh3_64_intdigest(line) not in unwanted]
                    if len(kept) < len(lines):
                        shortened[row] = b"\n".join(kept).decode()
        return shortened

    def _count(self, texts: Iterable[str]) -> None:
        for text in texts:
            for name, placeholder in masking.PLACEHOLDERS.items():
                self.masked[name] += text.count(placeholder)


def _masked(column: pa.Array, is_address: bool) -> dict[int, str]:
    """The values that masking changes, by row."""
    hint, mask = ("@", masking.mask_emails) if is_address else (masking.HINT, masking.mask)
    rows = pc.indices_nonzero(pc.match_substring_regex(column, hint))
    pairs = zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True)
    return {row: masked for row, text in pairs if (masked := mask(text)) != text}


def _with_values(rows: pa.RecordBatch, name: str, values: dict[int, str] | dict[int, int]) -> pa.RecordBatch:
    """`values` is in the order of the rows."""
    if not values:
        return rows
    where = pa.array([row in values for row in range(len(rows))])
    column = pc.replace_with_mask(rows[name], where, pa.array(values.values(), rows[name].type))
    return rows.set_column(rows.schema.get_field_index(name), name, column)
