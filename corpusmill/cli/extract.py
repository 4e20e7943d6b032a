import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, open_home

app = typer.Typer()


@app.command()
def extract(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="HTML or WARC files, compressed or not.")],
    selectors: Annotated[bool, typer.Option(help="Try a known outlet's selector before the generic extractor.")] = True,
    home: HomeOption = None,
) -> None:
    """Print each page's article as a line of JSON, unfiltered and without storing it.

    Example: corpusmill extract saved.html crawl.warc.gz > articles.jsonl
    """
    # The work is spread over processes, so the threads that numpy starts on import would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from corpusmill.warehouse.imports.saved_pages import extract_files

    gc.freeze()
    gc.set_threshold(20_000)  # A page makes thousands of short-lived objects, and no cycles.
    for lines in extract_files(open_home(home)[1], files, selectors=selectors):
        sys.stdout.buffer.write(lines)
