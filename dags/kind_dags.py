"""The Airflow DAGs that kinds of document bring with them."""

from corpusmill.orchestration.settings import Pipeline
from corpusmill.registry import kinds, load

pipeline = Pipeline.load()

for kind in kinds().values():
    if kind.dags:
        load(kind.dags, f"The DAGs of the kind `{kind.name}`")(pipeline)
