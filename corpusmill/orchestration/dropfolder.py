"""The drop folder: what is placed in `drop/KIND/LANGUAGE/` is imported once it is complete, and then moved aside."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock

from corpusmill.api.corpus import Corpus
from corpusmill.api.results import Imported
from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.orchestration.advice import for_dropped_file
from corpusmill.orchestration.endings import Ending, ending_of
from corpusmill.orchestration.tails import with_header
from corpusmill.progress import Progress, silent
from corpusmill.registry import DEFAULT_KIND, Kind, kinds
from corpusmill.warehouse.storage.import_log import ImportLog, logged_path

logger = logging.getLogger(__name__)

IMPORTED, REJECTED = "imported", "rejected"
_PHOTOS = "images"  # Beside a file, this folder holds its photos, so it stays where it is.
_IN_CORPUS = {"kept", "duplicate", "near_duplicate", "superseded"}
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload", ".download")
_REASON = ".reason.txt"
_MOVED = ".moved.json"
_PATIENCE = 40  # Times the quiet seconds: ten minutes, by default.
_WATCHED_SECONDS = 24 * 3600


def drop_folder(home: Home) -> Path:
    return home.root / "drop"


@dataclass(frozen=True)
class Delivery:
    """A file, or a folder of files that are imported together."""

    path: Path
    changed_at: float


class _Moved(NamedTuple):
    """A delivery that was moved aside. A writer that has it open goes on writing there."""

    name: str  # Where it was dropped.
    size: int
    written_at: float
    moved_at: float


def complete_deliveries(drop: Path, quiet_seconds: float) -> list[Delivery]:
    """Those that nothing has touched for a while, and that no process in sight still has open for writing.

    One that may end in the middle must be quiet for much longer. One that has grown since it was moved is due again.
    """
    now, photos_changed = time.time(), cache(_last_photo)
    quiet = [
        Delivery(path, changed_at)
        for path in (*_placed(drop, depth=3), *_grown(drop))
        if (changed_at := _last_change(path))
        and now - max(changed_at, photos_changed(path.parent)) >= quiet_seconds
        and (now - changed_at >= _PATIENCE * quiet_seconds or _ending(path, changed_at) == "whole")
    ]
    writing = _open_for_writing(drop.resolve()) if quiet else []
    return [one for one in quiet if not any(file.is_relative_to(one.path.resolve()) for file in writing)]


def _placed(folder: Path, depth: int) -> Iterator[Path]:
    """What lies `depth` folders down, and any file that was left higher up."""
    entries = set(folder.glob("[!.~]*"))
    for path in sorted(entries):
        if depth == 3 and path.name in (IMPORTED, REJECTED):
            continue
        if depth > 1 and path.is_dir():
            yield from _placed(path, depth - 1)
        elif path.name != _PHOTOS and not any(Path(f"{path}{suffix}") in entries for suffix in _UNFINISHED):
            yield path


def _last_change(path: Path) -> float | None:
    """None for what is plainly unfinished. The ctime is used since a copy can keep its source's mtime."""
    parts = list(path.rglob("*")) if path.is_dir() else [path]
    if not parts or any(part.name.lower().endswith(_UNFINISHED) for part in (path, *parts)):
        return None
    with suppress(FileNotFoundError):
        return max(part.lstat().st_ctime for part in parts)
    return None


def _ending(path: Path, changed_at: float) -> Ending:
    """Of a folder, that of the file which was written last."""
    with suppress(FileNotFoundError):
        return ending_of(max(_files(path), key=lambda file: file.lstat().st_ctime, default=path), changed_at)
    return "doubtful"


def _files(path: Path) -> list[Path]:
    return list(filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]))


def _written(path: Path) -> tuple[int, float]:
    """The bytes, and the time of the last write. Moving changes neither."""
    with suppress(FileNotFoundError):
        stats = [file.stat() for file in _files(path)]
        return sum(stat.st_size for stat in stats), max((stat.st_mtime for stat in stats), default=0)
    return 0, 0


def _recently_moved(drop: Path) -> dict[str, _Moved]:
    """By where each lies now."""
    with suppress(FileNotFoundError, ValueError):
        moved = {place: _Moved(*facts) for place, facts in json.loads((drop / _MOVED).read_bytes()).items()}
        return {place: one for place, one in moved.items() if one.moved_at > time.time() - _WATCHED_SECONDS}
    return {}


def _grown(drop: Path) -> Iterator[Path]:
    for place, moved in _recently_moved(drop).items():
        size, written_at = _written(drop / place)
        if size > moved.size or written_at > moved.written_at:
            yield drop / place


def _move_aside(drop: Path, name: Path, target: Path, written: tuple[int, float]) -> None:
    moved = _recently_moved(drop) | {str(target.relative_to(drop)): _Moved(str(name), *written, time.time())}
    write_atomically(drop / _MOVED, json.dumps(moved).encode())
    (drop / name).rename(target)


def _taken_back(drop: Path, delivery: Delivery) -> Delivery:
    """One that has grown since it was moved aside returns to where it was dropped."""
    if not (moved := _recently_moved(drop).get(str(delivery.path.relative_to(drop)))):
        return delivery
    Path(f"{delivery.path}{_REASON}").unlink(missing_ok=True)
    path = delivery.path.rename(_free_place(drop / moved.name))
    return Delivery(path, _last_change(path) or 0)


def _last_photo(folder: Path) -> float:
    try:
        return max((photo.lstat().st_ctime for photo in (folder / _PHOTOS).rglob("*")), default=0)
    except FileNotFoundError:  # One was renamed just now.
        return time.time()


def _open_for_writing(folder: Path) -> list[Path]:
    files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
    written = (Path(file.path) for file in files if getattr(file, "mode", "r") != "r")  # Only Linux tells the mode.
    return [file for file in written if file.is_relative_to(folder)]


@dataclass
class Outcome:
    files: int = 0
    kept: int = 0
    rejected: int = 0
    bad_files: int = 0
    reasons: list[str] = field(default_factory=list, compare=False)  # One for each bad file.
    subjects: set[tuple[str, str]] = field(default_factory=set, compare=False)  # Each kind and language.


def import_deliveries(home: Home, settings: Settings, quiet_seconds: float, progress: Progress = silent) -> Outcome:
    """Each is moved only after its import, which is safe to repeat, so a crash loses nothing and doubles nothing."""
    from corpusmill.warehouse.storage.rows import Rules

    corpus, drop, outcome = Corpus(home, settings=settings, progress=progress), drop_folder(home), Outcome()
    for delivery in complete_deliveries(drop, quiet_seconds):
        if _last_change(delivery.path) != delivery.changed_at:  # Its upload went on while another was imported.
            continue
        delivery = _taken_back(drop, delivery)
        name, written, reason = delivery.path.relative_to(drop), _written(delivery.path), None
        read = delivery.path
        if name.parts[0] in kinds():
            Rules.load(home, settings, name.parts[0])  # A mistake in the settings is not the file's fault.
        try:
            kind, language = _kind_and_language(name)
            if not (delivery.path.is_file() or delivery.path.is_dir()) or not os.access(delivery.path, os.R_OK):
                raise CorpusmillError("It is not a file or a folder that Airflow's user can read.")
            if _ending(delivery.path, delivery.changed_at) == "cut":
                raise CorpusmillError(
                    "It ends in the middle of a row, so its upload may have failed. "
                    "Send it again. If it is whole, end it with a line break."
                )
            outcome.subjects.add((kind, language))
            earlier = reversed(list(takewhile(Path.exists, _places(drop / IMPORTED / name))))
            with with_header(delivery.path, earlier) as read:
                result = corpus.import_files([read], language=language, kind=kind)
        except OSError:  # Such as a full disk, which is not the file's fault either.
            raise
        except Exception as error:  # Whatever it is, one file must not hold up the rest for ever.
            reason = str(error) if isinstance(error, CorpusmillError) else repr(error)
        else:
            outcome.kept += result.kept
            outcome.rejected += result.rejected
            logger.info("%s: kept %d, rejected %d.", name, result.kept, result.rejected)
            for warning in result.warnings:
                logger.warning("%s: %s", name, for_dropped_file(warning))
            reason = _why_nothing_was_stored(corpus, kinds()[kind], result)
        if _last_change(delivery.path) != delivery.changed_at:
            logger.info("%s changed while it was read, so it stays for another import.", name)
            continue
        target = _free_place(drop / (REJECTED if reason else IMPORTED) / name)
        # The next file of this name is another import, and is undone apart. A link is logged as its target.
        if name.parts[0] in kinds() and not read.is_symlink():
            with FileLock(home.state / f"{name.parts[0]}.lock"):
                ImportLog(home.archive / name.parts[0]).move(read, target)
        if reason:
            reason = for_dropped_file(reason)
            logger.error("%s: %s", name, reason)
            outcome.reasons.append(reason if name.name in reason else f"{name}: {reason}")
            write_atomically(Path(f"{target}{_REASON}"), f"{reason}\n".encode())
            outcome.bad_files += 1
        else:
            outcome.files += 1
        _move_aside(drop, name, target, written)
    return outcome


def _why_nothing_was_stored(corpus: Corpus, kind: Kind, result: Imported) -> str | None:
    """None if any of the delivery's documents is in the corpus, even if it was there before."""
    if result.kept:
        return None
    # Rows that were imported before may have been rejected then.
    reasons = _stored_reasons(corpus, kind, result.files) if result.known else result.reasons
    if reasons.keys() & _IN_CORPUS:
        return None
    counts = [f"{count:,} {reason}" for reason, count in {**reasons, "removed": result.removed}.items() if count]
    if not counts:
        return "It holds no documents."
    why = f"Every row was rejected ({', '.join(counts)}). `detail` in the view `{kind.rejects_view}` says why."
    return "\n".join([why, *result.warnings])


def _stored_reasons(corpus: Corpus, kind: Kind, files: list[Path | str]) -> dict[str, int]:
    import pyarrow as pa

    from corpusmill.warehouse.storage.fingerprints import id_text

    paths = {logged_path(Path(file)) for file in files}
    logged = (file for file in ImportLog(corpus.home.archive / kind.name).files() if file.path in paths)
    captures = pa.array((id_text(capture) for file in logged for capture, _ in file.rows()), pa.string())
    with corpus.connect() as sql:
        sql.register("own", pa.table({"capture": captures}))
        query = f"""SELECT reason, count(*) FROM (
            SELECT capture, 'kept' AS reason FROM {kind.view} UNION ALL SELECT capture, reason FROM {kind.rejects_view}
        ) SEMI JOIN own USING (capture) GROUP BY 1 ORDER BY 2 DESC, 1"""
        return dict(sql.execute(query).fetchall())


def _kind_and_language(name: Path) -> tuple[str, str]:
    if len(name.parts) != 3 or name.parts[0] not in kinds():
        raise CorpusmillError(
            "Its folder does not give its kind and language. Put it in drop/KIND/LANGUAGE/, "
            f"such as drop/{DEFAULT_KIND}/ro/. The kinds are {', '.join(kinds())}."
        )
    return name.parts[0], name.parts[1]


def _free_place(wanted: Path) -> Path:
    wanted.parent.mkdir(parents=True, exist_ok=True)
    return next(place for place in _places(wanted) if not place.exists())


def _places(wanted: Path) -> Iterator[Path]:
    return (wanted.with_name(f"{number}-{wanted.name}") if number > 1 else wanted for number in count(1))
