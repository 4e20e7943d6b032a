"""Spreadsheets: xlsx, and with the same library xls and ods."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from corpusmill.tabular.columns import Columns
from corpusmill.tabular.grid import Line, grid_records, holds_prose
from corpusmill.tabular.source import Record, Unreadable

MAX_UNPACKED_BYTES = 1_000_000_000  # A sheet cannot be streamed: its texts sit in one shared table.
MAX_CELLS = 20_000_000  # Each takes 32 bytes, even an empty one between the table and a stray value far below it.
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]{0,100}><[^/]')


def workbook_records(stream: IO[bytes], columns: Columns) -> Iterator[Record]:
    """The rows of every visible sheet that has the required columns. A sheet of notes is passed over."""
    _check_size(stream)
    complaints = []
    found = False
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        for about in workbook.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            if sheet.start is None:
                continue
            try:
                lines = (Line(number, cells) for number, cells in enumerate(sheet.iter_rows(), start=1))
                records = grid_records(lines, columns, about.name)
            except Unreadable as error:
                complaint = Unreadable(f"in the sheet {about.name!r}, {error}")
                if sum(map(holds_prose, sheet.iter_rows())) > 2:
                    raise complaint from error
                complaints.append((sheet.height * sheet.width, complaint))
                continue
            found = True
            yield from records
    except CalamineError as error:
        raise Unreadable(f"this workbook cannot be read ({error}). Save it again as xlsx or CSV.") from error
    if not found:
        raise max(complaints, key=lambda pair: pair[0])[1] if complaints else Unreadable("the workbook is empty.")


def _check_size(stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Unreadable(f"this workbook unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV.")
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and _has_too_many_cells(archive, name):
                    raise Unreadable(
                        f"a sheet spans over {MAX_CELLS:,} cells. Delete any stray value far from the table, "
                        "or save it as CSV."
                    )
    stream.seek(0)


def _has_too_many_cells(archive: zipfile.ZipFile, name: str) -> bool:
    """The span that a sheet declares includes cells that are only formatted, so a large one is checked."""
    with archive.open(name) as sheet:
        if _span(_DIMENSION.findall(sheet.read(2000))) <= MAX_CELLS:
            return False
        sheet.seek(0)
        chunks = iter(lambda: sheet.read(1 << 22), b"")
        return _span(cell for chunk in chunks for cell in _FILLED_CELL.findall(chunk)) > MAX_CELLS


def _span(cells: Iterable[tuple[bytes, bytes]]) -> int:
    """The cells from A1 to the last column and the last row among these."""
    width = height = 0
    for letters, row in cells:
        width = max(width, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))))
        height = max(height, int(row))
    return width * height
