"""The table of one kind of document, with its index: the archive's batches, applied in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from corpusmill.warehouse.storage.admission import admit
from corpusmill.warehouse.storage.archive import Archive, Decisions
from corpusmill.warehouse.storage.directory import PATTERN
from corpusmill.warehouse.storage.fingerprints import Fingerprint, Fingerprints
from corpusmill.warehouse.storage.index import INDEX_FOLDER, Index, part_path
from corpusmill.warehouse.storage.prepare import Prepared, with_changes, with_schema
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.segments import Segments, read_segment
from corpusmill.warehouse.storage.views import note_extra_columns


class Revision(NamedTuple):
    """A stored row that a later one has changed, with its reason before and after."""

    batch: int
    outlet: str
    before: str | None
    after: str | None


@dataclass
class Applied:
    rows: pa.Table  # As they were stored.
    updates: list[int] = field(default_factory=list)  # Those that came as the new version of an article.
    revisions: list[Revision] = field(default_factory=list)


class DocumentTable:
    """Its user holds the lock."""

    def __init__(self, folder: Path, archive: Archive, rules: Rules) -> None:
        self.segments = Segments(folder)
        self.index = Index(self.segments)
        self._archive = archive
        self._rules = rules

    def last_batch(self) -> int:
        for number in range(int(self.segments.last().stem), 0, -1):  # A removal can leave files empty.
            if len(batches := read_segment(self.segments.path(number), ["batch"])["batch"]):
                return int(batches[-1].as_py())
        return 0

    def adopt(self, segment: Path) -> None:
        """Add a file of the table that this one replaces, as it is."""
        target = self.segments.link(segment, after=self.index.last_segment)
        part = part_path(target)
        part.unlink(missing_ok=True)
        part.hardlink_to(part_path(segment))
        self.index.load(target)

    def adopt_directories(self, replaced: "DocumentTable") -> None:
        """They stay right for the files that are adopted."""
        for file in (replaced.segments.folder / INDEX_FOLDER).glob(PATTERN):
            (self.segments.folder / INDEX_FOLDER / file.name).hardlink_to(file)

    def copy(self, rows: pa.Table) -> None:
        """Add rows that need no new decision."""
        if len(rows):
            self.index.prepare_to_add()
            segment = self.segments.append(with_schema(rows, self.segments.schema()))
            self.index.add(segment, rows, Fingerprints.of(rows), {})

    def rewrite(self, segment: Path, rows: pa.Table) -> None:
        """Give the same rows other values, with no new decision."""
        self.rewrite_all([(segment, rows)])

    def rewrite_all(self, rewritten: Iterable[tuple[Path, pa.Table]]) -> None:
        """Replace these files' rows in one commit, with no new decision."""
        done: list[Path] = []
        self.segments.rewrite(_unindexed(rewritten, done))
        for segment in done:
            self.index.load(segment)

    def apply(self, prepared: Prepared) -> Applied:
        """Decide and add rows whose batches are in the archive."""
        if not len(prepared.rows):
            return Applied(prepared.rows)
        earlier = Decisions(notices=self._archive.notices())
        for decisions in map(self._archive.decisions, prepared.rows["batch"].unique().to_pylist()):
            earlier.splits |= decisions.splits
            earlier.ids |= decisions.ids
        admitted = admit(prepared, self.index, earlier, self._rules)
        applied = Applied(with_schema(admitted.rows, self.segments.schema()), admitted.updates)
        self._remember(applied.rows, earlier)
        self._archive.remember_notices(admitted.notices)
        extra_keys = applied.rows["extra"].combine_chunks().keys.unique().to_pylist()
        note_extra_columns(self.segments.folder, extra_keys, taken=applied.rows.column_names)

        revised: dict[Path, dict[int, Fingerprint]] = defaultdict(dict)
        for place, fingerprint in admitted.revised.items():
            revised[self.segments.folder / place.segment][place.row] = fingerprint
        self.index.prepare_to_add()
        # The commit. All before it is repeatable, and all after it derived.
        rewritten = _unindexed(_rewritten(revised, applied.revisions), []) if revised else None
        segment = self.segments.append(applied.rows, rewritten)
        self.index.add(segment, applied.rows, admitted.fingerprints, revised)
        return applied

    def _remember(self, rows: pa.Table, earlier: Decisions) -> None:
        new: dict[int, Decisions] = defaultdict(Decisions)
        columns = (rows[name].to_pylist() for name in ("batch", "capture", "id", "split", "reason", "duplicate_of"))
        for number, capture, document, split, reason, original in zip(*columns, strict=True):
            if split and capture not in earlier.splits:
                new[number].splits[capture] = split
            article = original if reason == "superseded" else None if reason else document
            if article and article != earlier.ids.get(capture, capture):
                new[number].ids[capture] = article
        for number, decisions in new.items():
            self._archive.remember(number, decisions)


def _rewritten(revised: dict[Path, dict[int, Fingerprint]], log: list[Revision]) -> Iterator[tuple[Path, pa.Table]]:
    for segment, changed in revised.items():
        before = read_segment(segment)
        after = with_changes(before, {row: fingerprint.changes for row, fingerprint in changed.items()})
        columns = before["batch"], before["outlet"], before["reason"], after["reason"]
        log += (Revision(*(column[row].as_py() for column in columns)) for row in changed)
        yield segment, after


def _unindexed(rewritten: Iterable[tuple[Path, pa.Table]], done: list[Path]) -> Iterator[tuple[Path, pa.Table]]:
    """Delete each file's part of the index as it is rewritten: after a crash, the part would pass for current."""
    for segment, rows in rewritten:
        part_path(segment).unlink(missing_ok=True)
        done.append(segment)
        yield segment, rows
