import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Capture, ImportedRow
from corpusmill.registry import find_kind
from corpusmill.tabular import first_bytes
from corpusmill.warehouse.imports.naming import OutletNames
from corpusmill.warehouse.imports.options import ImportOptions, fields_of
from corpusmill.warehouse.imports.rows import Findings, TableImport
from corpusmill.warehouse.imports.staging import import_documents
from corpusmill.warehouse.storage.store import Tally

_DATA_FILE = re.compile(
    r"[^.~].*\.(?:(?:jsonl?|ndjson|csv|tsv|parquet|xlsx?|ods|warc)(?:\.(?:gz|bz2|xz|zst|zip))?)", re.IGNORECASE
)
_DESCRIPTIONS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "manifest.json", "state.json"}
_PHOTOS_TO_DOUBT_FOLDER = 20
_FILES_SHOWN, _COLUMNS_SHOWN = 5, 12
_WARNINGS = {
    "bad_rows": "Rows that could not be read, kept in `rejects` as bad_row",
    "unread_dates": "Dates that could not be read, kept in the column `unread_date`",
    "missing_photos": "Photos that were not found (`images=` names their folder)",
}


@dataclass(frozen=True)
class ImportResult:
    files: list[Path]
    tally: Tally
    other_outlets: int  # Documents left out by the choice of outlets.
    warnings: list[str]


def import_files(
    home: Home,
    settings: Settings,
    paths: Iterable[Path],
    options: ImportOptions,
    progress: Progress = silent,
) -> ImportResult:
    """Import files, and the data files in folders. If any one cannot be read, nothing changes."""
    language = find_language(options.language, load_languages(settings))
    names = OutletNames(load_outlets(settings))
    if options.images and not options.images.is_dir():
        raise CorpusmillError(f"`images=` needs a folder, and {options.images} is not one.")
    files = list(dict.fromkeys(file for path in paths for file in _data_files(Path(path), home)))
    warcs = {file for file in files if first_bytes(file, 5) == b"WARC/"}
    if warcs:
        names.check_sites(options.only_outlets)
    findings = Findings()
    reading: list[str] = []

    def documents(scratch: Path) -> Iterator[ImportedRow | Capture]:
        for file in files:
            reading.append(os.fsencode(file.resolve()).decode(errors="replace"))
            if file in warcs:
                from corpusmill.warehouse.imports.captures import read_captures

                yield from read_captures(file, options, names, findings.counts, settings)
            else:
                yield from TableImport(file, options, language, names, findings, scratch)
        missing = findings.counts["missing_photos"]
        # Importing again would not add them, since the rows would be known by then.
        if options.images and missing >= _PHOTOS_TO_DOUBT_FOLDER and not findings.counts["photos"]:
            raise CorpusmillError(
                f"None of the {missing:,} photos was found. Check `images=`. {findings.first['missing_photos']}."
            )

    with tempfile.TemporaryDirectory(prefix="corpusmill-import-") as scratch:
        tally = import_documents(
            home,
            settings,
            options.kind,
            documents(Path(scratch)),
            progress=progress,
            current_file=lambda: reading[-1],
            only_language=options.only_language,
        )
    tally.skipped += findings.counts["other_languages"]
    warnings = [
        f"{_WARNINGS[what]}: {findings.counts[what]:,}. First: {first}" for what, first in findings.first.items()
    ]
    if doubts := _doubts(tally, findings, options, language):
        undo = shlex.join(["corpusmill", "remove", "--undo-import", *map(str, files[:_FILES_SHOWN])])
        warnings += [*doubts, f"To import afresh, first run: {undo}{' ...' if files[_FILES_SHOWN:] else ''}"]
    return ImportResult(files, tally, findings.counts["other_outlets"], warnings)


def _doubts(tally: Tally, findings: Findings, options: ImportOptions, language: Language) -> list[str]:
    """Signs that the command was given the wrong language, or lacked a mapping."""
    doubts = []
    if tally.reasons["language"] > tally.kept and not options.only_language:
        doubts.append(
            f"Most texts are not in {language.name}: check `language=`. `detail` in `rejects` tells what they are."
        )
    absent = [name for name in ("title", "published_at", "url") if name not in findings.columns]
    others = sorted(findings.columns - fields_of(options.kind).keys())
    if tally.kept and find_kind(options.kind).pages and absent and others:
        doubts.append(
            f"No column was found for {' or '.join(absent)}. If one of the others holds it "
            f'({", ".join(others[:_COLUMNS_SHOWN])}), give `mapping={{"{absent[0]}": "COLUMN"}}`.'
        )
    return doubts


def _data_files(path: Path, home: Home) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A release, or any data set laid out for the Hub, keeps its rows here and its descriptions beside.
    if any(path.glob("data/train-*.parquet")):
        path /= "data"
    files = [
        file
        for file in sorted(path.rglob("*"))
        if _DATA_FILE.fullmatch(file.name)
        and file.name not in _DESCRIPTIONS
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.is_file()
        and not any(file.resolve().is_relative_to(own) for own in (home.archive, home.tables, home.state))
    ]
    if not files:
        raise CorpusmillError(f"The folder {path} holds no JSON, JSON Lines, CSV, Parquet, spreadsheet or WARC file.")
    return files
