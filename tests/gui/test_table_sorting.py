"""Tests that tables sort by value instead of by the displayed text."""

import pytest

from stockmap.gui.dialogs.accounts import AccountsDialog
from stockmap.gui.dialogs.import_tables import HoldingsReviewTable
from stockmap.gui.dialogs.tax_lots import TaxLotsDialog
from stockmap.gui.views.tables import LayoutComparisonView
from stockmap.model.account import Account
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.services.review_rows import ReviewRow, RowKind
from tests.factories.households import make_cash, make_holding


def sort_descending(table, column):
    """Click the header of `column`, and return the keys of the rows."""
    table.horizontalHeader().sectionClicked.emit(table.frame_model.frame.columns.get_loc(column))
    return table.frame_model.frame.index.tolist()


@pytest.mark.parametrize("language", ["en", "de", "ko"])
def test_tax_lots_sort_chronologically(launch_window, prices_path, monkeypatch, language):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path).wait_until_idle()
    driver.import_pasted(
        "Ticker,Shares,Purchase Date,Cost Basis,Currency\n"
        "AAX,10,2020-03-25,500,USD\nAAX,20,2020-10-14,900,USD\nAAX,30,2021-01-13,800,USD\n"
    )
    dialog = TaxLotsDialog(driver.window, driver.state, "AAX")
    assert sort_descending(dialog.table, "purchase_date") == [2, 1, 0]


def test_import_review_sorts_values_numerically(qtbot):
    qtbot.addWidget(table := HoldingsReviewTable())
    values = Money(900, "USD"), None, Money(12_000, "USD"), Money(3_000, "USD")
    table.show_rows([ReviewRow(RowKind.INCLUDED, value=value) for value in values])
    assert sort_descending(table, "value") == [2, 3, 0, 1]


def test_accounts_sort_by_cash_in_the_portfolio_currency(driver):
    portfolio = Portfolio(account_records=tuple(map(Account, "ABCD"))).with_positions(
        make_cash("A", 900),
        make_holding("B", "AAX", 10),
        make_cash("C", 12_000),
        make_cash("D", 500),
        make_cash("D", 100_000, "JPY"),
    )
    driver.editor.load_portfolio(portfolio.in_currency("USD").with_rate("JPY", "USD", 0.01))
    dialog = AccountsDialog(driver.wait_until_idle().window, driver.state)
    assert sort_descending(dialog.table, "cash") == ["C", "D", "A", "B"]
    texts = [dialog.table.frame_model.format_cell(row, 2) for row in range(4)]
    assert texts == ["12,000.00 USD", "500.00 USD; 100,000 JPY", "900.00 USD", "unknown"]


def test_layouts_sort_by_recall(driver, monkeypatch):
    results = {"tsne": 0.09, "pca": 1.0, "mds": "Too many stocks.", "lle": 0.55}
    monkeypatch.setattr(
        "stockmap.gui.views.tables.compare_layouts", lambda _: iter(results.items())
    )
    driver.trigger_action("map.compare_layouts").wait_until_idle()
    table = driver.get_visible_child(LayoutComparisonView).table
    assert sort_descending(table, "True neighbours kept") == ["pca", "lle", "tsne", "mds"]
    texts = [table.frame_model.format_cell(row, 1) for row in range(4)]
    assert texts == ["100%", "55%", "9%", "Too many stocks."]
