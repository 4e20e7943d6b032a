"""Chooses the best haiku on a theme that you type in the trigger form.

The candidates come from the warehouse, or from a file in the data folder. The language model is the one under `[llm]`
in the settings. The winners go to a CSV file under `selections/`, which the task's result names. A retry asks only
what is not in the cache.
"""

from typing import Any

from airflow.sdk import DAG, Param, get_current_context, task

from corpusmill.orchestration import assets, forms
from corpusmill.orchestration.operators import ProgressLog
from corpusmill.orchestration.settings import Pipeline


@task
def select() -> dict[str, Any]:
    from corpusmill.kinds.haiku.selection import select_and_save

    pipeline, form, run = Pipeline.load(), forms.values(), get_current_context()["run_id"]
    form |= {name: int(form[name]) for name in ("top", "seed")}
    return select_and_save(pipeline.home, pipeline.settings, run, **form, progress=ProgressLog())


def declare(pipeline: Pipeline) -> None:
    file_help = "A path inside the data folder. Empty to search the warehouse."
    with DAG(
        "select_haiku",
        description="Choose the best haiku on a theme",
        doc_md=__doc__,
        schedule=None,
        params={
            "theme": Param(type="string", pattern=r"\S", title="Theme", description="Such as 車のある暮らし."),
            "method": forms.choice("Method", ["scores", "simple", "scenarios", "both", "staged"]),
            "top": forms.number("Haiku wanted", 30, least=1),
            "file": Param(None, type=["null", "string"], title="Candidates", description=file_help),
            "seed": forms.number("Seed", 0, least=0),
        },
        **assets.dag_defaults(pipeline, "ja"),
    ):
        select()
