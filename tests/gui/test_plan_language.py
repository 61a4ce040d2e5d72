"""Tests for the Plan panel and its dialogs in other languages."""

from dataclasses import replace
from datetime import date

import pytest
from PySide6.QtCore import QLocale, QSize
from PySide6.QtWidgets import QTabWidget

from stockmap import TaxProfile
from stockmap.gui.dialogs.board_lots import prompt_for_board_lots
from stockmap.gui.dialogs.lot_sales import LotSalesDialog
from stockmap.gui.dialogs.report_details import prompt_for_report_details
from stockmap.gui.widgets.form_fields import ScaledSpinBox
from stockmap.model.tax_profile import TAX_PRESETS
from stockmap.rebalancing.formatting import format_method
from stockmap.rebalancing.order_sheet import build_order_sheet
from stockmap.utils.locales import use_locale
from tests import pseudo_locale as pseudo_module
from tests.factories.households import HOUSEHOLD_CSV
from tests.gui.clipping import find_clipped_text
from tests.gui.widget_text import collect_widget_text
from tests.pseudo_locale import find_untranslated_words

ACCOUNT_NAMES = ("Joint", "Roth")
LIBRARY_WORDS = ("Juli", "Dez", "Strg", "Umschalt")  # German months from Babel, and keys from Qt


def open_taxed_plan(driver):
    panel = driver.wait_until_idle().import_pasted(HOUSEHOLD_CSV).open_panel("plan")
    driver.enter_text(panel.sliders.line_edits["sell"], "30")
    assert panel.plan.estimated_tax > 0
    return panel


def open_lot_sales(driver, panel):
    ticker = panel.plan.orders.query("tax > 0")["ticker"].iloc[0]
    panel.order_list.rows_by_ticker[ticker].tax_button.click()
    return driver.get_visible_child(LotSalesDialog)


def iter_dialogs(driver, panel):
    """Open each of the panel's dialogs, and close it when the next is requested."""
    for open_form in (
        lambda: driver.trigger_action("portfolio.constraints"),
        lambda: driver.trigger_action("portfolio.tax"),
        lambda: prompt_for_board_lots(panel, driver.state, ["AAX"]),
        lambda: prompt_for_report_details(panel, driver.state, lambda: None),
    ):
        open_form()
        yield (form := driver.get_form())
        form.reject()
    yield open_lot_sales(driver, panel)


def test_panel_and_dialogs_have_no_untranslated_word(pseudo_locale, launch_window, prices_path):
    driver = launch_window(prices_path)
    panel = open_taxed_plan(driver)
    panel.runner.set_fixed_order("AAX", 0)
    driver.wait_until_idle()
    texts = [collect_widget_text(panel), format_method(panel.plan)]
    texts += map(collect_widget_text, iter_dialogs(driver, panel))
    driver.get_visible_child(LotSalesDialog).reject()

    form = driver.trigger_action("portfolio.tax").get_form()
    rules_combo = next(iter(form.fields.values()))
    for index in range(len(TAX_PRESETS) + 1):
        driver.select_combo_item(rules_combo, rules_combo.itemText(index))
        texts.append(collect_widget_text(form))
    data = [*ACCOUNT_NAMES, *LIBRARY_WORDS, *driver.workspace.dataset.listing["name"]]
    assert find_untranslated_words("\n".join(texts), data) == []


def test_order_sheet_and_journal_are_the_same_in_every_language(
    pseudo_locale, launch_window, prices_path
):
    plan = open_taxed_plan(launch_window(prices_path)).plan
    with use_locale("en"):
        english_plan = replace(plan)  # without the cached tables
        expected = build_order_sheet(english_plan).to_csv(), english_plan.holdings.journal
    assert (build_order_sheet(plan).to_csv(), plan.holdings.journal) == expected
    assert set(plan.format_rationales().values()).isdisjoint(plan.trades["why"])


@pytest.mark.parametrize("language", ["en", "de"])
def test_accepting_unedited_forms_changes_nothing(
    launch_window, prices_path, monkeypatch, language
):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path)
    open_taxed_plan(driver)
    profile = TaxProfile.from_preset("DE").with_changes(
        allowance=1_500, realized_long_gain=-1.2345678, exempt_before=date(2009, 3, 4)
    )
    amounts = {"fee": 1.125, "min_order_value": 1_500, "max_tax": 1234.56789, "max_weight": 0.12345}
    for changes in ({}, {**amounts, "tax_profile": profile}):
        expected = replace(driver.editor.constraints, **changes)
        driver.editor.set_constraints(expected)
        for action_id in ("portfolio.constraints", "portfolio.tax"):
            form = driver.wait_until_idle().trigger_action(action_id).get_form()
            form.accept()
            assert not form.isVisible()
            assert driver.editor.constraints == expected


def test_german_amount_is_read_back_as_displayed(launch_window, prices_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "de")
    driver = launch_window(prices_path)
    line_edits = open_taxed_plan(driver).sliders.line_edits
    for parameter, text, expected in (("invest", "1.500", 1_500), ("sell", "12,5", 0.125)):
        driver.enter_text(line_edits[parameter], text)
        driver.enter_text(line_edits[parameter], line_edits[parameter].text())
        assert driver.editor.constraints.get_parameter(parameter) == expected


def test_spin_box_text_may_precede_the_number(qtbot):
    spin_box = ScaledSpinBox("max., per stock {value}%")
    spin_box.setLocale(QLocale.c())
    qtbot.addWidget(spin_box)
    spin_box.selectAll()
    qtbot.keyClicks(spin_box, "2,5")
    assert (spin_box.text(), spin_box.get_number()) == ("max., per stock 2.5%", 0.025)


def lengthen_message(message):
    """Append 40% to each run of text between placeholders."""
    parts = pseudo_module._PROTECTED_PATTERN.split(message)
    parts[::2] = [part + part[: round(0.4 * len(part))] for part in parts[::2]]
    return "".join(parts)


def test_longer_text_is_not_clipped(pseudo_locale, launch_window, prices_path, monkeypatch):
    monkeypatch.setattr(pseudo_module, "_pseudo_translate", lengthen_message)
    driver = launch_window(prices_path)
    panel = driver.wait_until_idle().import_pasted(HOUSEHOLD_CSV).open_panel("plan")
    names = list(driver.workspace.dataset.listing["name"])
    driver.wait_for_layout()
    assert find_clipped_text(panel, names) == []
    driver.enter_text(panel.sliders.line_edits["sell"], "30")
    driver.wait_until_idle()
    panel.curves.toggle_buttons["tax"].click()
    driver.wait_until_idle().wait_for_layout()
    assert driver.window.size().toTuple() == (1366, 740)
    assert find_clipped_text(panel, names) == []

    for dialog in iter_dialogs(driver, panel):
        # Qt limits a new dialog to two thirds of the screen, and the offscreen one is smaller.
        dialog.resize(dialog.sizeHint().boundedTo(QSize(1366, 768) * (2 / 3)))
        tab_widget = dialog.findChild(QTabWidget)
        for index in range(tab_widget.count() if tab_widget else 1):
            if tab_widget:
                tab_widget.setCurrentIndex(index)
            driver.wait_for_layout()
            assert find_clipped_text(dialog, names) == []


def test_english_text_does_not_widen_the_panel(driver):
    driver.wait_for_layout()
    expected_width = driver.window.tabs.width()
    open_taxed_plan(driver)
    driver.wait_for_layout()
    assert driver.window.tabs.width() == expected_width
