"""Replacing the list of season words."""

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.kinds.haiku.prosody.seasons import SeasonWord
from corpusmill.kinds.haiku.season_words import store_season_words


def import_season_words(home: Home, settings: Settings, words: list[SeasonWord]) -> int:
    """Replace the user's list, and look at the stored haiku again. Gives their number."""
    from corpusmill.warehouse.storage.rebuild import rebuild
    from corpusmill.warehouse.storage.setup import prepare_home

    prepare_home(home)
    store_season_words(home, words)
    return sum(tally.kept for tally in rebuild(home, settings, only=["haiku"]).values())
