"""The import review's two tables: the resulting holdings, and the outcome of each row."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QFont, QGuiApplication
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from stockmap.gui.widgets.dataframe_table import FrameTable, NumericCell
from stockmap.gui.widgets.factories import format_tooltip, with_properties
from stockmap.gui.widgets.row_list import ModelIndex
from stockmap.model.money import Money
from stockmap.services.review_rows import ReviewRow, RowKind
from stockmap.services.row_outcomes import RowOutcomes
from stockmap.utils.formatting import format_quantity
from stockmap.utils.translation import tr, tr_noop

_HOLDING_HEADERS = {
    "holding": tr_noop("Holding"),
    "in_your_file": tr_noop("In your file"),
    "shares": tr_noop("Shares"),
    "value": tr_noop("Value"),
    "note": tr_noop("Note"),
}
_STYLE_BY_KIND = {RowKind.NEEDS_REVIEW: "marked", RowKind.EXCLUDED: "faint"}
_ROW_PADDING_PX = 11
# The heading of each column of `RowOutcomes.format_row`, and its width in lines (0 stretches).
_OUTCOME_WIDTHS = {
    tr_noop("File"): 13,
    tr_noop("Line"): 5,
    tr_noop("Status"): 7,
    tr_noop("Reason"): 0,
    tr_noop("In your file"): 0,
}
_ROOT_INDEX = QModelIndex()
_BACKGROUND_ROLE = Qt.ItemDataRole.BackgroundRole
_TEXT_ROLES = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole


class HoldingsReviewTable(FrameTable):
    """The `ReviewRow`s, keyed by their index."""

    def __init__(self) -> None:
        super().__init__(
            tr("Holdings to import"), (0, 1, 4), lambda name: tr(_HOLDING_HEADERS[name])
        )
        self.setObjectName("roomy")
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + _ROW_PADDING_PX)
        self._heading_delegate = _HeadingDelegate(self)
        self._heading_indices: list[int] = []

    def show_rows(self, rows: Sequence[ReviewRow]) -> None:
        """Display `rows`. They can be sorted unless headings group them."""
        for index in self._heading_indices:
            self.setItemDelegateForRow(index, None)  # type: ignore[arg-type]
        self._heading_indices = [i for i, row in enumerate(rows) if row.kind is RowKind.HEADING]
        for index in self._heading_indices:
            self.setItemDelegateForRow(index, self._heading_delegate)
        self.horizontalHeader().setSectionsClickable(not self._heading_indices)
        indent = ""
        if self._heading_indices:
            self._sort_order = None
            indent = "    "
        cells = [
            (
                ("" if row.kind is RowKind.HEADING else indent)
                + f"{row.ticker}  {row.name}".strip(),
                row.source_text,
                row.shares,
                _build_value_cell(row),
                row.note,
            )
            for row in rows
        ]
        self.show_frame(
            pd.DataFrame(cells, columns=list(_HOLDING_HEADERS)),
            {"shares": lambda n: "" if math.isnan(n) else format_quantity(n), "value": str},
            {index: _STYLE_BY_KIND.get(row.kind, "") for index, row in enumerate(rows)},
        )


def _build_value_cell(row: ReviewRow) -> NumericCell:
    value = row.value.amount if isinstance(row.value, Money) else row.value
    return NumericCell(
        math.nan if value is None else value, lambda _: row.value_text, is_editable=False
    )


class _HeadingDelegate(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().initStyleOption(option, index)
        option.font.setWeight(QFont.Weight.DemiBold)


class RowOutcomeTable(QTableView):
    """The rows of the files. Only the visible ones are formatted, as there may be 100,000."""

    def __init__(self) -> None:
        super().__init__()
        with_properties(self, showGrid=False, wordWrap=False, tabKeyNavigation=False)
        self.setObjectName("roomy")
        self.setAccessibleName(tr("Rows of the files"))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self._model = _OutcomeModel(self)
        self.setModel(self._model)
        line_height = self.fontMetrics().height()
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(line_height + _ROW_PADDING_PX)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for column, width in enumerate(_OUTCOME_WIDTHS.values()):
            if width:
                self.setColumnWidth(column, width * line_height)
            else:
                header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    def show_outcomes(self, outcomes: RowOutcomes) -> None:
        """Display `outcomes`, with the file's column only if there are several files or sheets."""
        if outcomes is not self._model.outcomes:
            scroll_position = self.verticalScrollBar().value()
            self._model.set_outcomes(outcomes)
            self.setColumnHidden(0, not outcomes.has_several_sources)
            self.verticalScrollBar().setValue(scroll_position)


class _OutcomeModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.outcomes: RowOutcomes | None = None
        self._cells_by_row: dict[int, tuple[str, ...]] = {}

    def set_outcomes(self, outcomes: RowOutcomes) -> None:
        self.beginResetModel()
        self.outcomes = outcomes
        self._cells_by_row = {}
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.outcomes or ())

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(_OUTCOME_WIDTHS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_heading = not role and orientation == Qt.Orientation.Horizontal
        return tr(list(_OUTCOME_WIDTHS)[section]) if is_heading else None

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        assert self.outcomes
        row = index.row()
        if role == _BACKGROUND_ROLE and row < self.outcomes.unresolved_count:
            return QGuiApplication.palette().alternateBase()
        if role not in _TEXT_ROLES:
            return None
        if row not in self._cells_by_row:
            self._cells_by_row[row] = self.outcomes.format_row(row)
        text = self._cells_by_row[row][index.column()]
        return format_tooltip(text) if role else text
