"""Detection of holdings and listing tables in a grid, which may contain several and other text."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stockmap.model.instruments import ISIN_PATTERN
from stockmap.tabular import size_limits
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import (
    Grid,
    IndexArray,
    RowSelection,
    StringArray,
    is_digit,
    to_slice_if_contiguous,
)
from stockmap.tabular.headers import IDENTIFIER_ROLES, HeadingMatcher
from stockmap.tabular.numbers import (
    BoolArray,
    FloatArray,
    is_missing_value,
    parse_number,
    read_numbers,
    require_numbers,
)
from stockmap.tabular.ticker_detection import is_unambiguous_ticker

_MAX_HEADER_SEARCH_ROWS = 100  # Beyond these rows, only text-only rows can be headers.


@dataclass(frozen=True, eq=False)
class Table:
    """A header and its data rows within a grid, with columns accessed by role."""

    grid: Grid
    header: list[str]
    columns: dict[str, int]  # column index by role
    rows: IndexArray = field(default_factory=lambda: np.arange(0))
    header_row: int = -1  # -1 if the table has no header

    def has_any_role(self, *roles: str) -> bool:
        """Return whether a column has any of `roles`."""
        return not self.columns.keys().isdisjoint(roles)

    def get_heading(self, role: str) -> str:
        """Return the heading of the `role` column, or "" if it has none or there is no column."""
        column = self.columns.get(role, len(self.header))
        return self.header[column] if column < len(self.header) else ""

    def get_padded_header(self, sample_row_count: int) -> list[str]:
        """Return the header, padded with "" to the widest of the first `sample_row_count` rows."""
        width = int(self.grid.row_widths[self.rows[:sample_row_count]].max(initial=0))
        return [*self.header, *[""] * (width - len(self.header))]

    @cached_property
    def row_selection(self) -> RowSelection:
        return to_slice_if_contiguous(self.rows)

    def select_rows(self, selection: RowSelection) -> Table:
        """Return the table restricted to `selection`, which indexes `rows`."""
        if isinstance(selection, slice) and selection == slice(None):
            return self
        return replace(self, rows=self.rows[selection])

    def encode_column(self, role: str) -> tuple[StringArray, IndexArray]:
        """Return the grid column's texts, including other tables', and each row's code."""
        if role not in self.columns:
            return pa.array([""], pa.large_string()), np.zeros(len(self.rows), np.intp)
        texts, codes = self.grid.encode_column(self.columns[role])
        return texts, codes[self.row_selection]

    def factorize_column(self, role: str) -> tuple[list[str], IndexArray]:
        """Return the texts of the `role` column in this table's rows, and each row's code."""
        if role not in self.columns:
            return [""], np.zeros(len(self.rows), np.intp)
        texts, codes = self.encode_column(role)
        used, codes = compact_codes(codes, len(texts))
        return texts.filter(used).to_pylist(), codes

    def get_cells(self, role: str) -> StringArray:
        """Return the cells of the `role` column, or empty cells if there is no such column."""
        return self.grid.get_cells(self.row_selection, [self.columns.get(role, self.grid.width)])

    def get_texts(self, role: str) -> list[str]:
        """Return the result of `get_cells` as a list."""
        return (
            list(self.get_cells(role).to_pylist())
            if self.has_any_role(role)
            else [""] * len(self.rows)
        )

    def parse_numbers(self, role: str, *, strict: bool = True) -> FloatArray:
        """Parse the `role` column as numbers, with NaN for missing values.

        Non-numeric text raises InputError if `strict`, and is otherwise treated as missing.
        """
        if role not in self.columns:
            return np.full(len(self.rows), np.nan)
        rows = self.rows
        columns = [self.columns[role]]
        values, unreadable = read_numbers(self.grid, rows, columns)
        if strict:
            require_numbers(self.grid, rows, columns, unreadable)
        return values[:, 0]


def compact_codes(codes: IndexArray, count: int) -> tuple[BoolArray, IndexArray]:
    """Return a mask of the values in `range(count)` that occur, and `codes` without gaps."""
    used = np.zeros(count, bool)
    used[codes] = True
    return used, codes if used.all() else (np.cumsum(used) - 1).take(codes)


def find_tables(
    grid: Grid, matcher: HeadingMatcher, *, allows_unknown_headers: bool = False
) -> list[Table]:
    """Return a table for each recognised header, with the rows up to the next header.

    With `allows_unknown_headers`, any row of words above a row of numbers is a header too.
    """
    size_limits.LIST_ROW_LIMIT.check(len(grid), grid.name)
    size_limits.LIST_CELL_LIMIT.check(int(grid.row_widths.sum()), grid.name)
    tables: list[Table] = []
    for row in sorted(
        {*range(min(len(grid), _MAX_HEADER_SEARCH_ROWS)), *_find_text_only_rows(grid)}
    ):
        cells = grid.get_row(row)
        current = tables[-1] if tables else None
        if current and _continues_header(current, row, cells):
            continue
        if _is_header_row(cells, matcher, current) or (
            allows_unknown_headers
            and _heads_numbers(grid, row, cells, current)
            and not _is_header_row(grid.get_row(row + 1), matcher, None)
        ):
            tables.append(Table(grid, cells, matcher.find_role_columns(cells), header_row=row))
    ends = [table.header_row for table in tables[1:]] + [len(grid)]
    return [
        _infer_first_column_role(_with_data_rows(*pair)) for pair in zip(tables, ends, strict=False)
    ]


def build_table_from_header_row(grid: Grid, row: int, matcher: HeadingMatcher) -> Table:
    """Return the table whose header is `row`; for -1, the whole grid without a header."""
    header = grid.get_row(row) if row >= 0 else []
    table = _with_data_rows(
        Table(grid, header, matcher.find_role_columns(header), header_row=row), len(grid)
    )
    repeated_headers = [
        row_index for row_index in _find_text_only_rows(grid) if grid.get_row(row_index) == header
    ]
    return replace(table, rows=table.rows[~np.isin(table.rows, repeated_headers)])


def _find_text_only_rows(grid: Grid) -> list[int]:
    """Return the rows in which no cell starts with a digit."""
    return list(grid.find_rows_by_first_bytes(lambda first_bytes: ~is_digit(first_bytes)).tolist())


def _with_data_rows(table: Table, end: int) -> Table:
    grid = table.grid
    rows = np.arange(table.header_row + 1, end)
    if is_section_header(table.header):  # Each row starts with its section's name.
        in_section = pc.equal(grid.get_cells(rows, [0]), table.header[0]).to_numpy(
            zero_copy_only=False
        )
        return replace(table, rows=rows[in_section])
    first_bytes = grid.get_first_bytes(to_slice_if_contiguous(rows), 0)
    comment_candidates = np.flatnonzero((first_bytes == ord("#")) | (first_bytes == ord("`")))
    comment_indices = [
        index
        for index in comment_candidates
        if grid.get_cell(rows[index], 0).startswith(("# ", "```"))
    ]
    return replace(table, rows=np.delete(rows, comment_indices) if comment_indices else rows)


def _infer_first_column_role(table: Table) -> Table:
    """Assign the ticker role to the first column if its cells, not its heading, indicate it."""
    if table.has_any_role("ticker") and (table.columns["ticker"] or len(table.header) < 3):
        return table
    if not table.has_any_role(*IDENTIFIER_ROLES):
        return table
    cells = table.grid.get_cells(table.rows[:_MAX_HEADER_SEARCH_ROWS], [0]).to_pylist()
    if table.has_any_role("ticker"):
        # In a ticker-by-ticker matrix, the other headings are tickers and have no role.
        return replace(table, columns={"ticker": 0}) if cells[:2] == table.header[1:3] else table
    tickers = {
        cell
        for cell in filter(is_unambiguous_ticker, cells)
        if not (cell.isdecimal() or is_date(cell))
    }
    if (
        table.has_any_role("isin")
        or 0 in table.columns.values()
        or len(tickers) <= max(1, len(cells) / 2)
    ):
        return table
    return replace(table, columns={**table.columns, "ticker": 0})


def is_section_header(cells: list[str]) -> bool:
    """Return whether `cells` is a section header of a multi-section broker statement."""
    return len(cells) > 2 and cells[1].lower() == "header"


def _continues_header(table: Table, row: int, cells: list[str]) -> bool:
    """Return whether `row` may be the second line of the header, rather than a header after it."""
    lines = table.grid.line_numbers
    is_next = lines[row] == lines[table.header_row] + 1 and sum(map(bool, table.header)) > 2
    return is_next and cells != table.header and not is_section_header(cells)


def _heads_numbers(grid: Grid, row: int, cells: list[str], current_table: Table | None) -> bool:
    """Return whether `cells` are all words, and head the numbers of a row just below them."""
    headings = [cell for cell in cells if not is_missing_value(cell)] if cells[1:] else []
    if len(set(headings)) < 2 or (current_table and is_section_header(current_table.header)):
        return False
    # Two words are a header only above a summary, whose cells are all numbers.
    summary = list(filter(None, grid.get_row(min(row + 1, len(grid) - 1))))
    is_summary = current_table and len(current_table.header) > 4 and all(map(parse_number, summary))
    if len(set(headings)) == 2 and not (is_summary and len(summary) == 2):
        return False
    if any(parse_number(cell) or is_date(cell) or ISIN_PATTERN.match(cell) for cell in headings):
        return False
    column = current_table.columns.get("ticker", len(cells)) if current_table else len(cells)
    if any(map(is_unambiguous_ticker, cells[column : column + 1])):
        return False
    for below in map(grid.get_row, range(row + 1, min(row + 4, len(grid)))):
        pairs = zip_longest(cells, below, fillvalue="")
        is_headed = [not is_missing_value(above) for above, cell in pairs if parse_number(cell)]
        if sum(is_headed) >= max(2 if current_table else 1, len(is_headed) / 3):
            return True
    return False


def _is_header_row(cells: list[str], matcher: HeadingMatcher, current_table: Table | None) -> bool:
    if is_section_header(cells):
        return True
    column = current_table.columns.get("ticker", len(cells)) if current_table else len(cells)
    symbol = cells[column] if column < len(cells) else ""
    # Fast path: most rows are data rows with a ticker.
    if is_unambiguous_ticker(symbol) and not matcher.get_role(symbol):
        return False
    if not (headings := [cell for cell in cells if matcher.get_role(cell)]):
        return False
    roles = set(map(matcher.get_role, headings))
    # Short upper-case headings such as CODE and SYM may be tickers.
    unambiguous_headings = [
        cell for cell in headings if not (len(cell) < 5 and cell.isascii() and cell.isupper())
    ]
    symbol_is_heading = symbol in unambiguous_headings or (
        symbol in headings and len(unambiguous_headings) > len(cells) / 2
    )
    if not symbol_is_heading and is_unambiguous_ticker(symbol):
        return False
    if not unambiguous_headings and (len(headings) < 2 or len(headings) < sum(map(bool, cells))):
        return False
    if "ticker" in map(matcher.get_role, unambiguous_headings) and not (
        current_table and current_table.has_any_role("ticker")
    ):
        return True
    if any(map(parse_number, cells)):
        return False
    if roles.isdisjoint(IDENTIFIER_ROLES):
        is_totals_header = (
            matcher.get_role(cells[0]) == "current value" and sum(map(bool, cells)) > 2
        )
        return len(roles) > 2 or is_totals_header
    return len(roles) > 1 or (
        current_table is None and matcher.get_role(cells[0]) in IDENTIFIER_ROLES
    )
