"""Ends Airflow's processes when the launcher ends, however it does: `kill -9` too closes this program's input.

Each line of input is the id of a session. Sessions are followed, and not process groups or parents, since tasks make
groups of their own and outlive the scheduler.
"""

import os
import sys
import time
from contextlib import suppress

import psutil

_GRACE_SECONDS = 6


def members(sessions: set[int]) -> set[psutil.Process]:
    """The living processes of these sessions, with any children in sessions of their own, such as a browser."""
    found = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) in sessions and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                found |= {process, *process.children(recursive=True)}
    return found


def end(sessions: set[int]) -> None:
    """Running tasks are killed, not awaited: each survives that, and Airflow runs it again after the next start."""
    everyone = members(sessions)
    for process in everyone:
        if process.pid in sessions:
            with suppress(psutil.Error):
                process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    while members(sessions) and time.monotonic() < deadline:
        time.sleep(0.2)
    while everyone := everyone | members(sessions):
        for process in everyone:
            with suppress(psutil.Error):
                process.kill()
        everyone = set()
        time.sleep(0.05)


if __name__ == "__main__":
    end({int(line) for line in sys.stdin})
