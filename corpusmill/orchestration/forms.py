"""The fields of the trigger forms.

Airflow's date, number and list widgets send a mistyped value as an empty one, which would mean "all". So each field is
a text box, which sends what was typed, and the server refuses a bad value before there is a run.
"""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from airflow.sdk import Param, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from corpusmill.orchestration.artifacts import VERSION

# The form chooses its widget by the first type, `format` and `enum`. It does not look inside `allOf`; the server does.


def day(title: str, description: str) -> Param:
    description = f"Year, month and day, such as 2024-01-31. {description}"
    return Param(None, description, title=title, type=["null", "string"], allOf=[{"format": "date"}])


def number(title: str, default: int | None, least: int, description: str | None = None) -> Param:
    """`least` is 0 or 1. The value is text if it comes from the form, so read it with `int`."""
    types = ["string", "integer", *(["null"] if default is None else [])]
    digits = "^[1-9][0-9]*$" if least else "^[0-9]+$"
    return Param(default, description, title=title, type=types, minimum=least, pattern=digits, examples=[])


def choice(title: str, options: Sequence[str]) -> Param:
    """The first is the default."""
    description = f"One of {', '.join(options)}."
    return Param(options[0], description, title=title, type="string", examples=options, allOf=[{"enum": options}])


def names(title: str, options: Sequence[str], description: str) -> Param:
    """Some of `options`: with commas between them in the form, or as a list through Airflow's API."""
    return Param(
        None,
        description,
        title=title,
        type=["null", "string", "array"],
        examples=options,
        pattern=rf"^\s*(({'|'.join(map(re.escape, options))})\s*(,\s*|$))+$",
        items={"enum": options},
    )


def version(default: str) -> Param:
    description = f"Such as v3. Empty for {default}."
    return Param(None, description, title="Version", type=["null", "string"], pattern=f"^{VERSION}$")


def values() -> dict[str, Any]:
    """The running task's form. Airflow itself passes over a misspelt name in a run's configuration."""
    context = get_current_context()
    fields = list(context["dag"].params)
    if unknown := sorted((context["dag_run"].conf or {}).keys() - fields):
        raise AirflowFailException(f"This DAG has no parameter `{unknown[0]}`. It has {', '.join(fields)}.")
    return {name: context["params"][name] for name in fields}


def read_names(value: str | list[str] | None) -> list[str]:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value or []


def read_day(value: str | None) -> date | None:
    return None if value is None else date.fromisoformat(value)
