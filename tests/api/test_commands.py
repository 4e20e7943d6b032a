"""What every command shares."""

import os
import pty
import subprocess

import pytest
import typer

from corpusmill.cli.main import app
from corpusmill.cli.output import with_flags
from corpusmill.config.home import FORMAT_VERSION, Home
from corpusmill.errors import CorpusmillError
from tests.api.samples import STORIES, write_stories


def leaves(command=None, path=()):
    command = command or typer.main.get_command(app)
    for name in getattr(command, "commands", ()):
        yield from leaves(command.get_command(None, name), (*path, name))
    if not hasattr(command, "commands"):
        yield path, command


def run(*args):
    return app(list(map(str, args)), standalone_mode=False)


def test_no_option_of_any_command_drops_a_value():
    root, checked = typer.main.get_command(app), 0
    for path, command in leaves():
        for option in command.params:
            if isinstance(option, typer.core.TyperOption) and not (option.is_flag or option.multiple):
                first, last = option.opts[0], option.opts[-1]
                again = f"{last}=2" if last.startswith("--") else f"{last}2"
                with pytest.raises(typer.TyperException, match=f"{last} takes one value"):
                    command.make_context(path[-1], [first, "1", again], typer.Context(root))
                checked += 1
    assert checked > 150


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["import", "a", "--language", "ro", "--language", "fil"], "--language takes one value"),
        (["--home", "a", "status", "--home", "b"], "--home takes one value"),
        (["extract", "a.html", "--selectors", "--no-selectors"], "contradict"),
    ],
)
def test_a_repeated_option_is_one_line(corpusmill, tmp_path, args, message):
    (line,) = corpusmill(*args, ok=False, cwd=tmp_path).stderr.splitlines()
    assert message in line


def test_repeatable_options_and_values_that_look_like_options_pass(home, tmp_path, capsys):
    file = write_stories(tmp_path / "a.jsonl", STORIES[:2])
    maps = ["--map", "body=body", "--map", "title=title"]
    run("import", file, "--outlet", "--language", "--language", "ro", *maps, "--home", home.root)
    assert capsys.readouterr().out.startswith("Kept 2,")


@pytest.mark.parametrize(
    "args",
    [
        ["status", "--home", "s3://bucket/data"],
        ["demo", "--home", "gs://bucket"],
        ["release", "a", "--language", "ro", "--out", "s3://bucket/a"],
        ["report", "--out=hf://datasets/a/b"],
        ["train", "haiku", "--release", "a", "--out", "s3a://bucket/a"],
        ["poem", "pairs", "--release", "a", "--out", "file:///a"],
    ],
)
def test_an_address_is_not_taken_for_a_folder(args, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CorpusmillError, match=r"--(home|out) must be a path on this machine"):
        run(*args)
    assert not list(tmp_path.iterdir())


def test_nor_is_one_in_the_environment(monkeypatch):
    monkeypatch.setenv("CORPUSMILL_HOME", "s3://bucket/data")
    with pytest.raises(CorpusmillError, match="CORPUSMILL_HOME must be a path"):
        Home.find()


def test_the_earlier_format_is_opened_and_can_be_raised(home):
    home.create()
    assert home.format == FORMAT_VERSION
    (home.root / "FORMAT").write_text("1\n")
    Home.find(home.root).create()
    assert home.format == 1
    home.set_format()
    assert home.format == FORMAT_VERSION


def test_nothing_is_removed_without_a_yes(corpusmill, home, tmp_path):
    file = write_stories(tmp_path / "a.jsonl", STORIES[:3])
    run("import", file, "--language", "ro", "--outlet", "ziar", "--home", home.root)
    (answer := tmp_path / "answer").write_text("y\n")
    with answer.open() as piped:
        assert "--yes" in corpusmill("remove", "ziar", stdin=piped, ok=False).stderr
    assert "--yes" in corpusmill("remove", "--undo-import", file, stdin=subprocess.DEVNULL, ok=False).stderr
    assert "Removed 3 documents" in corpusmill("remove", "ziar", "--yes", stdin=subprocess.DEVNULL).stdout


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Say which with `date_order=`.", "Say which with --date-order."),
        ('Give `mapping={"body": "COLUMN"}` or `encoding="utf-16"`.', "Give --map body=COLUMN or --encoding utf-16."),
        ("Give `public=True`, or `limit=5`.", "Give --public, or --limit 5."),
        ("`body=text` and `words` stay.", "`body=text` and `words` stay."),
    ],
)
def test_parameters_are_shown_as_flags(message, shown):
    assert with_flags(message) == shown


def test_no_command_gives_the_help_in_plain_text(corpusmill):
    assert "\nCollect:\n  demo " in corpusmill(ok=False).stderr


def test_a_terminal_gets_a_bar(corpusmill, tmp_path):
    file = write_stories(tmp_path / "a.jsonl", STORIES[:3])
    screen, terminal = pty.openpty()
    process = corpusmill.start("import", file, "--language", "ro", stderr=terminal, env={"TERM": "xterm"})
    assert process.communicate()[0].startswith("Kept 3,")
    assert b"Importing" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
