"""Painting of charts into the PDF report, as vectors with selectable text."""

import threading
from functools import partial

import shiboken6
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPicture
from PySide6.QtWidgets import QGraphicsScene

from stockmap.rendering.chart_loading import GuiThreadCaller, import_pyqtgraph
from stockmap.rendering.charts import Chart
from stockmap.rendering.palette import LIGHT_THEME

# Without a window there is no GUI thread, so a host's threads record one at a time.
_recording_lock = threading.Lock()


def paint_chart(
    chart: Chart, call_on_gui_thread: GuiThreadCaller, painter: QPainter, area: QRectF
) -> None:
    """Paint `chart` into `area`, from any thread.

    Graphics items belong to the GUI thread, so they are recorded there and replayed here.
    """
    if chart.is_empty:
        return
    import_pyqtgraph(call_on_gui_thread)
    pixel_ratio = painter.transform().m11()
    picture = call_on_gui_thread(partial(_record_chart, chart, area, pixel_ratio))
    # A picture is replayed at the ratio of the device's resolution to its own.
    scale = picture.logicalDpiX() / painter.device().logicalDpiX()
    painter.translate(area.topLeft())
    painter.scale(scale, scale)
    painter.drawPicture(0, 0, picture)


def _record_chart(chart: Chart, area: QRectF, pixel_ratio: float) -> QPicture:
    from stockmap.rendering.chart_items import create_chart_item

    bounds = QRectF(0, 0, area.width(), area.height())
    picture = QPicture()
    with _recording_lock:
        scene = QGraphicsScene()
        try:
            scene.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
            item = create_chart_item(chart)
            scene.addItem(item)
            item.show_chart(chart, LIGHT_THEME, bounds, pixel_ratio)
            item.view_box.prepareForPaint()
            with QPainter(picture) as painter:
                scene.render(painter, bounds, bounds)
        finally:
            shiboken6.delete(scene)  # The garbage collector could run on another thread.
    return picture
