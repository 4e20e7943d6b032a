"""The fields of the trigger forms, and reading them in a task.

Airflow's date, number and list widgets send a mistyped value as an empty one, which would mean "all". So each field is
a text box, which sends what was typed. A task checks it, and not the schema: the form unpauses the DAG even if the
server then refuses the run, and shows only "Bad Request".
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

from airflow.sdk import Param, get_current_context
from airflow.sdk.exceptions import AirflowFailException


def field(title: str, description: str, default: object = None, options: Sequence[str] = ()) -> Param:
    """`options` are suggested. The form draws the first type; the others are for callers of Airflow's API."""
    types = ["string", "integer", "array", *(["null"] if default is None else [])]
    return Param(default, description, title=title, type=types, examples=list(options))


def value(name: str) -> Any:
    """None if it was left empty. Airflow itself passes over a misspelt name in a run's configuration."""
    context = get_current_context()
    fields = list(context["dag"].params)
    if unknown := sorted((context["dag_run"].conf or {}).keys() - fields):
        raise AirflowFailException(f"This DAG has no parameter `{unknown[0]}`. It has {', '.join(fields)}.")
    given = context["params"][name]
    return given.strip() or None if isinstance(given, str) else given


def day(name: str) -> date | None:
    try:
        return None if (given := value(name)) is None else date.fromisoformat(str(given))
    except ValueError:
        raise _mistake(name, given, "a real day as year, month and day, such as 2024-01-31") from None


def number(name: str, least: int) -> int | None:
    if (given := value(name)) is None:
        return None
    if not str(given).isdecimal() or int(given) < least:
        raise _mistake(name, given, f"a whole number, {least} or more")
    return int(given)


def choice(name: str, options: Sequence[str]) -> str | None:
    if (given := value(name)) is not None and given not in options:
        raise _mistake(name, given, f"one of {', '.join(options)}")
    return given


def choices(name: str, options: Sequence[str]) -> list[str]:
    """A list, or text with commas between."""
    if (given := value(name)) is None:
        return []
    if not isinstance(given, list):
        given = [given] if given in options else [one.strip() for one in str(given).rstrip(",").split(",")]
    if unknown := [one for one in given if one not in options]:
        raise _mistake(name, unknown[0], f"some of {', '.join(options)}")
    return given


def _mistake(name: str, given: object, wanted: str) -> AirflowFailException:
    return AirflowFailException(f"`{name}` cannot be {given!r}. Trigger the DAG again with {wanted}.")
