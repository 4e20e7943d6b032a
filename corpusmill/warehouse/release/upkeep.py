"""Checking releases, finding those that hold removed text, and deleting those that nothing uses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpusmill.config.home import Home
from corpusmill.config.shards import combined_hash, file_hash, shard_paths
from corpusmill.errors import CorpusmillError
from corpusmill.training.record import RECORD_FILE, ModelRecord
from corpusmill.warehouse.release import folders
from corpusmill.warehouse.release.ledger import Record, list_releases, rows_file
from corpusmill.warehouse.release.manifest import read_manifest
from corpusmill.warehouse.removals import Removals, load_removals


def verify(folder: Path) -> list[str]:
    """How the folder differs from its manifest. Empty if it does not."""
    manifest = read_manifest(folder)
    hashes = {path: shard.sha256 for path, shard in manifest.files.items()}
    faults = [] if combined_hash(hashes) == manifest.hash else ["manifest.json has been edited"]
    faults += [f"{path} is not in the manifest" for path in shard_paths(folder) if path not in hashes]
    # The export is not uploaded, so a downloaded release is whole without it.
    hashes |= {path: digest for path, digest in manifest.export.items() if (folder / path).parent.exists()}
    for path, digest in hashes.items():
        if not (folder / path).is_file():
            faults.append(f"{path} is missing")
        elif file_hash(folder / path) != digest:
            faults.append(f"{path} has changed")
    return faults


def require_intact(folder: Path) -> None:
    if faults := verify(folder):
        raise CorpusmillError(f"{folder} is damaged: {'; '.join(faults[:3])}. Copy it again, or repeat its `release`.")


def releases_holding_removed(home: Home) -> list[Record]:
    """The releases, on disk or on the Hub, with a row that has since been taken down."""
    removals = load_removals(home)
    records = [record for record in list_releases(home) if record.exists] if removals else []
    return [record for record in records if _holds(rows_file(home, record.manifest), "stored_", removals)]


def holds_removed(home: Home, folder: Path, record: Record | None) -> bool:
    removals = load_removals(home)
    if not removals:
        return False
    if record:
        return _holds(rows_file(home, record.manifest), "stored_", removals)
    return any(_holds(folder / path, "", removals) for path in shard_paths(folder))


def _holds(file: Path, prefix: str, removals: Removals) -> bool:
    removed = {f"{prefix}id": removals.ids, f"{prefix}outlet": removals.outlets}
    with pq.ParquetFile(file) as parquet:
        rows = parquet.read(list(removed))
    return any(pc.any(pc.is_in(rows[name], pa.array(gone, pa.string()))).as_py() for name, gone in removed.items())


def models_by_release(home: Home, elsewhere: Iterable[Path] = ()) -> dict[str, list[Path]]:
    """Model folders, finished or not, by the hash of the release that each was trained on."""
    models: dict[str, list[Path]] = {}
    # A model that is kept on another disk is often a link in `models`, which a recursive search does not enter.
    for root in (home.models, *filter(Path.is_symlink, home.models.glob("*")), *elsewhere):
        for file in sorted(root.rglob(RECORD_FILE)):
            if model := ModelRecord.find(file.parent):
                models.setdefault(model.release_hash, []).append(file.parent)
    return models


@dataclass
class Pruned:
    deleted: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # Each older release that stays, and why.
    freed_bytes: int = 0


def prune(
    home: Home, name: str | None = None, *, keep: int = 1, models: Sequence[Path] = (), dry_run: bool = False
) -> Pruned:
    """Delete all but each name's newest `keep` versions from `releases/`, unless a model or an upload uses them."""
    if missing := [folder for folder in models if not folder.is_dir()]:
        raise CorpusmillError(f"There is no folder {missing[0]} to look for models in. Nothing was pruned.")
    result = Pruned()
    with folders.exclusively(home):
        records = [record for record in list_releases(home, name) if record.folders]
        if name and not records:
            raise CorpusmillError(f"There is no release named `{name}` on disk. See `corpusmill releases list`.")
        trained = models_by_release(home, models)
        unused = []
        for _, versions in groupby(records, lambda record: record.manifest.name):
            for record in list(versions)[: -keep or None]:
                own = [folder for folder in record.folders if folder.is_relative_to(home.releases)]
                if why := _use_of(record, trained) or (not own and "it was written with --out"):
                    result.kept[record.label] = why
                else:
                    result.deleted.append(record.label)
                    unused += [(folder, record.manifest) for folder in own]
        result.freed_bytes = _bytes_only_in(file for place in unused for file in folders.own_files(*place))
        for place in () if dry_run else unused:
            folders.delete_folder(*place)
    return result


def _use_of(record: Record, trained: dict[str, list[Path]]) -> str | None:
    if models := [*trained.get(record.manifest.hash, ()), *record.published_models]:
        return f"the model {models[0]} was trained on it"
    return f"it is published as {record.uploads[0].repo}" if record.uploads else None


def _bytes_only_in(files: Iterable[Path]) -> int:
    """A shard frees its space only when its last link goes."""
    links = Counter((stat.st_ino, stat.st_nlink, stat.st_size) for stat in map(Path.stat, filter(Path.exists, files)))
    return sum(size for (_, total, size), count in links.items() if count == total)
