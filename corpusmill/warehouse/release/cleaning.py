"""What a release does to stored text: masking, dropping boilerplate, and the length filter once more."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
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
    """It works on whole columns, and hands to Python only the few lines that may change."""

    def __init__(self, mask: bool, boilerplate: Iterable[RepeatedLine], language: Language) -> None:
        self.mask = mask
        self.too_short = 0
        self.masked = dict.fromkeys(masking.PLACEHOLDERS, 0)
        self._language = language
        keys = [int(line.hash, 16) ^ xxh3_64_intdigest(line.outlet.encode()) for line in boilerplate]
        self._boilerplate = pa.array(keys, pa.uint64())

    def clean(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        masked: list[tuple[int, str]] = []  # Each masked text that stays, with its row.
        for name, column in columns.items():
            if self.mask and column.type == pa.string() and name not in ("body", *_IDS):
                changes = _masked(column, name in _ADDRESSES)
                columns[name] = _with_values(column, changes)
                masked += changes.items()

        paragraphs = pc.split_pattern(columns["body"], "\n")
        found, owners = paragraphs.flatten(), pc.list_parent_indices(paragraphs).to_numpy()
        changes = _masked(found, is_address=False) if self.mask else {}
        lines = _with_values(found, changes)
        dropped = self._is_boilerplate(lines, owners, columns["outlet"])
        masked += [(owners[line], text) for line, text in changes.items() if not dropped[line]]
        if changes or dropped.any():
            ends = np.bincount(owners[~dropped], minlength=len(rows)).cumsum()
            kept = pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), lines.filter(~dropped))
            columns["body"] = pc.binary_join(kept, "\n")

        is_short = np.zeros(len(rows), bool)
        if "words" in columns:
            changes |= dict.fromkeys(np.flatnonzero(dropped).tolist(), "")
            words = columns["words"].fill_null(0).to_numpy().copy()
            touched = pa.array(list(changes), pa.int64())
            for (line, text), before in zip(changes.items(), found.take(touched).to_pylist(), strict=True):
                words[owners[line]] += count_words(text) - count_words(before)
            columns["words"] = pa.array(words)
            for row in np.unique(owners[dropped]):
                is_short[row] = too_short(words[row], self._language) is not None
        self.too_short += int(is_short.sum())
        for name, placeholder in masking.PLACEHOLDERS.items():
            self.masked[name] += sum(text.count(placeholder) for row, text in masked if not is_short[row])
        cleaned = pa.record_batch(list(columns.values()), rows.schema)
        return cleaned.filter(~is_short) if is_short.any() else cleaned

    def _is_boilerplate(self, lines: pa.Array, owners: np.ndarray, outlets: pa.Array) -> np.ndarray:
        if not len(self._boilerplate):
            return np.zeros(len(lines), bool)
        keys = text_hashes(lines) ^ text_hashes(outlets)[owners]
        return pc.is_in(keys, self._boilerplate).to_numpy(zero_copy_only=False)


def text_hashes(texts: pa.Array) -> np.ndarray:
    encoded = texts.cast(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def _masked(texts: pa.Array, is_address: bool) -> dict[int, str]:
    """The texts that masking changes, by position."""
    hint, mask = ("@", masking.mask_emails) if is_address else (masking.HINT, masking.mask)
    hinted = pc.indices_nonzero(pc.match_substring_regex(texts, hint))
    pairs = zip(hinted.to_pylist(), texts.take(hinted).to_pylist(), strict=True)
    return {position: masked for position, text in pairs if (masked := mask(text)) != text}


def _with_values(texts: pa.Array, values: dict[int, str]) -> pa.Array:
    """`values` is in order of position."""
    if not values:
        return texts
    where = np.zeros(len(texts), bool)
    where[list(values)] = True
    return pc.replace_with_mask(texts, where, pa.array(values.values(), pa.string()))
