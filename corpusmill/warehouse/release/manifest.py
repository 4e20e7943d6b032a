"""`manifest.json`: all that is known of a release, with no time, local path or unmasked text in it."""

from datetime import date
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from corpusmill.config.shards import MANIFEST, shard_paths
from corpusmill.errors import CorpusmillError
from corpusmill.records import Split
from corpusmill.registry import DEFAULT_KIND

WITHHELD = {"gone": "deleted by the publisher", "opt_out": "reserved from AI training by the publisher"}
# Written only when they say something, so that an older manifest keeps the bytes by which the Hub knows it.
_LATER_FIELDS = (
    "steps", "withheld", "barred_ai_crawlers", "language_counts", "profiles", "excerpts", "benchmarks",
    "words", "filled", "collected",
)  # fmt: skip
_LATER_CHOICES = ("quality", "max_outlet_share")
MEND = "Copy it again, or repeat the `release` command that made it."


class ReleaseSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[release]` section."""

    licence: str | None = None  # The card states this licence, given as a Hub id such as `cc-by-4.0` or in words.
    description: str | None = None  # This Markdown text describes the dataset on the card.
    mask: bool = True  # If this is true, e-mail addresses, phone numbers, bank accounts and ID numbers are masked.
    drop_crossing: bool = True  # If this is true, near-duplicates and excerpts of rows in another split are left out.
    drop_damaged: bool = True  # If this is true, rows with broken words that could not be repaired are left out.
    omit_columns: tuple[str, ...] = ()  # These columns, such as `author`, are left out of every release.


class Selection(Struct, frozen=True):
    """Which rows a release holds. Both dates are included, and `where` is a SQL condition."""

    language: str | tuple[str, ...]
    kind: str = DEFAULT_KIND
    outlets: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None
    where: str | None = None
    quality: Literal["strict"] | None = None
    max_outlet_share: float | None = None

    @property
    def languages(self) -> tuple[str, ...]:
        return (self.language,) if isinstance(self.language, str) else tuple(sorted(set(self.language)))


class Shard(Struct):
    sha256: str
    bytes: int
    rows: int
    split: Split


class Source(Struct):
    outlet: str
    rows: int
    first: date | None
    last: date | None


class RepeatedLine(Struct):
    """A line that version 0.1.0 dropped as it made the release."""

    outlet: str
    text: str | None  # Withheld from a links-only release.
    hash: str
    articles: int


class Crossing(Struct):
    id: str
    split: Split
    near_copy_of: str


class Excerpt(Struct):
    id: str
    split: Split
    inside: str


class Benchmark(Struct):
    """A file whose text was kept out of the release."""

    name: str
    sha256: str
    texts: int  # Those long enough to look for.
    rows: int = 0  # Those that overlap it. A row may overlap several.


class Funnel(Struct):
    """`stored` less all of `rejected` and `left_out` is the number of rows released."""

    stored: int = 0
    rejected: dict[str, int] = {}
    left_out: dict[str, int] = {}


class Step(Struct):
    """A user's own curation step. It is only a record: nothing is imported because a manifest names it."""

    name: str
    rows: int  # The released rows that went through it.
    columns: list[str]


class Changes(Struct):
    since_version: int
    added: int
    removed: int
    changed: int
    columns_added: list[str]
    columns_removed: list[str]
    unchanged_shards: int


class Manifest(Struct, kw_only=True):
    name: str = ""
    version: int = 0
    hash: str = ""
    kind: str
    language: str  # Several are joined by `+`.
    language_name: str
    licence: str | None = None
    description: str | None = None
    links_only: bool = False
    restored_from: str | None = None  # The hash of a links-only release.
    software: dict[str, str] = {}
    selection: Selection
    settings: dict[str, dict[str, object]] = {}
    profile: dict[str, object] = {}  # The maker's own `[languages.CODE]` table.
    counts: dict[str, int] = {}
    image_counts: dict[str, int] = {}
    columns: dict[str, str] = {}
    words: int = 0  # In all bodies, if the kind counts them.
    filled: dict[str, int] = {}  # By column, the rows that have a value.
    classes: dict[str, dict[str, dict[str, int]]] = {}  # By column, class and split.
    sources: list[Source] = []
    collected: dict[str, int] = {}  # The rows by how they came: `crawl`, `import`, or the source of a backfill.
    undated: int = 0
    without_address: int = 0
    funnel: Funnel = msgspec.field(default_factory=Funnel)
    masked: dict[str, int] | None = None  # None when masking was off.
    changes: Changes | None = None
    files: dict[str, Shard] = {}
    export: dict[str, str] = {}  # The hashes of the exports' files, but for their photos.
    boilerplate: list[RepeatedLine] = []
    crossing: list[Crossing] = []
    steps: list[Step] = []
    withheld: dict[str, int] = {}  # Of the funnel's rows, those that their site has deleted or reserved.
    barred_ai_crawlers: dict[str, list[str]] = {}  # By outlet. These rules are for others, and do not bind us.
    language_counts: dict[str, dict[str, int]] = {}  # By language and split, if there are several.
    profiles: dict[str, dict[str, object]] = {}  # In the place of `profile`, if there are several.
    excerpts: list[Excerpt] = []
    benchmarks: list[Benchmark] = []

    @property
    def languages(self) -> tuple[str, ...]:
        return self.selection.languages

    @property
    def own_profiles(self) -> dict[str, dict[str, object]]:
        return {self.language: self.profile} if self.profile else self.profiles

    @property
    def label(self) -> str:
        return f"{self.name}@{self.tag}"

    @property
    def tag(self) -> str:
        return f"v{self.version}"

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def counts_in_words(self) -> str:
        return ", ".join(f"{count:,} {split}" for split, count in self.counts.items())

    @property
    def subject(self) -> tuple[str, str]:
        """What must stay the same for one release to be a later version of another."""
        return self.language, self.kind

    def encode(self) -> bytes:
        fields = {name: one for name, one in msgspec.structs.asdict(self).items() if one or name not in _LATER_FIELDS}
        choices = msgspec.structs.asdict(self.selection)
        fields["selection"] = {name: one for name, one in choices.items() if one or name not in _LATER_CHOICES}
        return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"

    def same_dataset(self, other: "Manifest") -> bool:
        """The same files on the same terms, whatever the warehouse has rejected in between."""
        fields = ("hash", "export", "licence", "description", "steps", "barred_ai_crawlers")
        checked = [{benchmark.sha256 for benchmark in one.benchmarks} for one in (self, other)]
        return checked[0] == checked[1] and all(getattr(self, name) == getattr(other, name) for name in fields)


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        raise CorpusmillError(f"{folder} is not a release: it has no {MANIFEST}.") from None
    except msgspec.DecodeError as error:
        raise CorpusmillError(f"{folder / MANIFEST} is damaged or is not a release's: {error}. {MEND}") from error
    if any(not (folder / path).is_relative_to(folder) or ".." in path for path in (*manifest.files, *manifest.export)):
        raise CorpusmillError(f"{folder / MANIFEST} names a file outside its folder, so it is not a release's.")
    return manifest


def holds(folder: Path, manifest: Manifest) -> bool:
    """Whether this release is still what the folder holds. Without a sound manifest, its shards must tell."""
    try:
        found = read_manifest(folder)
    except (CorpusmillError, OSError):
        sizes = {(path, (folder / path).stat().st_size) for path in shard_paths(folder)}
        return bool(sizes) and sizes <= {(path, shard.bytes) for path, shard in manifest.files.items()}
    return (found.label, found.hash) == (manifest.label, manifest.hash)
