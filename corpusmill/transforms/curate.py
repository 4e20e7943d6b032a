"""From a draft to a clean, classified document, or to the reason for rejecting it."""

from collections.abc import Mapping, Sequence
from typing import Literal

import pycld2
from msgspec import Struct

from corpusmill.config.languages import Language
from corpusmill.records import Curated, Draft
from corpusmill.transforms.normalise import count_words, normalise


class CurationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    filters: Literal["standard", "paper"] = "standard"


def curate(drafts: Sequence[Draft], languages: Mapping[str, Language], settings: CurationSettings) -> list[Curated]:
    return [_curate(draft, languages) for draft in drafts]


def _curate(draft: Draft, languages: Mapping[str, Language]) -> Curated:
    code = draft.language
    if code is None:
        found = pycld2.detect("".join(filter(str.isprintable, draft.body[:2000])))[2][0][1]
        code = {"tl": "fil"}.get(found, found)
    language = languages.get(code)
    body = "\n".join(filter(None, normalise(draft.body, language).split("\n")))
    words = count_words(body)
    reason = "too_short" if words < 15 else None if language else "language"
    return Curated(
        body, language and code, draft.title, draft.author, category_raw=draft.category_raw, words=words, reason=reason
    )
