"""Tests for the first screen, opening a ticker list, the example portfolio and the help view."""

import threading

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QDialog, QFileDialog, QLabel, QMenu, QPushButton

from stockmap.gui.views.help import HelpView
from stockmap.gui.views.help_text import build_help_html
from stockmap.model.progress import JobContext
from stockmap.services.load_state import LoadState
from stockmap.services.open_request import OpenRequest
from stockmap.storage.document import EXAMPLE_PORTFOLIO, Document, PortfolioCollection, PriceSource
from stockmap.utils.locales import LANGUAGE_NAMES, get_locale_data
from tests.gui.driver import TIMEOUT_MS
from tests.pseudo_locale import find_untranslated_words


def get_shares_by_portfolio_name(driver):
    return {portfolio.name: portfolio.shares for portfolio in driver.editor.portfolios.items}


def launch_example(launch_window):
    driver = launch_window().wait_until_idle()
    driver.window.start_links.example_button.click()
    return driver.wait_until_idle()


def choose_list(driver, monkeypatch, path, tickers):
    """Write `tickers` to `path`, and open it with the File menu's "Open My List"."""
    path.write_text("\n".join(tickers))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
    driver.trigger_action("file.open_list").wait_until_idle()


def test_first_screen_has_one_banner_one_primary_button_and_no_portfolio(launch_window):
    driver = launch_window().wait_until_idle()
    assert driver.editor.portfolios == PortfolioCollection()
    assert driver.window.messages_panel.sample_banner.isVisible()
    assert driver.messages == {}
    primary_texts = [
        button.text()
        for button in driver.window.findChildren(QPushButton)
        if button.isVisible() and button.property("role") == "primary"
    ]
    assert primary_texts == ["Open my list…"]


def test_ticker_list_opens_without_a_question_and_leads_to_picking(
    launch_window, yahoo, monkeypatch, tmp_path
):
    tickers = ["AAPL", "MSFT", "JPM", "XOM", "KO", "PFE"]
    for ticker in tickers:
        yahoo.add_stock(ticker)
    driver = launch_window().wait_until_idle()
    window = driver.window
    choose_list(driver, monkeypatch, tmp_path / "watchlist.txt", tickers)
    assert sorted(driver.workspace.dataset.tickers) == sorted(tickers)
    assert not any(dialog.isVisible() for dialog in window.findChildren(QDialog))
    assert window.tabs.currentWidget() is window.suggestions_panel
    assert not window.messages_panel.sample_banner.isVisible()
    assert driver.editor.portfolios == PortfolioCollection()


def test_banner_reports_a_loading_list_and_can_cancel_it(launch_window, yahoo):
    response_allowed = threading.Event()
    yahoo.on_request = lambda _: response_allowed.wait(TIMEOUT_MS / 1000)
    driver = launch_window().wait_until_idle()
    banner = driver.window.messages_panel.sample_banner
    driver.window.open_controller.open_inputs(["AAPL", "MSFT", "KO"])
    try:
        driver.wait_until(banner.cancel_button.isVisible)
        assert not banner.open_button.isVisible()
        banner.cancel_button.click()
    finally:
        response_allowed.set()
    driver.wait_until_idle().wait_until(banner.open_button.isVisible)
    assert driver.workspace.document.source.is_sample


def test_ticker_list_that_open_price_file_covers_is_mapped_from_it(
    driver, yahoo, monkeypatch, tmp_path
):
    all_tickers = driver.workspace.dataset.tickers.tolist()
    for tickers in (all_tickers[:12], all_tickers[8:30]):
        choose_list(driver, monkeypatch, tmp_path / "watchlist.txt", tickers)
        assert driver.workspace.dataset.tickers.tolist() == tickers
    assert driver.window.tabs.currentWidget() is driver.window.suggestions_panel
    assert yahoo.get_requested_symbols("chart") == []
    driver.trigger_action("edit.restore_removed").wait_until_idle()
    assert driver.workspace.dataset.tickers.tolist() == all_tickers


def test_tickers_that_open_price_file_lacks_are_requested_and_reported(
    driver, yahoo, monkeypatch, tmp_path
):
    tickers = driver.workspace.dataset.tickers[:12].tolist()
    choose_list(driver, monkeypatch, tmp_path / "watchlist.txt", [*tickers, "NOPE"])
    assert driver.workspace.dataset.tickers.tolist() == tickers
    assert set(yahoo.get_requested_symbols("chart")) == {"NOPE"}
    assert "NOPE" in driver.messages["failures"]


def test_clearing_a_selection_returns_to_the_picks_that_it_interrupted(driver):
    window = driver.window
    driver.open_panel("suggestions")
    for ticker in ("AAX", "ABX"):
        driver.click_stock(ticker)
        assert window.tabs.currentWidget() is window.stock_panel
    driver.qtbot.keyClick(window.canvas, Qt.Key.Key_Escape)
    assert window.tabs.currentWidget() is window.suggestions_panel

    driver.open_panel("stock")
    driver.click_stock("AAX")
    driver.qtbot.keyClick(window.canvas, Qt.Key.Key_Escape)
    assert window.tabs.currentWidget() is window.stock_panel


def test_menus_help_and_stock_panel_are_translated(pseudo_locale, launch_window):
    driver = launch_window().wait_until_idle()
    window = driver.window
    driver.view_state.select_ticker("JPM")
    driver.trigger_action("view.diagnostics").wait_until_idle()
    texts = [build_help_html()]
    for menu in window.menuBar().findChildren(QMenu):
        texts += [action.text().replace("&", "") for action in menu.actions()]
    for widget in (window.toolbar, window.messages_panel, window.status_bar, window.stock_panel):
        children = [*widget.findChildren(QLabel), *widget.findChildren(QAbstractButton)]
        texts += [child.text() for child in children if child.isVisible()]
    data = [
        *driver.workspace.dataset.listing.loc["JPM", ["name", "industry"]],
        "Isomap",
        "Language",
        *LANGUAGE_NAMES.values(),
    ]
    data += get_locale_data().months["format"]["wide"].values()
    data += get_locale_data().months["format"]["abbreviated"].values()
    assert find_untranslated_words(" ".join(texts), data) == []


def test_example_is_labelled_needs_no_saving_and_stays_cleared(launch_window):
    driver = launch_example(launch_window)
    assert driver.portfolio == EXAMPLE_PORTFOLIO
    assert driver.window.tabs.currentWidget() is driver.window.portfolio_panel
    assert all(position.base_value > 0 for position in driver.workspace.valuation.valued_positions)
    assert "example portfolio" in driver.window.messages_panel.sample_banner.text_label.text()
    assert not driver.state.persistence.has_unsaved_changes
    driver.window.close()

    driver = launch_window().wait_until_idle()
    assert driver.portfolio.is_example
    driver.open_panel("portfolio").clear_example_button.click()
    assert driver.editor.portfolios == PortfolioCollection()
    assert "example" not in driver.window.messages_panel.sample_banner.text_label.text()
    assert not driver.state.persistence.has_unsaved_changes
    driver.window.close()

    driver = launch_window().wait_until_idle()
    assert not driver.portfolio.positions
    driver.trigger_action("file.open_sample").wait_until_idle()
    assert driver.portfolio == EXAMPLE_PORTFOLIO


def test_only_edited_positions_are_kept_from_example(launch_window):
    driver = launch_example(launch_window)
    driver.edit_holding("AAPL", "shares", "7")
    assert driver.state.persistence.has_unsaved_changes
    driver.import_pasted("KO 5 shares")
    shares_by_name = get_shares_by_portfolio_name(driver)
    assert list(shares_by_name.values()) == [{"AAPL": 7}, {"KO": 5}]
    assert not any("Example" in name for name in shares_by_name)
    driver.trigger_action("file.open_sample").wait_until_idle()
    assert get_shares_by_portfolio_name(driver) == shares_by_name


def test_portfolios_derived_from_example_are_discarded_and_not_restored_by_undo(
    launch_window, prices_path
):
    driver = launch_example(launch_window)
    driver.window.plan_panel.allow_sales()
    driver.editor.apply_plan(driver.open_panel("plan").plan)
    assert set(driver.portfolio.tickers) > set(EXAMPLE_PORTFOLIO.tickers)
    driver.trigger_action("portfolio.copy_equal_weights")
    assert len(get_shares_by_portfolio_name(driver)) == 2
    assert not driver.state.persistence.has_unsaved_changes
    driver.drop_files(prices_path).wait_until_idle()
    assert driver.editor.portfolios == PortfolioCollection()
    driver.trigger_action("edit.undo").trigger_action("edit.undo")
    assert driver.editor.portfolios == PortfolioCollection()


def test_example_is_excluded_from_download_and_kept_when_load_is_cancelled():
    sample = Document(portfolios=PortfolioCollection((EXAMPLE_PORTFOLIO,)))
    load_state = LoadState(sample, sample).request_list(PriceSource(tickers=("KO",)), None)
    assert load_state.build_target_document().portfolios.tickers == []
    assert load_state.cancel_load().document.portfolio == EXAMPLE_PORTFOLIO


def test_command_line_request_does_not_include_example(launch_window):
    document = OpenRequest().build_document(JobContext(offline=True))
    assert document.portfolios == PortfolioCollection()
    driver = launch_window(holdings=("KO",)).wait_until_idle()
    assert driver.editor.portfolios.tickers == ["KO"]


def test_f1_opens_a_single_help_view(driver):
    actions = driver.window.findChildren(QAction)
    (help_action,) = [action for action in actions if action.shortcut().toString() == "F1"]
    help_action.trigger()
    help_action.trigger()
    (view,) = driver.window.findChildren(HelpView)
    assert view.isVisible()
    assert "Open My List" in view.text_browser.toPlainText()


def test_text_that_a_list_skips_is_reported_until_another_list_opens(
    launch_window, yahoo, monkeypatch, tmp_path
):
    tickers = ["AAA", "BBB", "CCC", "DDD", "EEE"]
    for ticker in tickers:
        yahoo.add_stock(ticker)
    driver = launch_window().wait_until_idle()
    choose_list(driver, monkeypatch, tmp_path / "typos.txt", [*tickers, "Google"])
    assert driver.messages["list"] == "Left out for not being tickers: Google."
    driver.download_tickers(" ".join(tickers[:4]))
    assert not driver.messages.get("list")
    choose_list(driver, monkeypatch, tmp_path / "valid.txt", tickers)
    assert not driver.messages.get("list")
