"""The forms in which the API takes its arguments: text or a path, one value or several, text or a date."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.files import local_path

PathLike = str | os.PathLike[str]
Names = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]
Day = str | date

DATE_FORMS = "Write it as 2025-03-31, or as 2025-03-31T18:00+08:00."


def listed(given: Paths | None, name: str) -> list[str]:
    """An empty list is refused: it comes from a search that found nothing, and must not mean "all"."""
    if given is None:
        return []
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if not values:
        raise CorpusmillError(f"`{name}=` is empty. Give at least one value.")
    if wrong := [value for value in values if not isinstance(value, str | os.PathLike)]:
        raise CorpusmillError(f"`{name}=` takes text or a list of texts, and {wrong[0]!r} is neither.")
    return [os.fspath(value) for value in values]


def single(given: Paths, name: str) -> str:
    if len(values := listed(given, name)) != 1:
        raise CorpusmillError(f"`{name}=` takes one value, and was given {len(values)}. Make one call for each.")
    return values[0]


def optional_path(given: PathLike | None, name: str) -> Path | None:
    return None if given is None else local_path(given, f"`{name}=`")


def moment(given: Day | None, name: str) -> date | None:
    """A date, which stands for its whole day, or a datetime."""
    if given is None:
        return None
    with suppress(ValueError):
        if isinstance(given, str):
            given = date.fromisoformat(given) if len(given) <= 10 else datetime.fromisoformat(given)
        if isinstance(given, date) and 1000 <= given.year < 9000:
            return given
    raise CorpusmillError(f"`{name}=` cannot be read as a date: {given}. {DATE_FORMS}")


def day(given: Day | None, name: str) -> date | None:
    if not isinstance(found := moment(given, name), datetime):
        return found
    if found.time() != time.min:
        raise CorpusmillError(f"`{name}=` takes a whole day, such as {found.date()}, and no time.")
    return found.date()
