"""Where reports were written, so that a takedown reaches those that quote a removed document."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.errors import WriteError
from corpusmill.files import write_atomically

_QUOTED_ID = re.compile(rb'data-id="([^"]+)"')


def note_report(home: Home, report: Path) -> None:
    if report != home.report:  # That one goes with any removal.
        place = os.fsencode(report.relative_to(home.root) if report.is_relative_to(home.root) else report)
        with suppress(OSError, WriteError):  # A folder that is read-only for this user still gives reports.
            write_atomically(_notes(home) / xxh3_64_hexdigest(place), place)


def delete_reports(home: Home, ids: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """Gives the reports that quoted one of these documents: those that are deleted, and those that could not be."""
    removed, deleted, stuck = {one.encode() for one in ids}, [], []
    for report in sorted(home.root / os.fsdecode(note.read_bytes()) for note in _notes(home).glob("[!.]*")):
        try:
            if report.is_file() and not removed.isdisjoint(_QUOTED_ID.findall(report.read_bytes())):
                report.unlink()
                deleted.append(report)
        except OSError:
            stuck.append(report)
    return deleted, stuck


def _notes(home: Home) -> Path:
    return home.archive / "reports"
