"""Extraction of price blocks from a table with a detected layout."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from stockmap.model.messages.price_codes import PriceCode
from stockmap.price_import.layout_detection import PriceColumn, PriceLayout
from stockmap.price_import.merging import PriceBlock
from stockmap.price_import.price_fields import AUXILIARY_ROLES
from stockmap.tabular import size_limits
from stockmap.tabular.dates import TimestampArray, read_dates
from stockmap.tabular.grid import Grid, IndexArray, factorize_strings, quote_cell
from stockmap.tabular.numbers import FloatArray, parse_number, read_numbers, require_numbers
from stockmap.tabular.ticker_detection import is_unambiguous_ticker, normalize_ticker_labels
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import fold_text
from stockmap.utils.locales import SOURCE_LANGUAGE, get_locale, use_locale
from stockmap.utils.translation import tr

LabelNormalizer = Callable[[Sequence[str], str], list[str]]

_SPLIT_RATIO_PATTERN = re.compile(r"(\d+) ?(?::|/|-?for-?) ?([1-9]\d*)")
_NON_TICKER_HEADING_PATTERN = re.compile(
    r"|unnamed: ?\d+|index|id|no\.?|nr\.?|#|row|year|month|week(day)?", re.I
)


def read_price_blocks(
    layout: PriceLayout,
    day_first: bool | None,
    normalize_labels: LabelNormalizer = normalize_ticker_labels,
) -> list[PriceBlock]:
    """Return one block per date column of `layout`. An unlabelled stock has the ticker "".

    `normalize_labels` receives all labels and the header text, and returns the tickers.
    """
    grid = layout.grid
    rows = np.arange(layout.heading_row + 1, len(grid))
    size_limits.CELL_LIMIT.check(len(rows) * len(layout.price_columns), grid.name)
    headings = [fold_text(heading) for heading in layout.header.get(layout.heading_row, [])]
    exchange_suffix = ""
    if layout.ticker_column is not None:
        equity_rows = _filter_nse_equity_rows(grid, rows, headings)
        if equity_rows.size:
            rows = equity_rows
            exchange_suffix = ".NS"
    timestamps = read_dates(grid, rows, layout.date_columns, day_first)
    column_groups: dict[int, list[PriceColumn]] = defaultdict(list)
    date_positions = np.searchsorted(
        layout.date_columns, [price_column.column for price_column in layout.price_columns]
    )
    for date_position, price_column in zip(date_positions, layout.price_columns, strict=True):
        column_groups[max(0, int(date_position) - 1)].append(price_column)
    _check_row_lengths(layout, rows[~np.isnat(timestamps).all(axis=1)])
    blocks = []
    for group_index, price_columns in column_groups.items():
        has_date = ~np.isnat(timestamps[:, group_index])
        _check_undated_rows(layout, rows, has_date, layout.date_columns[group_index], price_columns)
        block = _read_block(
            layout, rows[has_date], timestamps[has_date, group_index], price_columns
        )
        if {"prc", "dlyprc"} & {
            headings[price_column.column] for price_column in price_columns if headings
        }:
            # CRSP marks a bid-ask midpoint with a negative sign.
            block = replace(block, values=abs(block.values))
        if layout.ticker_column is not None:
            block = _pivot_long_table(layout, rows[has_date], block)
            block = replace(
                block,
                tickers=[
                    ticker if "." in ticker else ticker + exchange_suffix
                    for ticker in block.tickers
                ],
            )
        if block.values.size:
            blocks.append(block)
    context = " ".join(cell for cells in layout.header.values() for cell in cells[:20])
    normalized_labels = iter(
        normalize_labels([ticker for block in blocks for ticker in block.tickers], context)
    )
    return [
        replace(block, tickers=[next(normalized_labels) for _ in block.tickers]) for block in blocks
    ]


def _filter_nse_equity_rows(grid: Grid, rows: IndexArray, headings: list[str]) -> IndexArray:
    """Return the equity rows of an NSE (India) file, which lists bonds under the same symbols."""
    column = next(
        (index for index, text in enumerate(headings) if text in ("series", "sctysrs")), None
    )
    if column is None:
        return rows[:0]
    series_codes, codes = factorize_strings(grid.get_cells(rows, [column]))
    if "EQ" not in series_codes:
        return rows[:0]
    return rows[np.isin(series_codes, ("EQ", "BE", "BZ", "SM", "ST"))[codes]]


def _read_block(
    layout: PriceLayout,
    rows: IndexArray,
    timestamps: TimestampArray,
    price_columns: list[PriceColumn],
) -> PriceBlock:
    grid = layout.grid
    columns = [price_column.column for price_column in price_columns]
    values, unreadable = read_numbers(grid, rows, columns)
    if layout.is_wide:
        is_empty = np.isfinite(values).sum(axis=0) == 0
        has_text = unreadable.sum(axis=0) > 0
        kept_indices = [
            index
            for index, price_column in enumerate(price_columns)
            if _is_price_column(
                layout, price_column, values[:, index], is_empty[index], has_text[index]
            )
        ]
        if len(kept_indices) < len(price_columns):
            price_columns = [price_columns[i] for i in kept_indices]
            columns = [columns[i] for i in kept_indices]
            values, unreadable = values[:, kept_indices], unreadable[:, kept_indices]
    require_numbers(grid, rows, columns, unreadable)
    labels = [price_column.label for price_column in price_columns]
    is_adjusted = all(price_column.is_adjusted for price_column in price_columns)
    auxiliary = {}
    notes = []
    for role in AUXILIARY_ROLES:
        try:
            # A saved map stores the cause of a note.
            with use_locale(get_locale() if role == "split" else SOURCE_LANGUAGE):
                table = _read_auxiliary_values(grid, rows, price_columns, role)
            if table is not None:
                auxiliary[role] = table
        except InputError as error:
            if role == "split":
                raise
            notes.append(PriceCode.VOLUME_IGNORED(cause=str(error)))  # Volume is optional.
    return PriceBlock(grid.name, timestamps, labels, values, tuple(notes), is_adjusted, auxiliary)


def _read_auxiliary_values(
    grid: Grid, rows: IndexArray, price_columns: list[PriceColumn], role: str
) -> FloatArray | None:
    """Return the `role` values per price column, NaN where absent; None if no column has any."""
    indices_with_role = [
        index
        for index, price_column in enumerate(price_columns)
        if role in price_column.auxiliary_columns
    ]
    if not indices_with_role:
        return None
    columns = [price_columns[index].auxiliary_columns[role] for index in indices_with_role]
    numbers, unreadable = read_numbers(grid, rows, columns)
    if role == "split":
        for row, index in np.argwhere(unreadable):
            if ratio := _SPLIT_RATIO_PATTERN.fullmatch(grid.get_cell(rows[row], columns[index])):
                numbers[row, index] = int(ratio[1]) / int(ratio[2])
                unreadable[row, index] = False
        numbers = np.nan_to_num(numbers)
    if role != "close":  # only its last readable value is used
        require_numbers(grid, rows, columns, unreadable)
    table = np.full((len(rows), len(price_columns)), np.nan)
    table[:, indices_with_role] = numbers
    return table


def _is_price_column(
    layout: PriceLayout,
    price_column: PriceColumn,
    values: FloatArray,
    is_empty: bool,
    has_text: bool,
) -> bool:
    """Return whether a wide table's column contains prices rather than comments or row numbers."""
    if is_empty:
        return bool(price_column.label) and (
            not has_text or is_unambiguous_ticker(price_column.label)
        )
    if not _NON_TICKER_HEADING_PATTERN.fullmatch(price_column.label):
        return True
    if not (values % 1 > 0).any() and not is_unambiguous_ticker(price_column.label):
        return False
    if not price_column.label and len(layout.price_columns) > 1:
        raise layout.grid.make_error(
            tr(
                "column {number} has prices but no ticker above them.",
                number=price_column.column + 1,
            )
        )
    return True


def _pivot_long_table(layout: PriceLayout, rows: IndexArray, block: PriceBlock) -> PriceBlock:
    """Pivot the single price column of a long table into one column per ticker."""
    grid = layout.grid
    labels, columns = factorize_strings(grid.get_cells(rows, [layout.ticker_column or 0]))
    if "" in labels:
        raise grid.make_error(tr("it has no ticker."), rows[(columns == labels.index("")).argmax()])
    size_limits.TICKER_LIMIT.check(len(labels), grid.name)
    row_indices, timestamps = pd.factorize(block.timestamps.astype(np.int64))
    cells = row_indices * len(labels) + columns
    if pd.Index(cells).has_duplicates:  # Keep duplicates in separate rows, for later validation.
        occurrences = pd.Series(cells).groupby(cells).cumcount().to_numpy()
        row_indices, keys = pd.factorize(occurrences * len(timestamps) + row_indices)
        timestamps = timestamps[keys % len(timestamps)]
    size_limits.CELL_LIMIT.check(len(timestamps) * len(labels), grid.name)

    def pivot_column(column: FloatArray) -> FloatArray:
        values = np.full((len(timestamps), len(labels)), np.nan)
        values[row_indices, columns] = column[:, 0]
        return values

    return replace(
        block.transform_arrays(pivot_column),
        timestamps=timestamps.astype(block.timestamps.dtype),
        tickers=labels,
    )


def _check_undated_rows(
    layout: PriceLayout,
    rows: IndexArray,
    has_date: np.typing.NDArray[np.bool_],
    date_column: int,
    price_columns: list[PriceColumn],
) -> None:
    """Raise InputError if a row without a date has prices rather than units, totals or notices."""
    if has_date.all():
        return
    grid = layout.grid
    columns = [price_column.column for price_column in price_columns]
    in_data_range = (
        np.logical_or.accumulate(has_date) & np.logical_or.accumulate(has_date[::-1])[::-1]
    )
    lengths = pc.binary_length(grid.get_cells(rows[~has_date], columns)).to_numpy()
    filled = lengths.reshape(-1, len(columns)).any(axis=1)
    headings = [[cells[column] for column in columns] for cells in layout.header.values()]
    for row, is_in_data_range in zip(
        rows[~has_date][filled], in_data_range[~has_date][filled], strict=True
    ):
        cells = grid.get_cells([row], columns).to_pylist()
        text = grid.get_cell(row, date_column)
        is_header_or_comment = cells in headings or re.match(r"#( |$)", grid.get_cell(row, 0))
        if (is_in_data_range and not is_header_or_comment) or (
            text[:1].isdigit() and any(map(parse_number, cells))
        ):
            raise grid.make_error(
                tr("{cell} is not a date.", cell=quote_cell(text))
                if text
                else tr("it has no date."),
                row,
            )


def _check_row_lengths(layout: PriceLayout, rows: IndexArray) -> None:
    """Raise InputError for an extra or missing cell, which would shift the following prices."""
    grid = layout.grid
    if not layout.header or not rows.size:
        return
    header_width = max(
        max((column + 1 for column, cell in enumerate(cells) if cell), default=0)
        for cells in layout.header.values()
    )
    widths = grid.row_widths[rows]
    median_width = int(np.median(widths))
    # Only a comma can be inside a number; with other separators, all rows may have a spare cell.
    max_width = max(
        header_width,
        grid.row_widths[layout.heading_row],
        median_width if grid.separator != "," else 0,
    )
    long_rows = rows[widths > max_width]
    size_limits.CELL_LIMIT.check(len(long_rows) * (grid.width - header_width), grid.name)
    texts, codes = factorize_strings(grid.get_cells(long_rows, np.arange(header_width, grid.width)))
    is_extra_number = np.array([bool(parse_number(text)) for text in texts], bool)[codes]
    if is_extra_number.any():
        raise grid.make_error(
            tr("it has more cells than the header. Is there a comma inside a number?"),
            long_rows[is_extra_number.argmax() // (grid.width - header_width)],
        )
    short_rows = rows[widths < min(median_width, header_width)]
    is_truncated = short_rows.size == 1 and short_rows[0] == len(grid) - 1
    if is_truncated or (layout.is_wide and 0 < short_rows.size <= len(rows) / 50 + 1):
        raise grid.make_error(
            tr("it has fewer cells than the other lines. Was it cut short?"), short_rows[0]
        )
