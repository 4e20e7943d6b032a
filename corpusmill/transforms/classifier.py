"""A linear text classifier over hashed character n-grams: its features, its predictions and its file.

Characters need no word boundaries, so the same features serve any script. The hashes keep the file free of text.
"""

import io
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from corpusmill.errors import CorpusmillError

# Stored weights depend on all of these, so a change to one needs a new VERSION, and the old one kept readable.
VERSION = 1
_BODY_CHARACTERS, _LEAD_CHARACTERS, _TITLE_CHARACTERS = 4000, 300, 500
_LONGEST_NGRAM = 5
_PART_WEIGHTS = np.sqrt(np.array([1.0, 0.5, 0.3]) / 1.8)  # The body, the title with the lead, and the title.
_HASH_BITS = 30  # The two bits above them say which part the n-gram is in.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Counts = tuple[NDArray[np.uint32], NDArray[np.uint16]]  # A text's n-grams in order, and how often it has each.


class _Letters(dict[int, int | None]):
    """For `str.translate`: accents go, since writers leave them out, and punctuation becomes a space."""

    def __missing__(self, point: int) -> int | None:
        is_accent, is_letter = 0x300 <= point < 0x370, unicodedata.category(chr(point))[0] in "LMN"
        self[point] = None if is_accent else point if is_letter else 32
        return self[point]


_LETTERS = _Letters()


def _plain(text: str) -> str:
    return f" {' '.join(unicodedata.normalize('NFKD', text.casefold()).translate(_LETTERS).split())} "


def count_ngrams(title: str | None, body: str | None) -> Counts:
    title, body = _plain((title or "")[:_TITLE_CHARACTERS]), _plain((body or "")[:_BODY_CHARACTERS])
    found = [np.empty(0, np.uint32)]
    for part, text in enumerate((body, title + body[1:_LEAD_CHARACTERS], title)):
        points = np.frombuffer(text.encode("utf-32-le") if text.strip() else b"", "<u4").astype(np.uint64)
        hashes = points * _MULTIPLIER
        for length in range(2, _LONGEST_NGRAM + 1):
            hashes = (hashes[:-1] ^ (hashes[:-1] >> 29) ^ points[length - 1 :]) * _MULTIPLIER
            found.append((hashes >> 64 - _HASH_BITS).astype(np.uint32) | np.uint32(part << _HASH_BITS))
    ngrams, counts = np.unique(np.concatenate(found), return_counts=True)
    return ngrams, counts.astype(np.uint16)


@dataclass(frozen=True)
class Vocabulary:
    ngrams: NDArray[np.uint32]  # In order.
    idf: NDArray[np.float32]

    def vector(self, counted: Counts) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The places and the TF-IDF values of a text's known n-grams. Each part has a fixed length."""
        ngrams, counts = counted
        places = self.ngrams.searchsorted(ngrams)
        known = self.ngrams.take(places, mode="clip") == ngrams
        places, parts = places[known], ngrams[known] >> _HASH_BITS
        values = (1 + np.log(counts[known], dtype=np.float64)) * self.idf[places]
        lengths = np.sqrt(np.bincount(parts, values * values, len(_PART_WEIGHTS)))
        return places, values * (_PART_WEIGHTS / lengths.clip(1e-9))[parts]


class About(Struct, frozen=True):
    classes: tuple[str, ...]  # The commonest first.
    label: str  # The column that it learned.
    languages: tuple[str, ...]
    kind: str
    sharpness: float  # Scores are multiplied by it to give calibrated probabilities: the inverse of a temperature.
    version: int = VERSION


@dataclass(frozen=True, eq=False)
class Classifier:
    about: About
    vocabulary: Vocabulary
    weights: NDArray[np.float32]  # By n-gram and class.
    bias: NDArray[np.float32]

    def predict(self, title: str | None, body: str | None) -> tuple[str, float]:
        """The likeliest class, and the chance that it is right."""
        [scores] = self.scores([count_ngrams(title, body)])
        chances = np.exp(self.about.sharpness * (scores - scores.max()))
        return self.about.classes[scores.argmax()], round(float(1 / chances.sum()), 4)

    def scores(self, texts: Iterable[Counts]) -> NDArray[np.float64]:
        vectors = map(self.vocabulary.vector, texts)
        rows = [values.astype(np.float32) @ self.weights.take(places, 0) for places, values in vectors]
        return np.array(rows, np.float64).reshape(-1, len(self.bias)) + self.bias

    def to_bytes(self) -> bytes:
        """Plain arrays, with no pickle. The same classifier gives the same bytes."""
        np.savez(
            file := io.BytesIO(),
            about=np.frombuffer(msgspec.json.encode(self.about), np.uint8),
            ngrams=self.vocabulary.ngrams,
            idf=self.vocabulary.idf,
            weights=self.weights.astype(np.float16),
            bias=self.bias,
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, name: object, remedy: str) -> "Classifier":
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as file:
                about = msgspec.json.decode(file["about"].tobytes(), type=About)
                if about.version != VERSION:
                    raise CorpusmillError(f"{name} was made by a later corpusmill. Upgrade corpusmill.")
                ngrams, idf, weights, bias = (file[array] for array in ("ngrams", "idf", "weights", "bias"))
            if not (weights.size and weights.shape == idf.shape + bias.shape == (len(ngrams), len(about.classes))):
                raise ValueError("its arrays do not fit each other")
            return cls(about, Vocabulary(ngrams, idf), weights.astype(np.float32), bias)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise CorpusmillError(f"{name} is damaged. {remedy}") from error
