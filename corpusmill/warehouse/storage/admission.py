"""The part of making rows that depends on what came before: duplicates, look-alikes and splits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from corpusmill.records import Split
from corpusmill.transforms.likeness import Shingled, compare
from corpusmill.warehouse.storage.index import HOLDERS_A_KEY, Holder, Index, address_key
from corpusmill.warehouse.storage.prepare import Prepared, with_columns
from corpusmill.warehouse.storage.rows import Rules

_CANDIDATES_VERIFIED = 8


@dataclass
class _Matches:
    original: Holder | None = None
    reason: str | None = None
    detail: str | None = None
    look_alikes: list[Holder] = field(default_factory=list)  # Closest first.


def admit(prepared: Prepared, index: Index, earlier_splits: Mapping[str, Split], rules: Rules) -> pa.Table:
    """Decide each row in order, against the index and the rows before it."""
    rows, sketches = prepared.rows, prepared.sketches
    ids, languages, reasons, details, splits = (
        rows[name].to_pylist() for name in ("id", "language", "reason", "detail", "split")
    )
    address_keys = [[address_key(address) for address in own] for own in rows["addresses"].to_pylist()]
    content_keys = np.column_stack([sketches.texts, sketches.bands])
    all_keys = np.concatenate([content_keys.ravel(), np.array([k for own in address_keys for k in own], np.uint64)])
    holders = index.holders(all_keys)
    ordered = np.sort(all_keys)
    for key in ordered[1:][ordered[1:] == ordered[:-1]].tolist():
        holders.setdefault(key, [])  # Shared within this batch. No other key can match anything.

    duplicate_of: list[str | None] = [None] * len(ids)
    similar_to: list[str | None] = [None] * len(ids)
    crosses: list[list[str]] = [[] for _ in ids]
    for row, (text_key, *band_keys) in enumerate(content_keys.tolist()):
        if reasons[row]:
            continue
        splits[row] = earlier_splits.get(ids[row]) or splits[row]
        shared = holders.keys() & [*address_keys[row], text_key, *band_keys]
        if shared:
            own = Holder(ids[row], None, sketches.words_of(row))
            matches = _find_matches(own, address_keys[row], text_key, band_keys, holders)
            if matches.original and rules.curation.filters != "paper":
                reasons[row], details[row], duplicate_of[row] = matches.reason, matches.detail, matches.original.id
                splits[row] = splits[row] or matches.original.split
                continue
            if matches.look_alikes:
                similar_to[row], splits[row] = matches.look_alikes[0].id, splits[row] or matches.look_alikes[0].split
                crosses[row] = [other.id for other in matches.look_alikes if other.split != splits[row]]
        splits[row] = splits[row] or _draw_split(text_key, rules.languages[languages[row]].splits)
        for key in shared:
            if len(holders[key]) < HOLDERS_A_KEY:
                holders[key].append(own._replace(split=splits[row]))
    return with_columns(
        rows,
        reason=reasons,
        detail=details,
        split=splits,
        duplicate_of=duplicate_of,
        similar_to=similar_to,
        crosses=crosses,
    )


def _find_matches(
    own: Holder, address_keys: list[int], text_key: int, band_keys: list[int], holders: dict[int, list[Holder]]
) -> _Matches:
    for detail, keys in (("same text", [text_key]), ("same address", address_keys)):
        if same := [holder for key in keys for holder in holders.get(key, ())]:
            return _Matches(same[0], "duplicate", detail, same)

    proposed = [holder for key in band_keys for holder in holders.get(key, ())]
    if not proposed:
        return _Matches()
    by_id = {holder.id: holder for holder in proposed}
    likeliest = Counter(holder.id for holder in proposed).most_common(_CANDIDATES_VERIFIED)
    shingled = Shingled(own.words)
    verified = [(compare(shingled, Shingled(by_id[other].words)), by_id[other]) for other, _ in likeliest]
    verified.sort(key=lambda pair: pair[0], reverse=True)
    look_alikes = [holder for likeness, holder in verified if likeness.is_alike]
    closest, holder = verified[0]
    if closest.is_copy:
        return _Matches(holder, "near_duplicate", f"similarity {closest.similarity:.2f}", look_alikes)
    return _Matches(look_alikes=look_alikes)


def _draw_split(text_key: int, shares: tuple[float, float, float]) -> Split:
    """By the text's hash, so that two warehouses agree on the same text."""
    point = text_key / 2**64 * sum(shares)
    return "train" if point < shares[0] else "validation" if point < shares[0] + shares[1] else "test"
