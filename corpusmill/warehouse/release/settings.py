from typing import Annotated

from msgspec import Meta, Struct


class ReleaseSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[release]` section."""

    licence: str | None = None
    description: str | None = None
    mask: bool = True
    drop_boilerplate: bool | None = None  # Unless given: yes, but not under the papers' filters.
    boilerplate_articles: Annotated[int, Meta(ge=3)] = 10
    boilerplate_share: Annotated[float, Meta(ge=0, le=1)] = 0.002
    drop_crossing: bool = True
    omit_columns: tuple[str, ...] = ()
