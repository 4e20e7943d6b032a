"""Checking releases, finding those that hold removed text, and deleting those that nothing uses."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpusmill.config.home import Home
from corpusmill.warehouse.release.ledger import Record, list_releases, rows_file
from corpusmill.warehouse.removals import Removals, load_removals


def releases_holding_removed(home: Home) -> list[Record]:
    """The releases, on disk or on the Hub, with a row that has since been taken down."""
    removals = load_removals(home)
    records = [record for record in list_releases(home) if record.exists] if removals else []
    return [record for record in records if _holds(rows_file(home, record.manifest), "stored_", removals)]


def _holds(file: Path, prefix: str, removals: Removals) -> bool:
    removed = {f"{prefix}id": removals.ids, f"{prefix}outlet": removals.outlets}
    with pq.ParquetFile(file) as parquet:
        rows = parquet.read(list(removed))
    return any(pc.any(pc.is_in(rows[name], pa.array(gone, pa.string()))).as_py() for name, gone in removed.items())
