"""Fetches what is new at each outlet of one language, then checks whether a release is due.

**This DAG requests pages from the outlets' real sites,** so it is paused until you unpause it.

Each outlet is one mapped task. One that fails turns itself and the run red, and the others go on. To backfill,
trigger the DAG with a first date.
"""

from datetime import timedelta

from airflow.sdk import DAG, CronTriggerTimetable, Param

from corpusmill.orchestration import assets, tasks
from corpusmill.orchestration.settings import Pipeline

pipeline = Pipeline.load()
cron = pipeline.options.crawl_schedule

for language, outlets in pipeline.outlets.items():
    params = {
        "outlets": Param(
            [],
            type=["null", "array"],
            items={"type": "string", "enum": [outlet.name for outlet in outlets]},
            examples=[outlet.name for outlet in outlets],
            title="Outlets",
            description="Empty for all of them.",
        ),
        "since": Param(
            None,
            type=["null", "string"],
            format="date",
            title="First date",
            description="Backfill to this day of publication, in the outlet's time zone.",
        ),
        "until": Param(None, type=["null", "string"], format="date", title="Last date", description="Included."),
        "limit": Param(None, type=["null", "integer"], minimum=1, title="Limit", description="Articles an outlet."),
    }
    with DAG(
        f"crawl_{language}",
        description=f"Crawl the outlets in {language}",
        doc_md=__doc__,
        schedule=CronTriggerTimetable(cron, timezone="UTC", run_immediately=True) if cron else None,
        params=params,
        # Airflow's own backfill would repeat the same crawl: no task reads the data interval, which is empty.
        allowed_run_types=["scheduled", "manual", "operator_triggered"],
        max_active_tasks=len(outlets) + len(pipeline.corpora),  # The pool is the limit.
        **assets.dag_defaults(pipeline, language, paused=True),
    ):
        crawl = tasks.crawl.override(execution_timeout=timedelta(hours=pipeline.options.crawl_timeout_hours))
        crawled = crawl.expand(outlet=tasks.list_outlets(language))
        for corpus in pipeline.corpora:
            if (corpus.kind, corpus.language) == ("news", language):
                # A teardown runs whatever became of the crawls, and does not hide their failure from the run.
                crawled >> tasks.check_growth(corpus).as_teardown()
