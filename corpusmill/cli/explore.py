from contextlib import suppress
from typing import Annotated

import typer

from corpusmill.cli.options import HomeOption
from corpusmill.cli.output import note
from corpusmill.config.home import Home
from corpusmill.progress import bars

app = typer.Typer()


@app.command()
def explore(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; else 8390, or any free one.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Search, read and audit the corpus in a browser. Prints the address to open, and runs until Ctrl-C.

    Example: corpusmill explore --port 8390
    """
    from corpusmill.explorer.server import Server

    server = Server(Home.find(home), port)
    with bars() as progress:
        server.prepare(progress)
    typer.echo(server.address)
    note("Open this address in a browser. Its token is the key, so keep it to yourself. Ctrl-C stops the explorer.")
    with suppress(KeyboardInterrupt):
        server.run()
