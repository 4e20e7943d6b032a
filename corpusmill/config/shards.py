"""What identifies a release, for the code that writes one and the code that trains on one."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "manifest.json"
SHARD_FOLDERS = ("data", "images")


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def shard_paths(folder: Path) -> list[str]:
    return sorted(f"{name}/{path.name}" for name in SHARD_FOLDERS for path in (folder / name).glob("*.parquet"))


def combined_hash(hashes: Mapping[str, str]) -> str:
    """What `sha256sum data/*.parquet images/*.parquet | sha256sum` prints."""
    return hashlib.sha256("".join(f"{hashes[path]}  {path}\n" for path in sorted(hashes)).encode()).hexdigest()
