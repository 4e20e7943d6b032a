"""Good replies on disk, a file each. Each is filed with hashes of the lines that it is about, and may quote."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from corpusmill.config.cache import cache_folder, digest
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.training.llm.backends import Reply

_CHARACTERS_COMPARED = 1000


class _Entry(Struct):
    reply: Reply
    about: set[str]


def fingerprint(text: str) -> str:
    """Blind to case, accents, width, spacing and punctuation. Empty for a text with no letters."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text[:_CHARACTERS_COMPARED]).casefold()))
    return letters and digest(letters)[:16]


def _of_lines(text: str) -> set[str]:
    return set(filter(None, map(fingerprint, (text, *text.splitlines()))))


class ReplyCache:
    def __init__(self) -> None:
        self._folder = cache_folder("llm")

    def get(self, key: str) -> Reply | None:
        return entry.reply if (entry := _read(self._file(key))) else None

    def put(self, key: str, reply: Reply, about: str) -> None:
        write_atomically(self._file(key), msgspec.json.encode(_Entry(reply, _of_lines(about))))

    def _file(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"


def forget_replies(texts: Iterable[str]) -> None:
    """Delete the replies about any line of these texts, and any file that does not say what it is about."""
    try:
        folder = cache_folder("llm")
    except CorpusmillError:  # It cannot be made, so there is none.
        return
    unwanted = {line for text in texts for line in _of_lines(text)}
    for file in folder.glob("*/*"):
        if not (entry := _read(file)) or entry.about & unwanted:
            file.unlink(missing_ok=True)


def _read(file: Path) -> _Entry | None:
    with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=_Entry)
    return None


def purge_replies(_home: object, texts: list[str]) -> None:
    """`forget_replies`, as a kind's `purge`."""
    forget_replies(texts)
