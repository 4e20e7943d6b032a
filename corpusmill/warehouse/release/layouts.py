"""What is particular to the release of each kind of document."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from corpusmill.errors import CorpusmillError
from corpusmill.records import CATEGORIES, Kind
from corpusmill.warehouse.kinds import KINDS

SHARED_COLUMNS = (
    "id", "url", "outlet", "language", "title", "body", "author", "published_at", "published_on", "fetched_at",
)  # fmt: skip


@dataclass(frozen=True)
class Layout:
    noun: str  # Plural, for the card and for messages.
    columns: tuple[str, ...]  # Released beside `SHARED_COLUMNS`, with the types that they have in the kind's table.
    condition: str = "true"  # SQL over the kind's view: the rows that a release holds by default.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Columns stored as ClassLabels.
    link_columns: tuple[str, ...] = ()  # The text columns of `columns` that a links-only release may hold.
    photos: bool = False  # The view has `image_path`.
    boilerplate: bool = False  # A line that many documents share is the outlet's, not the author's. Needs `words`.
    limits: tuple[str, ...] = ()  # For the card.


LAYOUTS: dict[Kind, Layout] = {
    "news": Layout(
        noun="articles",
        columns=(
            "category_raw", "category", "image_url", "words", "dateline",
            "language_score", "english_share", "diacritic_rate", "repetition",
        ),
        classes={"category": CATEGORIES},
        link_columns=("category_raw", "category", "image_url"),
        photos=True,
        boilerplate=True,
        limits=(
            "`category` is mapped from each outlet's own sections by rule, and is `Other` where none is known.",
            "Text is extracted automatically, so some articles lack a paragraph or keep a caption.",
            "The articles carry their outlets' views and errors, and they name real people.",
        ),
    ),
    "poem": Layout(
        noun="poems",
        columns=("genre_raw", "genre", "score", "length", "tone", "rhyme", "lines", "words"),
        condition="score >= 0.9 AND genre <> 'free verse'",
        link_columns=("genre",),
        limits=(
            "`score` measures form by rule (0.1 length, 0.3 tone, 0.6 rhyme), and says nothing of poetic merit.",
            "Only poems that score 0.9 or more are here, which favours strict forms over freer ones.",
            "`genre` is the source's label where that names one of the five forms, and else comes from line lengths.",
        ),
    ),
    "haiku": Layout(
        noun="haiku",
        columns=("reading", "guessed", "morae", "is_575", "kigo", "season", "kireji"),
        condition="model IS NULL",
        link_columns=("season",),
        limits=(
            "Where `guessed` is true, `reading`, `morae` and `is_575` come from a dictionary, and are often wrong.",
            "`kigo`, `season` and `kireji` are found by matching strings, and no person has checked them.",
            "Haiku that `corpusmill haiku generate` made are left out.",
        ),
    ),
}  # fmt: skip


def layout_of(kind: Kind) -> Layout:
    if kind not in LAYOUTS or kind not in KINDS:
        raise CorpusmillError(f"There are no releases of the kind `{kind}`. Choose from {', '.join(LAYOUTS)}.")
    return LAYOUTS[kind]


PHOTO = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
