from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, open_home

app = typer.Typer()


@app.command()
def report(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Else report.html in the data folder.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Count unique words in full, however long it takes.")] = False,
    home: HomeOption = None,
) -> None:
    """Write one self-contained HTML page about the corpus, and print its path.

    Example: corpusmill report --out corpus.html
    """
    from corpusmill.warehouse.report import write_report

    typer.echo(write_report(*open_home(home), out, exact=exact))
