"""Array type aliases and block-wise array utilities.

Arrays have shape (n_stocks, n_days) unless stated otherwise. Large arrays are processed in parallel
blocks of rows, which fit in the CPU cache and avoid full-size temporary arrays.
"""

import math
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stockmap.utils.threads import parallel_map, split_evenly

FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.integer[Any]]
RowSelector = slice | IndexArray

TRADING_DAYS_PER_YEAR = 252

CELLS_PER_BLOCK = 800_000


def count_by_row(mask: BoolArray) -> IndexArray:
    """Count true values per row. Summing in the narrowest sufficient dtype is 3 times faster."""
    counts: IndexArray = mask.sum(axis=1, dtype=np.min_scalar_type(mask.shape[1]))
    return counts.astype(np.intp)


def count_by_day(mask: BoolArray) -> IndexArray:
    """Count true values per column."""
    return count_by_row(mask.T)


def fill_nan_with_zero(values: FloatArray) -> FloatArray:
    """Return a copy with NaN replaced by 0, 3 times faster than np.where or np.nan_to_num."""
    filled = values.copy()
    filled[np.isnan(values)] = 0
    return filled


def find_end_indices(mask: BoolArray) -> IndexArray:
    """Return the index after each row's last true value, or the column count if there is none."""
    end_indices = np.full(len(mask), mask.shape[1])
    early_rows = np.flatnonzero(~mask[:, -1])  # A reverse search is slow, and few rows need it.
    end_indices[early_rows] -= mask[early_rows, ::-1].argmax(axis=1)
    return end_indices


def split_into_blocks(row_count: int, column_count: int) -> list[slice]:
    """Return row slices that each cover at most about `CELLS_PER_BLOCK` cells."""
    return split_evenly(row_count, math.ceil(row_count * column_count / CELLS_PER_BLOCK))


def apply_blockwise[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a row-wise `function` to run in parallel on blocks of rows.

    Positional arguments are split by row; keyword arguments are passed unchanged. `function` must
    return an array, or a tuple of arrays, with one row per input row.
    """

    @wraps(function)
    def run_blockwise(*arrays: Any, **shared_arguments: Any) -> Any:
        row_count, width = arrays[0].shape
        blocks = split_into_blocks(row_count, width)
        if len(blocks) == 1:
            return function(*arrays, **shared_arguments)
        results: list[np.ndarray] = []
        allocation_lock = Lock()

        def process_block(rows: slice) -> None:
            block_result = function(*(array[rows] for array in arrays), **shared_arguments)
            parts = block_result if isinstance(block_result, tuple) else (block_result,)
            with allocation_lock:
                if not results:
                    results.extend(np.empty((row_count, *p.shape[1:]), p.dtype) for p in parts)
            for result, part in zip(results, parts, strict=True):
                result[rows] = part

        parallel_map(process_block, blocks)
        return tuple(results) if len(results) > 1 else results[0]

    return cast(Function, run_blockwise)


def compact_rows_in_place(array: np.ndarray, row_indices: IndexArray) -> np.ndarray:
    """Return `array[row_indices]` by overwriting `array`. `row_indices` must be ascending."""
    compacted = array[: len(row_indices)]
    for rows in split_into_blocks(*compacted.shape):
        compacted[rows] = array[row_indices[rows]]
    return compacted
