"""Writes that a crash cannot leave half done, and that say where they failed."""

import errno
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corpusmill.errors import CorpusmillError, WriteError

_REMEDIES = {
    errno.ENOSPC: "Free some space there",
    errno.EDQUOT: "Free some space there, or have the quota raised",
    errno.EFBIG: "Raise the limit on the size of files (`ulimit -f`)",
    errno.EROFS: "Choose a folder that can be written to",
    errno.EACCES: "Give this user the right to write there",
}


@contextmanager
def writing_to(place: Path | str) -> Iterator[None]:
    """Turn a full or read-only disk into one line that names the file or folder, as few libraries do."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        cause, remedy = os.strerror(error.errno), _REMEDIES[error.errno]
        raise WriteError(f"Cannot write to {place}: {cause}. {remedy}, and run the command again.") from error


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move(source: Path, target: Path) -> None:
    """Rename a finished file into place, durably."""
    with writing_to(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        sync(source)
        source.replace(target)
        sync(target.parent)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` only if the block succeeds."""
    with writing_to(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            yield scratch
            move(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)


def write_atomically(target: Path, data: bytes) -> None:
    with replacing(target) as scratch:
        scratch.write_bytes(data)


def discard_scratch(folder: Path) -> None:
    """Delete what `replacing` left here when it was killed. The caller knows that nobody is writing here now."""
    for scratch in folder.glob(".*.tmp"):
        scratch.unlink(missing_ok=True)


def allow_many_open_files() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def local_path(given: str | os.PathLike[str], what: str) -> Path:
    """A path from the user, with `~` expanded. `s3://bucket` would otherwise become a folder named `s3:`."""
    if scheme := re.match(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/", os.fspath(given)):
        raise CorpusmillError(
            f"{what} must be a path on this machine, not a URL ({scheme[1]}://...). "
            "Use a local or mounted folder, and copy to or from remote storage yourself."
        )
    return Path(os.path.expanduser(given))  # noqa: PTH111 - Path's own raises for a name such as `~draft`.
