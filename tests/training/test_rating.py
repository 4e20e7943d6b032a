import csv
import json
import random

import msgspec
import openpyxl
import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.training.evaluation.rating import Item, option_number, read_answers, read_lines, write_sheet
from corpusmill.training.evaluation.scores import Continuation


@pytest.fixture
def sheet(command, tmp_path):
    written = [
        Continuation(model, "test", str(number), "Azi, în țară", f" real {number}", f" {text} {number}", True)
        for model, text in {"models/first": "=bun", "models/second": "slab\nslab"}.items()
        for number in range(12)
    ]
    (tmp_path / "generations.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(written[1:]))
    command("rating", "sheet", tmp_path, "--out", tmp_path / "sheet.csv")
    return tmp_path / "sheet.csv"


def rows_of(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(sheet, name, rate, **dialect):
    header, *rows = rows_of(sheet)
    with sheet.with_name(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *([*row[:3], rate(row[2]), ""] for row in rows)])
    return sheet.with_name(name)


def test_the_sheet_is_blind_balanced_and_holds_no_formula(sheet):
    kinds = [row[2].split()[0] for row in rows_of(sheet)[1:]]
    assert sorted(kinds) == ["'=bun"] * 10 + ["real"] * 10 + ["slab"] * 10 and kinds[:3] * 10 != kinds
    assert "models/" not in sheet.read_text("utf-8")


def test_the_tally_joins_csv_and_spreadsheets(command, sheet):
    first = fill(sheet, "ana.csv", lambda text: {"r": 5, "'": 4, "s": ""}[text[0]], delimiter=";")
    book = openpyxl.Workbook()
    header, *rows = rows_of(sheet)
    for row in [header, *([*row[:3], {"r": 5, "'": 3.0, "s": 1}[row[2][0]]] for row in reversed(rows))]:
        book.active.append(row)
    book.save(sheet.with_name("radu.xlsx"))
    flags = ["--key", sheet.with_suffix(".key.jsonl"), "--format", "json"]
    tallies = json.loads(command("rating", "tally", first, sheet.with_name("radu.xlsx"), *flags).stdout)
    assert [(one["source"], one["ratings"], one["mean"]["value"], one["good_share"]["value"]) for one in tallies] == [
        ("models/first", 20, 3.5, 0.5),
        ("models/second", 10, 1, 0),
        ("the real article", 20, 5, 1),
    ]


def test_mistakes_are_named(command, sheet):
    key = sheet.with_suffix(".key.jsonl")
    command("rating", "sheet", sheet.parent, "--out", sheet.with_name("other.csv"), "--seed", 1)
    for args, message in [
        (["tally", fill(sheet, "high.csv", lambda text: 7), "--key", key], "line 2: the rating is `7`"),
        (["tally", sheet, "--key", key], "No row has a rating"),
        (
            ["tally", fill(sheet, "ok.csv", lambda text: 3), "--key", sheet.with_name("other.key.jsonl")],
            "the key has no",
        ),
        (["tally", sheet, "--key", sheet], "is not the key"),
        (["sheet", sheet.parent, "--out", sheet], "another name"),
    ]:
        with pytest.raises(CorpusmillError, match=message):
            command("rating", *args)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_and_any_spelling_of_a_number_come_back_from_a_sheet(seed, tmp_path):
    chance = random.Random(seed)
    texts = ["".join(chance.choices('=+@,;"\n\t ăț句1', k=12)) for _ in range(20)]
    items = [Item(f"item-{number}", "source", str(number), "", text) for number, text in enumerate(texts)]
    given = {item.item: chance.randint(1, 5) for item in items if chance.random() < 0.8}
    spellings = ("{}", "{}.0", "{},00", " {} ")
    rows = (
        [item.item, item.text, *([chance.choice(spellings).format(given[item.item])] if item.item in given else [])]
        for item in items
    )
    key = write_sheet(tmp_path / "sheet.csv", items, ["item", "text", "mark"], rows)
    answers = read_answers([tmp_path / "sheet.csv"] * 2, given, {"mark": ()})
    assert [(answer.item, option_number(answer.text, 5)) for answer in answers] == list(given.items())
    assert read_lines(key, Item, "a key") == items
    assert not any(option_number(text, 5) for text in ("0", "6", "2,5", "nan", "inf", "x"))
