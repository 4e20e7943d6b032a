"""Every Python example in the manual is run, a page at a time, in a folder that holds only the demo's corpus.

A page's blocks share their names. A block in any language whose first line is a comment with a file's name, such as
`# my_module.py`, is written to that file instead, and imported if it is Python.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.api.samples import romanian_site
from tests.hub import Hub
from tests.llm_server import LlmServer

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")


def script(page):
    text = page.read_text()
    yield "import importlib as _importlib, pathlib as _pathlib"
    for block in BLOCK.finditer(text):
        language, code = block[2], textwrap.dedent(block[3])
        if named := FILE_NAME.match(code):
            yield f"_file = _pathlib.Path({named[1]!r}); _file.parent.mkdir(parents=True, exist_ok=True)"
            yield f"_file.write_text({code!r}, 'utf-8'); _importlib.invalidate_caches()"
            if language == "python":
                yield f"_importlib.import_module({named[1].removesuffix('.py').replace('/', '.')!r})"
        elif language == "python":
            placed = "\n" * text.count("\n", 0, block.start(3)) + code  # So that a traceback shows the page's line.
            yield f"exec(compile({placed!r}, {str(page)!r}, 'exec'))"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, demo, tmp_path):
    folder = tmp_path / "work"
    shutil.copytree(demo.home.root, folder / "corpusmill-data")
    with Hub() as hub, LlmServer(lambda messages: "42") as llm, romanian_site() as site:
        env = os.environ | hub.env | {"OPENAI_BASE_URL": llm.url, "EXAMPLE_SITE": site.url, "CORPUSMILL_HOME": ""}
        env["HF_DATASETS_CACHE"] = str(tmp_path / "datasets")
        command = [sys.executable, "-c", "\n".join(script(page))]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "name",
    [
        "config.home:Home.find",
        "spiders.crawl:crawl",
        "spiders.refetch:fetch_articles",
        "training.llm:Llm",
        "training.llm:LlmSettings",
        "training.llm:Question",
        "training.recipes.base:Recipe",
        "training.writer:Writer.load",
        "transforms.dates:parse_date",
        "transforms.extract:extract_page",
        "warehouse.health:release_condition",
        "warehouse.health:unhealthy_outlets",
        "warehouse.imports:ImportOptions",
        "warehouse.imports:import_files",
        "warehouse.report:render_report",
    ],
)
def test_the_names_in_the_first_releases_manual_are_still_there(name):
    assert callable(resolve_name(f"corpusmill.{name}"))
