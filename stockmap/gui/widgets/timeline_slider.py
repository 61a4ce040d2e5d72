"""The timeline's slider, which is drawn as a chart of mean similarity."""

from functools import partial

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QSlider

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.chart_slider import ChartSlider
from stockmap.gui.widgets.factories import create_vbox, with_properties
from stockmap.rendering.chart_ticks import to_x_coordinates
from stockmap.rendering.charts import LineChart, LineSeries
from stockmap.rendering.palette import Theme
from stockmap.utils.translation import tr

_HEIGHT_PX = 78


class TimelineSlider(QSlider):
    """A slider whose value is the index of the rolling window's last month.

    The slider handles the keyboard and accessibility, and `chart_widget` the mouse.
    """

    def __init__(self, state: AppState) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        with_properties(self, pageStep=12, accessibleName=tr("End of the period"))
        self.setFixedHeight(_HEIGHT_PX)
        self._timeline = state.timeline
        self.chart_widget = ChartSlider(state, tr("Mean similarity"))
        self.chart_widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.chart_widget.value_previewed.connect(self._select_date)
        self.setLayout(create_vbox(self.chart_widget))

    def update_chart(self) -> None:
        """Show the timeline's similarities, with its current window shaded."""
        timeline = self._timeline
        similarities = timeline.mean_similarities
        build_chart = partial(
            _build_chart, similarities, timeline.current_index, timeline.window_months
        )
        self.chart_widget.show_chart(None if similarities.empty else build_chart)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Leave the groove and the handle unpainted, because the chart replaces them."""

    def _select_date(self, x: float) -> None:
        month_ends = to_x_coordinates(self._timeline.mean_similarities.index)
        self.setValue(int(month_ends.searchsorted(x)))


def _build_chart(
    similarities: pd.Series, end_index: int, window_months: int, theme: Theme
) -> LineChart:
    x = to_x_coordinates(similarities.index)
    return LineChart(
        [LineSeries(tr("Mean similarity"), similarities, theme.accent, is_filled=True)],
        ".2f",
        "yMMMM",
        bands=[(x[max(end_index - window_months, 0)], x[end_index])],
        highlight_point=(x[end_index], similarities.iloc[end_index]),
        cursor_x=x[end_index],
    )
