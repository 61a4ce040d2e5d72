"""The window's language, and typing in it."""

from datetime import date

import pytest
from PySide6.QtCore import QCoreApplication, QDate, QPoint, QRect, QSize, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QDateEdit, QLineEdit, QToolTip

from stockmap import read_holdings
from stockmap.gui.dialogs.column_mapping import ColumnMappingPanel
from stockmap.gui.widgets.form_fields import ScaledSpinBox
from stockmap.model.sectors import format_sector
from stockmap.utils.formatting import format_date
from stockmap.utils.locales import LANGUAGE_NAMES, get_language


def test_choosing_language_reopens_same_work_in_it(launch_window, driver):
    ticker = driver.workspace.dataset.tickers[0]
    driver.editor.remove_from_universe(ticker)
    driver.wait_until_idle().window.action_registry["view.language.de"].trigger()
    assert driver.window.is_restart_requested
    assert not driver.window.isVisible()

    reopened = launch_window().wait_until_idle()
    assert get_language() == "de"
    assert QCoreApplication.translate("QPlatformTheme", "Cancel") == "Abbrechen"
    assert reopened.window.action_registry["view.language.de"].isChecked()
    assert list(reopened.workspace.dataset.tickers) == list(driver.workspace.dataset.tickers)
    assert ticker in reopened.workspace.document.removed_tickers


def test_language_without_font_falls_back_to_english_with_notice(
    launch_window, prices_path, monkeypatch
):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "ko")
    monkeypatch.setattr("PySide6.QtGui.QFontMetrics.inFontUcs4", lambda _, code: code < 256)
    driver = launch_window(prices_path).wait_until_idle()
    assert get_language() == "en"
    assert (
        "No installed font can show Korean."
        in driver.window.messages_panel.texts_by_topic["language"]
    )


def test_ambiguous_number_is_shown_back_while_typing(qtbot, driver):
    line_edit = QLineEdit(driver.window)
    line_edit.show()
    driver.window.activateWindow()
    line_edit.setFocus()
    qtbot.waitUntil(line_edit.hasFocus)
    qtbot.keyClicks(line_edit, "1,500")
    assert "Read as 1500, not 1.5." in QToolTip.text()
    qtbot.keyClicks(line_edit, ".25")
    qtbot.waitUntil(lambda: not QToolTip.isVisible())


def test_number_hint_stays_below_field_at_screen_edge(qtbot, driver):
    window = driver.window
    line_edit = QLineEdit(window)
    field_position = window.mapFromGlobal(window.screen().geometry().topRight()) + QPoint(-110, 200)
    line_edit.setGeometry(QRect(field_position, QSize(100, 24)))
    line_edit.show()
    window.activateWindow()
    line_edit.setFocus()
    qtbot.waitUntil(line_edit.hasFocus)
    qtbot.keyClicks(line_edit, "1,500")
    (tooltip,) = (
        widget
        for widget in QApplication.topLevelWidgets()
        if widget.windowType() == Qt.WindowType.ToolTip and widget.isVisible()
    )
    field_center = line_edit.mapToGlobal(line_edit.rect().center())
    assert tooltip.geometry().left() < field_center.x() < tooltip.geometry().right()


@pytest.mark.parametrize(("language", "text"), [("de", "2.5"), ("de", "2,5"), ("en", "2,5")])
def test_pick_weight_accepts_either_decimal_mark(
    qtbot, launch_window, prices_path, monkeypatch, language, text
):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path).wait_until_idle()
    spin_box = driver.open_panel("suggestions").weight_spin_box
    spin_box.selectAll()
    qtbot.keyClicks(spin_box, text)
    spin_box.interpretText()
    assert spin_box.value() == 2.5


@pytest.mark.parametrize(
    ("language", "expected_text"),
    [("en", "2024-03-05"), ("de", "05.03.2024"), ("ja", "2024/03/05"), ("ko", "2024. 3. 5.")],
)
def test_period_form_uses_date_format_of_language(
    launch_window, prices_path, monkeypatch, language, expected_text
):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path).wait_until_idle()
    date_edit = driver.trigger_action("map.period.custom").get_form().findChild(QDateEdit)
    date_edit.setDate(QDate(2024, 3, 5))
    assert date_edit.text() == expected_text
    assert format_date(date(2024, 3, 5), "numeric") == expected_text


def test_option_combo_box_widens_for_longer_item_text(qtbot):
    panel = ColumnMappingPanel()
    qtbot.addWidget(panel)
    panel.show()
    combo = panel.option_combos["kind"]
    text = "A detected value that is longer than every option"
    combo.setItemText(0, text)
    qtbot.waitUntil(lambda: combo.width() > combo.fontMetrics().horizontalAdvance(text))


def test_spin_box_accepts_either_decimal_mark(qtbot, launch_window, prices_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "de")
    spin_box = ScaledSpinBox()
    spin_box.setParent(launch_window(prices_path).wait_until_idle().window)
    for text in ("2.5", "3,5"):
        spin_box.selectAll()
        qtbot.keyClicks(spin_box, text)
        assert spin_box.value() == float(text.replace(",", "."))
    assert spin_box.cleanText() == "3,5"


@pytest.mark.parametrize("language", LANGUAGE_NAMES)
def test_example_of_typed_holdings_is_valid(launch_window, prices_path, monkeypatch, language):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    form = launch_window(prices_path).wait_until_idle().trigger_action("portfolio.paste").get_form()
    (holdings_edit,) = form.fields.values()
    path = prices_path.with_name("typed.txt")
    path.write_text(holdings_edit.placeholderText(), "utf-8")
    stock, valued_stock, cash = read_holdings(path).positions
    assert stock.shares == (100 if language == "ja" else 120)  # Tokyo trades in lots of 100.
    assert cash.is_cash
    assert min(valued_stock.amount.amount, cash.amount.amount) >= 1000


def test_edited_sector_is_stored_in_english(pseudo_locale, launch_window, prices_path):
    driver = launch_window(prices_path).wait_until_idle()
    driver.view_state.select_ticker("AAX")
    form = driver.trigger_action("stock.edit_metadata").get_form()
    form.findChild(QComboBox).setCurrentText(format_sector("Real Estate"))
    form.accept()
    assert driver.wait_until_idle().workspace.dataset.listing.at["AAX", "sector"] == "Real Estate"


def test_korean_gain_is_red_and_loss_is_blue(launch_window, prices_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "ko")
    driver = launch_window(prices_path).wait_until_idle()
    driver.import_pasted("Ticker,Shares,Cost Per Share\nAAX,10,0.01\nABX,10,9000")
    model = driver.open_panel("portfolio").holdings_table.table.model()
    gain_colour, loss_colour = (
        model.index(row, model.columnCount() - 1).data(Qt.ItemDataRole.ForegroundRole)
        for row in range(2)
    )
    assert gain_colour.red() > gain_colour.blue()
    assert loss_colour.blue() > loss_colour.red()
