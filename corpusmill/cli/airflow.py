import signal
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from corpusmill.cli.options import HomeOption
from corpusmill.cli.output import note
from corpusmill.errors import missing_extra

if TYPE_CHECKING:
    from corpusmill.orchestration.launcher import Login
    from corpusmill.orchestration.settings import Pipeline

app = typer.Typer()
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@app.command()
def airflow(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port, on 127.0.0.1.")] = 8080,
    install: Annotated[
        bool, typer.Option("--install", help="Add the DAGs and pools to your own Airflow, and start nothing.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Run a local Airflow with the DAGs loaded. Nothing is crawled until you unpause a crawl DAG.

    Example: corpusmill airflow --port 8080
    """
    pipeline = _load(home)
    if install:
        from corpusmill.orchestration.install import install as install_dags

        typer.echo(f"Installed the pools, and the DAGs in {install_dags(pipeline)}.")
        note(f"Set CORPUSMILL_HOME={pipeline.home.root} for every Airflow component, and restart them.")
        return

    from corpusmill.orchestration.launcher import serve

    def announce(login: "Login") -> None:
        typer.echo(f"Address:  {login.address}\nUser:     {login.user}\nPassword: {login.password}")
        note("Airflow is ready. The crawl DAGs wait until you unpause them. Ctrl-C stops it.")

    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Leave `nohup` its effect.
            signal.signal(number, _stop)
    note("Starting Airflow...")
    serve(pipeline, port, announce)


def _load(home: Path | None) -> "Pipeline":
    if not find_spec("airflow"):
        raise missing_extra("airflow")
    from corpusmill.config.home import Home
    from corpusmill.orchestration.settings import Pipeline, check_training

    pipeline = Pipeline.load(Home.find(home))
    if find_spec("torch"):
        check_training(pipeline)
    elif any(corpus.recipe for corpus in pipeline.corpora):
        note('The train DAGs need the `train` extra where they run. To add it here: pip install ".[train]"')
    return pipeline


def _stop(*_: object) -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    note("Stopping Airflow...")
    raise SystemExit(0)
