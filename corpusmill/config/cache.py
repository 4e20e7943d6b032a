"""What can be made again from a release: tokens, tokenizers and photo features. Safe to delete between runs."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import msgspec
from filelock import FileLock

from corpusmill.errors import CorpusmillError
from corpusmill.files import move, sync, writing_to


def _root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "corpusmill"
    return Path(os.environ.get("CORPUSMILL_CACHE") or default).expanduser()


def cache_folder(kind: str) -> Path:
    folder = _root() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CorpusmillError(
            f"Cannot write to the cache {folder}: {error.strerror}. Set CORPUSMILL_CACHE to another folder."
        ) from error
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]


def cached_for_release(kind: str, release_hash: str, key: str, fill: Callable[[Path], object]) -> Path:
    return cached(kind, f"{release_hash[:16]}-{key}", fill)


def forget_release(release_hash: str) -> None:
    """Its tokens spell out its text, and take more room than it does, so they go when it goes."""
    for folder in _root().glob(f"*/{release_hash[:16]}-*"):
        if folder.is_dir():
            shutil.rmtree(folder)


def cached(kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`. One process fills it, whole or not at all, while any others wait."""
    folder = cache_folder(kind) / key
    if not folder.is_dir():
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                scratch = folder.with_suffix(".tmp")
                shutil.rmtree(scratch, ignore_errors=True)
                try:
                    with writing_to(folder.parent):
                        scratch.mkdir()
                        fill(scratch)
                        for file in scratch.iterdir():
                            sync(file)
                    move(scratch, folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    return folder


@contextmanager
def reading_cache(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise CorpusmillError(f"{path} is damaged. It is only a cache: delete it, and run again.") from error
