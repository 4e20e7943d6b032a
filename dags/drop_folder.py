"""Imports what is placed in `drop/KIND/LANGUAGE/` in the data folder, such as `drop/news/ro/articles.csv`.

A file is imported once it has stopped changing, and is then moved to `drop/imported/`. One that may end in the middle
of a row waits longer. One that cannot be read, or whose rows are all rejected, goes to `drop/rejected/`, beside a file
that says why, and the run turns red.
"""

from airflow.sdk import DAG

from corpusmill.orchestration import assets, tasks
from corpusmill.orchestration.settings import Pipeline

pipeline = Pipeline.load()

with DAG(
    "drop_folder",
    description="Import the files in the drop folder",
    doc_md=__doc__,
    schedule=assets.after(assets.dropped_files(pipeline)),
    **assets.dag_defaults(pipeline),
):
    imported = tasks.import_files()
    for corpus in pipeline.corpora:
        imported >> tasks.check_growth(corpus).as_teardown()
