import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.parallel import Executor
from corpusmill.progress import Progress, silent
from corpusmill.registry import find_kind
from corpusmill.tabular import first_bytes
from corpusmill.tabular.source import MissingColumn
from corpusmill.warehouse.cluster import open_cluster
from corpusmill.warehouse.imports.advice import why_rejected
from corpusmill.warehouse.imports.articles import ArticleFiles
from corpusmill.warehouse.imports.inputs import WEB_DOWNLOADS, Input, Inputs
from corpusmill.warehouse.imports.naming import OutletNames, spellings_of_one
from corpusmill.warehouse.imports.options import ImportOptions, fields_of
from corpusmill.warehouse.imports.packing import Packed, Read, pack
from corpusmill.warehouse.imports.remote import Remote, as_text, is_remote
from corpusmill.warehouse.imports.rows import Findings, TableImport
from corpusmill.warehouse.imports.staging import take_in
from corpusmill.warehouse.storage.store import Store, Tally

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
    files: list[Path | str]  # An address is text, without its credentials.
    tally: Tally
    other_outlets: int  # Documents left out by the choice of outlets.
    warnings: list[str]


def import_files(
    home: Home,
    settings: Settings,
    paths: Iterable[Path | str],
    options: ImportOptions,
    progress: Progress = silent,
    cluster: str | None = None,
) -> ImportResult:
    """Import files, and those in folders and archives, here or at addresses. If one cannot be read, nothing changes."""
    language = find_language(options.language, load_languages(settings))
    names = OutletNames(load_outlets(settings))
    if options.images and not options.images.is_dir():
        raise CorpusmillError(f"`images=` needs a folder, and {options.images} is not one.")
    given = [Remote.parse(str(path)) if is_remote(path) else Path(path) for path in paths]
    outcome = _Outcome()

    def read(executor: Executor, folder: Path) -> Iterator[Read]:
        own = Settings({name: table for name, table in settings.tables.items() if name in ("languages", "outlets")})
        return _Reader(own, options, language, names, folder).read_all(found, executor, outcome)

    with tempfile.TemporaryDirectory(prefix="corpusmill-import-") as scratch:
        inputs = Inputs(home, Path(scratch), has_photos=bool(options.images))
        try:
            found = inputs.find(given)
            store = Store(home, settings, options.kind)
            with open_cluster(cluster, home, settings) as executor:
                take_in(store, read, executor, progress=progress, only_language=options.only_language)
        except CorpusmillError as error:
            error.args = (inputs.as_given(str(error)),)
            raise
    tally, findings = sum(store.tallies.values(), Tally()), outcome.findings
    for note in inputs.passed_over:
        findings.add("notes", as_text(note))
    tally.skipped += findings.counts["other_languages"]
    warnings = [
        f"{_WARNINGS[what]}: {findings.counts[what]:,}. First: {inputs.as_given(first)}"
        for what, first in findings.first.items()
    ]
    if spellings := spellings_of_one(store.tallies):
        warnings.append(
            f"These names are stored as different outlets: {', '.join(map(repr, spellings[:_COLUMNS_SHOWN]))}. "
            "To join them, give an outlet in corpusmill.toml one of them as an alias (`aliases`), "
            "and run `corpusmill rebuild`."
        )
    warnings += (advice := why_rejected(tally, language, options.kind))
    doubts = _doubts(tally, findings, options)
    if doubts or (advice and tally.reasons.keys() & {"language", "non_latin", "too_short", "bad_row"}):
        undo = shlex.join(["corpusmill", "remove", "--undo-import", *map(str, given[:_FILES_SHOWN])])
        warnings += [*doubts, f"To import afresh, first run: {undo}{' ...' if given[_FILES_SHOWN:] else ''}"]
    files = [as_text(path) if is_remote(path) else path for path in outcome.read]
    return ImportResult(files, tally, findings.counts["other_outlets"], warnings)


@dataclass
class _Outcome:
    findings: Findings = field(default_factory=Findings)
    read: list[Path] = field(default_factory=list)
    refusals: list[CorpusmillError] = field(default_factory=list)  # Of tables that only lay beside the articles.


@dataclass(frozen=True)
class _Reader:
    settings: Settings
    options: ImportOptions
    language: Language
    names: OutletNames
    folder: Path  # For packed documents and embedded photos.

    def read_all(self, inputs: list[Input], executor: Executor, outcome: _Outcome) -> Iterator[Read]:
        options, findings = self.options, outcome.findings
        singles = [one for one in inputs if one.form in ("text", "page")]
        articles = ArticleFiles(singles, options, self.language, self.names, findings, self.folder)
        tables = {one for one in singles if one.form == "text" and articles.is_table(one)}
        singles[:] = (one for one in singles if one not in tables)
        files = (one for one in inputs if one.form in ("table", "warc") or one in tables)
        files = (one for one in files if not (singles and one.form != "warc" and articles.take_list(one)))
        # Passing over a WARC's pages is most of the work, where few are wanted.
        are_warcs_sent = executor.shares_disk and bool(options.only_language or options.only_outlets)
        for is_sent, group in groupby(files, lambda one: bool(one.remote) or (are_warcs_sent and one.form == "warc")):
            alike = list(group)
            if is_sent and (alike[0].remote or alike[1:]):
                at_once = WEB_DOWNLOADS if any(one.remote and one.remote.is_web for one in alike) else None
                for packed, own in executor.map(self._read_whole, alike, at_once):
                    findings.extend(own.findings)
                    outcome.read += own.read
                    outcome.refusals += own.refusals
                    yield from packed
            else:
                for one in alike:
                    yield from self._read(one, executor, outcome)
        for one in singles:
            outcome.read.append(one.path)
            yield from ((one.origin, document) for document in articles.read(one))
        if outcome.refusals and not outcome.read:
            raise outcome.refusals[0]
        missing = findings.counts["missing_photos"]
        # Importing again would not add them, since the rows would be known by then.
        if options.images and missing >= _PHOTOS_TO_DOUBT_FOLDER and not findings.counts["photos"]:
            raise CorpusmillError(
                f"None of the {missing:,} photos was found. Check `images=`. {findings.first['missing_photos']}."
            )

    def _read(self, one: Input, executor: Executor | None, outcome: _Outcome) -> Iterator[Any]:
        """Without an executor, this gives only loose documents."""
        options, findings, origin = self.options, outcome.findings, one.origin
        if one.form == "warc":
            from corpusmill.warehouse.imports.captures import read_captures

            self.names.check_sites(options.only_outlets)
            captures = read_captures(one.file, options, self.names, findings.counts, self.settings)
            yield from ((origin, capture) for capture in captures)
        else:
            try:
                table = TableImport(one.file, options, self.language, self.names, findings, self.folder)
                yield from table.spread(executor, origin) if executor else ((origin, row) for row in table)
            except CorpusmillError as error:
                if not (find_kind(options.kind).pages and _is_stray(error, one)):  # Verse looks like any list.
                    raise
                outcome.refusals.append(error)
                findings.add("stray_tables", as_text(one.path))
                return
        outcome.read.append(one.path)

    def _read_whole(self, one: Input) -> tuple[list[Packed], _Outcome]:
        """In a worker, which downloads the file if it is remote."""
        outcome, name = _Outcome(), as_text(one.path)
        self.folder.mkdir(parents=True, exist_ok=True)
        # Beside the packed files, so that what a killed worker leaves is deleted with them.
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            one = one.downloaded(Path(scratch)) if one.remote else one

            def as_given(message: object) -> str:
                return str(message).replace(str(one.file), name).replace(str(one.file.parent), name.rpartition("/")[0])

            try:
                packed = list(pack(self._read(one, None, outcome), self.folder, compress=True))
            except CorpusmillError as error:
                error.args = (as_given(error),)
                raise
        outcome.findings.first = {what: as_given(first) for what, first in outcome.findings.first.items()}
        outcome.refusals = [CorpusmillError(as_given(refusal)) for refusal in outcome.refusals]
        return packed, outcome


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
