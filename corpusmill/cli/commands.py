"""The list of commands. Each is loaded only when it is wanted, since every run pays for what is imported."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from corpusmill.cli.help import write_help
from corpusmill.registry import kinds

_HEADINGS = {
    "Collect": ("demo", "crawl", "outlets", "import", "extract"),
    "Look and look after": ("sql", "status", "report", "rebuild", "remove"),
    "Release": ("release", "publish", "releases"),
    "Train": ("train", "evaluate", "generate", "reproduce", "rating"),
    "Verse": ("poem", "haiku"),
    "Automate": ("airflow",),
}
_MODULES = {"import": "import_", "rebuild": "upkeep", "remove": "upkeep"}  # The others are named for their command.


class _Quick:
    """Typer imports Pydantic to check any value at all, which takes a quarter of the time of a quick command."""

    def parse_args(self: Any, ctx: Any, args: list[str]) -> list[str]:
        self.get_help_option(ctx).default = False  # Where None would be checked.
        for parameter in self.params:
            info = parameter.type_descriptor.parameter_info
            if not (parameter.callback or info.parser or info.exists) and info.file_okay and info.dir_okay:
                parameter.process_value = partial(_process_value, parameter)
        return super().parse_args(ctx, args)  # type: ignore[misc]


class Command(_Quick, TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter, {})


class Group(_Quick, TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter, {"Commands": self.list_commands(ctx)})


class Root(Group):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The names alone, from which Typer suggests one for a misspelling.
        self.commands = {name: Command(name) for names in _HEADINGS.values() for name in names}

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            return None
        holder = typer.Typer(rich_markup_mode=None)
        of_kinds = {name: app for kind in kinds().values() for name, app in kind.commands.items()}
        holder.add_typer(resolve_name(of_kinds.get(cmd_name, f"corpusmill.cli.{_MODULES.get(cmd_name, cmd_name)}:app")))
        _use_our_classes(holder)
        return typer.main.get_group(holder).commands[cmd_name]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(self, ctx, formatter, _HEADINGS)


def _use_our_classes(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance
        group.cls = Group
        _use_our_classes(group.typer_instance)


def _process_value(parameter: Any, context: Any, value: Any) -> Any:
    """Text, paths and valid choices need no check. The rest go to Typer."""
    described = parameter.type_descriptor
    known = {choice: choice for choice in described.choices or ()}
    if value is None and not parameter.required:
        return None
    if isinstance(value, str) and value in known:
        return known[value]
    if value and described.item_type in (str, Path):
        return list(map(described.item_type, value)) if described.is_variadic else described.item_type(value)
    return type(parameter).process_value(parameter, context, value)
