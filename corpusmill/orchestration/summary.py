"""What a run has done, as the Markdown of its note in Airflow. Each task adds its own part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten

import msgspec
from filelock import FileLock
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.files import write_atomically
from corpusmill.text import counted, markdown_text

_HEADING = "**Outcome:**"
_ROOM = 1000  # Airflow's limit, in characters.
_CUT = "The rest is in the tasks' logs."

Cell = str | int


class Summary(Struct):
    columns: list[str] = []
    rows: dict[str, list[Cell]] = {}  # By their first cell.
    lines: dict[str, str] = {}  # By task.
    subjects: set[tuple[str, str]] = set()  # The kinds and languages that the run has worked on, if it has said.

    def add_row(self, columns: Sequence[str], name: str, *cells: Cell) -> None:
        self.columns, self.rows[name] = list(columns), list(cells)

    def note(self, earlier: str | None) -> str:
        """What a person wrote above it stays. Where all will not fit, totals and failures come first."""
        own = (earlier or "").partition(_HEADING)[0].rstrip()
        parts = [f"{own}\n\n{_HEADING} {markdown_text(self._headline())}".lstrip(), *self._table()]
        parts += [
            f"\n\n{markdown_text(f'{task}: {line}')}" for task, line in self.lines.items() if line != self._headline()
        ]
        if len("".join(parts)) > _ROOM:
            while parts and len("".join(parts)) + len(_CUT) + 2 > _ROOM:
                parts.pop()
            return f"{''.join(parts)}\n\n{_CUT}" if parts else own
        return "".join(parts)

    def _headline(self) -> str:
        """The run's page shows only this line until the note is opened."""
        if "Kept" in self.columns:
            kept = sum(int(cells[self.columns.index("Kept") - 1]) for cells in self.rows.values())
            failed = [name for name, cells in self.rows.items() if "ok" not in cells]
            faults = f" {len(failed):,} failed: {', '.join(failed[:3])}." if failed else ""
            return f"{kept:,} kept from {counted(len(self.rows), 'outlet')}.{faults}"
        # The last line wins, but whether a release is due matters less than the work that came before the check.
        tasks = sorted(self.lines, key=lambda task: not task.startswith("check_"))
        lines = [self.lines[task] for task in tasks] or [""]
        done = [line for line in lines if not line.startswith("Skipped")]
        line = next((line for line in lines if line.startswith("Failed")), (done or lines)[-1])
        return shorten(line, _ROOM // 4)

    def _table(self) -> list[str]:
        if not self.rows:
            return []
        rows: list[list[Cell]] = [[name, *cells] for name, cells in self.rows.items()]
        columns = list(zip(*rows, strict=True))
        are_counts = [isinstance(column[0], int) for column in columns]
        if any(are_counts) and len(rows) > 1:
            rows.sort(key=lambda row: ("ok" in row[1:], row[0]))
            totals = [sum(column) if is_count else "" for column, is_count in zip(columns, are_counts, strict=True)]
            rows.insert(0, [f"All {len(rows)}", *totals[1:]])
        rule = "|".join("-:" if is_count else "-" for is_count in are_counts)
        return [f"\n{_row(self.columns)}\n|{rule}|", *map(_row, rows)]


def _row(cells: Sequence[Cell]) -> str:
    return f"\n|{'|'.join(f'{cell:,}' if isinstance(cell, int) else markdown_text(cell) for cell in cells)}|"


def summaries_folder(home: Home) -> Path:
    return home.state / "pipeline" / ".summaries"


@contextmanager
def editing(home: Home, dag: str, run: str) -> Iterator[Summary]:
    """The tasks of one run take turns, so that the last to write its note has every part."""
    file = summaries_folder(home) / f"{xxh3_64_hexdigest(f'{dag} {run}'.encode())}.json"
    with FileLock(file.with_name("lock")):
        summary = msgspec.json.decode(file.read_bytes(), type=Summary) if file.exists() else Summary()
        yield summary
        write_atomically(file, msgspec.json.encode(summary))
