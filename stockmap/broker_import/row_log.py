"""The mutable record of each data row's outcome, from which a `FileReconciliation` is built."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.reconciliation import FileReconciliation, RowStatus
from stockmap.tabular.grid import Grid, IndexArray, format_line
from stockmap.tabular.numbers import parse_number
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import UnresolvedRowError
from stockmap.utils.formatting import join_items, join_sentences
from stockmap.utils.translation import tr


class RowLog:
    """The status of one file's data rows: all but its headers and the titles above them.

    A row starts as ignored. Its row ID is its index in the reconciliation.
    """

    def __init__(self, file_name: str, grids: Sequence[Grid], tables: Sequence[Table]) -> None:
        """`grids` are the sheets as read, and `tables` are those found in their normalised form."""
        self._file_name = file_name
        self._line_label = grids[0].line_label
        self._ids_by_sheet: dict[str, tuple[IndexArray, int]] = {}
        sheets: list[str] = []
        lines, owner_ids = [], []
        for grid in grids:
            sheet_tables = [table for table in tables if table.grid.sheet_name == grid.sheet_name]
            normalized = sheet_tables[0].grid if sheet_tables else grid
            header_rows = [table.header_row for table in sheet_tables if table.header_row >= 0]
            is_data = np.ones(len(normalized), bool)
            is_data[header_rows] = False
            for row in range(min(header_rows, default=0)):
                is_data[row] = any(map(parse_number, normalized.get_row(row)))
            # A line that was joined to the line above it shares that line's outcome.
            owners = np.searchsorted(normalized.line_numbers, grid.line_numbers, "right") - 1
            owners, data_lines = owners[is_data[owners]], grid.line_numbers[is_data[owners]]
            self._ids_by_sheet[grid.sheet_name] = data_lines, len(sheets)
            owner_ids.append(len(sheets) + np.searchsorted(owners, owners))
            lines.append(data_lines)
            sheets += [grid.sheet_name] * len(data_lines)
        self._sheets = sheets
        self._lines = np.concatenate(lines)
        self._owner_ids = np.concatenate(owner_ids)
        self._statuses = np.empty(len(sheets), object)
        self._reasons = np.empty(len(sheets), object)
        self.mark(slice(None), RowStatus.IGNORED, PositionsCode.ROW_IS_NOTE())
        for table in tables:
            self.mark(
                self.get_row_ids(table.grid, table.rows),
                RowStatus.IGNORED,
                PositionsCode.TABLE_NOT_NEEDED(),
            )

    def get_row_ids(self, grid: Grid, rows: IndexArray | int) -> IndexArray:
        """Return the row IDs of `rows`, which must be data rows of `grid`."""
        lines, first_id = self._ids_by_sheet[grid.sheet_name]
        return np.asarray(first_id + np.searchsorted(lines, grid.line_numbers[rows]))

    def mark(self, row_ids: Any, status: object, reason: object = None) -> None:
        """Set the `RowStatus` and the reason at any NumPy index. Each may be an array."""
        for column, values in ((self._statuses, status), (self._reasons, reason)):
            column[row_ids] = np.asarray(values, object)[()]

    def finish(
        self, checks: Iterable[Message], skip_lines: Collection[int]
    ) -> tuple[FileReconciliation, UnresolvedRowError | None]:
        """Ignore the unresolved rows in `skip_lines`, and return the result and its question."""
        is_unresolved = self._statuses == RowStatus.UNRESOLVED
        is_skipped = is_unresolved & np.isin(self._lines, list(skip_lines))
        self.mark(is_skipped, RowStatus.IGNORED, PositionsCode.ROW_SKIPPED())
        rows = pd.DataFrame(
            {
                "sheet": self._sheets,
                "line": self._lines,
                "status": pd.Series(self._statuses[self._owner_ids], dtype=object),
                "reason": pd.Series(self._reasons[self._owner_ids], dtype=object),
            }
        )
        reconciliation = FileReconciliation(self._file_name, rows, tuple(dict.fromkeys(checks)))
        row_ids = np.flatnonzero(is_unresolved & ~is_skipped)
        return reconciliation, _build_error(reconciliation, row_ids, self._line_label)


def skip_unresolved_records(
    reconciliation: FileReconciliation, skip_lines: Collection[int]
) -> tuple[FileReconciliation, UnresolvedRowError | None]:
    """Do what `RowLog.finish` does, for the records of an OFX or Flex file."""
    rows = reconciliation.rows.astype({"status": object, "reason": object})
    is_unresolved = rows["status"] == RowStatus.UNRESOLVED
    is_skipped = is_unresolved & rows["line"].isin(list(skip_lines))
    rows.loc[is_skipped, "status"] = RowStatus.IGNORED
    rows["reason"] = np.where(
        is_skipped, np.array(PositionsCode.ROW_SKIPPED(), object), rows["reason"]
    )
    reconciliation = replace(reconciliation, rows=rows)
    row_ids = np.flatnonzero(is_unresolved & ~is_skipped)
    return reconciliation, _build_error(reconciliation, row_ids, "line")


def _build_error(
    reconciliation: FileReconciliation, row_ids: IndexArray, line_label: str
) -> UnresolvedRowError | None:
    """Return the question about the unresolved rows `row_ids`, or None if there are none."""
    if not row_ids.size:
        return None
    rows = reconciliation.rows.iloc[row_ids]
    sheet, line, reason = rows[["sheet", "line", "reason"]].iloc[0]
    location = join_items(
        filter(None, [reconciliation.file_name, sheet, format_line(line_label, line)])
    )
    others = tr("Other unresolved rows: {count}.", count=len(row_ids) - 1) * (len(row_ids) > 1)
    return UnresolvedRowError(
        tr("{location}: {cause}", location=location, cause=join_sentences([str(reason), others])),
        tuple(dict.fromkeys(rows["line"].tolist())),
    )
