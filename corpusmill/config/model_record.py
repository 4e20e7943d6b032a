"""`training.json`, which says how the model beside it was made. Reading it needs no torch."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from corpusmill.config.cache import digest
from corpusmill.config.home import Home
from corpusmill.config.shards import MANIFEST
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.records import CATEGORIES

RECORD_FILE = "training.json"
CHECKPOINT_STATE = Path("checkpoint/state.pt")
CONTEXT_FILE = "context.json"
CLASSIFIER = "classifier"  # The one recipe that is no language model.
CLASSIFIER_FILE = "classifier.npz"


class ContextConfig(Struct, kw_only=True):
    """The shape of the layers through which a model reads a photo and a category."""

    layers: int
    width: int
    heads: int
    category: bool
    classes: tuple[str, ...] = CATEGORIES
    image_encoder: str | None = None
    image_features: int = 0
    separate_projections: bool = False

    @classmethod
    def find(cls, folder: Path) -> "ContextConfig | None":
        path = folder / CONTEXT_FILE
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.is_file() else None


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
    files: dict[str, int] = {}  # The size of each file of weights or settings that it then wrote.

    @classmethod
    def begin(
        cls,
        recipe: str,
        release: Path,
        release_hash: str,
        folder: Path,
        given: dict[str, Any],
        settings: Any,
        *packages: str,
    ) -> "ModelRecord":
        return cls(
            recipe=recipe,
            release=str(release),
            release_from_model=os.path.relpath(release, folder),
            release_hash=release_hash,
            seed=settings.seed,
            requested=given,
            settings=msgspec.to_builtins(settings),
            versions={package: version(package) for package in ("corpusmill", *packages)},
        )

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
        if record := cls.find(folder):
            record.require_whole(folder)
        elif not any(folder.glob("*config.json")):
            what = "a release" if (folder / MANIFEST).exists() else "a folder without config.json"
            raise CorpusmillError(f"{folder} is {what}, not a model. Give the folder that training wrote.")
        return folder, record

    @classmethod
    def lineage(cls, model: str | Path) -> "Iterator[tuple[Path, ModelRecord]]":
        """The model and its bases in turn, as far as corpusmill trained them and they are at hand."""
        name, record = cls.locate(model)
        folder, met = Path(name).resolve(), set()
        while record and folder not in met:
            yield folder, record
            met.add(folder)
            base = record.settings.get("base", "")
            folder, record = Path(base).resolve(), cls.find(Path(base)) if os.sep in base else None  # Not "tiny".

    def require_whole(self, folder: Path) -> None:
        """Without some of its files a model would still load, and give wrong results."""
        if not self.outcome:
            raise CorpusmillError(f"Training in {folder} has not finished. Run the same `train` command to resume it.")
        for name, size in self.files.items():
            if not _is_sound(folder / name, size):
                raise CorpusmillError(f"{folder / name} is missing or damaged. Restore it, or train into a new folder.")

    def save(self, folder: Path) -> None:
        write_atomically(folder / RECORD_FILE, msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def is_classifier(model: str | Path) -> bool:
    record = ModelRecord.locate(model)[1]
    return record is not None and record.recipe == CLASSIFIER


def classifier_file(model: str | Path) -> Path:
    folder, record = ModelRecord.locate(model)
    if not record or record.recipe != CLASSIFIER:
        what = f"a {record.recipe} model, not a classifier" if record else "not the folder of a classifier"
        raise CorpusmillError(f"{model} is {what}. Give the folder that `corpusmill train classifier` wrote.")
    return Path(folder, CLASSIFIER_FILE)


def note_model(release: Path, folder: Path) -> None:
    """Tell the data folder that a release lies in, if any, where a model of it is, so that `prune` keeps it."""
    home = Home(release.parent.parent.parent)
    if home.exists and release.is_relative_to(home.releases):
        with suppress(OSError):  # A host that only trains may have it mounted read-only.
            write_atomically(_model_notes(home, release) / digest(ascii(folder)), os.fsencode(folder))


def model_notes(home: Home, release: Path) -> dict[Path, Path]:
    """The note of each model that was trained on a release under `releases/`, by the folder that it was written to."""
    return {Path(os.fsdecode(note.read_bytes())): note for note in sorted(_model_notes(home, release).glob("[!.]*"))}


def noted_models(home: Home) -> list[Path]:
    """Version 0.1.0 kept its notes in `state/`, without their releases."""
    notes = (*home.archive.glob("releases/*/*.models/[!.]*"), *home.state.glob("trained/[!.]*"))
    return sorted({Path(os.fsdecode(note.read_bytes())) for note in notes})


def _model_notes(home: Home, release: Path) -> Path:
    return home.archive / "releases" / release.parent.name / f"{release.name}.models"


def _is_sound(file: Path, size: int) -> bool:
    """Settings may have been edited, and are sound while they can be read."""
    try:
        return file.stat().st_size == size or (file.suffix == ".json" and bool(json.loads(file.read_bytes())))
    except (FileNotFoundError, ValueError):
        return False


def _download_own_model(name: str) -> Path | None:
    """A published corpusmill model has files that transformers would not fetch."""
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        hf_hub_download(name, RECORD_FILE)
    except (OSError, ValueError):
        return None
    return Path(snapshot_download(name))
