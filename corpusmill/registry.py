"""How steps and kinds are declared and found. The built-in ones register as those of another package do.

Every command imports this, so it imports nothing heavy.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any, overload

from corpusmill.errors import CorpusmillError

DEFAULT_KIND = "news"  # Where the user names none. Crawls fill its table.
_PLAIN_NAME = re.compile("[a-z][a-z0-9_]*")
_OWN_TABLES = ("runs", "evaluations")


@dataclass(frozen=True, eq=False)
class Step:
    """A function of one document, with the columns that it fills. `step` makes one, and explains the fields."""

    function: Callable[..., Any]
    name: str
    columns: Mapping[str, Any]
    kinds: tuple[str, ...]
    sees_rejects: bool
    measures: bool
    takes_context: bool

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@overload
def step(function: Callable[..., Any], /) -> Step: ...
@overload
def step(
    *,
    columns: Mapping[str, Any] | None = None,
    kinds: Sequence[str] = (),
    sees_rejects: bool = False,
    measures: bool = False,
) -> Callable[[Callable[..., Any]], Step]: ...
def step(
    function: Callable[..., Any] | None = None,
    /,
    *,
    columns: Mapping[str, Any] | None = None,
    kinds: Sequence[str] = (),
    sees_rejects: bool = False,
    measures: bool = False,
) -> Any:
    """Make a curation step of `function(document)` or `function(document, context)`.

    The function returns a dict of its columns' values, a `Reject`, or None. It may change `body`, `title` and `author`.

    columns: each new column's name and type: int, float, str, bool, date, datetime, a list of these, or Arrow's type.
    kinds: the kinds of document that it is for, when the settings name it. The default is every kind.
    sees_rejects: it also runs on documents that are rejected already. Their first reason stays.
    measures: it only describes or judges the body, so it runs again when a later step of the user's changes that.
    """
    if not isinstance(columns or {}, Mapping) or not (function is None or callable(function)):
        raise CorpusmillError('Give a step\'s columns with their types, as in @step(columns={"commas": int}).')

    def declare(function: Callable[..., Any]) -> Step:
        name = getattr(function, "__name__", type(function).__name__)
        required = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
        ]
        if len(required) not in (1, 2):
            raise CorpusmillError(f"The step `{name}` must take a document, or a document and a context.")
        for_kinds = (kinds,) if isinstance(kinds, str) else tuple(kinds)
        return Step(function, name, dict(columns or {}), for_kinds, sees_rejects, measures, len(required) == 2)

    return declare(function) if function else declare


@dataclass(frozen=True)
class Layout:
    """What is particular to the releases of one kind."""

    noun: str = ""  # Plural, for the card and for messages. The default is the name of the kind's view.
    columns: tuple[str, ...] = ()  # Released beside the columns that every kind has. The default is all of its steps'.
    condition: str = "true"  # SQL over the kind's view: the rows that a release holds by default.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Columns stored as ClassLabels.
    open_classes: tuple[str, ...] = ()  # Those of `classes` whose classes a language's `categories` may replace.
    predicted: tuple[str, ...] = ()  # Columns that a model fills. A release holds them only if it has a value for them.
    link_columns: tuple[str, ...] = ()  # The text columns of `columns` that a links-only release may hold.
    photos: bool = False  # The view has `image_path`.
    boilerplate: bool = False  # A line that many documents share is the outlet's, not the author's. Needs `words`.
    limits: tuple[str, ...] = ()  # For the card.
    exports: Mapping[str, str] = field(default_factory=dict)  # Further layouts on request: name and `module:Class`.

    def class_names(self, column: str, found: Collection[str], configured: Sequence[str] = ()) -> tuple[str, ...]:
        """A column's classes in one release, in the order of their numbers.

        An open column has only those `found` in the release's rows. `configured` are the keys of `categories`.
        """
        declared = self.classes[column]
        if column not in self.open_classes:
            return declared
        order = declared if set(configured) <= set(declared) else configured
        return tuple(name for name in dict.fromkeys((*order, *declared, *sorted(found))) if name in found)


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of document. Code is named as `module:name`, so that declaring a kind imports none of it."""

    name: str
    view: str
    steps: Sequence[Step] | str  # In order. Their columns are the kind's own.
    rejects_view: str = ""  # The default is NAME_rejects.
    release: Layout = Layout()
    fields: Mapping[str, str] = field(default_factory=dict)  # Further names of a field in users' files, best first.
    pages: bool = False  # Its documents are web pages, with titles, addresses and dates.
    check: str | None = None  # Called with imported rows before they are accepted, to refuse the import.
    data: str | None = None  # Called with the data folder, or None. Steps get its result as `context.data`.
    purge: str | None = None  # Called with the data folder and the removed texts, to delete what quotes them.
    commands: Mapping[str, str] = field(default_factory=dict)  # A command's name, and its Typer app.
    corpora: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # As under [airflow.corpora.NAME].
    dags: str | None = None  # Called with Airflow's `Pipeline`, to declare further DAGs.

    def load_steps(self) -> list[Step]:
        steps = load(self.steps, f"The steps of the kind `{self.name}`") if isinstance(self.steps, str) else self.steps
        if not isinstance(steps, Sequence) or not all(isinstance(one, Step) for one in steps):
            raise CorpusmillError(f"The steps of the kind `{self.name}` must be a list of @corpusmill.step functions.")
        return list(steps)


def load(reference: str, what: str, remedy: str = "Fix or uninstall its package.") -> Any:
    """The object at `module:name`. Only the settings and installed packages may name one, never a release or data."""
    try:
        return resolve_name(reference)
    except (Exception, SystemExit) as error:  # Importing runs another's code, which can fail in any way.
        cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".")
        raise CorpusmillError(f"{what} cannot be loaded ({cause}). {remedy}") from error


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """The entry points of `corpusmill.GROUP`, by name."""
    points: dict[str, EntryPoint] = {}
    for point in entry_points(group=f"corpusmill.{group}"):
        if (first := points.setdefault(point.name, point)).value != point.value:
            raise CorpusmillError(
                f"The packages {_package(first)} and {_package(point)} both add `{point.name}` to the {group}. "
                "Uninstall one of them."
            )
    return points


def load_registered(group: str, name: str) -> Any:
    point = registered(group)[name]
    return load(point.value, f"`{name}`, which the package {_package(point)} adds to the {group},")


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


@cache
def kinds() -> dict[str, Kind]:
    found: dict[str, Kind] = {}
    tables, views = set(_OWN_TABLES), set(_OWN_TABLES)
    # The built-in ones come first, so that a clash is blamed on the newcomer.
    points = registered("kinds")
    for name in sorted(points, key=lambda name: (name != DEFAULT_KIND, _package(points[name]) != "corpusmill")):
        kind, origin = load_registered("kinds", name), f"The kind `{name}` of the package {_package(points[name])}"
        if not isinstance(kind, Kind) or kind.name != name:
            raise CorpusmillError(f"{origin} must be a corpusmill.Kind of that name. Fix or uninstall the package.")
        found[name] = kind = _with_defaults(kind)
        for own, taken in ((name, tables), (kind.view, views), (kind.rejects_view, views)):
            if own in taken or not _PLAIN_NAME.fullmatch(own):
                fault = "is taken" if own in taken else "is not made of small letters, digits and underscores"
                raise CorpusmillError(f"{origin} uses the name `{own}`, which {fault}. Fix or uninstall the package.")
            taken.add(own)
    return found


def _with_defaults(kind: Kind) -> Kind:
    columns = kind.release.columns or tuple(dict.fromkeys(name for one in kind.load_steps() for name in one.columns))
    layout = replace(kind.release, noun=kind.release.noun or kind.view, columns=columns)
    return replace(kind, rejects_view=kind.rejects_view or f"{kind.name}_rejects", release=layout)


def find_kind(name: str) -> Kind:
    if name not in kinds():
        raise CorpusmillError(f"There is no kind `{name}`. Choose from {', '.join(kinds())}.")
    return kinds()[name]


def find_step(name: str) -> Step:
    """The step that the settings name, as `module:function` or by its entry point."""
    if ":" in name:
        remedy = "Check the name in [curation] steps, and that the module is on Python's path (PYTHONPATH)."
        found = load(name, f"The step `{name}`", remedy)
    elif name in registered("steps"):
        found = load_registered("steps", name)
    else:
        installed = f", or choose from {', '.join(registered('steps'))}" if registered("steps") else ""
        raise CorpusmillError(
            f"No package adds a step `{name}`. In [curation] steps, write module:function{installed}."
        )
    if not isinstance(found, Step):
        raise CorpusmillError(f"`{name}` in [curation] steps is not a step. Decorate it with @corpusmill.step.")
    if unknown := [kind for kind in found.kinds if kind not in kinds()]:
        raise CorpusmillError(
            f"The step `{name}` is for an unknown kind, `{unknown[0]}`. Choose from {', '.join(kinds())}."
        )
    return found
