"""The tasks. Each calls the Python API, and hands on only names, paths and counts.

Names from files and settings reach them only in typed objects or in the results of other tasks, neither of which
Airflow renders as a template. The jobs are imported late, so that parsing the DAGs stays quick and a worker needs only
what its own tasks use.
"""

import logging
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import request_input
from airflow.sdk import Connection, Param, get_current_context, task
from airflow.sdk.exceptions import (
    AirflowFailException,
    AirflowNotFoundException,
    AirflowRescheduleException,
    AirflowSkipException,
)

from corpusmill.api.corpus import Corpus
from corpusmill.config.home import Home
from corpusmill.files import write_atomically
from corpusmill.orchestration import assets, forms
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.crawling import HostBusy, crawl_outlet, outlets_to_crawl
from corpusmill.orchestration.dropfolder import REJECTED, drop_folder, import_deliveries
from corpusmill.orchestration.operators import ProgressLog, pinned_version
from corpusmill.orchestration.settings import CRAWL, CorpusSettings, Pipeline, Product

logger = logging.getLogger(__name__)

_HOST_WAIT = timedelta(seconds=20)
_LATE = timedelta(minutes=1)
_CATCH_UP = "catch_up__"


@task
def list_outlets(language: str) -> list[str]:
    pipeline = Pipeline.load()
    _give_way_to_manual_run(pipeline.home)
    with forms.submitted() as form:
        backfill = _crawl_options(form)["since"] is not None
        chosen = form.choices("outlets", [outlet.name for outlet in pipeline.outlets[language]])
        return outlets_to_crawl(pipeline, language, chosen, backfill)


def _crawl_options(form: forms.Form) -> dict[str, Any]:
    since, until = form.day("since"), form.day("until")
    if since and until and since > until:
        raise AirflowFailException(f"The first date, {since}, is after the last, {until}.")
    return {"since": since, "until": until, "limit": form.number("limit", least=1)}


def _give_way_to_manual_run(home: Home) -> None:
    """Triggering a paused DAG unpauses it, and Airflow then makes up the last scheduled run, which nobody asked for.

    Either of the two runs may start first.
    """
    context = get_current_context()
    run = context["dag_run"]
    last_manual = home.state / "pipeline" / f"{run.dag_id}.triggered"
    if run.run_type != "scheduled":
        write_atomically(last_manual, run.run_after.isoformat().encode())
    elif not run.clear_number and run.start_date and run.start_date - run.run_after > _LATE:
        has_run = last_manual.exists() and datetime.fromisoformat(last_manual.read_text()) > run.run_after
        if has_run or context["ti"].get_dr_count(run.dag_id, states=["queued"]):
            raise AirflowSkipException("A run that was triggered by hand takes the place of this overdue one.")


@task(pool=CRAWL, queue=CRAWL, map_index_template="{{ outlet }}")
def crawl(outlet: str) -> dict[str, int]:
    logging.getLogger("scrapy").setLevel(logging.WARNING)
    get_current_context()["outlet"] = outlet  # type: ignore[typeddict-unknown-key]
    with forms.submitted() as form:
        options = _crawl_options(form)
    try:
        return crawl_outlet(Corpus(progress=ProgressLog()), outlet, **options)
    except HostBusy as host:
        logger.info("Another task is crawling %s, so this one gives up its slot and waits.", host)
        raise AirflowRescheduleException(datetime.now(UTC) + _HOST_WAIT) from None


@task
def import_files() -> dict[str, int]:
    pipeline = Pipeline.load()
    outcome = import_deliveries(pipeline.home, pipeline.settings, pipeline.options.drop_quiet_seconds, ProgressLog())
    if outcome.bad_files:
        raise AirflowFailException(
            f"Files that could not be imported: {outcome.bad_files}, beside {outcome.files} that were. "
            f"Each is in {drop_folder(pipeline.home) / REJECTED}, with its reason."
        )
    return asdict(outcome)


def check_growth(corpus: CorpusSettings) -> Any:
    """A task that sends the corpus's asset event if a release is due, and is skipped if not."""

    @task(task_id=corpus.job("check"), outlets=[assets.grown(corpus)])
    def check() -> None:
        from corpusmill.orchestration.releasing import measure_growth

        growth = measure_growth(Home.find(), corpus)
        if not growth.is_due:
            raise AirflowSkipException(str(growth))
        logger.info("%s", growth)
        _describe_event(
            assets.grown(corpus), new=growth.new, changed=growth.corrected + growth.withdrawn, held_out=growth.held
        )

    return check()


@task
def release(corpus: CorpusSettings) -> dict[str, Any]:
    from corpusmill.orchestration.releasing import measure_growth, release_growth

    with forms.submitted() as form:
        pipeline, force = Pipeline.load(), form["force"]
    growth = measure_growth(pipeline.home, corpus)
    logger.info("%s", growth)
    if not (growth.is_due or force):
        raise AirflowSkipException("Nothing was released.")
    made = release_growth(pipeline.home, pipeline.settings, growth, ProgressLog())
    logger.info("%r", made)
    if not made.is_new:
        raise AirflowSkipException(f"Nothing has changed since {made.label}.")
    return _describe_event(assets.made(corpus, "dataset"), release=made.label, folder=str(made.folder), **made.counts)


@task
def promote(artifacts: Artifacts, scores: dict[str, Any]) -> dict[str, Any]:
    from corpusmill.orchestration.promotion import settle

    if not settle(artifacts, scores["version"]):
        raise AirflowSkipException(f"The current model is still {artifacts.latest('model')}.")
    return _describe_event(
        assets.made(artifacts.corpus, "model"), folder=str(artifacts.model(scores["version"])), **scores
    )


def _describe_event(asset: Any, **facts: Any) -> dict[str, Any]:
    get_current_context()["outlet_events"][asset].extra = facts
    return facts


@task
def approve(artifacts: Artifacts, product: Product) -> dict[str, Any]:
    run, version = get_current_context()["dag_run"], pinned_version(artifacts, product)
    by_hand = run.run_type == "manual" and not run.run_id.startswith(_CATCH_UP)
    if not by_hand and artifacts.recall("offered", product, version) not in (None, run.run_id):
        raise AirflowSkipException(f"Another run has already asked about {version}.")
    artifacts.note("offered", product, version, value=run.run_id)
    repo = artifacts.corpus.repo(product)
    answer = request_input(
        subject=f"Publish the {product} {artifacts.corpus.name} {version} on the Hub?",
        body=_approval_text(artifacts, product, version),
        options=["Approve", "Reject"],
        params={
            "repo": Param(repo, type="string", title="Repository", description="OWNER/NAME, or NAME in your account."),
            "public": Param(False, type="boolean", title="Public", description="Let anyone download it."),
        },
    )
    if answer["chosen_options"] != ["Approve"]:
        raise AirflowSkipException("Rejected, so nothing is uploaded.")
    given = {"repo": repo} | answer["params_input"]
    if not given["repo"]:
        raise AirflowFailException("The repository's name was left empty. Clear this task to be asked again.")
    return {"version": version, "repo": given["repo"], "public": given.get("public") is True}


@task
def upload(artifacts: Artifacts, product: Product, approval: dict[str, Any]) -> Any:
    # Sent again after a later version, this one would take that one's place.
    key = "uploaded", product, get_current_context()["run_id"]
    if (earlier := artifacts.recall(*key)) and approval.items() <= earlier.items():
        return earlier
    folder = artifacts.folder(product, approval["version"])
    token = _hub_token(Pipeline.load().options.hub_connection)
    published = Corpus(artifacts.home).publish(folder, approval["repo"], public=approval["public"], token=token)
    result = approval | {"url": published.url, "tag": published.tag, "files": len(published.files)}
    artifacts.note(*key, value=result)
    return result


def _hub_token(connection: str) -> str:
    """Airflow masks a connection's password in the logs."""
    try:
        token = Connection.get(connection).password
    except AirflowNotFoundException:
        token = None
    if not token:
        raise AirflowFailException(
            f"There is no Hub token. Under Admin > Connections, add `{connection}` with the token as its password. "
            "Then clear this task."
        )
    return token


@task
def prune() -> dict[str, Any]:
    from corpusmill.orchestration.pruning import prune_logs, prune_models

    pipeline = Pipeline.load()
    models = {corpus.name: prune_models(Artifacts(pipeline.home, corpus)) for corpus in pipeline.corpora}
    return {"logs_deleted": prune_logs(pipeline.home, pipeline.options.keep_logs_days), "models_deleted": models}


@task
def find_missed() -> list[dict[str, str]]:
    """A run's id names the version, so nothing is caught up with twice."""
    pipeline = Pipeline.load()
    missed = (one for corpus in pipeline.corpora for one in Artifacts(pipeline.home, corpus).missed())
    return [{"trigger_dag_id": dag_id, "trigger_run_id": f"{_CATCH_UP}{version}"} for dag_id, version in missed]


def _approval_text(artifacts: Artifacts, product: Product, version: str) -> str:
    """What a person reads before they approve an upload, in Markdown. It quotes no scraped text."""
    facts = _dataset_facts(artifacts, version) if product == "dataset" else _model_facts(artifacts, version)
    return "\n".join(f"- {fact}" for fact in [*facts, f"Folder: `{artifacts.folder(product, version)}`"])


def _dataset_facts(artifacts: Artifacts, version: str) -> list[str]:
    from corpusmill.warehouse.release.manifest import read_manifest

    manifest = read_manifest(artifacts.release(version))
    splits = ", ".join(f"{count:,} {split}" for split, count in manifest.counts.items())
    facts = [f"{manifest.rows:,} documents ({splits}); sources: {len(manifest.sources):,}"]
    if changes := manifest.changes:
        facts.append(f"Since v{changes.since_version}: {changes.added:,} added, {changes.removed:,} removed")
    if held := manifest.funnel.left_out.get("held_out"):
        facts.append(f"{held:,} held out from unhealthy outlets")
    if not manifest.links_only:
        facts.append("It holds the **full text**, which may be other people's copyright")
    return facts


def _model_facts(artifacts: Artifacts, version: str) -> list[str]:
    from corpusmill.orchestration.promotion import read_comparison

    comparison = read_comparison(artifacts, version)
    return [f"Trained on {artifacts.corpus.release_name}@{version}", str(comparison or "It has not been evaluated")]
