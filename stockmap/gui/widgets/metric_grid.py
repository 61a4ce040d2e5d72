"""Frameless grids of labels for headline metrics and small tables."""

from collections.abc import Mapping

import pandas as pd
from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from stockmap.gui.widgets.factories import create_label, format_tooltip
from stockmap.utils.formatting import get_unknown_text

_METRIC_GAP_PX = 16


class MetricGrid(QWidget):
    """A row of headline values, each above its name.

    Args:
        tooltips: Explanation by metric name, in display order.
    """

    def __init__(self, tooltips: Mapping[str, str]) -> None:
        super().__init__()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 6, 0, 6)
        grid.setVerticalSpacing(0)
        grid.setHorizontalSpacing(_METRIC_GAP_PX)
        self.value_labels = [create_label(role="figure", wrap=False) for _ in tooltips]
        self._name_labels = [create_label(name, "muted") for name in tooltips]
        for column, tooltip in enumerate(tooltips.values()):
            for row, label in enumerate((self.value_labels[column], self._name_labels[column])):
                label.setToolTip(format_tooltip(tooltip))
                grid.addWidget(label, row, column)

    def set_visible_metrics(self, *visibilities: bool) -> None:
        """Show or hide the metrics, with one argument per metric."""
        for value_label, name_label, is_visible in zip(
            self.value_labels, self._name_labels, visibilities, strict=True
        ):
            value_label.setVisible(is_visible)
            name_label.setVisible(is_visible)

    def show_values(self, *texts: str) -> None:
        """Display one formatted value per metric. An unknown value is shown as a dash."""
        for label, text in zip(self.value_labels, texts, strict=True):
            label.setText("–" if text == get_unknown_text() else text)


class TextGrid(QWidget):
    """A small table of labels. A cell has up to two lines, of which the second is muted.

    Args:
        bold_column: First header line of the column to show in bold.
        tooltips: Tooltip by displayed line of text.
        show_row_lines: Whether to draw a line above each row, to make a wide table easier to read.
        column_spacing_px: The gap between columns.
    """

    def __init__(
        self,
        bold_column: str = "",
        tooltips: dict[str, str] | None = None,
        show_row_lines: bool = False,
        column_spacing_px: int = 14,
    ) -> None:
        super().__init__()
        self.table = pd.DataFrame()
        self._bold_column = bold_column
        self._tooltips = tooltips or {}
        self._show_row_lines = show_row_lines
        # Each table row occupies two grid rows, one per line of text.
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(0)
        self._grid.setHorizontalSpacing(column_spacing_px)
        self._grid.setColumnStretch(0, 1)
        self._labels: dict[tuple[int, int, str], QLabel] = {}  # By (grid row, column, role).

    def show_table(self, table: pd.DataFrame) -> None:
        """Display `table` with its header and index, reusing existing labels."""
        self.table = table
        visible_keys = set()
        header = ["", *table.columns]
        rows = [header, *table.itertuples()] if len(table) else []
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if row == 0:
                    role = "muted"
                elif self._bold_column and header[column].split("\n")[0] == self._bold_column:
                    role = "name"
                else:
                    role = ""
                for line_index, text in enumerate(str(cell).split("\n")[:2]):
                    key = (2 * row + line_index, column, "small" if line_index else role)
                    visible_keys.add(key)
                    label = self._get_or_create_label(*key)
                    label.setText(text)
                    label.setToolTip(format_tooltip(self._tooltips.get(text, "")))
        for key, label in self._labels.items():
            label.setVisible(key in visible_keys)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._show_row_lines:
                for row in range(1, len(self.table) + 1):
                    top = self._grid.cellRect(2 * row, 0).top() + 3
                    painter.fillRect(0, top, self.width(), 1, self.palette().mid())

    def _get_or_create_label(self, grid_row: int, column: int, role: str) -> QLabel:
        key = (grid_row, column, role)
        if key not in self._labels:
            label = self._labels[key] = create_label(role=role, wrap=False)
            starts_data_row = grid_row > 0 and grid_row % 2 == 0
            row_spacing = 7 if self._show_row_lines else 3
            label.setContentsMargins(0, row_spacing if starts_data_row else 0, 0, 0)
            alignment = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
            self._grid.addWidget(label, grid_row, column, alignment)
        return self._labels[key]


class SelectableTextGrid(TextGrid):
    """A `TextGrid` with row lines, whose rows are chosen by a click or the arrow keys.

    Attributes:
        row_selected: Signal with the index of the chosen row.
        highlighted_row: The index of the shaded row, or None.
    """

    row_selected = Signal(int)

    def __init__(self, bold_column: str, tooltip: str) -> None:
        super().__init__(bold_column, show_row_lines=True)
        self.highlighted_row: int | None = None
        self._hovered_row: int | None = None
        self._grid.setContentsMargins(6, 0, 6, 4)
        self.setToolTip(format_tooltip(tooltip))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    def show_table(self, table: pd.DataFrame) -> None:
        super().show_table(table)
        for label in self._labels.values():
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.highlight_row(None)

    def highlight_row(self, row: int | None) -> None:
        """Shade `row`, or no row if it is None, without emitting a signal."""
        self.highlighted_row = row
        self.update()

    def get_row_rect(self, row: int) -> QRect:
        """Return the area between the line above `row` and the line below it."""
        top = self._grid.cellRect(2 * row + 2, 0).top() + 3
        is_last = row == len(self.table) - 1
        bottom = self.height() if is_last else self._grid.cellRect(2 * row + 4, 0).top() + 3
        return QRect(0, top, self.width(), bottom - top)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for row, opacity in ((self._hovered_row, 0.05), (self.highlighted_row, 0.12)):
                if row is not None and row < len(self.table):
                    painter.setOpacity(opacity)
                    painter.fillRect(self.get_row_rect(row), self.palette().highlight())
        super().paintEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered_row(self._find_row(event))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_row(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self._find_row(event)
        if row is not None and event.button() == Qt.MouseButton.LeftButton:
            self.row_selected.emit(row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(Qt.Key(event.key()))
        if step and len(self.table):
            row = 0 if self.highlighted_row is None else self.highlighted_row + step
            self.row_selected.emit(row % len(self.table))
        else:
            super().keyPressEvent(event)

    def _find_row(self, event: QMouseEvent) -> int | None:
        position = event.position().toPoint()
        rows = range(len(self.table))
        return next((row for row in rows if self.get_row_rect(row).contains(position)), None)

    def _set_hovered_row(self, row: int | None) -> None:
        if row != self._hovered_row:
            self._hovered_row = row
            shape = Qt.CursorShape.ArrowCursor if row is None else Qt.CursorShape.PointingHandCursor
            self.setCursor(shape)
            self.update()
