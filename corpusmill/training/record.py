"""`training.json`, which says how the model beside it was made. Reading it needs no torch."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.training.release import Release

RECORD_FILE = "training.json"
CHECKPOINT_STATE = Path("checkpoint/state.pt")


class Outcome(Struct):
    steps: int
    best_step: int  # The step whose weights were kept.
    validation_loss: float  # Nats a token, at `best_step`.
    tokens: int  # Tokens trained on, without padding.
    seconds: float  # Spent on steps, without validation and saving.
    parameters: int
    device: str
    precision: str


class ModelRecord(Struct, kw_only=True):
    recipe: str
    release: str
    release_from_model: str  # The same folder as a relative path, which survives a move of both.
    release_hash: str
    seed: int
    requested: dict[str, Any]  # The settings that were given.
    settings: dict[str, Any]  # Every setting, as used.
    versions: dict[str, str]
    outcome: Outcome | None = None  # None until training has finished.

    @classmethod
    def find(cls, folder: Path) -> "ModelRecord | None":
        path = folder / RECORD_FILE
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.is_file() else None
        except msgspec.DecodeError as error:
            raise CorpusmillError(f"{path} is damaged: {error}. Restore it, or train into a new folder.") from error

    @classmethod
    def locate(cls, model: str | Path) -> "tuple[str | Path, ModelRecord | None]":
        """Where to load a finished model from, and its record if corpusmill trained it."""
        folder = Path(model).expanduser()
        if not folder.is_dir():
            if not (downloaded := _download_own_model(str(model))):
                return model, None
            folder = downloaded
        record = cls.find(folder)
        if record and not record.outcome:
            raise CorpusmillError(f"Training in {folder} has not finished. Run the same `train` command to resume it.")
        return folder, record

    def save(self, folder: Path) -> None:
        write_atomically(folder / RECORD_FILE, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def open_release(self, folder: Path) -> Release:
        """The release that the model in `folder` was trained on."""
        for place in (self.release, os.path.normpath(folder.resolve() / self.release_from_model)):
            if Path(place, "data").is_dir() and (release := Release(place)).hash == self.release_hash:
                return release
        raise CorpusmillError(
            f"The release that {folder} was trained on has changed or left {self.release}. Give --release."
        )


def _download_own_model(name: str) -> Path | None:
    """A published corpusmill model has files that transformers would not fetch."""
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        hf_hub_download(name, RECORD_FILE)
    except (OSError, ValueError):
        return None
    return Path(snapshot_download(name))
