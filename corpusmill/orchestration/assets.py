"""The assets that link the DAGs, and what the DAGs have in common."""

from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, AssetTriggeredTimetable, AssetWatcher

from corpusmill.orchestration.dropfolder import drop_folder
from corpusmill.orchestration.settings import Corpus, Pipeline, Product
from corpusmill.orchestration.triggers import DropFolderTrigger


def dropped_files(pipeline: Pipeline) -> Asset:
    trigger = DropFolderTrigger(str(drop_folder(pipeline.home)), pipeline.options.drop_quiet_seconds)
    watcher = AssetWatcher(name="drop folder", trigger=trigger)
    return Asset("dropped files", "corpusmill://drop", group="corpusmill", watchers=[watcher])


def grown(corpus: Corpus) -> Asset:
    """It has an event only when a release is due."""
    return _asset(corpus, "corpus")


def made(corpus: Corpus, product: Product) -> Asset:
    """It has an event for each new release, or for each model that becomes the current one."""
    return _asset(corpus, product)


def _asset(corpus: Corpus, stage: str) -> Asset:
    return Asset(f"{corpus.name} {stage}", f"corpusmill://{stage}/{corpus.name}", group="corpusmill")


def after(asset: Asset) -> AssetTriggeredTimetable:
    """Events that queue up behind a run make one more run, not one each."""
    return AssetTriggeredTimetable(assets=asset, batch_asset_events=True)


def dag_defaults(pipeline: Pipeline, *tags: str, paused: bool = False) -> dict[str, Any]:
    options = pipeline.options
    return {
        "tags": ["corpusmill", *tags],
        "catchup": False,
        "max_active_runs": 1,
        "is_paused_upon_creation": paused,
        "default_args": {
            "owner": "corpusmill",
            "retries": options.retries,
            "retry_delay": timedelta(seconds=options.retry_seconds),
        },
    }
