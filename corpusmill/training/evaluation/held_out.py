"""Which test documents a model was trained on. Another release or a file may hold them, and they would flatter it."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.records import Split
from corpusmill.training.release import Release

if TYPE_CHECKING:
    from corpusmill.training.evaluation.inputs import TextFile

_SHARED = 2 / 3  # Of a document's sentences, by length, must be in one training document.
_FEWEST_BYTES = 30  # A shorter text may be in both by chance.
_OTHER_ENDS = re.compile("[…。！？।။።؟]")
_OTHER_MARKS = re.compile("[\xa0«»\u2000-\u202f]")
_ENDS = b".!?\n"
_TO_LINES = bytes.maketrans(_ENDS, b"\n" * len(_ENDS))
_MARKS = (string.punctuation + string.whitespace).encode().translate(None, _ENDS)


class Seen(NamedTuple):
    """With `is_held_out` false, the scores cover training documents, and can decide nothing."""

    left_out: list[int]  # The numbers of the rows not to score.
    notes: list[str]
    is_held_out: bool = True


def seen_in_training(models: Iterable[Path | str], source: "Release | TextFile", split: Split) -> Seen:
    """What any of the models has seen is left out for all, so that their scores cover the same documents."""
    is_release, numbers, notes = isinstance(source, Release), set[int](), []
    count = source.size(split) if isinstance(source, Release) else len(source.rows)
    if is_release and split == "train":
        return Seen([], ["The train split is not held out, so its scores give no verdict."], is_held_out=False)
    searched: dict[str, set[int]] = {source.hash: set()}  # A release keeps its own splits apart.
    counts = {}
    for model in dict.fromkeys(map(str, models)):
        own = set[int]()
        for folder, record in ModelRecord.lineage(model):
            if record.release_hash not in searched:
                try:
                    searched[record.release_hash] = _seen(source, split, Release.of_model(record, folder))
                except CorpusmillError:
                    notes.append(
                        f"{model} may have been trained on these documents. "
                        f"To check that, its release must be at {record.release}."
                    )
                    continue
            own |= searched[record.release_hash]
        if own:
            counts[model], numbers = len(own), numbers | own
    told = [f"{model} was trained on {seen:,} of these documents" for model, seen in counts.items()]
    if not numbers or len(numbers) < count:
        return Seen(sorted(numbers), [f"{one}, so they are left out." for one in told] + notes)
    if is_release:
        raise CorpusmillError(f"{told[0]}, and none of the {split} split is held out. Give another `release=`.")
    return Seen([], [f"{one}. None is held out, so the scores give no verdict." for one in told], is_held_out=False)


def _seen(source: "Release | TextFile", split: Split, training: Release) -> set[int]:
    found = set()
    if isinstance(source, Release):
        bodies = list(source.bodies(split))
        # An article keeps its id when it is corrected. A folder from elsewhere may just number its rows.
        if source.label and training.label:
            ids = set(training.column("train", "id")) - {None}
            found = {number for number, key in enumerate(source.column(split, "id")) if key in ids}
    else:
        bodies = [row["body"] or "" for row in source.rows]
    trained_on = chain.from_iterable(training.rows("train", ["title", "body"]))
    texts = (f"{row['title'] or ''}\n{row['body'] or ''}" for row in trained_on)
    return found | set(contained(bodies, texts))


def contained(documents: Sequence[str], texts: Iterable[str]) -> Iterator[int]:
    """The numbers of the documents that are mostly within one of the texts, which are read once."""
    sentences = list(map(_sentences, documents))
    sizes = [sum(map(len, own)) for own in sentences]
    uses, holders = Counter(chain.from_iterable(sentences)), defaultdict(list)
    for number, own in enumerate(sentences):
        # A match must have one of the rarest sentences. A footer that all share would make all of them candidates.
        rest = sizes[number] if sizes[number] >= _FEWEST_BYTES else -1
        for sentence in sorted(own, key=lambda sentence: (uses[sentence], -len(sentence))):
            if rest >= _SHARED * sizes[number]:
                holders[sentence].append(number)
                rest -= len(sentence)
    found = set[int]()
    for theirs in map(_sentences, texts):
        for number in {number for sentence in holders.keys() & theirs for number in holders[sentence]} - found:
            if sum(map(len, sentences[number] & theirs)) >= _SHARED * sizes[number]:
                found.add(number)
                yield number


def _sentences(text: str) -> set[bytes]:
    """Without case, spaces and punctuation."""
    plain = _OTHER_MARKS.sub("", _OTHER_ENDS.sub(".", text.lower()))
    return set(plain.encode(errors="replace").translate(_TO_LINES, _MARKS).split())
