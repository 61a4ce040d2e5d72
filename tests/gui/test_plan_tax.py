"""Tests for the Plan panel's tax, limits and questions."""

import math
from dataclasses import replace
from datetime import date

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLabel

from stockmap import TaxProfile
from stockmap.gui.dialogs.lot_sales import LotSalesDialog
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.money import Money
from stockmap.storage.file_format import open_document
from tests.factories.households import HOUSEHOLD_CSV
from tests.factories.markets import make_market
from tests.gui.driver import LEFT_BUTTON, NO_MODIFIER
from tests.mock_yahoo import make_random_closes


def open_plan(driver, holdings_text, sell="30"):
    panel = driver.import_pasted(holdings_text).open_panel("plan")
    driver.enter_text(panel.sliders.line_edits["sell"], sell)
    return panel


def set_statement_date(driver, statement_date):
    portfolio = driver.portfolio
    accounts = tuple(replace(a, statement_date=statement_date) for a in portfolio.account_records)
    driver.editor.edit_portfolio("Import", lambda _: replace(portfolio, account_records=accounts))
    driver.wait_until_idle()


def get_visible_answers(panel):
    return [key for key, button in panel.question_bar.buttons.items() if button.isVisible()]


@pytest.fixture
def panel(driver):
    """Return the Plan panel for `HOUSEHOLD_CSV`, which may sell 30%."""
    return open_plan(driver, HOUSEHOLD_CSV)


def test_new_money_alone_sells_nothing(driver):
    panel = driver.import_pasted(HOUSEHOLD_CSV).open_panel("plan")
    assert not panel.plan.ticker_orders
    assert panel.allow_sales_button.isVisible()
    driver.enter_text(panel.sliders.line_edits["invest"], "1,000")
    assert panel.plan.total_sold == 0
    assert 900 < panel.plan.total_bought <= 1_000
    assert not panel.tax_button.isVisible()


def test_sale_shows_its_account_gain_tax_and_lots(driver, panel):
    plan = panel.plan
    assert plan.estimated_tax > 0
    assert panel.tax_button.text() == f"Tax {Money(plan.estimated_tax, 'USD')} · US"
    sale = plan.orders.query("tax > 0").iloc[0]
    row = panel.order_list.rows_by_ticker[sale["ticker"]]
    assert row.rationale_label.text().startswith("In Joint.")
    gain, tax = (Money(sale[column], "USD") for column in ("realized_gain", "tax"))
    assert row.tax_button.text() == f"Gain {gain}, tax {tax}"

    row.tax_button.click()
    lots = driver.get_visible_child(LotSalesDialog).table.frame_model.frame
    assert lots["shares"].sum() == -sale["shares"]
    assert lots["gain"].sum() == pytest.approx(sale["realized_gain"])


def test_lot_that_soon_turns_long_term_has_a_note(driver):
    panel = open_plan(driver, HOUSEHOLD_CSV, sell="100")
    panel.runner.set_fixed_order("BAX", -900)
    driver.wait_until_idle()
    assert "turn long term on 16 Jan 2025" in panel.warning_label.text()
    assert panel.notes_button.isVisible()


def test_unknown_cost_basis_is_stated_once_and_never_as_zero(driver):
    panel = open_plan(driver, "AAX 900 shares, AEX 300 shares, AIX 200 shares")
    assert math.isnan(panel.plan.estimated_tax)
    assert panel.tax_button.text() == "Tax unknown"
    assert not any(row.tax_button.isVisible() for row in panel.order_list.rows_by_ticker.values())
    assert not panel.curves.toggle_buttons["tax"].isVisible()
    assert not panel.warning_label.isVisible()


def test_drag_on_tax_curve_replans_live_and_is_one_undo_step(driver, panel):
    default_plan, default_totals_text = panel.plan, panel.totals_label.text()
    undo_index = driver.editor.undo_stack.index()
    panel.curves.toggle_buttons["tax"].click()
    driver.wait_until_idle().wait_for_layout()
    chart = panel.curves.chart_widget
    middle, left = chart.view.item.plot_area.center().toPoint(), QPoint(0, 10)

    driver.qtbot.mousePress(chart, LEFT_BUTTON, NO_MODIFIER, middle)
    driver.qtbot.mouseMove(chart, left)
    driver.wait_until_idle()
    assert panel.curves.chart_widget.chart.highlight_point[0] == 0
    assert panel.totals_label.text() != default_totals_text
    assert not panel.apply_orders_button.isEnabled()
    driver.qtbot.mouseRelease(chart, LEFT_BUTTON, NO_MODIFIER, left)
    driver.wait_until_idle()
    assert (panel.plan.constraints.max_tax, panel.plan.estimated_tax) == (0, 0)
    assert driver.editor.undo_stack.index() == undo_index + 1

    driver.qtbot.keyClick(chart, Qt.Key.Key_Right)
    assert driver.wait_until_idle().portfolio.constraints.max_tax > 0
    panel.curves.default_tax_button.click()
    driver.wait_until_idle()
    assert panel.plan.orders.equals(default_plan.orders)


def test_five_orders_show_without_scrolling_in_a_small_window(driver, panel):
    driver.wait_for_layout()
    assert driver.window.size().toTuple() == (1366, 740)
    viewport = panel.viewport()
    fifth_row = list(panel.order_list.rows_by_ticker.values())[4]
    assert viewport.rect().contains(fifth_row.mapTo(viewport, fifth_row.rect().bottomRight()))
    assert panel.widget().width() <= viewport.width()


def test_account_name_is_plain_text_and_does_not_widen_the_panel(driver):
    name = "<b>R&D</b> " + "savings " * 8 + "account"
    panel = open_plan(driver, HOUSEHOLD_CSV.replace("Joint", name))
    driver.wait_for_layout()
    labels = [label for label in panel.findChildren(QLabel) if "<b>R&D</b>" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert panel.widget().width() <= panel.viewport().width()


def test_tax_rules_are_edited_validated_saved_and_ignored(driver, panel, tmp_path):
    panel.tax_button.click()
    form = driver.get_form()
    assert "state tax" in form.fields["Assumptions"].text()
    form.fields["Rate on gains"].setValue(23.8)
    form.fields["Yearly allowance"].setText("-5")
    form.accept()
    assert form.error_label.text().startswith("“Yearly allowance” must be zero or more")
    form.fields["Yearly allowance"].clear()
    form.accept()
    driver.save_map(tmp_path / "m.stockmap")
    saved_profile = open_document(tmp_path / "m.stockmap").portfolio.constraints.tax_profile
    assert saved_profile == TaxProfile.from_preset("US").with_changes(long_rate=0.238)
    assert panel.tax_button.text().endswith("US (edited)")

    form = driver.trigger_action("portfolio.tax").get_form()
    driver.select_combo_item(form.fields["Tax rules"], "Ignore tax")
    form.accept()
    driver.wait_until_idle()
    assert panel.tax_button.text() == "Tax ignored"


def test_tax_form_returns_each_preset_unchanged(driver, panel):
    for index, name in enumerate(["US", "UK", "DE", "CA", "JP", "KR"]):
        form = driver.trigger_action("portfolio.tax").get_form()
        combo = form.fields["Tax rules"]
        driver.select_combo_item(combo, combo.itemText(index))
        form.accept()
        assert driver.portfolio.constraints.tax_profile == TaxProfile.from_preset(name)


def test_limits_form_keeps_defaults_and_lifts_every_safeguard(driver, panel):
    constraints = driver.editor.constraints
    driver.trigger_action("portfolio.constraints").get_form().accept()
    assert driver.editor.constraints == constraints

    form = driver.trigger_action("portfolio.constraints").get_form()
    for widget in form.fields.values():
        check_box = getattr(widget, "check_box", widget)
        if hasattr(check_box, "setChecked"):
            check_box.setChecked(False)
    form.accept()
    assert driver.editor.constraints == replace(
        constraints.without_safeguards(), small_position_weight=0
    )

    form = driver.trigger_action("portfolio.constraints").get_form()
    form.fields["Minimum risk reduction"].check_box.setChecked(True)
    form.accept()
    assert driver.editor.constraints.min_benefit == RebalanceConstraints().min_benefit


def test_account_is_restricted_in_one_undo_step(driver, panel):
    form = driver.trigger_action("portfolio.constraints").get_form()
    form.fields["Accounts limited to their holdings"].item(1).setCheckState(Qt.CheckState.Checked)
    form.fields["Fee per order"].setText("2")
    form.accept()
    driver.wait_until_idle()
    assert set(panel.plan.orders.query("account == 'Roth'")["ticker"]) <= {"AAX"}
    assert set(panel.plan.orders["fee"]) == {2}
    driver.trigger_action("edit.undo").wait_until_idle()
    assert not driver.portfolio.get_account("Roth").is_restricted
    assert driver.editor.constraints.fee == 0


def open_foreign_market(launch_window, directory, suffix):
    """Open a map whose tickers are 1000`suffix`, 1001`suffix` and so on."""
    prices = make_market(day_count=900)[0]
    prices.columns = [f"{1000 + index}{suffix}" for index in range(prices.shape[1])]
    prices.to_csv(directory / "foreign.csv")
    return launch_window(directory / "foreign.csv", offline=True).wait_until_idle()


def test_euro_account_asks_for_the_tax_rules(launch_window, tmp_path):
    driver = open_foreign_market(launch_window, tmp_path, ".DE")
    panel = open_plan(
        driver, "Ticker,Shares,Purchase Date,Cost Per Share\n1000.DE,900,2021-08-02,50"
    )
    assert panel.plan is None
    assert get_visible_answers(panel) == ["tax"]
    panel.question_bar.buttons["tax"].click()
    form = driver.get_form()
    form.accept()
    assert form.error_label.isVisible()
    driver.select_combo_item(form.fields["Tax rules"], "Germany (DE)")
    form.accept()
    driver.wait_until_idle()
    assert panel.plan.tax_profile == TaxProfile.from_preset("DE")


def test_unknown_board_lots_are_asked_and_saved(launch_window, tmp_path):
    driver = open_foreign_market(launch_window, tmp_path, ".HK")
    panel = open_plan(driver, "1000.HK 20,000 shares")
    for _ in range(10):
        if panel.plan:
            break
        panel.question_bar.buttons["board_lot"].click()
        form = driver.get_form()
        for line_edit in form.fields.values():
            line_edit.setText("200")
        form.accept()
        driver.wait_until_idle()
    assert set(panel.plan.orders["shares"] % 200) == {0}
    driver.save_map(tmp_path / "m.stockmap")
    assert open_document(tmp_path / "m.stockmap").listing_edits["1000.HK"] == {"lot": 200}


def test_statement_newer_than_a_price_file_asks_before_planning(driver, panel):
    set_statement_date(driver, date(2025, 1, 31))
    assert panel.plan is None
    assert "31 Jan 2025" in panel.question_bar.label.text()
    panel.question_bar.buttons["stale_prices"].click()
    driver.wait_until_idle()
    assert panel.plan.ticker_orders
    assert "before your statement" in panel.warning_label.text()


@pytest.mark.parametrize("has_newer_prices", [True, False])
def test_statement_newer_than_a_download_refreshes_once(driver, yahoo, has_newer_prices):
    closes_by_ticker = {
        t: make_random_closes(n) for n, t in enumerate(["AAX", "AEX", "AIX", "ZZX"])
    }

    def publish_prices(day_count):
        for ticker, closes in closes_by_ticker.items():
            yahoo.add_stock(ticker, closes.iloc[:day_count])

    publish_prices(280)
    driver.download_tickers(" ".join(closes_by_ticker))
    panel = open_plan(driver, "Account,Ticker,Shares\nJoint,AAX,900\nRoth,AEX,100")
    if has_newer_prices:
        publish_prices(300)
    statement_date = closes_by_ticker["AAX"].index[-1].date()
    set_statement_date(driver, statement_date)
    driver.wait_until(lambda: panel.plan or get_visible_answers(panel))
    if has_newer_prices:
        assert panel.plan.valuation.price_date == statement_date
    else:
        assert get_visible_answers(panel) == ["refresh", "stale_prices"]
