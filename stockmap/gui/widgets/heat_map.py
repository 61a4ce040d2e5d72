"""Widgets that show a matrix as a grid of colours or bars, with a tooltip for each cell."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.widgets.factories import format_tooltip, with_properties
from stockmap.rendering.palette import to_diverging_rgb
from stockmap.rendering.scene import to_single_line
from stockmap.rendering.text import create_font
from stockmap.stats.arrays import FloatArray
from stockmap.utils.formatting import format_number

MAX_CELLS_PER_SIDE = 400  # Larger matrices are subsampled, as their cells would not be visible.
ALIGN_CENTRE = Qt.AlignmentFlag.AlignCenter
_MAX_LABELLED_ROW_COUNT = 28
_MIN_VALUE_CELL_WIDTH_PX = 28  # Narrower cells do not show their value.
_INVERTED_TEXT_THRESHOLD = 0.62  # Above this magnitude, text is drawn in the canvas colour.


class HeatMap(QWidget):
    """A matrix drawn on a diverging colour scale."""

    # (row, column) under the cursor, or None. With separate column labels, it is (row, row).
    cell_hovered = Signal(object)

    def __init__(self, view_state: ViewState, accessible_name: str) -> None:
        super().__init__()
        with_properties(self, mouseTracking=True)
        self.setAccessibleName(accessible_name)
        self._view_state = view_state
        self.values: FloatArray = np.empty((0, 0))
        self._row_labels: Sequence[str] = ()
        self._column_labels: Sequence[str] = ()
        self.colour_values: FloatArray = self.values
        self._format_spec = ".2f"
        self._highlighted_pair: tuple[int, int] | None = None

    def show_matrix(
        self,
        values: FloatArray,
        row_labels: Sequence[str],
        column_labels: Sequence[str] | None = None,
        colour_values: FloatArray | None = None,
        format_spec: str = ".2f",
    ) -> None:
        """Display a matrix.

        Args:
            values: Values for the cell text and tooltips, shape `(n_rows, n_columns)`.
            row_labels: One label per row.
            column_labels: One label per column, or None for a square matrix that uses `row_labels`.
            colour_values: Values in [-1, 1] that determine the colours. Defaults to `values`.
            format_spec: Format of the displayed values.
        """
        self.values = values
        self._row_labels = row_labels
        self._format_spec = format_spec
        self.colour_values = values if colour_values is None else colour_values
        self._column_labels = row_labels if column_labels is None else column_labels
        self.update()

    def highlight_pair(self, pair: tuple[int, int] | None) -> None:
        """Outline the two cells of `pair`, or its two rows if the columns have their own labels."""
        self._highlighted_pair = pair
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.values.size:
            return
        theme = self._view_state.theme
        grid = self._get_grid_rect()
        row_count, column_count = self.values.shape
        cell_width = grid.width() / column_count
        cell_height = grid.height() / row_count
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.38)
            painter.setFont(create_font(10))
            self._draw_cells(painter, grid, cell_width, cell_height)
            self._draw_axis_labels(painter, grid, cell_width, cell_height)
            if self._highlighted_pair:
                painter.setPen(QPen(QColor(theme.text), 1.5))
                for row, column in (self._highlighted_pair, self._highlighted_pair[::-1]):
                    left = column * cell_width if self._is_square else 0
                    width = cell_width if self._is_square else grid.width()
                    painter.drawRect(
                        QRectF(grid.x() + left, grid.y() + row * cell_height, width, cell_height)
                    )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        grid = self._get_grid_rect()
        position = event.position()
        if not (self.values.size and grid.adjusted(0, 0, -1, -1).contains(position)):
            self.leaveEvent(event)
            return
        row = int((position.y() - grid.y()) / grid.height() * self.values.shape[0])
        column = int((position.x() - grid.x()) / grid.width() * self.values.shape[1])
        value_text = format_number(self.values[row, column], self._format_spec)
        self.setToolTip(
            format_tooltip(f"{self._row_labels[row]}, {self._column_labels[column]}: {value_text}")
        )
        self.cell_hovered.emit((row, column if self._is_square else row))

    def leaveEvent(self, event: QEvent) -> None:
        self.setToolTip("")
        self.cell_hovered.emit(None)

    @property
    def _is_square(self) -> bool:
        return self._column_labels is self._row_labels

    def _get_grid_rect(self) -> QRectF:
        label_margin = 52 if len(self._row_labels) <= _MAX_LABELLED_ROW_COUNT else 0
        return QRectF(self.rect()).adjusted(label_margin, 0, -1, -min(label_margin, 44))

    def _draw_cells(
        self, painter: QPainter, grid: QRectF, cell_width: float, cell_height: float
    ) -> None:
        row_count, column_count = self.colour_values.shape
        row_step = row_count // MAX_CELLS_PER_SIDE + 1
        column_step = column_count // MAX_CELLS_PER_SIDE + 1
        sampled_values = self.colour_values[::row_step, ::column_step]
        rgb = np.ascontiguousarray(to_diverging_rgb(sampled_values, self._view_state.theme))
        height, width, _ = rgb.shape
        painter.drawImage(
            grid, QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        )
        if cell_width >= _MIN_VALUE_CELL_WIDTH_PX:
            self._draw_values(painter, grid, cell_width, cell_height)

    def _draw_values(
        self, painter: QPainter, grid: QRectF, cell_width: float, cell_height: float
    ) -> None:
        theme = self._view_state.theme
        for (row, column), value in np.ndenumerate(self.values):
            is_inverted = abs(self.colour_values[row, column]) > _INVERTED_TEXT_THRESHOLD
            painter.setPen(QColor(theme.canvas if is_inverted else theme.text))
            cell = QRectF(
                grid.x() + column * cell_width,
                grid.y() + row * cell_height,
                cell_width,
                cell_height,
            )
            text = "?" if np.isnan(value) else format_number(float(value), self._format_spec)
            painter.drawText(cell, ALIGN_CENTRE, text)

    def _draw_axis_labels(
        self, painter: QPainter, grid: QRectF, cell_width: float, cell_height: float
    ) -> None:
        if not grid.x():  # There is no margin for labels.
            return
        painter.setPen(QColor(self._view_state.theme.muted))
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter

        def draw_labels(
            labels: Sequence[str], top: float, step: float, right: float, width: int
        ) -> None:
            for index, label in enumerate(labels):
                text = painter.fontMetrics().elidedText(
                    to_single_line(label), Qt.TextElideMode.ElideRight, width
                )
                rect = QRectF(right - width - 4, top + (index + 0.5) * step - 8, width, 16)
                painter.drawText(rect, alignment, text)

        draw_labels(self._row_labels, grid.y(), cell_height, grid.x(), 48)
        if self._is_square:
            painter.rotate(-90)
            draw_labels(self._column_labels, grid.x(), cell_width, -grid.bottom(), 40)
            painter.rotate(90)
        else:
            axis_rect = QRectF(grid.x(), grid.bottom() + 4, grid.width(), 16)
            painter.drawText(axis_rect, Qt.AlignmentFlag.AlignLeft, self._column_labels[0])
            painter.drawText(axis_rect, Qt.AlignmentFlag.AlignRight, self._column_labels[-1])


class BarMatrix(HeatMap):
    """A matrix drawn as signed vertical bars, for views in which colour has another meaning."""

    def _draw_cells(
        self, painter: QPainter, grid: QRectF, cell_width: float, cell_height: float
    ) -> None:
        colour = QColor(self._view_state.theme.muted)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for (row, column), value in np.ndenumerate(np.nan_to_num(self.colour_values).clip(-1, 1)):
            left = grid.x() + column * cell_width
            baseline = grid.y() + (row + 0.5) * cell_height
            bar = QRectF(left, baseline, 0.75 * cell_width, -float(value) * cell_height / 2)
            painter.fillRect(bar.normalized(), colour)
