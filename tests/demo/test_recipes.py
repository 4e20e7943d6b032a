import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.history import Evaluation, record_evaluations

RECIPES = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/sql.md").read_text("utf-8"), re.DOTALL)


def test_the_page_has_recipes():
    assert len(RECIPES) >= 15


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe[:50])
def test_a_recipe_finds_something(demo, home, recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "evaluations" in recipe:
        record_evaluations(home, [Evaluation(datetime.now(UTC), "m", None, "r", None, "test", "perplexity", 9.5)])
    with connect(home if home.exists else demo.home) as sql:
        assert sql.execute(recipe).fetchall() not in ([], [(0,)])
