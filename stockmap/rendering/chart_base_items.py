"""The parts from which `chart_items` builds charts: axes, dots, plain text and the root item.

Import this module after `chart_loading.import_pyqtgraph`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QPainter
from PySide6.QtWidgets import QGraphicsItem

from stockmap.rendering.chart_ticks import Ticks
from stockmap.rendering.charts import (
    Chart,
)
from stockmap.rendering.palette import Theme
from stockmap.rendering.text import create_font, draw_text_line

LABEL_GAP_PX = 7  # Between the plot area and the text beside it.
_MAX_LABEL_OVERHANG_PX = 46


class Label(NamedTuple):
    """The arguments of `draw_text_line`."""

    area: QRectF
    text: str
    font: QFont
    colour: str
    alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft


class LabelLayer(QGraphicsItem):
    """Plain text in pixel coordinates. pyqtgraph's labels would read users' text as HTML."""

    def __init__(self, parent: QGraphicsItem) -> None:
        super().__init__(parent)
        self.labels: Sequence[Label] = ()
        self._bounds = QRectF()

    def set_labels(self, labels: Sequence[Label]) -> None:
        """Replace the displayed text."""
        self.prepareGeometryChange()
        self.labels = labels
        self._bounds = QRectF()
        for label in labels:
            self._bounds |= label.area

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        for label in self.labels:
            draw_text_line(painter, *label)


class Axis(pg.AxisItem):  # type: ignore[misc]
    """An axis with labels and optional grid lines, but no line of its own."""

    def __init__(self, orientation: str, view_box: pg.ViewBox) -> None:
        super().__init__(orientation, pg.mkPen(None), linkView=view_box)
        self.setParentItem(view_box.parentItem())
        self.setZValue(view_box.zValue() - 1)
        self.enableAutoSIPrefix(False)
        self.setStyle(
            tickFont=create_font(11),
            tickLength=0 if orientation == "left" else 3,
            tickTextOffset=LABEL_GAP_PX if orientation == "left" else 1,
            tickAlpha=255,
            autoExpandTextSpace=False,
        )
        self.ticks: Ticks = {}

    def show_ticks(self, ticks: Ticks) -> None:
        """Label the coordinates in `ticks`."""
        self.ticks = ticks
        self.setTicks([list(ticks.items())])

    def boundingRect(self) -> QRectF:
        # The base class omits a label that overhangs this rectangle, as one at either end does.
        overhang = _MAX_LABEL_OVERHANG_PX
        return QRectF(super().boundingRect()).adjusted(-overhang, -overhang, overhang, overhang)

    def mapToDevice(self, point: QPointF) -> QPointF:
        # The base class draws nothing without a view widget, and the PDF's scene has none.
        return QPointF(self.mapToScene(point))


class Dots(pg.ScatterPlotItem):  # type: ignore[misc]
    """A scatter plot that paints vectors, not cached pixmaps."""

    def __init__(self) -> None:
        super().__init__(antialias=True, useCache=False)

    def viewRect(self) -> QRectF:
        # Without a view widget, the base class would omit a dot on the edge of the plot area.
        return QRectF(super().viewRect()).adjusted(-1, -1, 1, 1)


class ChartItem(pg.GraphicsWidget):  # type: ignore[misc]
    """The root item of a chart. Its coordinates are the pixels of the chart's area.

    Attributes:
        view_box: The plot area, whose coordinates are those of the data.
        label_layer: The text other than the axis labels.
    """

    def __init__(self) -> None:
        super().__init__()
        self.view_box = pg.ViewBox(self, enableMenu=False, enableMouse=False)
        self.view_box.setMouseMode(pg.ViewBox.PanMode)
        self.view_box.disableAutoRange()
        # The data is clipped instead, so that a dot at the edge of the plot area stays whole.
        self.view_box.setFlag(QGraphicsItem.GraphicsItemFlag.ItemClipsChildrenToShape, False)
        self.label_layer = LabelLayer(self)

    @property
    def plot_area(self) -> QRectF:
        return QRectF(self.view_box.geometry())

    def show_chart(self, chart: Chart, theme: Theme, area: QRectF, pixel_ratio: float) -> None:
        """Draw `chart` in `area`, on a device with `pixel_ratio` pixels per unit of `area`."""
        raise NotImplementedError
