"""How the page writes numbers, dates and addresses."""

from collections.abc import Callable
from datetime import date
from typing import Any

from corpusmill.text import counted

_NOTHING = "–"


def number(value: float | None) -> str:
    return _NOTHING if value is None else f"{value:,.0f}"


def compact(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{letter}"
    return number(value)


def percent(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def score(value: float | None) -> str:
    if value is None or value.is_integer() or abs(value) >= 1000:
        return number(value)
    return f"{value:.{1 if abs(value) >= 100 else 3}f}"


def day(value: date | None) -> str:
    return f"{value.day} {value:%b %Y}" if value else _NOTHING


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (number, compact, percent, score, day, counted)
}
