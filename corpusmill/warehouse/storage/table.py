"""The table of one kind of document, with its index: the archive's batches, applied in order."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa

from corpusmill.records import Split
from corpusmill.warehouse.storage.admission import admit
from corpusmill.warehouse.storage.archive import Archive
from corpusmill.warehouse.storage.catalog import note_extra_columns
from corpusmill.warehouse.storage.index import Index, part_path
from corpusmill.warehouse.storage.prepare import Prepared
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.segments import Segments, read_segment


class DocumentTable:
    """Its user holds the lock."""

    def __init__(self, folder: Path, archive: Archive, rules: Rules) -> None:
        self.segments = Segments(folder)
        self.index = Index(self.segments)
        self._archive = archive
        self._rules = rules

    def last_batch(self) -> int:
        batches = read_segment(self.segments.paths()[-1], ["batch"])["batch"]
        return batches[-1].as_py() if len(batches) else 0

    def adopt(self, segment: Path) -> None:
        """Add a file of the table that this one replaces, whose rows need no new decision."""
        target = self.segments.link(segment)
        part = part_path(target)
        part.unlink(missing_ok=True)
        part.hardlink_to(part_path(segment))
        self.index.load(target)

    def apply(self, prepared: Prepared) -> pa.Table:
        """Add rows whose batches are in the archive, and give them as they were stored."""
        if not len(prepared.rows):
            return prepared.rows
        batches = prepared.rows["batch"].to_pylist()
        stored = {number: self._archive.splits(number) for number in set(batches)}
        earlier = {document: split for splits in stored.values() for document, split in splits.items()}
        rows = admit(prepared, self.index, earlier, self._rules)

        drawn: dict[int, dict[str, Split]] = defaultdict(dict)
        for number, document, split in zip(batches, rows["id"].to_pylist(), rows["split"].to_pylist(), strict=True):
            if split and document not in earlier:
                drawn[number][document] = split
        for number, splits in drawn.items():
            self._archive.remember_splits(number, stored[number] | splits)
        extra_keys = rows["extra"].combine_chunks().keys.unique().to_pylist()
        note_extra_columns(self.segments.folder, extra_keys, taken=rows.column_names)

        segment = self.segments.append(rows)  # The commit. All before it is repeatable, and all after it derived.
        self.index.add(segment, rows, prepared.sketches)
        return rows
