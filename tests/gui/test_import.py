"""Tests for the import review dialog."""

import pytest
from PySide6.QtCore import Qt

from stockmap import read_holdings
from stockmap.broker_import.pipeline import ImportContext, start_import
from stockmap.gui.dialogs.import_review import ImportReviewDialog
from stockmap.gui.dialogs.security_search import SecuritySearchWidget
from stockmap.services.import_review import build_review
from stockmap.services.review_rows import RowKind
from stockmap.tabular.input_files import find_input_files
from stockmap.tabular.parse_options import ParseOptions
from tests.mock_yahoo import make_random_closes

TRANSACTIONS_HEADER = "Date,Action,Symbol,Quantity\n"
UNKNOWN_ISIN = "US0000000002"
UNKNOWN_ISIN_TEXT = f"Symbol,ISIN,Quantity\nAAX,,10\n,{UNKNOWN_ISIN},5"


def read_review_rows(review):
    return [[row.source_text, row.ticker, row.kind] for row in review.rows]


def get_last_price(driver, ticker):
    return driver.workspace.document.universe.prices[ticker].iloc[-1]


def test_valid_file_is_imported_only_after_enter(driver, open_review):
    review = open_review("Symbol,Quantity\nAAX240621C190,1\nAAX,10\nCash,500")
    assert read_review_rows(review) == [
        ["AAX", "AAX", RowKind.INCLUDED],
        ["AAX240621C190", "", RowKind.INCLUDED],
        ["", "", RowKind.INCLUDED],
    ]
    assert not driver.portfolio.positions
    driver.qtbot.keyClick(review, Qt.Key.Key_Return)
    driver.wait_until_idle()
    assert driver.portfolio.shares == {"AAX": 10}
    assert driver.portfolio.cash == {"USD": 500}


def test_unresolved_row_is_listed_first_and_its_correction_is_saved(driver, open_review):
    text = UNKNOWN_ISIN_TEXT
    review = open_review(text)
    assert read_review_rows(review)[0] == [UNKNOWN_ISIN, "", RowKind.NEEDS_REVIEW]
    driver.qtbot.keyClick(review, Qt.Key.Key_Return)
    assert review.isVisible()
    driver.submit_search(review.match_editor.search.search_edit, "ABX")
    driver.wait_until(lambda: review.rows[0].kind is RowKind.INCLUDED)
    assert driver.accept_import().portfolio.shares == {"AAX": 10, "ABX": 5}

    review = open_review(text, "other.csv")
    assert read_review_rows(review)[1] == [UNKNOWN_ISIN, "ABX", RowKind.INCLUDED]
    review.forget_button.click()
    review = driver.wait_until_idle().get_import_review()
    assert read_review_rows(review)[0] == [UNKNOWN_ISIN, "", RowKind.NEEDS_REVIEW]


def test_arrow_key_moves_search_to_next_row(driver, open_review):
    review = open_review("Symbol,Quantity\nAAX,10\nABX,5")
    review.table.row_selected.emit(0)
    driver.qtbot.keyClick(review.table, Qt.Key.Key_Down)
    assert "ABX" in review.match_editor.search.prompt_label.text()


def test_unresolved_row_can_be_skipped_and_needs_review_on_next_import(driver, open_review):
    text = UNKNOWN_ISIN_TEXT
    open_review(text).import_button.click()
    assert driver.wait_until_idle().portfolio.tickers == ["AAX"]
    assert UNKNOWN_ISIN in driver.portfolio.notes[0]
    assert open_review(text).rows[0].kind is RowKind.NEEDS_REVIEW


def test_online_lookup_resolves_row_while_review_is_open(open_review, yahoo):
    yahoo.add_stock("VWRA.L", isin="IE00BK5BQT80", time_zone="Europe/London")
    review = open_review("ISIN,Quantity\nIE00BK5BQT80,5")
    assert read_review_rows(review) == [["IE00BK5BQT80", "VWRA.L", RowKind.INCLUDED]]
    assert review.match_editor.isHidden()
    assert review.focusWidget() is review.import_button


def test_row_with_price_mismatch_is_skipped_on_import(driver, open_review):
    price = get_last_price(driver, "AAX")
    review = open_review(f"Symbol,Quantity,Last Price\nAAX,10,{price}\nABX,5,{price * 900}")
    assert read_review_rows(review)[0][1:] == ["ABX", RowKind.NEEDS_REVIEW]
    assert review.import_button.text() == "Import the rest"
    assert driver.accept_import().portfolio.tickers == ["AAX"]


def test_unknown_format_is_imported_with_column_mapping_that_is_saved(driver, open_review):
    text = "Wyciąg\nAa;Bb;Cc;Dd\n2024-01-02;Żxx;aax;1.500\n2024-02-01;Yy;aax;500\n"
    review = open_review(text, encoding="cp1250")
    mapping_panel = review.column_mapping_panel
    assert mapping_panel.isVisible()
    assert not review.import_button.isEnabled()
    driver.select_combo_item(mapping_panel.option_combos["encoding"], "Central European")
    driver.select_combo_item(mapping_panel.option_combos["decimal"], "1.234,50")
    for header, role in {"Cc": "Ticker", "Dd": "Shares", "Bb": "Buy or sell"}.items():
        driver.select_combo_item(mapping_panel.role_combos[header], role)
    for action_label, transaction_type in {"Żxx": "Buy", "Yy": "Sell"}.items():
        driver.select_combo_item(mapping_panel.action_combos[action_label], transaction_type)
    assert review.rows[0].shares == 1000
    driver.accept_import()

    review = open_review("Extra title\n" + text.replace("aax", "abx"), "next.csv", "cp1250")
    assert review.rows[0].shares == 1000


def test_incomplete_history_allows_partial_import_or_earlier_files(
    driver, open_review, tmp_path, monkeypatch
):
    text = TRANSACTIONS_HEADER + "2024-01-02,Sell,AAX,4\n2024-01-03,Buy,ABX,1"
    review = open_review(text)
    assert "AAX" in review.question_bar.label.text()
    assert not review.import_button.isEnabled()
    review.question_bar.buttons["partial"].click()
    assert driver.accept_import().portfolio.shares == {"ABX": 1}

    earlier_path = tmp_path / "earlier.csv"
    earlier_path.write_text("Nothing to do with it")
    monkeypatch.setattr(
        "stockmap.gui.dialogs.import_questions.choose_input_files", lambda *_: [str(earlier_path)]
    )
    review = open_review(text)
    review.question_bar.buttons["add_files"].click()
    driver.wait_until_idle()
    assert "earlier.csv" in review.question_bar.label.text()
    assert len(review.rows) == 2

    earlier_path.write_text(TRANSACTIONS_HEADER + "2023-01-03,Buy,AAX,10")
    review.question_bar.buttons["add_files"].click()
    assert driver.accept_import().portfolio.shares == {"AAX": 6, "ABX": 1}


def test_reimport_updates_account_and_can_be_undone_or_added_as_new(driver, open_review):
    header = "Account Number,Symbol,Quantity\n"
    open_review(header + "X1234,AAX,10\nX1234,ABX,5", "january.csv")
    driver.accept_import().editor.rename_portfolio("Pension")

    review = open_review(header + "X1234,AAX,12", "june.csv")
    assert review.destination_combo.currentText() == "Update Pension"
    (portfolio,) = driver.accept_import().editor.portfolios.items
    assert portfolio.name == "Pension"
    assert portfolio.shares == {"AAX": 12}
    assert "X1234" not in repr(portfolio)
    assert driver.trigger_action("edit.undo").portfolio.shares == {"AAX": 10, "ABX": 5}

    review = open_review(header + "X1234,AAX,12", "june.csv")
    driver.select_combo_item(review.destination_combo, "As a new portfolio")
    assert len(driver.accept_import().editor.portfolios.items) == 2


def test_pasted_transactions_open_the_review(driver):
    driver.paste_holdings(
        "Date\tAction\tSymbol\tQuantity\n2024-01-02\tBuy\tAAX\t10\n2024-02-01\tSell\tAAX\t4"
    )
    assert driver.get_import_review().rows[0].shares == 6


@pytest.mark.parametrize(
    ("corrected_ticker", "expected_tickers"), [("ACX", {"AAX", "ACX"}), (None, {"AAX", "ABX"})]
)
def test_holding_with_price_mismatch_is_included_once_corrected_or_confirmed(
    driver, tmp_path, corrected_ticker, expected_tickers
):
    price = get_last_price(driver, "AAX")
    path = tmp_path / "broker.csv"
    path.write_text(f"Symbol,Quantity,Last Price\nAAX,10,{price}\nABX,5,{price * 900}")
    driver.editor.load_portfolio(read_holdings(path))
    panel = driver.wait_until_idle().open_panel("portfolio")
    assert set(panel.risk_analysis.weights.index) == {"AAX"}
    assert set(driver.workspace.valuation.tickers) == {"AAX"}

    panel.resolve_mismatch_button.click()
    security_search = driver.get_form().findChild(SecuritySearchWidget)
    if corrected_ticker:
        security_search.ticker_selected.emit(corrected_ticker)
        # The new ticker's price does not match the file either, so it must be confirmed too.
        assert driver.wait_until_idle().workspace.valuation.valued_positions[1].price_mismatch
        panel.resolve_mismatch_button.click()
        security_search = driver.get_form().findChild(SecuritySearchWidget)
    security_search.confirm_button.click()
    driver.wait_until_idle()
    assert set(panel.risk_analysis.weights.index) == expected_tickers


def test_cancelling_review_at_launch_opens_sample(launch_window, tmp_path):
    path = tmp_path / "broker.csv"
    path.write_text("Symbol,Quantity\nAAX,10")
    driver = launch_window(path).wait_until_idle()
    driver.get_import_review().reject()
    assert driver.wait_until_idle().workspace.dataset
    assert driver.workspace.document.source.is_sample


def test_immediate_accept_waits_for_split_lookup_and_shows_the_change(driver, yahoo, tmp_path):
    """Without the 10-for-1 split, buying and selling 4 shares would close the position."""
    closes = make_random_closes(0)
    buy_date, split_date, sell_date = (
        f"{date:%Y-%m-%d}" for date in closes.index[[-200, -100, -50]]
    )
    yahoo.add_stock("NVDA", (closes / 100) ** 0.1 * 100, splits={split_date: 10})
    rows = f"{buy_date},Buy,NVDA,4,1000\n{sell_date},Sell,NVDA,4,100\n{sell_date},Buy,AAX,1,"
    path = tmp_path / "broker.csv"
    path.write_text("Date,Action,Symbol,Quantity,Price\n" + rows)
    pending_import = start_import(find_input_files([path]), ParseOptions(), ImportContext())
    imported_portfolios = []

    def record_portfolio(portfolio, *_):
        imported_portfolios.append(portfolio)

    review = ImportReviewDialog(
        driver.window, driver.state, build_review(pending_import), record_portfolio, {}, False
    )
    review.accept()
    driver.wait_until_idle()
    assert not imported_portfolios
    assert "changed" in review.question_bar.label.text()
    assert {row.ticker: row.shares for row in review.rows} == {"NVDA": 36, "AAX": 1}
    review.accept()
    assert imported_portfolios[0].shares == {"NVDA": 36, "AAX": 1}
