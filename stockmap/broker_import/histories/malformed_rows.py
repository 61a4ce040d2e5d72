"""Flag the rows of a history that cannot be read, such as those with shifted cells."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from stockmap.model.messages.history_codes import HistoryCode
from stockmap.model.messages.message import Message
from stockmap.tabular.dates import is_date
from stockmap.tabular.table_detection import Table

MAX_SCANNED_ROW_COUNT = 2_000  # undated rows whose cells are examined one by one


def flag_rows(frame: pd.DataFrame, mask: ArrayLike, problem: Message | None) -> None:
    """Set the `problem` of the rows of `frame` in `mask`."""
    problems = np.where(mask, np.array(problem), frame["problem"])
    frame["problem"] = pd.Series(problems, frame.index, object)


def flag_malformed_rows(frame: pd.DataFrame, table: Table) -> None:
    """Flag the rows that have other than the usual number of cells, unless their product holds."""
    widths = table.grid.row_widths[table.rows]
    is_dated = frame["is_dated"].to_numpy()
    counts = np.bincount(widths[is_dated], minlength=1)
    usual_width = len(counts) - 1 - counts[::-1].argmax()
    if counts.max() >= 0.7 * counts.sum() and usual_width >= len(table.header) - 1:
        is_shifted = (widths != usual_width) & (widths > usual_width / 2)
        fits = abs(abs(frame["cash"]) / frame["gross"] - 1) < 0.05
        if frame["cash"].isna().all():
            fits = _has_aligned_sizes(frame, table)
        is_named = (frame["position"] >= 0).to_numpy()
        has_date = is_dated.copy()  # It may have shifted to another column.
        for index in np.flatnonzero(is_shifted & ~is_dated)[:MAX_SCANNED_ROW_COUNT]:
            has_date[index] = any(map(is_date, table.grid.get_row(table.rows[index])))
        is_suspect = is_shifted & ~(fits & is_named & is_dated) & (has_date | is_named)
        flag_rows(frame, is_suspect, HistoryCode.HISTORY_CELL_COUNT())


def _has_aligned_sizes(frame: pd.DataFrame, table: Table) -> pd.Series[bool]:
    """Return a mask of the rows that have a quantity and a price, and no number after them.

    Such a row differs from the others only in trailing cells, such as an omitted comment.
    """
    columns = [
        table.columns[role] for role in ("quantity", "price", "fee") if role in table.columns
    ]
    cells = table.grid.get_cells(table.rows, [max(columns, default=0) + 1])
    has_overflow = np.asarray(pc.match_substring_regex(cells, r"^[^\pL]*\d[^\pL]*$"))
    return frame["gross" if table.has_any_role("price") else "quantity"].notna() & ~has_overflow
