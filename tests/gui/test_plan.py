"""Tests for the Plan panel, the backtest view and the fund look-through."""

from dataclasses import replace
from threading import Event

import pandas as pd
import pytest
from PySide6.QtCore import Qt

from stockmap.gui.views.backtest import BacktestView
from stockmap.rebalancing.formatting import format_loss_table
from stockmap.services.portfolio_service import PortfolioService
from stockmap.storage.file_format import open_document
from tests.mock_yahoo import make_random_closes

HOLDINGS_TEXT = "AAX 900 shares, AEX 300 shares, AIX 200 shares, Cash $900"


@pytest.fixture
def panel(driver):
    """Import `HOLDINGS_TEXT` and return the open Plan panel, which may sell 10%."""
    panel = driver.import_pasted(HOLDINGS_TEXT).open_panel("plan")
    panel.allow_sales_button.click()
    driver.wait_until_idle()
    return panel


def test_plan_matches_api_and_changes_portfolio_only_when_applied(driver, panel):
    original_positions = driver.portfolio.positions
    driver.enter_text(panel.sliders.line_edits["invest"], "5,000")
    driver.enter_text(panel.sliders.line_edits["sell"], "20")
    expected_plan = driver.api_map.plan(driver.portfolio, invest=5_000, sell=0.2)
    assert panel.plan.trades.equals(expected_plan.trades)
    assert list(panel.order_list.rows_by_ticker) == expected_plan.trades.index.tolist()
    volatility_text = panel.metrics_table.table.loc["Volatility", "Left in cash"]
    assert volatility_text == f"{expected_plan.in_cash.volatility:.1%}"
    assert driver.portfolio.positions == original_positions

    panel.apply_orders_button.click()
    panel.apply_orders_button.click()  # A second click must not apply the orders twice.
    assert driver.wait_until_idle().portfolio.shares == expected_plan.holdings.shares
    assert driver.portfolio.cash == expected_plan.holdings.cash
    assert not panel.plan.ticker_orders
    assert not panel.apply_orders_button.isEnabled()

    driver.trigger_action("edit.undo").wait_until_idle()
    assert driver.portfolio.positions == original_positions
    assert panel.plan.trades.equals(expected_plan.trades)


def test_slider_drag_updates_plan_live_and_is_one_undo_step(driver, panel):
    panel.curves.toggle_buttons["risk"].click()
    driver.wait_until_idle()
    slider = panel.sliders.sliders["sell"]
    initial_undo_index = driver.editor.undo_stack.index()
    initial_totals_text = panel.totals_label.text()
    risk_curve = panel.curves.chart_widget.chart.series[0].values
    slider.setSliderDown(True)
    for percent in range(11, 31):
        slider.setValue(percent)
    driver.wait_until_idle()
    assert panel.totals_label.text() != initial_totals_text
    assert panel.curves.chart_widget.chart.highlight_point == pytest.approx(
        (0.3, risk_curve.iloc[6])
    )
    assert not panel.apply_orders_button.isEnabled()

    slider.setSliderDown(False)
    driver.wait_until_idle()
    assert driver.portfolio.constraints.max_sell_fraction == 0.3
    assert panel.plan.constraints.max_sell_fraction == 0.3
    assert driver.editor.undo_stack.index() == initial_undo_index + 1


def test_status_bar_shows_progress_during_slow_plan(driver, panel, monkeypatch):
    resume_event = Event()
    create_plan = PortfolioService.create_plan

    def create_plan_after_resume(*arguments):
        resume_event.wait()
        return create_plan(*arguments)

    monkeypatch.setattr(PortfolioService, "create_plan", create_plan_after_resume)
    activity_label = driver.window.status_bar.activity_label
    panel.sliders.sliders["sell"].setValue(30)
    try:
        driver.wait_until(lambda: activity_label.text() == "Planning")
    finally:
        resume_event.set()
    driver.wait_until_idle()
    assert activity_label.text() != "Planning"


def test_typed_amount_is_kept_when_slider_moves_immediately_after(driver, panel):
    invest_edit = panel.sliders.line_edits["invest"]
    invest_edit.selectAll()
    driver.qtbot.keyClicks(invest_edit, "5000\r")
    panel.sliders.sliders["sell"].setValue(30)
    constraints = driver.wait_until_idle().portfolio.constraints
    assert (constraints.cash_to_invest, constraints.max_sell_fraction) == (5000, 0.3)


def test_orders_can_be_excluded_resized_fixed_and_added(driver, panel, tmp_path):
    order_list = panel.order_list
    buy_tickers = [order.ticker for order in panel.plan.ticker_orders if order.amount > 0]
    excluded_ticker, fixed_ticker = buy_tickers[:2]
    order_list.rows_by_ticker[excluded_ticker].exclude_button.click()
    driver.wait_until_idle()
    assert excluded_ticker not in order_list.rows_by_ticker

    driver.enter_text(order_list.rows_by_ticker["AAX"].size_edit, "40")
    assert panel.plan.trades["shares"]["AAX"] == -40

    fixed_share_count = panel.plan.trades["shares"][fixed_ticker]
    order_list.rows_by_ticker[fixed_ticker].fix_button.click()
    driver.wait_until_idle().submit_search(panel.search_box, "AQX")
    fixed_orders = driver.wait_until_idle().portfolio.constraints.fixed_orders
    assert fixed_orders.keys() == {excluded_ticker, "AAX", fixed_ticker, "AQX"}
    driver.enter_text(panel.sliders.line_edits["sell"], "30")
    assert panel.plan.trades["shares"][[fixed_ticker, "AAX"]].tolist() == [fixed_share_count, -40]

    driver.enter_text(order_list.rows_by_ticker["AAX"].size_edit, "901")
    assert "more AAX than the 900" in panel.question_bar.label.text()
    assert panel.plan.trades["shares"]["AAX"] == -40

    map_path = tmp_path / "m.stockmap"
    driver.save_map(map_path)
    assert driver.portfolio == open_document(map_path).portfolio
    panel.reset_orders_button.click()
    driver.wait_until_idle()
    assert excluded_ticker in order_list.rows_by_ticker


@pytest.mark.parametrize(
    ("side", "texts"), [(-1, ["－４０", "$-1,000", "40-", "(40)"]), (1, ["＋４０", "$+1,000"])]
)
def test_sign_of_typed_size_sets_the_side_in_every_notation(driver, panel, side, texts):
    constraints = replace(driver.editor.constraints, cash_to_invest=20_000, max_weight=1)
    for text in texts:
        driver.editor.set_constraints(replace(constraints, fixed_orders={"AAX": -side}))
        driver.wait_until_idle()
        assert panel.plan.trades["shares"]["AAX"] == -side
        size_edit = panel.order_list.rows_by_ticker["AAX"].size_edit
        size_edit.selectAll()
        size_edit.insert(text)
        driver.qtbot.keyClick(size_edit, Qt.Key.Key_Return)
        assert side * driver.wait_until_idle().portfolio.constraints.fixed_orders["AAX"] > 1, text


def test_large_holding_is_added_as_sale_and_its_row_remains_after_error(driver, panel):
    overlay = driver.view_state.build_scene().overlay
    tickers = driver.workspace.dataset.tickers
    sell_tickers = set(panel.plan.trades.query("amount < 0").index)
    assert set(tickers[overlay.buy_rows]) == set(panel.plan.trades.query("amount > 0").index)
    assert set(tickers[overlay.sell_rows]) == sell_tickers
    assert sell_tickers

    order_list = panel.order_list
    driver.submit_search(panel.search_box, "AEX")
    assert driver.wait_until_idle().portfolio.constraints.fixed_orders["AEX"] < 0
    driver.enter_text(order_list.rows_by_ticker["AEX"].size_edit, "$1,000")
    price = panel.plan.trades["price"]["AEX"]
    assert panel.plan.trades["shares"]["AEX"] == -(1_000 // price)

    driver.enter_text(panel.sliders.line_edits["sell"], "0.1")
    assert "will sell at most" in panel.question_bar.label.text()
    visible_tickers = [
        ticker for ticker, row in order_list.rows_by_ticker.items() if row.isVisible()
    ]
    assert visible_tickers == ["AEX"]

    driver.enter_text(order_list.rows_by_ticker["AEX"].size_edit, "0")
    assert panel.plan
    assert not panel.question_bar.label.isVisible()
    driver.trigger_action("view.panel.stock")
    assert not driver.view_state.build_scene().overlay.buy_rows


def test_plan_for_empty_portfolio_invests_all_cash(driver):
    panel = driver.open_panel("plan")
    driver.enter_text(panel.sliders.line_edits["invest"], "10000")
    assert panel.plan.total_bought > 9_900
    panel.apply_orders_button.click()
    assert driver.wait_until_idle().workspace.valuation.total_value == pytest.approx(10_000)


def test_constraints_form_is_validated_and_applied_to_plan(driver, panel):
    form = driver.trigger_action("portfolio.constraints").get_form()
    form.fields["Maximum new holdings"].setValue(2)
    form.fields["Lot size"].setCurrentText("Lots of 10")
    form.fields["Never sell"].item(0).setCheckState(Qt.CheckState.Checked)
    form.fields["Risk limit"].setChecked(False)
    form.fields["Minimum order"].setText("lots")
    form.accept()
    assert "Write a number" in form.error_label.text()
    form.fields["Minimum order"].setText("1,000")
    form.accept()
    driver.wait_until_idle()
    trades = panel.plan.trades
    assert "AAX" not in trades.index
    assert (trades["weight_before"] == 0).sum() == 2
    assert (trades["shares"] % 10 == 0).all()
    assert trades["amount"].abs().min() >= 1_000


def test_backtest_view_shows_comparison_portfolio_and_walk_forward_verdict(driver, panel, tmp_path):
    driver.import_pasted("ABX 10 shares").editor.select_portfolio(0)
    view = driver.window.show_view(BacktestView)
    view.comparison_combo.setCurrentIndex(1)
    view.invalidate()
    driver.wait_until_idle()
    plan = panel.plan or driver.api_map.plan(driver.portfolio, sell=0.1)
    expected_losses = format_loss_table(driver.api_map.look_back(plan))
    assert view.losses_table.table.shape[1] == 4
    assert view.losses_table.table.iloc[:, 1].equals(expected_losses.iloc[:, 1])
    assert view.verdict_label.text().startswith("The plan had lower volatility than doing nothing")

    driver.window.save_controller.export_report(tmp_path / "r.pdf", "a4")
    driver.window.save_controller.export_table("orders", tmp_path / "o.csv")
    driver.wait_until_idle()
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(tmp_path / "o.csv")["ticker"].iloc[0] == "AAX"


def test_fund_look_through_and_refresh_summary_are_displayed_and_saved(
    driver, launch_window, yahoo, home_directory, tmp_path
):
    closes_by_ticker = {
        ticker: make_random_closes(seed) for seed, ticker in enumerate(["AAA", "BBB", "FND", "SPY"])
    }

    def publish_prices(day_count):
        for ticker, closes in closes_by_ticker.items():
            if ticker in ("FND", "SPY"):
                yahoo.add_stock(
                    ticker, closes.iloc[:day_count], type="ETF", top_holdings={"AAA": 0.1}
                )
            else:
                yahoo.add_stock(ticker, closes.iloc[:day_count])

    publish_prices(290)
    driver.download_tickers("AAA $1,000, BBB $1,000, FND $2,000")
    panel = driver.open_panel("portfolio")
    assert panel.summary.exposures["total"]["AAA"] == pytest.approx(0.3)
    assert panel.summary.benchmark == "the S&P 500 (SPY)"

    fund_holdings_path = tmp_path / "FND_holdings.csv"
    fund_holdings_path.write_text("Ticker,Weight (%)\nAAA,40\nBBB,60")
    form = driver.drop_files(fund_holdings_path).wait_until_idle().get_form()
    assert form.fields["Fund"].currentData() == "FND"
    form.accept()
    driver.wait_until_idle()
    assert panel.summary.exposures["total"]["BBB"] == pytest.approx(0.55)
    assert len(driver.editor.portfolios.items) == 1
    assert not panel.changes_label.text()

    publish_prices(300)
    driver.trigger_action("file.refresh").wait_until_idle()
    changes_text = panel.changes_label.text()
    previous_last_date = closes_by_ticker["AAA"].index[289]
    assert changes_text.startswith(f"Since the prices of {previous_last_date.day} ")

    map_path = tmp_path / "m.stockmap"
    driver.save_map(map_path)
    for cache_path in (home_directory / "cache").rglob("*.parquet"):
        cache_path.unlink()
    reopened_panel = launch_window(map_path, offline=True).wait_until_idle().open_panel("portfolio")
    assert reopened_panel.changes_label.text() == changes_text
    assert reopened_panel.summary.exposures.equals(panel.summary.exposures)
    assert reopened_panel.summary.beta == pytest.approx(panel.summary.beta)


def test_typing_after_opening_panel_replaces_invest_amount(driver, panel):
    invest_edit = panel.sliders.line_edits["invest"]
    driver.qtbot.keyClicks(invest_edit, "20000")
    assert invest_edit.text() == "20000"
