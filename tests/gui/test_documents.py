"""Tests for opening, saving, autosaving and downloading documents in the window."""

import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QFileDialog

from stockmap.market_data.ticker_lists import load_list_members
from stockmap.model.messages.price_codes import PriceCode
from stockmap.storage.autosave import list_autosaves, open_autosave
from tests.factories.markets import make_market, write_market_files

# Adds a holding and exits with status 9, without any cleanup, as soon as no job is running.
CRASH_SCRIPT = """
import os, sys
from stockmap.rendering.qt_startup import start_qt
from stockmap.gui.app import open_window
from stockmap.services.open_request import OpenRequest

application = start_qt(needs_display=True)
window = open_window(application, OpenRequest((sys.argv[1],)))
state = window.state

def crash_after_edit():
    if state.editor.portfolio.tickers and not state.jobs.is_busy():
        os._exit(9)

state.workspace.embedding_ready.connect(lambda: state.editor.add_holdings(["AEX"]))
state.jobs.changed.connect(crash_after_edit)
application.exec()
"""


def apply_sample_edits(driver):
    """Change the holdings, a stock's metadata, the period and the view options."""
    driver.editor.add_holdings(["AAX", "ABX"])
    driver.editor.edit_position("AAX", "weight", "90")
    driver.view_state.select_ticker("ACX")
    form = driver.trigger_action("stock.edit_metadata").get_form()
    form.fields["Sector"].setCurrentText("My own")
    form.accept()
    for action_id in ("map.period.years.2", "view.zoom_in", "view.labels.names"):
        driver.trigger_action(action_id)
    driver.wait_until_idle()
    driver.view_state.set_options(hidden=("Utilities",))


def grab_canvas(driver):
    """Return the canvas at rest, as labels keep earlier positions while the map moves."""
    canvas = driver.window.canvas
    canvas.setFixedSize(700, 500)
    driver.wait_until_idle()
    canvas.grab()
    painter = canvas.map_painter
    driver.wait_until(lambda: painter.is_layout_final and painter.region_labeller.is_complete)
    return canvas.grab().toImage()


def test_saved_map_reopens_with_identical_rendering(driver, launch_window, prices_path, tmp_path):
    apply_sample_edits(driver)
    assert driver.window.isWindowModified()
    map_path = tmp_path / "mine.stockmap"
    driver.save_map(map_path)
    assert not driver.window.isWindowModified()

    shutil.rmtree(prices_path.parent)
    reopened = launch_window(map_path, offline=True).wait_until_idle()
    assert grab_canvas(reopened) == grab_canvas(driver)
    assert reopened.portfolio == driver.portfolio
    assert len(reopened.open_panel("suggestions").suggestions) == 8
    assert reopened.state.persistence.get_recent_inputs()[0] == [str(map_path)]


def test_unsaved_edits_are_restored_after_quit(driver, launch_window):
    apply_sample_edits(driver)
    expected_image = grab_canvas(driver)
    driver.window.close()
    reopened = launch_window().wait_until_idle()
    assert grab_canvas(reopened) == expected_image
    assert reopened.window.isWindowModified()


def test_unsaved_edits_are_restored_after_crash(launch_window, prices_path):
    process = subprocess.run([sys.executable, "-c", CRASH_SCRIPT, prices_path], timeout=120)
    assert process.returncode == 9
    assert launch_window().wait_until_idle().portfolio.tickers == ["AEX"]


def test_unsaved_edits_stay_in_recent_menu_after_opening_another_map(driver, tmp_path):
    map_path = tmp_path / "empty.stockmap"
    driver.save_map(map_path)
    driver.editor.add_holdings(["AAX"])
    assert driver.drop_files(map_path).wait_until_idle().portfolio.tickers == []
    recent_menu = driver.window.menus.recent_menu
    recent_menu.aboutToShow.emit()
    next(action for action in recent_menu.actions() if "(unsaved" in action.text()).trigger()
    assert driver.wait_until_idle().portfolio.tickers == ["AAX"]


def test_quit_with_timeline_open_autosaves_the_original_map(driver, launch_window):
    original_embedding = driver.workspace.embedding
    driver.trigger_action("view.timeline").wait_until_idle()
    driver.state.timeline.seek(2)
    driver.wait_until_idle().window.close()
    reopened = launch_window().wait_until_idle()
    assert reopened.workspace.embedding.positions.equals(original_embedding.positions)


def test_second_window_does_not_overwrite_autosave_of_first(driver, launch_window):
    driver.editor.add_holdings(["AAX"])
    driver.wait_until_idle()
    second_driver = launch_window().wait_until_idle()
    second_driver.trigger_action("portfolio.delete").wait_until_idle()
    second_driver.window.close()
    driver.window.close()
    documents = [open_autosave(autosave.path) for autosave in list_autosaves()]
    assert ["AAX"] in [document.portfolio.tickers for document in documents]


def test_rejected_removal_is_not_stored_and_undo_is_scoped_to_its_universe(
    launch_window, prices_path, tmp_path
):
    driver = launch_window(write_market_files(tmp_path / "three", stock_count=3)).wait_until_idle()
    for ticker in ("AAX", "ABX"):
        driver.editor.remove_from_universe(ticker)
        driver.wait_until_idle()
    assert "two stocks" in driver.error_message
    assert driver.workspace.document.removed_tickers == ("AAX",)
    driver.drop_files(prices_path).wait_until_idle()
    driver.trigger_action("edit.undo").wait_until_idle()
    assert len(driver.workspace.dataset.tickers) == 40


def test_imported_portfolio_is_kept_when_its_download_fails(driver, tmp_path):
    driver.editor.add_holdings(["AAX"])
    holdings_path = tmp_path / "mine.csv"
    holdings_path.write_text("Symbol,Market Value\nAAPL,300\nKO,100\n")
    review = driver.drop_files(holdings_path).wait_until_idle().get_import_review()
    review.target_combo.setCurrentText("Alone")
    assert driver.accept_import().error_message
    portfolios = driver.editor.portfolios.items
    assert [portfolio.tickers for portfolio in portfolios] == [["AAX"], ["AAPL", "KO"]]


def test_save_appends_extension_to_file_name_with_a_dot(driver, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "exec", lambda _: 1)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [str(tmp_path / "v1.2")])
    driver.trigger_action("file.save").wait_until_idle()
    assert (tmp_path / "v1.2.stockmap").exists()
    driver.trigger_action("map.period.years.1").wait_until_idle()
    assert driver.window.isWindowModified()


def test_corrupt_autosave_falls_back_to_sample_with_error(driver, launch_window):
    driver.window.close()
    list_autosaves()[0].path.write_bytes(b"nonsense")
    reopened = launch_window().wait_until_idle()
    assert reopened.workspace.document.source.is_sample
    assert "damaged" in reopened.error_message


def test_price_file_without_ticker_prompts_for_it(driver, tmp_path):
    prices, _ = make_market(2, 80)
    for file_name, ticker in (("HistoricalData_1715342400000.csv", "AAX"), ("MSFT.csv", "ABX")):
        prices[ticker].rename("Close").to_csv(tmp_path / file_name)
    form = driver.drop_files(*tmp_path.glob("*.csv")).wait_until_idle().get_form()
    form.accept()
    assert form.isVisible()
    next(iter(form.fields.values())).setText("aapl")
    form.accept()
    assert sorted(driver.wait_until_idle().workspace.dataset.tickers) == ["AAPL", "MSFT"]


def test_ambiguous_dates_prompt_for_date_order(driver, tmp_path):
    dates = [f"{day:02}/{month:02}/2024" for month in range(1, 13) for day in range(1, 13)]
    prices = make_market(3, len(dates))[0].set_axis(dates)
    path = tmp_path / "p.csv"
    prices.rename_axis("Date").sample(frac=1, random_state=0).to_csv(path)
    driver.drop_files(path).wait_until_idle().get_form().accept()
    loaded_prices = driver.wait_until_idle().workspace.document.universe.prices
    assert loaded_prices.loc["2024-01-02", "AAX"] == pytest.approx(prices.loc["02/01/2024", "AAX"])


def test_import_into_price_file_sends_no_request(driver, yahoo, tmp_path):
    holdings_path = tmp_path / "mine.csv"
    holdings_path.write_text("Symbol,Market Value\nAAX,300\nELSE,100\n")
    driver.drop_files(holdings_path).accept_import()
    assert driver.portfolio.weights == {"AAX": 0.75, "ELSE": 0.25}
    assert not yahoo.request_log


def test_import_into_index_downloads_holdings_first(driver, yahoo, tmp_path):
    yahoo.inject_outage(kinds=("spark",))
    dow_tickers = load_list_members("dow")[0].index.tolist()
    for ticker in [*dow_tickers, "MINE"]:
        yahoo.add_stock(ticker, sector="Technology")
    holdings_path = tmp_path / "mine.csv"
    holdings_path.write_text("Symbol,Market Value\nMINE,300\nAAPL,100\n")
    datasets = []
    first_map_shown = threading.Event()

    def record_dataset():
        datasets.append(driver.workspace.dataset)
        first_map_shown.set()

    def delay_last_requests(_request):
        """Keep the download from finishing until a partial map has been displayed."""
        if len(yahoo.get_requested_symbols()) > 28:
            first_map_shown.wait(5)

    driver.workspace.dataset_changed.connect(record_dataset)
    yahoo.on_request = delay_last_requests
    review = driver.drop_files(holdings_path).wait_until_idle().get_import_review()
    review.target_combo.setCurrentText("Inside Dow Jones")
    driver.accept_import()

    assert yahoo.get_requested_symbols()[0] == "MINE"
    assert [note.code for note in datasets[0].universe.notes] == [
        PriceCode.PARTIAL_DOWNLOAD.code,
        PriceCode.INDEX_MEMBERS_AS_OF.code,
    ]
    assert len(datasets[0].tickers) < len(datasets[-1].tickers) == len(dow_tickers) + 1
    assert {"MINE", "AAPL"} <= driver.get_labelled_tickers()


def test_failed_tickers_are_reported_and_can_be_retried(driver, yahoo):
    for ticker in ("AAA", "BBB", "CCC"):
        yahoo.add_stock(ticker)
    driver.download_tickers("aaa bbb ccc ddd")
    assert "DDD" in driver.messages["failures"]
    yahoo.add_stock("DDD")
    driver.workspace.reload_prices()
    assert "DDD" in driver.wait_until_idle().workspace.dataset.tickers
    assert "failures" not in driver.messages
    assert yahoo.get_requested_symbols().count("AAA") == 1


def test_offline_download_without_cache_shows_error_and_keeps_map(driver, yahoo):
    original_embedding = driver.workspace.embedding
    yahoo.go_offline()
    assert "No prices could be had" in driver.download_tickers("AAA BBB").error_message
    assert driver.workspace.embedding is original_embedding


def test_editing_stock_currency_reconverts_its_prices(driver, yahoo):
    def get_bbb_returns():
        return driver.wait_until_idle().workspace.dataset.returns.daily[1]

    yahoo.add_fx_rate("EUR", yahoo.add_stock("AAA") / 100)
    closes = yahoo.add_stock("BBB")
    driver.download_tickers("AAA BBB").trigger_action("map.currency.eur")
    converted_returns = get_bbb_returns()

    driver.editor.edit_security_details("BBB", {"currency": "EUR"})
    unconverted_returns = np.diff(np.log(closes))
    np.testing.assert_allclose(get_bbb_returns(), unconverted_returns, atol=1e-6)
    assert np.abs(converted_returns - unconverted_returns).max() > 0.01

    driver.trigger_action("edit.undo")
    np.testing.assert_array_equal(get_bbb_returns(), converted_returns)


def test_base_currency_is_displayed_and_saved_for_offline_use(
    driver, launch_window, yahoo, tmp_path, home_directory
):
    yahoo.add_fx_rate("EUR", yahoo.add_stock("AAA") / 100)
    yahoo.add_stock("BBB")
    yahoo.add_stock("SAP.DE", currency="EUR", time_zone="Europe/Berlin")
    driver.download_tickers("AAA BBB SAP.DE")
    assert driver.window.toolbar.currency_button.text() == "Local currencies"
    assert "five-day returns" in driver.window.status_bar.summary_label.text()
    driver.trigger_action("map.currency.eur").wait_until_idle()
    assert driver.window.toolbar.currency_button.text() == "Map in EUR"

    map_path = tmp_path / "eur.stockmap"
    driver.save_map(map_path)
    shutil.rmtree(home_directory / "cache")
    reopened = launch_window(map_path, offline=True).wait_until_idle()
    np.testing.assert_array_equal(reopened.api_map.similarities(), driver.api_map.similarities())
