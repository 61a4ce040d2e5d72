"""Tests of the charts' responses to the mouse, whose events are sent through the window system."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from stockmap.gui.views.backtest import BacktestView
from stockmap.gui.views.pair import PairView
from stockmap.gui.widgets.chart import ChartWidget
from stockmap.rendering.chart_ticks import to_dates, to_x_coordinates
from stockmap.rendering.charts import BarChart
from stockmap.rendering.palette import DARK_THEME
from stockmap.utils.formatting import format_date, format_number
from tests.factories.markets import make_market
from tests.gui.driver import LEFT_BUTTON, NO_MODIFIER
from tests.pseudo_locale import find_untranslated_words

HOLDINGS = "AAX 900 shares, AEX 300 shares, AIX 200 shares"
MOVE_DELAY_MS = 15  # pyqtgraph drops mouse moves that are less than 10 ms apart.

LAUNCH_SCRIPT = """
import sys
from stockmap.gui.app import open_window
from stockmap.rendering.qt_startup import start_qt
from stockmap.services.open_request import OpenRequest

application = start_qt(needs_display=False)
window = open_window(application, OpenRequest(offline=True))
while window.state.jobs.is_busy() or window.state.workspace.embedding is None:
    application.processEvents()
window.close()
assert "pyqtgraph" not in sys.modules
"""


class Mouse:
    """Sends mouse events to the window of `widget`, at positions within `widget`."""

    def __init__(self, widget):
        self._widget = widget
        self._window = widget.window().windowHandle()

    def _map(self, point):
        return self._widget.mapTo(self._widget.window(), QPointF(point).toPoint())

    def move(self, point):
        QTest.qWait(MOVE_DELAY_MS)
        QTest.mouseMove(self._window, self._map(point))

    def press(self, point):
        self.move(point)
        QTest.mousePress(self._window, LEFT_BUTTON, NO_MODIFIER, self._map(point))

    def release(self, point):
        QTest.mouseRelease(self._window, LEFT_BUTTON, NO_MODIFIER, self._map(point))

    def click(self, point, button=LEFT_BUTTON):
        self.move(point)
        QTest.mouseClick(self._window, button, NO_MODIFIER, self._map(point))

    def double_click(self, point):
        QTest.mouseDClick(self._window, LEFT_BUTTON, NO_MODIFIER, self._map(point))

    def drag(self, start, end):
        self.press(start)
        self.move((start + end) / 2)
        self.move(end)
        self.release(end)

    def scroll(self, point, notch_count):
        self.move(point)
        QTest.wheelEvent(self._window, QPointF(self._map(point)), QPoint(0, 120 * notch_count))
        QApplication.processEvents()


def get_readout(chart_widget):
    """Return the crosshair's title and its values by name, or None if it is hidden."""
    crosshair = chart_widget.view.crosshair
    values = {row.name: row.value_text for row in crosshair.rows}
    return (crosshair.title, values) if crosshair.isVisible() else None


def open_view(driver, view_class):
    view = driver.window.show_view(view_class)
    driver.wait_until_idle().wait_for_layout()
    return view


@pytest.fixture
def pair_view(driver):
    return open_view(driver, PairView)


@pytest.fixture
def risk_curve_panel(driver):
    panel = driver.import_pasted(HOLDINGS).open_panel("plan")
    if not panel.curves.toggle_buttons["risk"].isChecked():
        panel.curves.toggle_buttons["risk"].click()
    driver.wait_until_idle().wait_for_layout()
    return panel


def test_launch_does_not_import_pyqtgraph():
    subprocess.run([sys.executable, "-c", LAUNCH_SCRIPT], check=True, timeout=120)


def test_crosshair_shows_the_date_and_values_until_the_pointer_leaves(pair_view):
    plot, series = pair_view.price_chart.plot, pair_view.price_chart.series
    prices = pd.DataFrame(series)
    mouse = Mouse(plot)
    mouse.move(plot.view.item.plot_area.center())
    title, values = get_readout(plot)
    (day,) = [day for day in prices.index if format_date(day) == title]
    assert abs(prices.index.get_loc(day) - len(prices) / 2) < 5
    assert values == {name: f"{price:,.1f}" for name, price in prices.loc[day].items()}
    mouse.move(QPoint(100, -40))
    assert get_readout(plot) is None


def test_time_charts_zoom_pan_and_reset_together_within_their_data(pair_view):
    plot = pair_view.price_chart.plot
    item, mouse = plot.view.item, Mouse(plot)
    full_range = item.x_range
    full_y_range = item.view_box.viewRange()[1]
    centre = item.plot_area.center()
    mouse.scroll(centre, -3)
    assert item.x_range == full_range

    mouse.scroll(centre, 8)
    x_min, x_max = item.x_range
    assert full_range[0] < x_min < x_max < full_range[1]
    assert pair_view.similarity_chart.plot.view.item.x_range == pytest.approx((x_min, x_max))
    visible = pd.DataFrame(pair_view.price_chart.series).loc[slice(*to_dates(x_min + 1, x_max - 1))]
    y_min, y_max = item.view_box.viewRange()[1]
    assert 10**y_min < visible.min().min() < visible.max().max() < 10**y_max
    assert y_max - y_min < np.ptp(full_y_range)

    mouse.drag(centre, centre + QPointF(-100, 30))
    expected_shift = 100 * (x_max - x_min) / item.plot_area.width()
    assert item.x_range[0] - x_min == pytest.approx(expected_shift, rel=0.05)
    mouse.drag(centre, centre + QPointF(20_000, 0))
    assert item.x_range == pytest.approx((full_range[0], full_range[0] + x_max - x_min))
    mouse.scroll(centre, 60)
    assert np.ptp(item.x_range) > 5

    mouse.double_click(centre)
    assert item.x_range == full_range
    assert item.view_box.viewRange()[1] == pytest.approx(full_y_range)


def test_linked_charts_show_all_of_a_new_period(driver, pair_view):
    plots = pair_view.price_chart.plot, pair_view.similarity_chart.plot
    for action_id in ("map.period.years.1", "map.period.years.3"):
        Mouse(plots[0]).scroll(plots[0].rect().center(), 4)
        driver.trigger_action(action_id).wait_until_idle()
        expected_range = to_x_coordinates(pair_view.price_chart.series["AAX"].index)[[0, -1]]
        assert [plot.view.item.x_range for plot in plots] == [tuple(expected_range)] * 2


def test_right_click_opens_no_menu(pair_view):
    plot = pair_view.price_chart.plot
    Mouse(plot).click(plot.rect().center(), Qt.MouseButton.RightButton)
    assert QApplication.activePopupWidget() is None


def test_only_a_zoomed_chart_shows_a_reset_button(pair_view):
    plot = pair_view.price_chart.plot
    button = plot.view.reset_button
    full_range = plot.view.item.x_range
    assert not button.isVisible()
    Mouse(plot).scroll(plot.rect().center(), 4)
    assert button.visibleRegion().boundingRect() == button.rect()
    button.click()
    assert plot.view.item.x_range == full_range
    assert not button.isVisible()


def test_theme_change_recolours_a_chart_and_keeps_its_zoom(driver, pair_view):
    plot = pair_view.price_chart.plot
    Mouse(plot).scroll(plot.rect().center(), 4)
    expected_range = plot.view.item.x_range
    driver.trigger_action("view.theme.dark").wait_until_idle()
    assert plot.view.item.x_range == expected_range
    assert plot.view.item.label_layer.labels[0].colour == DARK_THEME.accent
    assert pair_view.grab().toImage().pixelColor(plot.mapTo(pair_view, QPoint())).lightness() < 60


def test_click_on_a_crash_zooms_to_it(launch_window, tmp_path):
    prices, _ = make_market(day_count=900)
    trend = 0.004 * np.arange(900) - 0.03 * np.clip(np.arange(900) - 400, 0, 20)
    prices.mul(np.exp(trend), axis=0).to_csv(tmp_path / "prices.csv")
    driver = launch_window(tmp_path / "prices.csv").wait_until_idle()
    view = open_view(driver.import_pasted(HOLDINGS), BacktestView)
    table, item = view.losses_table, view.drawdown_chart.view.item
    full_range = item.x_range
    drawdowns = view.stress_test.drawdowns
    row = min(range(len(drawdowns)), key=lambda row: drawdowns[row].trough - drawdowns[row].peak)
    peak, trough = to_x_coordinates(pd.DatetimeIndex(drawdowns[row][1:]))

    Mouse(table).click(table.get_row_rect(row).topLeft() + QPoint(20, 10))
    x_min, x_max = item.x_range
    assert x_min <= peak < trough <= x_max
    assert x_max - x_min <= 2 * (trough - peak)
    assert item.x_range != full_range
    assert table.highlighted_row == row

    Mouse(view.drawdown_chart).double_click(item.plot_area.center())
    assert (item.x_range, table.highlighted_row) == (full_range, None)
    driver.qtbot.keyClick(table, Qt.Key.Key_Down)
    assert table.highlighted_row == 0
    Mouse(table).click(table.get_row_rect(len(drawdowns)).center())
    assert item.x_range == full_range


def test_click_on_the_risk_curve_sets_the_slider_to_the_crosshair(driver, risk_curve_panel):
    panel = risk_curve_panel
    chart_widget = panel.curves.chart_widget
    point = chart_widget.view.item.to_pixel(0.23, panel.plan.after.volatility)
    point.setY(chart_widget.height() / 2)
    mouse = Mouse(chart_widget)
    mouse.move(point)
    title, values = get_readout(chart_widget)
    assert (title, chart_widget.view.crosshair.x_text) == ("Sell at most", "23%")
    mouse.click(point)
    driver.wait_until_idle()
    assert panel.sliders.sliders["sell"].value() == 23
    assert panel.sliders.line_edits["sell"].text() == "23%"
    assert panel.plan.constraints.max_sell_fraction == 0.23
    assert not get_readout(chart_widget) or chart_widget.view.crosshair.x_text == "23%"
    volatility = float(values["Plan"].removesuffix("%")) / 100
    assert volatility == pytest.approx(panel.plan.after.volatility, abs=0.002)


def test_drag_on_the_risk_curve_moves_the_slider_and_is_one_undo_step(driver, risk_curve_panel):
    panel = risk_curve_panel
    undo_index = driver.editor.undo_stack.index()
    mouse = Mouse(panel.curves.chart_widget)
    area = panel.curves.chart_widget.view.item.plot_area
    mouse.press(area.center())
    assert panel.sliders.sliders["sell"].value() == 25
    beyond_the_end = QPointF(area.right() + 20, area.center().y())
    mouse.move(beyond_the_end)
    driver.wait_until_idle()
    assert panel.sliders.sliders["sell"].value() == 50
    mouse.release(beyond_the_end)
    assert driver.wait_until_idle().portfolio.constraints.max_sell_fraction == 0.5
    assert driver.editor.undo_stack.index() == undo_index + 1


def test_wheel_over_the_risk_curve_scrolls_the_panel(driver, risk_curve_panel):
    panel = risk_curve_panel
    panel.widget().setMinimumHeight(2_000)
    driver.wait_for_layout()
    chart_widget = panel.curves.chart_widget
    Mouse(chart_widget).scroll(chart_widget.rect().center(), -1)
    assert panel.verticalScrollBar().value() > 0
    assert chart_widget.view.item.x_range == (0, 0.5)


def test_timeline_moves_to_the_clicked_month(driver):
    driver.trigger_action("view.timeline").wait_until_idle().wait_for_layout()
    timeline = driver.state.timeline
    similarities = timeline.mean_similarities
    chart_widget = driver.window.timeline_panel.slider.chart_widget
    x = to_x_coordinates(similarities.index)[4]
    Mouse(chart_widget).click(chart_widget.view.item.to_pixel(x, similarities.iloc[4]))
    driver.wait_until_idle()
    assert timeline.current_index == 4
    assert get_readout(chart_widget) == (
        f"{similarities.index[4]:%B %Y}",
        {"Mean similarity": format_number(similarities.iloc[4])},
    )


def test_bar_chart_shows_the_values_of_the_row_under_the_pointer(driver):
    chart_widget = ChartWidget(driver.state, "Sectors")
    driver.qtbot.addWidget(chart_widget)
    fractions = pd.DataFrame({"Yours": [0.5, 0.123], "<b>Other": [0.1, 0]}, ["Energy", "A & B"])
    chart_widget.show_chart(lambda theme: BarChart(fractions, [theme.accent] * 2))
    chart_widget.show()
    driver.wait_until_idle()
    Mouse(chart_widget).move(QPoint(100, 50))
    assert get_readout(chart_widget) == ("A & B", {"Yours": "12.3%", "<b>Other": "0.0%"})


def test_pair_view_and_its_charts_are_translated(pseudo_locale, pair_view):
    plot = pair_view.similarity_chart.plot
    Mouse(plot).move(plot.rect().center())
    _, values = get_readout(plot)
    texts = [label.text() for label in pair_view.findChildren(QLabel)]
    text = " ".join([pair_view.windowTitle(), *values, *texts])
    assert len(values) == 1
    dates = plot.chart.series[0].values.index[[0, -1]]
    assert find_untranslated_words(text, [format_date(day, "yMMM") for day in dates]) == []


def test_closing_the_window_completes_a_report_with_its_charts(driver, tmp_path):
    driver.import_pasted(HOLDINGS).window.save_controller.export_report(tmp_path / "r.pdf", "a4")
    driver.state.jobs.close()
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
