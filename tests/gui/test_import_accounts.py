"""Tests of the import review's result, accounts and questions."""

from datetime import date

import pytest
from PySide6.QtCore import Qt

from stockmap import read_holdings
from stockmap.model.money import Money
from stockmap.model.tax_lot import TaxLot
from stockmap.services.review_rows import RowKind
from tests.factories.statements import DAMAGED_POSITIONS, format_history, write_household

PLAIN_POSITIONS = "Symbol,Quantity\nAAX,10\nABX,5"


def press_enter(driver):
    driver.qtbot.keyClick(driver.get_import_review(), Qt.Key.Key_Return)
    return driver.wait_until_idle().portfolio


def click_answer(driver, button_id):
    button = driver.get_import_review().question_bar.buttons[button_id]
    assert button.isVisible()
    button.click()
    driver.wait_until_idle()


def select_row(review, source_text):
    index = next(i for i, row in enumerate(review.rows) if source_text in row.source_text)
    review.table.row_selected.emit(index)


def read_shares(review):
    rows = (row for row in review.rows if row.kind is RowKind.INCLUDED and row.ticker)
    return {(row.account, row.ticker): row.shares for row in rows}


def read_changes(review):
    assert review.changes_table.isVisible()
    return review.changes_table.frame_model.frame.iloc[:, 0].tolist()


def edit_position(driver, edit):
    portfolio = driver.portfolio
    edited = portfolio.with_positions(edit(portfolio.positions[0]))
    driver.editor.load_portfolio(edited, update_existing=True)


@pytest.mark.parametrize("drops_directory", [False, True])
def test_household_is_shown_by_account_and_imported_with_enter(driver, tmp_path, drops_directory):
    paths = write_household(tmp_path / "household")
    driver.drop_files(*[paths[0].parent] if drops_directory else paths)
    review = driver.wait_until_idle().get_import_review()
    assert review.title_label.text().startswith("11 of 11 rows in 3 files")
    headings = [row for row in review.rows if row.kind is RowKind.HEADING]
    assert [(row.source_text, row.value.amount) for row in headings] == [
        ("Taxable", 8500),
        ("Sheltered", 1600),
        ("Sheltered", 22460),
    ]
    assert review.tax_status_panel.isHidden()
    shown_shares = read_shares(review)
    portfolio = press_enter(driver)
    assert list(portfolio.accounts.index) == [row.name for row in headings]
    assert shown_shares == {p.identity: p.shares for p in portfolio.positions if p.ticker}
    assert portfolio.shares["AAX"] == 82


def test_dated_statements_dropped_together_are_not_read_as_prices(driver, tmp_path):
    for name, ticker in {"first": "AAX", "second": "ABX"}.items():
        price = driver.workspace.document.universe.prices[ticker].iloc[-1].round(2)
        (tmp_path / f"{name}.csv").write_text(
            f"Date,Symbol,Quantity,Price,Market Value\n2024-12-31,{ticker},10,{price},{10 * price}"
        )
    driver.drop_files(tmp_path / "first.csv", tmp_path / "second.csv")
    assert driver.accept_import().portfolio.shares == {"AAX": 10, "ABX": 10}


def test_title_states_the_check_or_that_there_was_none(open_review):
    review = open_review("Symbol,Quantity,Market Value\nAAX,10,1000\nABX,5,700\nTotal,,1700")
    assert review.title_label.text() == "3 of 3 rows; total matches the statement"
    review.reject()
    review = open_review(PLAIN_POSITIONS)
    assert review.title_label.text() == "2 of 2 rows; nothing could be checked"
    assert "compare" in review.summary_label.text()


@pytest.mark.parametrize("text", ["AAX ABX", "AAX 10 shares\nABX 5 shares"])
def test_plain_list_shows_nothing_about_accounts(driver, text):
    review = driver.import_pasted("ACX 2 shares").paste_holdings(text).get_import_review()
    assert review.title_label.text().startswith("2 holdings")
    for widget in (review.rows_button, review.tax_status_panel, review.destination_combo):
        assert widget.isHidden()


def test_unresolved_row_is_listed_first_and_blocks_until_ignored(driver, open_review):
    review = open_review(DAMAGED_POSITIONS)
    assert review.title_label.text() == "2 of 3 rows; 1 unresolved"
    assert review.outcome_table.isVisible()
    model = review.outcome_table.model()
    cells = [model.index(0, column).data() for column in range(5)]
    assert cells == ["broker.csv", "3", "Unresolved", "'1S' is not a number.", "ABX · 1S · 700"]
    assert press_enter(driver).is_empty
    click_answer(driver, "columns")
    assert review.column_mapping_panel.isVisible()
    click_answer(driver, "skip_rows")
    assert review.title_label.text() == "2 of 3 rows; 1 skipped by you"
    assert review.table.isVisible()
    assert press_enter(driver).shares == {"AAX": 10, "ACX": 3}


def test_update_lists_what_changed(driver, open_review):
    open_review("Account,Symbol,Quantity\nZ1234567,AAX,10\nZ1234567,ABX,5")
    driver.accept_import()
    review = open_review("Account,Symbol,Quantity\nZ1234567,AAX,12\nZ1234567,ACX,1")
    assert read_changes(review) == [
        "ABX is no longer held.",
        "AAX goes from 10 to 12 shares.",
        "ACX is new.",
    ]


def test_review_of_unchanged_history_includes_placed_orders(driver, open_review):
    text = format_history("2024-01-02,Buy,AAX,10", "2024-01-03,Buy,ABX,5")
    open_review(text)
    driver.accept_import()
    day, cost = date(2024, 12, 31), Money(700, "USD")
    edit_position(driver, lambda p: p.with_lots([*p.lots, TaxLot(7, day, cost)], day, cost))
    review = open_review(text)
    assert list(read_shares(review).values()) == [17, 5]
    assert press_enter(driver).shares == {"AAX": 17, "ABX": 5}


def test_tax_status_is_asked_once_and_remembered(driver, open_review, home_directory):
    text = "Account,Symbol,Quantity\nZ1234567,AAX,10"
    review = open_review(text)
    (combo,) = review.tax_status_panel.combos.values()
    # Enter is pressed before the answer has been applied.
    combo.setCurrentText("Tax-sheltered")
    combo.activated.emit(combo.currentIndex())
    assert press_enter(driver).accounts["tax_status"].tolist() == ["sheltered"]

    review = open_review(text, "later.csv")
    driver.select_combo_item(review.destination_combo, "As a new portfolio")
    assert review.tax_status_panel.isHidden()
    later_path = home_directory.parent / "later.csv"
    assert read_holdings(later_path).accounts["tax_status"].tolist() == ["sheltered"]
    assert read_holdings(later_path, forget=True).accounts["tax_status"].tolist() == ["unknown"]


def test_unanswered_tax_status_neither_blocks_nor_returns(driver, open_review):
    assert open_review(PLAIN_POSITIONS).tax_status_panel.isVisible()
    assert press_enter(driver).accounts["tax_status"].tolist() == ["unknown"]
    assert open_review(PLAIN_POSITIONS).tax_status_panel.isHidden()


def test_account_can_be_added_to_an_open_portfolio(driver, open_review):
    open_review("Account,Symbol,Quantity\nZ1234567,AAX,10", "first.csv")
    driver.accept_import()
    review = open_review("Account,Symbol,Quantity\nZ7654321,AAX,5", "second.csv")
    assert review.destination_combo.currentText() == "As a new portfolio"
    driver.select_combo_item(review.destination_combo, "Add to first")
    assert read_changes(review) == ["Account ...321 is a new account."]
    assert press_enter(driver).shares == {"AAX": 15}
    assert len(driver.editor.portfolios.items) == 1


@pytest.mark.parametrize(("choice", "expected_shares"), [("first", 10), ("Another account", 13)])
def test_ambiguous_account_is_chosen(driver, open_review, choice, expected_shares):
    open_review(PLAIN_POSITIONS, "first.csv")
    driver.accept_import()
    review = open_review("Date,Action,Symbol,Quantity\n2024-01-02,Buy,AAX,3", "trades.csv")
    driver.select_combo_item(review.destination_combo, "Add to first")
    assert not review.import_button.isEnabled()
    driver.select_combo_item(review.question_bar.account_combo, choice)
    portfolio = press_enter(driver)
    assert len(portfolio.accounts) == (1 if choice == "first" else 2)
    assert portfolio.shares["AAX"] == expected_shares


@pytest.mark.parametrize(("button_id", "shares"), [("keep_edits", 23), ("replace_edits", 13)])
def test_edit_conflict_is_answered(driver, open_review, button_id, shares):
    open_review(format_history("2024-01-02,Buy,AAX,10"))
    driver.accept_import()
    edit_position(driver, lambda position: position.with_shares(20, date(2024, 6, 3)))
    open_review(format_history("2024-01-02,Buy,AAX,10", "2024-03-01,Buy,AAX,3"))
    click_answer(driver, button_id)
    assert press_enter(driver).shares == {"AAX": shares}


@pytest.mark.parametrize(("button_id", "shares"), [("both_trades", 16), ("one_trade", 13)])
def test_similar_trades_are_answered(driver, open_review, button_id, shares):
    header = "Account,Date,Action,Symbol,Quantity,Price\n"
    open_review(f"{header}Z123456,2024-01-02,Buy,AAX,10,50\nZ123456,2024-03-01,Buy,AAX,3,51")
    driver.accept_import()
    open_review(f"{header}Z123456,2024-03-01,Buy,AAX,3,52")
    click_answer(driver, button_id)
    assert press_enter(driver).shares == {"AAX": shares}


def test_oversold_holding_can_be_read_as_a_short_sale(driver, open_review):
    review = open_review(format_history("2024-01-02,Sell,AAX,4", "2024-01-03,Buy,ABX,1"))
    assert review.rows[0].kind is RowKind.NEEDS_REVIEW
    click_answer(driver, "short_sales")
    assert sorted(read_shares(review).values()) == [-4, 1]
    assert press_enter(driver).other_assets["shares"].tolist() == [-4]


def test_unlisted_fund_takes_a_proxy_and_keeps_its_value(driver, tmp_path):
    path = write_household(tmp_path / "household")[-1]
    review = driver.drop_files(path).wait_until_idle().get_import_review()
    select_row(review, "TARGET DATE")
    driver.submit_search(review.match_editor.search.search_edit, "AEX")
    driver.wait_until(lambda: "AEX" in review.rows[-1].note)
    assert review.rows[-1].value.amount == 20460
    for portfolio in (press_enter(driver), read_holdings(path)):
        assert portfolio.other_assets[["value", "proxy"]].to_numpy().tolist() == [[20460, "AEX"]]
        assert "AEX" not in portfolio.tickers


def test_unresolved_name_can_be_kept_as_an_unlisted_fund(driver, open_review):
    text = "Name,Quantity,Value,Currency\nStable Value Pool,10,500,USD"
    review = open_review(text)
    assert not review.import_button.isEnabled()
    review.match_editor.unlisted_button.click()
    assert driver.accept_import().portfolio.other_assets["value"].tolist() == [500]
    assert open_review(text, "other.csv").rows[0].kind is RowKind.NEEDS_REVIEW


def test_columns_edits_the_file_in_question_and_its_layout_only(driver, tmp_path):
    texts = {
        "a.csv": "Date,Action,Symbol,Quantity\n2024-01-02,Buy,AAX,10",
        "b.csv": "Day,Type,Ticker,Shares\n01/02/2024,Buy,ABX,5",
        "c.csv": "Export\nDay,Type,Ticker,Shares\n01/03/2024,Buy,ABX,1",
        "d.csv": "Trade Date,Side,Ticker,Qty\n01/02/2024,Buy,ACX,2",
    }
    paths = [tmp_path / name for name in texts]
    for path in paths:
        path.write_text(texts[path.name])
    panel = driver.drop_files(*paths).wait_until_idle().get_import_review().column_mapping_panel
    for file_name, date_order in {"b.csv": "31/12/2024", "d.csv": "12/31/2024"}.items():
        assert panel.file_combo.currentText() == file_name
        driver.select_combo_item(panel.option_combos["day_first"], date_order)
    assert driver.accept_import().portfolio.shares == {"AAX": 10, "ABX": 6, "ACX": 2}
    months = [read_holdings(path).tax_lots["acquired"][0].month for path in paths]
    assert months == [1, 2, 3, 1]


def test_added_file_gets_the_answers_about_its_layout(driver, open_review, tmp_path, monkeypatch):
    header = "Date,Action,Symbol,Quantity\n"
    earlier_path = tmp_path / "earlier.csv"
    earlier_path.write_text(header + "01/02/2023,Buy,AAX,10")
    monkeypatch.setattr(
        "stockmap.gui.dialogs.import_questions.choose_input_files", lambda *_: [str(earlier_path)]
    )
    review = open_review(header + "01/02/2024,Sell,AAX,4\n02/02/2024,Buy,ABX,1")
    driver.select_combo_item(review.column_mapping_panel.option_combos["day_first"], "31/12/2024")
    click_answer(driver, "add_files")
    assert press_enter(driver).shares == {"AAX": 6, "ABX": 1}
