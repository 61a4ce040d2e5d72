"""The map widget, with zooming, panning, hovering, selection and lasso selection."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from stockmap.gui.canvas.tooltip import draw_tooltip
from stockmap.gui.state.view_state import ViewState
from stockmap.gui.state.workspace import Workspace
from stockmap.gui.widgets.factories import with_properties
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.projection import Projection, compute_scale
from stockmap.rendering.scene import Camera, Scene, is_inside_polygon
from stockmap.rendering.text import with_alpha
from stockmap.stats.arrays import FloatArray
from stockmap.utils.threads import pause_workers
from stockmap.utils.translation import tr

HIT_RADIUS_PX = 12  # Maximum distance from the cursor to the centre of a hovered marker.
MAX_ZOOM = 400
_DRAG_THRESHOLD_PX = 4
_KEY_PAN_STEP_PX = 60
_KEY_ZOOM_FACTOR = 1.4
_WHEEL_ZOOM_FACTOR = 1.0018  # Per unit of `angleDelta`, which is an eighth of a degree.
_MAX_CAMERA_OFFSET = 1.2  # In scene coordinates.
_PAN_DIRECTION_BY_KEY = {
    Qt.Key.Key_Left: (1, 0),
    Qt.Key.Key_Right: (-1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


class MapCanvas(QWidget):
    """A widget that paints the current scene and applies mouse and key input to the view state."""

    selection_clicked = Signal()  # A click selected a security or a region.
    holding_toggled = Signal(str)  # Ticker to add to or remove from the portfolio.
    lasso_completed = Signal(list)  # Visible tickers inside the lasso.
    context_menu_requested = Signal(QPoint)  # Global position.
    space_pressed = Signal()

    def __init__(self, workspace: Workspace, view_state: ViewState) -> None:
        super().__init__()
        with_properties(self, mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName(tr("Map"))
        self.setMinimumSize(320, 240)
        self._workspace = workspace
        self._view_state = view_state
        self.map_painter = MapPainter(on_screen=True)
        self.is_lasso_mode = False
        self._lasso_points: list[QPointF] = []
        self._press_position: QPointF | None = None
        self._has_dragged = False
        self._last_frame_key: tuple[object, object] = None, None  # (points, camera)
        # Every frame restarts this timer, so it is active while frames follow in quick succession.
        self._idle_timer = QTimer(self, interval=90, singleShot=True)
        self._idle_timer.timeout.connect(self._on_idle)
        # A direct `update` would paint in the event loop iteration that did the slow change.
        self._repaint_timer = QTimer(self, interval=1, singleShot=True)
        self._repaint_timer.timeout.connect(self.update)
        view_state.changed.connect(self._schedule_repaint)
        view_state.geometry_changed.connect(self._schedule_repaint)
        view_state.reveal_requested.connect(self._reveal_row)
        workspace.jobs.changed.connect(self._update_placeholder)

    def _schedule_repaint(self) -> None:
        if not self._repaint_timer.isActive():
            self._repaint_timer.start()

    def compute_pixel_positions(self, scene: Scene) -> FloatArray:
        """Return the widget coordinates of the points of `scene`, shape `(n_stocks, 2)`."""
        return self._build_projection(scene, self._view_state.options.camera).pixels

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by `factor`, keeping `anchor` (by default the centre) stationary."""
        camera = self._view_state.options.camera
        zoom = min(max(camera.zoom * factor, 1), MAX_ZOOM)
        offset = QPointF() if anchor is None else QRectF(self.rect()).center() - anchor
        self._pan_by(offset * (zoom / camera.zoom - 1), replace(camera, zoom=zoom))

    def reset_camera(self) -> None:
        """Show the entire map."""
        self._view_state.set_options(camera=Camera())

    def toggle_lasso(self) -> None:
        """Toggle whether dragging draws a lasso or pans the map."""
        self.is_lasso_mode = not self.is_lasso_mode
        self._set_hovered_row(None)

    @pause_workers()
    def paintEvent(self, event: QPaintEvent) -> None:
        view_state = self._view_state
        dataset = self._workspace.dataset
        scene = view_state.build_scene()
        with QPainter(self) as painter:
            if not (scene and dataset):
                painter.fillRect(self.rect(), QColor(view_state.theme.canvas))
                placeholder = (
                    tr("Getting the map ready…")
                    if self._workspace.is_busy
                    else tr("Drop a price file or a ticker list here.")
                )
                painter.setPen(QColor(view_state.theme.muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, placeholder)
                return
            overlay_rects = [
                QRectF(child.geometry()) for child in self.children() if isinstance(child, QWidget)
            ]
            size = self.width(), self.height()
            camera = view_state.options.camera
            theme = view_state.theme
            last_points, last_camera = self._last_frame_key
            points = self._workspace.player.points
            # New points arrive with other slow work, so the exact layout waits for `_on_idle`.
            is_moving = points is not last_points or (
                self._idle_timer.isActive() and camera != last_camera
            )
            self.map_painter.paint(painter, scene, camera, size, theme, overlay_rects, is_moving)
            self._last_frame_key = points, camera
            self._idle_timer.start()
            if not (is_moving or self.map_painter.region_labeller.is_complete):
                self._schedule_repaint()
            if self._lasso_points:
                painter.setPen(QPen(QColor(theme.accent), 1.5, Qt.PenStyle.DashLine))
                painter.setBrush(with_alpha(theme.accent, 0.1))
                painter.drawPolygon(QPolygonF(self._lasso_points))
            elif scene.hovered_row is not None:
                anchor = QPointF(*self.compute_pixel_positions(scene)[scene.hovered_row])
                draw_tooltip(painter, anchor, QRectF(self.rect()), self._workspace, view_state)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._press_position = event.position()
            self._has_dragged = False
            if self.is_lasso_mode or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._lasso_points = [event.position()]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        if self._press_position is None:
            self._set_hovered_row(
                self._find_row_at(position), bool(self._find_region_label_at(position))
            )
            return
        offset = position - self._press_position
        if self._has_dragged or offset.manhattanLength() > _DRAG_THRESHOLD_PX:
            self._has_dragged = True
            self._set_hovered_row(None)
            if self._lasso_points:
                self._lasso_points.append(position)
                self.update()
            else:
                self._pan_by(offset, self._view_state.options.camera)
                self._press_position = position

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            return
        lasso_points = self._lasso_points
        self._lasso_points = []
        self._press_position = None
        dataset = self._workspace.dataset
        scene = self._view_state.build_scene()
        if len(lasso_points) > 2 and dataset and scene:
            self.is_lasso_mode = False
            vertices = np.array([(point.x(), point.y()) for point in lasso_points])
            is_inside = is_inside_polygon(self.compute_pixel_positions(scene), vertices)
            self.lasso_completed.emit(dataset.tickers[is_inside & scene.visible_mask].tolist())
        elif not self._has_dragged:
            ticker = self._find_ticker_at(event.position())
            if ticker and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.holding_toggled.emit(ticker)
            elif ticker:
                self._view_state.set_options(selected=ticker)
                self.selection_clicked.emit()
            else:
                region_name = self._find_region_at(event.position())
                self._view_state.select_region(region_name)
                if region_name:
                    self.selection_clicked.emit()
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if ticker := self._find_ticker_at(event.position()):
            self.holding_toggled.emit(ticker)
        else:
            self.zoom_by(2, event.position())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            self._view_state.set_options(selected=self._find_ticker_at(QPointF(event.pos())))
        if self._view_state.selected_row is not None:
            self.context_menu_requested.emit(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(_WHEEL_ZOOM_FACTOR ** event.angleDelta().y(), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if direction := _PAN_DIRECTION_BY_KEY.get(Qt.Key(event.key())):
            self._pan_by(QPointF(*direction) * _KEY_PAN_STEP_PX, self._view_state.options.camera)
        elif event.text() in ("+", "=", "-"):
            self.zoom_by(1 / _KEY_ZOOM_FACTOR if event.text() == "-" else _KEY_ZOOM_FACTOR)
        elif event.key() == Qt.Key.Key_Space:
            self.space_pressed.emit()
        else:
            super().keyPressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_row(None)

    def event(self, event: QEvent) -> bool:
        zoom_gesture = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == zoom_gesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def _on_idle(self) -> None:
        """Repaint if the last frame had the approximate label layout of a moving map."""
        if not self.map_painter.is_layout_final:
            self.update()

    def _build_projection(self, scene: Scene, camera: Camera) -> Projection:
        return Projection(scene, camera, (self.width(), self.height()))

    def _pan_by(self, offset: QPointF, camera: Camera) -> None:
        """Apply `camera` with the map shifted by `offset` pixels, clamped to stay near the map."""
        if scene := self._view_state.build_scene():
            scale = compute_scale(scene, camera, (self.width(), self.height()))
            centre = (camera.x, camera.y) - np.divide((offset.x(), offset.y()), scale)
            x, y = np.clip(centre, -_MAX_CAMERA_OFFSET, _MAX_CAMERA_OFFSET).tolist()
            self._view_state.hovered_row = None
            self._view_state.set_options(camera=Camera(camera.zoom, x, y))

    def _reveal_row(self, row: int) -> None:
        """Centre the camera on `row` if its marker is outside the widget or near its edge."""
        scene = self._view_state.build_scene()
        inner_rect = QRectF(self.rect()).adjusted(20, 20, -20, -20)
        if scene and not inner_rect.contains(*self.compute_pixel_positions(scene)[row]):
            zoom = self._view_state.options.camera.zoom
            self._view_state.set_options(camera=Camera(zoom, *scene.points[row].tolist()))

    def _set_hovered_row(self, row: int | None, is_over_region_label: bool = False) -> None:
        if row != self._view_state.hovered_row:
            self._view_state.hovered_row = row
            self.update()
        if self.is_lasso_mode:
            self.setCursor(Qt.CursorShape.CrossCursor)
        elif row is not None or is_over_region_label:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor)

    def _find_row_at(self, position: QPointF) -> int | None:
        """Return the row of the nearest visible marker within the hit radius, if any."""
        scene = self._view_state.build_scene()
        if not scene:
            return None
        projection = self._build_projection(scene, self._view_state.options.camera)
        distances = np.hypot(*(projection.pixels - (position.x(), position.y())).T)
        is_visible = scene.visible_mask.copy()
        is_visible[scene.highlighted_rows + scene.neighbour_rows] = True
        row = int(np.where(is_visible, distances, np.inf).argmin())
        # A smaller radius over a region label keeps the label clickable among dense markers.
        is_over_label = self._find_region_label_at(position)
        hit_radius = min(projection.radii[row], 2) if is_over_label else HIT_RADIUS_PX
        return row if is_visible[row] and distances[row] <= hit_radius else None

    def _find_region_label_at(self, position: QPointF) -> str | None:
        rects_by_name = self.map_painter.region_labeller.rects_by_name
        for region in self._view_state.regions:
            if rects_by_name.get(region.name, QRectF()).contains(position):
                return region.name
        return None

    def _find_region_at(self, position: QPointF) -> str | None:
        """Return the name of the region whose label or shaded area is at `position`.

        The shaded area is ignored while there is a selection, so that a click there clears it.
        """
        scene = self._view_state.build_scene()
        name = self._find_region_label_at(position)
        if not scene or scene.selected_region is not None or scene.selected_row is not None:
            return name
        if not name and self.map_painter.region_labeller.rects_by_name:
            pixels = self.compute_pixel_positions(scene)
            distances = np.hypot(*(pixels - (position.x(), position.y())).T)
            distances[~scene.visible_mask] = np.inf
            row = int(distances.argmin())
            if distances[row] <= 2 * HIT_RADIUS_PX:
                top_level_regions = (region for region in scene.regions if not region.level)
                name = next(
                    (region.name for region in top_level_regions if row in region.rows), None
                )
        return name

    def _find_ticker_at(self, position: QPointF) -> str | None:
        row = self._find_row_at(position)
        dataset = self._workspace.dataset
        return None if row is None or dataset is None else str(dataset.tickers[row])

    def _update_placeholder(self) -> None:
        if self._workspace.dataset is None:
            self.update()
