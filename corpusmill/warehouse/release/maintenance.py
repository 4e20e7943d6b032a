"""Checking releases, and deleting those that nothing uses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from corpusmill.config.cache import forget_release
from corpusmill.config.home import Home
from corpusmill.config.model_record import RECORD_FILE, ModelRecord, model_notes, noted_models
from corpusmill.config.shards import combined_hash, file_hash, shard_paths
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.release import folders
from corpusmill.warehouse.release.ledger import Record, default_folder, editing, list_releases
from corpusmill.warehouse.release.manifest import MEND, read_manifest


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
        raise CorpusmillError(f"{folder} is damaged: {'; '.join(faults[:3])}. {MEND}")


def models_by_release(home: Home, elsewhere: Iterable[Path] = ()) -> dict[str, list[Path]]:
    """Model folders, finished or not, by the hash of the release that each was trained on."""
    models: dict[str, list[Path]] = {}
    # A model that is kept on another disk is often a link in `models`, which a recursive search does not enter.
    roots = (home.models, *filter(Path.is_symlink, home.models.glob("*")), *elsewhere)
    found = [file.parent for root in roots for file in sorted(root.rglob(RECORD_FILE))]
    for folder in {folder.resolve(): folder for folder in (*noted_models(home), *found)}.values():
        if model := ModelRecord.find(folder):
            models.setdefault(model.release_hash, []).append(folder)
    return models


@dataclass
class Pruned:
    deleted: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # Each older release that stays, and why.
    freed_bytes: int = 0


def prune(
    home: Home,
    name: str | None = None,
    *,
    keep: int = 1,
    models: Sequence[Path] = (),
    forget_models: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Delete all but each name's newest `keep` versions from `releases/`, unless a model or an upload uses them.

    A model that is gone from its folder may have been moved, so it counts too, unless `forget_models` is true.
    """
    if missing := [folder for folder in models if not folder.is_dir()]:
        raise CorpusmillError(f"There is no folder {missing[0]} to look for models in. Nothing was pruned.")
    result = Pruned()
    with folders.exclusively(home):
        records = [record for record in list_releases(home, name) if record.folders]
        if name and not records:
            raise CorpusmillError(f"There is no release named `{name}` on disk. See `corpusmill releases list`.")
        trained = models_by_release(home, models)
        unused = []
        series: dict[tuple[str, ...], list[Record]] = {}
        for record in records:
            series.setdefault((record.manifest.name, *record.manifest.subject), []).append(record)
        for versions in series.values():
            for record in versions[: -keep or None]:
                folder, use = default_folder(home, record.manifest), _use_of(record, trained)
                if not (use or forget_models) and (lost := next(iter(model_notes(home, folder)), None)):
                    use = f"the model that was in {lost} was trained on it. If you deleted it, give --forget-models"
                if use or folder not in record.folders:
                    result.kept[record.label] = use or "it was written to a folder of your own"
                else:
                    result.deleted.append(record.label)
                    unused.append((folder, record))
        files = (file for folder, record in unused for file in folders.own_files(folder, record.manifest))
        result.freed_bytes = _bytes_only_in(files)
        for folder, record in () if dry_run else unused:
            forget_release(record.manifest.hash)
            folders.delete_folder(folder, record.manifest)
            with editing(home, record) as current:
                current.places = [place for place in current.places if home.root / place != folder]
    return result


def _use_of(record: Record, trained: dict[str, list[Path]]) -> str | None:
    if models := [*trained.get(record.manifest.hash, ()), *record.published_models]:
        return f"the model {models[0]} was trained on it"
    return f"it is published as {record.uploads[0].repo}" if record.uploads else None


def _bytes_only_in(files: Iterable[Path]) -> int:
    """A shard frees its space only when its last link goes."""
    links = Counter((stat.st_ino, stat.st_nlink, stat.st_size) for stat in map(Path.stat, filter(Path.exists, files)))
    return sum(size for (_, total, size), count in links.items() if count == total)
