"""Detection of the date, price and ticker columns of a price table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from stockmap.price_import.price_fields import (
    AUXILIARY_ROLES,
    CLOSE_ROLES,
    NON_CLOSE_ROLES,
    are_field_headings,
    find_auxiliary_columns,
    find_close_fields,
    get_auxiliary_columns,
    select_best_field_per_label,
)
from stockmap.tabular import size_limits
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import Grid, factorize_strings
from stockmap.tabular.headers import HOLDING_HEADINGS, IDENTIFIER_ROLES, PRICE_HEADINGS
from stockmap.tabular.numbers import is_missing_value, parse_number
from stockmap.tabular.table_detection import is_section_header
from stockmap.tabular.ticker_detection import extract_bracketed_ticker, is_unambiguous_ticker
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_MAX_SEARCH_ROWS = 200
_MAX_HEADER_ROWS = 12

HeaderRows = dict[int, list[str]]  # cells by row index, padded to equal length


class NoPricesError(InputError):
    """The table is not a price table, as opposed to a price table with invalid content."""


class PriceColumn(NamedTuple):
    """A column of closing prices for one stock."""

    column: int
    label: str  # "" if the header does not identify a stock
    is_adjusted: bool = True  # True unless the heading indicates otherwise
    auxiliary_columns: Mapping[str, int] = {}  # column indices by `AUXILIARY_ROLES`


@dataclass(frozen=True)
class PriceLayout:
    """The locations of the header, dates and prices in `grid`."""

    grid: Grid
    header: HeaderRows
    heading_row: int  # -1 without a header
    first_data_row: int
    date_columns: list[int]
    price_columns: list[PriceColumn]
    is_wide: bool = False  # True if the headings are stocks rather than fields
    ticker_column: int | None = None  # set for a long table only


def detect_price_layout(grid: Grid) -> PriceLayout:
    """Detect the layout of `grid`, transposing or mirroring it if necessary.

    Raises:
        NoPricesError: `grid` is not a price table.
        InputError: The stocks cannot be distinguished, or a size limit is exceeded.
    """
    grid, first_data_row, date_columns = _find_dates(grid)
    if _has_trailing_date_columns(grid.get_row(first_data_row), date_columns):
        grid, first_data_row, date_columns = _find_dates(grid.to_mirrored())
    rows = range(max(0, first_data_row - _MAX_HEADER_ROWS), first_data_row)
    header = {row: _pad_cells(grid.get_row(row), grid.width) for row in rows}
    if header and date_columns == [0] and _is_date_heading_missing(grid, first_data_row):
        header[first_data_row - 1] = ["", *header[first_data_row - 1][:-1]]
    date_columns = _select_date_columns(header, date_columns)
    layout = PriceLayout(grid, header, first_data_row - 1, first_data_row, date_columns, [])
    for row in reversed(header):
        if are_field_headings(
            [cell for column, cell in enumerate(header[row]) if column not in date_columns]
        ):
            return _detect_field_layout(replace(layout, heading_row=row))
    return _detect_ticker_layout(layout)


def _find_dates(grid: Grid) -> tuple[Grid, int, list[int]]:
    """Return the grid with dates along the rows, its first data row and that row's date columns."""
    date_heading_columns: set[int] = set()
    for row in range(min(len(grid), _MAX_SEARCH_ROWS)):
        cells = grid.get_row(row)
        if is_section_header(cells):
            break
        date_columns = [
            column
            for column, cell in enumerate(cells)
            if is_date(
                cell,
                allow_numeric=column in date_heading_columns or (column == 0 and len(cell) == 8),
            )
        ]
        if date_columns and _is_first_data_row(grid, row, cells, date_columns[0]):
            return grid, row, date_columns
        if grid.line_label != "column" and _is_date_row(cells):
            return _find_dates(grid.to_transposed(row))
        date_heading_columns |= {
            column for column, cell in enumerate(cells) if PRICE_HEADINGS.get_role(cell) == "date"
        }
    raise NoPricesError(
        tr(
            "{file} holds no prices: no row has a number and a date such as 2024-01-31.",
            file=grid.name,
        )
    )


def _is_first_data_row(grid: Grid, row: int, cells: list[str], column: int) -> bool:
    """Return whether the date in `column` starts the data rather than belonging to a preamble."""
    following = range(row + 1, min(row + 4, len(grid)))
    date_flags = [
        is_date(grid.get_cell(next_row, column), allow_numeric=True) for next_row in following
    ]
    if not any(
        parse_number(cell) for other_column, cell in enumerate(cells) if other_column != column
    ):
        return len(date_flags) == 3 and all(date_flags) and len(cells) > 1
    return any(date_flags[:2]) or (not date_flags and row > 0)


def _is_date_row(cells: list[str]) -> bool:
    dates = [cell for cell in cells[:200] if is_date(cell, allow_numeric=True)]
    if len(set(dates)) < max(3, len(cells[:200]) / 2):
        return False
    if not all(cell.isdecimal() for cell in dates):
        return all(map(is_date, dates))
    # Korean codes and prices also resemble serial dates, but do not increment by one.
    return sum(abs(int(a) - int(b)) == 1 for a, b in pairwise(dates)) > len(dates) / 2


def _has_trailing_date_columns(cells: list[str], date_columns: list[int]) -> bool:
    """Return whether adjacent blocks have their dates to the right of their prices."""
    before, after = cells[: date_columns[0]], cells[date_columns[-1] + 1 :]
    return len(date_columns) > 1 and any(map(parse_number, before)) and not any(after)


def _is_date_heading_missing(grid: Grid, first_data_row: int) -> bool:
    """Return whether the header is one cell short, as when R omits the row names' heading."""
    heading = grid.get_cell(first_data_row - 1, 0)
    if (
        not heading
        or grid.row_widths[first_data_row - 1] + 1 != grid.row_widths[first_data_row:].min()
    ):
        return False
    is_price_heading = is_unambiguous_ticker(heading) or PRICE_HEADINGS.get_role(heading) in (
        *CLOSE_ROLES,
        *AUXILIARY_ROLES,
        "other",
    )
    last_cell = grid.get_cell(len(grid) - 1, grid.width - 1)
    return is_price_heading and PRICE_HEADINGS.get_role(heading) != "date" and bool(last_cell)


def _select_date_columns(header: HeaderRows, date_columns: list[int]) -> list[int]:
    """Return the column with the best date heading, and its counterparts in adjacent blocks."""
    for cells in reversed(header.values()):
        matches = [PRICE_HEADINGS.match_heading(re.sub(r"\.\d+$", "", cell)) for cell in cells]
        if date_matches := [
            matches[column] for column in date_columns if matches[column].role == "date"
        ]:
            best = min(date_matches)
            return [column for column, match in enumerate(matches) if match == best]
    return date_columns


def _detect_ticker_layout(layout: PriceLayout) -> PriceLayout:
    """Complete `layout` for a table whose headings are stocks rather than fields."""
    grid, header = layout.grid, layout.header
    date_columns = set(layout.date_columns)
    columns = [column for column in range(grid.width) if column not in date_columns]
    size_limits.TICKER_LIMIT.check(len(columns) - 1, grid.name)  # One may hold row numbers.
    if not header:
        if sum(map(bool, grid.get_row(layout.first_data_row))) > 2:
            raise grid.make_error(tr("it has no header. Add a first line such as Date,AAPL,MSFT."))
        return replace(layout, price_columns=[PriceColumn(column, "") for column in columns[:1]])
    row = max(header, key=lambda row: (*_score_label_row(header[row], columns, date_columns), row))
    cells = header[row]
    roles = [PRICE_HEADINGS.get_role(cells[column]) for column in columns if cells[column]]
    non_close_count = sum(role in NON_CLOSE_ROLES for role in roles)
    # Among many stocks, a short heading such as Code is likelier to be a ticker.
    headings = [cells[column] for column in columns if len(cells[column]) > 4 or len(columns) < 15]
    has_holding_heading = any(
        HOLDING_HEADINGS.get_role(heading) in (*IDENTIFIER_ROLES, "quantity", "weight", "side")
        for heading in headings
        if len(heading) > 4 or not is_unambiguous_ticker(heading.upper()) or heading.istitle()
    )
    # With several text columns and no ticker heading, the table probably lists trades.
    texts = [grid.get_cell(layout.first_data_row, column) for column in columns[:15]]
    has_text_columns = sum(not (parse_number(text) or is_missing_value(text)) for text in texts) > 1
    if (
        has_holding_heading
        or (
            has_text_columns and not any(is_unambiguous_ticker(cells[column]) for column in columns)
        )
        or _are_non_close_fields([cells[column] for column in columns if cells[column]])
        or non_close_count > max(2, len(roles) / 2)
    ):
        raise NoPricesError(
            tr("{file} holds no prices: no column is headed Close or Price.", file=grid.name)
        )
    if len(date_columns) > 1:  # A block's ticker may be above its date column.
        cells = [
            cell or (cells[i - 1] if i - 1 in date_columns else "") for i, cell in enumerate(cells)
        ]
    non_close_headings = {
        column: cells[column] for column in columns if _is_non_close_field(cells[column])
    }
    auxiliary_by_label = find_auxiliary_columns(non_close_headings)
    price_columns = [
        PriceColumn(column, cells[column], True, auxiliary_by_label.get(cells[column], {}))
        for column in columns
        if column not in non_close_headings
    ]
    ticker_column = _find_unlabelled_ticker_column(layout)
    if ticker_column is not None:
        price_columns = [
            price_column
            for price_column in price_columns
            if price_column.column != ticker_column and price_column.label
        ]
        if len(price_columns) != 1:
            raise NoPricesError(
                tr("{file} holds no prices: no column is headed Close or Price.", file=grid.name)
            )
        return replace(
            layout, heading_row=row, price_columns=price_columns, ticker_column=ticker_column
        )
    return replace(layout, heading_row=row, price_columns=price_columns, is_wide=True)


def _are_non_close_fields(headings: list[str]) -> bool:
    """Return whether all `headings` are non-close fields. Upper-case OPEN and LOW are tickers."""
    roles = {
        "" if is_unambiguous_ticker(text) else PRICE_HEADINGS.get_role(text) for text in headings
    }
    return bool(roles) and roles <= NON_CLOSE_ROLES


def _is_non_close_field(heading: str) -> bool:
    """Return whether a wide table's `heading` is a field such as "Volume" or "AAPL Volume"."""
    heading_words = re.split("[ _]", heading) if len(heading) > 4 else [""]
    return PRICE_HEADINGS.get_role(heading_words[-1]) in NON_CLOSE_ROLES and len(heading_words) <= 2


def _find_unlabelled_ticker_column(layout: PriceLayout) -> int | None:
    """Return a ticker column with an unrecognised heading in a table with repeated dates."""
    grid = layout.grid
    cells = grid.get_row(layout.first_data_row)
    for column, cell in enumerate(cells if len(cells) < 15 else []):
        if (
            is_unambiguous_ticker(cell)
            and not parse_number(cell)
            and cell not in APPROXIMATE_USD_RATES
        ):
            rows = np.arange(layout.first_data_row, len(grid))
            dates, _ = factorize_strings(grid.get_cells(rows, layout.date_columns[:1]))
            texts, _ = factorize_strings(grid.get_cells(rows, [column]))
            if len(dates) < 0.75 * len(rows) and not any(map(parse_number, texts)):
                return column
    return None


def _score_label_row(
    cells: list[str], columns: list[int], date_columns: set[int]
) -> tuple[bool, int, int]:
    """Score a header row as the labels of `columns`, to rank it above titles, units and names."""
    labels = {cells[column] for column in columns[:100]} - {"", *APPROXIMATE_USD_RATES}
    labels = {label for label in labels if not re.fullmatch(r"[(\[].*[)\]]|\d*[.,]\d+", label)}
    date_heading_role = max(
        (PRICE_HEADINGS.get_role(cells[column]) for column in date_columns), key=bool
    )
    return (
        date_heading_role == "ticker" and bool(labels),
        len(labels) + sum(map(is_unambiguous_ticker, labels)),
        date_heading_role == "date",
    )


def _detect_field_layout(layout: PriceLayout) -> PriceLayout:
    """Complete `layout` for a table with fields such as Open and Close, for one or more stocks."""
    grid = layout.grid
    cells = layout.header[layout.heading_row]
    date_columns = set(layout.date_columns)
    headings = ["" if column in date_columns else cell for column, cell in enumerate(cells)]
    if next_header_row := layout.header.get(
        layout.heading_row + 1
    ):  # a merged field over its tickers
        filled_headings = _forward_fill_cells(headings)
        headings = [
            filled_headings[column]
            if next_header_row[column] and column not in date_columns
            else heading
            for column, heading in enumerate(headings)
        ]
    fields = find_close_fields(headings)
    fields = [
        field for field in fields if field.role != "adjusted" or _has_values(layout, field.column)
    ] or fields
    best = min(fields, key=lambda field: field.rank)
    peers = [field.column for field in fields if field.rank == best.rank]
    labels: list[str] = []
    if len({field.rank for field in fields}) < len(fields) and not best.label:
        labels = _find_block_labels(layout, peers)
        fields = [field._replace(label=labels[field.column]) for field in fields]
    auxiliary_by_label = find_auxiliary_columns(dict(enumerate(headings)), labels)
    price_columns = [
        PriceColumn(
            field.column,
            field.label,
            field.role == "adjusted",
            get_auxiliary_columns(field, auxiliary_by_label),
        )
        for field in select_best_field_per_label(fields)
    ]
    size_limits.TICKER_LIMIT.check(len(price_columns), grid.name)
    roles = PRICE_HEADINGS.find_role_columns(headings)
    identifier_columns = [
        roles[role]
        for role in IDENTIFIER_ROLES
        if role in roles and _has_values(layout, roles[role])
    ]
    layout = replace(layout, price_columns=price_columns)
    if len(price_columns) == 1:
        layout = replace(
            layout,
            ticker_column=identifier_columns[0]
            if identifier_columns
            else _find_unlabelled_ticker_column(layout),
        )
    holding_roles = HOLDING_HEADINGS.find_role_columns(headings).keys() & {
        "quantity",
        "weight",
        "side",
        "current value",
    }
    is_daily = (
        best.role != "price" and PRICE_HEADINGS.get_role(cells[layout.date_columns[0]]) == "date"
    )
    if holding_roles and "high" not in roles and (not is_daily or is_snapshot(layout)):
        raise NoPricesError(
            tr("{file} lists holdings or trades, not a history of prices.", file=grid.name)
        )
    return layout


def _find_block_labels(layout: PriceLayout, peers: list[int]) -> list[str]:
    """Return each column's stock label, from the header row that distinguishes `peers`."""
    date_columns = set(layout.date_columns)
    candidates = []
    for row, cells in layout.header.items():
        if row == layout.heading_row:
            cells = [
                "" if PRICE_HEADINGS.get_role(label) else label
                for label in map(extract_bracketed_ticker, cells)
            ]
        labels = _forward_fill_cells(cells)
        if len({labels[column] for column in peers} - {""}) == len(peers):
            candidates.append((_score_label_row(labels, peers, date_columns), row, labels))
    if not candidates:
        raise layout.grid.make_error(
            tr("it has several columns of closing prices. Put a different ticker above each.")
        )
    return max(candidates)[2]


def is_snapshot(layout: PriceLayout) -> bool:
    """Return whether a long table has only one date per stock, as a watchlist does."""
    if layout.ticker_column is None:
        return False
    rows = np.arange(
        layout.first_data_row, min(len(layout.grid), size_limits.LIST_ROW_LIMIT.maximum)
    )
    _, tickers = factorize_strings(layout.grid.get_cells(rows, [layout.ticker_column]))
    _, dates = factorize_strings(layout.grid.get_cells(rows, layout.date_columns[:1]))
    return len(set(zip(tickers.tolist(), dates.tolist(), strict=True))) <= int(tickers.max()) + 1


def _has_values(layout: PriceLayout, column: int) -> bool:
    grid = layout.grid
    if not is_missing_value(grid.get_cell(layout.first_data_row, column)):
        return True
    texts, _ = factorize_strings(
        grid.get_cells(np.arange(layout.first_data_row, len(grid)), [column])
    )
    return any(text == "NA" or not is_missing_value(text) for text in texts)


def _forward_fill_cells(cells: list[str]) -> list[str]:
    return list(accumulate(cells, lambda left, cell: cell or left, initial=""))[1:]


def _pad_cells(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))
