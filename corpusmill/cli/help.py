"""Help as plain text. Typer's own loads Rich, shows flags as `<bool>`, and wraps examples so that they won't paste."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

_VALUE_NAMES = {int: "N", float: "X"}


def write_help(
    command: TyperCommand | TyperGroup, context: Any, page: Any, subcommands: Mapping[str, Sequence[str]]
) -> None:
    """`subcommands` gives a group's commands under their headings."""
    parameters: list[Any] = command.get_params(context)
    arguments = [_usage(parameter) for parameter in parameters if isinstance(parameter, TyperArgument)]
    page.write_usage(context.command_path, " ".join(["[OPTIONS]", *arguments, *["COMMAND ..."] * bool(subcommands)]))
    with page.indentation():
        for paragraph in (command.help or "").split("\n\n"):
            page.write_paragraph()
            if paragraph.startswith("Example"):
                page.write("".join(f"  {line}\n" for line in paragraph.splitlines()))
            else:
                page.write_text(paragraph)

    sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for parameter in sorted(parameters, key=lambda parameter: isinstance(parameter, TyperOption)):
        if record := parameter.get_help_record(context):
            text = _in_words(record[1])
            if isinstance(parameter, TyperArgument):
                sections["Arguments"].append((_argument_name(parameter), text))
            else:
                sections[parameter.rich_help_panel or "Options"].append((_option_name(parameter), text))
    for heading, names in subcommands.items():
        sections[heading] = [(name, _summary(command, context, name)) for name in names]
    for heading, rows in sections.items():
        with page.section(typer.style(heading, bold=True)):
            page.write_dl(rows)


def _in_words(text: str) -> str:
    """Typer writes a range as `x>=1` or `1<=x<=9`."""
    return re.sub(r"<=x<=", " to ", re.sub(r"\bx>=([\d.]+)", r"\1 or more", text))


def _argument_name(argument: TyperArgument) -> str:
    return (argument.metavar or argument.name.upper()).strip("[].")


def _usage(argument: TyperArgument) -> str:
    name = _argument_name(argument)
    return (name if argument.required else f"[{name}]") + "..." * (argument.nargs != 1)


def _option_name(option: TyperOption) -> str:
    names = ", ".join([*option.opts, *option.secondary_opts])
    if option.is_flag:
        return names
    choices = "|".join(map(str, option.type_descriptor.choices or ()))
    return f"{names} {option.metavar or choices or _VALUE_NAMES.get(option.type_descriptor.item_type, 'TEXT')}"


def _summary(group: Any, context: Any, name: str) -> str:
    """The first sentence of a command's help."""
    opening = " ".join((group.get_command(context, name).help or "").partition("\n\n")[0].split())
    return opening.partition(". ")[0].removesuffix(".") + "."
