"""Chooses the best haiku on a theme that you type in the trigger form.

The candidates come from the warehouse, or from a file in the data folder. The language model is the one under `[llm]`
in the settings. The winners go to a CSV file under `selections/`, which the task's result names. A retry asks only
what is not in the cache.
"""

from typing import Any

from airflow.sdk import DAG, Param, get_current_context, task

from corpusmill.orchestration import assets
from corpusmill.orchestration.operators import ProgressLog
from corpusmill.orchestration.settings import Pipeline

METHODS = ["scores", "simple", "scenarios", "both", "staged"]
FILE_HELP = "A path inside the data folder. Empty to search the warehouse."
PARAMS = {
    "theme": Param(type="string", minLength=1, title="Theme", description="Such as 車のある暮らし."),
    "method": Param("scores", type="string", enum=METHODS, title="Method"),
    "top": Param(30, type="integer", minimum=1, title="Haiku wanted"),
    "file": Param(None, type=["null", "string"], title="Candidates", description=FILE_HELP),
    "seed": Param(0, type="integer", minimum=0, title="Seed"),
}


@task
def select() -> dict[str, Any]:
    from corpusmill.kinds.haiku.selection import select_and_save

    context, pipeline = get_current_context(), Pipeline.load()
    form = {name: context["params"][name] for name in PARAMS}
    return select_and_save(pipeline.home, pipeline.settings, context["run_id"], **form, progress=ProgressLog())


with DAG(
    "select_haiku",
    description="Choose the best haiku on a theme",
    doc_md=__doc__,
    schedule=None,
    params=PARAMS,
    **assets.dag_defaults(Pipeline.load(), "ja"),
):
    select()
