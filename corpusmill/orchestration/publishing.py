"""The tasks that ask for approval, and then upload."""

import logging
import os
from typing import Any

from airflow.providers.standard.operators.hitl import request_input
from airflow.sdk import Connection, Param, get_current_context
from airflow.sdk.exceptions import (
    AirflowNotFoundException,
    AirflowSkipException,
)

from corpusmill.api.corpus import Corpus
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.operators import pinned_version
from corpusmill.orchestration.reporting import explained, task, tell
from corpusmill.orchestration.settings import REPO_PATTERN, Pipeline, Product
from corpusmill.text import counted

CATCH_UP = "catch_up__"  # What the id of a run starts with, if `catch_up` made it.
_REPO_HELP = "OWNER/NAME, or NAME in your account. Use letters, digits, - _ and . only, and no web address."


@task
@explained()
def approve(artifacts: Artifacts, product: Product) -> dict[str, Any]:
    run, version = get_current_context()["dag_run"], pinned_version(artifacts, product)
    by_hand = run.run_type == "manual" and not run.run_id.startswith(CATCH_UP)
    if not by_hand and artifacts.recall("offered", product, version) not in (None, run.run_id):
        raise AirflowSkipException(f"Another run has already asked about {version}.")
    artifacts.note("offered", product, version, value=run.run_id)
    repo = artifacts.corpus.repo(product)
    answer = request_input(
        subject=f"Publish the {product} {artifacts.corpus.name} {version} on the Hub?",
        body=_approval_text(artifacts, product, version),
        options=["Approve", "Reject"],
        params={
            "repo": Param(repo, _REPO_HELP, type="string", title="Repository", pattern=REPO_PATTERN),
            "public": Param(False, type="boolean", title="Public", description="Let anyone download it."),
        },
    )
    if answer["chosen_options"] != ["Approve"]:
        raise AirflowSkipException("Rejected, so nothing is uploaded.")
    given = {"repo": repo} | answer["params_input"]
    return {"version": version, "repo": given["repo"], "public": given.get("public") is True}


@task
@explained()
def upload(artifacts: Artifacts, product: Product, approval: dict[str, Any]) -> Any:
    # Sent again after a later version, this one would take that one's place.
    key = "uploaded", product, get_current_context()["run_id"]
    if (earlier := artifacts.recall(*key)) and approval.items() <= earlier.items():
        return earlier
    folder = artifacts.folder(product, approval["version"])
    _quieten_hub()
    token = _hub_token(Pipeline.load().options.hub_connection)
    published = Corpus(artifacts.home).publish(folder, approval["repo"], public=approval["public"], token=token)
    result = approval | {"url": published.url, "tag": published.tag, "files": len(published.files)}
    artifacts.note(*key, value=result)
    tell(f"Published {published.tag} ({'public' if published.public else 'private'}) at {published.url}")
    return result


def _quieten_hub() -> None:
    """Airflow logs as an error each line on standard error, where the Hub's client writes its bars and its log."""
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    logging.getLogger("huggingface_hub").handlers.clear()
    logging.getLogger("huggingface_hub").propagate = True


def _hub_token(connection: str) -> str:
    """Airflow masks a connection's password in the logs."""
    try:
        token = Connection.get(connection).password
    except AirflowNotFoundException:
        token = None
    if not token:
        raise CorpusmillError(
            f"There is no Hub token. Under Admin > Connections, add `{connection}` with the token as its password. "
            "Then clear this task."
        )
    return token


def _approval_text(artifacts: Artifacts, product: Product, version: str) -> str:
    """What a person reads before they approve an upload, in Markdown. It quotes no scraped text."""
    facts = _dataset_facts(artifacts, version) if product == "dataset" else _model_facts(artifacts, version)
    return "\n".join(f"- {fact}" for fact in [*facts, f"Folder: `{artifacts.folder(product, version)}`"])


def _dataset_facts(artifacts: Artifacts, version: str) -> list[str]:
    from corpusmill.warehouse.release.manifest import read_manifest

    manifest = read_manifest(artifacts.release(version))
    facts = [
        f"{manifest.rows:,} documents ({manifest.counts_in_words}) from {counted(len(manifest.sources), 'source')}"
    ]
    if changes := manifest.changes:
        facts.append(f"Since v{changes.since_version}: {changes.added:,} added, {changes.removed:,} removed")
    if held := manifest.funnel.left_out.get("held_out"):
        facts.append(f"{held:,} held out from outlets that are or were unhealthy")
    if not manifest.links_only:
        facts.append("It contains the **full text**, which may be other people's copyright")
    return facts


def _model_facts(artifacts: Artifacts, version: str) -> list[str]:
    from corpusmill.orchestration.promotion import read_comparison

    comparison = read_comparison(artifacts, version)
    return [f"Trained on {artifacts.corpus.release_name}@{version}", str(comparison or "It has not been evaluated")]
