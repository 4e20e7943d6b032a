"""Learning what each outlet repeats as its documents arrive, and cutting that from the rows that were made before."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from corpusmill.config.home import Home
from corpusmill.config.languages import Language
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.parallel import parallel_map
from corpusmill.registry import find_kind
from corpusmill.transforms.repeat_learning import learn
from corpusmill.transforms.repeats import Repeats
from corpusmill.transforms.sketches import text_key
from corpusmill.warehouse.storage.archive import Archive, batch_number
from corpusmill.warehouse.storage.batches import Entry, PageEntry, read_batch
from corpusmill.warehouse.storage.fingerprints import keys_about
from corpusmill.warehouse.storage.prepare import with_changes
from corpusmill.warehouse.storage.rows import Rules, make_rows
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.table import DocumentTable

Phrases = Mapping[str, frozenset[str]]  # By outlet.
Extracted = Mapping[str, PageEntry]  # By capture. These need not be read and extracted again.

SAMPLE_COLUMNS = ("outlet", "language", "body", "reason", "id", "capture")
_FEWEST = 20
_SAMPLE = 600
_SEGMENTS_SAMPLED = 8
_QUIET_SEGMENTS = 16
_NOT_REMADE = {
    "id", "split", "reason", "detail", "duplicate_of", "similar_to", "crosses", "batch", "evidence", "extra",
    "image_path",
}  # fmt: skip


class _Counts(Struct):
    """Bookkeeping. Without it, the table is counted and searched again."""

    total: dict[str, int] = {}
    fresh: dict[str, int] = {}  # Since the outlet was last learned from.
    applied: dict[str, frozenset[str]] = {}  # The phrases that no stored row has.
    is_counted: bool = False


def load_repeats(home: Home, kind: str) -> dict[str, frozenset[str]]:
    path = repeats_file(home, kind)
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, frozenset[str]]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise CorpusmillError(
            f"{path} is damaged ({error}). Correct or delete it, and run `corpusmill rebuild`."
        ) from error


def has_learned(home: Home, kind: str) -> bool:
    """False for a folder that was upgraded and not written to since."""
    return _counts_file(home, kind).exists()


def recount(home: Home, kind: str) -> None:
    """After a rebuild: no row has a known phrase, and the outlets are to be learned from as they are now."""
    counts = _Counts(applied=load_repeats(home, kind))
    write_atomically(_counts_file(home, kind), msgspec.json.encode(counts))


def forget_repeats(home: Home, kind: str, outlets: Iterable[str]) -> None:
    known = load_repeats(home, kind)
    if gone := known.keys() & outlets:
        _save(home, kind, {outlet: phrases for outlet, phrases in known.items() if outlet not in gone})
        _counts_file(home, kind).unlink(missing_ok=True)


def relearn(
    table: DocumentTable,
    archive: Archive,
    rules: Rules,
    added: Counter[str],
    coming: list[pa.Table],
    extracted: Extracted,
) -> None:
    """Learn from the outlets that have grown enough. The caller holds the lock.

    `added` counts the rows that have just been stored, and `coming` has those that are about to be.
    """
    home, kind, segments = rules.home, rules.kind, table.segments.paths()
    if not find_kind(kind).release.boilerplate or rules.curation.filters == "paper" or not rules.curation.learn_repeats:
        return
    counts = _Counts()
    with suppress(OSError, msgspec.DecodeError):
        counts = msgspec.json.decode(_counts_file(home, kind).read_bytes(), type=_Counts)
    if not counts.is_counted:
        added = sum((_kept_by_outlet(read_segment(path, ["outlet", "reason"])) for path in segments), Counter())
    added = sum(map(_kept_by_outlet, coming), added)
    due = []
    for outlet, count in added.items():
        total = counts.total[outlet] = counts.total.get(outlet, 0) + count
        counts.fresh[outlet] = counts.fresh.get(outlet, 0) + count
        if total >= _FEWEST and counts.fresh[outlet] >= min(total // 2, _SAMPLE):
            due.append(outlet)
            counts.fresh[outlet] = 0

    known = dict(earlier := load_repeats(home, kind))
    stored = [read_segment(path, SAMPLE_COLUMNS) for path in segments[-_SEGMENTS_SAMPLED:]] if due else []
    samples = _samples([*stored, *coming], due, rules)
    new = [(outlet, phrases) for outlet, phrases in parallel_map(_learn, samples) if phrases]
    if new:
        for outlet, phrases in new:
            known[outlet] = known.get(outlet, frozenset()) | phrases
        _save(home, kind, known)
    rules.repeats = known
    if unapplied := newer(known, counts.applied):
        batches = {batch_number(path): path for path in archive.batches()}
        holding = table.index.newest_holding(keys_about(hashes=map(text_key, unapplied)))
        # The rows before a long stretch without the phrase were learned from in their time, and it was not theirs.
        is_just_learned = counts.is_counted and not newer(earlier, counts.applied)
        remake, quiet = partial(_remade_segment, unapplied, batches, rules, extracted), 0
        with closing(parallel_map(remake, holding)) as found:
            for segment, rows in found:
                quiet = quiet + 1 if rows is None else 0
                if rows is not None:
                    table.rewrite(segment, rows)
                    home.report.unlink(missing_ok=True)
                elif is_just_learned and quiet == _QUIET_SEGMENTS:
                    break
    counts.applied, counts.is_counted = known, True
    if added or unapplied:
        write_atomically(_counts_file(home, kind), msgspec.json.encode(counts))


def newer(known: Phrases, earlier: Phrases) -> dict[str, frozenset[str]]:
    return {outlet: new for outlet, phrases in known.items() if (new := phrases - earlier.get(outlet, frozenset()))}


def rows_holding(rows: pa.Table, phrases: Phrases) -> list[int]:
    finders = {outlet: Repeats(own) for outlet, own in phrases.items()}
    places = np.flatnonzero(pc.is_in(rows["outlet"], pa.array(finders, pa.string())))
    texts = zip(places.tolist(), *(rows[name].take(places).to_pylist() for name in ("outlet", "body")), strict=True)
    return [place for place, outlet, body in texts if finders[outlet].found_in(body)]


def remade(rows: pa.Table, batch: Path, phrases: Phrases, rules: Rules, extracted: Extracted) -> pa.Table:
    """A batch's rows before they are admitted, with these phrases cut too."""
    if not (places := rows_holding(rows, phrases)):
        return rows
    entries, order = _entries(batch, rows["capture"].take(places).to_pylist(), extracted), np.arange(len(rows))
    order[places] = len(rows) + np.arange(len(places))
    return pa.concat_tables([rows, make_rows(entries, rules)[0]]).take(order)


def _entries(batch: Path, captures: list[str], extracted: Extracted) -> list[Entry]:
    """A removal that was interrupted may have taken some of them out of the batch."""
    stored = {} if extracted.keys() >= set(captures) else {entry.id: entry for entry in reversed(read_batch(batch))}
    return [entry for capture in captures if (entry := extracted.get(capture) or stored.get(capture))]


def _remade_segment(
    phrases: Phrases, batches: dict[int, Path], rules: Rules, extracted: Extracted, segment: Path
) -> tuple[Path, pa.Table | None]:
    """Duplicates are not decided again. A row keeps its place, unless too little of its text is left."""
    if not (places := rows_holding(read_segment(segment, ["outlet", "body"]), phrases)):
        return segment, None
    rows = read_segment(segment)
    by_batch: dict[int, dict[str, int]] = defaultdict(dict)
    for place in places:
        by_batch[rows["batch"][place].as_py()][rows["capture"][place].as_py()] = place
    changes = {}
    for number in by_batch.keys() & batches.keys():
        for row in make_rows(_entries(batches[number], list(by_batch[number]), extracted), rules)[0].to_pylist():
            place = by_batch[number][row["capture"]]
            changes[place] = {name: value for name, value in row.items() if name not in _NOT_REMADE}
            if row["reason"] and not rows["reason"][place].is_valid:
                changes[place] |= {"reason": row["reason"], "detail": row["detail"]}
    return segment, with_changes(rows, changes) if changes else None


def _kept_by_outlet(rows: pa.Table) -> Counter[str]:
    return Counter(rows["outlet"].filter(rows["reason"].is_null()).to_pylist())


def _samples(tables: list[pa.Table], outlets: list[str], rules: Rules) -> Iterable[tuple[str, list[str], Language]]:
    """Spread evenly over each outlet's kept rows, in each of its languages.

    Later versions are left out: a correction that many stories get is no footer, and new stories will show a real one.
    """
    places: dict[tuple[str, str], list[tuple[pa.Table, int]]] = defaultdict(list)
    for rows in tables if outlets else ():
        is_first = pc.and_(rows["reason"].is_null(), pc.equal(rows["id"], rows["capture"]))
        wanted = np.flatnonzero(pc.and_(pc.is_in(rows["outlet"], pa.array(outlets)), is_first))
        names = zip(*(rows[name].take(wanted).to_pylist() for name in ("outlet", "language")), strict=True)
        for name, place in zip(names, wanted.tolist(), strict=True):
            places[name].append((rows, place))
    for (outlet, language), found in places.items():
        if len(found) >= _FEWEST and language in rules.languages:
            chosen = found[:: -(-len(found) // _SAMPLE)]
            yield outlet, [rows["body"][place].as_py() for rows, place in chosen], rules.languages[language]


def _learn(sample: tuple[str, list[str], Language]) -> tuple[str, set[str]]:
    return sample[0], learn(*sample[1:])


def _save(home: Home, kind: str, phrases: Phrases) -> None:
    write_atomically(repeats_file(home, kind), msgspec.json.format(msgspec.json.encode(phrases, order="deterministic")))


def repeats_file(home: Home, kind: str) -> Path:
    return home.archive / kind / "repeats.json"


def _counts_file(home: Home, kind: str) -> Path:
    return home.state / f"{kind}-repeats.json"
