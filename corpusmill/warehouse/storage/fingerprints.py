"""What the index keeps of each row: enough to compare a new document with it, without reading the table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from operator import attrgetter
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusmill.records import SPLITS
from corpusmill.transforms import notices
from corpusmill.transforms.likeness import Shingled
from corpusmill.transforms.sketches import Keys, Sketches, Words, sketch, text_key
from corpusmill.transforms.urls import url_key

# The columns that fingerprints are made from.
COLUMNS = (
    "id", "capture", "duplicate_of", "reason", "split", "outlet", "title", "body", "url", "requested_url", "evidence",
    "addresses", "source", "run", "fetched_at", "published_at", "quality", "similar_to", "crosses", "image_path",
    "author",
)  # fmt: skip
_EVIDENCE = (None, *get_args(notices.Evidence))
_NOT_LETTERS = re.compile(r"\W+")
# Ids and outlets are looked up in several roles, each under a key of its own.
_ARTICLE, _COPIES, _DUE, _ADDRESS = (text_key(role) for role in ("article", "copies", "due", "address"))
_MENTION = text_key("mention")  # What only a removal looks for.
_ID = re.compile("[0-9a-f]{16}")
DAY = 20 * 3600 * 10**6  # Microseconds. The next day's piece can come a little early.


class State(IntEnum):
    KEPT = 0
    GONE = 1  # A story whose page has since answered 410.
    OPT_OUT = 2
    SUPERSEDED = 3
    NOTICE = 4
    COPY = 5
    GONE_ANSWER = 6
    OPT_OUT_ANSWER = 7
    FILTERED = 8
    PAYWALLED = 9  # Only of a page. Its text may stand at many addresses, and that is no outage.


WITHHELD_BY = {State.GONE_ANSWER: State.GONE, State.OPT_OUT_ANSWER: State.OPT_OUT}


@dataclass(eq=False)
class Fingerprint:
    """One row. Ids are numbers here and texts are hashes; 0 stands for none."""

    id: int
    capture: int
    original: int  # `duplicate_of`
    outlet: int
    title: int  # With its outlet, so that it can be looked up.
    text: int
    source: int
    run: int
    request: int  # The key of the address that was requested. An imported row has none.
    notice: int  # Of its outlet and its `notice_text`.
    claim: int  # Of `notices.claim`.
    author: int  # Only of a page, like the next.
    photo: int
    fetched: int  # Microseconds.
    published: int
    quality: float
    state: State
    split: int  # Its place in SPLITS, or -1.
    evidence_code: int
    is_doubtful: bool
    words: Words
    capitals: NDArray[np.bool_]
    changes: dict[str, Any] = field(default_factory=dict)  # To its columns, not yet written.
    _shingled: Shingled | None = None

    @classmethod
    def of(cls, record: np.void, words: Words, capitals: NDArray[np.bool_]) -> "Fingerprint":
        values: list[Any] = [*record.item(), words, capitals]
        return cls(*values)

    @property
    def evidence(self) -> str:
        return _EVIDENCE[self.evidence_code] or ""

    @property
    def is_current(self) -> bool:
        return self.state <= State.OPT_OUT

    def shingled(self) -> Shingled:
        self._shingled = self._shingled or Shingled(self.words, self.capitals)
        return self._shingled

    def repeats(self, earlier: "Fingerprint") -> bool:
        """Where a page has no title, the feed's is taken, and a later request may not have come from the feed."""
        return self.text == earlier.text and self.title in (0, earlier.title) and not self._corrects(earlier)

    def _corrects(self, earlier: "Fingerprint") -> bool:
        """Whether a live page has another day, author or photo. What it lacks may have come from a feed, or failed."""
        # A date after the earlier fetch is that of an edit, or the site's clock.
        is_redated = 0 != self.published <= earlier.fetched and abs(self.published - earlier.published) >= DAY
        is_changed = is_redated or self.author not in (0, earlier.author) or self.photo not in (0, earlier.photo)
        return is_changed and not self.source

    def doubt(self, evidence: notices.Evidence) -> None:
        if self.evidence not in (evidence, "incomplete"):
            self.evidence_code, self.is_doubtful, self.changes["evidence"] = _EVIDENCE.index(evidence), True, evidence

    def record(self) -> tuple[int, ...]:
        return _RECORD_FIELDS(self)


_HASHES = (
    "id", "capture", "original", "outlet", "title", "text", "source", "run", "request", "notice", "claim", "author",
    "photo",
)  # fmt: skip
RECORD = np.dtype(
    [(name, "u8") for name in _HASHES]
    + [
        ("fetched", "i8"),
        ("published", "i8"),
        ("quality", "f4"),
        ("state", "i1"),
        ("split", "i1"),
        ("evidence_code", "i1"),
        ("is_doubtful", "?"),
    ]
)
Records = NDArray[np.void]
_RECORD_FIELDS = attrgetter(*RECORD.names or ())


@dataclass(frozen=True)
class Fingerprints:
    """Those of many rows, as arrays."""

    records: Records
    sketches: Sketches
    address_keys: Keys  # The rows' keys, end to end.
    address_counts: NDArray[np.int64]

    @classmethod
    def of(cls, rows: pa.Table) -> "Fingerprints":
        def column(name: str) -> list[Any]:
            return rows[name].to_pylist()

        bodies, titles, outlets, splits = map(column, ("body", "title", "outlet", "split"))
        sketches, records = sketch(bodies), np.zeros(len(rows), RECORD)
        for name, source in (("id", "id"), ("capture", "capture"), ("original", "duplicate_of")):
            records[name] = [id_key(value) if value else 0 for value in column(source)]
        records["outlet"] = list(map(text_key, outlets))
        for name in ("source", "run"):
            records[name] = [text_key(value) if value else 0 for value in column(name)]
        records["title"] = list(map(_title_key, outlets, titles))
        records["text"] = sketches.texts
        records["fetched"] = rows["fetched_at"].cast(pa.int64()).fill_null(0)
        records["published"] = rows["published_at"].cast(pa.int64()).fill_null(0)
        if "quality" in rows.column_names and pa.types.is_floating(rows["quality"].type):
            records["quality"] = rows["quality"].fill_null(np.nan)
        records["split"] = [SPLITS.index(split) if split else -1 for split in splits]
        records["state"] = list(map(_state, column("reason"), column("duplicate_of"), splits))
        lengths = np.diff(sketches.offsets).tolist()
        records["is_doubtful"] = list(map(notices.may_be_teaser, bodies, lengths))
        if rows["requested_url"].null_count < len(rows):
            for name, source in (("author", "author"), ("photo", "image_path")):
                records[name] = [text_key(value) if value else 0 for value in column(source)]
            pages = zip(column("requested_url"), column("url"), column("evidence"), column("reason"), strict=True)
            for row, (requested, url, evidence, reason) in enumerate(pages):
                if requested:
                    record, evidence = records[row], evidence or "none"
                    record["request"], record["evidence_code"] = (
                        address_key(url_key(requested)),
                        _EVIDENCE.index(evidence),
                    )
                    if record["state"] in WITHHELD_BY or reason in ("too_large", "error"):
                        record["is_doubtful"] = evidence == "missing"
                        continue
                    if reason == "paywalled":
                        record["state"] = State.PAYWALLED
                    record["is_doubtful"] = notices.is_doubtful(evidence, lengths[row]) or reason == "truncated"
                    if text := notices.notice_text(titles[row], bodies[row], requested, evidence):
                        record["notice"] = text_key(f"{outlets[row]} {text}")
                        record["claim"] = text_key(notices.claim(evidence, titles[row], url, requested))
        addresses = column("addresses")
        keys = np.array([address_key(address) for own in addresses for address in own], np.uint64)
        return cls(records, sketches, keys, np.array(list(map(len, addresses)), np.int64))

    def filter(self, keep: NDArray[np.bool_]) -> "Fingerprints":
        addresses = self.address_keys[np.repeat(keep, self.address_counts)]
        return Fingerprints(self.records[keep], self.sketches.filter(keep), addresses, self.address_counts[keep])

    def one(self, row: int) -> Fingerprint:
        span = slice(*self.sketches.offsets[row : row + 2])
        return Fingerprint.of(self.records[row], self.sketches.words[span], self.sketches.capitals[span])

    @property
    def content_keys(self) -> Keys:
        """For each row, the hash of its text and then its MinHash bands."""
        return np.column_stack([self.sketches.texts, self.sketches.bands])

    def keys(self, stored: pa.Table) -> tuple[Keys, NDArray[np.int64]]:
        """The keys under which the rows are found, and the row of each. `stored` is the same rows, as admitted."""
        records, rows = self.records, np.arange(len(self.records))
        has_text = records["state"] <= State.NOTICE
        has_address = np.repeat((records["state"] != State.FILTERED) | (records["request"] != 0), self.address_counts)
        content, is_page = self.content_keys[has_text], records["notice"] != 0
        has_title = has_text & (records["title"] != 0)
        address_rows = np.repeat(rows, self.address_counts)
        mentions = [
            (records["text"][~has_text], rows[~has_text]),
            (self.address_keys[~has_address], address_rows[~has_address]),
            np.unique(records["outlet"], return_index=True),
            *_named_by(stored),
        ]
        groups = [
            *((keys ^ np.uint64(_MENTION), own) for keys, own in mentions),
            (records["capture"], rows),
            (self.address_keys[has_address], address_rows[has_address]),
            (content.ravel(), np.repeat(rows[has_text], content.shape[1])),
            (records["notice"][is_page], rows[is_page]),
            (records["title"][has_title], rows[has_title]),
            state_keys(records, rows),
        ]
        return np.concatenate([keys for keys, _ in groups]), np.concatenate([own for _, own in groups])


def _named_by(rows: pa.Table) -> Iterable[tuple[Keys, NDArray[np.int64]]]:
    """The look-alikes and the photos that rows name."""
    crosses = rows["crosses"].combine_chunks()
    keys = list(map(id_key, crosses.flatten().to_pylist()))
    yield np.array(keys, np.uint64), np.array(crosses.value_parent_indices())
    for name, key in (("similar_to", id_key), ("image_path", text_key)):
        if name in rows.column_names:
            values = rows[name].drop_null().to_pylist()
            yield np.array(list(map(key, values)), np.uint64), np.flatnonzero(rows[name].is_valid())


def keys_about(ids: Iterable[str] = (), addresses: Iterable[int] = (), hashes: Iterable[int] = ()) -> Keys:
    """The keys of every row that has or names one of these. `hashes` are those of texts, outlets and photos' paths.

    An outlet's key leads to some of its rows in each file, not to all.
    """
    roles = (0, _ARTICLE, _COPIES, _MENTION)
    keys = [id_key(one) ^ role for one in ids if _ID.fullmatch(one) for role in roles]
    keys += [key ^ role for key in (*(address ^ _ADDRESS for address in addresses), *hashes) for role in (0, _MENTION)]
    return np.unique(np.array(keys, np.uint64))


def state_keys(records: Records, rows: NDArray[np.int64]) -> tuple[Keys, NDArray[np.int64]]:
    """The keys that a row can gain after it was stored. It loses none, so whoever finds it checks its state."""
    is_due = records["is_doubtful"] | np.isin(records["state"], (State.NOTICE, State.GONE))
    roles = [
        (records["id"] != records["capture"], "id", _ARTICLE),
        (records["original"] != 0, "original", _COPIES),
        (is_due & (records["source"] == 0), "outlet", _DUE),
    ]
    keys = [records[name][wanted] ^ np.uint64(role) for wanted, name, role in roles]
    return np.concatenate(keys), np.concatenate([rows[wanted] for wanted, _, _ in roles])


def id_key(document_id: str) -> int:
    return int(document_id, 16)


def id_text(key: int) -> str:
    return f"{key:016x}"


def address_key(address: str) -> int:
    return text_key(address) ^ _ADDRESS


def article_key_of(article: int) -> int:
    """Held by a later capture that has taken this id over."""
    return article ^ _ARTICLE


def copies_key(article: int) -> int:
    return article ^ _COPIES


def due_key(outlet: str) -> int:
    return text_key(outlet) ^ _DUE


def _title_key(outlet: str, title: str | None) -> int:
    return text_key(f"title {outlet} {_NOT_LETTERS.sub('', title.casefold())}") if title else 0


def _state(reason: str | None, original: str | None, split: str | None) -> State:
    if reason is None:
        return State.KEPT
    if original:
        return State.SUPERSEDED if reason == "superseded" else State.COPY
    if reason in ("gone", "opt_out"):
        return State[reason.upper() + ("" if split else "_ANSWER")]
    return State.NOTICE if reason == "notice" else State.FILTERED
