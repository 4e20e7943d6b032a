"""Deletes Airflow's logs in the data folder after `keep_logs_days`, and old models of a corpus that has `keep_models`.

No model is deleted unless you set that. Articles, releases and dropped files are never touched.
"""

from datetime import timedelta

from airflow.sdk import DAG

from corpusmill.orchestration import assets, tasks
from corpusmill.orchestration.settings import Pipeline

with DAG(
    "clean_up",
    description="Delete old logs, and old models if the settings ask for that",
    doc_md=__doc__,
    schedule=timedelta(days=1),
    **assets.dag_defaults(Pipeline.load()),
):
    tasks.prune()
