"""A table view of a DataFrame of any length, which formats cells only when they are displayed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pandas as pd
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QComboBox,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from stockmap.gui.widgets.factories import format_tooltip, with_properties
from stockmap.gui.widgets.row_list import ModelIndex
from stockmap.rendering.palette import DARK_THEME, LIGHT_THEME, get_direction_colour

# Qt queries the model for every cell that it paints, and its enums are slow to look up and combine.
_DISPLAY_ROLE = Qt.ItemDataRole.DisplayRole
_TOOLTIP_ROLE = Qt.ItemDataRole.ToolTipRole
_ALIGNMENT_ROLE = Qt.ItemDataRole.TextAlignmentRole
_BACKGROUND_ROLE = Qt.ItemDataRole.BackgroundRole
_FOREGROUND_ROLE = Qt.ItemDataRole.ForegroundRole
_HANDLED_ROLES = {
    _DISPLAY_ROLE,
    Qt.ItemDataRole.EditRole,
    _TOOLTIP_ROLE,
    _ALIGNMENT_ROLE,
    _BACKGROUND_ROLE,
    _FOREGROUND_ROLE,
}
_READ_ONLY_FLAGS = (
    Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemNeverHasChildren
)
_EDITABLE_FLAGS = _READ_ONLY_FLAGS | Qt.ItemFlag.ItemIsEditable
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_HORIZONTAL = Qt.Orientation.Horizontal
_ROOT_INDEX = QModelIndex()
_PAGE_ROW_COUNT = 32  # Rows are read from the frame and cached in pages of this size.
_MAX_COLUMN_WIDTH_PX = 220
_COLUMN_PADDING_PX = 4


@dataclass(frozen=True)
class NumericCell:
    """A cell with its own formatter and style. It sorts by `value`, with NaN first."""

    value: float
    formatter: Callable[[float], str]
    is_muted: bool = False
    is_editable: bool = True
    placeholder: str = ""  # displayed for NaN
    is_coloured_by_sign: bool = False

    def __lt__(self, other: NumericCell) -> bool:
        return self.value < other.value or (math.isnan(self.value) and not math.isnan(other.value))

    def __str__(self) -> str:
        return self.placeholder if math.isnan(self.value) else self.formatter(self.value)


@dataclass(frozen=True, order=True)
class TextCell:
    """An editable cell of text. If it has `choices`, a `ChoiceDelegate` offers only those."""

    text: str
    choices: tuple[str, ...] = ()
    is_muted: bool = False
    is_editable: bool = True

    def __str__(self) -> str:
        return self.text


_CELL_TYPES = (NumericCell, TextCell)


class ChoiceDelegate(QStyledItemDelegate):
    """Edits a `TextCell` with a combo box of its choices."""

    def createEditor(
        self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex
    ) -> QWidget:
        model = cast(_FrameModel, index.model())
        combo = QComboBox(parent)
        combo.addItems(model.get_cell(index).choices)
        combo.activated.connect(partial(self._finish_editing, combo))
        QTimer.singleShot(0, combo, combo.showPopup)
        return combo

    def _finish_editing(self, combo: QComboBox, _index: int) -> None:
        self.commitData.emit(combo)
        self.closeEditor.emit(combo)


class FrameTable(QTableView):
    """A sortable view of a DataFrame, in which only `NumericCell` and `TextCell` can be edited.

    Signals and methods identify a row by its key, which is its value in the frame's index.

    Args:
        accessible_name: Name for screen readers.
        stretch_columns: Indices of the columns that fill the remaining width. Negative indices
            count from the end.
        format_header: Converts a column name to the displayed header.
        min_stretch_width_px: How much width the cells of the stretched columns can claim from
            the other columns, whose headers are then elided.
    """

    row_selected = Signal(object)
    row_navigated = Signal(object)  # Key of the row that keyboard navigation reached.
    cell_edited = Signal(object, str, str)  # Row key, column name, entered text.
    delete_requested = Signal(list)

    def __init__(
        self,
        accessible_name: str,
        stretch_columns: int | tuple[int, ...] = -1,
        format_header: Callable[[str], str] = str,
        min_stretch_width_px: int = 0,
    ) -> None:
        super().__init__()
        self._min_stretch_width_px = min_stretch_width_px
        with_properties(self, showGrid=False, wordWrap=False, tabKeyNavigation=False)
        self.frame_model = _FrameModel(self, format_header)
        self._stretch_columns = (
            (stretch_columns,) if isinstance(stretch_columns, int) else stretch_columns
        )
        self._last_frame_arguments: tuple[Any, ...] = (pd.DataFrame(),)
        self._sort_order: tuple[str, bool] | None = None  # (column name, ascending)
        self.setModel(self.frame_model)
        self.setAccessibleName(accessible_name)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setHighlightSections(False)
        if min_stretch_width_px:
            self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.horizontalHeader().sectionClicked.connect(self._on_header_clicked)
        self.clicked.connect(self._on_row_activated)
        self.activated.connect(self._on_row_activated)
        self.frame_model.cell_edited.connect(self.cell_edited, Qt.ConnectionType.QueuedConnection)

    def show_frame(
        self,
        frame: pd.DataFrame,
        formatters: Mapping[str, Callable[[Any], str]] | None = None,
        row_styles: Mapping[Any, str] | None = None,
    ) -> None:
        """Display `frame`, preserving the sort order, current row and scroll position.

        While a cell is being edited, the update is deferred until the editor closes.

        Args:
            frame: The data to display.
            formatters: Formatter by column name. These columns are treated as numeric: they are
                right-aligned and sort in descending order first.
            row_styles: "marked" or "faint" by row key.
        """
        self._last_frame_arguments = (frame, formatters, row_styles)
        self.frame_model.row_styles = row_styles or {}
        if self.state() == QTableView.State.EditingState:
            return  # A model reset would discard the text in the editor.
        if self._sort_order and self._sort_order[0] in frame:
            sort_column, ascending = self._sort_order
            frame = frame.sort_values(sort_column, ascending=ascending, kind="stable")
        current_index = self.currentIndex()
        scroll_position = self.verticalScrollBar().value()
        # The current row follows its key to its new position in the sort order.
        is_current = frame.index.isin(self.frame_model.frame.index[current_index.row() :][:1])
        row = current_index.row()
        if current_index.isValid() and is_current.any():
            row = int(is_current.argmax())
        current_cell = min(row, len(frame) - 1), current_index.column()
        self.frame_model.set_frame(frame, formatters or {})
        self._resize_columns()
        self.setCurrentIndex(self.frame_model.index(*current_cell))
        self.verticalScrollBar().setValue(scroll_position)

    def fit_height(self, max_row_count: int) -> None:
        """Fix the height to that of the header and at most `max_row_count` rows."""
        row_count = min(len(self.frame_model.frame), max_row_count)
        rows_height = row_count * self.verticalHeader().defaultSectionSize()
        header = self.horizontalHeader()
        header_height = 0 if header.isHidden() else header.sizeHint().height()
        self.setFixedHeight(rows_height + header_height + 4)

    def select_key(self, key: Any) -> None:
        """Select the row with `key`, or the first row if there is no such key."""
        self.selectRow(int((self.frame_model.frame.index == key).argmax()))

    def get_selected_keys(self) -> list[Any]:
        """Return the keys of the selected rows."""
        return [
            self.frame_model.frame.index[index.row()]
            for index in self.selectionModel().selectedRows()
        ]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_requested.emit(self.get_selected_keys())
            return
        previous_row = self.currentIndex().row()
        super().keyPressEvent(event)
        row = self.currentIndex().row()
        if row not in (previous_row, -1):
            self.row_navigated.emit(self.frame_model.frame.index[row])

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, hint)
        QTimer.singleShot(0, self, self._reload_frame)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._min_stretch_width_px:
            self._resize_columns()

    def _resize_columns(self) -> None:
        column_count = self.frame_model.columnCount()
        if not column_count:
            return
        header = self.horizontalHeader()
        stretch_columns = {column % column_count for column in self._stretch_columns}
        cell_widths = {
            column: min(self._measure_cell_width(column) + _COLUMN_PADDING_PX, _MAX_COLUMN_WIDTH_PX)
            for column in range(column_count)
            if column not in stretch_columns
        }
        widths = {
            column: min(
                max(width, header.sectionSizeHint(column) + _COLUMN_PADDING_PX),
                _MAX_COLUMN_WIDTH_PX,
            )
            for column, width in cell_widths.items()
        }
        stretch_width = self._min_stretch_width_px and min(
            self._min_stretch_width_px, sum(map(self._measure_cell_width, stretch_columns))
        )
        excess_width = sum(widths.values()) + stretch_width - self.viewport().width()
        header_only_width = sum(widths.values()) - sum(cell_widths.values())
        shrink_fraction = 0.0
        if stretch_width and excess_width > 0 and header_only_width:
            shrink_fraction = min(excess_width / header_only_width, 1)
        for column, width in widths.items():
            reduction = math.ceil(shrink_fraction * (width - cell_widths[column]))
            self.setColumnWidth(column, width - reduction)
        for column in stretch_columns:
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    def _measure_cell_width(self, column: int) -> int:
        """Return the width in pixels that fits the first page of rows."""
        # Qt measures text much faster than cells, so only the cell of the widest text is measured.
        rows = range(min(len(self.frame_model.frame), _PAGE_ROW_COUNT))
        measure_text = self.fontMetrics().horizontalAdvance
        widest_row = max(
            rows,
            key=lambda row: measure_text(self.frame_model.format_cell(row, column)),
            default=-1,
        )
        return self.sizeHintForIndex(self.frame_model.index(widest_row, column)).width()

    def _reload_frame(self) -> None:
        self.show_frame(*self._last_frame_arguments)

    def _on_header_clicked(self, column: int) -> None:
        column_name = self.frame_model.frame.columns[column]
        # The first click sorts text in ascending order and numbers in descending order.
        ascending = column_name not in self.frame_model.formatters
        if self._sort_order == (column_name, ascending):
            ascending = not ascending
        self._sort_order = (column_name, ascending)
        self._reload_frame()

    def _on_row_activated(self, index: QModelIndex) -> None:
        self.row_selected.emit(self.frame_model.frame.index[index.row()])


class _FrameModel(QAbstractTableModel):
    """The model of `FrameTable`. An edit is emitted as a signal and does not modify the frame."""

    cell_edited = Signal(object, str, str)  # Row key, column name, entered text.

    def __init__(self, parent: QObject, format_header: Callable[[str], str]) -> None:
        super().__init__(parent)
        self._format_header = format_header
        self.row_styles: Mapping[Any, str] = {}
        self.set_frame(pd.DataFrame(), {})

    def set_frame(
        self, frame: pd.DataFrame, formatters: Mapping[str, Callable[[Any], str]]
    ) -> None:
        """Reset the model to `frame`."""
        self.beginResetModel()
        self.frame = frame
        self.formatters = formatters
        self._column_names = frame.columns.tolist()
        self._row_count = len(frame)
        self._page_cache: dict[int, list[tuple[Any, ...]]] = {}
        self.endResetModel()

    def format_cell(self, row: int, column: int) -> str:
        """Return the display text of a cell, which is empty for a missing value."""
        value = self._get_row(row)[column + 1]
        return "" if pd.isna(value) else self.formatters.get(self._column_names[column], str)(value)

    def get_cell(self, index: ModelIndex) -> Any:
        """Return the frame's value at `index`."""
        return self._get_row(index.row())[index.column() + 1]

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return self._row_count

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self._column_names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if (
            role in _HANDLED_ROLES
            and orientation == _HORIZONTAL
            and section < len(self._column_names)
        ):
            if role == _ALIGNMENT_ROLE:
                return self._get_alignment(section)
            if role == _DISPLAY_ROLE:
                return self._format_header(self._column_names[section])
        return None

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        if role not in _HANDLED_ROLES:
            return None
        row, column = index.row(), index.column()
        if role == _ALIGNMENT_ROLE:
            return self._get_alignment(column)
        if role not in (_BACKGROUND_ROLE, _FOREGROUND_ROLE):
            text = self.format_cell(row, column)
            return format_tooltip(text) if role == _TOOLTIP_ROLE else text
        key, *values = self._get_row(row)
        row_style = self.row_styles.get(key)
        value = values[column]
        if role == _BACKGROUND_ROLE:
            return QGuiApplication.palette().alternateBase() if row_style == "marked" else None
        if isinstance(value, NumericCell) and value.is_coloured_by_sign:
            is_dark = QGuiApplication.palette().window().color().lightnessF() < 0.5
            theme = DARK_THEME if is_dark else LIGHT_THEME
            return QColor(get_direction_colour(value.value > 0, theme))
        is_muted = row_style == "faint" or (isinstance(value, _CELL_TYPES) and value.is_muted)
        return QGuiApplication.palette().placeholderText() if is_muted else None

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        value = self.get_cell(index) if index.isValid() else None
        if isinstance(value, _CELL_TYPES) and value.is_editable:
            return _EDITABLE_FLAGS
        return _READ_ONLY_FLAGS

    def setData(self, index: ModelIndex, value: Any, role: int = 0) -> bool:
        if value != self.data(index):
            self.cell_edited.emit(
                self.frame.index[index.row()], self.frame.columns[index.column()], str(value)
            )
        return True

    def _get_row(self, row: int) -> tuple[Any, ...]:
        """Return the key of `row` followed by its cell values."""
        page, offset = divmod(row, _PAGE_ROW_COUNT)
        if page not in self._page_cache:
            page_frame = self.frame.iloc[page * _PAGE_ROW_COUNT : (page + 1) * _PAGE_ROW_COUNT]
            self._page_cache[page] = list(
                zip(page_frame.index, *page_frame.to_numpy(dtype=object).T, strict=True)
            )
        return self._page_cache[page][offset]

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        return _ALIGN_RIGHT if self._column_names[column] in self.formatters else _ALIGN_LEFT
