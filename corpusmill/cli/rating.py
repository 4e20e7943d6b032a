from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.evaluate import FormatOption, format_score
from corpusmill.cli.model_common import UnusedHomeOption

if TYPE_CHECKING:
    from corpusmill.training.evaluation.rating import Rating

app = typer.Typer(
    name="rating",
    no_args_is_help=True,
    help="Have people rate generations blind.\n\nExample: corpusmill rating sheet comparison --out sheet.csv",
)


@app.command()
def sheet(
    generations: Annotated[Path, typer.Argument(exists=True, help="The folder from `evaluate --out`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The sheet, as CSV. Its key goes beside it.")],
    articles: Annotated[int, typer.Option(min=1, help="Each gives a row for the real text, and one a model.")] = 10,
    seed: Annotated[int, typer.Option(help="Chooses the articles and their order.")] = 0,
    _home: UnusedHomeOption = None,
) -> None:
    """Write a sheet of real and generated texts in random order, to be rated from 1 to 5.

    Example: corpusmill rating sheet comparison --out sheet.csv
    """
    import msgspec

    from corpusmill.errors import CorpusmillError
    from corpusmill.files import replacing, write_atomically
    from corpusmill.tabular import write_csv
    from corpusmill.training.evaluation.rating import blind_items, read_lines
    from corpusmill.training.evaluation.scores import GENERATIONS_FILE, Continuation

    if out.suffix.lower() != ".csv":
        raise CorpusmillError(f"The sheet is CSV. Give --out a name such as {out.stem}.csv.")
    file = generations / GENERATIONS_FILE if generations.is_dir() else generations
    if not file.exists():
        raise CorpusmillError(f"{generations} has no generations. Run `evaluate --out` with a metric such as bleu.")
    items = blind_items(read_lines(file, Continuation, "a file of generations from `evaluate --out`"), articles, seed)
    key, key_lines = out.with_suffix(".key.jsonl"), msgspec.json.Encoder().encode_lines(items)
    if out.exists() or (key.exists() and key.read_bytes() != key_lines):
        raise CorpusmillError(f"{out} or its key exists, and ratings may depend on it. Give --out another name.")
    write_atomically(key, key_lines)
    with replacing(out) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        rows = ([item.item, item.opening, item.text, None, None] for item in items)
        write_csv(rows, ["item", "opening", "continuation", "rating (1 to 5)", "comment"], stream)
    typer.echo(f"Wrote {len(items)} texts to {out}. Give each rater a copy, and keep {key} from them.")


@app.command()
def tally(
    sheets: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Filled in, as CSV or xlsx.")],
    key: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The key made with the sheet.")],
    output_format: FormatOption = "table",
    _home: UnusedHomeOption = None,
) -> None:
    """Add up the ratings for each model. Rows without a rating are left out.

    Example: corpusmill rating tally ana.xlsx radu.csv --key sheet.key.jsonl
    """
    import msgspec

    from corpusmill.cli.tables import print_table
    from corpusmill.training.evaluation import rating

    items = rating.read_lines(key, rating.Item, "the key to a rating sheet")
    tallies = rating.tally(items, (one for path in dict.fromkeys(map(Path.resolve, sheets)) for one in _ratings(path)))
    if output_format == "json":
        typer.echo(msgspec.json.format(msgspec.json.encode(tallies)).decode())
        return
    rows = [[one.source, one.ratings, format_score(one.mean), format_score(one.good_share)] for one in tallies]
    print_table(["source", "ratings", "mean", "share rated 4 or 5"], rows, "Ratings, with 95% intervals")


def _ratings(path: Path) -> Iterator["Rating"]:
    from corpusmill.errors import CorpusmillError
    from corpusmill.tabular import read_table
    from corpusmill.training.evaluation.rating import Rating

    for row in read_table(path, {"item": (), "rating": ("rating (1 to 5)",)}, required=["item", "rating"]):
        place = f"{path}, line {row.line}"
        if row.problem:
            raise CorpusmillError(f"{place}: {row.problem}")
        if "rating" in row.values:
            yield Rating(row.values.get("item", ""), row.values["rating"], place)
