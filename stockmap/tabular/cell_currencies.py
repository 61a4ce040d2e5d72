"""The currencies that an xlsx workbook shows only through the number formats of its cells."""

import re
import zipfile
from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import IO, Any
from xml.etree import ElementTree

from stockmap.tabular.currency_symbols import CURRENCY_SIGN_REGEX
from stockmap.tabular.headers import HOLDING_HEADINGS, propose_role

type SignsByCell = dict[tuple[int, int], str]  # by zero-based row and column

# A sign is written as in [$€-407], "CHF" or £. A lone $ is read as it is without a format.
_SIGN_PATTERN = re.compile(r'\[\$([^\]-]+)|"\s*([^"\s]+)\s*"|([£€¥₩₹])')


def read_cell_currencies(file: IO[bytes]) -> dict[str, SignsByCell]:
    """Return the currency signs of the numbers on each sheet, by its name."""
    with zipfile.ZipFile(file) as archive:
        has_styles = "xl/styles.xml" in archive.namelist()
        styles = ElementTree.fromstring(archive.read("xl/styles.xml")) if has_styles else None
    formats = styles.iterfind("{*}numFmts/*") if styles is not None else ()
    if not any(_find_sign(item.get("formatCode", "")) for item in formats):
        return {}
    from openpyxl import load_workbook  # Calamine does not report formats, and this is slow.

    try:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    except TypeError, ValueError:  # openpyxl rejects some styles that Excel and Calamine accept.
        return {}
    for sheet in sheets:
        sheet.reset_dimensions()  # Declared ones may cover millions of empty cells.
    return {sheet.title: _read_signs(chain.from_iterable(sheet.iter_rows())) for sheet in sheets}


def _read_signs(cells: Iterable[Any]) -> SignsByCell:
    """Return the signs of one sheet. A column of currencies or a heading overrules a format."""
    signs = {}
    headed_columns = set()
    for cell in cells:
        if isinstance(cell.value, str):
            match = HOLDING_HEADINGS.match_heading(cell.value)
            if match.role == "currency":
                return {}
            if match.currency and propose_role(cell.value):
                headed_columns.add(cell.column)
        elif isinstance(cell.value, int | float) and cell.column not in headed_columns:
            signs[cell.row - 1, cell.column - 1] = _find_sign(cell.number_format)
    return signs


@cache
def _find_sign(number_format: str) -> str:
    signs = ("".join(groups).strip() for groups in _SIGN_PATTERN.findall(number_format))
    return next(
        (sign for sign in signs if sign != "$" and re.fullmatch(CURRENCY_SIGN_REGEX, sign)), ""
    )
