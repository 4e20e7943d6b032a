"""Makes the tables again from the archive, with the current settings, as `corpusmill rebuild` does.

Trigger it after you change a filter, a language or a selector. It needs no network, but room for a second copy of the
tables. Articles keep their splits, and removed articles do not return.
"""

from airflow.sdk import DAG

from corpusmill.orchestration import assets, forms, tasks
from corpusmill.orchestration.settings import Pipeline

pipeline = Pipeline.load()

with DAG(
    "rebuild",
    description="Process the archived pages and rows again",
    doc_md=__doc__,
    schedule=None,
    params={"cluster": forms.field("Ray cluster", "Its head node's HOST:PORT. Empty for this machine alone.")},
    **assets.dag_defaults(pipeline),
):
    rebuilt = tasks.rebuild()
    for corpus in pipeline.corpora:
        rebuilt >> tasks.check_growth(corpus)
