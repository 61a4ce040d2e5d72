"""Tests that an account with a default name is displayed in the active language."""

import pytest
from PySide6.QtWidgets import QComboBox

from stockmap.gui.canvas.tooltip import build_tooltip_lines
from stockmap.gui.dialogs.tax_lots import TaxLotsDialog
from stockmap.model.account import Account, TaxStatus
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.portfolio import Portfolio
from stockmap.utils.locales import use_locale
from tests.factories.households import make_holding


@pytest.fixture
def driver(launch_window, prices_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "de")
    driver = launch_window(prices_path).wait_until_idle()
    accounts = Account("Account", TaxStatus.TAXABLE), Account("IRA", TaxStatus.SHELTERED)
    holdings = make_holding("Account", "AAX", 10), make_holding("IRA", "AAX", 20)
    driver.editor.load_portfolio(Portfolio(account_records=accounts).with_positions(*holdings))
    return driver.wait_until_idle()


def get_combo_texts(widget):
    combos = widget.findChildren(QComboBox)
    return [combo.itemText(index) for combo in combos for index in range(combo.count())]


def test_add_cash_translates_the_name_and_stores_it_in_english(driver):
    form = driver.trigger_action("portfolio.add_cash").get_form()
    assert get_combo_texts(form)[-2:] == ["Depot", "IRA"]
    form.fields["Betrag"].setText("500")
    form.accept()
    assert [p.account for p in driver.portfolio.positions if p.is_cash] == ["Account"]


def test_tax_lots_translate_the_name_and_accept_the_translation(driver):
    dialog = TaxLotsDialog(driver.window, driver.state, "AAX")
    cell = dialog.table.frame_model.frame["account"][0]
    assert (cell.text, cell.choices) == ("Depot", ("Depot", "IRA"))
    dialog.edit_cell(1, "account", "Depot")
    assert driver.wait_until_idle().portfolio.find_position("Account", "AAX").shares == 30
    dialog.prompt_for_row()
    assert get_combo_texts(driver.get_form()) == ["Depot", "IRA"]


def test_limits_translate_the_default_deposit_account(driver):
    driver.open_panel("plan")
    driver.trigger_action("portfolio.constraints")
    assert "Standard: Depot" in get_combo_texts(driver.window)


def test_tooltip_translates_the_name(driver):
    driver.editor.select_account("Account")
    position = driver.wait_until_idle().get_pixel_position("AAX")
    driver.qtbot.mouseMove(driver.window.canvas, position)
    assert build_tooltip_lines(driver.workspace, driver.view_state)[-1].endswith(" Depot")


def test_message_translates_its_account_argument():
    message = HoldingsCode.ORDER_IN_ACCOUNT(account="Account (2)")
    assert str(message) == "In Account (2)."
    with use_locale("de"):
        assert "Depot (2)" in str(message)
