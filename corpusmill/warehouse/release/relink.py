from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.warehouse.release.restore import Links, Restored, restore_text

__all__ = ["Links", "Restored", "relink"]


def relink(home: Home, links: Links, language: object, fetched: dict, name: str, out: Path | None) -> Restored:
    return restore_text(home, Settings.load(home), links, fetched, name, out)
