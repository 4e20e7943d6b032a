"""The assets that link the DAGs, the drop folder's trigger, and what the DAGs have in common."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, AssetTriggeredTimetable, AssetWatcher
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from corpusmill.orchestration.dropfolder import Delivery, complete_deliveries, drop_folder
from corpusmill.orchestration.reporting import Retries
from corpusmill.orchestration.settings import CorpusSettings, Pipeline, Product

_POLL_SECONDS = 2
_REMINDER_SECONDS = 1800


class DropFolderTrigger(BaseEventTrigger):
    """Fires when a file in the drop folder is complete. It moves nothing, and fires again for a file that stays."""

    def __init__(self, folder: str, quiet_seconds: float) -> None:
        super().__init__()
        self.folder, self.quiet_seconds = folder, quiet_seconds

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"folder": self.folder, "quiet_seconds": self.quiet_seconds}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        announced: set[Delivery] = set()
        remind_at = 0.0
        while True:
            waiting = set(await asyncio.to_thread(complete_deliveries, Path(self.folder), self.quiet_seconds))
            if waiting - announced or (waiting and time.monotonic() > remind_at):
                yield TriggerEvent({"files": len(waiting)})
                announced, remind_at = waiting, time.monotonic() + _REMINDER_SECONDS
            await asyncio.sleep(_POLL_SECONDS)


def dropped_files(pipeline: Pipeline) -> Asset:
    trigger = DropFolderTrigger(str(drop_folder(pipeline.home)), pipeline.options.drop_quiet_seconds)
    watcher = AssetWatcher(name="drop folder", trigger=trigger)
    return Asset("dropped files", "corpusmill://drop", group="corpusmill", watchers=[watcher])


def grown(corpus: CorpusSettings) -> Asset:
    """It has an event only when a release is due."""
    return _asset(corpus, "corpus")


def made(corpus: CorpusSettings, product: Product) -> Asset:
    """It has an event for each new release, or for each model that becomes the current one."""
    return _asset(corpus, product)


def _asset(corpus: CorpusSettings, stage: str) -> Asset:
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
            "retry_policy": Retries(),
            "retries": options.retries,
            "retry_delay": timedelta(seconds=options.retry_seconds),
        },
    }
