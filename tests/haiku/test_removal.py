import csv

from corpusmill.config.settings import Settings
from corpusmill.kinds.haiku.selection import select_and_save
from corpusmill.warehouse.release.takedown import remove
from tests.haiku.poet import VERSES, Poet, prompts_of
from tests.haiku.test_database import query, store


def test_a_removed_haiku_leaves_the_selections_and_the_cache(home, server, tmp_path):
    def quoting(messages):
        reply = Poet()(messages)
        return f"{messages[1]['content'].rpartition('句: ')[2]}\n{reply}" if "評価:" in reply else reply

    def select():
        settings = Settings({"llm": {"model": "test-model", "base_url": server.url}})
        return select_and_save(home, settings, "run", theme="車", method="scores", top=4, file=None, seed=0)

    def quoted_in():
        files = [*(home.root / "selections").iterdir(), *(tmp_path / "cache").rglob("*.json")]
        return sorted(file.suffix for file in files if gone in file.read_text("utf-8"))

    server.answer, (gone, *others) = quoting, VERSES[:4]
    store(home, ({"text": text, "reading": "はる", "score": -1.5} for text in VERSES[:4]))
    result = select()
    assert gone not in str(result)
    assert quoted_in() == [".csv", ".json"]

    remove(home, Settings(), [query(home, "SELECT id FROM haiku WHERE body = ?", gone)[0][0]])
    assert quoted_in() == []
    with (home.root / "selections/run.csv").open(encoding="utf-8-sig") as file:
        assert {(row["text"], row["stored_score"]) for row in csv.DictReader(file)} == {(t, "-1.5") for t in others}
    server.requests.clear()
    select()
    assert not prompts_of(server, "scores")
