"""The user's list of season words. It is kept in the archive, since rows are made from it."""

from pathlib import Path

import msgspec

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.transforms.haiku.seasons import SeasonWord


def stored_season_words(home: Home | None) -> list[SeasonWord]:
    if home is None or not (path := _file(home)).exists():
        return []
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[SeasonWord])
    except msgspec.DecodeError as error:
        raise CorpusmillError(
            f"{path} is damaged ({error}). Import the list again: corpusmill haiku kigo FILE"
        ) from error


def store_season_words(home: Home, words: list[SeasonWord]) -> None:
    write_atomically(_file(home), msgspec.json.encode(words))


def _file(home: Home) -> Path:
    return home.archive / "season-words.json"
