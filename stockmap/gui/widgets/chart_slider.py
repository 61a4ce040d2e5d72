"""A line chart on which the user chooses an x value."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QMouseEvent

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.chart import ChartWidget
from stockmap.rendering.charts import LineChart

_KEY_STEP_FRACTION = 0.05
_DIRECTION_BY_KEY = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class ChartSlider(ChartWidget):
    """A chart whose x axis responds to clicks, drags and the arrow keys.

    Attributes:
        value_previewed: Signal with the x value at each step of a drag.
        value_committed: Signal with the x value when a drag ends or an arrow key is pressed.
        is_dragging: Whether the mouse button is down.
    """

    value_previewed = Signal(float)
    value_committed = Signal(float)
    _handles_left_button = True

    def __init__(self, state: AppState, accessible_name: str) -> None:
        super().__init__(state, accessible_name)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.is_dragging = False
        self._value = 0.0

    def set_value(self, value: float) -> None:
        """Set the x value from which the arrow keys move, unless a drag is in progress."""
        if not self.is_dragging:
            self._value = value

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_drawn = self.view is not None and self.view.isVisible()
        if is_drawn and event.button() == Qt.MouseButton.LeftButton:
            self.is_dragging = True
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.is_dragging and self.view and isinstance(self.chart, LineChart):
            self._value = self.chart.snap_x(self.view.to_x(event.position().x()))
            self.value_previewed.emit(self._value)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.is_dragging and event.button() == Qt.MouseButton.LeftButton:
            self.is_dragging = False
            self.value_committed.emit(self._value)

    def hideEvent(self, event: QHideEvent) -> None:
        self.is_dragging = False  # A hidden widget may not receive the release event.

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction = _DIRECTION_BY_KEY.get(Qt.Key(event.key()))
        if direction and isinstance(self.chart, LineChart):
            step = _KEY_STEP_FRACTION * self.chart.x_values[-1]
            self._value = self.chart.snap_x(self._value + direction * step)
            self.value_committed.emit(self._value)
        else:
            super().keyPressEvent(event)
