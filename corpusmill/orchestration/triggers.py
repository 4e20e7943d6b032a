import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from corpusmill.orchestration.dropfolder import Delivery, complete_deliveries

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
