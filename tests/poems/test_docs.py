import re
from pathlib import Path

import pytest

PAPERS = (Path(__file__).parents[2] / "docs/papers.md").read_text("utf-8")
CELLS = [line.split("|")[3] for line in PAPERS.splitlines() if line.startswith("|")]


@pytest.mark.parametrize("command", sorted({found for cell in CELLS for found in re.findall("`(.+?)`", cell)}))
def test_each_command_in_the_table_of_papers_exists_with_its_options(run, command):
    shown = run(*command.split(), "--help").out
    assert "Example: corpusmill" in shown
    assert all(re.search(rf"{option}\b", shown) for option in re.findall(r"--[a-z-]+", command))
    assert all(option in command for option in re.findall(r"(?m)^  (--[a-z-]+) .*\[required\]", shown))
