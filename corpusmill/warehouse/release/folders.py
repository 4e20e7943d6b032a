"""Release folders appear whole, share what they have in common, and go without taking a user's files along."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from xxhash import xxh32_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.shards import MANIFEST, shard_paths
from corpusmill.errors import CorpusmillError, WriteError
from corpusmill.files import replacing, sync, write_atomically, writing_to
from corpusmill.warehouse.release.ledger import Record, default_folder, list_releases
from corpusmill.warehouse.release.manifest import Manifest, holds

CARD = "README.md"
_READ_ONLY = 0o444
_STAGING = ".partial-"


@contextmanager
def exclusively(home: Home) -> Iterator[None]:
    """One command at a time makes or deletes releases. It first clears away what a killed one left."""
    home.require()
    with FileLock(home.state / "releases.lock"):
        _clear_staging(home)
        yield


@contextmanager
def staging(home: Home, out: Path | None) -> Iterator[Path]:
    """A hidden folder beside where the release will be."""
    folder = (out.parent if out else home.releases) / _staging_name(home)
    write_atomically(_staging_note(home), os.fsencode(folder.parent))
    try:
        with writing_to(folder.parent):
            folder.mkdir(parents=True)
            yield folder
    finally:
        _clear_staging(home)


def _staging_name(home: Home) -> str:
    return f"{_STAGING}{xxh32_hexdigest(os.fsencode(home.root))}"


def _staging_note(home: Home) -> Path:
    return home.state / "release-staging"


def _clear_staging(home: Home) -> None:
    note = _staging_note(home)
    if note.exists():
        noted = Path(os.fsdecode(note.read_bytes()), _staging_name(home))
        for folder in (noted, *home.releases.glob(f"{_STAGING}*")):  # The data folder may have moved since.
            shutil.rmtree(folder, ignore_errors=True)
        note.unlink()


def is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def check_target(out: Path, manifest: Manifest | None = None) -> None:
    """Without a manifest, only what can be known before the release is made."""
    if file := next(filter(Path.is_file, out.parents), None):
        raise CorpusmillError(f"{file} is a file, so it cannot hold a release. Give another folder.")
    if is_free(out):
        if out.is_mount() or out == Path.cwd():
            raise CorpusmillError(f"A release cannot replace the folder {out}. Give a new folder inside it.")
    elif not (holds(out, manifest) if manifest else (out / MANIFEST).is_file() or shard_paths(out)):
        raise CorpusmillError(f"{out} already holds something else, and is never overwritten. Give another folder.")


def share_shards(home: Home, folder: Path, manifest: Manifest, records: Iterable[Record]) -> None:
    """Swap each shard that an earlier release under `releases/` has for a hard link to that one."""
    wanted = {shard.sha256: folder / path for path, shard in manifest.files.items()}
    for record in records:
        shared = {path: shard.sha256 for path, shard in record.manifest.files.items() if shard.sha256 in wanted}
        if shared and (earlier := default_folder(home, record.manifest)) in record.folders:
            for path, digest in shared.items():
                # Another file system, or one without links, keeps its own copy. So does a damaged original.
                with suppress(OSError):
                    if (new := wanted.get(digest)) and filecmp.cmp(earlier / path, new, shallow=False):
                        os.link(earlier / path, link := new.with_suffix(".link"))
                        link.replace(wanted.pop(digest))


def unshare(home: Home) -> None:
    """Version 0.1.0 also linked files into the user's own folders, where an edit would reach other releases."""
    for record in list_releases(home):
        managed = default_folder(home, record.manifest)
        if not record.manifest.export and all(home.root / place == managed for place in record.places):
            continue
        for folder in record.folders:
            shards = {folder / path for path in record.manifest.files} if folder == managed else set()
            for file in set(own_files(folder, record.manifest)) - shards:
                with suppress(OSError, WriteError):  # It is gone, or the folder is no longer ours to change.
                    if file.stat().st_nlink > 1:
                        with replacing(file) as copy:
                            shutil.copy2(file, copy)


def put_in_place(staged: Path, target: Path, manifest: Manifest) -> None:
    """If the release is there already, only mend the files that are missing or damaged."""
    for path in (*manifest.files, *manifest.export, MANIFEST):
        with suppress(PermissionError):  # A shard shared with another user's release.
            (staged / path).chmod(_READ_ONLY)
    if is_free(target):
        for written in (*staged.rglob("*"), staged):
            sync(written)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(target)
        sync(target.parent)
        return
    for file in [path for path in staged.rglob("*") if path.is_file()]:
        kept = target / file.relative_to(staged)
        if not kept.exists() or (file.name != CARD and not filecmp.cmp(file, kept, shallow=False)):
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.replace(kept)


def own_files(folder: Path, manifest: Manifest) -> list[Path]:
    """The manifest comes last, so that an interrupted deletion is still known for a release and can be repeated."""
    photos = _export_photos(folder, manifest)
    files = [folder / path for path in (*manifest.files, *manifest.export, CARD)]
    return [*(photo for images in photos for photo in images.glob("*")), *files, folder / MANIFEST]


def _export_photos(folder: Path, manifest: Manifest) -> set[Path]:
    return {(folder / path).with_name("images") for path in manifest.export}


def delete_folder(folder: Path, manifest: Manifest) -> None:
    files = own_files(folder, manifest)
    for file in files:
        file.unlink(missing_ok=True)
    emptied = {file.parent for file in files} | _export_photos(folder, manifest)
    for directory in sorted(emptied, reverse=True):
        with suppress(OSError):  # It holds files that are not the release's.
            directory.rmdir()
