"""The manual's commands, options and settings exist. Most of its commands cannot be run offline, so they are read."""

import re
import shlex
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

from corpusmill.cli.main import app
from corpusmill.config.settings import Settings
from tools.write_reference import SECTIONS

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))) if page.name != "reference.md"]
TEXTS = {page.name: page.read_text("utf-8").replace("\\\n", "") for page in PAGES}


def resolve(words):
    """The command that the first words name."""
    command = typer.main.get_command(app)
    for word in words:
        if not hasattr(command, "list_commands"):
            break
        command = command.get_command(command.context_class(command), word)
        assert command, words
    return command


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if re.search("corpusmill [a-z]+ .*--", text)])
def test_a_command_has_the_options_that_the_manual_gives_it(name):
    examples = re.findall(r"(?m)^(?:uv run )?corpusmill (.*)", "".join(re.findall("(?s)```sh\n(.*?)```", TEXTS[name])))
    for line in [*examples, *re.findall(r"`corpusmill ([a-z][^`]*)`", TEXTS[name])]:
        words = shlex.split(line, comments=True)
        options = [one for one in resolve(words).params if one.param_type_name == "option"]
        known = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line
        if line in examples:
            assert all(set(option.opts) & set(words) for option in options if option.required), line


def test_the_settings_in_the_manual_exist():
    blocks = [tomllib.loads(code) for text in TEXTS.values() for code in re.findall("(?s)```toml\n(.*?)```", text)]
    blocks = [Settings.checked(block).tables for block in blocks if "project" not in block]
    assert len(blocks) > 5
    for heading, shape in SECTIONS.items():
        tables = blocks
        for part in heading.strip("[]").split("."):
            tables = [inner for table in tables for key, inner in table.items() if part.isupper() or key == part]
        assert {key for table in tables for key in table} <= set(resolve_name(f"corpusmill.{shape}").__struct_fields__)
