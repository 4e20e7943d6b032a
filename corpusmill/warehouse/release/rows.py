"""From stored rows to released ones: the one explicit schema, masking, and dropping boilerplate."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from corpusmill.config.languages import Language
from corpusmill.errors import CorpusmillError
from corpusmill.records import SPLITS
from corpusmill.registry import find_kind
from corpusmill.transforms import masking
from corpusmill.transforms.filters import too_short
from corpusmill.transforms.normalise import count_words
from corpusmill.warehouse.release.manifest import RepeatedLine
from corpusmill.warehouse.storage.catalog import sql_name
from corpusmill.warehouse.storage.rows import table_schema

_REQUIRED = ("id", "outlet", "language", "body", "split")
_LINK_COLUMNS = ("id", "url", "outlet", "language", "split")
_DTYPES = {"float": "float32", "double": "float64", "date32[day]": "date32"}
_REMEDY = "`corpusmill rebuild` makes the table again."

SHARED_COLUMNS = (
    "id", "url", "outlet", "language", "title", "body", "author", "published_at", "published_on", "fetched_at",
)  # fmt: skip
PHOTO = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


class Columns:
    def __init__(self, kind: str, extras: Sequence[str], omit: Collection[str], links_only: bool) -> None:
        self.layout = layout = find_kind(kind).release
        if needed := sorted(set(omit) & set(_REQUIRED)):
            raise CorpusmillError(f"[release] omit_columns cannot hold {', '.join(needed)}: every release needs it.")
        table = table_schema(kind)
        fields = [table.field(name) for name in (*SHARED_COLUMNS, *layout.columns, "split")]
        self._extras = {released_name(name): name for name in extras}
        fields += [pa.field(name, pa.string()) for name in self._extras]
        self.links_only = links_only
        self.photos = layout.photos and not links_only
        # Whose row it is in this warehouse, whatever masking or a restore makes of `id` and `outlet`.
        private = ("stored_id", "stored_outlet", *(["image_path"] if self.photos else []))
        self.stored = pa.schema([*fields, *((name, pa.string()) for name in private)])
        fields = [field for field in fields if field.name not in omit]
        if links_only:
            allowed = (*_LINK_COLUMNS, *layout.link_columns)
            fields = [field for field in fields if field.name in allowed or pa.types.is_primitive(field.type)]
            fields.append(pa.field("body_sha256", pa.string()))
        fields = [field.with_type(pa.int64()) if field.name in layout.classes else field for field in fields]
        self.text = self._described(fields)
        self.images = self._described([*fields, pa.field("image", PHOTO)])

    def select(self, **expressions: str) -> str:
        """The SQL that reads `stored` from the kind's view, unless `expressions` says otherwise for a column."""
        expressions = {
            "stored_id": "id",
            "stored_outlet": "outlet",
            "fetched_at": "CASE WHEN line IS NULL THEN fetched_at END",  # An imported row has only its import's time.
            **{name: sql_name(stored) for name, stored in self._extras.items()},
            **expressions,
        }
        return ", ".join(f"{expressions.get(name, sql_name(name))} AS {sql_name(name)}" for name in self.stored.names)

    def checked(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        arrays = []
        for field in self.stored:
            try:
                arrays.append(rows[field.name].cast(field.type))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise CorpusmillError(f"The column `{field.name}` is not {field.type}: {error}. {_REMEDY}") from error
        rows = pa.record_batch(arrays, self.stored)
        for name in _REQUIRED:
            _refuse(rows.filter(rows[name].is_null()), name, "where every row needs one")
        for name, allowed in {"split": SPLITS, **self.layout.classes}.items():
            is_unknown = pc.and_(rows[name].is_valid(), pc.invert(pc.is_in(rows[name], pa.array(allowed))))
            _refuse(rows.filter(is_unknown), name, f"which is none of {', '.join(allowed)}")
        return rows

    def released(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if self.links_only:
            rows = rows.append_column("body_sha256", pa.array(body_hashes(rows["body"]), pa.string()))
        classes = self.layout.classes
        arrays = [
            pc.index_in(rows[name], pa.array(classes[name])).cast(pa.int64()) if name in classes else rows[name]
            for name in self.text.names
        ]
        return pa.record_batch(arrays, self.text)

    def _described(self, fields: list[pa.Field]) -> pa.Schema:
        """With the note from which `datasets` learns of class labels and photos."""
        features = {field.name: self._feature(field) for field in fields}
        return pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})

    def _feature(self, field: pa.Field) -> dict[str, object]:
        if field.name in self.layout.classes:
            return {"_type": "ClassLabel", "names": self.layout.classes[field.name]}
        if pa.types.is_list(field.type):
            return {"_type": "List", "feature": {"_type": "Value", "dtype": dtype(field.type.value_type)}}
        return {"_type": "Image"} if field.type == PHOTO else {"_type": "Value", "dtype": dtype(field.type)}


def dtype(arrow_type: pa.DataType) -> str:
    """A type as `datasets` spells it."""
    if pa.types.is_list(arrow_type):
        return f"list of {dtype(arrow_type.value_type)}"
    return _DTYPES.get(str(arrow_type), str(arrow_type))


def body_hashes(bodies: pa.Array) -> list[str]:
    return [hashlib.sha256(body).hexdigest() for body in bodies.cast(pa.binary()).to_pylist()]


def released_name(extra: str) -> str:
    return "extra_image" if extra == "image" else extra


def _refuse(rows: pa.RecordBatch, name: str, why: str) -> None:
    if len(rows):
        value = rows[name][0].as_py()
        found = "no value" if value is None else repr(value)
        raise CorpusmillError(f"The row {rows['id'][0]} has {found} for `{name}`, {why}. {_REMEDY}")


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
