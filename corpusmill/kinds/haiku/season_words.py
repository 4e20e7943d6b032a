"""The user's list of season words. It is kept in the archive, since rows are made from it."""

from functools import lru_cache
from pathlib import Path

import msgspec

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.kinds.haiku.prosody.seasons import SeasonWord, SeasonWords


def season_words(home: Home | None) -> SeasonWords:
    """The user's, and the built-in ones."""
    if home is None or not (path := _file(home)).exists():
        return _indexed(b"[]")
    try:
        return _indexed(path.read_bytes())
    except msgspec.DecodeError as error:
        raise CorpusmillError(
            f"{path} is damaged ({error}). Import the list again: corpusmill haiku kigo FILE"
        ) from error


@lru_cache(maxsize=1)
def _indexed(stored: bytes) -> SeasonWords:
    return SeasonWords(msgspec.json.decode(stored, type=list[SeasonWord]))


def import_season_words(home: Home, settings: Settings, words: list[SeasonWord]) -> int:
    """Replace the user's list, and look at the stored haiku again. Gives their number."""
    from corpusmill.warehouse.storage.rebuild import rebuild
    from corpusmill.warehouse.storage.setup import prepare_home

    prepare_home(home)
    write_atomically(_file(home), msgspec.json.encode(words))
    return sum(tally.kept for tally in rebuild(home, settings, only=["haiku"]).values())


def _file(home: Home) -> Path:
    return home.archive / "season-words.json"
