"""Releases: frozen, versioned datasets. `job` makes one, `ledger` remembers them, and `publishing` uploads them."""

from corpusmill.warehouse.release.drafts import ReleaseResult
from corpusmill.warehouse.release.job import make_release
from corpusmill.warehouse.release.ledger import Record, last_release, list_releases
from corpusmill.warehouse.release.manifest import Selection
from corpusmill.warehouse.release.removed import releases_holding_removed

__all__ = [
    "Record",
    "ReleaseResult",
    "Selection",
    "last_release",
    "list_releases",
    "make_release",
    "releases_holding_removed",
]
