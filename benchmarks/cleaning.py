"""Sheets for an audit of cleaning, beside datatrove with FineWeb-2's filters and formatters.

python benchmarks/cleaning.py DATA CONFIGS OUT [SEED]

CONFIGS is the folder `configs` of github.com/huggingface/fineweb-2. It needs: uv pip install datatrove spacy

Both get the same rows in the same seeded order, until each has kept 200. The rows are every second one of each file,
since the rules were written from the others; those on a sheet in OUT already are left out. So are copies and other
languages, as corpusmill finds them. A row's heading says who kept it. Its text is corpusmill's, and ⟦this⟧ is what
only datatrove kept, or ⟦this→⟧ how it spelled the next words.
"""

import difflib
import gzip
import json
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml
from datatrove.data import Document
from datatrove.pipeline import filters, formatters

import corpusmill

ROWS = 200
LANGUAGES = {"ro": "ron_Latn", "fil": "fil_Latn"}
SAME_LETTERS = str.maketrans("şţŞŢ“”„‘’", 'șțȘȚ"""\'\'', "\xad")  # These differences are not counted as dirt.


def fineweb2(configs: Path, language: str) -> Callable[[str], bool]:
    own = yaml.safe_load((configs / f"{language}.yml").read_text("utf-8"))

    def tuned(*names: str) -> dict:
        return {"language": language} | {name: own[name] for name in names}

    unused = dict.fromkeys(("dup_para_frac", "dup_line_char_frac", "dup_para_char_frac"), 0)
    lengths = tuned("max_avg_word_length", "min_avg_word_length", "max_non_alpha_words_ratio")
    tests = [
        filters.GopherRepetitionFilter(**tuned("dup_line_frac", "top_n_grams", "dup_n_grams"), **unused),
        filters.FineWebQualityFilter(
            **tuned("line_punct_thr", "new_line_ratio"), short_line_thr=999, char_duplicates_ratio=0.1
        ),
        filters.GopherQualityFilter(**lengths, stop_words=own["stopwords"], min_stop_words=2),
    ]
    return lambda text: all(test.filter(Document(text, "")) is True for test in tests)


def marked(theirs: str, ours: str) -> str:
    before, after = (text.translate(SAME_LETTERS).replace("\n", " ¶ ").split() for text in (theirs, ours))
    before = [word for word in before if word != "¶"]
    places = [place for place, word in enumerate(after) if word != "¶"]
    words = [after[place] for place in places]
    after.append("")
    for change, start, end, first, last in difflib.SequenceMatcher(None, before, words, autojunk=False).get_opcodes():
        old, new = " ".join(before[start:end]), " ".join(words[first:last])
        if change != "equal" and old.replace(",", "").replace(" ", "") != new.replace(",", "").replace(" ", ""):
            place = places[first] if first < len(places) else -1
            after[place] = f"⟦{old}{'→' * bool(new)}⟧ {after[place]}"
    return " ".join(after)


def write_sheet(data: Path, configs: Path, out: Path, language: str, seed: int) -> None:
    file = data / f"news/{language}.jsonl.gz"
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        found = [json.loads(line)["body"] or "" for line in lines]
    with tempfile.TemporaryDirectory() as home:
        corpus = corpusmill.open(home)
        corpus.import_files(file, language=language)
        rows = corpus.sql(
            "SELECT line, outlet, body, dateline, words, repairs, true FROM articles UNION ALL "
            "SELECT line, outlet, body, dateline, words, repairs, false FROM rejects "
            "WHERE reason IN ('too_short', 'boilerplate', 'paywalled', 'html') AND body != '' ORDER BY 1"
        ).fetchall()
    read = {
        line.split()[0] for path in out.glob(f"{language}-*.txt") for line in path.read_text("utf-8").split("\n")[:-1:2]
    }
    rows = [row for row in rows if row[0] % 2 == 0 and f"#{row[0]}" not in read]
    random.Random(seed).shuffle(rows)
    passes = fineweb2(configs, LANGUAGES[language])
    formats = [formatters.FTFYFormatter(), formatters.SymbolLinesFormatter(["|"], "\n")]
    sheet, ours, theirs, total = [], 0, 0, 0
    for line, outlet, body, dateline, words, repairs, is_kept in rows:
        text = found[line - 1]
        by_us, by_them = is_kept and ours < ROWS, theirs < ROWS and passes(text)
        if by_us or by_them:
            ours, theirs, total = ours + by_us, theirs + by_them, total + words * by_us
            for formatter in formats:
                text = formatter.format(text)
            who = "corpusmill " * by_us + "datatrove" * by_them
            story = f"{dateline} — {body}" if dateline else body
            sheet.append(f"#{line} {outlet} [{who.strip()}] repairs={repairs}\n{marked(text, story)}\n")
        if ours == theirs == ROWS:
            break
    (out / f"{language}-{seed}.txt").write_text("".join(sheet), "utf-8")
    print(f"{language}: {len(sheet)} rows to read; corpusmill's {ours} have {total} words")


if __name__ == "__main__":
    data, configs, out = map(Path, sys.argv[1:4])
    out.mkdir(parents=True, exist_ok=True)
    for code in LANGUAGES:
        write_sheet(data, configs, out, code, int(sys.argv[4]) if sys.argv[4:] else 1)
