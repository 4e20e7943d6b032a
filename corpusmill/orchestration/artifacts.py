"""Where a corpus's releases and models lie, and how far each has come. Reading it needs no warehouse."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from corpusmill.config.home import Home
from corpusmill.files import sync, write_atomically
from corpusmill.orchestration.settings import CorpusSettings, Product


@dataclass(frozen=True)
class Artifacts:
    """A version is a release's tag, such as `v3`. The model trained on that release goes by the same one."""

    home: Home
    corpus: CorpusSettings

    def release(self, version: str) -> Path:
        return self.home.releases / self.corpus.release_name / version

    def model(self, version: str) -> Path:
        return self.home.models / self.corpus.name / version

    def classifier(self, version: str) -> Path:
        return self.home.models / f"{self.corpus.name}-classifier" / version

    def folder(self, product: Product, version: str) -> Path:
        return self.release(version) if product == "dataset" else self.model(version)

    def latest(self, product: Product) -> str | None:
        """The newest release, or the current model."""
        if product == "model":
            link = self.model("current")
            return link.readlink().name if link.exists() else None
        return next(reversed(self.versions(product)), None)

    def versions(self, product: Product) -> list[str]:
        """Those on disk, oldest first."""
        names = (folder.name for folder in self.folder(product, "v1").parent.glob("v*"))
        return sorted((name for name in names if re.fullmatch("v[0-9]+", name)), key=lambda name: int(name[1:]))

    def make_current(self, version: str) -> None:
        link, scratch = self.model("current"), self.model(".current")
        scratch.unlink(missing_ok=True)
        scratch.symlink_to(version)
        scratch.replace(link)
        sync(link.parent)

    def recall(self, *key: str) -> Any:
        """What a task noted, or None. Airflow's own store for this is emptied when the task is cleared."""
        note = self._note(key)
        return json.loads(note.read_bytes()) if note.exists() else None

    def note(self, *key: str, value: object) -> None:
        write_atomically(self._note(key), json.dumps(value).encode())

    def missed(self) -> list[tuple[str, str]]:
        """Each DAG that has not begun on the version that it should have, with that version."""
        missed = []
        if self.corpus.recipe and (version := self.latest("dataset")) and not self.model(version).exists():
            missed.append((self.corpus.job("train"), version))
        if self.corpus.classifier and (version := self.latest("dataset")) and not self.classifier(version).exists():
            missed.append((self.corpus.job("label"), version))
        for product in self.products:
            if (version := self.latest(product)) and not self.recall("offered", product, version):
                missed.append((self.corpus.job(f"publish_{product}"), version))
        return missed

    @property
    def products(self) -> tuple[Product, ...]:
        return ("dataset", "model") if self.corpus.recipe else ("dataset",)

    def _note(self, key: tuple[str, ...]) -> Path:
        return self.home.state / "pipeline" / self.corpus.name / quote(",".join(key), safe=",:+")
