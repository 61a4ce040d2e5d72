"""Tests for adding holdings, the Suggestions panel and the views that explain suggestions."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QPushButton

from stockmap import read_prices
from stockmap.gui.views.tables import ExclusionsView
from stockmap.gui.views.walk_forward import WalkForwardView
from tests.factories.markets import write_market_files


def test_holdings_can_be_added_by_click_search_and_paste(driver):
    panel = driver.window.portfolio_panel
    driver.trigger_action("view.labels.none").trigger_action("view.panel.portfolio")
    driver.click_stock("AAX", Qt.KeyboardModifier.ControlModifier)
    driver.submit_search(panel.search_box, "abx")
    assert driver.portfolio.tickers == ["AAX", "ABX"]
    assert driver.get_labelled_tickers() == {"AAX", "ABX"}
    driver.import_pasted("acx 60%\nGONE 40%")
    assert "leave out 40.0% of the portfolio. GONE" in panel.warning_label.text()
    assert driver.trigger_action("edit.undo").portfolio.tickers == ["AAX", "ABX"]


def test_lasso_adds_enclosed_stocks(driver):
    energy_tickers = driver.workspace.dataset.tickers[::4].tolist()
    x, y = np.array([driver.get_pixel_position(ticker).toTuple() for ticker in energy_tickers]).T
    margin_px = 4
    left, right = x.min() - margin_px, x.max() + margin_px
    top, bottom = y.min() - margin_px, y.max() + margin_px
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    driver.drag_mouse([QPoint(*corner) for corner in corners], Qt.KeyboardModifier.ShiftModifier)
    assert driver.portfolio.tickers == energy_tickers


def test_weight_edit_updates_risk_metrics_and_rejects_invalid_text(driver):
    driver.editor.add_holdings(["AAX", "ABX"])
    panel = driver.open_panel("portfolio")
    driver.edit_holding("ABX", "weight", "12,5")
    expected_metrics = driver.api_map.portfolio({"AAX": 0.875, "ABX": 0.125}).figures
    assert panel.metric_grid.value_labels[2].text() == f"{expected_metrics.volatility:.1%}"
    assert "percentage" in driver.edit_holding("ABX", "weight", "lots").error_message


def test_added_suggestion_yields_predicted_volatility_and_can_be_undone(driver):
    driver.editor.add_holdings(["AAX", "AEX"])
    panel = driver.open_panel("suggestions")
    panel.weight_spin_box.setValue(20)
    driver.wait_until_idle()
    top_suggestion = panel.suggestions.iloc[0]
    driver.click_row(panel.suggestion_list, 0)
    assert driver.view_state.options.selected == top_suggestion.name

    driver.click_row(panel.suggestion_list, 0, on_button=True)
    # The first click makes the list stale, so this click must be ignored.
    driver.click_row(panel.suggestion_list, 1, on_button=True)
    expected_weights = {"AAX": 0.4, "AEX": 0.4, top_suggestion.name: 0.2}
    assert driver.position_weights == pytest.approx(expected_weights)
    metrics = driver.open_panel("portfolio").risk_analysis.figures
    assert metrics.volatility == pytest.approx(top_suggestion["volatility_after"])
    assert driver.trigger_action("edit.undo").portfolio.tickers == ["AAX", "AEX"]


def test_arrow_keys_select_suggestions_and_scroll_them_into_view(driver):
    driver.editor.add_holdings(["AAX", "GONE"])
    panel = driver.open_panel("suggestions")
    panel.count_spin_box.setValue(20)
    driver.wait_until_idle()
    for _ in range(19):
        driver.wait_for_layout()
        driver.qtbot.keyClick(panel.suggestion_list, Qt.Key.Key_Down)
    assert driver.view_state.options.selected == panel.suggestion_list.get_current_row().key
    assert panel.verticalScrollBar().value() > 100
    assert "leave out 50.0%" in panel.warning_label.text()


def test_basket_button_adds_all_suggestions_with_equal_weights(driver):
    panel = driver.open_panel("suggestions")
    basket_tickers = panel.suggestions.index.tolist()
    assert not any(row.action_text for row in panel.suggestion_list.rows)
    panel.hold_button.click()
    assert driver.position_weights == dict.fromkeys(basket_tickers, 0.125)


def test_sector_filter_and_exclusion_restrict_suggestions(driver):
    panel = driver.open_panel("suggestions")
    panel.filters_menu.aboutToShow.emit()
    filter_actions = panel.filters_menu.actions()
    next(action for action in filter_actions if action.text() == "Utilities").trigger()
    driver.wait_until_idle()
    assert set(panel.suggestions["sector"]) == {"Utilities"}

    excluded_ticker = panel.suggestions.index[0]
    driver.view_state.select_ticker(excluded_ticker)
    driver.trigger_action("stock.toggle_excluded").wait_until_idle()
    assert excluded_ticker not in panel.suggestions.index


def test_exclusions_view_shows_reason_and_can_disable_screens(launch_window, prices_path):
    prices = read_prices(prices_path)
    prices["WILD"] = np.exp(np.random.default_rng(0).normal(0, 0.06, len(prices)).cumsum())
    prices.to_csv(prices_path)
    driver = launch_window(prices_path, holdings=("AAX",)).wait_until_idle()
    panel = driver.trigger_action("view.panel.suggestions").window.suggestions_panel
    panel.count_spin_box.setValue(40)
    view = driver.window.show_view(ExclusionsView)
    driver.wait_until_idle()
    assert "too volatile" in view.frame.set_index("ticker")["reason"]["WILD"]
    assert len(view.frame) + len(panel.suggestions) == 40
    assert "WILD" not in panel.suggestions.index
    view.findChild(QPushButton).click()
    driver.wait_until_idle()
    assert "WILD" in panel.suggestions.index


def test_walk_forward_view_charts_three_strategies_unless_history_is_short(driver, tmp_path):
    view = driver.window.show_view(WalkForwardView)
    driver.wait_until_idle()
    assert list(view.charts["similarity"].series) == ["Picks", "Random", "One per sector"]
    driver.drop_files(write_market_files(tmp_path / "short", day_count=250)).wait_until_idle()
    assert "too short" in view.message_label.text()
    assert not view.charts["similarity"].series
