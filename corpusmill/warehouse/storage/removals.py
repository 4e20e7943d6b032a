"""What has been taken down, and so is never stored again."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.text import composed
from corpusmill.transforms.signatures import Signature
from corpusmill.transforms.sketches import text_key

if TYPE_CHECKING:
    import pyarrow as pa


class Removals(Struct):
    outlets: set[str] = set()
    ids: set[str] = set()
    # Hashes, since an address often spells out the headline that was to be removed.
    addresses: set[int] = set()
    texts: set[int] = set()
    signatures: list[Signature] = []  # Of those texts, by which an edited copy is known when it arrives.

    def __bool__(self) -> bool:
        return bool(self.outlets or self.ids or self.addresses)

    def has_address(self, addresses: Iterable[str]) -> bool:
        return any(text_key(address) in self.addresses for address in addresses)

    def covers(self, document_id: str, outlet: str, addresses: Iterable[str], body: str) -> bool:
        return (
            document_id in self.ids
            or outlet in self.outlets
            or text_key(body) in self.texts
            or self.has_address(addresses)
        )


def removals_file(home: Home) -> Path:
    return home.archive / "removals.json"


def load_removals(home: Home) -> Removals:
    """Callers share the result, so one that adds to it takes a copy first."""
    if not (path := removals_file(home)).exists():
        return Removals()
    facts = path.stat()
    return _read(path, (facts.st_ino, facts.st_size, facts.st_mtime_ns))


@lru_cache(maxsize=1)
def _read(path: Path, version: tuple[int, ...]) -> Removals:
    """`version` only tells the cache. A crawl asks at every page, and each signature has some kilobytes."""
    try:
        removals = msgspec.json.decode(path.read_bytes(), type=Removals)
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{path} is damaged ({error}). Correct it, or restore it from a backup.") from error
    removals.outlets |= set(map(composed, removals.outlets))  # An import composes a name. Version 0.1.0 did not.
    return removals


def save_removals(home: Home, removals: Removals) -> None:
    write_atomically(removals_file(home), msgspec.json.format(msgspec.json.encode(removals, order="deterministic")))


def is_removed(rows: "pa.Table", removals: Removals) -> NDArray[np.bool_]:
    if not removals:
        return np.zeros(len(rows), bool)
    columns = [rows[name].to_pylist() for name in ("capture", "outlet", "addresses", "body")]
    return np.array(list(map(removals.covers, *columns)), bool)
