"""The pyqtgraph view inside a `ChartWidget`, and its crosshair.

Import this module after `chart_loading.import_pyqtgraph`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QGraphicsItem, QWidget

from stockmap.gui.widgets.factories import create_button
from stockmap.rendering.chart_base_items import ChartItem
from stockmap.rendering.chart_items import (
    BarChartItem,
    LineChartItem,
    create_chart_item,
)
from stockmap.rendering.charts import BAR_ROW_HEIGHT_PX, Chart
from stockmap.rendering.palette import Theme
from stockmap.rendering.text import create_font, draw_text_line, with_alpha
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr

_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight
_ROW_HEIGHT_PX = 16
_PADDING_PX = 8  # Inside the readout, to the left and right of its text.
_SWATCH_WIDTH_PX = 12
_VALUE_GAP_PX = 12
_READOUT_OFFSET_PX = 12  # From the crosshair.
_MAX_NAME_WIDTH_PX = 170


class ReadoutRow(NamedTuple):
    """One value under the crosshair, with its position on the chart if it gets a dot there."""

    name: str
    value_text: str
    colour: str
    position: QPointF | None = None


class Crosshair(QGraphicsItem):
    """Lines through the pointer's data point, and a readout of the values there, as plain text.

    Attributes:
        title: The readout's heading: a date, or the name of a bar or of the x axis.
        x_text: The x value that follows the name of the x axis, or "".
        rows: The readout's values.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setZValue(1)
        self.hide()
        self.title = self.x_text = ""
        self.rows: Sequence[ReadoutRow] = ()
        self._bounds = QRectF()

    def show_readout(
        self,
        title: str,
        rows: Sequence[ReadoutRow],
        centre: QPointF,
        item: ChartItem,
        theme: Theme,
        x_text: str = "",
    ) -> None:
        """Draw the lines through `centre` across the plot area of `item`, with the readout."""
        self.prepareGeometryChange()
        self.title, self.x_text, self.rows = title, x_text, rows
        self._centre, self._theme = centre, theme
        self._bounds, self._plot_area = QRectF(item.geometry()), item.plot_area
        self.show()
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        theme, area = self._theme, self._plot_area
        x, y = self._centre.x(), self._centre.y()
        painter.setPen(QPen(with_alpha(theme.muted, 0.8), 1))
        painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        painter.setPen(QPen(with_alpha(theme.muted, 0.35), 1))
        painter.drawLine(QLineF(area.left(), y, area.right(), y))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.panel), 1.5))
        for row in reversed(self.rows):
            if row.position is not None:
                painter.setBrush(QColor(row.colour))
                painter.drawEllipse(row.position, 4, 4)
        self._paint_readout(painter)

    def _paint_readout(self, painter: QPainter) -> None:
        theme = self._theme
        font, bold_font = create_font(11), create_font(11, QFont.Weight.DemiBold)
        measure = QFontMetricsF(bold_font).horizontalAdvance
        value_width = max((measure(row.value_text) for row in self.rows), default=0)
        name_width = max((measure(row.name) for row in self.rows), default=0)
        row_width = _SWATCH_WIDTH_PX + min(name_width, _MAX_NAME_WIDTH_PX) + _VALUE_GAP_PX
        x_width = measure(self.x_text) + _VALUE_GAP_PX if self.x_text else 0
        width = max(row_width + value_width, min(measure(self.title), _MAX_NAME_WIDTH_PX) + x_width)
        box = self._get_readout_rect(
            width + 2 * _PADDING_PX, _ROW_HEIGHT_PX * (len(self.rows) + 1) + _PADDING_PX
        )
        painter.setPen(QPen(QColor(theme.line), 1))
        painter.setBrush(with_alpha(theme.raised, 0.96))
        painter.drawRoundedRect(box, 5, 5)

        line = QRectF(box.left() + _PADDING_PX, box.top() + _PADDING_PX / 2, width, _ROW_HEIGHT_PX)
        draw_text_line(painter, line.adjusted(0, 0, -x_width, 0), self.title, bold_font, theme.text)
        draw_text_line(painter, line, self.x_text, bold_font, theme.text, _ALIGN_RIGHT)
        for row in self.rows:
            line.translate(0, _ROW_HEIGHT_PX)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(row.colour))
            painter.drawEllipse(QPointF(line.left() + 3.5, line.center().y()), 3.5, 3.5)
            name_area = line.adjusted(_SWATCH_WIDTH_PX, 0, -value_width - _VALUE_GAP_PX, 0)
            draw_text_line(painter, name_area, row.name, font, theme.muted)
            draw_text_line(painter, line, row.value_text, bold_font, theme.text, _ALIGN_RIGHT)

    def _get_readout_rect(self, width: float, height: float) -> QRectF:
        """Return a rectangle beside the crosshair's centre that stays within the chart."""
        left = self._centre.x() + _READOUT_OFFSET_PX
        flipped_left = self._centre.x() - _READOUT_OFFSET_PX - width
        area = self._plot_area
        if left + width - area.right() > max(area.left() - flipped_left, 0):
            left = flipped_left  # It overhangs the plot area less on this side.
        left = max(min(left, self._bounds.right() - width - 1), 0)
        top = self._centre.y() - _READOUT_OFFSET_PX - height
        if top < 0:
            top = self._centre.y() + _READOUT_OFFSET_PX
        top = max(min(top, area.bottom() - height - 1), 0)
        return QRectF(int(left) + 0.5, int(top) + 0.5, round(width), height)


class ChartView(pg.GraphicsView):  # type: ignore[misc]
    """Shows a chart with a crosshair. pyqtgraph zooms and pans it, and a double click resets it.

    Args:
        parent: The widget that the view fills.
        chart: A chart of the type that the view will show.
        forwards_left_button: Whether `parent` receives the left button, which then does not pan.

    Attributes:
        x_range_changed: Signal with the first and last visible x coordinates.
        reset_button: Resets the zoom. It is visible only while the chart is zoomed in.
    """

    x_range_changed = Signal(float, float)

    def __init__(self, parent: QWidget, chart: Chart, forwards_left_button: bool) -> None:
        self._chart: Chart | None = None  # The base class's constructor calls `resizeEvent`.
        super().__init__(parent, useOpenGL=False, background=None)
        self.setStyleSheet("QGraphicsView { background: transparent; }")
        self.setCacheMode(self.CacheModeFlag.CacheNone)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self._forwards_left_button = forwards_left_button
        self._pointer: QPointF | None = None
        self.item = create_chart_item(chart)
        self.crosshair = Crosshair()
        self.addItem(self.item)
        self.addItem(self.crosshair)
        self.reset_button = create_button(tr("Zoom to Fit"), self.reset_zoom, "small_link")
        self.reset_button.setParent(self)
        # Opaque, because it can lie over the last tick label.
        self.reset_button.setStyleSheet("QPushButton { background: palette(window); }")
        self.reset_button.hide()
        self.item.view_box.sigXRangeChanged.connect(self._on_x_range_changed)

    def show_chart(self, chart: Chart, theme: Theme) -> None:
        """Show `chart`, which must not be empty."""
        self._chart, self._theme = chart, theme
        self.item.show_chart(chart, theme, QRectF(self.rect()), self.devicePixelRatioF())
        self._update_crosshair()
        self._update_reset_button()

    def zoom_to(self, x_min: float, x_max: float) -> None:
        """Show the x coordinates from `x_min` to `x_max`, as far as the data's range allows."""
        self.item.view_box.setXRange(x_min, x_max, padding=0)

    def reset_zoom(self) -> None:
        """Show all of the data."""
        if isinstance(self.item, LineChartItem):
            self.zoom_to(*self.item.x_limits)

    def to_x(self, pixel_x: float) -> float:
        """Return the visible x coordinate of a line chart that is nearest to `pixel_x`."""
        x_min, x_max = self.item.view_box.viewRange()[0]
        x = self.item.view_box.mapSceneToView(QPointF(pixel_x, 0)).x()
        return float(min(max(x, x_min), x_max))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DevicePixelRatioChange and self._chart:
            self.show_chart(self._chart, self._theme)
        return bool(super().event(event))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        # A click can add a scroll bar, after which the resting pointer is over another value.
        self._pointer = None
        if self._chart:
            self.show_chart(self._chart, self._theme)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._forward(event):
            super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._forward(event):
            super().mouseReleaseEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if not self._forward(event):
            super().mouseMoveEvent(event)
        self._update_crosshair()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_zoom()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self._update_crosshair()

    def _forward(self, event: QMouseEvent) -> bool:
        """Let `event` propagate to the parent if it belongs there, and return whether it does."""
        has_left_button = Qt.MouseButton.LeftButton in (event.buttons() | event.button())
        if is_forwarded := self._forwards_left_button and has_left_button:
            event.ignore()
        return is_forwarded

    def _on_x_range_changed(self, _view_box: object, x_range: tuple[float, float]) -> None:
        self._update_crosshair()
        self._update_reset_button()
        self.x_range_changed.emit(*x_range)

    def _update_reset_button(self) -> None:
        if not isinstance(self.item, LineChartItem):
            return
        (x_min, x_max), (first_x, last_x) = self.item.x_range, self.item.x_limits
        is_zoomed = not math.isclose(x_max - x_min, last_x - first_x)
        if is_zoomed:
            self.reset_button.adjustSize()
            self.reset_button.move(
                self.rect().bottomRight() - self.reset_button.rect().bottomRight()
            )
        self.reset_button.setVisible(is_zoomed)

    def _update_crosshair(self) -> None:
        self.crosshair.hide()
        if self._pointer is None or not self._chart:
            return
        if isinstance(self.item, LineChartItem):
            self._show_line_values(self.item, self._pointer)
        elif isinstance(self.item, BarChartItem):
            self._show_bar_values(self.item, self._pointer)

    def _show_line_values(self, item: LineChartItem, pointer: QPointF) -> None:
        chart = item.chart
        x_min, x_max = item.x_range
        x = chart.snap_x(self.to_x(pointer.x()))
        # The last step of a continuous axis may lie beyond the data.
        visible_x = min(max(x, x_min), x_max)
        if visible_x != x and not chart.x_step:
            return
        values = chart.get_values(x)
        positions = [item.to_pixel(visible_x, value) for _, value in values]
        rows = [
            ReadoutRow(series.name, format_number(value, chart.y_format), series.colour, position)
            for (series, value), position in zip(values, positions, strict=True)
        ]
        centre = min(
            positions,
            key=lambda position: abs(position.y() - pointer.y()),
            default=QPointF(item.to_pixel(visible_x, 1).x(), item.plot_area.center().y()),
        )
        x_text = chart.format_x(x)
        title, x_text = (chart.x_name, x_text) if chart.x_name else (x_text, "")
        self.crosshair.show_readout(title, rows, centre, item, self._theme, x_text)

    def _show_bar_values(self, item: BarChartItem, pointer: QPointF) -> None:
        chart = item.chart
        row_index = int(pointer.y() // BAR_ROW_HEIGHT_PX) - 1  # The first row is the header.
        if not 0 <= row_index < len(chart.fractions):
            return
        fractions = chart.fractions.iloc[row_index]
        colours = chart.colours[row_index], self._theme.unknown
        rows = [
            ReadoutRow(str(name), format_number(fraction, ".1%"), colour)
            for (name, fraction), colour in zip(fractions.items(), colours, strict=False)
        ]
        bar_end = QPointF(max(fractions.iloc[0], 0), (row_index + 1.425) * BAR_ROW_HEIGHT_PX)
        centre = QPointF(item.view_box.mapViewToScene(bar_end))
        self.crosshair.show_readout(str(fractions.name), rows, centre, item, self._theme)
