"""Frozen features of photos, cached by the hash of each file's content."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from corpusmill.batching import batches
from corpusmill.config.cache import cache_folder, cached_for_release, digest, reading_cache
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.pretrained import fetching
from corpusmill.training.release import Release

RESNET = "microsoft/resnet-50"
PIXELS = "pixels"  # A thumbnail in place of a network: it needs no download, and knows only colour and layout.
NO_PHOTO = -1
_THUMBNAIL_SIDE = 8
_MOST_DECODERS = 8


@dataclass(frozen=True)
class Photos:
    features: np.ndarray  # A row for each distinct photo.
    of_row: np.ndarray  # For each document, its row in `features`, or NO_PHOTO.

    def at(self, row: int) -> np.ndarray | None:
        return None if self.of_row[row] == NO_PHOTO else self.features[self.of_row[row]]

    def lookup(self, numbers: np.ndarray) -> np.ndarray:
        """Features by photo number, with NaN for NO_PHOTO."""
        found = np.full((len(numbers), self.features.shape[1]), np.nan, np.float32)
        found[numbers != NO_PHOTO] = self.features[numbers[numbers != NO_PHOTO]]
        return found


class PhotoEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.device = name, device

    @cached_property
    def width(self) -> int:
        return 3 * _THUMBNAIL_SIDE**2 if self.name == PIXELS else self._resnet[0].config.hidden_sizes[-1]

    def of_file(self, path: Path) -> np.ndarray:
        [features] = self._features([path.read_bytes()])
        if not features:
            raise CorpusmillError(f"{path} is not a readable image. Give a JPEG, PNG or WebP file.")
        return np.frombuffer(features, np.float16)

    def of_split(self, release: Release, split: Split, progress: Progress = silent) -> Photos:
        def fill(folder: Path) -> None:
            of_row = np.full(release.size(split), NO_PHOTO)
            numbers: dict[bytes, int] = {}
            width = 0
            photos = release.photos(split)
            with (folder / "features").open("wb") as file:
                for batch in batches(photos, 64 if self.device.type == "cuda" else 8):
                    rows, contents = zip(*batch, strict=True)
                    for row, features in zip(rows, self._features(contents), strict=True):
                        if features:
                            key = hashlib.sha256(features).digest()
                            if key not in numbers:
                                numbers[key] = len(numbers)
                                width = file.write(features) // np.float16().itemsize
                            of_row[row] = numbers[key]
                    progress(f"Reading {split} photos", rows[-1], len(of_row))
            progress(f"Reading {split} photos", len(of_row), len(of_row))
            np.savez(folder / "index.npz", of_row=of_row, shape=(len(numbers), width))

        folder = cached_for_release("photos", release.hash, digest(self._identity, split), fill)
        with reading_cache(folder), np.load(folder / "index.npz") as index:
            of_row, (count, width) = index["of_row"], index["shape"]
            if count:
                return Photos(np.memmap(folder / "features", np.float16, "r", shape=(count, width)), of_row)
        return Photos(np.empty((0, self.width), np.float16), of_row)

    @cached_property
    def _identity(self) -> str:
        files = sorted(Path(self.name).iterdir()) if Path(self.name).is_dir() else []
        return digest(self.name, [(file.name, file.stat().st_mtime_ns) for file in files])

    @cached_property
    def _resnet(self) -> tuple[Any, Any]:
        from transformers import ConvNextImageProcessorPil, ResNetModel

        with fetching(self.name, f"Give `image_encoder=` a ResNet's folder, or `{PIXELS}`, which needs no download."):
            network = ResNetModel.from_pretrained(self.name, dtype=torch.float32)
            processor = ConvNextImageProcessorPil.from_pretrained(self.name)
        return network.to(self.device).eval(), processor

    def _features(self, contents: Sequence[bytes]) -> list[bytes]:
        """Each file's features as float16, or no bytes if it is not a readable image."""
        keys = [hashlib.sha256(content).digest() for content in contents]
        with _feature_store(cache_folder("photos") / f"{self._identity}.sqlite") as store:
            marks = ",".join("?" * len(keys))
            known = dict(store.execute(f"select hash, features from photos where hash in ({marks})", keys))
            unknown = {key: content for key, content in zip(keys, contents, strict=True) if key not in known}
            if images := self._prepare(unknown):
                vectors = self._encode(np.stack(list(images.values()))).astype(np.float16)
                new = {key: vector.tobytes() for key, vector in zip(images, vectors, strict=True)}
                with store:
                    store.executemany("insert or ignore into photos values (?, ?)", new.items())
                known |= new
        return [known.get(key, b"") for key in keys]

    def _prepare(self, contents: dict[bytes, bytes]) -> dict[bytes, np.ndarray]:
        """The readable ones, scaled down. One core cannot decode as fast as a GPU encodes."""
        processor = self._resnet[1] if contents and self.name != PIXELS else None

        def prepare(content: bytes) -> np.ndarray | None:
            if not (image := _open(content)):
                return None
            if processor:
                return processor(image, return_tensors="np")["pixel_values"][0]
            return np.asarray(image.resize((_THUMBNAIL_SIDE,) * 2)).ravel() / 255

        with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_DECODERS)) as decoders:
            prepared = zip(contents, decoders.map(prepare, contents.values()), strict=True)
            return {key: pixels for key, pixels in prepared if pixels is not None}

    @torch.no_grad()
    def _encode(self, pixels: np.ndarray) -> np.ndarray:
        if self.name == PIXELS:
            return pixels
        return self._resnet[0](torch.from_numpy(pixels).to(self.device)).pooler_output.flatten(1).cpu().numpy()


@contextmanager
def _feature_store(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, timeout=600)) as store:
            store.execute("create table if not exists photos (hash blob primary key, features blob)")
            yield store
    except sqlite3.Error as error:
        raise CorpusmillError(f"Cannot use the cache {file}: {error}. Free some space there, or delete it.") from error


def _open(content: bytes) -> Image.Image | None:
    try:
        with Image.open(io.BytesIO(content)) as file:
            image = ImageOps.exif_transpose(file).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    # Only the middle square is looked at, and scaling up a long strip first would take gigabytes.
    side = min(image.size)
    width, height = min(image.width, 4 * side), min(image.height, 4 * side)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))
