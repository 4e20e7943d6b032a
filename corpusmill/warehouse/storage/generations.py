"""A few texts that each evaluated model wrote, to be read beside its scores.

The articles that prompted them are kept by id only, so that `remove` has nothing to delete here.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from corpusmill.config.home import Home
from corpusmill.files import write_atomically, writing_to

if TYPE_CHECKING:
    from corpusmill.training.evaluation.scores import Evaluated

_TEXTS = 3


class Generation(msgspec.Struct):
    article: str
    text: str


def keep_generations(home: Home, model: str, result: "Evaluated") -> None:
    """`model` is its name in the `evaluations` view."""
    if texts := [Generation(one.id, one.text) for one in result.continuations[:_TEXTS]]:
        with writing_to(home.root):
            write_atomically(_path(home, model, result.release, result.split), msgspec.json.encode(texts))


def read_generations(home: Home, model: str, release: str, split: str) -> list[Generation]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path(home, model, release, split).read_bytes(), type=list[Generation])
    return []


def _path(home: Home, *names: str) -> Path:
    return home.state / "generations" / f"{hashlib.sha256(ascii(names).encode()).hexdigest()[:16]}.json"
