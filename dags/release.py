"""Makes a new version of the corpus, once `interval_hours` have passed and it has changed enough.

It needs `growth` new documents, or one released document that has been corrected.
A takedown, or a story that its site has deleted or opted out, makes a release due at once.
Articles that an outlet gave while it was unhealthy are left out. To release them, name it under
**Accept outlets**. The task is skipped if no release is due, or if nothing has changed.
"""

from airflow.sdk import DAG, Param

from corpusmill.orchestration import assets, forms, tasks
from corpusmill.orchestration.settings import Pipeline

pipeline = Pipeline.load()

for corpus in pipeline.corpora:
    with DAG(
        corpus.job("release"),
        description=f"Release {corpus.name} at {corpus.growth:,} new documents and {corpus.interval_hours:g} hours",
        doc_md=__doc__,
        schedule=assets.after(assets.grown(corpus)),
        params={
            "force": Param(False, type="boolean", title="Release now", description="Even if no release is due."),
            "accept": forms.field("Accept outlets", "Unhealthy outlets to release anyway, separated by commas."),
        },
        **assets.dag_defaults(pipeline, corpus.language),
    ):
        tasks.release.override(outlets=[assets.made(corpus, "dataset")])(corpus)
