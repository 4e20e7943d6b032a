"""Fetches old articles in bulk, from a web archive or from the sites' own WordPress APIs.

**This DAG requests pages from the real archives and sites,** so it runs only when you trigger it. Give outlets or a
language. A run that failed or was stopped continues when you clear it or trigger it again.
"""

from airflow.sdk import DAG, Param

from corpusmill.orchestration import assets, forms, tasks
from corpusmill.orchestration.settings import Pipeline
from corpusmill.registry import DEFAULT_KIND

pipeline = Pipeline.load()
outlets = [outlet.name for own in pipeline.outlets.values() for outlet in own]
languages, sources = list(pipeline.outlets), tasks.BACKFILL_SOURCES

with DAG(
    "backfill",
    description="Fetch old articles from a web archive or WordPress",
    doc_md=__doc__,
    schedule=None,
    params={
        "source": forms.field("Source", f"One of {', '.join(sources)}.", options=sources),
        "outlets": forms.field(
            "Outlets", "Separate names with commas. Leave empty for the whole language.", options=outlets
        ),
        "language": forms.field("Language", "Such as ro. ccnews then reads every site in it.", options=languages),
        "since": forms.field("First date", "Such as 2024-01-31. For an archive, this is the date of capture."),
        "until": forms.field("Last date", "Such as 2024-02-29. This day is included."),
        "cluster": forms.field("Ray cluster", "Optional, for ccnews: the HOST:PORT of the head node."),
        "dry_run": Param(False, "Only estimate the requests, bytes and time.", type="boolean", title="Only estimate"),
    },
    **assets.dag_defaults(pipeline),
):
    fetched = tasks.backfill()
    for corpus in pipeline.corpora:
        if corpus.kind == DEFAULT_KIND:
            fetched >> tasks.check_growth(corpus).as_teardown()
