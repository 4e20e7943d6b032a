"""Which files held each imported row. A row is stored once, so undoing one file must leave what another holds too."""

import os
import time
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically

_FILES_SHOWN = 10


class ImportedFile(Struct):
    path: str  # In full, or only the name where the rows came from no file.
    captures: bytearray = bytearray()  # Both are arrays of 64-bit numbers.
    lines: bytearray = bytearray()

    @property
    def name(self) -> str:
        return PurePath(self.path).name

    def add(self, capture: int, line: int) -> None:
        self.captures += capture.to_bytes(8, "little")
        self.lines += line.to_bytes(8, "little")

    def rows(self) -> Iterable[tuple[int, int]]:
        return zip(array("Q", self.captures), array("Q", self.lines), strict=True)


class ImportLog:
    """A file in the archive for each import, named by its content."""

    def __init__(self, archive: Path) -> None:
        self._folder = archive / "imports"

    def add(self, files: list[ImportedFile]) -> None:
        if files:
            data = msgspec.msgpack.encode(files)
            write_atomically(self._folder / f"{xxh3_64_hexdigest(data)}.msgpack", data)

    def files(self) -> Iterable[ImportedFile]:
        return (file for _, files in self._imports() for file in files)

    def forget(self, paths: Collection[str]) -> None:
        for record, files in self._imports():
            if len(others := [file for file in files if file.path not in paths]) < len(files):
                self.add(others)
                record.unlink()

    def move(self, old: Path, new: Path) -> None:
        """Follow a file or a folder to its new place. Rows know a file by its name, so that stays the path's end."""
        source, target = (PurePath(logged_path(path)) for path in (old, new))
        for record, files in self._imports():
            if moved := [file for file in files if PurePath(file.path).is_relative_to(source)]:
                for file in moved:
                    place = target / PurePath(file.path).relative_to(source)
                    file.path = str(place if place.name == file.name else place / file.name)
                self.add(files)
                record.unlink()

    def note_undo(self) -> None:
        write_atomically(self._folder / "undone", repr(time.time()).encode())

    def undone_at(self) -> float:
        """When rows were last undone, or 0. A crawl may have passed over their addresses until then."""
        with suppress(OSError, ValueError):
            return float((self._folder / "undone").read_bytes())
        return 0

    def _imports(self) -> Iterable[tuple[Path, list[ImportedFile]]]:
        for record in sorted(self._folder.glob("*.msgpack")):
            try:
                yield record, msgspec.msgpack.decode(record.read_bytes(), type=list[ImportedFile])
            except msgspec.DecodeError as error:
                raise CorpusmillError(
                    f"{record} is damaged ({error}). Restore it from a backup, or delete it: "
                    "its files are then known only by their names."
                ) from error


def logged_path(path: Path) -> str:
    return os.fsencode(path.resolve()).decode(errors="replace")


def find_imports(target: str, imported: Collection[str]) -> set[str]:
    """The file that the user means, or all that came from a folder or a zip."""
    given, inside = Path(target).expanduser(), defaultdict[PurePath, set[str]](set)
    for path in imported:
        for folder in PurePath(path).parents[:-1]:
            inside[folder].add(path)
    if target.strip() and given.resolve() in inside:
        return inside[given.resolve()]
    if any(PurePath(path).name == given.name for path in imported) or all(one.name != given.name for one in inside):
        return {_find(target, imported)}
    return inside[PurePath(_find(target, list(map(str, inside))))]


def _find(target: str, imported: Collection[str]) -> str:
    """The one of the imported paths that the user means."""
    given = Path(target).expanduser()
    if str(given.resolve()) in imported:
        return str(given.resolve())
    same_name = sorted(path for path in imported if PurePath(path).name == given.name)
    found = [path for path in same_name if PurePath(path).parts[-len(given.parts) :] == given.parts]
    # One that was recorded by its name alone, or that has been moved since.
    found = found or [path for path in same_name if path == given.name or (given.exists() and not Path(path).exists())]
    if len(found) > 1:
        raise CorpusmillError(f"`{target}` could be {' or '.join(found[:_FILES_SHOWN])}. Give its whole path.")
    if not found:
        known = same_name or sorted({PurePath(path).name for path in imported})
        shown = ", ".join(known[:_FILES_SHOWN]) + (" and more" if known[_FILES_SHOWN:] else "")
        raise CorpusmillError(f"No stored row is from the file `{target}`. The files are: {shown or 'none'}.")
    return found[0]
