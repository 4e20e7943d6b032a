"""What is uploaded of a release folder or a model folder."""

import hashlib
import json
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from corpusmill.config.shards import MANIFEST, SHARD_FOLDERS, file_hash
from corpusmill.errors import CorpusmillError
from corpusmill.training.record import RECORD_FILE, ModelRecord
from corpusmill.warehouse.release.folders import CARD
from corpusmill.warehouse.release.hub.client import content_ids
from corpusmill.warehouse.release.manifest import read_manifest
from corpusmill.warehouse.release.upkeep import require_intact

SHARDS = tuple(f"{folder}/*.parquet" for folder in SHARD_FOLDERS)
_CHECKSUMS = "SHA256SUMS"
_MODEL_FILES = ("*.safetensors", "*.json", "*.model", "*.jinja", "*merges.txt", "*vocab.txt", CARD, "LICENSE*")
_NOT_THE_MODEL = ("checkpoint*", "logs", "runs", "evaluation*", ".*")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "added_tokens.json")  # A token may well begin with a slash.
# What a loader could pick up in place of the new weights or tokenizer.
_STALE_MODEL_FILES = (
    "*.safetensors", "*.index.json", "pytorch_model*.bin", "adapter_*", "context*.json",
    "*tokenizer*", "vocab.*", "merges.txt", "*_tokens*.json",
)  # fmt: skip


@dataclass(frozen=True)
class Parcel:
    kind: str
    files: dict[str, Path | bytes]
    identity: str  # The file that differs whenever the content does.
    replaces: tuple[str, ...]  # Patterns of files that are stale unless they are in `files`.
    title: str
    version: int | None = None  # A model takes the repository's next number.

    @property
    def sizes(self) -> dict[str, int]:
        return {
            path: len(file) if isinstance(file, bytes) else file.stat().st_size for path, file in self.files.items()
        }

    @property
    def identity_ids(self) -> tuple[str, str]:
        file = self.files[self.identity]
        return content_ids(file if isinstance(file, bytes) else file.read_bytes())


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def release_parcel(folder: Path) -> Parcel:
    require_intact(folder)
    manifest = read_manifest(folder)
    files: dict[str, Path | bytes] = {path: folder / path for path in (*manifest.files, MANIFEST, CARD)}
    _require_card(folder)
    return Parcel("dataset", files, MANIFEST, SHARDS, f"Release {manifest.label}", manifest.version)


def model_parcel(folder: Path, record: ModelRecord) -> Parcel:
    record.require_whole(folder)
    _require_card(folder)
    files: dict[str, Path | bytes] = {}
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        is_left_out = any(matches(part, _NOT_THE_MODEL) for part in path.parts)
        if file.is_file() and matches(file.name, _MODEL_FILES) and not is_left_out:
            is_settings = file.suffix == ".json" and file.name not in _VOCABULARIES
            files[path.as_posix()] = _without_local_paths(file) if is_settings else file
    if not any(path.endswith(".safetensors") for path in files):
        raise CorpusmillError(f"{folder} has no weights (*.safetensors). Copy the whole model folder.")
    checksums = "".join(
        f"{hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file_hash(file)}  {path}\n"
        for path, file in files.items()
    ).encode()
    files[_CHECKSUMS] = checksums
    return Parcel("model", files, _CHECKSUMS, _STALE_MODEL_FILES, f"Model {hashlib.sha256(checksums).hexdigest()[:12]}")


def _require_card(folder: Path) -> None:
    if not (folder / CARD).is_file():
        raise CorpusmillError(f"{folder} has lost its card, {CARD}. Put it back, or repeat the command that made it.")


def _without_local_paths(file: Path) -> bytes:
    content = file.read_bytes()
    try:
        settings = json.loads(content)
    except ValueError as error:
        raise CorpusmillError(f"{file} is not valid JSON: {error}. Mend it, or take it out of the folder.") from error
    public = _shortened(settings)
    if file.name == RECORD_FILE:
        public = public | {"release_from_model": public["release"]}
    return content if public == settings else msgspec.json.format(json.dumps(public).encode()) + b"\n"


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    if isinstance(value, str) and value.startswith(("/", "~/", "./", "../")):
        return PurePosixPath(value).name or value
    return value
