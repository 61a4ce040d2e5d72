"""Widgets that show the charts of `stockmap.rendering.charts` in the current theme."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtGui import QFont, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import create_label, create_vbox
from stockmap.rendering.chart_loading import import_pyqtgraph
from stockmap.rendering.charts import BarChart, Chart, ChartFactory, LineChart, LineSeries
from stockmap.rendering.palette import Theme, get_indexed_colour
from stockmap.rendering.text import create_font

if TYPE_CHECKING:
    from stockmap.gui.widgets.chart_view import ChartView


class ChartWidget(QWidget):
    """An interactive line or bar chart, which loads pyqtgraph when it first has something to show.

    Attributes:
        x_range_changed: Signal with the first and last visible x coordinates, after a zoom or pan.
        chart: The current chart, or None.
        view: The view that draws `chart`, or None until it has been loaded.
    """

    x_range_changed = Signal(float, float)
    _handles_left_button = False
    # Once True, charts need no import job, and so are drawn before a `GuiIdleEvent` is set.
    _is_view_imported = False

    def __init__(self, state: AppState, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self._jobs = state.jobs
        self._view_state = state.view_state
        self._job_key = f"chart {id(self)}"
        self._chart_factory: ChartFactory | None = None
        self._pending_x_range: tuple[float, float] | None = None
        self.chart: Chart | None = None
        self.view: ChartView | None = None
        self._view_state.theme_changed.connect(self._rebuild_chart)

    def show_chart(self, chart_factory: ChartFactory | None) -> None:
        """Show the chart that `chart_factory` builds for a theme, or nothing if it is None."""
        self._chart_factory = chart_factory
        self._rebuild_chart()

    def zoom_to(self, x_min: float, x_max: float) -> None:
        """Show the x coordinates from `x_min` to `x_max`, as far as the data's range allows."""
        if self.view and self.view.isVisible():
            self.view.zoom_to(x_min, x_max)
        else:
            self._pending_x_range = x_min, x_max

    def showEvent(self, event: QShowEvent) -> None:
        self._schedule_update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.view:
            self.view.setGeometry(self.rect())

    def _rebuild_chart(self) -> None:
        chart = self._chart_factory(self._view_state.theme) if self._chart_factory else None
        self.chart = None if chart is None or chart.is_empty else chart
        if isinstance(chart, BarChart):
            self.setFixedHeight(chart.height)
        self._schedule_update()

    def _schedule_update(self) -> None:
        if not self.chart:
            if self.view:
                self.view.hide()
        elif self.isVisible() and ChartWidget._is_view_imported:
            self._jobs.run_when_idle(self._update_view)
        elif self.isVisible() and not self._jobs.is_busy(self._job_key):
            self._jobs.submit_call(self._job_key, self._import_view, self._on_view_imported)

    def _import_view(self) -> None:
        """Import the view's module. Runs on a worker thread."""
        import_pyqtgraph(self._jobs.call_on_gui_thread)
        import_module("stockmap.gui.widgets.chart_view")

    def _on_view_imported(self, _result: None) -> None:
        ChartWidget._is_view_imported = True
        self._jobs.run_when_idle(self._update_view)

    def _update_view(self) -> None:
        if not self.chart:
            return
        if not self.view:
            from stockmap.gui.widgets.chart_view import ChartView

            self.view = ChartView(self, self.chart, self._handles_left_button)
            self.view.setGeometry(self.rect())
            self.view.x_range_changed.connect(self.x_range_changed)
            # Creating the view and drawing in it each get an iteration of the event loop.
            self._jobs.run_when_idle(self._update_view)
            return
        self.view.show_chart(self.chart, self._view_state.theme)
        if x_range := self._pending_x_range:
            self._pending_x_range = None
            self.view.zoom_to(*x_range)
        self.view.show()


class SeriesChart(QWidget):
    """A titled line chart of up to three series, indexed by date or by whole number.

    Args:
        state: The window's state.
        title: Heading and accessible name of the chart.
        format_spec: Format of the crosshair's values, with a number of decimals.
        x_name: The name of the numbers on the x-axis, if it does not have dates.
        log_scale: Whether the y-axis is logarithmic.
        use_text_colour: Draw the first series in the text colour, for views in which the accent
            colour has another meaning.
        margins: Minimum left and right margins in pixels, to align several charts.
    """

    def __init__(
        self,
        state: AppState,
        title: str,
        format_spec: str,
        x_name: str = "",
        log_scale: bool = False,
        use_text_colour: bool = False,
        margins: tuple[float, float] = (0, 0),
    ) -> None:
        super().__init__()
        self._format_spec = format_spec
        self._x_name = x_name
        self._log_scale = log_scale
        self._use_text_colour = use_text_colour
        self._margins = margins
        self.series: Mapping[str, pd.Series] = {}
        self._show_markers = False
        self.plot = ChartWidget(state, title)
        self.plot.setMinimumHeight(90)
        title_label = create_label(title, wrap=False)
        title_label.setFont(create_font(12, QFont.Weight.DemiBold))
        layout = create_vbox(title_label, self.plot, spacing=2)
        self.setLayout(layout)
        layout.setStretch(1, 1)

    def show_series(self, series: Mapping[str, pd.Series], show_markers: bool = False) -> None:
        """Plot the named `series`, which must share one index, and clear the cursor line."""
        self.series = series
        self._show_markers = show_markers
        self.set_cursor_line(None)

    def set_cursor_line(self, x: float | None) -> None:
        """Draw a vertical line at `x`, or remove it if `x` is None."""
        self.plot.show_chart(partial(self._build_line_chart, x) if self.series else None)

    def link_x_axis(self, other: SeriesChart) -> None:
        """Make this chart and `other`, which has the same dates, zoom and pan together."""
        self.plot.x_range_changed.connect(other.plot.zoom_to)
        other.plot.x_range_changed.connect(self.plot.zoom_to)

    def _build_line_chart(self, cursor_x: float | None, theme: Theme) -> LineChart:
        primary_colour = theme.text if self._use_text_colour else theme.accent
        colours = [primary_colour, get_indexed_colour(3, theme), get_indexed_colour(1, theme)]
        series_list = [
            LineSeries(name, values, colour, show_markers=self._show_markers)
            for (name, values), colour in zip(self.series.items(), colours, strict=False)
        ]
        has_dates = isinstance(series_list[0].values.index, pd.DatetimeIndex)
        return LineChart(
            series_list,
            self._format_spec,
            "" if has_dates else ",.0f",
            self._x_name,
            self._log_scale,
            cursor_x=cursor_x,
            margins=self._margins,
        )
