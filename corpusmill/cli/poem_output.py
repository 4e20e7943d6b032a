"""What the `poem` commands print."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from corpusmill.cli.common import note
from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from corpusmill.tabular import Row
    from corpusmill.transforms.vietnamese.scoring import PoemScore, RuleSet
    from corpusmill.transforms.vietnamese.standard import Fault
    from corpusmill.verse.vietnamese.table import Table

_BATCH_ROWS = 256
_COLUMNS = ("line", "id", "title", "genre", "scored_as", "score", "length", "tone", "rhyme")


class _Scored(NamedTuple):
    row: "Row"
    score: "PoemScore"
    faults: "list[Fault] | None"

    def fields(self) -> dict[str, Any]:
        values, score = self.row.values, self.score
        fields: dict[str, Any] = {"line": self.row.line}
        fields |= {name: values[name] for name in ("id", "title") if name in values}
        fields |= {name: getattr(score, name) for name in score.__struct_fields__}
        return fields if self.faults is None else fields | {"faults": [fault._asdict() for fault in self.faults]}


def show_scores(
    rows: Iterable["Row"], file: Path, genre: str | None, rules: "RuleSet", output_format: str, with_faults: bool
) -> None:
    """A row that cannot be read is named, and fails the command once the others are out."""
    from corpusmill.transforms.vietnamese.scoring import score_poem

    count, broken, total = 0, 0, 0.0

    def scored() -> Iterator[_Scored]:
        nonlocal count, broken, total
        pending = iter(rows)
        # Reading many and then scoring many keeps each step's tables in the processor's cache.
        for row in chain.from_iterable(iter(lambda: list(islice(pending, _BATCH_ROWS)), [])):
            if row.problem:
                broken += 1
                note(f"{file}, line {row.line}: {row.problem}.")
                continue
            if "poem" not in row.values:
                note(f"{file}, line {row.line}: there is no poem, so it scores 0.")
            faults: list[Fault] | None = [] if with_faults or output_format == "text" else None
            score = score_poem(row.values.get("poem", ""), genre or row.values.get("genre"), rules, faults)
            count, total = count + 1, total + score.score
            yield _Scored(row, score, faults)

    {"text": _print_marked, "table": _print_table, "jsonl": _print_jsonl, "csv": _print_csv}[output_format](scored())
    if broken:
        raise CorpusmillError(f"{broken:,} of the {broken + count:,} rows in {file} could not be read.")
    if not count:
        raise CorpusmillError(f"{file} holds no poems.")
    if count > 1:
        note(f"{count:,} poems, with a mean score of {total / count:.3f} under the {rules} rules.")


def _print_marked(poems: Iterable[_Scored]) -> None:
    from rich.console import Console

    from corpusmill.cli.tables import plain
    from corpusmill.verse.vietnamese.marking import marked, summary

    console = Console(soft_wrap=True)
    for row, score, faults in poems:
        heading = plain(f"{row.values.get('title') or row.values.get('id') or f'Line {row.line}'} · {summary(score)}")
        body = marked(row.values.get("poem", ""), faults or [])
        if console.is_terminal:
            console.print(heading, style="bold")
            console.print(body, end="\n\n")
        else:
            print(heading.plain, body.plain, sep="\n", end="\n\n")


def _print_table(poems: Iterable[_Scored]) -> None:
    from corpusmill.cli.tables import print_table

    rows = [poem.fields() for poem in poems]
    columns = [name for name in _COLUMNS if any(name in row for row in rows)]
    cells = ([row.get(name) for name in columns] for row in rows)
    print_table(columns, ([round(cell, 3) if isinstance(cell, float) else cell for cell in row] for row in cells))


def _print_jsonl(poems: Iterable[_Scored]) -> None:
    from msgspec.json import Encoder

    rows = map(_Scored.fields, poems)
    while batch := list(islice(rows, _BATCH_ROWS)):
        sys.stdout.buffer.write(Encoder().encode_lines(batch))


def _print_csv(poems: Iterable[_Scored]) -> None:
    from corpusmill.tabular import write_csv

    write_csv((list(map(poem.fields().get, _COLUMNS)) for poem in poems), _COLUMNS, sys.stdout)


def show_poems(poems: list[str], prompt: str, genre: str, output_format: str, notes: Iterable[str]) -> None:
    import msgspec

    from corpusmill.transforms.vietnamese.scoring import score_poem
    from corpusmill.verse.vietnamese.marking import summary

    for message in sorted(notes):
        note(message)
    scores = [score_poem(poem, genre) for poem in poems]
    if output_format == "jsonl":
        for poem, score in zip(poems, scores, strict=True):
            typer.echo(msgspec.json.encode({"prompt": prompt, "poem": poem, **msgspec.structs.asdict(score)}).decode())
        return
    typer.echo("\n\n---\n\n".join(poems))
    if len(poems) == 1:
        note(summary(scores[0]))


def show_table(table: "Table", output_format: str) -> None:
    import json

    from corpusmill.cli.evaluate import format_score
    from corpusmill.cli.tables import print_table
    from corpusmill.verse.vietnamese.table import MEASURES, METHODS

    if output_format == "json":
        typer.echo(json.dumps(table.evaluated("", METHODS).flat(), indent=2))
    else:
        rows = [
            [method, test, count, format_score(means["paper_score"])]
            + [f"{means[name].value:.3f}" if name in means else "" for name in MEASURES[1:]]
            for method, test, count, means in table.cells()
        ]
        columns = ["method", "test", "poems", *(name.replace("_", " ") for name in MEASURES)]
        print_table(columns, rows, "Means, with the 95% interval of the paper's score. None measures poetic merit.")
    for message in table.notes:
        note(message)
