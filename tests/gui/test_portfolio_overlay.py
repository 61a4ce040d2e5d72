"""Tests for share counts, cash, currencies and multiple portfolios in the window."""

import pytest
from PySide6.QtCore import Qt

from stockmap import read_holdings
from stockmap.market_data.ticker_lists import load_list_members
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from tests.mock_yahoo import make_random_closes


@pytest.fixture
def two_currency_universe(driver, yahoo):
    """Download two US dollar stocks and one euro stock, with no exchange rate, into `driver`."""
    for ticker in ("AAA", "BBB"):
        yahoo.add_stock(ticker)
    yahoo.add_stock("SAP.DE", currency="EUR", time_zone="Europe/Berlin")
    driver.download_tickers("AAA BBB SAP.DE")


def test_holdings_table_shows_and_edits_shares_price_value_and_total(driver):
    driver.import_pasted("AAX 100 shares\nABX $3,000\nCash $2,000")
    driver.edit_holding("AAX", "price", "50")
    initial_rows = driver.read_holdings_table()
    total_edit = driver.window.portfolio_panel.holdings_table.total_edit
    assert initial_rows["AAX"] == ["100", "50.00", "5,000", "50.0%"]
    assert initial_rows["Cash USD"] == ["", "", "2,000", "20.0%"]
    assert total_edit.text() == "10,000 USD"

    driver.edit_holding("AAX", "shares", "120").edit_holding("ABX", "value", "4k")
    driver.enter_text(total_edit, "20000")
    assert [row[2] for row in driver.read_holdings_table().values()] == ["6,000", "4,000", "10,000"]

    for _ in range(3):
        driver.trigger_action("edit.undo")
    assert driver.read_holdings_table() == initial_rows


def test_share_counts_are_preserved_through_add_missing_price_and_refresh(driver, yahoo):
    closes_by_ticker = {
        ticker: make_random_closes(seed)
        for seed, ticker in enumerate(["AAA", "BBB", "CCC", "LATE"])
    }
    for ticker in ("AAA", "BBB", "CCC"):
        yahoo.add_stock(ticker, closes_by_ticker[ticker][:-21])
    driver.download_tickers("AAA BBB CCC")
    driver.import_pasted("AAA 1000 shares, BBB 500 shares, LATE 200 shares")
    driver.editor.add_suggestion("CCC")
    assert "an unknown part" in driver.open_panel("portfolio").warning_label.text()

    for ticker, closes in closes_by_ticker.items():
        yahoo.add_stock(ticker, closes)
    shares = driver.trigger_action("file.refresh").wait_until_idle().portfolio.shares
    assert shares == {"AAA": 1000, "BBB": 500, "LATE": 200, "CCC": round(shares["CCC"])}
    # The mock's unadjusted close is 1 above the adjusted one.
    value_by_ticker = {
        ticker: share_count * (closes_by_ticker[ticker].iloc[-1] + 1)
        for ticker, share_count in shares.items()
    }
    total_value = sum(value_by_ticker.values())
    expected_weights = {ticker: value / total_value for ticker, value in value_by_ticker.items()}
    assert driver.position_weights == pytest.approx(expected_weights)


@pytest.mark.usefixtures("two_currency_universe")
def test_missing_fx_rate_can_be_entered_and_is_replaced_by_downloaded_rate(driver, yahoo):
    panel = driver.import_pasted("AAA $1,000, SAP.DE 100 €").window.portfolio_panel
    assert [label.text() for label in panel.metric_grid.value_labels] == ["–"] * 3
    assert "EUR must be put in USD" in panel.warning_label.text()
    assert driver.read_holdings_table()["SAP.DE"][2:] == ["100 EUR", ""]

    panel.enter_rate_button.click()
    form = driver.get_form()
    form.fields["1 EUR in USD"].setText("2,5")
    form.accept()
    assert driver.read_holdings_table()["SAP.DE"][2:] == ["100 EUR", "20.0%"]
    assert "Exchange-rate risk is left out" in panel.fx_risk_label.text()

    yahoo.add_fx_rate("EUR", make_random_closes() * 0 + 0.9)
    assert driver.trigger_action("file.refresh").read_holdings_table()["SAP.DE"][3] == "10.0%"
    assert not panel.warning_label.isVisible()
    assert not panel.fx_risk_label.isVisible()


def test_portfolio_currency_change_requests_only_the_fx_rate(driver, yahoo):
    yahoo.add_fx_rate("EUR", driver.workspace.dataset.universe.prices["AAX"] * 0 + 0.5)
    driver.import_pasted("AAX $7,000, Cash $1,000")
    assert not yahoo.request_log
    form = driver.trigger_action("portfolio.currency").get_form()
    form.fields["Count in"].setCurrentText("eur")
    form.accept()
    driver.wait_until_idle()
    assert driver.window.portfolio_panel.holdings_table.total_edit.text() == "4,000 EUR"
    assert yahoo.get_requested_symbols() == ["EUR=X"]
    assert driver.portfolio.cash == {"USD": 1000}


@pytest.mark.usefixtures("two_currency_universe")
def test_import_prompts_for_value_currency_and_export_preserves_it(driver, tmp_path, monkeypatch):
    input_path = tmp_path / "mine.csv"
    input_path.write_text("Ticker,Value\nAAA,300\nSAP.DE,100\n")
    driver.window.open_controller.load_holdings(str(input_path))
    driver.wait_until_idle().get_import_review().question_bar.buttons["currency"].click()
    form = driver.get_form()
    form.fields["Currency of the values"].setCurrentText("All in EUR")
    form.accept()
    assert driver.accept_import().position_weights == {"AAA": 0.75, "SAP.DE": 0.25}

    output_path = tmp_path / "out.csv"
    monkeypatch.setattr(
        "stockmap.gui.controllers.save_export.choose_output_file", lambda *_: (output_path, "")
    )
    driver.trigger_action("portfolio.save").wait_until_idle()
    amounts = {
        position.ticker: position.amount for position in read_holdings(output_path).positions
    }
    assert amounts == {"AAA": Money(300, "EUR"), "SAP.DE": Money(100, "EUR")}


def test_additional_portfolios_do_not_replace_the_first(driver, launch_window):
    driver.import_pasted("AAX 10 shares").import_pasted("ABX 20 shares")
    driver.trigger_action("portfolio.copy_equal_weights")
    driver.window.close()
    reopened = launch_window().wait_until_idle().trigger_action("view.panel.portfolio")
    portfolios = reopened.editor.portfolios.items
    assert [portfolio.shares for portfolio in portfolios] == [{"AAX": 10}, {"ABX": 20}, None]
    reopened.qtbot.keyClick(reopened.window.portfolio_panel.portfolio_combo, Qt.Key.Key_Home)
    assert list(reopened.read_holdings_table()) == ["AAX"]


def test_empty_search_box_passes_undo_shortcut_to_window(driver):
    driver.editor.add_holdings(["AAX"])
    driver.activate_window()
    search_box = driver.open_panel("portfolio").search_box
    assert search_box.hasFocus()
    driver.qtbot.keyClick(search_box, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert not driver.portfolio.tickers


def test_spin_box_passes_undo_shortcut_to_window(driver):
    driver.editor.add_holdings(["AAX"])
    driver.activate_window()
    spin_box = driver.open_panel("suggestions").weight_spin_box
    spin_box.setFocus()
    driver.qtbot.keyClick(spin_box, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert not driver.portfolio.tickers


def test_current_cell_follows_holding_when_edit_reorders_table(driver):
    driver.import_pasted("AAX 10 shares\nABX 20 shares\nACX 30 shares")
    table = driver.open_panel("portfolio").holdings_table.table
    table.horizontalHeader().sectionClicked.emit(1)
    table.setCurrentIndex(table.frame_model.index(0, 1))
    driver.edit_holding("ACX", "shares", "5")
    assert table.currentIndex().row() == list(driver.read_holdings_table()).index("ACX") == 2


def test_empty_named_portfolios_are_kept_and_retain_their_names(driver):
    for name in ("ISA", "Pension"):
        driver.editor.load_portfolio(Portfolio(name=name))
    driver.import_pasted("AAX 10 shares")
    contents = [(portfolio.name, portfolio.tickers) for portfolio in driver.editor.portfolios.items]
    assert contents == [("ISA", []), ("Pension", ["AAX"])]


@pytest.mark.usefixtures("two_currency_universe")
def test_paste_prompts_separately_for_value_and_cash_currencies(driver):
    driver.paste_holdings("Ticker,Value\nAAA,100\nSAP.DE,200\nCash,50")
    driver.get_import_review().question_bar.buttons["currency"].click()
    form = driver.get_form()
    form.fields["Currency of the values"].setCurrentIndex(1)
    form.accept()
    driver.wait_until_idle().get_import_review().question_bar.buttons["currency"].click()
    form = driver.get_form()
    form.fields["Currency of the cash"].setCurrentText("EUR")
    form.accept()
    assert driver.accept_import().portfolio.cash == {"EUR": 50}


def test_readme_workflow_imports_adds_suggestion_saves_and_reopens(
    driver, launch_window, yahoo, tmp_path
):
    for ticker in load_list_members("dow")[0].index:
        yahoo.add_stock(ticker)
    holdings_path = tmp_path / "broker.csv"
    holdings_path.write_text(
        "Symbol,Quantity,Market Value\nAAPL,120,$12000\nKO,300,$30000\nCash,,$4000\n"
    )
    review = driver.drop_files(holdings_path).wait_until_idle().get_import_review()
    review.target_combo.setCurrentText("Inside Dow Jones")
    imported_portfolio = driver.accept_import().portfolio
    assert list(driver.read_holdings_table()) == ["AAPL", "KO", "Cash USD"]

    panel = driver.open_panel("suggestions")
    suggested_ticker = panel.suggestions.index[0]
    driver.click_row(panel.suggestion_list, 0, on_button=True)
    extended_portfolio = driver.wait_until_idle().portfolio
    assert extended_portfolio.positions[:3] == imported_portfolio.positions
    assert extended_portfolio.shares[suggested_ticker] > 0
    assert driver.position_weights[suggested_ticker] == pytest.approx(0.05, abs=0.003)

    map_path = tmp_path / "mine.stockmap"
    saved_rows = driver.save_map(map_path).read_holdings_table()
    assert driver.trigger_action("edit.undo").portfolio == imported_portfolio
    yahoo.inject_outage()
    assert launch_window(map_path).wait_until_idle().read_holdings_table() == saved_rows
