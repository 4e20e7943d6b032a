"""The one explicit schema of a release, and stored rows brought into it."""

import hashlib
import json
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from corpusmill.errors import CorpusmillError
from corpusmill.records import SPLITS
from corpusmill.registry import find_kind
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
