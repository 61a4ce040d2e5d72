"""Normalisation of prices in a DataFrame, from a Parquet file or the API."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from stockmap.model.universe import PriceHistory
from stockmap.price_import.frame_attributes import with_frame_attributes
from stockmap.price_import.layout_detection import detect_price_layout
from stockmap.price_import.merging import (
    PriceBlock,
    PriceReadResult,
    aggregate_by_date,
    merge_price_blocks,
)
from stockmap.price_import.price_fields import (
    CLOSE_ROLES,
    NON_CLOSE_ROLES,
    are_field_headings,
    find_auxiliary_columns,
    get_auxiliary_columns,
    parse_field_heading,
    select_best_field_per_label,
)
from stockmap.price_import.table_parser import read_price_blocks
from stockmap.tabular import size_limits
from stockmap.tabular.dates import (
    MIN_SUNDAY_TRADING_UTC_OFFSET_H,
    TimestampArray,
    is_date,
    read_dates,
    restore_local_dates,
)
from stockmap.tabular.grid import Grid, quote_cell
from stockmap.tabular.headers import PRICE_HEADINGS
from stockmap.tabular.numbers import FloatArray
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def normalize_prices(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` in the format of `read_prices`, but with its labels' spelling unchanged."""
    return normalize_price_history(frame).history.closes


def normalize_volume(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the volume field of `frame` or, if it has none, its values, formatted like prices."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Volume must be a DataFrame, not {type(frame).__name__}.")
    history = normalize_price_history(frame, tr("The volume table")).history
    return history.closes if history.volume is None else history.volume


def normalize_price_history(frame: pd.DataFrame, name: str = "") -> PriceReadResult:
    """Return the normalised closes of `frame` with any volume and splits.

    `name` identifies the frame in error messages, in place of "The price table".
    """
    name = name or tr("The price table")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Prices must be a DataFrame, not {type(frame).__name__}.")
    if frame.empty:
        raise InputError(tr("{file} is empty.", file=name))
    history, notes = _parse_price_frame(frame, name)
    return PriceReadResult(with_frame_attributes(history, frame), notes)


def _parse_price_frame(frame: pd.DataFrame, name: str) -> PriceReadResult:
    frame, auxiliary = split_frame_by_field(name, frame)
    if block := parse_wide_frame(name, frame, None, auxiliary):
        size_limits.TICKER_LIMIT.check(len(block.tickers), name)
        if _is_normalized(frame, block):
            index = pd.DatetimeIndex(block.timestamps.astype("datetime64[us]"), name="Date")
            prices = frame.set_axis(index).set_axis(pd.Index(block.tickers, dtype=str), axis=1)
            return PriceReadResult(PriceHistory(prices))
        blocks = [block]
    else:
        layout = detect_price_layout(Grid.from_frame(name, frame))
        blocks = read_price_blocks(layout, None, lambda labels, _: list(labels))
    if not blocks or any("" in block.tickers for block in blocks):
        raise InputError(
            tr("{file} needs a column for each stock, headed by its ticker.", file=name)
        )
    return merge_price_blocks([aggregate_by_date(block) for block in blocks])


def _is_normalized(frame: pd.DataFrame, block: PriceBlock) -> bool:
    """Return whether the values need no change, so that pandas can share them without a copy."""
    days = block.timestamps.astype("datetime64[D]")
    is_sorted_daily = bool((days == block.timestamps).all() and (days[1:] > days[:-1]).all())
    is_view = not (block.values.flags.writeable or block.auxiliary)
    return is_sorted_daily and is_view and frame.shape == (len(days), len(set(block.tickers)))


def split_frame_by_field(
    name: str, frame: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, FloatArray]]:
    """Split a frame with (field, ticker) columns, as from yfinance, into closes and other fields.

    Returns:
        The best close per ticker, and arrays of the same shape by auxiliary role. A frame with one
            column level is returned unchanged, with no arrays.
    """
    if frame.columns.nlevels == 1:
        return frame, {}
    if frame.columns.nlevels == 2:
        levels = [list(map(str, frame.columns.get_level_values(level))) for level in (0, 1)]
        has_values = frame.notna().any().to_numpy()
        for headings, labels in (levels, levels[::-1]):
            if not are_field_headings(list(dict.fromkeys(headings))):
                continue
            parsed_fields = map(
                parse_field_heading, range(len(labels)), headings, labels, strict=True
            )
            # A failed download leaves an empty Adj Close, so empty columns rank last.
            fields = [
                field._replace(
                    rank=(field.rank[0] + (0 if has_values[field.column] else len(CLOSE_ROLES)), 0)
                )
                for field in parsed_fields
                if field
            ]
            best_fields = select_best_field_per_label(fields)
            closes = frame.iloc[:, [field.column for field in best_fields]].set_axis(
                [field.label for field in best_fields], axis=1
            )
            date_columns = [
                column
                for column, heading in enumerate(levels[0])
                if PRICE_HEADINGS.get_role(heading) == "date"
            ]
            date_columns = [column for column in date_columns if not levels[1][column]]
            if date_columns:
                closes = closes.set_axis(pd.Index(frame.iloc[:, date_columns[0]]))
            columns = find_auxiliary_columns(dict(enumerate(headings)), labels)
            return closes, _extract_auxiliary_arrays(
                frame, [get_auxiliary_columns(field, columns) for field in best_fields]
            )
    raise InputError(
        tr("{file} has several levels of columns, but no Close for each ticker.", file=name)
    )


def _extract_auxiliary_arrays(
    frame: pd.DataFrame, columns: list[dict[str, int]]
) -> dict[str, FloatArray]:
    arrays = {}
    for role in {role for column_by_role in columns for role in column_by_role}:
        arrays[role] = np.full((len(frame), len(columns)), np.nan)
        for index, column_by_role in enumerate(columns):
            if role in column_by_role:
                arrays[role][:, index] = pd.to_numeric(
                    frame.iloc[:, column_by_role[role]], errors="coerce"
                )
    return arrays


def parse_wide_frame(
    name: str, frame: pd.DataFrame, day_first: bool | None, auxiliary: dict[str, FloatArray]
) -> PriceBlock | None:
    """Return the prices of a frame with dates and one numeric column per stock.

    Return None for any other frame, which the caller must parse as text, like a file.
    """
    if not isinstance(frame.index, pd.DatetimeIndex):
        frame = _with_date_index(frame)
    labels = list(map(str, frame.columns.tolist()))
    dtypes = set(frame.dtypes)
    is_numeric = all(dtype.kind in "iuf" for dtype in dtypes)
    if frame.empty or not is_numeric or frame.index.nlevels > 1:
        return None
    leading_labels = labels[:30]  # Field headings are few and come first.
    if (
        are_field_headings(leading_labels)
        or sum(PRICE_HEADINGS.get_role(label) in NON_CLOSE_ROLES for label in leading_labels) > 3
    ):
        return None
    timestamps = _parse_index_timestamps(name, frame.index, day_first)
    if timestamps is None:
        return None
    values = frame.to_numpy(np.float64, copy=dtypes != {np.dtype(float)})  # else a read-only view
    if np.isinf(values).any():
        values = np.where(np.isinf(values), np.nan, values)
    block = PriceBlock(name, timestamps, labels, values, auxiliary=auxiliary)
    undated = np.isnat(timestamps)
    if undated.any():
        undated_with_prices = undated & ~np.isnan(values).all(axis=1)
        if undated_with_prices.any():
            cell = quote_cell(str(frame.index[undated_with_prices][0]))
            raise InputError(f"{name}: " + tr("{cell} is not a date.", cell=cell))
        block = replace(
            block.transform_arrays(lambda table: table[~undated]), timestamps=timestamps[~undated]
        )
    return block if len(block.timestamps) else None


def _with_date_index(frame: pd.DataFrame) -> pd.DataFrame:
    for column, (label, dtype) in enumerate(frame.dtypes.items()):
        has_date_heading = dtype.kind != "f" and PRICE_HEADINGS.get_role(str(label)) == "date"
        if (dtype.kind == "M" or has_date_heading) and frame.index.dtype.kind == "i":
            other_columns: pd.DataFrame = frame.iloc[:, np.arange(frame.shape[1]) != column]
            return other_columns.set_axis(pd.Index(frame.iloc[:, column]))
    return frame


def _parse_index_timestamps(
    name: str, index: pd.Index, day_first: bool | None
) -> TimestampArray | None:
    if isinstance(index, pd.DatetimeIndex):
        timestamps = index.tz_localize(None).to_numpy()
        offset = index.min().utcoffset() if index.tz and index.notna().any() else None
        is_western_zone = offset is not None and offset < timedelta(
            hours=MIN_SUNDAY_TRADING_UTC_OFFSET_H
        )
        return restore_local_dates(timestamps) if is_western_zone else timestamps
    texts = list(map(str, index))
    if not is_date(
        texts[0],
        allow_numeric=PRICE_HEADINGS.get_role(str(index.name)) == "date" or len(texts[0]) == 8,
    ):
        return None
    grid = Grid.from_lines(name, [text.strip() or "-" for text in texts])
    return read_dates(grid, np.arange(len(grid)), [0], day_first)[:, 0]
