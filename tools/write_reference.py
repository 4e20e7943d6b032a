"""Write docs/reference.md from the commands' help and the comments in the settings classes.

Run `python -m tools.write_reference` after you change either. A test fails until you have.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import tomlkit
import typer

from corpusmill.cli.main import app
from corpusmill.config.languages import Language
from corpusmill.config.model_record import CLASSIFIER
from corpusmill.kinds.poems.recipe import PoemSettings
from corpusmill.training.recipes import recipe_named, recipe_names
from corpusmill.training.recipes.pretrain import PretrainSettings
from corpusmill.training.settings import TrainSettings

PAGE = Path(__file__).parents[1] / "docs/reference.md"
SECTIONS = {
    "[crawl]": "spiders.settings:CrawlSettings",
    "[archives]": "spiders.archives.service:ArchiveSettings",
    "[outlets.NAME]": "config.outlets:Outlet",
    "[curation]": "transforms.steps:CurationSettings",
    "[languages.CODE]": "config.languages:Language",
    "[release]": "warehouse.release.manifest:ReleaseSettings",
    "[airflow]": "orchestration.settings:AirflowSettings",
    "[airflow.corpora.NAME]": "orchestration.settings:CorpusSettings",
    "[llm]": "training.llm.settings:LlmSettings",
}
_IN_THE_HEADING = {"NAME]": "name", "CODE]": "code"}
_FILLED_IN = ("pairs_hash", "rewrites")  # By a recipe, and never by a user.
_SIZES = ("layers", "width", "vocabulary", "dropout")
_WORKED_OUT = {Language: ("name", "zone"), PretrainSettings: _SIZES, PoemSettings: _SIZES}
_IN_EVERY_COMMAND = re.compile(r"^  --(?:help|home DIR) .*\n(?: {6,}\S.*\n)*", re.MULTILINE)
_FIELD = re.compile(r"((?:^    # .*\n)*)^    (\w+): .*?(?:  # (.*))?$", re.MULTILINE)


def page() -> str:
    parts = [
        "# Reference",
        "This page is generated from the code by `python -m tools.write_reference`.",
        "[Commands](#commands), [settings](#settings) and [training settings](#training-settings).",
        "## Commands",
        "Every command also takes `--home` and `--help`.",
        *commands(root := typer.main.get_command(app), context(root, "corpusmill", None)),
        "## Settings",
        "These are the sections of [`corpusmill.toml`](settings.md).",
    ]
    for section, name in SECTIONS.items():
        shape = resolve_name(f"corpusmill.{name}")
        named = [key for ending, key in _IN_THE_HEADING.items() if section.endswith(ending)]
        parts += [f"### `{section}`", table(shape, [key for key in shape.__struct_fields__ if key not in named])]
    parts += ["## Training settings", "Give these as `--set NAME=VALUE`, or under `training` in Airflow's settings."]
    parts += ["### Every language model", table(TrainSettings, TrainSettings.__struct_fields__)]
    common = defaults(TrainSettings)
    for recipe in recipe_names():
        is_classifier = recipe == CLASSIFIER
        classifier = "corpusmill.training.classifier:ClassifierSettings"
        shape = resolve_name(classifier) if is_classifier else recipe_named(recipe).settings_type
        own = [key for key, value in defaults(shape).items() if is_classifier or common.get(key) != value]
        parts += [f"### `train {recipe}`", table(shape, own)]
    return "\n\n".join(parts) + "\n"


def context(command, name: str, parent):
    return command.context_class(command, info_name=name, parent=parent, terminal_width=110, max_content_width=110)


def commands(command, own) -> Iterator[str]:
    yield f"### `{own.command_path}`"
    text = re.sub(r"\x1b\[\d+m", "", command.get_help(own)) + "\n"
    if own.parent and own.info_name != "demo":  # The demo has a default folder of its own.
        text = re.sub(r"\nOptions:\n(?! )", "", _IN_EVERY_COMMAND.sub("", text))
    yield f"```text\n{text.rstrip()}\n```"
    for name in command.list_commands(own) if hasattr(command, "list_commands") else ():
        if not (child := command.get_command(own, name)).hidden:
            yield from commands(child, context(child, name, own))


def table(shape: type, keys) -> str:
    values, meanings = defaults(shape), comments(shape)
    values |= {key: "" for base, worked_out in _WORKED_OUT.items() if issubclass(shape, base) for key in worked_out}
    rows = [f"| `{key}` | {values[key]} | {meanings.get(key, '')} |" for key in keys if key not in _FILLED_IN]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])


def defaults(shape: type) -> dict[str, str]:
    found = {}
    for field in msgspec.structs.fields(shape):
        value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        is_empty = value is None or value in ("", (), [], {})
        shown = "required" if field.required else "" if is_empty else f"`{tomlkit.item(value).as_string()}`"
        found[field.name] = shown.replace("|", "\\|")
    return found


def comments(shape: type) -> dict[str, str]:
    """The comment after each field, or else the one above it. A subclass's own comment wins."""
    found = {}
    for one in reversed(shape.__mro__):
        if one.__module__.startswith("corpusmill."):
            for above, key, after in _FIELD.findall(inspect.getsource(one)):
                if comment := after or " ".join(above.replace("    # ", "").split()):
                    found[key] = comment.replace("|", "\\|")
    return found


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
