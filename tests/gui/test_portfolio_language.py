"""Tests of the Portfolio tab, and of the files that a session writes, in another language."""

import json
import math
import re
import zipfile
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt

from stockmap.gui.controllers import save_export
from stockmap.gui.widgets.money_cells import format_position_header
from stockmap.model.asset_class import AssetClass
from stockmap.services.typed_input import parse_money, parse_percentage, parse_share_quantity
from stockmap.utils import locales
from stockmap.utils.translation import tr
from tests import pseudo_locale as pseudo_locale_module
from tests.factories.households import (
    make_holding,
    make_household,
    make_household_market,
    make_other_asset,
)
from tests.gui.clipping import find_clipped_text
from tests.gui.widget_text import collect_widget_text
from tests.pseudo_locale import find_untranslated_words

OTHER_ASSETS = (
    make_other_asset("IRA", "Target", 300, 20_000),
    make_other_asset("IRA", "Treasury", 1_000, 990, AssetClass.BOND),
)
BROKER_FILE = """\
Account,Symbol,Quantity,Price,Market Value,Cost Basis
Z1234567,AAX,"1,200.5",100.00,"120,050.00","90,000.00"
Z1234567,AEX,100,100.00,"10,000.00","12,500.00"
Z1234567,Cash,,,"1,500.25",
Roth IRA,AIX,150,100.00,"15,000.00","16,000.00"
"""
TIMESTAMP_PATTERN = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z]+")


@pytest.fixture
def prices_path(tmp_path):
    prices, listing = make_household_market()
    listing = listing.copy()
    listing.loc["ABX", "name"] = "Index ETF"
    (directory := tmp_path / "market").mkdir()
    listing.to_csv(directory / "listing.csv", index_label="ticker")
    prices.to_csv(path := directory / "prices.csv")
    return path


def open_household(driver):
    household = make_household(make_holding("IRA", "ABX", 1_234.5), *OTHER_ASSETS)
    driver.editor.load_portfolio(household)
    return driver.open_panel("portfolio")


def test_household_has_no_untranslated_words(pseudo_locale, driver):
    panel = open_household(driver)
    driver.edit_holding("AAX", "shares", "5")
    assert panel.holdings_table.ambiguity_label.isVisible()
    assert panel.exposures.unknown_holdings_label.isVisible()
    data = [*driver.workspace.dataset.listing["name"], "Brokerage Target Treasury"]
    text = collect_widget_text(panel) + "\n" + driver.editor.undo_stack.undoText()
    assert find_untranslated_words(text, data) == []


def test_longer_text_is_not_clipped(pseudo_locale, monkeypatch, launch_window, prices_path):
    def lengthen_words(message):
        parts = re.split(r"(\{[^{}]*\}|<[^<>]*>|&\w+;)", message)
        parts[::2] = [
            re.sub("[A-Za-z]+", lambda word: word[0] + "n" * math.ceil(0.4 * len(word[0])), part)
            for part in parts[::2]
        ]
        return "".join(parts)

    monkeypatch.setattr(pseudo_locale_module, "_pseudo_translate", lengthen_words)
    driver = launch_window(prices_path).wait_until_idle()
    panel = open_household(driver)
    for button in (panel.resolve_mismatch_button, panel.enter_rate_button):
        button.show()
    driver.window.resize(1366, 740)
    driver.wait_for_layout()
    assert driver.window.size().toTuple() == (1366, 740)
    # The headers of the holdings table are elided before its cells are.
    headers = map(format_position_header, panel.holdings_table.table.frame_model.frame.columns)
    assert find_clipped_text(panel, [*driver.workspace.dataset.listing["name"], *headers]) == []


def test_editable_cells_read_back_as_displayed(pseudo_locale, driver):
    holdings = open_household(driver).holdings_table
    holdings.column_button.click()
    shares, price, value, weight = driver.read_holdings_table()["ABX"]
    assert (shares, price, value, weight) == ("1.234,5", "100,00", "123.450", "59,9\xa0%")
    assert parse_share_quantity(shares) == 1_234.5
    assert [parse_money(text, "USD").amount for text in (price, value)] == [100, 123_450]
    assert parse_percentage(weight) == pytest.approx(0.599)
    total = parse_money(holdings.total_edit.text(), "USD")
    assert (total.amount, total.currency) == (205_940, "USD")

    before = driver.portfolio
    for column, text in {"shares": shares, "price": price, "value": value}.items():
        driver.edit_holding("ABX", column, text)
    driver.edit_holding("ABX", "weight", weight)
    driver.qtbot.keyClick(holdings.total_edit, Qt.Key.Key_Return)
    assert driver.wait_until_idle().portfolio == before
    assert driver.edit_holding("ABX", "shares", "1.500").portfolio.shares["ABX"] == 1_500


def test_table_sorts_by_value(pseudo_locale, driver):
    table = open_household(driver).holdings_table.table
    table.horizontalHeader().sectionClicked.emit(table.frame_model.frame.columns.get_loc("value"))
    values = table.frame_model.frame["value"].map(str).tolist()
    assert values == ["123.450", "35.000", "15.000", "10.000", "1.500"]


def test_search_finds_sector_by_either_name(pseudo_locale, driver):
    sectors = driver.workspace.dataset.listing["sector"]
    sector = sectors["AAX"]
    assert tr(sector) != sector
    search_box = driver.open_panel("portfolio").search_box
    for text in (sector, tr(sector)):
        search_box.textEdited.emit(text)
        assert set(search_box.matches) == set(sectors.index[sectors == sector])


def read_map_members(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest_text = TIMESTAMP_PATTERN.sub("", members["map.json"].decode())
    return members | {"map.json": json.loads(manifest_text)}


def run_session(launch_window, prices_path, monkeypatch, directory, typed_shares):
    """Import, edit, plan, record orders and save. Return the contents of the files written."""
    monkeypatch.setenv("STOCKMAP_HOME", str(directory))
    (broker_path := prices_path.parent.parent / "broker.csv").write_text(BROKER_FILE)
    driver = launch_window(prices_path).wait_until_idle()
    review = driver.drop_files(broker_path).wait_until_idle().get_import_review()
    combo = next(iter(review.tax_status_panel.combos.values()))
    driver.select_combo_item(combo, tr("Tax-sheltered"))
    driver.accept_import()
    driver.edit_holding("AEX", "shares", typed_shares)
    assert driver.portfolio.shares["AEX"] == 1_500.5
    driver.editor.set_constraints(replace(driver.editor.constraints, max_sell_fraction=0.2))
    driver.open_panel("plan").apply_orders_button.click()
    assert len(driver.wait_until_idle().portfolio.journal) == 1
    driver.editor.copy_with_equal_weights()
    driver.editor.select_portfolio(driver.editor.portfolios.current_index - 1)
    driver.wait_until_idle()

    csv_path = directory / "holdings.csv"
    monkeypatch.setattr(save_export, "choose_output_file", lambda *_: (csv_path, "csv"))
    driver.trigger_action("portfolio.save").wait_until_idle().wait_until(csv_path.exists)
    assert driver.state.persistence.flush_before_quit() is None
    (draft_path,) = directory.rglob("drafts/*.json")
    draft = json.loads(TIMESTAMP_PATTERN.sub("", draft_path.read_text("utf-8")))
    driver.save_map(directory / "saved.stockmap")
    (answers_path,) = directory.rglob("imports.json")
    return {
        "map": read_map_members(directory / "saved.stockmap"),
        "draft": draft,
        "answers": TIMESTAMP_PATTERN.sub("", answers_path.read_text("utf-8")),
        "holdings": csv_path.read_bytes(),
    }


def test_session_writes_same_files_in_every_language(
    request, launch_window, prices_path, monkeypatch, tmp_path
):
    arguments = launch_window, prices_path, monkeypatch
    expected = run_session(*arguments, tmp_path / "english", "1,500.5")
    request.getfixturevalue("pseudo_locale")
    actual = run_session(*arguments, tmp_path / "pseudo", "1.500,5")
    assert locales.get_language() == pseudo_locale_module.PSEUDO_LANGUAGE
    assert actual == expected
