"""Starts the work that no event has announced.

A release can fall due just by its interval passing, or through `corpusmill crawl` or `import` on the command line.
A DAG that is paused misses its events. This DAG looks at the warehouse, the releases and the models instead.
Skipped tasks mean that there was nothing to do.
"""

from datetime import timedelta

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG

from corpusmill.orchestration import assets, tasks
from corpusmill.orchestration.settings import Pipeline

pipeline = Pipeline.load()

with DAG(
    "catch_up",
    description="Start any release, training or approval that is overdue",
    doc_md=__doc__,
    schedule=timedelta(minutes=pipeline.options.catch_up_minutes),
    **assets.dag_defaults(pipeline),
):
    missed = tasks.find_missed()
    TriggerDagRunOperator.partial(
        task_id="start",
        logical_date=None,
        skip_when_already_exists=True,
        map_index_template="{{ task.trigger_dag_id }}",
    ).expand_kwargs(missed)
    for corpus in pipeline.corpora:
        missed >> tasks.check_growth(corpus)
