"""Chooses the best haiku on a theme that you type in the trigger form.

The candidates come from the warehouse, or from a file in the data folder. The language model is the one under `[llm]`
in the settings. The winners go to a CSV file under `selections/`, which the task's result names. A retry asks only
what is not in the cache.
"""

from typing import Any

from airflow.sdk import DAG, Param, get_current_context

from corpusmill.errors import CorpusmillError
from corpusmill.orchestration import assets, forms
from corpusmill.orchestration.operators import ProgressLog
from corpusmill.orchestration.reporting import explained, task
from corpusmill.orchestration.settings import Pipeline

_METHODS = ["scores", "simple", "scenarios", "both", "staged"]


@task
@explained("under [llm]")
def select() -> dict[str, Any]:
    from corpusmill.kinds.haiku.selection import select_and_save

    pipeline, run = Pipeline.load(), get_current_context()["run_id"]
    with forms.submitted() as form:
        options: dict[str, Any] = {
            "theme": form["theme"],
            "method": form.choice("method", _METHODS),
            "top": form.number("top", least=1),
            "seed": form.number("seed", least=0),
        }
        if empty := [name for name, value in options.items() if value is None]:
            raise CorpusmillError(f"`{empty[0]}` is empty. Trigger the DAG again with a value for it.")
    return select_and_save(pipeline.home, pipeline.settings, run, file=form["file"], **options, progress=ProgressLog())


def declare(pipeline: Pipeline) -> None:
    file_help = "A path inside the data folder. Empty to search the warehouse."
    with DAG(
        "select_haiku",
        description="Choose the best haiku on a theme",
        doc_md=__doc__,
        schedule=None,
        params={
            "theme": Param(type="string", minLength=1, title="Theme", description="Such as 車のある暮らし."),
            "method": forms.field("Method", f"One of {', '.join(_METHODS)}.", _METHODS[0], _METHODS),
            "top": forms.field("Haiku wanted", "How many winners to keep.", 30),
            "file": Param(None, type=["null", "string"], title="Candidates", description=file_help),
            "seed": forms.field("Seed", "It draws the tournament's groups.", 0),
        },
        **assets.dag_defaults(pipeline, "ja"),
    ):
        select()
