"""Tests of the journal window, and of the dialog that precedes a report's export."""

import pypdfium2
import pytest
from PySide6.QtCore import QCoreApplication, Qt

from stockmap.gui.controllers import save_export
from stockmap.gui.views.journal import JournalView
from stockmap.model.report_details import ReportDetails
from stockmap.storage.file_format import open_document
from tests.factories.households import make_household
from tests.factories.journals import place_orders


@pytest.fixture
def view(driver):
    """Return the journal window, with entries that are 60 and 5 trading days old."""
    prices = driver.workspace.dataset.universe.prices
    listing = driver.workspace.dataset.universe.listing
    portfolio = place_orders(make_household(), prices[:-60], {"AIX": -150}, listing)
    portfolio = place_orders(portfolio, prices[:-5], {"ABX": 10}, listing, cash_to_invest=5_000)
    driver.editor.load_portfolio(portfolio)
    driver.wait_until_idle().trigger_action("portfolio.journal")
    return driver.wait_until_idle().get_visible_child(JournalView)


def enter_fill_price(driver, view, text):
    table = view.order_table
    index = table.frame_model.index(0, table.frame_model.frame.columns.get_loc("fill_price"))
    table.edit(index)
    cell_editor = table.indexWidget(index)
    cell_editor.setText(text)
    driver.qtbot.keyClick(cell_editor, Qt.Key.Key_Return)
    driver.wait_until(lambda: table.state() != table.State.EditingState)
    QCoreApplication.processEvents()  # The table forwards the edit through a queued connection.
    driver.wait_until_idle()


def test_each_entry_is_compared_with_doing_nothing(driver, view):
    assert view.verdict_label.text().startswith("Only 5 trading days have passed")
    assert view.metrics_table.table.loc["Volatility", "The plan"].startswith("–\nforecast")
    view.entry_combo.setCurrentIndex(1)
    view.entry_combo.activated.emit(1)
    driver.wait_until_idle()
    assert view.verdict_label.text().startswith("Volatility has been lower with the plan")
    assert view.order_table.frame_model.frame["order"].tolist() == ["Sell AIX"]
    assert not view.grab().isNull()


def test_fill_price_is_edited_validated_saved_and_undone(driver, view, tmp_path):
    before = driver.portfolio
    planned_return = view.comparison.plan.total_return
    order = before.journal[1].orders[0]
    price = round(order.price.amount * 1.1, 2)
    enter_fill_price(driver, view, str(price))
    (lot,) = driver.portfolio.find_position(order.account, "ABX").lots
    assert lot.cost_basis.amount == pytest.approx(10 * price)
    assert view.comparison.plan.total_return < planned_return

    for text, expected_error in (("cheap", "Write a number"), ("0.01", "too far from")):
        enter_fill_price(driver, view, text)
        assert view.error_label.isVisible()
        assert expected_error in view.error_label.text()
    driver.save_map(tmp_path / "saved.stockmap")
    saved = open_document(tmp_path / "saved.stockmap").portfolio
    assert saved.journal[1].orders[0].fill_price == price
    driver.editor.undo_stack.undo()
    assert driver.portfolio == before


def test_entries_are_deleted_without_their_orders(driver, view):
    shares = driver.portfolio.shares
    for _ in range(2):
        view.delete_button.click()
        driver.wait_until_idle()
    assert (driver.portfolio.journal, driver.portfolio.shares) == ((), shares)
    assert view.message_label.text().startswith("The journal is empty")
    driver.editor.undo_stack.undo()
    driver.wait_until_idle()
    assert view.comparison.day_count == 60


def test_entry_is_undone_with_its_orders(driver):
    driver.import_pasted("AAX 900 shares, AEX 300 shares")
    before = driver.portfolio
    driver.editor.apply_plan(driver.api_map.plan(before, sell=0.2))
    assert len(driver.portfolio.journal) == 1
    driver.editor.undo_stack.undo()
    assert driver.portfolio == before


def test_report_details_are_asked_for_and_remembered(driver, tmp_path, monkeypatch):
    path = tmp_path / "report.pdf"
    monkeypatch.setattr(save_export, "choose_output_file", lambda *_: (path, "a4"))
    driver.import_pasted("AAX 900 shares, AEX 300 shares").trigger_action("export.report")
    form = driver.get_form()
    form.fields["Client"].setText(" The <i>trust</i> ")
    form.fields["Notes"].setPlainText("First\nSecond")
    form.accept()
    driver.wait_until(path.exists)
    details = ReportDetails(client="The <i>trust</i>", notes="First\nSecond")
    assert driver.wait_until_idle().portfolio.report_details == details
    with pypdfium2.PdfDocument(path) as document:
        assert "Prepared for The <i>trust</i>" in document[0].get_textpage().get_text_range()

    driver.trigger_action("export.report")
    assert driver.get_form().fields["Notes"].toPlainText() == details.notes
