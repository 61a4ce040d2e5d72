"""Tests for the window during a download: provisional prices and refreshes of cached prices."""

import re
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from PySide6.QtGui import QColor, QImage

from stockmap.gui.panels.messages import PROVISIONAL_NOTICE
from stockmap.gui.views.backtest import BacktestView
from stockmap.gui.views.walk_forward import WalkForwardView
from stockmap.market_data import cache, download
from stockmap.market_data.ticker_lists import load_list_members
from stockmap.rendering.scene import Camera
from stockmap.storage.autosave import list_autosaves, open_autosave
from stockmap.storage.document import PriceSource
from stockmap.storage.file_format import open_document
from tests.factories.markets import make_market
from tests.gui.driver import TIMEOUT_MS, get_worker_threads
from tests.mock_yahoo import make_random_closes

HOLDINGS_TEXT = "AAX 100 shares, AEX 100 shares, AIX 100 shares, AMX 100 shares, AQX 100 shares"
# The last provisional price of every stock. No full price has this value.
SENTINEL_PRICE = 43.21


class DownloadLimiter:
    """Pauses a download by requiring a permit for each stock's full price history.

    Exchange rates need no permit, and a cancelled download is not blocked.
    """

    def __init__(self, monkeypatch):
        self._permit_count = 0
        self._is_blocked = False
        self._condition = threading.Condition()
        original_fetch_record = download.fetch_record

        def fetch_record_with_permit(ticker, client, likely_symbols):
            if not ticker.endswith("=X"):
                self._acquire_permit(client.cancel_event)
            return original_fetch_record(ticker, client, likely_symbols)

        monkeypatch.setattr(download, "fetch_record", fetch_record_with_permit)

    def set_permits(self, permit_count):
        """Allow the next `permit_count` stocks to be downloaded."""
        with self._condition:
            self._permit_count = permit_count
            self._is_blocked = False

    def remove_limit(self):
        """Grant more permits than any test needs."""
        self.set_permits(99)

    def advance_download(self, driver, stock_count):
        """Download `stock_count` more stocks and wait until the window displays them."""
        self.set_permits(stock_count)
        self.wait_until_blocked(driver)

    def wait_until_blocked(self, driver):
        """Wait until the download is blocked or finished, and the window is otherwise idle."""
        jobs = driver.state.jobs

        def has_other_work():
            return (
                jobs._idle_tasks
                or any(key != "load" or job.results for key, job in jobs._jobs_by_key.items())
                or driver.state.player.is_playing
            )

        driver.wait_until(lambda: self._is_blocked or not driver.workspace.is_busy)
        if jobs.is_busy():
            # Widgets update on `changed`, which the runner emits periodically while it is busy.
            driver.qtbot.waitSignal(jobs.changed, timeout=TIMEOUT_MS).wait()
        driver.wait_until(lambda: not has_other_work())

    def open_panel(self, driver, panel_name):
        """Like `WindowDriver.open_panel`, but without waiting for the download to finish."""
        driver.trigger_action(f"view.panel.{panel_name}")
        self.wait_until_blocked(driver)
        return driver.window.tabs.currentWidget()

    def _acquire_permit(self, cancel_event):
        with self._condition:
            while not (self._permit_count or cancel_event.is_set()):
                self._is_blocked = True
                self._condition.wait(0.01)  # Polls, because cancellation sends no notification.
            if self._permit_count:
                self._permit_count -= 1


@pytest.fixture
def limiter(monkeypatch):
    return DownloadLimiter(monkeypatch)


@pytest.fixture
def price_source(yahoo, tmp_path):
    """Add 50 stocks with recent prices to the mock server and return a source that lists them."""
    prices, listing = make_market(stock_count=50, day_count=620)
    prices.index = make_random_closes(day_count=620).index
    for ticker, closes in prices.items():
        yahoo.add_stock(ticker, closes, volume=10**7, sector=listing["sector"][ticker])
        yahoo.stocks[ticker].spark_closes = closes * SENTINEL_PRICE / closes.iloc[-1]
    listing.loc["BXX", "sector"] = "Real Estate"
    listing_path = tmp_path / "names.csv"
    listing.to_csv(listing_path)
    return PriceSource(tickers=tuple(prices), listing_path=str(listing_path))


@pytest.fixture
def paused_download(driver, price_source, limiter):
    """Pause `driver`'s download with full prices for 5 holdings and provisional prices for 45."""
    driver.import_pasted(HOLDINGS_TEXT)
    driver.workspace.open_source(price_source)
    limiter.advance_download(driver, 5)


def get_provisional_tickers(driver):
    dataset = driver.workspace.dataset
    return set(dataset.tickers[dataset.is_provisional])


@pytest.mark.usefixtures("paused_download")
def test_provisional_stocks_are_marked_and_replaced_without_moving(driver, limiter, yahoo):
    window = driver.window
    initial_positions = driver.workspace.embedding.positions
    assert len(initial_positions) == 50
    assert len(get_provisional_tickers(driver)) == 45
    assert driver.view_state.build_scene().provisional_mask.sum() == 45
    assert driver.messages["provisional"] == PROVISIONAL_NOTICE
    assert not window.messages_panel.actions_by_topic["provisional"]
    assert window.status_bar.report_button.text().startswith("45 provisional")
    driver.view_state.set_options(selected="BXX", camera=Camera(2, 0.1, 0.1))
    driver.trigger_action("view.panel.stock")
    assert window.stock_panel.provisional_label.isVisible()

    constraints = replace(driver.editor.constraints, cash_to_invest=1234)
    driver.editor.set_constraints(constraints)
    driver.workspace.update_settings(years=0.001)
    limiter.wait_until_blocked(driver)
    view_options = driver.view_state.options
    assert "1 day of prices" in driver.error_message

    limiter.advance_download(driver, 15)
    assert len(get_provisional_tickers(driver)) == 30
    assert "1 day of prices" in driver.error_message
    positions = driver.workspace.embedding.positions
    assert positions.loc[initial_positions.index].equals(initial_positions)

    notices = set()
    driver.state.jobs.changed.connect(lambda: notices.add(driver.messages.get("provisional")))
    limiter.remove_limit()
    driver.wait_until_idle()
    assert notices <= {PROVISIONAL_NOTICE, None}
    assert driver.view_state.options == view_options
    assert driver.editor.constraints == constraints
    assert not get_provisional_tickers(driver)
    assert "provisional" not in driver.messages
    assert not window.stock_panel.provisional_label.isVisible()
    assert driver.view_state.build_scene().provisional_mask is None
    assert len(yahoo.get_requested_symbols("spark")) == 3


@pytest.mark.usefixtures("paused_download")
def test_likely_suggestions_download_first_and_plan_uses_only_full_prices(driver, limiter):
    limiter.advance_download(driver, 15)
    driver.window.plan_panel.allow_sales()
    panel = limiter.open_panel(driver, "plan")
    assert "Only 20 of the 50 stocks" in panel.partial_data_label.text()
    early_order_tickers = {order.ticker for order in panel.plan.ticker_orders}
    assert early_order_tickers
    assert not early_order_tickers & get_provisional_tickers(driver)

    downloaded_tickers = set(driver.workspace.document.universe.prices)
    limiter.remove_limit()
    driver.wait_until_idle()
    assert {order.ticker for order in panel.plan.ticker_orders} <= downloaded_tickers
    assert set(driver.open_panel("suggestions").suggestions.index) <= downloaded_tickers
    assert not panel.partial_data_label.isVisibleTo(panel)


@pytest.mark.usefixtures("paused_download")
def test_too_few_picks_during_a_download_are_not_attributed_to_the_filters(driver, limiter):
    limiter.advance_download(driver, 15)
    driver.workspace.update_suggestion_options(count=30)
    panel = limiter.open_panel(driver, "suggestions")
    assert len(panel.suggestions) <= 20
    assert "Only 20 of the 50 stocks" in panel.warning_label.text()
    assert not panel.message_label.isVisibleTo(panel)


@pytest.mark.usefixtures("paused_download")
def test_new_holding_or_order_is_downloaded_next(driver, limiter):
    holding_ticker, order_ticker = driver.workspace.download_priority.preferred_tickers[-8:-6]
    driver.editor.add_holdings([holding_ticker])
    limiter.advance_download(driver, 2)  # The first permit goes to the request already in progress.
    valued_positions = driver.workspace.valuation.valued_positions
    assert holding_ticker in [position.ticker for position in valued_positions]

    driver.editor.edit_position(holding_ticker, "shares", "10")
    driver.window.plan_panel.allow_sales()
    panel = limiter.open_panel(driver, "plan")
    panel.search_box.ticker_selected.emit(order_ticker)
    assert "will be added once" in panel.question_bar.label.text()
    limiter.advance_download(driver, 2)
    assert driver.editor.constraints.fixed_orders[order_ticker] > 0


@pytest.mark.usefixtures("paused_download")
def test_added_ticker_is_downloaded_next_and_provisional_stocks_remain(driver, limiter, yahoo):
    def count_load_threads():
        return [thread.name for thread in get_worker_threads()].count("stockmap load")

    yahoo.add_stock("MORE")
    driver.window.open_controller.add_tickers(["MORE"])
    # The superseded download must exit first, or it could take the permit.
    driver.wait_until(lambda: count_load_threads() == 1)
    limiter.advance_download(driver, 1)
    assert "MORE" in driver.workspace.document.universe.prices
    assert len(driver.workspace.dataset.tickers) == 51
    assert len(yahoo.get_requested_symbols("spark")) == 3


@pytest.mark.usefixtures("paused_download")
def test_provisional_prices_are_never_exported_saved_or_cached(driver, limiter, yahoo, tmp_path):
    limiter.advance_download(driver, 15)
    driver.trigger_action("view.colour.cluster")
    limiter.wait_until_blocked(driver)
    driver.trigger_action("view.colour.sector")
    provisional_tickers = get_provisional_tickers(driver)
    assert len(provisional_tickers) == 30
    assert "BXX" in provisional_tickers

    output_directory = tmp_path / "out"
    output_directory.mkdir()
    save_controller = driver.window.save_controller
    driver.window.plan_panel.allow_sales()
    for table_name in ("positions", "similarities", "suggestions", "orders", "data report"):
        save_controller.export_table(table_name, output_directory / f"{table_name}.csv")
    for file_name in ("map.png", "map.svg"):
        save_controller.export_image(output_directory / file_name, (900, 700))
    save_controller.export_report(output_directory / "report.pdf", "a4")
    driver.state.persistence.save_map(output_directory / "map.stockmap")
    driver.state.persistence.flush_before_quit()
    limiter.wait_until_blocked(driver)

    text_paths = [*output_directory.glob("*.csv"), *output_directory.glob("*.svg")]
    text_by_name = {path.name: path.read_text("utf-8") for path in text_paths}
    with pypdfium2.PdfDocument(output_directory / "report.pdf") as pdf:
        text_by_name["pdf"] = " ".join(page.get_textpage().get_text_range() for page in pdf)
    reasons = pd.read_csv(output_directory / "data report.csv").set_index("ticker")["reason"]
    assert reasons.to_dict() == dict.fromkeys(
        provisional_tickers, "Left out. Its full prices are not in yet."
    )
    del text_by_name["data report.csv"]
    # Strip the tags, whose coordinates could contain the sentinel price by chance.
    text_by_name["map.svg"] = re.sub("<[^>]*>", " ", text_by_name["map.svg"])
    assert len(text_by_name) == 6
    forbidden_strings = (*provisional_tickers, str(SENTINEL_PRICE))
    for name, text in text_by_name.items():
        assert any(ticker in text for ticker in yahoo.stocks), name
        assert not [string for string in forbidden_strings if string in text], name
    assert "20 of 50 stocks" in text_by_name["map.svg"]
    assert "20 of 50 stocks" in text_by_name["pdf"]

    # The only Real Estate stock is provisional, so that sector's colour must not be in the image.
    legend_entries = driver.view_state.colour_mapping.entries
    rgb_by_sector = {entry.name: QColor(entry.colour).rgb() for entry in legend_entries}
    image = QImage(str(output_directory / "map.png"))
    pixels = np.frombuffer(image.constBits(), np.uint32)
    assert image.depth() == 32
    assert rgb_by_sector["Energy"] in pixels
    assert rgb_by_sector["Real Estate"] not in pixels

    saved_document = open_document(output_directory / "map.stockmap")
    autosaved_document = open_autosave(list_autosaves()[0].path)
    expected_tickers = set(yahoo.stocks) - provisional_tickers
    for document in (saved_document, autosaved_document):
        prices = document.universe.prices
        assert set(document.coordinates.index) == set(prices) == expected_tickers
        for ticker in prices:
            assert prices[ticker].tolist() == yahoo.stocks[ticker].closes.tolist()
    assert not any(map(cache.read_record, provisional_tickers))


@pytest.mark.usefixtures("paused_download")
def test_export_during_download_warns_about_partial_data(driver):
    for action_id in ("export.report", "export.orders", "export.png"):
        form = driver.trigger_action(action_id).get_form()
        assert "Only 5 of the 50 stocks" in form.layout().itemAt(0).widget().text()
        form.reject()


@pytest.mark.usefixtures("paused_download")
def test_map_saved_during_download_keeps_edits_and_can_be_completed(
    driver, limiter, launch_window, tmp_path
):
    driver.editor.edit_security_details("BXX", {"name": "Mine"})
    driver.editor.remove_from_universe("BWX")
    driver.editor.add_holdings(["BVX"])
    limiter.wait_until_blocked(driver)
    map_path = tmp_path / "half.stockmap"
    driver.state.persistence.save_map(map_path)
    expected_portfolio = driver.portfolio
    driver.window.close()

    limiter.remove_limit()
    reopened = launch_window(map_path).wait_until_idle()
    assert reopened.portfolio == expected_portfolio
    assert "Only 5 of 50" in reopened.messages["data"]
    reopened.window.messages_panel.actions_by_topic["data"]["Resume download"]()
    dataset = reopened.wait_until_idle().workspace.dataset
    assert len(dataset.tickers) == 49
    assert dataset.listing["name"]["BXX"] == "Mine"


@pytest.mark.usefixtures("paused_download")
@pytest.mark.parametrize("cause", ["stopped", "rate limit", "offline"])
def test_interrupted_download_reports_cause_and_can_be_resumed(driver, limiter, yahoo, cause):
    interrupt_download = {
        "stopped": driver.window.cancel_jobs,
        "rate limit": yahoo.inject_rate_limit,
        "offline": yahoo.go_offline,
    }[cause]
    interrupt_download()
    limiter.remove_limit()
    messages_panel = driver.wait_until_idle().window.messages_panel
    driver.wait_until(lambda: messages_panel.actions_by_topic["provisional"])
    assert cause in driver.messages["provisional"]
    assert "failures" not in driver.messages
    assert len(get_provisional_tickers(driver)) == 45

    yahoo.clear_faults()
    del yahoo.stocks["BXX"]
    messages_panel.actions_by_topic["provisional"]["Resume download"]()
    assert len(driver.wait_until_idle().workspace.dataset.tickers) == 49
    assert not get_provisional_tickers(driver)
    assert "BXX" in driver.messages["failures"]
    assert "provisional" not in driver.messages


def test_refresh_of_saved_map_requests_no_provisional_prices(
    driver, price_source, launch_window, yahoo, home_directory, tmp_path
):
    driver.workspace.open_source(price_source)
    map_path = tmp_path / "whole.stockmap"
    driver.wait_until_idle().save_map(map_path)
    for cache_path in (home_directory / "cache" / "prices").iterdir():
        cache_path.unlink()
    yahoo.request_log.clear()
    launch_window(map_path).wait_until_idle().trigger_action("file.refresh").wait_until_idle()
    assert len(yahoo.get_requested_symbols()) == 50
    assert not yahoo.get_requested_symbols("spark")


@pytest.mark.parametrize("refreshed_count", [0, 40])
def test_every_panel_works_during_refresh_of_stale_cache(
    launch_window, price_source, yahoo, monkeypatch, tmp_path, refreshed_count
):
    # Fill the cache with prices that lack the last 20 days, then make it stale.
    closes_by_ticker = {ticker: stock.closes for ticker, stock in yahoo.stocks.items()}
    yahoo.add_fx_rate("EUR", make_random_closes(day_count=700) / 100)
    for ticker, closes in closes_by_ticker.items():
        yahoo.stocks[ticker].closes = closes[:-20]
    launch_window(*price_source.tickers).wait_until_idle().window.close()
    for ticker, closes in closes_by_ticker.items():
        yahoo.stocks[ticker].closes = closes
    yahoo.advance_days(2)

    limiter = DownloadLimiter(monkeypatch)
    limiter.set_permits(refreshed_count)
    driver = launch_window(*price_source.tickers, holdings=(f"{HOLDINGS_TEXT}, Cash 100 EUR",))
    limiter.wait_until_blocked(driver)
    window = driver.window
    last_prices = driver.workspace.document.universe.prices.iloc[-1]
    assert driver.workspace.is_downloading
    assert last_prices.count() == (refreshed_count or 50)
    assert len(driver.workspace.dataset.tickers) == 50
    assert not yahoo.get_requested_symbols("spark")[3:]  # The first launch made three requests.
    assert "Still updating" in driver.messages["data"]

    assert limiter.open_panel(driver, "portfolio").risk_analysis.is_complete
    assert len(limiter.open_panel(driver, "suggestions").suggestions) == 8
    window.plan_panel.allow_sales()
    assert limiter.open_panel(driver, "plan").plan.ticker_orders

    backtest_view = window.show_view(BacktestView)
    walk_forward_view = window.show_view(WalkForwardView)
    limiter.wait_until_blocked(driver)
    assert backtest_view.stress_test
    assert walk_forward_view.verdict_label.text()

    window.save_controller.export_report(tmp_path / "report.pdf", "a4")
    driver.state.persistence.save_map(tmp_path / "map.stockmap")
    limiter.wait_until_blocked(driver)
    assert (tmp_path / "report.pdf").exists()
    assert (tmp_path / "map.stockmap").exists()
    backtest_view.close()
    walk_forward_view.close()

    driver.trigger_action("view.timeline")
    limiter.wait_until_blocked(driver)
    timeline = driver.state.timeline
    timeline.seek(1)
    limiter.wait_until_blocked(driver)
    assert driver.workspace.dataset.end == timeline.mean_similarities.index[1]
    assert not driver.error_message

    window.cancel_jobs()
    driver.wait_until(lambda: "did not finish" in driver.messages["data"])


def test_cached_exchange_map_is_shown_before_screener_responds(launch_window, price_source, yahoo):
    launch_window("nasdaq:12").wait_until_idle().window.close()
    yahoo.advance_days(2)
    map_shown = threading.Event()
    yahoo.on_request = lambda _: map_shown.wait(60)
    yahoo.request_log.clear()
    driver = launch_window("nasdaq:12")
    driver.wait_until(lambda: driver.workspace.embedding)
    requested_symbols = yahoo.get_requested_symbols()
    map_shown.set()
    assert len(driver.workspace.dataset.tickers) == 12
    assert not requested_symbols
    assert "data" not in driver.wait_until_idle().messages


def test_fund_portfolio_downloads_funds_before_list_stocks(launch_window, yahoo, limiter):
    fund_tickers = load_list_members("us-funds")[0].index.tolist()
    stock_tickers = load_list_members("dow")[0].index.tolist()
    for ticker in (*fund_tickers, *stock_tickers):
        closes = make_random_closes(len(yahoo.stocks), 80)
        yahoo.add_stock(ticker, closes, type="ETF" if ticker in fund_tickers else "")
    # Five full histories (the held fund and four stocks) precede the provisional prices.
    limiter.set_permits(5 + len(fund_tickers) - 1)
    driver = launch_window("dow", holdings=(fund_tickers[0],))
    limiter.wait_until_blocked(driver)
    assert set(fund_tickers) <= set(driver.workspace.document.universe.prices)
    assert len(get_provisional_tickers(driver)) == len(stock_tickers) - 4


@pytest.mark.usefixtures("paused_download")
def test_picture_during_download_keeps_the_rings_of_the_picks(driver, limiter, tmp_path):
    limiter.advance_download(driver, 15)
    assert len(limiter.open_panel(driver, "suggestions").suggestions)
    driver.window.save_controller.export_image(tmp_path / "map.svg", (900, 700))
    driver.wait_until((tmp_path / "map.svg").exists)
    assert ">Picks<" in (tmp_path / "map.svg").read_text("utf-8")
