from dataclasses import dataclass

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.outlets import Outlet, load_outlets
from corpusmill.config.settings import Settings
from corpusmill.transforms.curate import CurationSettings


@dataclass(frozen=True)
class Rules:
    """All the settings that decide what row a document becomes."""

    languages: dict[str, Language]
    outlets: dict[str, Outlet]
    curation: CurationSettings
    home: Home  # For what a kind keeps in the archive beside its documents.

    @classmethod
    def load(cls, home: Home, settings: Settings) -> "Rules":
        return cls(
            load_languages(settings), load_outlets(settings), settings.section("curation", CurationSettings), home
        )

    def selector(self, outlet: str) -> str | None:
        return self.outlets[outlet].body if outlet in self.outlets else None
