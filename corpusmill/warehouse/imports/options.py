from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from corpusmill.records import Kind

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ImportOptions:
    """The options of `corpusmill import`, under the same names."""

    language: str
    kind: Kind = "news"
    outlet: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)  # From a field, such as `body`, to the file's column.
    keep_splits: bool = False
    images: Path | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8"
    only_outlets: tuple[str, ...] = ()
    only_language: bool = False
