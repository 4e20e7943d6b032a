from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.evaluate import FormatOption, format_score
from corpusmill.cli.model_common import UnusedHomeOption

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
    from corpusmill.training.evaluation.rating import write_rating_sheet

    count, key = write_rating_sheet(generations, out, articles, seed)
    typer.echo(f"Wrote {count} texts to {out}. Give each rater a copy, and keep {key} from them.")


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
    from corpusmill.training.evaluation.rating import tally_ratings

    tallies = tally_ratings(key, sheets)
    if output_format == "json":
        typer.echo(msgspec.json.format(msgspec.json.encode(tallies)).decode())
        return
    rows = [[one.source, one.ratings, format_score(one.mean), format_score(one.good_share)] for one in tallies]
    print_table(["source", "ratings", "mean", "share rated 4 or 5"], rows, "Ratings, with 95% intervals")
