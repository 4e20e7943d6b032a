import csv
import json

import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.tabular import write_csv
from tests.haiku.poet import numbered, prompts_of, write_lines, write_rows

THEME = ("--theme", "車")
PRIZES = {59: "Grand Prize", 0: "大賞", 58: "優秀賞", 57: "honorable", 1: "入選"}


def contest(tmp_path, on="車", off="海", prizes=PRIZES):
    rows = [
        {"text": t, "theme": on if n < 2 or n >= 32 else off, "prize": prizes.get(n)}
        for n, t in enumerate(numbered(60))
    ]
    return write_rows(tmp_path / "contest.jsonl", rows)


@pytest.mark.parametrize("labels", [("車", "海"), (True, False)])
def test_tables_4_and_5(haiku, server, tmp_path, labels):
    command = (
        "evaluate",
        contest(tmp_path, *labels),
        *THEME,
        "--top",
        4,
        "--methods",
        "simple,scores",
        *server.options,
    )
    result = json.loads(haiku(*command, "--format", "json", "--out", tmp_path / "chosen").stdout)
    assert result["tier_sizes"] == {"on_theme": 30, "prize": 5, "excellence": 3, "grand": 2}
    assert list(result["methods"]["scores"]["precision"].values()) == [1, 3 / 4, 2 / 4, 1 / 4]
    assert list(result["methods"]["scores"]["recall"].values()) == [4 / 30, 3 / 5, 2 / 3, 1 / 2]
    assert result["chance"]["chance, any entry"]["precision"]["prize"] == pytest.approx(5 / 60)
    assert result["chance"]["chance, on theme"]["precision"]["prize"] == pytest.approx(5 / 30)
    assert result["chance"]["chance, on theme"]["recall"]["grand"] == pytest.approx(4 / 30)
    assert result["mean_scores"] == {
        "scores": {
            "selected": {"haiku": 4, "meaning": 1, "empathy": 1, "feeling": 2},
            "not selected": {"haiku": 56, "meaning": 156 / 56, "empathy": 156 / 56, "feeling": 2},
        }
    }
    assert not any("Grand" in prompt for prompt in prompts_of(server, "selection"))
    assert len(haiku.rows("check", tmp_path / "chosen/simple.csv")) == 4

    shown = haiku(*command)
    assert all(part in shown.stdout for part in ("Table 4, precision", "Table 4, recall", "Table 5", "66.7%"))
    assert "not reproduced" in shown.stderr


def test_labels_that_cannot_be_read(haiku, tmp_path):
    with pytest.raises(CorpusmillError, match="line 4: '特別賞' is not a prize"):
        haiku("evaluate", contest(tmp_path, prizes={3: "特別賞"}), *THEME, "--dry-run")
    with pytest.raises(CorpusmillError, match="no entry is on the theme"):
        haiku("evaluate", contest(tmp_path, on="くるま"), *THEME, "--dry-run")


def fill_in(sheet, out, answers):
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    with out.open("w", newline="", encoding="utf-8") as stream:
        write_csv(([*row[:3], *answers(row[2])] for row in rows), header, stream)
    return out


def test_the_questionnaire_is_blind_and_tallies_into_table_8(haiku, tmp_path):
    texts = numbered(19)
    machine = write_lines(tmp_path / "machine.txt", texts[:10])
    human = write_lines(tmp_path / "human.txt", [text.replace("句", "句　") for text in texts[9:]])
    sheet, key = tmp_path / "sheet.csv", tmp_path / "sheet.key.jsonl"
    haiku("questionnaire", machine, human, *THEME, "--out", sheet)
    shown = [row["text"] for row in haiku.rows("check", sheet)]
    assert sorted(shown) == sorted(texts) and shown != texts
    assert "human" not in sheet.read_text("utf-8")
    with pytest.raises(CorpusmillError, match="a new name"):
        haiku("questionnaire", machine, *THEME, "--out", sheet)

    kind = fill_in(sheet, tmp_path / "a.csv", lambda text: ["２", "特選", 1, 1, ""])
    harsh = fill_in(sheet, tmp_path / "b.csv", lambda text: [3, 3 if text in texts[9:] else 4, 2, "1.0", ""])
    tallies = json.loads(haiku("tally", kind, harsh, "--key", key, "--format", "json").stdout)
    shares = {one["source"]: [share and share["value"] for share in one["shares"].values()] for one in tallies}
    assert shares == {"human": [0.5, 1, 0.5, 0.5, 1, None], "machine": [0.5, 0.55, 0.5, 0.5, 1, None]}
    assert "Table 8" in haiku("tally", kind, "--key", key).stdout

    with pytest.raises(CorpusmillError, match="line 2: '5' is not an answer"):
        haiku("tally", fill_in(sheet, tmp_path / "c.csv", lambda text: [5, 1, 1, 1, 1]), "--key", key)
    haiku("questionnaire", machine, "--theme", "海", "--out", tmp_path / "other.csv")
    with pytest.raises(CorpusmillError, match="the key has no"):
        haiku("tally", kind, "--key", tmp_path / "other.key.jsonl")
