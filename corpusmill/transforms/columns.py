"""The types that steps declare for their columns, and holding values to them."""

import reprlib
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import partial
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
import pyarrow as pa

MOMENT = pa.timestamp("us", tz="UTC")
_PYTHON_TYPES = {
    bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string(), date: pa.date32(), datetime: MOMENT
}  # fmt: skip
_SAME_AS = {pa.large_string(): pa.string(), pa.date64(): pa.date32(), pa.float16(): pa.float32()}

Converter = Callable[[Any], Any]


def arrow_type(declared: object) -> pa.DataType:
    """Raises TypeError for a type that tables and releases cannot both hold."""
    if isinstance(declared, pa.DataType):
        return _as_stored(declared)
    inner = [one for one in get_args(declared) if one is not NoneType]
    if len(inner) == 1 and get_origin(declared) in (Union, UnionType):  # Any column may be null.
        return arrow_type(inner[0])
    if len(inner) == 1 and get_origin(declared) is list:
        return pa.list_(arrow_type(inner[0]))
    if isinstance(declared, type) and declared in _PYTHON_TYPES:
        return _PYTHON_TYPES[declared]
    raise TypeError(declared)


def _as_stored(column: pa.DataType) -> pa.DataType:
    """Of Arrow's several types for one thing, the one that comes back from Parquet and DuckDB unchanged."""
    types = pa.types
    if types.is_list(column) or types.is_large_list(column) or types.is_fixed_size_list(column):
        return pa.list_(_as_stored(column.value_type))
    if types.is_dictionary(column):
        return _as_stored(column.value_type)
    if types.is_timestamp(column):
        return MOMENT
    column = _SAME_AS.get(column, column)
    if types.is_integer(column) or types.is_floating(column) or column in _PYTHON_TYPES.values():
        return column
    raise TypeError(column)


def converter(column: pa.DataType) -> Converter:
    """A function that gives a value as a column of an `arrow_type` holds it, or raises.

    Arrow alone is too lenient: it would store 1.5 as 1, and "abc" as ["a", "b", "c"].
    """
    types = pa.types
    if types.is_boolean(column):
        return partial(_convert, column, (bool, np.bool_), (), bool)
    if types.is_integer(column):
        lowest = -(1 << column.bit_width - 1) if types.is_signed_integer(column) else 0
        return partial(_convert, column, (int, Integral), bool, partial(_within, lowest, lowest + 2**column.bit_width))
    if types.is_floating(column):
        return partial(_convert, column, (float, Real), bool, float)
    if types.is_string(column):
        return partial(_convert, column, str, (), _encodable)
    if types.is_date(column):
        return partial(_convert, column, date, datetime, lambda day: day)
    if types.is_timestamp(column):
        return partial(_convert, column, datetime, (), _in_utc)
    item = converter(column.value_type)
    return partial(_convert, column, (list, tuple, np.ndarray), (), lambda items: list(map(item, items)))


def _convert(column: pa.DataType, right: Any, wrong: Any, make: Converter, value: object) -> Any:
    if value is None:
        return None
    if not isinstance(value, right) or isinstance(value, wrong):
        raise TypeError(f"{reprlib.repr(value)} is {type(value).__name__}, not {column}")
    return make(value)


def _within(lowest: int, end: int, number: int) -> int:
    if not lowest <= number < end:
        raise OverflowError(f"the number is not between {lowest} and {end - 1}")
    return int(number)


def _encodable(text: str) -> str:
    text.encode()  # Half of a surrogate pair cannot be stored.
    return text


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
