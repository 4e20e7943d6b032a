"""Measure the mora counter, without readings, on haiku that have one.

    python benchmarks/haiku_morae.py HAIKU [SEASON_WORDS] [--tuning]

HAIKU has `text` and a `reading` in three parts; with `season` too, season words are measured. Three in ten are held
out, by a hash of the reading's first phrase, so that the variants of one haiku stay together. The weights were fitted
to the others (tools/fit_haiku_readings.py), which --tuning measures instead.

haiku_present_day.csv is model-written. Its first 60 were seen while tuning, and the rest were written afterwards.
"""

import csv
import hashlib
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

from corpusmill.kinds.haiku.inputs import read_season_words
from corpusmill.kinds.haiku.prosody.form import check
from corpusmill.kinds.haiku.prosody.seasons import SeasonWords
from corpusmill.kinds.haiku.prosody.text import count_morae, to_hiragana
from corpusmill.tabular import read_table

LATER_POETS = ("高浜虚子", "松本たかし", "川端茅舎")
TUNED_ON = 60


class Gold(NamedTuple):
    text: str
    phrases: list[str]
    season: str | None
    author: str | None

    @property
    def morae(self) -> int:
        return count_morae("".join(self.phrases))


def load(path: Path, *, held_out: bool) -> list[Gold]:
    golds = []
    for row in read_table(path, dict.fromkeys(("text", "reading", "season", "author"), ()), required=["text"]):
        reading = row.values.get("reading", "")
        if re.fullmatch("[ぁ-んー]+( [ぁ-んー]+){2}", reading):
            is_held_out = hashlib.sha256(re.sub("[ ー]", "", reading)[:5].encode()).digest()[0] < 77
            if is_held_out == held_out:
                golds.append(Gold(row.values["text"], reading.split(), *map(row.values.get, ("season", "author"))))
    return golds


def share(flags: list[bool]) -> str:
    return f"{sum(flags) / max(len(flags), 1):.1%} of {len(flags):,}"


def report(name: str, golds: list[Gold], counts: list[int]) -> None:
    pairs = list(zip(golds, counts, strict=True))
    print(f"{name}: right count {share([gold.morae == count for gold, count in pairs])} (target: 70%)")
    print(f"  17 for others {share([count == 17 for gold, count in pairs if gold.morae != 17])} (target: at most 15%)")
    print(f"  right count among those others {share([g.morae == count for g, count in pairs if g.morae != 17])}")
    print(f"  right count, not by Issa {share([g.morae == count for g, count in pairs if g.author != '小林一茶'])}")


def main() -> None:
    import fugashi

    paths = [Path(argument) for argument in sys.argv[1:] if argument != "--tuning"]
    golds = load(paths[0], held_out="--tuning" not in sys.argv)
    tagger = fugashi.Tagger()

    def by_fugashi(gold: Gold) -> int:
        spoken = "".join(word.feature.pron or word.surface for word in tagger(gold.text))
        return count_morae(re.sub("[^ぁ-んー]", "", to_hiragana(spoken)))

    with Path(__file__).with_name("haiku_present_day.csv").open(encoding="utf-8") as file:
        modern = [Gold(row["text"], row["reading"].split(), None, None) for row in csv.DictReader(file)]
    modern = modern[:TUNED_ON] if "--tuning" in sys.argv else modern[TUNED_ON:]
    report("Present-day, fugashi alone", modern, list(map(by_fugashi, modern)))
    report("Present-day, corpusmill", modern, [check(gold.text, None, SeasonWords()).morae for gold in modern])
    report("fugashi alone", golds, list(map(by_fugashi, golds)))

    built_in, start = SeasonWords(), time.process_time()
    forms = [check(gold.text, None, built_in) for gold in golds]
    speed = len(golds) / (time.process_time() - start)
    report("corpusmill", golds, [form.morae for form in forms])
    regular = [
        form.is_575 for g, form in zip(golds, forms, strict=True) if list(map(count_morae, g.phrases)) == [5, 7, 5]
    ]
    print(f"  true 5-7-5 found {share(regular)}; {speed:,.0f} haiku a CPU-second")

    rows = read_table(paths[0], {"text": (), "author": ()}, required=["text"])
    later = [row.values["text"] for row in rows if row.values.get("author") in LATER_POETS][::3]
    print(
        f"  5-7-5 found in later poets, who have no readings: {share([check(t, None, built_in).is_575 for t in later])}"
    )

    lists = {"built-in": built_in} | {path.name: SeasonWords(read_season_words(path)) for path in paths[1:]}
    labelled = [gold for gold in golds if gold.season not in (None, "none")]
    for name, words in lists.items():
        found = [words.find(gold.text) for gold in labelled]
        right = [bool(word) and word.season == gold.season for gold, word in zip(labelled, found, strict=True)]
        print(f"Season words, {name}: found in {share(list(map(bool, found)))}, labelled season in {share(right)}")


if __name__ == "__main__":
    main()
