"""A Parquet layout for prices with one row per stock, since thousands of columns are slow."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def pack_frames(frames: Mapping[str, pd.DataFrame]) -> pa.Table:
    """Pack frames into a table with one row per stock.

    Args:
        frames: Frames by column name, all of shape `(n_days, n_stocks)` with the same labels.

    Returns:
        A table with a `ticker` column and, for each frame, a column of lists of length `n_days`.
        The dates are not included.
    """
    first_frame = next(iter(frames.values()))
    day_count, stock_count = first_frame.shape
    offsets = np.arange(stock_count + 1) * day_count
    list_columns = {
        name: pa.ListArray.from_arrays(offsets, frame.to_numpy().T.ravel())
        for name, frame in frames.items()
    }
    return pa.table({"ticker": first_frame.columns.tolist(), **list_columns})


def unpack_frame(table: pa.Table, column: str, dates: pd.Index) -> pd.DataFrame:
    """Unpack `column` of a `pack_frames` table into a frame of shape `(n_days, n_stocks)`."""
    values = pc.list_flatten(table[column]).to_numpy()
    return pd.DataFrame(values.reshape(len(table), -1).T, dates, table["ticker"].to_pylist())
