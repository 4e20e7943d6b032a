import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.languages import find_language, load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Capture, ImportedRow
from corpusmill.registry import find_kind
from corpusmill.tabular import first_bytes
from corpusmill.tabular.source import MissingColumn
from corpusmill.warehouse.imports.advice import why_rejected
from corpusmill.warehouse.imports.articles import ArticleFiles
from corpusmill.warehouse.imports.inputs import Input, Inputs
from corpusmill.warehouse.imports.naming import OutletNames
from corpusmill.warehouse.imports.options import ImportOptions, fields_of
from corpusmill.warehouse.imports.rows import Findings, TableImport
from corpusmill.warehouse.imports.staging import import_documents
from corpusmill.warehouse.storage.store import Tally

_PROSE = re.compile(r'(?:[^\s",;|]++[,;]? ){25}|[^\x00-\x7f]{80}')
_PHOTOS_TO_DOUBT_FOLDER = 20
_FILES_SHOWN, _COLUMNS_SHOWN = 5, 12
_WARNINGS = {
    "bad_rows": "Rows that could not be read, kept in `rejects` as bad_row",
    "unread_dates": "Dates that could not be read, kept in the column `unread_date`",
    "missing_photos": "Photos that were not found (`images=` names their folder)",
    "stray_tables": "Tables that hold no texts, passed over",
    "notes": "Files that are named like notes or licences, passed over (name one to import it)",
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
    """Import files, and those in folders and archives. If any one cannot be read, nothing changes."""
    language = find_language(options.language, load_languages(settings))
    names = OutletNames(load_outlets(settings))
    if options.images and not options.images.is_dir():
        raise CorpusmillError(f"`images=` needs a folder, and {options.images} is not one.")
    paths, findings = list(map(Path, paths)), Findings()
    read: list[Path] = []

    @lru_cache(maxsize=1)
    def full_path(path: Path) -> str:
        return os.fsencode(path.resolve()).decode(errors="replace")

    def documents(inputs: list[Input], scratch: Path) -> Iterator[ImportedRow | Capture]:
        singles = [one for one in inputs if one.form in ("text", "page")]
        articles = ArticleFiles(singles, options, language, names, findings, scratch)
        tables = {one for one in singles if one.form == "text" and articles.is_table(one)}
        singles[:] = (one for one in singles if one not in tables)
        refusals, is_prose = [], find_kind(options.kind).pages  # A table of verse looks like any list.
        for one in (one for one in inputs if one.form in ("table", "warc") or one in tables):
            if singles and one.form != "warc" and articles.take_list(one):
                continue
            read.append(one.path)
            if one.form == "warc":
                from corpusmill.warehouse.imports.captures import read_captures

                names.check_sites(options.only_outlets)
                yield from read_captures(one.file, options, names, findings.counts, settings)
                continue
            try:
                yield from TableImport(one.file, options, language, names, findings, scratch)
            except CorpusmillError as error:
                if not (is_prose and _is_stray(error, one)):
                    raise
                refusals.append(error)
                read.pop()
                findings.add("stray_tables", str(one.path))
        for one in singles:
            read.append(one.path)
            yield from articles.read(one)
        if refusals and not read:
            raise refusals[0]
        missing = findings.counts["missing_photos"]
        # Importing again would not add them, since the rows would be known by then.
        if options.images and missing >= _PHOTOS_TO_DOUBT_FOLDER and not findings.counts["photos"]:
            raise CorpusmillError(
                f"None of the {missing:,} photos was found. Check `images=`. {findings.first['missing_photos']}."
            )

    with tempfile.TemporaryDirectory(prefix="corpusmill-import-") as scratch:
        inputs = Inputs(home, Path(scratch))
        try:
            tally = import_documents(
                home,
                settings,
                options.kind,
                documents(inputs.find(paths), Path(scratch)),
                progress=progress,
                current_file=lambda: full_path(read[-1]),
                only_language=options.only_language,
            )
        except CorpusmillError as error:
            error.args = (inputs.as_given(str(error)),)
            raise
    for note in inputs.passed_over:
        findings.add("notes", str(note))
    tally.skipped += findings.counts["other_languages"]
    warnings = [
        f"{_WARNINGS[what]}: {findings.counts[what]:,}. First: {inputs.as_given(first)}"
        for what, first in findings.first.items()
    ]
    warnings += (advice := why_rejected(tally, language, options.kind))
    doubts = _doubts(tally, findings, options)
    if doubts or (advice and tally.reasons.keys() & {"language", "non_latin", "too_short", "bad_row"}):
        undo = shlex.join(["corpusmill", "remove", "--undo-import", *map(str, paths[:_FILES_SHOWN])])
        warnings += [*doubts, f"To import afresh, first run: {undo}{' ...' if paths[_FILES_SHOWN:] else ''}"]
    return ImportResult(read, tally, findings.counts["other_outlets"], warnings)


def _doubts(tally: Tally, findings: Findings, options: ImportOptions) -> list[str]:
    """Signs that the command lacked a mapping."""
    doubts = []
    absent = [name for name in ("title", "published_at", "url") if name not in findings.columns]
    others = sorted(findings.columns - fields_of(options.kind).keys())
    if tally.kept and find_kind(options.kind).pages and absent and others:
        doubts.append(
            f"No column was found for {' or '.join(absent)}. If one of the others holds it "
            f'({", ".join(others[:_COLUMNS_SHOWN])}), give `mapping={{"{absent[0]}": "COLUMN"}}`.'
        )
    return doubts


def _is_stray(error: CorpusmillError, table: Input) -> bool:
    """Whether a table that was refused only lies beside the articles, as a list of addresses or of counts does."""
    if table.folders is None:
        return False
    start = first_bytes(table.file, 1 << 18)
    if not start.strip(b"[]{} \r\n"):
        return True
    is_text = b"\0" not in start
    return isinstance(error.__cause__, MissingColumn) and is_text and not _PROSE.search(start.decode(errors="ignore"))
