"""Normalisation of a grid's shape, so that each header and each record is one complete row."""

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, starmap, zip_longest
from operator import eq

import numpy as np
import pyarrow.compute as pc

from stockmap.model.instruments import ISIN_PATTERN
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import HOLDING_HEADINGS, IDENTIFIER_ROLES, propose_role
from stockmap.tabular.numbers import is_missing_value, parse_number
from stockmap.tabular.table_detection import Table, is_section_header
from stockmap.tabular.ticker_detection import is_unambiguous_ticker

_SAMPLE_ROW_COUNT = 40
_MIN_PAIRED_FRACTION = 0.7  # of the rows, for records of two rows; the rest may be totals
_UNQUALIFIED_ROLES = (*IDENTIFIER_ROLES, "currency", "exchange", "account")

Edits = dict[int, list[str]]  # new cells by row; [] removes the row


def normalize_shapes(grid: Grid, tables: list[Table]) -> Grid:
    """Return `grid` with two-row headers and records joined and short rows realigned.

    A joined row has the line number of its first part. If nothing changes, `grid` is returned.
    """
    edits: Edits = {}
    for table in tables:
        if table.rows.size and table.header_row >= 0 and not is_section_header(table.header):
            edits |= _join_rows(table, edits) or _realign_short_rows(table) | _fill_names(table)
    if not edits:
        return grid
    kept_rows = [row for row in range(len(grid)) if edits.get(row, True)]
    cells = Grid.from_rows(grid.name, (edits.get(row) or grid.get_row(row) for row in kept_rows))
    return replace(
        grid,
        texts=cells.texts,
        row_starts=cells.row_starts,
        row_widths=cells.row_widths,
        line_numbers=grid.line_numbers[kept_rows],
        stride=1,
    )


@lru_cache(maxsize=1 << 16)
def classify_cell(text: str) -> str:
    """Return "number", "date", "isin" or "text", or "" for a missing value."""
    if is_missing_value(text):
        return ""
    if is_date(text):
        return "date"
    return "number" if parse_number(text) else "isin" if ISIN_PATTERN.fullmatch(text) else "text"


def _get_cell_types(grid: Grid, row: int) -> list[str]:
    return list(map(classify_cell, grid.get_row(row)))


def _count_differences(first: list[str], second: list[str]) -> int:
    return sum(a != b for a, b in zip_longest(first, second, fillvalue=""))


def _is_heading_row(grid: Grid, row: int) -> bool:
    cell_types = list(filter(None, _get_cell_types(grid, row)))
    return len(cell_types) > 1 and set(cell_types) == {"text"}


def _join_rows(table: Table, edits: Edits) -> Edits:
    """Join a header of two rows, and the records too if they have two rows."""
    grid, top, rows = table.grid, table.header_row, table.rows.tolist()
    if len(rows) > 1 and _is_heading_row(grid, rows[0]) and _heads_numbers(grid, rows[:3]):
        rows = rows[1:]
    elif top and top - 1 not in edits and _completes_header(grid, top - 1):
        top -= 1
    else:
        return _join_records(grid, (top, top), rows) if _has_additional_rows(grid, rows) else {}
    headings = list(zip_longest(grid.get_row(top), grid.get_row(top + 1), fillvalue=""))
    if len(rows) > 1 and _has_two_row_records(grid, headings, rows):
        return _join_records(grid, (top, top + 1), rows)
    header = []
    group = ""
    for above, below in headings:
        group = above or (group if below else "")  # A merged cell spans the blanks after it.
        heading = f"{group} {below}".strip()
        # "Cost" above "Price" changes its meaning, but nothing changes that of "ISIN".
        is_complete = HOLDING_HEADINGS.get_role(below) in _UNQUALIFIED_ROLES
        is_better = propose_role(below) and not propose_role(heading)
        header.append(below if is_complete or is_better else heading)
    return {top: header, top + 1: []}


def _heads_numbers(grid: Grid, rows: list[int]) -> bool:
    """Return whether two text cells of the first row are above numbers, unlike a record's."""
    first, *others = (_get_cell_types(grid, row) for row in rows)
    return any(list(zip(first, row, strict=False)).count(("text", "number")) > 1 for row in others)


def _completes_header(grid: Grid, row: int) -> bool:
    """Return whether `row` is no title, but has headings that the header below it lacks."""
    upper, lower = grid.get_row(row), grid.get_row(row + 1)
    is_adjacent = grid.line_numbers[row] + 1 == grid.line_numbers[row + 1]
    return (
        (is_adjacent and set(_get_cell_types(grid, row)) <= {"", "text"})
        and any(
            not below
            or lower.count(below) > 1
            or (
                propose_role(f"{above} {below}") not in ("", "other", propose_role(below))
                and not re.search(r"[\d=:;]", above)  # such as the filter "From=2026-01-01"
            )
            for above, below in zip(upper[1:], lower[1:], strict=False)
            if above and (any(upper[2:]) or not upper[0])
        )
    )


def _has_two_row_records(grid: Grid, headings: list[tuple[str, str]], rows: list[int]) -> bool:
    """Return whether each header row has its own row of cells, rather than half of each heading."""
    types = [_get_record_types(grid, row) for row in rows[:_SAMPLE_ROW_COUNT]]
    near, far = (sum(map(_count_differences, types, types[step:], strict=False)) for step in (1, 2))
    # Transactions may alternate by chance, as deposits and purchases do, but not throughout.
    dated = [
        row_types
        for row_types, row in zip(types, rows, strict=False)
        if any(is_date(cell, allow_numeric=len(cell) == 8) for cell in grid.get_row(row))
    ]
    if len(dated) > _MIN_PAIRED_FRACTION * len(types) and any(starmap(eq, pairwise(dated))):
        return False
    pairs = {(a, b) for a, b in zip(*types[:2], strict=False) if a and b}
    conflicts = {(a, b) for a, b in pairs if a != b}
    if not conflicts and pairs & {("symbol", "symbol"), ("isin", "isin")}:
        return False  # Each row names its own security.
    get_role = HOLDING_HEADINGS.get_role
    has_two_roles = any(len({get_role(a), get_role(b)} - {""}) == 2 for a, b in headings)
    has_conflict = has_two_roles or conflicts - {("text", "symbol"), ("symbol", "text")}
    return near > 1.5 * far and near >= len(types) - 1 and bool(has_conflict or not types[1][0])


def _get_record_types(grid: Grid, row: int) -> list[str]:
    return [
        "symbol" if cell_type == "text" and is_unambiguous_ticker(cell) else cell_type
        for cell in grid.get_row(row)
        for cell_type in [classify_cell(cell)]
    ]


def _has_additional_rows(grid: Grid, rows: list[int]) -> bool:
    """Return whether every second row only adds cells, or an ISIN, to the row above it."""
    types = [_get_cell_types(grid, row) for row in rows[:_SAMPLE_ROW_COUNT]]
    pair_count = 0
    for first, second in zip(types[::2], types[1::2], strict=False):
        shared = [(a, b) for a, b in zip(first, second, strict=False) if a and b]
        pair_count += not shared or ("number" in first and shared == [("text", "isin")])
    return pair_count > 1 and 2 * pair_count >= _MIN_PAIRED_FRACTION * len(types)


def _join_records(grid: Grid, header_rows: tuple[int, int], rows: list[int]) -> Edits:
    """Put the two rows of each record, and of the header, side by side, without empty columns."""
    first, second = _get_record_types(grid, rows[0]), _get_record_types(grid, rows[1])
    margins = [
        _count_differences(types, second) - _count_differences(types, first)
        for types in (_get_record_types(grid, row) for row in rows)
    ]
    records = [list(header_rows)]
    for index, row in enumerate(rows):
        is_second = len(records[-1]) == 1 and margins[index - 1] >= 0 >= margins[index]
        if is_second:
            records[-1].append(row)
        else:
            records.append([row])
    padding = [""] * 2 * grid.width
    joined = [
        [cell for row in record for cell in (grid.get_row(row) + padding)[: grid.width]] + padding
        for record in records
    ]
    columns = [index for index in range(len(padding)) if any(row[index] for row in joined[1:])]
    return {record[-1]: [] for record in records} | {
        record[0]: [cells[index] for index in columns]
        for record, cells in zip(records, joined, strict=True)
    }


def _realign_short_rows(table: Table) -> Edits:
    """Insert the missing cell of each row that is one short, where the cell types show it."""
    grid = table.grid
    widths = grid.row_widths[table.rows]
    width = np.bincount(widths).argmax()
    is_short = widths == width - 1
    if (name_column := table.columns.get("name")) is not None:
        # A spreadsheet pads a short row, which then has an amount for its name.
        is_amount = pc.match_substring_regex(table.get_cells("name"), r"^[\d.,]+$")
        is_short |= np.asarray(is_amount) & (name_column > 0)
    if not (short_rows := table.rows[is_short].tolist()):
        return {}
    full_rows = table.rows[(widths == width) & ~is_short][:_SAMPLE_ROW_COUNT]
    formats = [_list_formats(grid.get_row(row)) for row in full_rows]
    counts = Counter(cell for row_formats in formats for cell in row_formats)
    types = {cell[:2] for cell in counts}

    def score_alignment(cells: list[str]) -> tuple[int, int]:
        cell_formats = _list_formats(cells)
        return sum(cell[:2] in types for cell in cell_formats), sum(
            map(counts.__getitem__, cell_formats)
        )

    edits: Edits = {}
    for row in short_rows:
        cells = grid.get_row(row)
        if sum(map(bool, cells)) > 2 and len(cells) < 100:
            gaps = range(len(cells), -1, -1)
            best = max(([*cells[:gap], "", *cells[gap:]] for gap in gaps), key=score_alignment)
            # Formats only choose the gap: a row whose types all fit may just omit its last cell.
            if score_alignment(best)[0] > score_alignment(cells)[0]:
                edits[row] = best
    return edits


def _fill_names(table: Table) -> Edits:
    """Copy the leading words of a dated row to the rows below that leave them blank.

    Such rows are the fills of an order, or the trades or lots under a merged cell.
    """
    grid = table.grid
    names = grid.get_cells(table.row_selection, [0])
    is_named = np.asarray(pc.not_equal(names, ""))
    if is_named.all() or not is_named[0]:
        return {}
    has_unique_names = len(names.filter(is_named).unique()) == is_named.sum()
    lists_orders = table.columns.keys() >= {"ticker", "side", "status"}
    if not (lists_orders or (has_unique_names and np.sum(~is_named) > 1)):
        return {}
    identifier_columns = [table.columns[role] for role in IDENTIFIER_ROLES if role in table.columns]
    sources = table.rows[np.maximum.accumulate(np.arange(len(names)) * is_named)]
    edits: Edits = {}
    for row, source in zip(table.rows[~is_named], sources[~is_named], strict=True):
        cells, above = grid.get_row(row), grid.get_row(source)
        pairs = Counter(zip(*map(_classify_cells, (cells, above)), strict=False))
        blank_count = next(index for index, cell in enumerate(cells) if cell)
        is_whole = not lists_orders or blank_count > table.columns["side"]
        is_whole &= not any(grid.get_cell(row, column) for column in identifier_columns)
        if is_whole and pairs["date", "date"] and pairs["number", "number"] > 2:
            edits[row] = [
                text * (column == table.columns.get("ticker") or classify_cell(text) != "number")
                for column, text in enumerate(above[:blank_count])
            ] + cells[blank_count:]
            edits[row] += [""] * (len(above) - len(edits[row]))
    return edits if lists_orders or len(edits) > 1 else {}


def _classify_cells(cells: list[str]) -> list[str]:
    """Return the type of each cell's start, with "" for a zero."""
    starts = (text.partition(" (")[0] for text in cells)  # A time zone may follow a date.
    return [classify_cell(text) if re.search(r"[^0., ]", text) else "" for text in starts]


def _list_formats(cells: list[str]) -> list[tuple[int, str, str, bool]]:
    """List each filled cell's column, type, unit, and whether it is written as an integer."""
    return [
        (column, classify_cell(text), number.unit if number else "", text.lstrip("-").isdecimal())
        for column, text in enumerate(cells)
        for number in [parse_number(text)]
        if classify_cell(text)
    ]
