"""The fictional newspapers and their stories."""

import random
import re
import tomllib
import unicodedata
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct

_FIRST_DAY = datetime(2025, 3, 3, 6, tzinfo=UTC)


class Story(Struct, forbid_unknown_fields=True):
    section: str
    scene: str  # What its photo shows.
    title: str
    text: str
    paywalled: bool = False
    opt_out: bool = False
    published: datetime = _FIRST_DAY

    @property
    def paragraphs(self) -> list[str]:
        return self.text.splitlines()

    @property
    def path(self) -> str:
        return f"/{_slug(self.section)}/{_slug(self.title)}"

    @property
    def photo(self) -> str:
        return f"/media/{_slug(self.title)}.jpg"


class Paper(Struct, forbid_unknown_fields=True):
    name: str
    title: str
    language: str
    route: Literal["sitemap", "wordpress", "feed", "listing"]  # How its stories are found. It names the layout too.
    stories: list[Story]


def load_papers() -> list[Paper]:
    papers = []
    for file in sorted((files(__package__) / "stories").iterdir(), key=lambda file: file.name):
        name = f"demo-{file.name.removesuffix('.toml')}"
        paper = msgspec.convert({"name": name, **tomllib.loads(file.read_text("utf-8"))}, Paper)
        chance, day = random.Random(name), _FIRST_DAY
        for story in paper.stories:
            day += timedelta(days=chance.randint(1, 6))
            story.published = day + timedelta(minutes=chance.randrange(480))
        papers.append(paper)
    return papers


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", plain.lower()))
