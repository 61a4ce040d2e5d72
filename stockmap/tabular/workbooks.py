"""Reading of spreadsheet workbooks into one grid per sheet."""

import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from typing import IO
from xml.parsers import expat

from stockmap.tabular import size_limits
from stockmap.tabular.cell_currencies import read_cell_currencies
from stockmap.tabular.delimited import parse_delimited_lines
from stockmap.tabular.grid import Grid
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

# A larger workbook is a table of prices or a broker's export, not a list that a person formatted.
_MAX_STYLED_BYTE_COUNT = 2_000_000


def read_workbook(name: str, file: IO[bytes]) -> list[Grid]:
    """Return a grid for each visible, non-empty worksheet.

    Raises:
        InputError: The workbook is corrupt, password-protected or too large.
    """
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        signs = {}
        if zipfile.is_zipfile(file) and _check_unpacked_size(name, file) < _MAX_STYLED_BYTE_COUNT:
            signs = read_cell_currencies(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
                and sheet.typ == SheetTypeEnum.WorkSheet
            ]
        grids = []
        for sheet in (sheet for sheet in sheets if sheet.start):
            size_limits.SHEET_CELL_LIMIT.check(sheet.height * sheet.width, name)
            title = f"{name} [{sheet.name}]" if len(sheets) > 1 else name
            rows: Iterable[Iterable[str]] = (map(_format_cell, row) for row in sheet.iter_rows())
            if sheet_signs := signs.get(sheet.name):
                assert sheet.start
                rows = [
                    [
                        sheet_signs.get((row, column), "") + text
                        for column, text in enumerate(cells, sheet.start[1])
                    ]
                    for row, cells in enumerate(rows)
                ]
            grid = Grid.from_rows(title, rows, "\t")
            if grid.width == 1:  # A CSV file opened with the wrong separator has one column.
                grid = parse_delimited_lines(
                    title, (grid.get_cell(row, 0) for row in range(len(grid)))
                )
            grids.append(replace(grid, sheet_name=sheet.name, line_label="row"))
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A Rust panic in calamine does not derive from Exception.
        raise InputError(
            tr(
                "{file_name} does not open as a workbook: it is damaged or has a password "
                "({cause}).",
                file_name=name,
                cause=error,
            )
        ) from error
    return grids


def _check_unpacked_size(name: str, file: IO[bytes]) -> int:
    """Return the workbook's uncompressed size, after checking it and its sheets' extents.

    Calamine stores a sheet as a dense rectangle, so one distant value can exhaust memory. A
    sheet's declared dimension also covers formatted empty cells, so it is only an upper bound.
    """
    with zipfile.ZipFile(file) as archive:
        byte_count = sum(part.file_size for part in archive.infolist())
        size_limits.BYTE_LIMIT.check(byte_count, name)
        for part in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                with archive.open(part) as sheet:
                    dimension = re.search(rb'dimension ref="\w+:([A-Z]+\d+)"', sheet.read(4096))
                    row, column = _parse_reference(dimension[1].decode()) if dimension else (0, 0)
                    if row * column > size_limits.SHEET_CELL_LIMIT.maximum:
                        sheet.seek(0)
                        _check_value_extent(name, sheet)
    return byte_count


def _check_value_extent(name: str, sheet: IO[bytes]) -> None:
    """Check the rectangle from A1 to the last row and column that have a value in `sheet`."""
    reference = ""
    row_count = column_count = 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal reference, row_count, column_count
        tag = tag.rpartition(":")[2]
        if tag == "c":
            reference = attributes.get("r", "")
        elif tag in ("v", "is") and reference:
            row, column = _parse_reference(reference)
            row_count, column_count = max(row_count, row), max(column_count, column)
            size_limits.SHEET_CELL_LIMIT.check(row_count * column_count, name)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    parser.ParseFile(sheet)


def _parse_reference(reference: str) -> tuple[int, int]:
    """Return the one-based row and column of a cell reference such as AZ12."""
    letters = reference.rstrip("0123456789")
    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))
    return int(reference.removeprefix(letters)), column


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # Pad three decimals to four, so that the point in 1.234 is not parsed as digit grouping.
    return text + "0" if text[-4:-3] == "." else text
