"""The user's own steps, and kinds from other packages."""

import json
import sys
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pytest

import corpusmill
from corpusmill.errors import CorpusmillError
from corpusmill.registry import kinds
from corpusmill.warehouse.release import list_releases, releases_holding_removed
from corpusmill.warehouse.release.maintenance import verify
from corpusmill.warehouse.release.withdrawal import to_withdraw, withdraw
from tests.release.corpus import all_text, release, row, rows_of, store, take_down

COLUMNS = {
    "commas": int,
    "seen": date,
    "contact": str,
    "numbers": list[str],
    "office": pa.large_string(),
}
STEP = f"{__name__}:notes"
SETTINGS = {"curation": {"steps": [STEP]}}


@corpusmill.step(columns=COLUMNS)
def notes(article):
    return {
        "commas": article.body.count(","),
        "seen": date(2024, 5, 1),
        "contact": "ana@tala.example",
        "numbers": ["wala", "0917 555 0101"],
        "office": "0917 555 0102",
    }


def test_a_steps_columns_are_released_typed_and_masked(home, load):
    store(home, range(10), **SETTINGS)
    made = release(home, settings=SETTINGS)
    first = load(made.folder)["train"][0]
    assert {name: first[name] for name in COLUMNS} == {
        "commas": row(0).body.count(","),
        "seen": date(2024, 5, 1),
        "contact": "[EMAIL]",
        "numbers": ["wala", "[PHONE]"],
        "office": "[PHONE]",
    }
    assert made.manifest.masked == {"email": 10, "phone": 20, "cnp": 0} and made.notes == []
    steps = json.loads((made.folder / "manifest.json").read_text())["steps"]
    assert steps == [{"name": STEP, "rows": 10, "columns": list(COLUMNS)}]
    card = (made.folder / "README.md").read_text()
    assert ":notes | 10 | commas, seen" in card and "| commas | int64 | 10 | Added by the step " in card

    omitting = SETTINGS | {"release": {"omit_columns": ["seen"]}}
    links = release(home, "links", settings=omitting, links_only=True)
    assert rows_of(links.folder)[0].keys() & COLUMNS.keys() == {"commas"} and "wala" not in str(rows_of(links.folder))


def test_the_manifest_tells_what_the_rows_went_through_and_not_what_the_settings_say(home):
    store(home, range(10))
    made = release(home, settings=SETTINGS)
    assert made.manifest.steps == [] and "commas" not in made.manifest.columns
    assert made.notes == [f"10 rows were stored before the step {STEP}. `corpusmill rebuild` applies it."]
    store(home, range(10, 15), **SETTINGS)
    made = release(home)
    assert [(step.name, step.rows) for step in made.manifest.steps] == [(STEP, 5)]
    assert sum(one["commas"] is None for one in rows_of(made.folder)) == 10


def test_a_release_outlives_its_kind_and_its_steps(home, monkeypatch):
    store(home, range(10), **SETTINGS)
    folder = release(home, settings=SETTINGS).folder
    take_down(home, 0)
    for file in (folder / "manifest.json", home.archive / "releases/news/v1.json"):
        text = file.read_text().replace(STEP, "this:s").replace('"news"', '"recipe"').replace(':"recipe"', ':"news"', 1)
        file.unlink()
        file.write_text(text.replace('"name": "recipe"', '"name": "news"'))
    assert [record.manifest.kind for record in releases_holding_removed(home)] == ["recipe"] and verify(folder) == []
    withdraw(home, to_withdraw(home))
    assert list_releases(home)[0].withdrawn and not folder.exists() and "this" not in sys.modules


class Titles:
    def __init__(self, folder, home):
        self.file = (folder / "titles.txt").open("w")

    def add(self, rows):
        self.file.writelines(f"{title}\n" for title in rows["title"].to_pylist())

    def close(self):
        self.file.close()


def test_a_kind_declares_its_exports(home, monkeypatch):
    store(home, [row(0, title="Tawagan ang 0917 555 0101"), *range(1, 10)])
    with pytest.raises(CorpusmillError, match=r"no `titles` layout\. Choose from balitanlp"):
        release(home, exports=["titles"])
    with pytest.raises(CorpusmillError, match="contains the text"):
        release(home, balitanlp=True, links_only=True)
    news = kinds()["news"]
    layout = replace(news.release, exports={"titles": f"{__name__}:Titles"})
    monkeypatch.setitem(kinds(), "news", replace(news, release=layout))
    made = release(home, exports=["titles"])
    assert (made.folder / "titles/titles.txt").read_text().startswith("Tawagan ang [PHONE]\n")
    assert list(made.manifest.export) == ["titles/titles.txt"] and "555 0101" not in all_text(made.folder)
