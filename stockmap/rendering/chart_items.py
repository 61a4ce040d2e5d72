"""pyqtgraph items that draw charts, on screen and in the PDF report. GUI thread only.

Import this module after `chart_loading.import_pyqtgraph`. The items set every option themselves,
because pyqtgraph's global configuration belongs to the host process.
"""

import math
from collections.abc import Sequence
from itertools import compress, pairwise, zip_longest

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem

from stockmap.rendering import chart_ticks
from stockmap.rendering.chart_base_items import LABEL_GAP_PX, Axis, ChartItem, Dots, Label
from stockmap.rendering.chart_ticks import Ticks
from stockmap.rendering.charts import (
    BAR_ROW_HEIGHT_PX,
    BarChart,
    Chart,
    LineChart,
    LineSeries,
    clip_line,
    downsample_line,
)
from stockmap.rendering.palette import Theme
from stockmap.rendering.text import create_font, with_alpha
from stockmap.stats.arrays import FloatArray
from stockmap.utils.formatting import format_number

_LINE_HEIGHT_PX = 14
_TOP_MARGIN_PX = 3
_BOTTOM_MARGIN_PX = 20
_MIN_RIGHT_MARGIN_PX = 14
_Y_PADDING_PX = 5  # Between the extreme values and the edges of the plot area.
_MIN_Y_TICK_SPACING_PX = 28
_MIN_Y_INTERVAL_COUNT = 4
_MIN_X_TICK_SPACING_PX = 46
_PIXELS_PER_BUCKET = 2  # More points than two per bucket are invisible and slow to draw.
_MIN_VISIBLE_INTERVAL_COUNT = 5  # The limit of zooming, in intervals between data points.
_MAX_SPARSE_POINT_COUNT = 50  # A line with more visible points is thinner.


class LineChartItem(ChartItem):
    """Draws a `LineChart`. A chart of dates can be zoomed and panned, and its value axis follows.

    Child items are reused, because a slider replaces the chart at each step of a drag.
    """

    def __init__(self) -> None:
        super().__init__()
        self.x_axis = Axis("bottom", self.view_box)
        self.y_axis = Axis("left", self.view_box)
        self.y_axis.setGrid(255)
        self.x_limits = (0.0, 0.0)
        self._curves: list[pg.PlotCurveItem] = []
        self._bands: list[QGraphicsRectItem] = []
        self._cursor_line = self._add_to_plot(pg.PlotCurveItem(antialias=True), z_value=-1)
        self._dots = self._add_to_plot(Dots(), z_value=100)
        self._measure_text = QFontMetricsF(create_font(11)).horizontalAdvance
        self._left_margin = 0.0
        self._is_updating = False
        self.view_box.sigXRangeChanged.connect(self._draw_visible_range)

    @property
    def x_range(self) -> tuple[float, float]:
        x_min, x_max = self.view_box.viewRange()[0]
        return float(x_min), float(x_max)

    def show_chart(self, chart: Chart, theme: Theme, area: QRectF, pixel_ratio: float) -> None:
        """Draw `chart`. The zoom is kept if its x values cover the same range as before."""
        assert isinstance(chart, LineChart)
        self.chart, self._theme, self._pixel_ratio = chart, theme, pixel_ratio
        self.setGeometry(area)
        for axis in (self.x_axis, self.y_axis):
            axis.setTextPen(QColor(theme.muted))
            axis.setTickPen(self.create_pen(theme.line, 1))
        self.view_box.setMouseEnabled(x=chart.has_dates, y=False)

        x = chart.x_values
        x_limits = (float(x[0]), float(x[-1])) if len(x) > 1 else (x[0] - 1, x[0] + 1)
        if x_limits != self.x_limits:
            self._left_margin = chart.margins[0]
            self._is_updating = True
            self.x_limits = x_min, x_max = x_limits
            min_range = (x_max - x_min) * min(_MIN_VISIBLE_INTERVAL_COUNT / len(x), 1)
            self.view_box.setLimits(xMin=x_min, xMax=x_max, minXRange=min_range)
            self.view_box.setXRange(x_min, x_max, padding=0)
            self._is_updating = False
        self._draw_visible_range()

    def create_pen(self, colour: str, width: float, is_dashed: bool = False) -> QPen:
        """Return a pen whose `width` is in the chart's pixels, whatever the item's scale."""
        style = Qt.PenStyle.DashLine if is_dashed else Qt.PenStyle.SolidLine
        pen = QPen(QColor(colour), width * self._pixel_ratio, style)
        pen.setCosmetic(True)
        pen.setCapStyle(Qt.PenCapStyle.FlatCap if is_dashed else Qt.PenCapStyle.RoundCap)
        return pen

    def to_pixel(self, x: float, value: float) -> QPointF:
        """Return the position of the data point (`x`, `value`)."""
        return self._map_from_plot(x, float(self._to_y_coordinates(value)))

    def _map_from_plot(self, x: float, y: float) -> QPointF:
        return QPointF(self.view_box.mapFromViewToItem(self, QPointF(x, y)))

    def _to_y_coordinates(self, values: FloatArray | float) -> FloatArray:
        return np.asarray(np.log10(np.maximum(values, 1e-6)) if self.chart.log_scale else values)

    def _add_to_plot[Item: QGraphicsItem](self, item: Item, z_value: float) -> Item:
        self.view_box.addItem(item, ignoreBounds=True)
        item.setZValue(z_value)
        return item

    def _draw_visible_range(self, *_: object) -> None:
        if self._is_updating:
            return
        chart = self.chart
        x_min, x_max = self.x_range
        lines = [
            clip_line(x, self._to_y_coordinates(y), x_min, x_max)
            for x, y in (series.points for series in chart.series)
        ]
        point = chart.highlight_point
        point = point if point and x_min <= point[0] <= x_max else None
        other_values = [0.0 for series in chart.series if series.is_filled]
        other_values += [float(self._to_y_coordinates(point[1]))] if point else []
        self._lay_out_axes(np.concat([*(y for _, y in lines), other_values]))

        while len(self._curves) < len(lines):
            curve = pg.PlotCurveItem(antialias=True, connect="finite")
            self._curves.append(self._add_to_plot(curve, z_value=99 - len(self._curves)))
        for curve in self._curves[len(lines) :]:
            curve.clear()
        for curve, series, (x, y) in zip(self._curves, chart.series, lines, strict=False):
            self._draw_curve(curve, series, x, y)
        self._draw_dots(point)
        self._draw_bands_and_cursor()
        self._draw_series_names(lines if len(lines) > 1 else [])

    def _lay_out_axes(self, visible_values: FloatArray) -> None:
        """Fit the value axis to `visible_values`, and the plot area to the labels around it."""
        chart = self.chart
        width = self.width()
        height = max(self.height() - _TOP_MARGIN_PX - _BOTTOM_MARGIN_PX, 3 * _Y_PADDING_PX)
        if np.isfinite(visible_values).any():
            low, high = np.nanmin(visible_values), np.nanmax(visible_values)
            padding = (high - low) * _Y_PADDING_PX / (height - 2 * _Y_PADDING_PX)
            # The range of a constant line still includes a tick.
            padding = max(padding, chart_ticks.get_resolution(chart.y_format) - (high - low) / 2)
            self.view_box.setYRange(low - padding, high + padding, padding=0)
        compute_y_ticks = (
            chart_ticks.compute_log_ticks if chart.log_scale else chart_ticks.compute_number_ticks
        )
        y_min, y_max = self.view_box.viewRange()[1]
        interval_count = max(int(height // _MIN_Y_TICK_SPACING_PX), _MIN_Y_INTERVAL_COUNT)
        y_ticks = compute_y_ticks(y_min, y_max, interval_count, chart.y_format)
        if len(y_ticks) < 2:  # One label would not show the scale.
            y_ticks = compute_y_ticks(y_min, y_max, 2 * interval_count, chart.y_format)

        # The margin never shrinks during a zoom or a drag, so that the plot does not oscillate.
        label_width = max(map(self._measure_text, y_ticks.values()), default=0)
        left = self._left_margin = max(self._left_margin, math.ceil(label_width) + LABEL_GAP_PX + 2)
        right = max(_MIN_RIGHT_MARGIN_PX, chart.margins[1])
        if len(chart.series) > 1:
            metrics = QFontMetricsF(_create_name_font())
            name_width = max(metrics.horizontalAdvance(series.name) for series in chart.series)
            right = max(right, min(name_width + LABEL_GAP_PX + 3, width / 3))
        plot_area = QRectF(left, _TOP_MARGIN_PX, max(width - left - right, 1), height)
        self.view_box.setGeometry(plot_area)
        self.y_axis.setWidth(left)
        self.y_axis.setGeometry(0, plot_area.top(), left, height)
        self.x_axis.setGeometry(left, plot_area.bottom(), plot_area.width(), _LINE_HEIGHT_PX)
        self.y_axis.show_ticks(y_ticks)
        self.x_axis.show_ticks(self._compute_x_ticks(plot_area.width()))

    def _compute_x_ticks(self, axis_width: float) -> Ticks:
        if self.chart.has_dates:
            ticks = chart_ticks.compute_date_ticks(*self.x_range, axis_width, self._measure_text)
        else:
            interval_count = max(int(axis_width // _MIN_X_TICK_SPACING_PX), 1)
            ticks = chart_ticks.compute_number_ticks(
                *self.x_range, interval_count, self.chart.x_format
            )
        # A label that would be cut off at an edge of the chart is omitted.
        centre = self.width() / 2
        return {
            x: label
            for x, label in ticks.items()
            if abs(self._map_from_plot(x, 0).x() - centre) + self._measure_text(label) / 2 <= centre
        }

    def _draw_curve(
        self, curve: pg.PlotCurveItem, series: LineSeries, x: FloatArray, y: FloatArray
    ) -> None:
        x, y = downsample_line(x, y, max(int(self.plot_area.width() / _PIXELS_PER_BUCKET), 1))
        width = 1.9 if len(x) < _MAX_SPARSE_POINT_COUNT else 1.3
        # Qt is slow to stroke a long path that is wider than one pixel, but dashes need a path.
        curve.setSegmentedLineMode("off" if series.is_dashed else "on")
        curve.setData(
            x,
            y,
            pen=self.create_pen(series.colour, width, series.is_dashed),
            connect="finite",
            fillLevel=0 if series.is_filled else None,
            brush=with_alpha(series.colour, 0.18),
        )

    def _draw_dots(self, highlight_point: tuple[float, float] | None) -> None:
        """Draw the markers, the values that no line connects, and the highlighted point."""
        x_min, x_max = self.x_range
        spots = []
        for series in reversed(self.chart.series):
            x, y = series.points
            is_gap = np.isnan(np.r_[np.nan, y, np.nan])
            has_dot = ~is_gap[1:-1] & (series.show_markers | (is_gap[:-2] & is_gap[2:]))
            has_dot &= (x_min <= x) & (x <= x_max)
            style = {"size": 5.5, "pen": pg.mkPen(None), "brush": pg.mkBrush(series.colour)}
            positions = zip(x[has_dot], self._to_y_coordinates(y[has_dot]), strict=True)
            spots += [{"pos": position, **style} for position in positions]
        if highlight_point:
            position = highlight_point[0], float(self._to_y_coordinates(highlight_point[1]))
            pen, brush = self.create_pen(self._theme.panel, 1.5), self.chart.series[0].colour
            spots.append({"pos": position, "size": 10, "pen": pen, "brush": brush})
        self._dots.setData(spots)

    def _draw_bands_and_cursor(self) -> None:
        (x_min, x_max), (y_min, y_max) = self.view_box.viewRange()
        while len(self._bands) < len(self.chart.bands):
            self._bands.append(self._add_to_plot(QGraphicsRectItem(), z_value=-2))
        for band, x_range in zip_longest(self._bands, self.chart.bands, fillvalue=(x_min, x_min)):
            assert isinstance(band, QGraphicsRectItem)
            start, end = np.clip(x_range, x_min, x_max)
            band.setRect(start, y_min, end - start, y_max - y_min)
            band.setPen(Qt.PenStyle.NoPen)
            band.setBrush(with_alpha(self._theme.text, 0.07))
        cursor_x = self.chart.cursor_x
        if cursor_x is not None and x_min <= cursor_x <= x_max:
            pen = self.create_pen(self._theme.text, 1, is_dashed=True)
            self._cursor_line.setData([cursor_x, cursor_x], [y_min, y_max], pen=pen)
        else:
            self._cursor_line.clear()

    def _draw_series_names(self, lines: Sequence[tuple[FloatArray, FloatArray]]) -> None:
        """Name each of the visible `lines` beside its last value."""
        last_ys = {
            series: self._map_from_plot(0, y[np.isfinite(y)][-1]).y()
            for series, (_, y) in zip(self.chart.series, lines, strict=False)
            if np.isfinite(y).any()
        }
        left = self.plot_area.right() + LABEL_GAP_PX
        label_ys = _separate_labels(list(last_ys.values()), self.plot_area.bottom() - 3)
        self.label_layer.set_labels(
            [
                Label(
                    QRectF(left, y - _LINE_HEIGHT_PX / 2, self.width() - left, _LINE_HEIGHT_PX),
                    series.name,
                    _create_name_font(),
                    series.colour,
                )
                for series, y in zip(last_ys, label_ys, strict=True)
            ]
        )


class BarChartItem(ChartItem):
    """Draws a `BarChart`, with the names to the left of the bars and the values to the right."""

    def __init__(self) -> None:
        super().__init__()
        self.view_box.invertY()
        self._bar_sets = [pg.BarGraphItem(x0=0, y0=0, width=0, height=0) for _ in range(2)]
        for bars in self._bar_sets:
            self.view_box.addItem(bars, ignoreBounds=True)

    def show_chart(self, chart: Chart, theme: Theme, area: QRectF, pixel_ratio: float) -> None:
        assert isinstance(chart, BarChart)
        self.chart = chart
        self.setGeometry(area)
        table = chart.fractions
        font, header_font = create_font(12), create_font(11)
        name_width = max(map(QFontMetricsF(font).horizontalAdvance, table.index)) + 10
        left = min(name_width, 0.45 * area.width())
        header_widths = map(QFontMetricsF(header_font).horizontalAdvance, table.columns)
        column_widths = [min(max(width + 10, 42), 0.25 * area.width()) for width in header_widths]
        right = area.width() - sum(column_widths)

        row_tops = BAR_ROW_HEIGHT_PX * np.arange(1, len(table) + 1)
        self.view_box.setGeometry(left, 0, max(right - left, 1), chart.height)
        max_fraction = max(table.to_numpy().max(), 0) or 1
        self.view_box.setRange(xRange=(0, max_fraction), yRange=(0, chart.height), padding=0)
        # The colours, y offset and height of the main bars and of the comparison bars.
        bar_styles = (chart.colours, 4, 9), ([theme.unknown] * len(table), 14, 3)
        lengths = np.zeros((len(self._bar_sets), len(table)))
        lengths[: table.shape[1]] = table.to_numpy().T
        for bars, widths, (colours, y_offset, height) in zip(
            self._bar_sets, lengths, bar_styles, strict=True
        ):
            bars.setVisible(bool((widths > 0).any()))
            if bars.isVisible():
                bars.setOpts(
                    y0=row_tops[widths > 0] + y_offset,
                    width=widths[widths > 0],
                    height=height,
                    brushes=list(compress(colours, widths > 0)),
                    pen=pg.mkPen(None),
                )

        labels = [
            Label(QRectF(0, top, left - 6, BAR_ROW_HEIGHT_PX), name, font, theme.text)
            for top, name in zip(row_tops.tolist(), table.index, strict=True)
        ]
        align_right = Qt.AlignmentFlag.AlignRight
        for (header, fractions), width, colour in zip(
            table.items(), column_widths, (theme.text, theme.muted), strict=False
        ):
            cell = QRectF(right, 0, width, BAR_ROW_HEIGHT_PX)
            labels.append(Label(cell, str(header), header_font, theme.muted, align_right))
            for top, fraction in zip(row_tops.tolist(), fractions, strict=True):
                text = format_number(fraction, ".0%") if fraction else "–"
                labels.append(Label(cell.translated(0, top), text, font, colour, align_right))
            right += width
        self.label_layer.set_labels(labels)


def create_chart_item(chart: Chart) -> ChartItem:
    """Return an empty item of the type that draws `chart`."""
    return LineChartItem() if isinstance(chart, LineChart) else BarChartItem()


def _create_name_font() -> QFont:
    return create_font(11, QFont.Weight.DemiBold)


def _separate_labels(label_ys: list[float], max_y: float) -> list[float]:
    """Shift label y positions so that they neither overlap nor exceed `max_y`."""
    order = np.argsort(label_ys).tolist()
    shifted_ys = list(label_ys)
    for above, below in pairwise(order):
        shifted_ys[below] = max(shifted_ys[below], shifted_ys[above] + _LINE_HEIGHT_PX)
    for index in reversed(order):
        shifted_ys[index] = min(shifted_ys[index], max_y)
        max_y = shifted_ys[index] - _LINE_HEIGHT_PX
    return shifted_ys
