"""The fields of the trigger forms, and reading them in a task.

Airflow's date, number and list widgets send a mistyped value as an empty one, which would mean "all". So each field is
a text box, which sends what was typed. A task checks it, and not the schema: the form unpauses the DAG even if the
server then refuses the run, and shows only "Bad Request".
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from airflow.sdk import Param


def field(title: str, description: str, default: object = None, options: Sequence[str] = ()) -> "Param":
    """`options` are suggested. The form draws the first type; the others are for callers of Airflow's API."""
    from airflow.sdk import Param

    types = ["string", "integer", "array", *(["null"] if default is None else [])]
    return Param(default, description, title=title, type=types, examples=list(options))


@contextmanager
def submitted() -> Iterator["Form"]:
    """The running task's form. A mistake in it fails the task with no retry."""
    from airflow.sdk import get_current_context

    from corpusmill.orchestration.reporting import explained

    context = get_current_context()
    fields = list(context["dag"].params)
    with explained():
        # Airflow itself passes over a misspelt name in a run's configuration.
        if unknown := sorted((context["dag_run"].conf or {}).keys() - fields):
            raise CorpusmillError(f"This DAG has no parameter `{unknown[0]}`. It has {', '.join(fields)}.")
        titles = {name: context["dag"].params.get_param(name).schema.get("title") for name in fields}
        yield Form(dict(context["params"]), titles)


@dataclass(frozen=True)
class Form:
    """An empty field is read as None."""

    values: dict[str, Any]
    titles: dict[str, str | None] | None = None

    def __getitem__(self, name: str) -> Any:
        given = self.values[name]
        return (given.strip() or None) if isinstance(given, str) else given

    def day(self, name: str) -> date | None:
        try:
            return None if self[name] is None else date.fromisoformat(str(self[name]))
        except ValueError:
            raise self._mistake(name, self[name], "a real day as year, month and day, such as 2024-01-31") from None

    def number(self, name: str, least: int) -> int | None:
        if (given := self[name]) is None:
            return None
        if not str(given).isdecimal() or int(given) < least:
            raise self._mistake(name, given, f"a whole number, {least} or more")
        return int(given)

    def choice(self, name: str, options: Sequence[str]) -> str | None:
        if (given := self[name]) is not None and given not in options:
            raise self._mistake(name, given, f"one of {', '.join(options)}")
        return given

    def choices(self, name: str, options: Sequence[str]) -> list[str]:
        """A list, or text with commas between."""
        if (given := self[name]) is None:
            return []
        if not isinstance(given, list):
            given = [given] if given in options else [one.strip() for one in str(given).rstrip(",").split(",")]
        if unknown := [one for one in given if one not in options]:
            raise self._mistake(name, unknown[0], f"some of {', '.join(options)}")
        return given

    def _mistake(self, name: str, given: object, wanted: str) -> CorpusmillError:
        title = (self.titles or {}).get(name)
        shown = f"The field “{title}”" if title else f"`{name}`"
        return CorpusmillError(f"{shown} cannot be {given!r}. Trigger the DAG again with {wanted}.")
