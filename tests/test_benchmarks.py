"""Every benchmark still runs, at a toy size."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from benchmarks.__main__ import main

FOLDER = Path(__file__).parents[1] / "benchmarks"
NAMES = [path.stem for path in sorted(FOLDER.glob("[!_]*.py")) if path.stem != "harness"]


@pytest.mark.parametrize("name", NAMES)
def test_it_prints_figures(name, capfd, monkeypatch):
    """In this process, which imports torch only once. But the loopback site forks, which is unsafe among threads."""
    monkeypatch.chdir(FOLDER.parent)
    if "benchmarks.support.site" in (FOLDER / f"{name}.py").read_text(encoding="utf-8"):
        assert subprocess.call([sys.executable, "-m", "benchmarks", name, "--toy"]) == 0
    else:
        with patch.dict(os.environ):
            assert main([name, "--toy"]) == 0
    assert any(line.startswith("  ") and ": " in line for line in capfd.readouterr().out.splitlines())


def test_the_list_has_them_all_and_missing_data_is_named(capsys):
    main([])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == NAMES
    assert main(["importing"]) == 1 and "needs --data DIR, with news/ro.jsonl.gz" in capsys.readouterr().out
