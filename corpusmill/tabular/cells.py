"""A cell as text, the same whichever format it came from."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_WHOLE_WITH_POINT = re.compile(r"-?\d{1,15}\.0")
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_QUOTED}[\s,]*+)*+\]")
_PRINTED_BYTES = re.compile(f"b{_QUOTED}")  # What `text.encode()` leaves in a CSV file.
_URL = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)


def is_url(text: str) -> bool:
    return _URL.fullmatch(text) is not None


def as_text(value: object) -> str:
    """Lists and objects come out as JSON, and a missing value as the empty string."""
    match value:
        case str():
            return _tidy(value)
        case None | []:
            return ""
        case bytes():  # Older Parquet writers do not mark text as such.
            with suppress(UnicodeDecodeError):
                return _tidy(value.decode())
            return ""
        case bool():
            return "true" if value else "false"
        case float() | Decimal() if math.isnan(value):
            return ""
        case float() | Decimal() if math.fabs(value) < 1e16 and value == int(value):
            return str(int(value))
        case datetime() if value.tzinfo is None and value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case list() | dict():
            return _tidy(json.dumps(value, ensure_ascii=False, default=as_text)) if value else ""
    return str(value)


def as_lines(value: object) -> str:
    """`as_text`, but a list gives one item a line, also where a CSV export has printed the list into a cell."""
    if isinstance(value, str):
        text = _tidy(value)
        if text.startswith(("b'", 'b"')) and _PRINTED_BYTES.fullmatch(text):
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                return _tidy(ast.literal_eval(text).decode())
        return _printed_items(text) if text.startswith("[") and _PRINTED_LIST.fullmatch(text) else text
    if isinstance(value, list):
        return "\n".join(map(as_lines, value)).strip()
    if isinstance(value, dict):  # A paragraph, an author or a photo, with details beside it.
        return as_lines(value.get("text") or value.get("name") or value.get("path") or as_text(value))
    return as_text(value)


def _printed_items(text: str) -> str:
    with suppress(ValueError):
        return as_lines(json.loads(text))
    # Python's and NumPy's way of printing a list; the second leaves out the commas.
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return as_lines([ast.literal_eval(item) for item in re.findall(_QUOTED, text)])
    return text


def _tidy(text: str) -> str:
    if "\0" in text:
        text = text.replace("\0", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        try:
            text.encode("utf-16")  # The quickest way to look for a lone surrogate.
        except UnicodeEncodeError:
            text = _SURROGATE.sub("\ufffd", text)
    text = text.strip()
    return text[:-2] if text.endswith(".0") and _WHOLE_WITH_POINT.fullmatch(text) else text
