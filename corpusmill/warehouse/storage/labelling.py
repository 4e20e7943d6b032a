"""The classifiers that the archive keeps, one for each language, and applying them to the stored rows.

New rows get their predictions from a step, and so does a rebuild.
"""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.files import discard_scratch, sync, write_atomically, writing_to
from corpusmill.parallel import parallel_map
from corpusmill.progress import Progress, counter, silent
from corpusmill.transforms.classifier import Classifier
from corpusmill.warehouse.storage.prepare import undecided, with_columns
from corpusmill.warehouse.storage.segments import read_segment

if TYPE_CHECKING:
    from corpusmill.warehouse.storage.store import Store

_PREDICTED = ("predicted_category", "predicted_confidence")
_REMEDY = "Run `corpusmill label` again with its model, or with `clear=`."

Stamp = tuple[tuple[Path, int, int], ...]


def classifiers_stamp(home: Home, kind: str) -> Stamp:
    """It changes whenever a classifier does."""
    files = ((file, file.stat()) for file in sorted(_folder(home, kind).glob("[!.]*.npz")))
    return tuple((file, status.st_ino, status.st_mtime_ns) for file, status in files)


def load_classifiers(home: Home, kind: str) -> Mapping[str, Classifier] | None:
    """By language. It is the same object until one of them changes."""
    return _load(classifiers_stamp(home, kind))


@lru_cache(maxsize=1)
def _load(stamp: Stamp) -> Mapping[str, Classifier] | None:
    return {unquote(file.stem): Classifier.from_bytes(file.read_bytes(), file, _REMEDY) for file, *_ in stamp} or None


def set_classifier(store: "Store", classifier: Classifier | None, progress: Progress = silent) -> None:
    """Use it for its languages, in stored rows and later ones. None takes every classifier away."""
    folder = _folder(store.home, store.kind)
    with writing_to(store.home.root), store.lock:
        discard_scratch(folder)
        changes: dict[Path, bytes | None] = dict.fromkeys(folder.glob("*.npz"))
        if classifier:
            data = classifier.to_bytes()
            files = (folder / f"{quote(language, safe='')}.npz" for language in classifier.about.languages)
            changes = {file: data for file in files if not file.exists() or file.read_bytes() != data}
        if changes:
            write_atomically(_unfinished(store), b"")
            for file, contents in changes.items():
                if contents:
                    write_atomically(file, contents)
                else:
                    file.unlink()
            sync(folder)
        with store.writing(progress=progress):  # Every writer begins with `finish_labelling`.
            pass


def finish_labelling(store: "Store", progress: Progress = silent) -> None:
    """Bring the stored rows level with the classifiers, if those have changed. The caller holds the lock."""
    if not _unfinished(store).exists():
        return
    segments, advance = store.table.segments.paths(), counter(progress, "Labelling")
    predictions = parallel_map(partial(_predict_segment, store.home, store.kind), segments)
    with store.replacement(store.table.segments.schema(), keep_extra_columns=True) as table:
        for segment, columns in zip(segments, predictions, strict=True):
            table.copy(rows := with_columns(read_segment(segment), **{name: columns[name] for name in _PREDICTED}))
            advance(len(rows))
    _unfinished(store).unlink()


def with_predictions(rows: pa.Table, home: Home, kind: str) -> pa.Table:
    """As the step gives them: to rows that passed the filters, since a copy may later take an article's place."""
    classifiers = load_classifiers(home, kind) or {}
    answers = [
        classifiers[row["language"]].predict(row["title"], row["body"])
        if row["language"] in classifiers and (row["reason"] in (None, "notice") or row["steps"])
        else (None, None)
        for row in undecided(rows).select(["language", "title", "body", "reason", "steps"]).to_pylist()
    ]
    return with_columns(rows, **{name: [one[place] for one in answers] for place, name in enumerate(_PREDICTED)})


def count_predictions(store: "Store", languages: tuple[str, ...]) -> dict[str, int]:
    """How many kept rows of these languages each class was given to."""
    counts = Counter[str]()
    with store.lock:
        for segment in store.table.segments.paths():
            rows = read_segment(segment, ["language", "reason", "predicted_category"]).to_pylist()
            kept = (row for row in rows if not row["reason"] and row["language"] in languages)
            counts.update(filter(None, (row["predicted_category"] for row in kept)))
    return dict(counts.most_common())


def _predict_segment(home: Home, kind: str, segment: Path) -> pa.Table:
    return with_predictions(read_segment(segment), home, kind).select(_PREDICTED)


def _folder(home: Home, kind: str) -> Path:
    return home.archive / kind / "classifiers"


def _unfinished(store: "Store") -> Path:
    """It is there from before a classifier changes until the table has followed."""
    return _folder(store.home, store.kind) / "unfinished"
